"""The draws of θ that share a basis, at points and on grids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array, Order
from hscale.functions.contraction import LatticeSeries, contract
from hscale.pickling import without_caches
from hscale.tensors import along_axes
from hscale.terms.axes import AxisFunctions

_GRID_BLOCK = 2**18  # values on a grid that are held at a time
_LONG = 256  # functions beyond which one axis is evaluated by transforms, not by a table
Terms = tuple[Array, Array]  # the series, (points, draws), and the offsets, (points,)


@dataclass(frozen=True, eq=False)
class Part:
    """The draws that share a basis: θ(y) = series(y) + the axes' offsets + shift."""

    axes: tuple[AxisFunctions, ...]
    coefficients: Array  # (*functions, draws)
    shift: Array  # (draws,)
    linear = True  # in the coefficients
    __getstate__ = without_caches

    def select(self, columns: Array) -> Self:
        """Some of the draws."""
        coefficients = np.take(self.coefficients, columns, axis=-1)
        return replace(self, coefficients=coefficients, shift=self.shift[columns])

    def terms(self, y: Array, orders: Sequence[Order], step: int) -> Iterator[dict[Order, Terms]]:
        """These derivatives of the series and the offsets in y, `step` points at a time."""
        if len(self.axes) == 1 and self.axes[0].basis.size > _LONG and len(y) >= 64:
            for i in range(0, len(y), step):
                yield self._by_lattice(y[i : i + step, 0], orders)
            return
        indices, designs, offsets = [], [], {order: np.zeros(len(y)) for order in orders}
        for position, (axis, column) in enumerate(zip(self.axes, y.T, strict=True)):
            distinct, index = np.unique(column, return_inverse=True)
            design, offset = axis.expand(distinct, max(order[position] for order in orders))
            indices.append(index)
            designs.append(design)
            for order in (order for order in orders if order[position] == sum(order)):
                offsets[order] += offset[sum(order)][index]
        for rows in (slice(i, i + step) for i in range(0, max(len(y), 1), step)):
            some, results = [index[rows] for index in indices], {}
            for order in orders:
                tables = [design[k] for design, k in zip(designs, order, strict=True)]
                results[order] = contract(self.coefficients, tables, some), offsets[order][rows]
            yield results

    @cached_property
    def _lattice(self) -> LatticeSeries:
        basis = self.axes[0].basis
        return LatticeSeries(basis, self.coefficients[: basis.size])

    def _by_lattice(self, y: Array, orders: Sequence[Order]) -> dict[Order, Terms]:
        (axis,), draws = self.axes, len(self.shift)
        columns, offsets = axis.expand(y, max(orders)[0], self._lattice.values)
        others = self.coefficients[axis.basis.size :]
        return {
            (k,): (columns[k][:, :draws] + columns[k][:, draws:] @ others, offsets[k])
            for (k,) in orders
        }

    def on_grid(self, nodes: Sequence[Array]) -> Iterator[Array]:
        """θ at all combinations of these y, as (draws, nodes), for a few draws at a time."""
        expansions = [axis.expand(y) for axis, y in zip(self.axes, nodes, strict=True)]
        tables = [designs[0] for designs, _ in expansions]
        offset = np.ravel(sum(np.ix_(*[offsets[0] for _, offsets in expansions])))
        step = max(1, _GRID_BLOCK // len(offset))
        for first in range(0, len(self.shift), 8 * step):  # a cache line holds 8 draws
            some = np.moveaxis(self.coefficients[..., first : first + 8 * step], -1, 0)
            some = np.ascontiguousarray(some, float)
            for i in range(0, len(some), step):
                values = along_axes(tables, some[i : i + step]).reshape(-1, len(offset))
                values += offset
                values += self.shift[first + i : first + i + len(values), None]
                yield values
