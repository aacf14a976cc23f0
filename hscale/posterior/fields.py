"""Draws of θ as a function, with the derivatives of θ and of exp(θ)."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hscale._core.draws import add_margins
from hscale._core.integrals import exponentiate
from hscale.checks import Array, Order
from hscale.domains.axes import Axis
from hscale.domains.frames import Frame
from hscale.domains.rasters import Layer
from hscale.pickling import without_caches
from hscale.posterior.tensors import LatticeSeries, contract
from hscale.scales.basis import along_axes

_GRID_BLOCK = 2**18  # values on a grid that are held at a time
_LONG = 256  # functions beyond which one axis is evaluated by transforms, not by a table
_Terms = tuple[Array, Array]  # of shapes (points, draws) and (points,)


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
    __getstate__ = without_caches

    def terms(self, y: Array, orders: Sequence[Order], step: int) -> Iterator[dict[Order, _Terms]]:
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

    def _by_lattice(self, y: Array, orders: Sequence[Order]) -> dict[Order, _Terms]:
        (axis,), draws = self.axes, len(self.shift)
        columns, offsets = axis.expand(y, max(orders)[0], self._lattice.values)
        carrier = self.coefficients[axis.basis.size :]
        return {
            (k,): (columns[k][:, :draws] + columns[k][:, draws:] @ carrier, offsets[k])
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

    def averaged(self) -> "Field":
        """One draw for each part, which is the mean of its own."""
        parts = tuple(
            Part(p.axes, p.coefficients.mean(-1, float, keepdims=True), p.shift.mean(keepdims=True))
            for p in self.parts
        )
        effects = self.effects
        if effects is not None:
            blocks = np.split(
                effects, np.cumsum([len(p.shift) for p in self.parts[:-1]], dtype=int), 1
            )
            effects = np.column_stack([block.mean(axis=1) for block in blocks])
        return replace(self, parts=parts, order=np.arange(len(parts)), effects=effects)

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
        return next(self.blocks(x, order, exponential, max(len(x), 1)))

    def blocks(self, x: Array, order: Order, exponential: bool, step: int) -> Iterator[Array]:
        """The same, `step` points at a time. Each block may overwrite the one before."""
        series = self._series(
            self.frame.standardise(x), self.frame.matrix, order, exponential, step
        )
        for i, theta in enumerate(series):
            for key in theta if self.layers else ():
                some = x[i * step : (i + 1) * step]
                design = np.hstack([layer.design(some, key) for layer in self.layers])
                theta[key] = theta[key] + design @ self.effects
            yield _finished(theta, exponential)

    def along(self, y: Array, directions: Array, order: Order, exponential: bool) -> Array:
        """Without covariates, at standardised points, and along the columns of `directions`."""
        (theta,) = self._series(y, directions, order, exponential, max(len(y), 1))
        return _finished(theta, exponential)

    def _series(
        self, y: Array, directions: Array, order: Order, exponential: bool, step: int
    ) -> Iterator[dict[Order, Array]]:
        """The derivatives of θ that this one of θ or exp(θ) needs."""
        needed = orders_below(order) if exponential else [order]
        rules = {key: _chain_rule(directions, key) for key in needed}
        in_y = sorted({term for rule in rules.values() for term in rule})
        # Fresh memory for each block would cost more than filling it does.
        shape = (min(step, len(y)), len(self.order))
        rooms = {term: np.empty(shape) if len(self.parts) > 1 else None for term in in_y}
        for blocks in zip(*[part.terms(y, in_y, step) for part in self.parts], strict=True):
            terms = {
                term: self._assembled([block[term] for block in blocks], not any(term), room)
                for term, room in rooms.items()
            }
            yield {k: _combine((w, terms[t]) for t, w in rule.items()) for k, rule in rules.items()}

    def _assembled(self, by_part: list[_Terms], shifted: bool, room: Array | None) -> Array:
        """The parts' draws side by side in `room`, or a lone part's in its own place."""
        blocks = [np.ascontiguousarray(series) for series, _ in by_part]
        out, first = blocks[0] if room is None else room[: len(blocks[0])], 0
        for part, block, (_, offset) in zip(self.parts, blocks, by_part, strict=True):
            add_margins(block, np.ascontiguousarray(offset), part.shift * shifted, out, first)
            first += len(part.shift)
        return out


def _finished(theta: dict[Order, Array], exponential: bool) -> Array:
    first = next(iter(theta.values()))
    return leibniz(exp_in_place(first), theta) if exponential else first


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
