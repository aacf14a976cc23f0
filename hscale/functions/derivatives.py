"""The chain rule and Leibniz's rule, on arrays of draws."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from hscale._core.integrals import exponentiate
from hscale.checks import Array, Order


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
        axis = int(np.flatnonzero(key)[0])
        lower = (*key[:axis], key[axis] - 1, *key[axis + 1 :])
        f[key] = combine(
            (math.prod(map(math.comb, lower, part)), f[part] * theta[tuple(np.subtract(key, part))])
            for part in orders_below(lower)
        )
    return f[max(f)]
