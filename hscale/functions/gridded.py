"""A random function's summaries on a grid, as xarray holds them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import natural_points
from hscale.functions.sources import View
from hscale.tensors import mesh

_POINTS = (512, 128, 32)  # on each axis by default, in 1, 2 and 3 dimensions


def read_grid(grid: Any, view: View) -> list[Array]:
    """The coordinates on each axis: a count, those of one axis, or a list or dict of either."""
    names, window = [column.name for column in view.columns], view.window
    if isinstance(grid, Mapping):
        named = {str(name): axis for name, axis in grid.items()}
        if not set(named) <= set(names):
            raise ValueError(f"grid must have keys among {names}, not {list(grid)}")
        grid = [named.get(name) for name in names]
    elif (len(names) == 1 and np.ndim(grid) == 1) or not np.iterable(grid):
        grid = [grid] * len(names)
    if len(grid) != len(names):
        raise ValueError(f"grid must give a count or the coordinates for each of {names}")
    axes = []
    for column, given, low, high in zip(view.columns, grid, window.low, window.high, strict=True):
        if np.iterable(given):
            axes.append(checks.finite("grid", column.numbers("grid", given)))
            if axes[-1].ndim != 1:
                raise ValueError(f"grid must be flat for {column.name!r}, not {axes[-1].shape}")
            continue
        count = _POINTS[len(names) - 1] if given is None else checks.integer("grid", given, 2)
        checks.check_memory(8 * count, f"grid={count}", "ask for fewer points")
        # Integers and dates have a resolution, which may be coarser than the grid.
        even = column.natural(np.linspace(low, high, count))
        axes.append(np.unique(column.numbers("grid", even)))
    checks.check_memory(16 * np.prod([len(a) for a in axes], dtype=float), "grid", "use less")
    return axes


def dataset(
    view: View, grid: Any, summarise: Callable[[Any], dict[str, Any]], attrs: dict[str, Any]
) -> Any:
    """A Dataset of what `summarise` gives at the grid's points."""
    xarray = checks.extra("xarray", "xarray", "to_xarray")
    axes = read_grid(grid, view)
    points, shape = mesh(axes), [len(axis) for axis in axes]
    summaries = summarise(natural_points(points, view.columns))
    taken = {*summaries, "component", "inside"}
    dims = [column.name + "_" * (column.name in taken) for column in view.columns]
    coords = {n: c.natural(axis) for n, c, axis in zip(dims, view.columns, axes, strict=True)}
    if view.window.rings:
        coords["inside"] = dims, view.window.contains(points).reshape(shape)
    if summaries["mean"].ndim > 1:
        coords["component"] = [column.name for column in view.columns]
        dims, shape = [*dims, "component"], [*shape, len(axes)]
    variables = {
        name: (dims, values.reshape(shape) if len(dims) > 1 else values)
        for name, values in summaries.items()
    }
    result = xarray.Dataset(variables, coords, attrs)
    return _georeferenced(result, crs, dims) if (crs := view.columns[0].crs) else result


def _georeferenced(result: Any, crs: str, dims: list[str]) -> Any:
    """As rioxarray and GDAL expect: rows from north to south, and the system in a coordinate."""
    result = result.transpose(..., dims[1], dims[0]).sortby(dims[1], ascending=False)
    result.coords["spatial_ref"] = (), 0, {"crs_wkt": crs, "spatial_ref": crs}
    for variable in result.data_vars.values():
        variable.encoding["grid_mapping"] = "spatial_ref"
    return result
