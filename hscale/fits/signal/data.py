"""The first pass over a signal's samples."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.overview import SAMPLE, Overview, Strays
from hscale.data.tables import Chunk, MappedTable, PointTable, Table
from hscale.fits.signal.copies import copies, held, recording_step
from hscale.fits.signal.design import bulk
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
    binary: bool

    @classmethod
    def of(cls, low: Array, high: Array, chunk: Chunk) -> "_Outline":
        points, y, counts, precision = observed(chunk)
        anywhere = np.full(points.shape[1] + 1, np.inf)
        weights = {"weights": precision} if {"weights", "noise"} & set(chunk.extras) else {}
        return cls(
            np.array([column.min(initial=np.inf) for column in chunk.points.T]),
            np.array([column.max(initial=-np.inf) for column in chunk.points.T]),
            Strays.among(chunk.points, np.any((chunk.points < low) | (chunk.points > high), 1)),
            Overview.of(
                Chunk(np.column_stack([points, y]), {"counts": counts} | weights),
                -anywhere,
                anywhere,
            ),
            np.array([counts @ precision, counts @ np.log(precision)]),
            bool(((y == 0) | (y == 1)).all()),
        )

    def __add__(self, other: "_Outline") -> "_Outline":
        return _Outline(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.outside + other.outside,
            self.overview + other.overview,
            self.precision + other.precision,
            self.binary and other.binary,
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct rows in the order of their coordinates: all of them, or else a random selection.

    `extremes` are then the rows (t, y) at the ends of each column.
    """

    points: Array
    values: Array
    counts: Array
    precision: Array
    extremes: Array

    @classmethod
    def of(cls, overview: Overview) -> "Sample":
        """From the first pass."""
        sample = overview.sample
        order = np.lexsort(sample.points.T[::-1])
        rows, ties = sample.points[order], sample.ties[order]
        extremes = overview.extremes[: 0 if sample.complete else None]
        return cls(rows[:, :-1], rows[:, -1], ties, sample.masses[order] / ties, extremes)

    @property
    def complete(self) -> bool:
        """Whether it has every distinct row."""
        return not len(self.extremes)


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalData:
    """Samples on the unit cube, where (y − line) / scale is of order 1.

    There are `count` of them, which are worth n independent ones. Their counts times their
    precisions add up to n times the `unit_precision`.
    """

    table: Table
    frame: Frame
    sample: Sample
    count: float
    n: float
    line: Array  # an intercept, and a slope for each axis that is not periodic
    scale: float
    unit_precision: float
    log_precision: float
    distinct: Array  # how many coordinates each axis has
    coordinates: list[Array | None]  # those, if the first pass saw them all
    binary: bool  # whether y has both 0 and 1, and nothing else
    strays: int = 0  # rows that were left out for lying very far from the rest

    @classmethod
    def read(
        cls, table: Table, low: Array, high: Array, periodic: Array, whole: bool = True
    ) -> "SignalData":
        """Look over the table. Where there is no bound, the data's range is the window.

        Unless they are the `whole` of the data, the rows may all be at one point.
        """
        look = partial(_Outline.of, *np.where(periodic, [[-np.inf], [np.inf]], [low, high]))
        outline = table.reduce(look)
        outline.outside.refuse("t", "outside the bounds", table.columns)
        if not (everything := outline.overview.count):
            raise ValueError("y is empty, or all of it is NaN")
        seen = np.vstack([outline.overview.sample.points, outline.overview.extremes])[:, :-1]
        near = np.transpose([bulk(np.unique(column)) for column in seen.T])
        if np.isfinite(near := np.where(np.isinf([low, high]), near, [[-np.inf], [np.inf]])).any():
            table = MappedTable(table, partial(_within, *near))
            outline = table.reduce(look)
        overview, sample = outline.overview, Sample.of(outline.overview)
        low, high = np.where(np.isinf([low, high]), [outline.low, outline.high], [low, high])
        known = [np.unique(column) for column in sample.points.T]
        for column, some, width in zip(table.columns, known, high / 2 - low / 2, strict=True):
            if whole and len(some) < 2:
                raise ValueError(f"t has no spread: y is observed at one value of {column.name!r}")
            if not 1e-300 < width < 1e300:
                raise ValueError(f"t has an extreme range; rescale {column.name!r}")
        points, masses = overview.outline()
        if np.abs(points[:, -1]).max() > 1e150:
            raise ValueError("y is too large in magnitude; rescale it")
        distinct = np.array([len(some) for some in known], float)
        if not sample.complete:
            distinct[distinct > SAMPLE / 2] = overview.count
        frame = Frame.of_box(table.columns, low, high, periodic)
        line, scale = _line(frame, points[:, :-1], points[:, -1], masses)
        mean_precision = outline.precision[0] / overview.count
        return cls(
            table=table,
            frame=frame,
            sample=sample,
            count=overview.count,
            n=overview.count,
            line=line,
            scale=scale,
            unit_precision=mean_precision,
            log_precision=outline.precision[1] - overview.count * math.log(mean_precision),
            distinct=distinct,
            coordinates=[
                np.unique(y) if sample.complete else None
                for y in frame.standardise(sample.points).T
            ],
            binary=outline.binary and bool(np.ptp(points[:, -1])),
            strays=round(everything - overview.count),
        )

    def part(self, table: Table) -> "SignalData":
        """Other rows in the same frame."""
        return self.read(table, self.frame.low, self.frame.high, self.frame.periodic, whole=False)

    @property
    def mean_precision(self) -> float:
        """Of the rows as they were given, unless they have been reweighted."""
        return self.unit_precision * self.n / self.count

    @cached_property
    def step(self) -> float:
        """The step to which y was rounded, or 0."""
        return recording_step(self.sample.values)

    @cached_property
    def lumpy(self) -> bool:
        """Whether many of the rows have one value, as those of rainfall do."""
        counts = np.unique(self.sample.values, return_counts=True)[1]
        return bool(counts.max() > defaults.LUMP * counts.sum())

    def independent(self) -> "SignalData":
        """The same, worth only what its copied and its coarsely rounded rows leave."""
        sample = self.sample
        n = self.count / copies(sample.points, sample.values, sample.counts)
        if self.frame.d == 1:
            n = held(sample.values, self.step, n)
        return self._worth(n / self.n, sample, self.table)

    def reweighted(self, factors: Array, worth: float, table: Table) -> "SignalData":
        """With these factors on the sample's precisions, and each row worth that much less.

        `table` has all the rows so weighted, and is read only if the sample is not complete.
        """
        sample = replace(self.sample, precision=self.sample.precision * factors)
        return self._worth(worth, sample, table)

    def _worth(self, share: float, sample: Sample, table: Table) -> "SignalData":
        if sample.complete:  # which spares any further pass over the user's table
            columns = {"y": sample.values, "counts": sample.counts, "weights": sample.precision}
            table = PointTable("t", self.frame.columns, sample.points, **columns)
        gained = (sample.counts @ sample.precision) / (sample.counts @ self.sample.precision)
        return replace(
            self,
            table=table,
            sample=sample,
            n=self.n * share,
            unit_precision=self.unit_precision * gained / share,
            log_precision=self.log_precision * share,
        )

    def recentred(self, masses: Array) -> "SignalData":
        """With the line and the scale of the sample under these masses."""
        line, scale = _line(self.frame, self.sample.points, self.sample.values, masses)
        return replace(self, line=line, scale=scale)

    @cached_property
    def polynomials(self) -> list[Curves]:
        """Those of each axis that is not periodic. The first is its line."""
        frame, degree = self.frame, defaults.POLYNOMIAL_DEGREE if self.frame.d == 1 else 1
        axes = np.flatnonzero(~frame.periodic).tolist()
        return [polynomials(i, frame.low[i], frame.high[i], degree) for i in axes]


def _within(low: Array, high: Array, chunk: Chunk) -> Chunk:
    kept = ((low <= chunk.points) & (chunk.points <= high)).all(axis=1)
    return Chunk(chunk.points[kept], {name: values[kept] for name, values in chunk.extras.items()})


def _line(frame: Frame, points: Array, y: Array, masses: Array) -> tuple[Array, float]:
    """The least-squares line, and the scatter about it."""
    design, root = lines(frame, frame.standardise(points)), np.sqrt(masses / masses.sum())
    first = y[root.argmax()]
    line = np.linalg.lstsq(design.T * root[:, None], (y - first) * root, 1e-8)[0]
    residual = (y - first - line @ design) * root
    top = np.abs(residual).max()
    # A line through hardly more points than it has parameters says little of the scale.
    least = 0.1 ** np.clip(len(y) - len(line), 0, 9) * np.ptp((y - first) * root) / root.max()
    scale = max(top * np.linalg.norm(residual / (top or 1)), least, 1e-13 * abs(first))
    line[0] += first
    return line, float(scale) or 1.0


def lines(frame: Frame, y: Array) -> Array:
    """A row of ones, then a line from −1 to 1 across each axis that is not periodic."""
    return np.vstack([np.ones(len(y)), 2 * y.T[~frame.periodic] - 1])
