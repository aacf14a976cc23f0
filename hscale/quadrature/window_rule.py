"""One axis of an intensity: a box with margins around the window, and a rule over the window."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from hscale.checks import Array
from hscale.data.grids import Grid
from hscale.data.overview import marginal
from hscale.defaults import REFINEMENT
from hscale.geometry.edges import subdivide
from hscale.geometry.frames import Frame
from hscale.geometry.regions import StudyRegion
from hscale.geometry.warps import Warp
from hscale.quadrature.gauss import gregory_weights
from hscale.quadrature.measures import Measure
from hscale.quadrature.nodal import AxisNodes, NodalBasis, fast_size
from hscale.quadrature.panels import ORDER
from hscale.quadrature.supports import Support

_FEWEST_PIXELS = 16  # that make a regular grid
_MOST_PIXELS = 700  # beyond this, pixels are so small that nodes need not follow them
_PEAK_NODES = 1.5  # in each standard deviation of a peak
_LEAST_NODES = (64, 32, 16)


class Pattern(Protocol):
    """What a rule needs to know of a point pattern."""

    @property
    def frame(self) -> Frame: ...

    @property
    def region(self) -> StudyRegion: ...

    @property
    def grids(self) -> tuple[Grid, ...]: ...

    @property
    def measure(self) -> Measure: ...


@dataclass(frozen=True, eq=False)
class WindowRule:
    """An axis on which the window is y in [0, 1], and the basis' box is `units` equal units.

    A covariate jumps between pixels, so if it has a regular grid, the units are its pixels.
    """

    data: Pattern
    position: int
    warp: Warp
    units: int
    borders: Array  # of the covariates' pixels, in y
    aligned: bool
    peaks: Array | None = None  # the centres and the widths of any sharp ones, in y, as two rows

    @classmethod
    def of(cls, data: Pattern, position: int, margin: float) -> "WindowRule":
        """With about this margin on each side."""
        stepped = [c.edges[position] for c in data.region.covariates if not c.smooth]
        borders = np.concatenate([[], *stepped]) - data.frame.centre[position]
        borders = np.unique(np.round(borders * data.frame.matrix[position, position], 10))
        borders = borders[(borders > 1e-9) & (borders < 1 - 1e-9)]
        units = round(1 / (margin or 0.5))  # so that the window's ends are edges of cells
        plain = cls(data, position, Warp(margin, 1 - 2 * margin), units, borders, not len(borders))
        if any(c.jumps and position in c.varies for c in data.region.covariates):
            return plain
        if len(borders) > _MOST_PIXELS:
            return replace(plain, borders=borders[:0])
        if len(borders) < _FEWEST_PIXELS or not margin:
            return plain
        pixel = (borders[-1] - borders[0]) / (len(borders) - 1)
        if np.ptp(np.diff(borders)) > 1e-3 * pixel:
            return plain
        units = fast_size(max(1 / (1 - 2 * margin) / pixel, 1 / pixel + 4))
        before = round((units - 1 / pixel) / 2 + borders[0] / pixel)
        warp = Warp((before - borders[0] / pixel) / units, 1 / (pixel * units))
        return cls(data, position, warp, units, borders, True)

    def nodes(self, axis: Any, fineness: float) -> AxisNodes:
        """See `AxisRule`."""
        data, position, basis = self.data, self.position, axis.basis
        least = _LEAST_NODES[data.frame.d - 1]
        if not self.aligned and not len(self.borders):
            least = _MOST_PIXELS
        elif basis.size == 1 and data.region.covariates and not len(self.borders):
            least *= 4
        count = max(2 * basis.size * self.warp.factor, least)
        if wiggles := data.region.wiggles(position):
            count = max(count, wiggles if data.frame.d == 1 else min(wiggles, _MOST_PIXELS))
        grid = data.grids[position]
        level = round(math.log(fineness, REFINEMENT[data.frame.d - 1]))
        # Each level has to add nodes, or a rule would be checked against itself.
        divisions = max(math.ceil(fineness), level + 1)
        if grid.edges is not None or grid.spacing * 3 * count > 1:
            nodes, weights = self._recorded(basis, fineness * count)
            edges = np.r_[0, np.cumsum(weights)]
        elif self.peaks is not None and count * self.peaks[1].min() < _PEAK_NODES:
            nodes, weights, edges = self._graded(self.peaks, count, fineness)
        elif len(self.borders) and not (self.aligned and basis.harmonic):
            borders = np.r_[0, self.borders, 1]
            parts = np.ceil(np.diff(borders) * count).astype(int) * divisions
            edges = subdivide(borders, parts)
            nodes, weights = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
            if len(nodes) > 2 * count * divisions and self._poolable:
                nodes, weights = self._pooled(nodes, weights, math.ceil(count) * divisions)
                edges = np.r_[0, np.cumsum(weights)]
        elif basis.harmonic:
            nodal, nodes, edges = self._midpoints(basis, self._cells(count, level, divisions))
            if axis.base is None:
                return AxisNodes(nodal, nodes, edges)
            weights = np.exp(nodal.log_weights)
        else:
            # Wavelets are integrated well only on dyadic nodes, so each refinement doubles them.
            across = count / self.warp.factor / max(basis.size, 16)
            nodal = basis.quadrature(2 ** round(level + math.log2(across)))
            return self._within_window(nodal)
        (design,), _ = axis.expand(nodes)
        nodal = NodalBasis.tabulated(design, self.warp.bend(nodes), np.log(weights))
        return AxisNodes(nodal, nodes, edges)

    def _graded(self, peaks: Array, count: float, fineness: float) -> tuple[Array, Array, Array]:
        """Nodes, weights and edges: midpoints in a coordinate that stretches the peaks."""
        centres, reaches = peaks[0][:, None], 3 * peaks[1][:, None]
        near = centres + reaches * np.sinh(np.linspace(-14, 14, 2801))
        y = np.unique(np.r_[np.linspace(0, 1, 257), near.ravel().clip(0, 1)])
        ranks = count * y + 3 * _PEAK_NODES * np.arcsinh((y - centres) / reaches).sum(axis=0)
        cells = math.ceil(fineness * np.ptp(ranks))
        points = np.interp(np.linspace(ranks[0], ranks[-1], 2 * cells + 1), ranks, y)
        edges, nodes = points[::2], points[1::2]
        if self._ragged:
            edges = np.unique(np.r_[edges, self.borders])
            return (edges[1:] + edges[:-1]) / 2, np.diff(edges), edges
        density = count + 3 * _PEAK_NODES * (1 / np.hypot(nodes - centres, reaches)).sum(axis=0)
        return (
            nodes,
            gregory_weights(cells, midpoints=True) * np.ptp(ranks) / cells / density,
            edges,
        )

    def _within_window(self, nodal: NodalBasis) -> AxisNodes:
        """A rule on the whole box, with no weight on the margins, which end at nodes."""
        y = np.round((nodal.nodes - self.warp.shift) / self.warp.factor, 12)
        edges, inside = np.r_[0, (y[1:] + y[:-1]) / 2, 1].clip(0, 1), (y >= 0) & (y <= 1)
        weights = np.diff(edges)
        if self.data.frame.periodic[self.position] and not self._ragged:
            return AxisNodes(nodal, y, edges)
        if not self._ragged:
            weights[inside] = gregory_weights(inside.sum(), midpoints=False) / (inside.sum() - 1)
        with np.errstate(divide="ignore"):
            return AxisNodes(replace(nodal, log_weights=np.log(weights)), y.clip(0, 1), edges)

    @property
    def _ragged(self) -> bool:
        """Whether the integrand jumps inside the axis, so that correcting its ends is futile."""
        return bool(len(self.borders) or (self.data.region.window.rings and self.position < 2))

    @property
    def _poolable(self) -> bool:
        """Whether this is the time of a map, along which all that varies is a staircase in it."""
        region = self.data.region
        if self.position < 2 or (region.exposure and self.position in region.exposure.varies):
            return False
        moving = [layer for layer in region.covariates if self.position in layer.varies]
        return all(layer.jumps for layer in moving)

    def _pooled(self, nodes: Array, weights: Array, cells: int) -> tuple[Array, Array]:
        """One node for all those in a cell with the same covariates: the nearest to their mean."""
        frame, covariates = self.data.frame, self.data.region.covariates
        x = frame.restore_axes([np.zeros(1), np.zeros(1), nodes])
        values = [layer.at(x) for layer in covariates if self.position in layer.varies]
        keys = np.column_stack([np.floor(nodes * cells), *values])
        group = np.unique(keys, axis=0, return_inverse=True)[1]
        totals = np.bincount(group, weights)
        gaps = np.abs(nodes - (np.bincount(group, weights * nodes) / totals)[group])
        order = np.lexsort([gaps, group])
        chosen = nodes[order[np.searchsorted(group[order], np.arange(len(totals)))]]
        return np.sort(chosen), totals[np.argsort(chosen)]

    def _recorded(self, basis: Any, count: float) -> tuple[Array, Array]:
        """The recording's own cells, or sums over them."""
        atoms, grid = (
            self.data.measure.marginal(self.position),
            self.data.grids[self.position],
        )
        support = Support(0, 1, basis.periodic, grid, *marginal(atoms.nodes[0], atoms.masses), 1)
        panels = math.ceil(max(1.3 * count, 2 * len(self.borders)) / ORDER)
        nodes, weights = support.rule(np.linspace(0, 1, panels + 1))
        return nodes, weights / weights.sum()

    def _cells(self, count: float, level: int, divisions: int) -> int:
        """Across the box, for about `count` in the window before any refinement."""
        least = count / self.warp.factor
        if len(self.borders):  # a finer rule has to divide each pixel further
            return fast_size(
                math.ceil(0.9 * least / self.units) * self.units * divisions, self.units
            )
        cells = fast_size(least, self.units)
        for _ in range(level):
            cells = fast_size(0.95 * REFINEMENT[self.data.frame.d - 1] * cells, self.units)
        return cells

    def _midpoints(self, basis: Any, cells: int) -> tuple[NodalBasis, Array, Array]:
        """The cells of the box that meet the window, for the fast transform."""
        start, stop = cells * self.warp.bend(np.array([0.0, 1.0]))
        chosen = np.arange(math.floor(start + 1e-6), math.ceil(stop - 1e-6))
        edges = np.clip((np.append(chosen, chosen[-1] + 1) - start) / (stop - start), 0, 1)
        weights = np.diff(edges)
        if not (self._ragged or self.data.frame.periodic[self.position]):
            weights *= gregory_weights(len(chosen), midpoints=True)
        return basis.on_midpoints(cells, chosen, weights), (edges[1:] + edges[:-1]) / 2, edges
