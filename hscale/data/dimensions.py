"""Matching xarray's dimensions to coordinates by their names."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from hscale.data.containers import read_values

_ROLES = {
    **dict.fromkeys(["x", "lon", "long", "longitude", "east", "easting"], 0),
    **dict.fromkeys(["y", "lat", "latitude", "north", "northing"], 1),
}


def is_labelled(values: Any) -> bool:
    """Whether this is an xarray DataArray."""
    return "xarray" in sys.modules and isinstance(values, sys.modules["xarray"].DataArray)


def role(name: Any) -> int | None:
    """0 if maps give this name to their first coordinate, and 1 if to their second."""
    return _ROLES.get(str(name).lower())


def in_map_order(names: Sequence[Any]) -> list[Any]:
    """x before y, as points have them, and then the rest as they are."""
    return sorted(names, key=lambda name: 2 if (place := role(name)) is None else place)


def dimensions_of(
    argument: str, array: Any, axes: Sequence[Any], labels: Sequence[Any]
) -> list[Any]:
    """The dimension of a DataArray along which each of these axes runs.

    An axis is known by its label or its own name, and failing that by its values. If those do not
    tell the dimensions apart, the axes are taken to be in the order of a map's.
    """
    if len(axes) != array.ndim:
        raise ValueError(f"{argument} must give an axis for each of the dimensions {array.dims}")
    found: list[Any] = []
    for axis, label in zip(axes, labels, strict=True):
        names = [label, *(axis.dims if is_labelled(axis) else [getattr(axis, "name", None)])]
        found.append(next((n for n in names if n in array.dims and n not in found), None))
    for test in (_same_values, lambda axis, own: np.size(axis) == own.size, lambda *_: True):
        for i in (i for i, name in enumerate(found) if name is None):
            free = in_map_order([name for name in array.dims if name not in found])
            found[i] = next((name for name in free if test(axes[i], array[name])), None)
    return found


def _same_values(axis: Any, own: Any) -> bool:
    ours, theirs = (read_values("axes", values).array for values in (axis, own))
    alike = ours.shape == theirs.shape and (ours.dtype.kind in "mM") == (theirs.dtype.kind in "mM")
    return alike and np.array_equal(ours, theirs)


def unchained(data: Any) -> tuple[Any, bool]:
    """An xarray of (chain, draw) as columns, chain after chain, and whether it was one."""
    xarray = sys.modules.get("xarray")
    if not (xarray and isinstance(data, xarray.DataArray | xarray.Dataset)):
        return data, False
    if not {"chain", "draw"} <= set(data.dims):
        return data, False
    variables = {data.name or "x": data} if is_labelled(data) else data.data_vars
    columns = {}
    for name, array in variables.items():
        values = array.transpose("chain", "draw", ...).to_numpy()
        for index in np.ndindex(values.shape[2:]):
            label = f"{name}[{', '.join(map(str, index))}]" if index else name
            columns[label] = values[:, :, *index].ravel()
    return columns, True
