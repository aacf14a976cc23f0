"""Expected counts under an intensity's draws, and patterns simulated from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.functions.derivatives import exp_in_place
from hscale.functions.fields import Field
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window
from hscale.runtime import serial_blas

_LEAST_CELLS = (2048, 128, 24)  # on each axis of a region, in 1, 2 and 3 dimensions


@dataclass(frozen=True, eq=False)
class Counts:
    """Integrals of exposure · intensity, for one replicate, by midpoints of small cells."""

    field: Field
    region: StudyRegion

    def _edges(self, within: Window) -> list[Array]:
        (part,), frame = self.field.parts, self.field.frame
        spans = [np.ptp(axis.evaluate(np.array([0.0, 1.0]))[0]) for axis in part.axes]
        functions = np.round(np.multiply(spans, [axis.basis.size for axis in part.axes]), 9)
        share = (within.high - within.low) / (frame.high - frame.low)
        counts = np.maximum((4, 3, 2)[frame.d - 1] * functions * share, _LEAST_CELLS[frame.d - 1])
        return self.region.cells(counts.astype(int).tolist(), within)

    def _intensities(self, field: Field, edges: Sequence[Array]) -> Iterator[Array]:
        """The intensity in each cell, as (draws, cells), for a few draws at a time."""
        centres, frame = [(edge[1:] + edge[:-1]) / 2 for edge in edges], field.frame
        nodes = [(x - frame.centre[i]) * frame.matrix[i, i] for i, x in enumerate(centres)]
        shape, done = tuple(map(len, centres)), 0
        columns = [np.broadcast_to(c, shape).ravel() for c in self.region.columns(np.ix_(*centres))]
        design = np.array(columns)
        for theta in field.on_grid(nodes):
            if columns:
                theta += field.effects[:, done : done + len(theta)].T @ design
            done += len(theta)
            yield exp_in_place(theta)

    @serial_blas
    def within(self, part: Window) -> Array:
        """Draws of the expected count in a part of the window."""
        edges = self._edges(part)
        weights = self.region.effort * self.region.weights(edges, part).ravel()
        totals = [values @ weights for values in self._intensities(self.field, edges)]
        return np.concatenate(totals)[self.field.order]

    @serial_blas
    def in_bins(self, bins: Sequence[Array], draws: int) -> Array:
        """Expected counts in the cells of a grid over the window, as (*bins, draws)."""
        own = self._edges(self.region.window)
        edges = [np.unique(np.r_[a, b]) for a, b in zip(own, bins, strict=True)]
        weights, results = self.region.effort * self.region.weights(edges), []
        for values in self._intensities(self.field.thinned(draws), edges):
            masses = values.reshape(-1, *weights.shape) * weights
            for axis, (edge, coarse) in enumerate(zip(edges, bins, strict=True), 1):
                masses = np.add.reduceat(masses, np.searchsorted(edge, coarse[:-1]), axis)
            results.append(masses)
        return np.moveaxis(np.concatenate(results), 0, -1)

    @serial_blas
    def patterns(self, size: int, rng: np.random.Generator) -> list[Array]:
        """Patterns, each from a draw of its own: on the bounding box, then cut to the window."""
        window = self.region.window
        edges, box = self._edges(window), replace(window, rings=())
        weights = self.region.effort * self.region.weights(edges, box) * (window.volumes(edges) > 0)
        patterns = []
        for column in rng.choice(self.field.order, size):
            (values,) = self._intensities(self.field.select(np.array([column])), edges)
            masses = weights.ravel() * values[0]
            total = math.fsum(masses)
            checks.check_memory(
                12 * total * size, f"{size} pattern(s) of {total:.3g} points", "ask for fewer"
            )
            cells = rng.choice(len(masses), rng.poisson(total), p=masses / total)
            indices = zip(edges, np.unravel_index(cells, weights.shape), strict=True)
            points = np.column_stack([rng.uniform(edge[i], edge[i + 1]) for edge, i in indices])
            patterns.append(points[window.contains(points)])
        return patterns
