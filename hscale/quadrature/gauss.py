"""Quadrature weights on one axis."""

from functools import cache

import numpy as np

from hscale.checks import Array

# B_{q+1}(x) / (q + 1), of the Bernoulli polynomials, at 0 and at 1/2.
_TRAPEZOID = (-1 / 2, 1 / 12, 0, -1 / 120, 0, 1 / 252, 0, -1 / 240)
_MIDPOINT = (0, -1 / 24, 0, 7 / 960, 0, -31 / 8064)


def gregory_weights(count: int, *, midpoints: bool) -> Array:
    """Weights for `count` nodes one unit apart, with ends corrected by Euler–Maclaurin.

    The ends are the outer nodes, or half a unit beyond them for `midpoints`. The orders, 8 and 6,
    are the highest whose weights are all positive.
    """
    corrections = _end_corrections(midpoints, count // 2)
    weights = np.ones(count)
    weights[: len(corrections)] += corrections
    weights[::-1][: len(corrections)] += corrections
    return weights


@cache
def _end_corrections(midpoints: bool, most: int) -> Array:
    moments = (_MIDPOINT if midpoints else _TRAPEZOID)[:most]
    nodes = np.arange(len(moments)) + midpoints / 2
    return np.linalg.solve(np.vander(nodes, increasing=True).T, moments)


def gauss_panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss–Legendre nodes and weights, `order` of them between each two edges."""
    nodes, weights = _gauss(order)
    half = (edges[1:] - edges[:-1])[:, None] / 2
    return (edges[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()


def mixed_gauss(edges: Array, orders: Array) -> tuple[Array, Array]:
    """The same with an order of its own for each panel."""
    nodes, weights = np.hstack([_gauss(order) for order in range(1, orders.max() + 1)])
    panel = np.repeat(np.arange(len(orders)), orders)
    index = np.arange(len(panel)) + (orders * (orders + 1) // 2 - orders.cumsum())[panel]
    half = np.diff(edges)[panel] / 2
    return edges[panel] + half * (nodes[index] + 1), half * weights[index]


@cache
def _gauss(order: int) -> tuple[Array, Array]:
    return np.polynomial.legendre.leggauss(order)
