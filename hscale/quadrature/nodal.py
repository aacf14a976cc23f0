"""A basis at the nodes of a rule on one axis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hscale._core.plans import AxisPlan, GridPlan, MatrixPlan, fft_radices
from hscale.checks import Array

_TABLE_LIMIT = 2**21  # entries in the largest table of basis functions at nodes that is kept


@dataclass(frozen=True, eq=False)
class NodalBasis:
    """A basis at the nodes of a quadrature rule on one axis."""

    plan: AxisPlan
    nodes: Array
    log_weights: Array
    harmonic: Any = None
    """The basis, if it is trigonometric and the nodes are evenly spaced in its own coordinate."""
    gram: Callable[[Array, Array], Array] | None = None
    """Σ mass · e_k e_l for the masses and some low indices, if few transforms can give that."""
    local: bool = False
    """Whether each function lives on a short stretch, as wavelets do."""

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


class AxisNodes(NamedTuple):
    """An axis' functions on a rule, with the nodes and any edges of their cells, in y."""

    nodal: NodalBasis
    y: Array
    edges: Array = np.empty(0)


def fast_size(least: float, multiple: int = 2) -> int:
    """The smallest multiple of `multiple`, from `least` up, that has a fast transform."""
    size = multiple * int(np.ceil(least / multiple))
    while fft_radices(size) is None:
        size += multiple
    return size
