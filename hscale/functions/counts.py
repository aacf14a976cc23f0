"""Expected counts under an intensity's draws, and patterns simulated from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.functions.derivatives import exp_in_place
from hscale.functions.fields import Field
from hscale.functions.pixels import PixelGroups
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window
from hscale.runtime import serial_blas

_LEAST_CELLS = (2048, 128, 24)  # on each axis of a region, in 1, 2 and 3 dimensions


@dataclass(frozen=True, eq=False)
class Counts:
    """Integrals of exposure · intensity, for one replicate, by midpoints of small cells."""

    field: Field
    region: StudyRegion

    def _counts(self, within: Window) -> list[int]:
        """The cells on each axis that the series needs."""
        (part,), frame = self.field.parts, self.field.frame
        spans = [np.ptp(axis.evaluate(np.array([0.0, 1.0]))[0]) for axis in part.axes]
        functions = np.round(np.multiply(spans, [axis.basis.size for axis in part.axes]), 9)
        share = (within.high - within.low) / (frame.high - frame.low)
        counts = np.maximum((4, 3, 2)[frame.d - 1] * functions * share, _LEAST_CELLS[frame.d - 1])
        return counts.astype(int).tolist()

    def _edges(self, within: Window) -> list[Array]:
        return self.region.cells(self._counts(within), within)

    def _grid(self, edges: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        """The cells' centres on each axis, in x and in y."""
        centres, frame = [(edge[1:] + edge[:-1]) / 2 for edge in edges], self.field.frame
        return centres, [(x - frame.centre[i]) * frame.matrix[i, i] for i, x in enumerate(centres)]

    def _columns(self, centres: Sequence[Array]) -> Array:
        shape, columns = tuple(map(len, centres)), self.region.columns(np.ix_(*centres))
        return np.array([np.broadcast_to(column, shape).ravel() for column in columns])

    def _intensities(self, field: Field, edges: Sequence[Array]) -> Iterator[Array]:
        """The intensity in each cell, as (draws, cells), for a few draws at a time."""
        centres, nodes = self._grid(edges)
        design, done = self._columns(centres), 0
        for theta in field.on_grid(nodes):
            if len(design):
                theta += field.effects[:, done : done + len(theta)].T @ design
            done += len(theta)
            yield exp_in_place(theta)

    @serial_blas
    def within(self, part: Window) -> Array:
        """Draws of the expected count in a part of the window."""
        edges = self._edges(part)
        weights = self.region.effort * self.region.weights(edges, part).ravel()
        counts = self._counts(part)
        if len(weights) > 4 * math.prod(counts):
            totals = list(self._by_groups(edges, weights, counts))
        else:
            totals = [values @ weights for values in self._intensities(self.field, edges)]
        return np.concatenate(totals)[self.field.order]

    def _by_groups(self, edges: list[Array], weights: Array, counts: list[int]) -> Iterator[Array]:
        """The totals of a few draws at a time, where pixels are far finer than the series."""
        field, mean = self.field, self.field.averaged()
        centres, coarse, indices = self._grid(edges)[0], [], []
        for edge, x, count in zip(edges, centres, counts, strict=True):
            coarse.append(
                np.unique(edge[edge.searchsorted(np.linspace(edge[0], edge[-1], count + 1))])
            )
            indices.append(coarse[-1].searchsorted(x) - 1)
        cells = np.ravel_multi_index(np.ix_(*indices), [len(edge) - 1 for edge in coarse]).ravel()
        masses = weights * next(self._intensities(mean, edges))[0]
        groups = PixelGroups.of(cells, masses, self._columns(centres), field.effects.std(axis=1))
        nodes, done = self._grid(coarse)[1], 0
        (middle,), effects = mean.on_grid(nodes), field.effects - mean.effects
        for series in field.on_grid(nodes):
            for some in np.array_split(series, min(len(series), 1 + len(groups.cells) // 2**15)):
                theta = groups.departures(some - middle, effects[:, done : done + len(some)])
                done += len(some)
                yield exp_in_place(theta) @ groups.masses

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
