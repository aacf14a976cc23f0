"""What a point pattern may come as: rows, GeoPandas' points, or counts on a grid."""

from dataclasses import replace
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data import geo
from hscale.data.columns import Column
from hscale.data.observations import cell_table
from hscale.data.tables import Table
from hscale.geometry.layers import Layer
from hscale.geometry.rasters import Raster, place
from hscale.geometry.windows import read_shapes, split_window, united


def system_of(points: Any, window: Any) -> str:
    """The coordinate system of a fit: the points', or else the window's."""
    own = points._crs if isinstance(points, Raster) else geo.crs_of(points)
    return own or geo.crs_of(split_window(window)[0])


def with_system(columns: tuple[Column, ...], crs: str) -> tuple[Column, ...]:
    """The columns, of which the first two are in that system."""
    return tuple(replace(c, crs=crs) if axis < 2 else c for axis, c in enumerate(columns))


def geo_rows(points: Any, window: Any, crs: str) -> dict[str, Any]:
    """The coordinates of GeoPandas' points, with their times if the window has a period."""
    rows = geo.coordinates("points", points, crs)
    shapes, rest = split_window(window)
    if not (rest if shapes is not None else np.iterable(window) and len(list(window)) == 3):
        return rows
    others = [name for name in getattr(points, "columns", ()) if name != points.geometry.name]
    dated = [name for name in others if points[name].dtype.kind in "mM"]
    if len(names := dated or others) != 1 or names[0] in rows:
        raise ValueError(
            f"window has a period, so points must have one column of times beside its geometry, "
            f"not {names}; select it, as in points[['geometry', 'date']]"
        )
    return rows | {names[0]: points[names[0]]}


def window_around(window: Any, rows: dict[str, Any], crs: str) -> Any:
    """A window that was in another system, with sides that are straight in whichever holds more.

    One that had itself been converted has only its corners in the right places.
    """
    shapes, rest = split_window(window)
    if not geo.differ(geo.crs_of(shapes), crs):
        return window
    import shapely

    options = [united("window", read_shapes("window", shapes, crs, bend)) for bend in (True, False)]
    held = [shapely.intersects_xy(shape, rows["x"], rows["y"]).sum() for shape in options]
    return (options[int(np.argmax(held))], *rest)


def read_counts(raster: Raster, time_unit: str) -> tuple[Table, list[Array], Layer | None]:
    """The table, the edges of the cells, and which are observed if any is blank."""
    if raster.levels or any(axis is None for axis in raster.axes):
        raise ValueError("points must be a Raster of numbers, with centres for every axis")
    columns = raster._columns("points", time_unit)
    layer = place("points", raster, columns)
    cells = [
        np.r_[2 * c[0] - e[0], e, 2 * c[-1] - e[-1]]
        for c, e in zip(layer.centres, layer.edges, strict=True)
    ]
    table = cell_table("points", np.nan_to_num(layer.values), list(layer.centres), columns)
    blank = np.isnan(layer.values)
    if blank.all():
        raise ValueError("points is a Raster in which every pixel is blank")
    return (
        table,
        cells,
        replace(layer, name="exposure", values=1.0 * ~blank) if blank.any() else None,
    )
