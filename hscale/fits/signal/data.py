"""From a signal's samples to the sums that its fit needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hscale.checks import Array
from hscale.data.overview import SAMPLE, Overview, Strays
from hscale.data.tables import Chunk, Table
from hscale.geometry.frames import Frame
from hscale.likelihoods.gaussian import DenseGram, Regression, harmonic_gram
from hscale.scales import Scale
from hscale.scales.harmonic import HarmonicBasis
from hscale.terms.axes import Axis
from hscale.terms.families import Trend

_DEGREE = 6  # of the polynomials that compete with the series in one dimension


def _observed(chunk: Chunk) -> tuple[Array, Array, Array, Array]:
    """The points, values, repeats and precisions of the rows that are not gaps."""
    y, extras = chunk.extras["y"], chunk.extras
    if np.isinf(y).any():
        raise ValueError(f"y has {np.isinf(y).sum()} infinite value(s); mark a gap with NaN")
    rows = np.flatnonzero(~np.isnan(y)) if np.isnan(y).any() else slice(None)
    y, precision = (
        y[rows],
        extras["weights"][rows] if "weights" in extras else np.ones(len(y[rows])),
    )
    if "noise" in extras:
        noise = extras["noise"][rows]
        if not ((noise > 1e-150) & (noise < 1e150)).all():
            raise ValueError("noise must be positive and finite wherever y is observed")
        precision = noise**-2
    return (
        chunk.points[rows],
        y,
        extras["counts"][rows] if "counts" in extras else np.ones(len(y)),
        precision,
    )


@dataclass(frozen=True)
class _Outline:
    """The first pass: the range of all the rows, and an overview of the observed (t, y)."""

    low: Array
    high: Array
    outside: Strays
    overview: Overview
    precision: Array  # its sum, and the sum of its logs

    @classmethod
    def of(cls, low: Array, high: Array, chunk: Chunk) -> "_Outline":
        points, y, counts, precision = _observed(chunk)
        anywhere = np.full(points.shape[1] + 1, np.inf)
        return cls(
            np.array([column.min(initial=np.inf) for column in chunk.points.T]),
            np.array([column.max(initial=-np.inf) for column in chunk.points.T]),
            Strays.among(chunk.points, np.any((chunk.points < low) | (chunk.points > high), 1)),
            Overview.of(
                Chunk(np.column_stack([points, y]), {"counts": counts}), -anywhere, anywhere
            ),
            np.array([counts @ precision, counts @ np.log(precision)]),
        )

    def __add__(self, other: "_Outline") -> "_Outline":
        return _Outline(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.outside + other.outside,
            self.overview + other.overview,
            self.precision + other.precision,
        )


@dataclass(frozen=True)
class Sums:
    """Weighted sums of the basis times 1, y and the trend's columns, and of those among themselves.

    `basis` is of a doubled basis, unless the whole `gram` matrix had to be summed.
    """

    basis: Array
    moments: Array
    gram: Array | None

    def __add__(self, other: "Sums") -> "Sums":
        gram = None if self.gram is None else self.gram + other.gram
        return Sums(self.basis + other.basis, self.moments + other.moments, gram)


@dataclass(frozen=True, eq=False)
class SignalData:
    """Samples on the unit cube, where (y − line) / scale is of order 1 and weights average 1."""

    table: Table
    frame: Frame
    n: float
    line: Array  # an intercept, and a slope for each column of the trend
    scale: float
    mean_precision: float
    log_precision: float
    distinct: Array  # coordinates on each axis

    @classmethod
    def read(cls, table: Table, low: Array, high: Array, periodic: Array) -> "SignalData":
        """Look over the table. Where there is no bound, the data's range is the window."""
        outline = table.reduce(
            partial(_Outline.of, *np.where(periodic, [[-np.inf], [np.inf]], [low, high]))
        )
        outline.outside.refuse("t", "outside the bounds", table.columns)
        overview = outline.overview
        if not overview.count:
            raise ValueError("y is empty, or all of it is NaN")
        low, high = np.where(np.isinf([low, high]), [outline.low, outline.high], [low, high])
        points, masses = overview.outline()
        distinct = np.array(
            [len(np.unique(column)) for column in overview.sample.points.T[:-1]], float
        )
        for column, count, width in zip(table.columns, distinct, high / 2 - low / 2, strict=True):
            if count < 2:
                raise ValueError(f"t has no spread: y is observed at one value of {column.name!r}")
            if not 1e-300 < width < 1e300:
                raise ValueError(f"t has an extreme range; rescale {column.name!r}")
        if np.abs(points[:, -1]).max() > 1e150:
            raise ValueError("y is too large in magnitude; rescale it")
        if not overview.sample.complete:
            distinct[distinct > SAMPLE / 2] = overview.count
        frame = Frame.of_box(table.columns, low, high, periodic)
        design, y = _lines(frame, frame.standardise(points[:, :-1])), points[:, -1]
        root = np.sqrt(masses)
        line = np.linalg.lstsq(design.T * root[:, None], (y - y[0]) * root, 1e-8)[0]
        residual = (y - y[0] - line @ design) * root
        top = np.abs(residual).max()
        # A line through hardly more points than it has parameters says little of the scale.
        least = 0.1 ** np.clip(len(y) - len(line), 0, 9)
        scale = max(
            top * np.linalg.norm(residual / (top or 1)), least * np.ptp(y), 1e-13 * abs(y[0])
        )
        line[0] += y[0]
        mean_precision = outline.precision[0] / overview.count
        log_precision = outline.precision[1] - overview.count * math.log(mean_precision)
        return cls(
            table,
            frame,
            overview.count,
            line,
            scale or 1.0,
            mean_precision,
            log_precision,
            distinct,
        )

    def sums(self, axes: Sequence[Axis]) -> Sums:
        """One pass."""
        standards = self.frame, self.line, self.scale, self.mean_precision
        return self.table.reduce(partial(_sums, *standards, tuple(axes)))

    def regression(self, axes: Sequence[Axis], sums: Sums) -> Regression:
        """The likelihood on these axes, from the sums for the same or a larger basis."""
        bases = [axis.basis for axis in axes]
        own = sums.basis[(slice(1, None), *(slice(basis.size) for basis in bases))]
        rows = np.hstack([own.reshape(len(own), -1), sums.moments[1:, 2:]])
        if sums.gram is None:
            harmonic = [basis for basis in bases if isinstance(basis, HarmonicBasis)]
            gram = harmonic_gram(
                harmonic, sums.basis[0][tuple(slice(2 * b.size - 1) for b in bases)]
            )
        rate = self.n / math.prod(axis.warp.factor for axis in axes)
        return Regression(
            tuple(basis.size for basis in bases),
            gram if sums.gram is None else DenseGram(sums.gram),
            rows[1:],
            rows[0],
            sums.moments[1, 1],
            self.n,
            rate,
        )


def trend_of(d: int) -> Trend:
    """The polynomials that each axis has, unless it is periodic."""
    return Trend(np.zeros(_DEGREE if d == 1 else 1))


def _lines(frame: Frame, y: Array) -> Array:
    """A row of ones, then a line from −1 to 1 across each axis that is not periodic."""
    return np.vstack([np.ones(len(y)), 2 * y.T[~frame.periodic] - 1])


def _sums(
    frame: Frame,
    line: Array,
    scale: float,
    mean_precision: float,
    axes: tuple[Axis, ...],
    chunk: Chunk,
) -> Sums:
    points, values, counts, precision = _observed(chunk)
    y = np.clip(frame.standardise(points), 0, 1)
    residuals = (values - line[0] - line[1:] @ _lines(frame, y)[1:]) / scale
    trends = [trend_of(frame.d).expand(column)[1].T for column in y.T[~frame.periodic]]
    columns = np.vstack([np.ones(len(y)), residuals, *trends])
    weighted = columns * (counts * precision / mean_precision)
    t = np.column_stack([axis.position(column) for axis, column in zip(axes, y.T, strict=True)])
    bases, moments = [axis.basis for axis in axes], weighted @ columns.T
    if all(isinstance(basis, HarmonicBasis) for basis in bases):
        doubled = Scale([type(basis)(2 * basis.size - 1) for basis in bases])
        return Sums(doubled.weighted_sums(t, weighted), moments, None)
    plain = Scale(bases)
    gram, step = np.zeros((plain.size, plain.size)), max(1, 2**22 // plain.size)
    for i in range(0, len(t), step):
        design = plain.design(t[i : i + step], (0,) * plain.d) * np.sqrt(
            weighted[0, i : i + step, None]
        )
        gram += design.T @ design
    return Sums(plain.weighted_sums(t, weighted), moments, gram)
