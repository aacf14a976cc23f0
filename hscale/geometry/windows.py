"""Observation windows: boxes, polygons, and a polygon times an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data import geo
from hscale.data.columns import Column
from hscale.data.containers import Values, read_values
from hscale.data.dates import parse
from hscale.geometry.frames import read_box
from hscale.geometry.polygons import in_polygon, polygon_areas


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

    def stretch(self, columns: Sequence[Column]) -> float:
        """On a map, the length of a unit of the second axis, in those of the first."""
        if not geo.is_geographic(columns[0].crs):
            return 1.0
        return 1 / math.cos(math.radians((self.low[1] + self.high[1]) / 2))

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


def is_polygon(window: Any) -> bool:
    """Whether this is a Shapely geometry, GeoPandas' holder of some, or a list of them."""
    if isinstance(window, list | tuple | np.ndarray):
        return bool(np.iterable(window) and len(window)) and all(map(is_polygon, window))
    return hasattr(window, "geom_type")


def split_window(window: Any) -> tuple[Any, list[Any]]:
    """A window's polygons, or None if it is a box, and the limits that follow them."""
    if is_polygon(window):
        return window, []
    if isinstance(window, list | tuple) and window and is_polygon(window[0]):
        return window[0], list(window[1:])
    return None, []


def window_limits(window: Any) -> list[Values]:
    """The limits of a `window` argument on each axis, which say what kind of coordinate it is."""
    shapes, rest = split_window(window)
    if shapes is not None:
        return [Values(np.empty(0))] * 2 + (window_limits(rest) if rest else [])
    if not isinstance(window, list | tuple | np.ndarray) or not len(window):
        raise ValueError(f"window must be (low, high) pairs or a polygon, not {window!r}")
    return [_pair(pair) for pair in (window if np.ndim(window[0]) else [window])]


def _pair(limits: Any) -> Values:
    if np.iterable(limits) and any(isinstance(limit, str) for limit in limits):
        parsed = [parse("window", str(limit)) for limit in limits]
        return Values(np.array([time for time, _ in parsed]), "UTC" if parsed[0][1] else None)
    return read_values("window", limits)


def read_window(
    argument: str, window: Any, columns: Sequence[Column], whole: Window | None = None
) -> Window:
    """A box as (low, high) pairs, polygons, or (polygons, (low, high)).

    For a part of a `whole` window, a limit may be None.
    """
    shapes, rest = split_window(window)
    if shapes is None:
        return Window(*_limits(argument, window, columns, whole))
    if len(columns) != 2 + len(rest):
        raise ValueError(
            f"{argument} has {2 + len(rest)} axes but the points have {len(columns)}; "
            "for space and time, give (polygon, (start, end))"
        )
    polygon = united(argument, read_shapes(argument, shapes, columns[0].crs))
    box = [*np.reshape(polygon.bounds, (2, 2)).T, *rest]
    low, high = _limits(argument, box, columns, whole)
    return Window(low, high, _rings(polygon))


def _limits(argument: str, box: Any, columns: Sequence[Column], whole: Window | None) -> Array:
    limits = read_box(argument, box, columns, finite=whole is None)
    return limits if whole is None else np.where(np.isinf(limits), [whole.low, whole.high], limits)


def read_shapes(argument: str, shapes: Any, crs: str, bend: bool = True) -> Array:
    """What `is_polygon`, as a flat array of Shapely's geometries in this system."""
    if isinstance(shapes, list | tuple):
        return np.concatenate([read_shapes(argument, some, crs, bend) for some in shapes])
    return geo.geometries(argument, shapes, crs, bend)


def _polygons(shapes: Any) -> Array:
    """Those among some geometries, however deep in collections."""
    import shapely

    parts = shapely.get_parts(shapes)
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON]


def united(argument: str, shapes: Array) -> Any:
    """The area that some geometries cover, as one valid polygon or multipolygon."""
    import shapely

    if not len(parts := _polygons(shapes)) and not shapely.is_empty(shapes).all():
        kind = type(shapes[0]).__name__
        raise TypeError(f"{argument} must be a Polygon or MultiPolygon, not {kind}")
    if len(invalid := parts[~shapely.is_valid(parts)]):
        raise ValueError(f"{argument} is an invalid polygon: {shapely.is_valid_reason(invalid[0])}")
    if not shapely.area(parts).sum() > 0:
        raise ValueError(f"{argument} is a polygon with zero area")
    return parts[0] if len(parts) == 1 else shapely.union_all(parts)


def _rings(shape: Any) -> tuple[Array, ...]:
    import shapely

    rings = []
    for part in _polygons(shape):
        for index, ring in enumerate(shapely.get_rings(part)):
            if len(vertices := shapely.get_coordinates(ring)):
                rings.append(vertices if ring.is_ccw == (index == 0) else vertices[::-1])
    return tuple(rings)
