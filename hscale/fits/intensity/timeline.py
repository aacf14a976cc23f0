"""A pattern's times alone, as counts in cells that are fine enough for its cycles."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.data.tables import Chunk
from hscale.fits.intensity.data import IntensityData
from hscale.geometry.frames import Frame


def hat_sums(knots: Array, y: Array, *values: Array) -> list[Array]:
    """For each array, its sums at y under the hat functions of some rising knots."""
    place = np.interp(y, knots, np.arange(len(knots)))
    left, size = place.astype(int), len(knots) + 1
    pairs = [(v * (1 + left - place), v * (place - left)) for v in values]
    return [(np.bincount(left, a, size) + np.bincount(left + 1, b, size))[:-1] for a, b in pairs]


def _binned(edges: Array, y: Array, masses: Array | None) -> Array:
    return 1.0 * np.bincount(np.searchsorted(edges[1:-1], y), masses, len(edges) - 1)


def _chunk_binned(frame: Frame, axis: int, edges: Array, chunk: Chunk) -> Array:
    return _binned(edges, frame.standardise(chunk.points)[:, axis], chunk.masses)


def _cells(data: IntensityData, axis: int, count: int) -> tuple[Array, Array]:
    """Their places and edges: those of the recording, unless it has many more than `count`."""
    grid = data.grids[axis]
    if grid.edges is not None and grid.values is not None:
        return grid.values, grid.edges
    if not grid.spacing:
        edges = np.linspace(0, 1, count + 1)
        return (edges[1:] + edges[:-1]) / 2, edges
    # Whole numbers of recorded steps, lest the cells beat against them.
    low, high = grid.index(np.arange(2.0))
    first, last = math.ceil(low - 1e-6), math.floor(high + 1e-6)
    step = max(1, (last - first) // count)
    edges = grid.at(np.append(np.arange(first, last + 1, step), last + 1) - 0.5)
    return (edges[1:] + edges[:-1]) / 2, edges


@dataclass(frozen=True, eq=False)
class Timeline:
    """Tempered counts at some y, and what is expected there but for a slow trend and any cycles."""

    y: Array
    counts: Array
    exposure: Array

    @classmethod
    def of(
        cls,
        data: IntensityData,
        axis: int,
        cells: int,
        known: Callable[[Array], Array | float],
        whole: bool,
    ) -> Self:
        """Of the `whole` pattern, or of its sample. `known` is a factor on the rate, given y."""
        y, edges = _cells(data, axis, cells)
        if whole and data.sample is not data.measure and data.table is not None:
            counts = data.table.reduce(partial(_chunk_binned, data.frame, axis, edges))
        else:
            counts = _binned(edges, data.sample.nodes[axis], data.sample.masses)
        region, window, exposure = data.region, data.region.window, np.diff(edges)
        if region.exposure and axis in region.exposure.varies:
            box = list(np.column_stack([window.low, window.high]))
            box[axis] = np.unique(region.exposure.cell_edges(window.low, window.high)[axis])
            steps = (box[axis] - window.low[axis]) / (window.high - window.low)[axis]
            total = np.interp(edges, steps, np.r_[0, np.cumsum(region.weights(box))])
            exposure = np.diff(total)
        # A recorded value on the window's end may have been open to events, or not.
        kept = (exposure > 0) & ((counts > 0) | (np.abs(y - 0.5) < 0.5 - 1e-9))
        return cls(y[kept], data.tempering * counts[kept], (exposure * known(y))[kept])

    def trend(self, factor: Array | float, spacing: float) -> Array:
        """The expected counts under a broken line with knots this far apart, without the factor."""
        knots = np.linspace(0, 1, max(int(1 / spacing + 1e-6), 1) + 1)
        count = 8 * len(knots)
        cell = np.clip(self.y * count, 0, count - 1).astype(int)
        seen, exposed = (np.bincount(cell, v, count) for v in (self.counts, self.exposure * factor))
        y = np.bincount(cell, self.exposure * factor * self.y, count) / (exposed + 1e-300)
        mean, (totals,) = seen.sum() / exposed.sum() + 1e-300, hat_sums(knots, y, exposed)
        heights = np.full(len(knots), mean)
        for _ in range(12):  # EM, with half an event at each knot so that none is 0
            (shares,) = hat_sums(knots, y, seen / np.interp(y, knots, heights))
            heights = (heights * shares + 0.5) / (totals + 0.5 / mean)
        return self.exposure * np.interp(self.y, knots, heights)


@dataclass(frozen=True, eq=False)
class Rhythm:
    """The posterior mean `factor` of all the cycles, and the log Bayes factor for them."""

    axis: int
    timeline: Timeline
    factor: Array
    log_gain: float

    def log_means(self, nodes: list[Array]) -> Array:
        """The log of its mean around each node, shaped to broadcast over the other axes."""
        line, knots = self.timeline, np.maximum.accumulate(nodes[self.axis])
        sums, totals = hat_sums(knots, line.y, line.exposure * self.factor, line.exposure)
        slight = 1e-6 * totals.max()  # for nodes that lie between the cells
        means = (sums + slight * np.interp(knots, line.y, self.factor)) / (totals + slight)
        return np.log(means).reshape([-1 if i == self.axis else 1 for i in range(len(nodes))])
