"""Points in a polygon, and its areas in cells. This needs no Shapely, so nor does a loaded fit."""

from collections.abc import Sequence

import numpy as np

from hscale.checks import Array

_BLOCK = 2**13  # points at a time


def in_polygon(rings: Sequence[Array], points: Array, slack: float) -> Array:
    """Whether each point is inside an odd number of the rings, or within `slack` of one."""
    starts, ends = (np.vstack([ring[cut] for ring in rings]) for cut in (np.s_[:-1], np.s_[1:]))
    bottom, top = np.sort([starts[:, 1], ends[:, 1]], axis=0)
    inside, order = np.zeros(len(points), bool), np.argsort(points[:, 1])
    for rows in np.split(order, range(_BLOCK, len(order), _BLOCK)):
        x, y = points[rows, 0], points[rows, 1]
        # Pair each side with only those points that are level with it.
        first = np.searchsorted(y, bottom - slack)
        count = np.searchsorted(y, top + slack, side="right") - first
        side = np.repeat(np.arange(len(starts)), count)
        point = np.arange(len(side)) + np.repeat(first - np.cumsum(count) + count, count)
        (x0, y0), (x1, y1) = starts[side].T, ends[side].T
        u, v, dx, dy = x[point] - x0, y[point] - y0, x1 - x0, y1 - y0
        crosses = ((y0 > y[point]) != (y1 > y[point])) & ((v * dx > u * dy) == (dy > 0))
        along = np.clip((u * dx + v * dy) / np.maximum(dx * dx + dy * dy, 1e-300), 0, 1)
        inside[rows] = np.bincount(point[crosses], minlength=len(rows)) % 2
        inside[rows[point[np.hypot(u - along * dx, v - along * dy) <= slack]]] = True
    return inside


def pieces(rings: Sequence[Array], xs: Array, ys: Array) -> tuple[Array, Array]:
    """The middles of the pieces into which a grid's lines cut the sides, and their vectors."""
    starts = np.vstack([ring[:-1] for ring in rings])
    moves = np.vstack([np.diff(ring, axis=0) for ring in rings])
    sides, cuts = [np.arange(len(starts))] * 2, [np.zeros(len(starts)), np.ones(len(starts))]
    for lines, start, move in zip((xs, ys), starts.T, moves.T, strict=True):
        first = np.searchsorted(lines, np.minimum(start, start + move), side="right")
        count = np.maximum(np.searchsorted(lines, np.maximum(start, start + move)) - first, 0)
        side = np.repeat(np.arange(len(starts)), count)
        crossed = lines[first[side] + np.arange(len(side)) - (np.cumsum(count) - count)[side]]
        sides.append(side)
        cuts.append((crossed - start[side]) / move[side])
    side, cut = np.concatenate(sides), np.concatenate(cuts)
    order = np.lexsort([cut, side])
    side, cut = side[order], cut[order]
    piece = np.flatnonzero(side[1:] == side[:-1])
    side, begin, end = side[piece], cut[piece], cut[piece + 1]
    middles = starts[side] + moves[side] * (begin + end)[:, None] / 2
    return middles, moves[side] * (end - begin)[:, None]


def polygon_areas(rings: Sequence[Array], xs: Array, ys: Array) -> Array:
    """The area of a polygon in each cell, by Green's theorem.

    Sides are cut at the grid's lines. Each piece then gives its signed height to the cells on its
    left in full, and to its own cell in part.
    """
    middles, moves = pieces(rings, xs, ys)
    x, y = middles.T
    height = moves[:, 1] * ((ys[0] <= y) & (y <= ys[-1]))
    column, row = np.searchsorted(xs[1:-1], x), np.searchsorted(ys[1:-1], y)
    whole, partial = np.zeros((2, len(xs) - 1, len(ys) - 1))
    np.add.at(whole, (column, row), height)
    np.add.at(partial, (column, row), height * (np.clip(x, xs[0], xs[-1]) - xs[column]))
    areas = partial + (np.cumsum(whole[::-1], axis=0)[::-1] - whole) * np.diff(xs)[:, None]
    return np.where(areas > 1e-9 * np.outer(np.diff(xs), np.diff(ys)), areas, 0)
