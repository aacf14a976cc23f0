"""Weights of fourth order, none negative, for a polygon on a regular grid of nodes.

A cell's area times the value at its node is of second order. Here each cell's part of the polygon
is integrated exactly for cubics, by the nearby nodes whose own cells meet the polygon.
"""

from collections.abc import Sequence

import numpy as np

from hscale.checks import Array
from hscale.geometry.polygons import pieces, polygon_areas
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window
from hscale.quadrature.gauss import gauss_panels

_POWERS = np.array([(p, q) for p in range(4) for q in range(4 - p)])
_REACH = 3  # nodes on each side of a cell that help to integrate it
_OFFSETS = np.indices((2 * _REACH + 1,) * 2).reshape(2, -1).T - _REACH
_MONOMIALS = (_OFFSETS[:, None] ** _POWERS).prod(axis=2).astype(float)
_PRODUCTS = (_MONOMIALS[:, :, None] * _MONOMIALS[:, None]).reshape(len(_OFFSETS), -1)
_NEARNESS = np.exp(-(_OFFSETS**2).sum(axis=1) / 4)
# Where the polygon is too thin to show a power, that power is let go.
_RIDGE = 1e-4 * np.diag(_POWERS.sum(axis=1) + 1e-6)


def _moments(rings: Sequence[Array], xs: Array, ys: Array, cells: Array) -> Array:
    """∫ u^p v^q over the polygon's part of some cells, about their centres, by Green's theorem.

    The grid's lines are the whole numbers xs and ys, less a half.
    """
    middles, moves = pieces(rings, xs, ys)
    index = np.clip(np.round(middles), 0, [len(xs) - 2, len(ys) - 2]).astype(int)
    t, weights = gauss_panels(np.array([-0.5, 0.5]), 3)
    u, v = ((middles - index)[:, i, None] + moves[:, i, None] * t for i in range(2))
    us, vs = (np.cumprod([w * 0 + 1, w, w, w, w], axis=0) for w in (u, v))
    (p, q), rise = _POWERS.T, moves[:, 1]
    own = ((us[p + 1] - (-0.5) ** (p + 1)[:, None, None]) * vs[q]) @ weights * rise
    whole = (0.5 ** (p + 1) - (-0.5) ** (p + 1))[:, None] * (vs[q] @ weights * rise)
    # Each piece also bounds the cells to its left in its row, which come before it in this order.
    keys, wanted = (ij[:, 1] * len(xs) + ij[:, 0] for ij in (index, cells))
    order = np.argsort(keys)
    own, whole = (np.pad(a[:, order].cumsum(axis=1), [(0, 0), (1, 0)]) for a in (own, whole))
    ends = wanted, wanted + 1, (cells[:, 1] + 1) * len(xs)
    first, after, last = np.searchsorted(keys[order], ends)
    return (own[:, after] - own[:, first] + whole[:, last] - whole[:, after]).T / (p + 1)


def polygon_weights(rings: Sequence[Array], shape: tuple[int, int]) -> Array:
    """For nodes at the whole numbers of an array of this shape, whose cells hold the polygon."""
    xs, ys = (np.arange(count + 1) - 0.5 for count in shape)
    areas = np.pad(polygon_areas(rings, xs, ys), _REACH)
    full, moves = areas > 1 - 1e-9, [(shift, axis) for axis in (0, 1) for shift in (-1, 1)]
    inner = np.all([full, *(np.roll(full, *move) for move in moves)], axis=0)
    weights = 5 / 6 * inner + sum(np.roll(inner, *move) for move in moves) / 24
    cells = np.argwhere((areas > 0) & ~inner)
    around = np.ravel_multi_index(tuple(np.moveaxis(cells[:, None] + _OFFSETS, 2, 0)), areas.shape)
    # The least change to each cell's own area that gives its moments, in proportion to the areas.
    weights[tuple(cells.T)] += (own := areas[tuple(cells.T)])
    missing = _moments(rings, xs, ys, cells - _REACH)
    missing[:, 0] -= own
    freedom = areas.ravel()[around] * _NEARNESS
    gram = (freedom @ _PRODUCTS).reshape(len(cells), *_RIDGE.shape) + _RIDGE
    changes = freedom * (np.linalg.solve(gram, missing[..., None])[..., 0] @ _MONOMIALS.T)
    weights += np.bincount(around.ravel(), changes.ravel(), areas.size).reshape(areas.shape)
    weights = np.maximum(weights, 0.02 * areas)  # at a sharp corner, order has to give way
    weights *= areas.sum() / weights.sum()
    return weights[_REACH:-_REACH, _REACH:-_REACH]


def _even(edges: Array, nodes: Array) -> tuple[float, float] | None:
    """Where node 0 would be and the step, if the nodes that have cells are evenly spaced."""
    (used,) = np.nonzero(np.diff(edges) > 0)
    if len(used) < 8:
        return None
    inner = nodes[used[1:-1]]  # the outer ones may have been moved into cells that were cut
    step = (inner[-1] - inner[0]) / (len(inner) - 1)
    regular = np.ptp(np.diff(inner)) < 1e-6 * step
    regular &= np.ptp(nodes[used[[0, -1]]] - step * used[[0, -1]]) < 1e-6 * step
    covers = nodes[used[0]] - edges[0] < 0.501 * step > edges[-1] - nodes[used[-1]]
    return (inner[0] - step * used[1], step) if regular and covers else None


def corrected_weights(
    region: StudyRegion, edges: list[Array], nodes: list[Array], within: Window | None = None
) -> Array:
    """`region.weights` for these nodes, of high order if the integrand is smooth on a polygon."""
    window, weights = within or region.window, region.weights(edges, within)
    stepped = any(not layer.smooth and min(layer.varies, default=2) < 2 for layer in region.layers)
    if not window.rings or region.exposure or region.districts or stepped:
        return weights
    x, y = (_even(*pair) for pair in zip(edges[:2], nodes, strict=False))
    corners = np.vstack(window.rings)
    cut = (corners.min(axis=0) < window.low[:2]) | (corners.max(axis=0) > window.high[:2])
    if x is None or y is None or cut.any():
        return weights
    origin, step = np.transpose([x, y])
    better = polygon_weights([(ring - origin) / step for ring in window.rings], weights.shape[:2])
    areas = polygon_areas(window.rings, *edges[:2]) / step.prod()
    ratio = np.divide(better, areas, out=np.zeros_like(areas), where=areas > 0)
    return weights * ratio.reshape(ratio.shape + (1,) * (len(edges) - 2))
