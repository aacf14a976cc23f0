"""Rising edges that cut an axis into panels."""

import math

import numpy as np

from hscale.checks import Array


def subdivide(edges: Array, parts: int | Array) -> Array:
    """Edges with each panel cut into equal parts: the same number in all, or one for each."""
    starts = np.r_[0, np.cumsum(np.broadcast_to(parts, len(edges) - 1))]
    return np.interp(np.arange(starts[-1] + 1), starts, edges)


def locate(edges: Array, y: Array) -> tuple[Array, Array]:
    """Each point's panel, and its position there from −1 to 1."""
    panel = np.clip(np.searchsorted(edges, y, side="right") - 1, 0, len(edges) - 2)
    return panel, np.clip(2 * (y - edges[panel]) / np.diff(edges)[panel] - 1, -1, 1)


def geometric(start: float, stop: float, step: float, ratio: float) -> Array:
    """Points from `start` to `stop` whose distances from `start` grow from `step` by `ratio`."""
    count = math.ceil(math.log(max(abs(stop - start) / step, 1), ratio))
    points = start + math.copysign(step, stop - start) * float(ratio) ** np.arange(-1, count + 1)
    points[0], points[-1] = start, stop
    return points
