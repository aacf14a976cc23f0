"""GeoPandas' objects and coordinate systems. A system is held as its WKT, and "" is none."""

import sys
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array

_PIECES = 256  # across a polygon, into which its sides are cut before they are bent


def is_geo(data: Any) -> bool:
    """Whether this is a GeoDataFrame, a GeoSeries or the array of one."""
    module = sys.modules.get("geopandas")
    kinds = module and (module.GeoDataFrame, module.GeoSeries, module.array.GeometryArray)
    return bool(kinds) and isinstance(data, kinds or ())


def is_geographic(crs: str) -> bool:
    """Whether its coordinates are longitudes and latitudes."""
    return crs.startswith("GEOGCRS")


def crs_of(data: Any) -> str:
    """That of a GeoPandas object, or of a DataArray as rioxarray and the CF conventions note it."""
    if is_geo(data):
        declared = data.crs
    elif hasattr(data, "encoding") and hasattr(data, "coords"):
        name = (data.encoding | data.attrs).get("grid_mapping", "spatial_ref")
        notes = data.coords[name].attrs if name in data.coords else data.attrs
        declared = notes.get("crs_wkt") or notes.get("spatial_ref") or notes.get("crs")
    else:
        return ""
    if declared is None:
        return ""
    crs = _pyproj().CRS.from_user_input(declared).to_2d()
    return str((crs.source_crs if crs.is_bound else crs).to_wkt())


def _pyproj() -> Any:
    return checks.extra("pyproj", "geo", "a coordinate system")


def crs_name(crs: str) -> str:
    """Such as "WGS 84"."""
    return [*crs.split('"'), ""][1]


def differ(source: str, target: str) -> bool:
    """Whether both systems are declared, and are not the same."""
    if not (source and target) or source == target:
        return False
    return not _pyproj().CRS(source).equals(target, ignore_axis_order=True)


def converted(argument: str, xy: Array, source: str, target: str, strict: bool = True) -> Array:
    """Points of shape (m, 2). One that has no image is an error if `strict`, or else infinite."""
    pyproj = _pyproj()
    fault = f"{argument} cannot be converted from {crs_name(source)} to {crs_name(target)}"
    try:
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise ValueError(fault) from error
    result = np.column_stack(transformer.transform(*xy.T.tolist()))
    if strict and (lost := np.isinf(result).any(axis=1) & np.isfinite(xy).all(axis=1)).any():
        raise ValueError(f"{fault} at {xy[lost][0].tolist()}; is its system declared rightly?")
    return result


def geometries(argument: str, data: Any, crs: str, bend: bool = True) -> Array:
    """Shapely's geometries in this system. Unless they `bend`, sides stay straight."""
    import shapely

    shapes = np.asarray(getattr(data, "geometry", data), object).ravel()
    if not differ(source := crs_of(data), crs):
        return shapes
    if bend and (size := np.ptp(shapely.total_bounds(shapes).reshape(2, 2), axis=0).max()) > 0:
        shapes = shapely.segmentize(shapes, size / _PIECES)
    return shapely.transform(shapes, lambda xy: converted(argument, xy, source, crs))


def coordinates(argument: str, data: Any, crs: str) -> dict[str, Array]:
    """The "x" and "y" of GeoPandas' points in this system, with NaN for those that are missing."""
    import shapely

    shapes = geometries(argument, data, crs, bend=False)
    blank = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    if len(others := shapes[~blank & (shapely.get_type_id(shapes) != 0)]):
        raise TypeError(
            f"{argument} must hold points, not a {others[0].geom_type}; for counts in polygons, "
            "give areas=(polygons, counts)"
        )
    shapes = shapes.copy()
    shapes[blank] = None
    return {"x": shapely.get_x(shapes), "y": shapely.get_y(shapes)}


def ground_areas(xy: Array, steps: Array, crs: str) -> Array:
    """True area for a unit of the coordinates' area, from differences over these `steps`.

    It is in square metres for longitudes and latitudes, and else in the square of their own unit.
    """
    system = _pyproj().CRS(crs)
    if (globe := system.geodetic_crs) is None:  # such as a site's own grid
        return np.ones(len(xy))
    major, minor = globe.ellipsoid.semi_major_metre, globe.ellipsoid.semi_minor_metre

    def in_space(points: Array) -> Array:
        angles = converted("window", points, crs, globe.to_wkt(), strict=False)
        longitude, latitude = angles.T * globe.axis_info[0].unit_conversion_factor
        across, up = major * np.cos(latitude), minor * np.sin(latitude)
        ring, height = np.array([major * across, minor * up]) / np.hypot(across, up)
        return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), height])

    with np.errstate(invalid="ignore"):
        sides = [in_space(xy + step / 2) - in_space(xy - step / 2) for step in np.diag(steps)]
        areas = np.linalg.norm(np.cross(sides[0], sides[1]), axis=1) / steps.prod()
    return areas / (1 if system.is_geographic else system.axis_info[0].unit_conversion_factor ** 2)
