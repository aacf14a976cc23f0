"""Sums, products, quotients and powers of random functions, draw by draw."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hscale.checks import Array, Order
from hscale.data.columns import Column
from hscale.functions import derivatives as rules
from hscale.functions.derivatives import Derivatives, orders_below
from hscale.functions.sources import Source, View


class Formula(Source):
    """A source whose columns are in the users' order, and whose derivatives share their work."""

    @abstractmethod
    def derivatives(self, points: Array, orders: Sequence[Order]) -> Derivatives:
        """At least these, also beyond the domain. A constant's have a single column."""

    def values(self, points: Array, order: Order) -> Array:
        with np.errstate(all="ignore"):
            found = self.derivatives(points, [order])[order]
        undefined = ~np.isfinite(found).all(axis=1, keepdims=True)
        return np.where(undefined, np.nan, np.broadcast_to(found, (len(points), len(self.order))))


@dataclass(frozen=True, eq=False)
class Constant(Formula):
    """A number."""

    value: float
    draws: int
    view: View

    @property
    def order(self) -> Array:
        return np.arange(self.draws)

    def derivatives(self, points: Array, orders: Sequence[Order]) -> Derivatives:
        return {k: np.full((len(points), 1), 0.0 if any(k) else self.value) for k in orders}

    def beyond(self, points: Array, order: Order) -> tuple[Array, float]:
        return np.ones(len(points), bool), 0.0 if any(order) else self.value

    def check(self, order: Order) -> None:
        pass

    @property
    def logarithm(self) -> Source | None:
        return replace(self, value=math.log(self.value)) if self.value > 0 else None


@dataclass(frozen=True, eq=False)
class Operand(Formula):
    """The derivative `base` of a source, as a function of the coordinates of another `view`.

    The source's axis i is the view's `axes[i]`. Its values are put in the units of `units`.
    """

    source: Source
    base: Order
    view: View
    axes: tuple[int, ...]
    units: Column

    @property
    def order(self) -> Array:
        return np.arange(len(self.source.order))

    def _own(self, points: Array) -> Array:
        pairs = zip(self.source.view.columns, self.axes, strict=True)
        return np.column_stack([c.converted(points[:, i], self.view.columns[i]) for c, i in pairs])

    def _own_order(self, order: Order) -> Order:
        return tuple(k + order[axis] for k, axis in zip(self.base, self.axes, strict=True))

    def _in_units(self, values: Array, order: Order) -> Array:
        if not any(order):
            return self.units.converted(values, self.source.output)
        pairs = zip(self.source.view.columns, self.axes, strict=True)
        return values * math.prod(
            (self.view.columns[i].scale / c.scale) ** order[i] for c, i in pairs
        )

    def derivatives(self, points: Array, orders: Sequence[Order]) -> Derivatives:
        x, found = self._own(points), {}
        for order in orders:
            outside, known = self.source.beyond(x, own := self._own_order(order))
            values = np.empty((len(x), len(self.order)))
            values[outside] = np.broadcast_to(known, len(x))[outside, None]
            if not outside.all():
                values[~outside] = self.source.values(x[~outside], own)[:, self.source.order]
            found[order] = self._in_units(values, order)
        return found

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        outside, known = self.source.beyond(self._own(points), self._own_order(order))
        return outside, self._in_units(np.asarray(known, float), order)

    def check(self, order: Order) -> None:
        self.source.check(self._own_order(order))

    def thinned(self, count: int) -> Self:
        return replace(self, source=self.source.thinned(count))

    @property
    def logarithm(self) -> Source | None:
        logarithm = None if any(self.base) else self.source.logarithm
        return None if logarithm is None else replace(self, source=logarithm)

    @property
    def batch(self) -> int:
        return self.source.batch


@dataclass(frozen=True, eq=False)
class Combination(Formula):
    """`left` `symbol` `right`, for one of + - * / **. An exponent is a `Constant`."""

    symbol: str
    left: Formula
    right: Formula
    view: View
    units: Column

    @property
    def order(self) -> Array:
        return self._functions[0].order

    @property
    def output(self) -> Column:
        return self.units

    @property
    def _functions(self) -> list[Formula]:
        return [side for side in (self.left, self.right) if not isinstance(side, Constant)]

    def derivatives(self, points: Array, orders: Sequence[Order]) -> Derivatives:
        if self.symbol in "+-":
            f, g = (side.derivatives(points, orders) for side in (self.left, self.right))
            return {k: f[k] + g[k] if self.symbol == "+" else f[k] - g[k] for k in orders}
        below = orders_below(tuple(np.max(orders, axis=0).tolist()))
        logarithm = self.logarithm if self.symbol == "/" else None
        if isinstance(logarithm, Formula) and not isinstance(self.right, Constant):
            # Far in their tails two densities underflow, though their ratio need not.
            theta = logarithm.derivatives(points, below)
            vanishes = np.isneginf(theta[below[0]])
            found = rules.composed([np.exp(theta[below[0]])] * (sum(below[-1]) + 1), theta)
            return {k: np.where(vanishes, 0, values) for k, values in found.items()}
        f, g = (side.derivatives(points, below) for side in (self.left, self.right))
        if isinstance(self.right, Constant) and self.symbol == "**":
            return rules.power(f, self.right.value)
        return rules.product(f, g) if self.symbol == "*" else rules.quotient(f, g)

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        """Where every draw has the same value, or none has any."""
        plain = order if self.symbol in "+-" else (0,) * len(order)
        f, g = (
            np.broadcast_arrays(*side.beyond(points, plain)) for side in (self.left, self.right)
        )
        a, b = (np.where(outside, known, 1.0) for outside, known in (f, g))  # 1 stands for any draw
        with np.errstate(all="ignore"):
            value = _UFUNCS[self.symbol](a, b)
        if self.symbol in "+-":
            return (f[0] & g[0]) | ~np.isfinite(value), value
        known = (f[0] & g[0]) | ((value == 0) & (self.symbol != "**")) | ~np.isfinite(value)
        defined = np.isfinite(value) & ~np.isnan(a + b)
        return known | ~defined, np.where(defined, 0.0 if any(order) else value, np.nan)

    def check(self, order: Order) -> None:
        self.left.check(order)
        self.right.check(order)

    def thinned(self, count: int) -> Self:
        """Only if both keep the same draws, since those of one fit belong together."""
        left, right = self.left.thinned(count), self.right.thinned(count)
        if len(self._functions) == 2:
            orders = [order for side in self._functions for order in _orders(side)]
            same = all(np.array_equal(order, orders[0]) for order in orders)
            if not same or len(left.order) != len(right.order):
                return self
        return replace(self, left=left, right=right)

    @property
    def logarithm(self) -> Source | None:
        left = self.left.logarithm
        right = self.right if self.symbol == "**" else self.right.logarithm
        if self.symbol in "+-" or not (isinstance(left, Formula) and isinstance(right, Formula)):
            return None
        symbol = {"*": "+", "/": "-", "**": "*"}[self.symbol]
        return replace(self, symbol=symbol, left=left, right=right)

    @property
    def batch(self) -> int:
        return min(super().batch * 8, *(side.batch for side in self._functions))


_UFUNCS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power}


def _orders(source: Source) -> list[Array]:
    """The order of the draws in each fit that a source is made of."""
    if isinstance(source, Combination):
        return [order for side in source._functions for order in _orders(side)]
    return _orders(source.source) if isinstance(source, Operand) else [source.order]
