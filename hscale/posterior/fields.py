"""Draws of θ as a function, with the derivatives of θ and of exp(θ)."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hscale._core.integrals import exponentiate
from hscale.checks import Array, Order
from hscale.domains.axes import Axis
from hscale.domains.frames import Frame
from hscale.domains.rasters import Layer
from hscale.posterior.tensors import contract
from hscale.scales.basis import along_axes

_GRID_BLOCK = 2**18  # values on a grid that are held at a time


def exp_in_place(values: Array) -> Array:
    """exp, by the vectorised kernel, overwriting its argument if it can."""
    values = np.ascontiguousarray(values)
    exponentiate(values.reshape(-1))
    return values


@dataclass(frozen=True, eq=False)
class Part:
    """The draws that share a basis: θ(y) = series(y) + the axes' offsets + shift."""

    axes: tuple[Axis, ...]
    coefficients: Array  # (*functions, draws)
    shift: Array  # (draws,)

    def derivatives(self, y: Array, orders: Sequence[Order]) -> dict[Order, Array]:
        """These derivatives of θ in y, each of shape (points, draws)."""
        indices, expansions = [], []
        for axis, column, highest in zip(self.axes, y.T, np.max(orders, axis=0), strict=True):
            distinct, index = np.unique(column, return_inverse=True)
            indices.append(index)
            expansions.append(axis.expand(distinct, highest))
        results = {}
        for order in orders:
            tables = [designs[k] for (designs, _), k in zip(expansions, order, strict=True)]
            values = results[order] = contract(self.coefficients, tables, indices)
            for axis, (_, offsets), index, k in zip(
                self.axes, expansions, indices, order, strict=True
            ):
                if axis.carrier is not None and k == sum(order):
                    values += offsets[k][index, None]
            if not any(order):
                values += self.shift
        return results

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


@dataclass(frozen=True, eq=False)
class Field:
    """Draws of θ in users' units.

    Internally the draws are columns, part after part. `order` is how users see them.
    """

    frame: Frame
    parts: tuple[Part, ...]
    order: Array
    layers: tuple[Layer, ...] = ()
    effects: Array | None = None  # (the layers' columns, draws)

    def select(self, columns: Array) -> "Field":
        """The field of some columns, given in increasing order."""
        parts, start = [], 0
        for part in self.parts:
            own = columns[(start <= columns) & (columns < start + len(part.shift))] - start
            start += len(part.shift)
            if len(own):
                coefficients = np.take(part.coefficients, own, axis=-1)
                parts.append(Part(part.axes, coefficients, part.shift[own]))
        effects = None if self.effects is None else self.effects[:, columns]
        return replace(self, parts=tuple(parts), order=np.arange(len(columns)), effects=effects)

    def thinned(self, count: int) -> "Field":
        """At most `count` representative draws, for pictures and searches."""
        total = len(self.order)
        return self if count >= total else self.select(np.arange(count) * total // count)

    def on_grid(self, nodes: Sequence[Array]) -> Iterator[Array]:
        """θ without any covariates, as for a part."""
        for part in self.parts:
            yield from part.on_grid(nodes)

    def mean_on_grid(self, nodes: Sequence[Array]) -> Array:
        """The posterior mean of exp(θ), without any covariates, of shape (*nodes)."""
        total = sum(exp_in_place(theta).sum(axis=0) for theta in self.on_grid(nodes))
        return np.reshape(total, [len(y) for y in nodes]) / len(self.order)

    def values(self, x: Array, order: Order, exponential: bool) -> Array:
        """A derivative of θ or of exp(θ) at users' points, of shape (points, draws)."""
        return self.along(self.frame.standardise(x), self.frame.matrix, order, exponential, x)

    def along(
        self, y: Array, directions: Array, order: Order, exponential: bool, x: Array | None = None
    ) -> Array:
        """The same at standardised points, differentiating along the columns of `directions`."""
        needed = orders_below(order) if exponential else [order]
        rules = {key: _chain_rule(directions, key) for key in needed}
        in_y = sorted({term for rule in rules.values() for term in rule})
        by_part = [part.derivatives(y, in_y) for part in self.parts]
        series = {term: _side_by_side([part[term] for part in by_part]) for term in in_y}
        theta = {
            key: _combine((w, series[t]) for t, w in rule.items()) for key, rule in rules.items()
        }
        if self.layers and x is not None:
            for key, values in theta.items():
                design = np.hstack([layer.design(x, key) for layer in self.layers])
                theta[key] = values + design @ self.effects
        return leibniz(exp_in_place(theta[needed[0]]), theta) if exponential else theta[order]


def _side_by_side(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)


def _combine(terms: Iterable[tuple[float, Array]]) -> Array:
    """Σ weight · array, with no copy of a lone array whose weight is 1."""
    total, *rest = (array if weight == 1 else weight * array for weight, array in terms)
    return sum(rest, total)


def orders_below(order: Order) -> list[Order]:
    """Every order up to this one on each axis, from 0 upwards."""
    return list(itertools.product(*(range(k + 1) for k in order)))


def _chain_rule(directions: Array, order: Order) -> dict[Order, float]:
    """A derivative along the columns of `directions`, as a combination of derivatives in y."""
    terms = {(0,) * len(directions): 1.0}
    for column in np.repeat(directions.T, order, axis=0):
        previous, terms = terms, defaultdict(float)
        for key, weight in previous.items():
            for j in np.flatnonzero(column):
                terms[*key[:j], key[j] + 1, *key[j + 1 :]] += weight * column[j]
    return terms


def leibniz(value: Array, theta: dict[Order, Array]) -> Array:
    """A derivative of f = exp(θ), by ∂f = f ∂θ, from f's value and θ's `orders_below` it."""
    first, *rest = theta
    f = {first: value}
    for key in rest:
        axis = int(np.flatnonzero(key)[0])
        lower = (*key[:axis], key[axis] - 1, *key[axis + 1 :])
        f[key] = _combine(
            (math.prod(map(math.comb, lower, part)), f[part] * theta[tuple(np.subtract(key, part))])
            for part in orders_below(lower)
        )
    return f[max(f)]
