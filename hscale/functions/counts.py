"""Expected counts under an intensity's draws, and patterns simulated from them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import gammaincinv, ndtr

from hscale import checks
from hscale.checks import Array
from hscale.functions.derivatives import exp_in_place
from hscale.functions.fields import Field
from hscale.functions.pixels import PixelGroups
from hscale.geometry.edges import subdivide
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window
from hscale.quadrature.polygon_rule import corrected_weights
from hscale.runtime import serial_blas
from hscale.terms.protocol import Curves
from hscale.terms.spots import Spots

_LEAST_CELLS = (2048, 128, 24)  # on each axis of a region, in 1, 2 and 3 dimensions
_ACROSS_SPOT = np.arange(-30, 31) / 6  # edges of cells, in its widths
_LUCK_CELLS = (256, 16, 8)  # on each axis, in which clusters fall independently


@dataclass(frozen=True, eq=False)
class Counts:
    """Integrals of exposure · intensity, for one replicate, by midpoints of small cells."""

    field: Field
    region: StudyRegion
    wavelength: float = math.inf  # the shortest in any cycle

    def _counts(self, within: Window) -> list[int]:
        """The cells on each axis that the series needs."""
        (part,), frame = self.field.parts, self.field.frame
        spans = [np.ptp(axis.evaluate(np.array([0.0, 1.0]))[0]) for axis in part.axes]
        functions = np.round(np.multiply(spans, [axis.basis.size for axis in part.axes]), 9)
        share = (within.high - within.low) / (frame.high - frame.low)
        counts = np.maximum((4, 3, 2)[frame.d - 1] * functions * share, _LEAST_CELLS[frame.d - 1])
        return counts.astype(int).tolist()

    def _edges(self, within: Window) -> list[Array]:
        edges = self.region.cells(self._counts(within), within)
        for spots in (layer for layer in self.field.layers if isinstance(layer, Spots)):
            near = (spots.centres + spots.widths * _ACROSS_SPOT[:, None, None]).reshape(
                -1, len(edges)
            )
            pairs = zip(edges, near.T, strict=True)
            edges = [np.unique(np.r_[edge, x.clip(edge[0], edge[-1])]) for edge, x in pairs]
        return edges

    @cached_property
    def _cycles(self) -> list[Curves]:
        """They are the last of the layers, and are far finer than the cells."""
        return [layer for layer in self.field.layers if isinstance(layer, Curves)]

    def _within_cycles(self, edge: Array) -> tuple[Array, Array]:
        """Edges in time that resolve the cycles, and where these ones are among them."""
        parts = np.ceil(np.diff(edge) * (4 / self.wavelength)).astype(int).clip(1)
        return subdivide(edge, parts), np.cumsum([0, *parts])

    def _cycle_sums(self, field: Field, fine: Array, starts: Array) -> Array:
        """∫ exp(the cycles) between the `fine` edges at these indices, as (cells, draws)."""
        effects = field.effects[-sum(layer.count for layer in self._cycles) :]
        sums, step = np.zeros((len(starts) - 1, effects.shape[1])), 2**20 // max(effects.shape)
        for first in range(0, len(fine) - 1, step):
            edge = fine[first : first + step + 1]
            x = (edge[1:, None] + edge[:-1, None]) / 2
            design = np.hstack([layer.formula(x) for layer in self._cycles])
            cells = np.searchsorted(starts, first + np.arange(len(x)), "right") - 1
            adding = sparse.csr_array(
                (np.diff(edge), (cells, np.arange(len(x)))), (len(sums), len(x))
            )
            sums += adding @ exp_in_place(design @ effects)
        return sums

    def _grid(self, edges: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        """The cells' centres on each axis, in x and in y."""
        centres, frame = [(edge[1:] + edge[:-1]) / 2 for edge in edges], self.field.frame
        return centres, [(x - frame.centre[i]) * frame.matrix[i, i] for i, x in enumerate(centres)]

    def _columns(self, centres: Sequence[Array]) -> Array:
        layers = self.field.layers[: len(self.field.layers) - len(self._cycles)]
        shape, x = tuple(map(len, centres)), np.ix_(*centres)
        columns = [column for layer in layers for column in layer.columns(x)]
        return np.array([np.broadcast_to(column, shape).ravel() for column in columns])

    def _intensities(self, field: Field, edges: Sequence[Array]) -> Iterator[Array]:
        """The intensity in each cell, as (draws, cells), for a few draws at a time."""
        centres, nodes = self._grid(edges)
        design, done = self._columns(centres), 0
        if self._cycles:
            edge = edges[axis := self._cycles[0].axis]
            means = self._cycle_sums(field, *self._within_cycles(edge)).T / np.diff(edge)
            means = np.expand_dims(means, [1 + i for i in range(len(edges)) if i != axis])
        for theta in field.on_grid(nodes):
            some, done = slice(done, done + len(theta)), done + len(theta)
            if len(design):
                theta += field.effects[: len(design), some].T @ design
            values = exp_in_place(theta)
            if self._cycles:
                values.reshape(-1, *map(len, centres))[:] *= means[some]
            yield values

    @serial_blas
    def within(self, part: Window | None) -> Array:
        """Draws of the expected count in a part of the window, or in all of it."""
        box = part or self.region.window
        edges, counts = self._edges(box), self._counts(box)
        weights = corrected_weights(self.region, edges, self._grid(edges)[0], part)
        weights = self.region.effort * weights.ravel()
        if len(weights) > 4 * math.prod(counts) and not self._cycles:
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
        shares = window.volumes(edges) / box.volumes(edges)
        weights = self.region.effort * self.region.weights(edges) / np.maximum(shares, 1e-300)
        patterns = []
        for column in rng.choice(self.field.order, size):
            (values,) = self._intensities(draw := self.field.select(np.array([column])), edges)
            masses = weights.ravel() * values[0]
            total = math.fsum(masses)
            checks.check_memory(
                12 * total * size, f"{size} pattern(s) of {total:.3g} points", "ask for fewer"
            )
            cells = rng.choice(len(masses), rng.poisson(total), p=masses / total)
            indices = list(zip(edges, np.unravel_index(cells, weights.shape), strict=True))
            points = np.column_stack([rng.uniform(edge[i], edge[i + 1]) for edge, i in indices])
            for axis in {layer.axis for layer in self._cycles}:
                (fine, starts), i = self._within_cycles(edges[axis]), indices[axis][1]
                rising = np.r_[0, self._cycle_sums(draw, fine, np.arange(len(fine))).cumsum()]
                levels = rng.uniform(rising[starts[i]], rising[starts[i + 1]])
                points[:, axis] = np.interp(levels, rising, fine)
            patterns.append(points[window.contains(points)])
        return patterns


def with_other_clusters(
    counts: Array, size: float, window: Window, parts: Sequence[Window]
) -> Array:
    """Draws of a region's expected count, widened because clusters of this size fell by chance.

    Each is multiplied by a gamma variable of mean 1, whose shape is about the number of clusters.
    The variables come from one white noise, so that regions agree as far as they overlap.
    """
    if not size or not parts:
        return counts
    cells = _LUCK_CELLS[len(window.low) - 1]
    edges = list(np.linspace(window.low, window.high, cells + 1, axis=1))
    volumes = np.ravel(
        sum(
            part.volumes([e.clip(a, b) for e, a, b in zip(edges, part.low, part.high, strict=True)])
            for part in parts
        )
    )
    roots, rng = np.sqrt(volumes / (volumes.sum() + 1e-300)), np.random.default_rng(0)
    blocks = np.array_split(counts, 1 + len(counts) // 2048)
    luck = np.concatenate([rng.standard_normal((len(some), len(roots))) @ roots for some in blocks])
    factors = gammaincinv(counts.mean() / size + 0.5, ndtr(luck))
    return counts * factors / factors.mean()
