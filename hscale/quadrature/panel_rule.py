"""Quadrature rules on one axis of a density, which follow its base density."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.grids import Grid
from hscale.geometry.edges import geometric, locate
from hscale.quadrature.blur import Blur
from hscale.quadrature.cells import Cells
from hscale.quadrature.gauss import gauss_panels, gregory_weights, mixed_gauss
from hscale.quadrature.nodal import AxisNodes, NodalBasis
from hscale.quadrature.panels import ORDER
from hscale.quadrature.supports import Support


@dataclass(frozen=True, eq=False)
class Tail:
    """Panels from the box outwards, with roughly the log of the base density's mass in each."""

    axis: Any
    edges: Array
    log_masses: Array

    @classmethod
    def of(cls, axis: Any, edges: Array, offset: Array) -> "Tail":
        """Up to where the mass has fallen by e^−45, from the log base density at the edges."""
        log_masses = offset[:-1] + np.log(np.abs(edges[1:] - edges[:-1]))
        count = (log_masses > log_masses.max() - 45).nonzero()[0][-1] + 1
        return cls(axis, edges[: count + 1], log_masses[:count])

    @property
    def landmarks(self) -> Array:
        """The edges beyond which 10% and 0.001% of the mass lie, at most 30 times apart."""
        beyond = np.logaddexp.accumulate(self.log_masses[::-1])[::-1]
        middle, last = (np.count_nonzero(beyond > beyond[0] - drop) for drop in (2.3, 11.5))
        return self.edges[np.unique(np.r_[middle, last, np.arange(14, last, 7)])]

    def beyond_cells(self, grid: Grid) -> "Tail":
        """The same from where the box's last recording cell ends, half a spacing past its value."""
        steps = (self.edges[0] - grid.origin) / grid.spacing
        rising = self.edges[-1] > self.edges[0]
        last = np.floor(steps + 1e-6) + 0.5 if rising else np.ceil(steps - 1e-6) - 0.5
        return replace(self, edges=self.edges + (last - steps) * grid.spacing)

    @cached_property
    def _profile(self) -> tuple[Array, Array, Array]:
        """Many nodes, the base density's offset at each, and the log of its mass up to each."""
        nodes, weights = gauss_panels(self.edges, 4)
        offset = self.axis.offset(nodes)
        return nodes, offset, np.logaddexp.accumulate(offset + np.log(np.abs(weights)))

    def collapsed(self, count: int) -> tuple[Array, Array]:
        """A few rising nodes, and log weights, that hold the base density's mass.

        Out there θ differs little from the base density, and the mass is about one point's.
        """
        nodes, offset, log_masses = self._profile
        # Each node takes the mass of one slice, and sits at its middle. Outer slices are thinner.
        levels = 1 - (np.arange(count, -1, -1) / count) ** 2
        chosen = log_masses.searchsorted(log_masses[-1] + np.log((levels[1:] + levels[:-1]) / 2))
        log_weights = np.log(levels[1:] - levels[:-1]) + log_masses[-1] - offset[chosen]
        step = 1 if nodes[-1] > nodes[0] else -1
        return nodes[chosen][::step], log_weights[::step]


@dataclass(frozen=True, eq=False)
class PanelRule:
    """How an axis is integrated: by panels over its box, and by a few nodes for each tail.

    With a `support`, the rule is for the likelihood of its data, and else for the integral.
    No panel straddles an end of any `cells`.
    """

    grid: Array  # points across the box
    positions: Array  # the basis' coordinate at each of them
    effort: Array  # the panels that the base density needs between each two
    tails: dict[int, Tail]  # by end: 0 is the lower and 1 the upper
    even: bool = False  # whether to use midpoints in place of panels where it can
    support: Support | None = None
    cells: Cells | Blur | None = None

    @classmethod
    def of(cls, axis: Any, support: Support) -> "PanelRule":
        """The rule for an axis' warp and base density, whatever the size of its basis."""
        box, outward = [support.low, support.high], {}
        walls, steps = (axis.base.edges, axis.base.steps) if axis.base else ((), ())
        for side, edge, softness in (*axis.warp.clamps, *walls):
            end = (side + 1) // 2
            if side * edge < side * box[end]:
                far = side * min(side * box[end], side * edge + 1e24 * softness)
                box[end], outward[end] = edge, geometric(edge, far, softness / 4, 1.6)
        low, high = box
        bends = zip(axis.warp.centres, axis.warp.widths, strict=True)
        around = [geometric(centre, end, width / 2, 1.6) for centre, width in bends for end in box]
        points = np.concatenate([support.coarse_edges, np.linspace(low, high, 65), *around])
        grid = np.unique(points.clip(low, high))
        offsets, tails = axis.offset(np.concatenate([grid, *outward.values()])), {}
        offset, rest = offsets[: len(grid)], offsets[len(grid) :]
        for end, edges in outward.items():
            tails[end], rest = Tail.of(axis, edges, rest[: len(edges)]), rest[len(edges) :]
        masses = np.exp(np.maximum(offset[1:], offset[:-1]) - offset.max()) * np.diff(grid)
        # Changes in the base density matter wherever it expects even a tiny part of a point.
        relevance = (1 + np.log(30 * support.n / masses.sum() * masses + 1e-300) / 7).clip(0, 1)
        changes = np.minimum(np.abs(np.diff(offset)), 30) / 6
        for pole in getattr(axis.base and axis.base.family, "poles", ()):
            changes += np.abs(np.diff(np.log(np.abs(grid - pole)))) / 3
        for *_, place, softness in (*walls, *steps):
            changes += np.diff(np.arcsinh((grid - place) / softness)) / 2
        return cls(grid, axis.position(grid), relevance * changes, tails)

    def box_edges(self, axis: Any, fineness: float) -> Array:
        """Edges of panels that have about 2 · `fineness` nodes for each basis function."""
        series = np.diff(self.positions) * (max(axis.basis.size, 12) * 2 / ORDER)
        effort = np.concatenate([[0], np.hypot(series, self.effort).cumsum()])
        count = math.ceil(effort[-1] * fineness)
        edges = np.interp(np.arange(count + 1) * (effort[-1] / count), effort, self.grid)
        edges[0], edges[-1] = self.grid[0], self.grid[-1]
        return edges

    def edges(self, axis: Any, fineness: float, brief: bool) -> Array:
        """Edges over the whole support. If `brief`, a tail has few panels and stops sooner."""
        tails = [tail.landmarks if brief else tail.edges for tail in self.tails.values()]
        return np.unique(np.concatenate([self.box_edges(axis, fineness), *tails]))

    def _even_rule(self, axis: Any, count: int) -> tuple[Array, Array]:
        """Midpoints in the warp's coordinate, which need a third fewer nodes than Gauss panels."""
        t = axis.warp.bend(self.grid)
        targets = t[0] + (t[-1] - t[0]) * (np.arange(count) + 0.5) / count
        nodes = np.interp(targets, t, self.grid)
        for _ in range(4):
            nodes -= (axis.warp.bend(nodes) - targets) / axis.warp.slope(nodes)
        weights = gregory_weights(count, midpoints=True) if axis.base else np.ones(count)
        return nodes, weights * (t[-1] - t[0]) / count / axis.warp.slope(nodes)

    def _cut_rule(self, edges: Array, cells: Cells | Blur) -> tuple[Array, Array]:
        """Panels that are also cut at the cells' ends. A narrower piece gets fewer nodes."""
        pieces = np.union1d(edges, cells.ends.clip(edges[0], edges[-1]))
        whole = np.diff(edges)[locate(edges, pieces[:-1])[0]]
        orders = np.ceil(ORDER * np.diff(pieces) / whole).astype(int) + 2
        nodes, weights = mixed_gauss(pieces, np.minimum(orders, ORDER))
        return nodes, weights * cells.factor(nodes)

    def nodes(self, axis: Any, fineness: float) -> AxisNodes:
        """See `AxisRule`."""
        support, edges = self.support, self.box_edges(axis, fineness)
        grid = support.grid if support else Grid()
        if self.cells:
            nodes, weights = self._cut_rule(edges, self.cells)
        else:
            nodes, weights = support.rule(edges) if support else gauss_panels(edges, ORDER)
        if self.even and not (axis.base and axis.base.edges):
            midpoints = self._even_rule(axis, int(fineness * max(2 * axis.basis.size, 24)))
            if grid.edges is None and 2 * grid.spacing < midpoints[1].min():
                nodes, weights = midpoints
        parts = [(nodes, np.log(weights))]
        for end, tail in self.tails.items():
            tail = tail.beyond_cells(grid) if grid.spacing else tail
            parts.insert(2 * end, tail.collapsed(math.ceil(3 * fineness)))
        nodes, log_weights = map(np.concatenate, zip(*parts, strict=True))
        (design,), (offset,) = axis.expand(nodes)
        nodal = NodalBasis.tabulated(design, axis.position(nodes), log_weights + offset)
        return AxisNodes(nodal, nodes)


@dataclass(frozen=True, eq=False)
class GaussRule:
    """Gauss panels between given edges, whatever the fineness."""

    edges: Array

    def nodes(self, axis: Any, fineness: float) -> AxisNodes:
        """See `AxisRule`."""
        nodes, weights = gauss_panels(self.edges, ORDER)
        (design,), (offset,) = axis.expand(nodes)
        return AxisNodes(NodalBasis.tabulated(design, nodes, np.log(weights) + offset), nodes)
