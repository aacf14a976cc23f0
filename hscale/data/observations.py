"""The forms that observations come in: rows in memory, rows on a cluster, and histograms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.containers import as_array, default_names, read_values
from hscale.data.dask_blocks import is_dask
from hscale.data.dask_table import DaskTable, collect
from hscale.data.extents import describe
from hscale.data.tables import PointTable, Table
from hscale.tensors import mesh


def open_table(
    argument: str, data: Any, time_unit: str, default: str = "x", **extras: Any
) -> Table:
    """The table for data wherever they are held."""
    if isinstance(data, Mapping) and any(map(is_dask, data.values())):
        data, extras = collect(argument, dict(data), extras)
    return (DaskTable if is_dask(data) else Table)(argument, data, time_unit, default, **extras)


def read_observations(
    argument: str, rows: Any, counts: Any, weights: Any, histogram: Any, time_unit: str, **more: Any
) -> tuple[Table, list[Array] | None]:
    """The table, with any `more` columns, and the edges of the bins if it is a histogram."""
    if histogram is None:
        if rows is None:
            raise TypeError(f"{argument} is missing: give them, or histogram=(counts, edges)")
        return open_table(argument, rows, time_unit, counts=counts, weights=weights, **more), None
    if rows is not None or counts is not None or weights is not None:
        raise ValueError(f"histogram takes the place of {argument}, counts and weights")
    if given := [name for name, values in more.items() if values is not None]:
        raise ValueError(
            f"{given[0]} is for rows, which a histogram has lost; give counts= instead"
        )
    paired = isinstance(histogram, tuple | list) and len(histogram) > 1
    if not paired or not np.iterable(histogram[1]):
        raise ValueError("histogram must be (counts, edges), as numpy.histogram returns them")
    heights, rest = checks.finite("histogram", as_array("histogram", histogram[0])), histogram[1:]
    edges = rest if np.ndim(rest[0][0] if len(rest[0]) else 0) == 0 else rest[0]
    names = default_names("x", len(edges))
    arrays = {name: read_values("histogram", edge) for name, edge in zip(names, edges, strict=True)}
    columns = describe("histogram", arrays, time_unit)
    cells = [
        checks.finite("histogram", column.numbers("histogram", array))
        for column, array in zip(columns, arrays.values(), strict=True)
    ]
    if [edge.shape for edge in cells] != [(size + 1,) for size in heights.shape]:
        raise ValueError(
            "histogram must have one more edge than counts on each axis, but has counts of shape "
            f"{heights.shape} and {[edge.size for edge in cells]} edges"
        )
    if any((np.diff(edge) <= 0).any() for edge in cells):
        raise ValueError("histogram must have strictly rising edges")
    centres = [(edge[1:] + edge[:-1]) / 2 for edge in cells]
    return cell_table("histogram", heights, centres, columns), cells


def cell_table(
    argument: str, counts: Array, centres: list[Array], columns: tuple[Column, ...]
) -> Table:
    """Counts on a grid, as repeated points at the cells' centres."""
    if (counts < 0).any() or (np.abs(counts - np.round(counts)) > 1e-6).any():
        raise ValueError(f"{argument} must hold counts, which are whole and never negative")
    return PointTable(argument, columns, mesh(centres), counts=counts.ravel())


def empty_table(argument: str, limits: list[Any], time_unit: str) -> Table:
    """No rows at all, in coordinates that suit these limits on each axis."""
    named = dict(zip(default_names("x", len(limits)), limits, strict=True))
    return PointTable(argument, describe(argument, named, time_unit), np.empty((0, len(limits))))
