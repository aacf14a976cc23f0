"""The chain rule and Leibniz's rule, on arrays of draws."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hscale._core.integrals import exponentiate
from hscale.checks import Array, Order

Derivatives = dict[Order, Array]


def exp_in_place(values: Array) -> Array:
    """exp, by the vectorised kernel, overwriting its argument if it can."""
    values = np.ascontiguousarray(values)
    exponentiate(values.reshape(-1))
    return values


def combine(terms: Iterable[tuple[float, Array]]) -> Array:
    """Σ weight · array, with no copy of a lone array whose weight is 1."""
    total, *rest = (array if weight == 1 else weight * array for weight, array in terms)
    return sum(rest, total)


def orders_below(order: Order) -> list[Order]:
    """Every order up to this one on each axis, from 0 upwards."""
    return list(itertools.product(*(range(k + 1) for k in order)))


def chain_rule(directions: Array, order: Order) -> dict[Order, float]:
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
        f[key] = _times_derivative(f, theta, key)
    return f[max(f)]


def _leibniz_sum(
    f: Derivatives, g: Derivatives, order: Order, parts: list[Order], total: Order | None = None
) -> Array:
    """Σ C(order, part) · ∂^part f · ∂^(total − part) g, where `total` is by default `order`."""
    total = total or order
    return combine(
        (math.prod(map(math.comb, order, part)), f[part] * g[tuple(np.subtract(total, part))])
        for part in parts
    )


def _times_derivative(f: Derivatives, g: Derivatives, order: Order) -> Array:
    """This derivative of an h for which ∂h = f ∂g."""
    axis = int(np.flatnonzero(order)[0])
    lower = (*order[:axis], order[axis] - 1, *order[axis + 1 :])
    return _leibniz_sum(f, g, lower, orders_below(lower), order)


def product(f: Derivatives, g: Derivatives) -> Derivatives:
    """The derivatives of f g, from all the `orders_below` some order."""
    return {order: _leibniz_sum(f, g, order, orders_below(order)) for order in f}


def quotient(f: Derivatives, g: Derivatives) -> Derivatives:
    """Those of h = f / g, by solving Leibniz's rule for h g = f."""
    h: Derivatives = {}
    for order in f:
        known = _leibniz_sum(h, g, order, orders_below(order)[:-1]) if any(order) else 0
        h[order] = (f[order] - known) / g[min(g)]
    return h


def power(f: Derivatives, exponent: float) -> Derivatives:
    """Those of a power of f."""
    factors = np.cumprod([1, *(exponent - np.arange(sum(max(f))))])
    value = f[min(f)]
    return composed([c * value ** (exponent - k if c else 0) for k, c in enumerate(factors)], f)


def composed(outer: Sequence[Array], f: Derivatives) -> Derivatives:
    """Those of φ(f), from φ, φ′, … at f, by ∂φ(f) = φ′(f) ∂f."""
    found: Derivatives = {}
    for depth, value in enumerate(reversed(outer)):
        inner, found = found, {min(f): value}
        for order in (order for order in f if 0 < sum(order) <= depth):
            found[order] = _times_derivative(inner, f, order)
    return found
