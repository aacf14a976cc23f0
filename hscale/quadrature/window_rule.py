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

    @classmethod
    def of(cls, data: Pattern, position: int, margin: float) -> "WindowRule":
        """With about this margin on each side."""
        stepped = [c.edges[position] for c in data.region.covariates if not c.smooth]
        borders = np.concatenate([[], *stepped]) - data.frame.centre[position]
        borders = np.unique(np.round(borders * data.frame.matrix[position, position], 10))
        borders = borders[(borders > 1e-9) & (borders < 1 - 1e-9)]
        units = round(1 / (margin or 0.5))  # so that the window's ends are edges of cells
        plain = cls(data, position, Warp(margin, 1 - 2 * margin), units, borders, not len(borders))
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
        grid = data.grids[position]
        level = round(math.log(fineness, REFINEMENT[data.frame.d - 1]))
        # Each level has to add nodes, or a rule would be checked against itself.
        divisions = max(math.ceil(fineness), level + 1)
        if grid.edges is not None or grid.spacing * 3 * count > 1:
            nodes, weights = self._recorded(basis, fineness * count)
            edges = np.r_[0, np.cumsum(weights)]
        elif len(self.borders) and not (self.aligned and basis.harmonic):
            borders = np.r_[0, self.borders, 1]
            parts = np.ceil(np.diff(borders) * count).astype(int) * divisions
            edges = subdivide(borders, parts)
            nodes, weights = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        elif basis.harmonic:
            nodal, nodes, edges = self._midpoints(basis, self._cells(count, level, divisions))
            if axis.base is None:
                return AxisNodes(nodal, nodes, edges)
            weights = np.exp(nodal.log_weights)
        else:
            # Wavelets are integrated well only on dyadic nodes, so each refinement doubles them.
            nodal = basis.quadrature(2 ** round(level + math.log2(count / max(basis.size, 16))))
            edges = np.r_[0, (nodal.nodes[1:] + nodal.nodes[:-1]) / 2, 1]
            if self._ragged:
                nodal = replace(nodal, log_weights=np.log(np.diff(edges)))
            return AxisNodes(nodal, nodal.nodes, edges)
        (design,), _ = axis.expand(nodes)
        nodal = NodalBasis.tabulated(design, self.warp.bend(nodes), np.log(weights))
        return AxisNodes(nodal, nodes, edges)

    @property
    def _ragged(self) -> bool:
        """Whether the integrand jumps inside the axis, so that correcting its ends is futile."""
        return bool(len(self.borders) or (self.data.region.window.rings and self.position < 2))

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
