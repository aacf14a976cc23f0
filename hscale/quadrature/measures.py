"""The second pass: the data as a discrete measure, from which any smooth function's sum follows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from hscale._core.points import Lattice, StencilTable
from hscale.checks import Array
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.panels import ORDER, lagrange
from hscale.tensors import along_axes, outer_rows


@dataclass(frozen=True)
class Atoms:
    """The points themselves, with their masses. `nodes` has their coordinates, axis by axis."""

    nodes: tuple[Array, ...]
    masses: Array

    def sums(self, designs: Sequence[Array]) -> Array:
        """Σ mass · Π_axis design[point, k_axis], for every k."""
        sums = np.zeros([design.shape[1] for design in designs])
        step = max(1, 2**21 * sums.shape[-1] // sums.size)
        for i in range(0, len(self.masses), step):
            parts = [self.masses[i : i + step, None]] + [design[i : i + step] for design in designs]
            sums += (outer_rows(parts[:-1]).T @ parts[-1]).reshape(sums.shape)
        return sums

    def marginal(self, axis: int) -> "Atoms":
        """The measure of one coordinate."""
        return Atoms((self.nodes[axis],), self.masses)


@dataclass(frozen=True)
class Gridded:
    """Signed masses at the Gauss nodes of panels.

    They give the same sum as the data for every function that is a polynomial of degree 7 in
    each coordinate within each panel.
    """

    nodes: tuple[Array, ...]
    masses: Array

    @classmethod
    def of(cls, edges: Sequence[Array], points: Array, masses: Array | None) -> "Gridded":
        """Spread points, which lie between the outer edges of each axis."""
        lattice = Lattice([(_table(), edge) for edge in edges])
        grid = np.zeros(lattice.nodes)
        masses = None if masses is None else np.ascontiguousarray(masses)
        lattice.spread(np.ascontiguousarray(points), masses, grid.reshape(-1))
        return cls(tuple(gauss_panels(edge, ORDER)[0] for edge in edges), grid)

    def __add__(self, other: "Gridded") -> "Gridded":
        return Gridded(self.nodes, self.masses + other.masses)

    def sums(self, designs: Sequence[Array]) -> Array:
        """Σ mass · Π_axis design[node, k_axis], for every k."""
        return along_axes([design.T for design in designs], self.masses)

    def marginal(self, axis: int) -> Atoms:
        """The measure of one coordinate."""
        others = tuple(i for i in range(self.masses.ndim) if i != axis)
        return Atoms((self.nodes[axis],), self.masses.sum(axis=others))


Measure = Atoms | Gridded


@cache
def _table() -> StencilTable:
    return StencilTable(lagrange(ORDER))


def panel_count(n: float, d: int) -> int:
    """Panels on each axis that resolve any basis that n points in d dimensions could inform."""
    return int(
        np.clip((1, 3, 2)[d - 1] * n ** (1 / (d + 1)), (128, 64, 16)[d - 1], (384, 256, 32)[d - 1])
    )
