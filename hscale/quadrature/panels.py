"""Gauss rules on panels, for integrals and for sums over recording cells."""

from functools import cache

import numpy as np

from hscale.checks import Array
from hscale.data.grids import Grid
from hscale.quadrature.gauss import gauss_panels

ORDER = 8


def panel_rule(edges: Array, grid: Grid, order: int = ORDER) -> tuple[Array, Array]:
    """Nodes and weights between the edges.

    For exact values they approximate the integral. For rounded ones they approximate the sum over
    recording cells, and are that sum wherever a panel has no more cells than nodes.
    """
    if grid.edges is not None and grid.values is not None:
        return _unequal_cells(edges, grid.values, grid.edges, order)
    spacing, origin = grid.spacing, grid.origin
    if spacing < 1e-7 * np.diff(edges).min():
        return gauss_panels(edges, order)
    steps = (edges - origin) / spacing
    first = np.unique(np.r_[np.ceil(steps[:-1] - 1e-6), np.floor(steps[-1] + 1e-6) + 1])
    if len(first) < 2:
        return np.empty(0), np.empty(0)
    nodes, weights = _discrete_gauss(np.diff(first), order)
    nodes, used = nodes + (first[:-1] + first[1:] - 1)[:, None] / 2, weights > 1e-9
    return np.clip(origin + spacing * nodes[used], edges[0], edges[-1]), spacing * weights[used]


def _discrete_gauss(cells: Array, order: int) -> tuple[Array, Array]:
    """Gauss rules for sums over `cells` consecutive integers, centred on 0 (Golub–Welsch)."""
    k = np.arange(1, order)
    squares = k**2 * np.maximum(cells[:, None] ** 2 - k**2, 0) / (4 * (4 * k**2 - 1))
    jacobi = np.zeros((len(cells), order, order))
    jacobi[:, k, k - 1] = np.sqrt(squares)
    # With fewer cells than nodes the matrix splits, and this keeps the idle part's values apart.
    jacobi[:, k, k] = np.where(k >= cells[:, None], order + k, 0)
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, cells[:, None] * vectors[:, 0] ** 2


def _unequal_cells(edges: Array, values: Array, cells: Array, order: int) -> tuple[Array, Array]:
    """The cells between the edges, and a Gauss rule for what lies beyond the cells."""
    inside = (edges[0] <= values) & (values <= edges[-1])
    parts = [(values[inside], np.diff(np.clip(cells, edges[0], edges[-1]))[inside])]
    if edges[0] < cells[0]:
        parts.insert(0, gauss_panels(np.unique(np.minimum(edges, cells[0])), order))
    if edges[-1] > cells[-1]:
        parts.append(gauss_panels(np.unique(np.maximum(edges, cells[-1])), order))
    return np.concatenate([p[0] for p in parts]), np.concatenate([p[1] for p in parts])


@cache
def lagrange(order: int) -> Array:
    """The Lagrange polynomials of the Gauss nodes on [−1, 1], as columns, highest power first."""
    return np.linalg.inv(np.vander(gauss_panels(np.array([-1.0, 1.0]), order)[0]))
