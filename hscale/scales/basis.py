"""What a basis on one axis has to provide. A scale is a tensor product of these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale._core.plans import AxisPlan, GridPlan, MatrixPlan
from hscale._core.points import StencilTable
from hscale.checks import Array

_TABLE_LIMIT = 2**21  # entries in the largest table of basis functions at nodes that is kept


@dataclass(frozen=True, eq=False)
class NodalBasis:
    """A basis at the nodes of a quadrature rule on one axis."""

    plan: AxisPlan
    nodes: Array
    log_weights: Array
    harmonic: "Basis | None" = None
    """The basis, if it is trigonometric and the nodes are evenly spaced in its own coordinate."""

    @classmethod
    def tabulated(cls, design: Array, nodes: Array, log_weights: Array) -> "NodalBasis":
        """From a (nodes, functions) table."""
        nodal = cls(MatrixPlan(design), nodes, log_weights)
        vars(nodal)["table"] = np.ascontiguousarray(design.T)
        return nodal

    @cached_property
    def table(self) -> Array | None:
        """Every function at every node, of shape (functions, nodes), unless that is too large."""
        if self.plan.modes * self.plan.nodes > _TABLE_LIMIT:
            return None
        return self._synthesize(np.arange(self.plan.modes))

    @cached_property
    def squares(self) -> Array | None:
        """The squares of `table`."""
        return None if self.table is None else self.table**2

    def cuts(self, cells: int) -> tuple[Array, Array]:
        """For each edge of equal cells: the node that it cuts, and that node's share beyond it."""
        nodes = np.maximum.accumulate(self.nodes.clip(0, 1))
        middles = (nodes[1:] + nodes[:-1]) / 2
        ends = 2 * nodes[[0, -1]] - middles[[0, -1]] if len(middles) else np.add(nodes, [-0.5, 0.5])
        edges = np.concatenate([ends[:1], middles, ends[1:]])
        where = np.interp(np.arange(cells + 1) / cells, edges, np.arange(len(edges)))
        where[0], where[-1] = 0, len(nodes)
        below = np.minimum(where.astype(int), len(nodes) - 1)
        return below, below + 1 - where

    def rows(self, functions: Array) -> Array:
        """Some of the functions at every node."""
        return self._synthesize(functions) if self.table is None else self.table[functions]

    def _synthesize(self, functions: Array) -> Array:
        units = np.zeros((len(functions), self.plan.modes))
        units[np.arange(len(functions)), functions] = 1
        return GridPlan([self.plan]).synthesize(units)


@dataclass(frozen=True)
class LatticeAxis:
    """A series as a short stencil on a regular grid: `plan` gives the values on that grid."""

    plan: AxisPlan
    table: StencilTable
    cells: int


@dataclass(frozen=True)
class Basis(ABC):
    """`size` orthonormal functions on [0, 1], of which the first is the constant."""

    size: int

    @property
    @abstractmethod
    def periodic(self) -> bool:
        """Whether the two ends are the same point."""

    @property
    @abstractmethod
    def frequencies(self) -> Array:
        """How fast each function oscillates: the ω of the prior."""

    @abstractmethod
    def design(self, x: Array, derivative: int = 0) -> Array:
        """A derivative of each function at each x, of shape (len(x), size)."""

    @abstractmethod
    def quadrature(self, oversampling: int) -> NodalBasis:
        """The basis on a rule with `oversampling` nodes for each function."""

    @abstractmethod
    def lattice(self, derivative: int, refinement: int) -> LatticeAxis:
        """The stencil for scattered points.

        A `refinement` of 4 or more allows that many cells for each function, in return for a
        narrower stencil that is accurate to about 1e-9 in place of rounding error.
        """

    @abstractmethod
    def projection(self, d: int) -> NodalBasis:
        """A rule for inner products with a smooth function, as one of `d` axes."""


def along_axes(matrices: Sequence[Array], array: Array) -> Array:
    """Multiply each of the array's last axes by its own (new, old) matrix."""
    for axis, matrix in enumerate(matrices, array.ndim - len(matrices)):
        shape = array.shape
        if axis == array.ndim - 1:
            array = array.reshape(-1, shape[axis]) @ matrix.T
        else:
            array = matrix @ array.reshape(-1, shape[axis], math.prod(shape[axis + 1 :]))
        array = array.reshape(*shape[:axis], len(matrix), *shape[axis + 1 :])
    return array


def outer_rows(designs: Sequence[Array]) -> Array:
    """The tensor-product design, of shape (points, functions), from one design for each axis."""
    rows = designs[0]
    for design in designs[1:]:
        rows = (rows[:, :, None] * design[:, None, :]).reshape(len(rows), -1)
    return rows


def mesh(axes: Sequence[Array]) -> Array:
    """All combinations of coordinates, as (points, d), with the last axis varying fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
