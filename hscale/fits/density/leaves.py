"""Cutting one axis into the leaves of the recorded law, and counting the rows in them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.grids import Grid, precision
from hscale.data.recording import Recording
from hscale.data.tables import Chunk
from hscale.functions.recorded import Leaves, tidy
from hscale.geometry.frames import Frame

SmoothCdf = Callable[[Array], Array]  # from points to (points, draws)


@dataclass(frozen=True, eq=False)
class Partition:
    """Leaf j has the recorded values above edges[j], up to edges[j + 1].

    `singles` has the value of each leaf that holds only one, and else NaN.
    """

    recording: Recording
    low: float
    high: float
    periodic: bool
    edges: Array
    singles: Array

    @classmethod
    def of(
        cls, recording: Recording, frame: Frame, axis: int, cuts: Array, singles: Array
    ) -> "Partition":
        """With edges at the `cuts`, which enclose the data, and on either side of some values."""
        slack = precision(singles)
        for grid in recording.grids:
            slack = np.maximum(
                slack, 1.01 * (grid.slack + 2e-9) * grid.spacing * grid.holds(singles)
            )
        apart = np.diff(singles, prepend=-np.inf) > 2 * (slack + np.roll(slack, 1))
        starts, stops, singles = (singles - slack)[apart], (singles + slack)[apart], singles[apart]
        free = np.searchsorted(starts, cuts, "right") == np.searchsorted(stops, cuts)
        edges = np.unique(np.concatenate([cuts[free], starts, stops]))
        values = np.full(len(edges) - 1, np.nan)
        values[np.searchsorted(edges, starts)] = singles
        return cls(
            recording, frame.low[axis], frame.high[axis], frame.periodic[axis], edges, values
        )

    def leaf(self, x: Array) -> Array:
        """That of each recorded value."""
        return np.searchsorted(self.edges[1:-1], x)

    def _indices(self, grid: Grid) -> tuple[Array, float, float]:
        """Of the grid's last value up to each edge, and of its first and last within the bounds."""
        least = -np.floor(-grid.index(np.array(max(self.low, self.edges[0]))) + 1e-9)
        most = grid.below(np.array(min(self.high, self.edges[-1])))
        most -= self.periodic and abs(grid.index(np.array(self.high)) - most) < 1e-6
        return np.clip(grid.below(self.edges), least - 1, most), float(least), float(most)

    def rounded(self, grid: Grid, cdf: SmoothCdf) -> Array:
        """Each leaf's probability if all values were rounded to one grid, as (leaves, draws)."""
        index, least, most = self._indices(grid) if grid.discrete else (self.edges, 0, 0)
        limits = grid.at(index + 0.5) if grid.discrete else index
        distinct, position = np.unique(limits, return_inverse=True)
        below = cdf(distinct)[position]
        if grid.discrete:  # what would round to beyond a bound stays within it, or wraps around
            below[index >= least] += (1 - below[-1]) * self.periodic
            below[index < least], below[index == most] = 0, 1
        below[0], below[-1] = 0, 1
        return np.maximum(np.diff(below, axis=0), 0)

    def masses(self, cdf: SmoothCdf) -> Array:
        """Each leaf's probability under the smooth law and its rounding, as (leaves, draws)."""
        doubled = self.recording.doubled(self.low, self.high)
        if doubled.size and not self.periodic:
            cdf = partial(_with_doubled, cdf, cdf(doubled[0]), cdf(doubled[1]))
        pairs = zip(self.recording.shares, self.recording.grids, strict=True)
        return np.asarray(sum(share * self.rounded(grid, cdf) for share, grid in pairs))

    def leaves(self) -> Leaves:
        """Within each, the values are those of the grid that most of them are on."""
        first, last = np.clip([self.edges[:-1], self.edges[1:]], self.low, self.high)
        steps, best = np.zeros(len(first)), np.zeros(len(first))
        widths = last - first
        for share, grid in zip(self.recording.shares, self.recording.grids, strict=True):
            if not grid.discrete:
                best = share * widths
                continue
            index = self._indices(grid)[0]
            weight = share * np.diff(grid.at(index + 0.5))
            chosen, best = weight > best, np.maximum(weight, best)
            step = np.array(grid.spacing or 1.0)
            first = np.where(chosen, tidy(grid.at(index[:-1] + 1), step), first)
            last = np.where(chosen, tidy(grid.at(index[1:]), step), last)
            steps[chosen] = grid.spacing
        single = ~np.isnan(self.singles)
        first[single] = last[single] = self.singles[single]
        return Leaves(first, last, steps)


def _with_doubled(cdf: SmoothCdf, starts: Array, stops: Array, x: Array) -> Array:
    """The cdf, if the mass between each of its values `starts` and `stops` counts twice."""
    below = cdf(x)
    extra = (np.clip(below[:, None], starts, stops) - starts).sum(axis=1)
    return (below + extra) / (1 + (stops - starts).sum(axis=0))


def single_values(recording: Recording, values: Array, ties: Array, most: int) -> Array:
    """Those that get a leaf each: the most repeated, and the extremes, which can decide a mean."""
    if recording.grid.edges is not None:
        return values
    repeated = np.argsort(-ties, kind="stable")[: min(most, np.count_nonzero(ties > 1))]
    ends = defaults.SINGLE_EXTREMES
    return np.unique(np.r_[values[repeated], recording.atoms, values[:ends], values[-ends:]])


@dataclass(frozen=True)
class Tallies:
    """The rows' masses in each axis' leaves and in the cells of their bins, and their moments."""

    leaves: tuple[Array, ...]
    cells: Array
    moments: Array  # of order 1 and 2, about the frame's centre and in its scale

    @classmethod
    def of(
        cls, frame: Frame, parts: Sequence[Partition], bins: Sequence[Array], chunk: Chunk
    ) -> "Tallies":
        """Those of one chunk."""
        points, masses = frame.wrap(chunk.points), chunk.masses
        y = ((points - frame.centre) * frame.matrix.diagonal()).clip(-1e100, 1e100).T
        weighted = y if masses is None else y * masses
        moments = np.array([weighted.sum(axis=1), np.vecdot(weighted, y)])
        if masses is None and len(parts) == 1:  # sorting is far quicker than searching
            below = np.searchsorted(np.sort(points[:, 0]), parts[0].edges[1:-1], "right")
            counts = np.diff(below, prepend=0, append=len(points)).astype(float)
            return cls((counts,), np.bincount(bins[0], counts), moments)
        leaves = [part.leaf(x) for part, x in zip(parts, points.T, strict=True)]
        pairs, shape = list(zip(bins, leaves, strict=True)), [own.max() + 1 for own in bins]
        cell = np.ravel_multi_index([own[leaf] for own, leaf in pairs], shape)
        totals = tuple(np.bincount(leaf, masses, len(own)) for own, leaf in pairs)
        return cls(totals, np.bincount(cell, masses, math.prod(shape)).reshape(shape), moments)

    def __add__(self, other: "Tallies") -> "Tallies":
        leaves = tuple(map(np.add, self.leaves, other.leaves))
        return Tallies(leaves, self.cells + other.cells, self.moments + other.moments)
