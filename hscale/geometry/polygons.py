"""Which points lie in a polygon. This needs no Shapely, and so neither does a loaded fit."""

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
