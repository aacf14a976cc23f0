"""Observation windows: boxes, polygons, and a polygon times an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.containers import Values, read_values
from hscale.data.dates import parse
from hscale.geometry.frames import read_box
from hscale.geometry.polygons import in_polygon


@dataclass(frozen=True, eq=False)
class Window:
    """A box, cut down on its first two axes to a polygon if there are `rings`.

    Rings are closed, and run anticlockwise around each part, and then clockwise around its holes.
    """

    low: Array
    high: Array
    rings: tuple[Array, ...] = ()

    @property
    def volume(self) -> float:
        """Its length, area or volume."""
        return float(self.volumes(list(np.column_stack([self.low, self.high]))).sum())

    def shape(self) -> Any:
        """The polygon, for Shapely."""
        import shapely

        loops = [shapely.LinearRing(ring) for ring in self.rings]
        starts = [i for i, loop in enumerate(loops) if loop.is_ccw]
        parts = pairwise([*starts, len(loops)])
        return shapely.MultiPolygon([shapely.Polygon(loops[a], loops[a + 1 : b]) for a, b in parts])

    def contains(self, points: Array) -> Array:
        """Whether each point is inside or on the boundary, up to rounding."""
        slack = 1e-9 * (self.high - self.low)
        inside = ((self.low - slack <= points) & (points <= self.high + slack)).all(axis=1)
        if self.rings:
            inside[inside] = self.in_polygon(points[inside])
        return inside

    def in_polygon(self, points: Array) -> Array:
        """The same for the first two coordinates alone."""
        return in_polygon(self.rings, points, 1e-9 * (self.high - self.low)[:2].max())

    def intersection(self, other: "Window") -> "Window | None":
        """The common part, or None if it has no volume."""
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        rings = self.rings or other.rings
        if self.rings and other.rings:
            rings = _rings(self.shape().intersection(other.shape()))
            if not rings:
                return None
        return Window(low, high, rings) if (low < high).all() else None

    def volumes(self, edges: Sequence[Array]) -> Array:
        """The window's exact volume in each cell of a grid."""
        clipped = [
            np.clip(e, low, high) for e, low, high in zip(edges, self.low, self.high, strict=True)
        ]
        widths = list(np.ix_(*[np.diff(edge) for edge in clipped]))
        if self.rings:
            areas = polygon_areas(self.rings, edges[0], edges[1])
            widths[:2] = [areas.reshape(areas.shape + (1,) * (len(edges) - 2))]
        return np.asarray(math.prod(widths))


def polygon_areas(rings: Sequence[Array], xs: Array, ys: Array) -> Array:
    """The area of a polygon in each cell, by Green's theorem.

    Sides are cut at the grid's lines. Each piece then gives its signed height to the cells on its
    left in full, and to its own cell in part.
    """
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
    x, y = (starts[side] + moves[side] * (begin + end)[:, None] / 2).T
    height = moves[side, 1] * (end - begin) * ((ys[0] <= y) & (y <= ys[-1]))
    column, row = np.searchsorted(xs[1:-1], x), np.searchsorted(ys[1:-1], y)
    whole, partial = np.zeros((2, len(xs) - 1, len(ys) - 1))
    np.add.at(whole, (column, row), height)
    np.add.at(partial, (column, row), height * (np.clip(x, xs[0], xs[-1]) - xs[column]))
    areas = partial + (np.cumsum(whole[::-1], axis=0)[::-1] - whole) * np.diff(xs)[:, None]
    return np.where(areas > 1e-9 * np.outer(np.diff(xs), np.diff(ys)), areas, 0)


def is_polygon(window: Any) -> bool:
    """Whether this is a Shapely geometry."""
    return hasattr(window, "geom_type")


def window_limits(window: Any) -> list[Values]:
    """The limits of a `window` argument on each axis, which say what kind of coordinate it is."""
    if is_polygon(window):
        return [Values(np.empty(0))] * 2
    if not isinstance(window, list | tuple | np.ndarray) or not len(window):
        raise ValueError(f"window must be (low, high) pairs or a polygon, not {window!r}")
    if is_polygon(window[0]):
        return window_limits(window[0]) + window_limits(window[1:])
    return [_pair(pair) for pair in (window if np.ndim(window[0]) else [window])]


def _pair(limits: Any) -> Values:
    if np.iterable(limits) and any(isinstance(limit, str) for limit in limits):
        parsed = [parse("window", str(limit)) for limit in limits]
        return Values(np.array([time for time, _ in parsed]), "UTC" if parsed[0][1] else None)
    return read_values("window", limits)


def read_window(
    argument: str, window: Any, columns: Sequence[Column], whole: Window | None = None
) -> Window:
    """A box as (low, high) pairs, a Shapely polygon, or (polygon, (low, high)).

    For a part of a `whole` window, a limit may be None.
    """
    parts = list(window) if isinstance(window, list | tuple) else [window]
    if not parts or not is_polygon(parts[0]):
        return Window(*_limits(argument, window, columns, whole))
    import shapely

    polygon, *rest = parts
    if not isinstance(polygon, shapely.Polygon | shapely.MultiPolygon):
        raise TypeError(
            f"{argument} must be a Polygon or MultiPolygon, not {type(polygon).__name__}"
        )
    if len(columns) != 2 + len(rest):
        raise ValueError(
            f"{argument} has {2 + len(rest)} axes but the points have {len(columns)}; "
            "for space and time, give (polygon, (start, end))"
        )
    if not polygon.is_valid:
        raise ValueError(f"{argument} is an invalid polygon: {shapely.is_valid_reason(polygon)}")
    if not polygon.area > 0:
        raise ValueError(f"{argument} is a polygon with zero area")
    box = [*np.reshape(polygon.bounds, (2, 2)).T, *rest]
    low, high = _limits(argument, box, columns, whole)
    return Window(low, high, _rings(polygon))


def _limits(argument: str, box: Any, columns: Sequence[Column], whole: Window | None) -> Array:
    limits = read_box(argument, box, columns, finite=whole is None)
    return limits if whole is None else np.where(np.isinf(limits), [whole.low, whole.high], limits)


def _rings(shape: Any) -> tuple[Array, ...]:
    import shapely

    rings = []
    for part in shapely.get_parts(shape):
        for index, ring in enumerate(shapely.get_rings(part)):
            vertices = shapely.get_coordinates(ring)
            rings.append(vertices if ring.is_ccw == (index == 0) else vertices[::-1])
    return tuple(rings)
