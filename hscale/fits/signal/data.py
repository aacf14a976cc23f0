"""The first pass over a signal's samples."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.overview import SAMPLE, Overview, Strays
from hscale.data.tables import Chunk, Table
from hscale.geometry.frames import Frame
from hscale.terms.fixed import polynomials
from hscale.terms.protocol import Curves


def observed(chunk: Chunk) -> tuple[Array, Array, Array, Array]:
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
    """The range of all the rows, and an overview of (t, y) over the observed ones."""

    low: Array
    high: Array
    outside: Strays
    overview: Overview
    precision: Array  # its sum, and the sum of its logs

    @classmethod
    def of(cls, low: Array, high: Array, chunk: Chunk) -> "_Outline":
        points, y, counts, precision = observed(chunk)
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


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalData:
    """Samples on the unit cube, where (y − line) / scale is of order 1 and weights average 1."""

    table: Table
    frame: Frame
    n: float
    line: Array  # an intercept, and a slope for each axis that is not periodic
    scale: float
    mean_precision: float
    log_precision: float
    distinct: Array  # how many coordinates each axis has
    coordinates: list[Array | None]  # those, if the first pass saw them all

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
        design, y = lines(frame, frame.standardise(points[:, :-1])), points[:, -1]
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
        known = [np.unique(y) for y in frame.standardise(overview.sample.points[:, :-1]).T]
        return cls(
            table=table,
            frame=frame,
            n=overview.count,
            line=line,
            scale=scale or 1.0,
            mean_precision=mean_precision,
            log_precision=log_precision,
            distinct=distinct,
            coordinates=[y if overview.sample.complete else None for y in known],
        )

    @cached_property
    def polynomials(self) -> list[Curves]:
        """Those of each axis that is not periodic. The first is its line."""
        frame, degree = self.frame, defaults.POLYNOMIAL_DEGREE if self.frame.d == 1 else 1
        axes = np.flatnonzero(~frame.periodic).tolist()
        return [polynomials(i, frame.low[i], frame.high[i], degree) for i in axes]


def lines(frame: Frame, y: Array) -> Array:
    """A row of ones, then a line from −1 to 1 across each axis that is not periodic."""
    return np.vstack([np.ones(len(y)), 2 * y.T[~frame.periodic] - 1])
