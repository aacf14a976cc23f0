"""From whatever holds users' values to NumPy arrays. Narwhals reads the data frame libraries."""

import datetime
import numbers
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data import dates
from hscale.data.dask_blocks import is_array, is_dask

_PLAIN = (np.ndarray, np.generic, list, tuple, numbers.Number, str)  # these need no Narwhals
_TIMES = (datetime.date | np.datetime64, datetime.timedelta | np.timedelta64)


@dataclass(frozen=True, eq=False)
class Values:
    """An array with nothing rounded. Dates that had a `zone` are in UTC.

    What is missing is NaN, NaT, None among text, or masked.
    """

    array: Array
    zone: str | None = None

    @property
    def kind(self) -> str:
        """Whether these are numbers, dates or durations."""
        return {"M": "date", "m": "duration"}.get(self.array.dtype.kind, "number")

    @property
    def missing(self) -> Array:
        """Whether each value is."""
        data = np.asarray(self.array)
        gaps = np.equal(data, np.array(None)) if data.dtype == object else data != data
        return gaps | np.ma.getmaskarray(self.array)

    def __getitem__(self, index: Any) -> "Values":
        return replace(self, array=self.array[index])


def read_values(argument: str, values: Any) -> Values:
    """An array, list, scalar or series of any library, without copying where possible."""
    if isinstance(values, Values):
        return _from_array(argument, values.array) if values.array.dtype == object else values
    if hasattr(values, "dims") and hasattr(getattr(values, "dtype", None), "tz"):
        values = values.data  # xarray would hand NumPy its dates without their zone
    if not isinstance(values, _PLAIN) and (found := _from_series(values)) is not None:
        return found
    try:
        array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{argument} must be a rectangular array: {error}") from None
    if isinstance(values, list | tuple) and _may_have_rounded(array):
        array = np.array(values, object)
    return _from_array(argument, array)


def as_array(argument: str, values: Any) -> Array:
    """The array of `read_values`."""
    return read_values(argument, values).array


def _may_have_rounded(array: Array) -> bool:
    """One NaN in a list makes NumPy turn its large integers into floats."""
    return array.dtype == float and bool(np.isnan(array).any() and (np.abs(array) > 2**53).any())


def _from_series(values: Any) -> Values | None:
    """A series of numbers or times. Anything else is left to NumPy."""
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_pandas_index(values) and values.nlevels == 1:
        values = values.to_series()
    elif (arrow := nw.dependencies.get_pyarrow()) and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return None
    dtype, zone = series.dtype, None
    if isinstance(dtype, nw.Date):
        series = series.cast(nw.Datetime("ms"))
    elif isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        zone = dates.zone_name(getattr(getattr(values, "dtype", None), "tz", dtype.time_zone))
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif dtype.is_integer() and series.null_count():
        return Values(np.ma.array(series.fill_null(0).to_numpy(), mask=series.is_null().to_numpy()))
    elif not (dtype.is_numeric() or isinstance(dtype, nw.Datetime | nw.Duration)):
        return None
    array = series.to_numpy()
    return replace(_from_array("values", array), zone=zone)


def _from_array(argument: str, array: Array) -> Values:
    if isinstance(array, np.ma.MaskedArray) and array.dtype.kind not in "biufc":
        times = array.dtype.kind in "mM"
        gap = np.array("NaT", array.dtype) if times else np.array(None)
        array = np.where(np.ma.getmaskarray(array), gap, array.data.astype(gap.dtype))
    if array.dtype.kind not in "OT" or not array.size:
        return Values(array)
    items = [None if _is_missing(item) else item for item in array.astype(object).flat]
    kinds = set(map(type, items)) - {type(None)}
    _refuse_extents(argument, kinds)
    if kinds and any(all(issubclass(kind, times) for kind in kinds) for times in _TIMES):
        found, zone = dates.from_objects(argument, items)
        return Values(found.reshape(array.shape), zone)
    if kinds and all(issubclass(kind, int | np.integer) for kind in kinds):
        whole = [0 if item is None else int(item) for item in items]
        for limits in (np.iinfo(np.int64), np.iinfo(np.uint64)):
            if limits.min <= min(whole) and max(whole) <= limits.max:
                masked = np.ma.array(whole, limits.dtype, mask=[item is None for item in items])
                return Values((masked if masked.mask.any() else masked.data).reshape(array.shape))
    if kinds and all(issubclass(kind, float) for kind in kinds):
        return Values(np.array(items, float).reshape(array.shape))
    return Values(np.fromiter(items, object, len(items)).reshape(array.shape))


def _is_missing(item: Any) -> bool:
    if item is None or item is np.ma.masked:
        return True
    if item is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    return isinstance(item, float | np.generic | datetime.date) and bool(item != item)


def _refuse_extents(argument: str, kinds: set[type]) -> None:
    """Say how to get coordinates from objects that only stand for them."""
    for kind in kinds:
        if hasattr(kind, "geom_type"):
            raise TypeError(
                f"{argument} must hold coordinates, not Shapely geometries; for points, pass "
                f"shapely.get_coordinates({argument})"
            )
        if kind.__name__ == "Period":
            raise TypeError(
                f"{argument} must hold dates, not pandas Periods, which are spans of time; convert "
                "them with .to_timestamp(), or .dt.to_timestamp() for a Series"
            )


def named_columns(argument: str, data: Any) -> dict[Any, Any] | None:
    """The columns of a data frame, dict or structured array by label, or else None."""
    if isinstance(data, Mapping):
        pairs = list(data.items())
    elif isinstance(data, np.ndarray | np.void) and data.dtype.names:
        pairs = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, (*_PLAIN, Values)) or (pairs := _frame_columns(argument, data)) == []:
        return None
    if len({str(label) for label, _ in pairs}) < len(pairs):
        labels = [label for label, _ in pairs]
        raise ValueError(f"{argument} must have columns with different names, not {labels}")
    return dict(pairs)


def _frame_columns(argument: str, data: Any) -> list[tuple[Any, Any]]:
    import narwhals.stable.v2 as nw
    from narwhals.exceptions import DuplicateError

    try:
        frame = nw.from_native(data, pass_through=True)
    except DuplicateError as error:
        raise ValueError(f"{argument} must have columns with different names: {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return []
    return [(label, frame.get_column(label).to_native()) for label in frame.columns]


def series_name(values: Any, default: str) -> Any:
    """The label of a series, an index or an xarray DataArray."""
    keyed = is_dask(values) and is_array(values)  # its name is only a key of its graph
    label = None if keyed else getattr(values, "name", None)
    return default if label is None or label == "" else label


def default_names(default: str, d: int) -> list[str]:
    """For coordinates that have none."""
    return [f"{default}{i + 1}" for i in range(d)] if d > 1 else [default]


def split(argument: str, data: Any, default: str) -> dict[Any, Values]:
    """Observations as the values of each of 1 to 3 coordinates, by label."""
    columns = named_columns(argument, data)
    if columns is None:
        values = read_values(argument, data)
        shape = values.array.shape
        if len(shape) not in (1, 2) or shape[1:] > (3,) or shape[1:] == (0,):
            turned = "; transpose it" if len(shape) == 2 and shape[0] <= 3 else ""
            raise ValueError(
                f"{argument} must have shape (n,) or (n, d) with d at most 3, not {shape}{turned}"
            )
        if len(shape) == 1:
            columns = {series_name(data, default): values}
        else:
            columns = {n: values[:, i] for i, n in enumerate(default_names(default, shape[1]))}
    if not 1 <= len(columns) <= 3:
        raise ValueError(f"{argument} must have 1 to 3 columns, not {len(columns)}")
    found = {label: read_values(argument, values) for label, values in columns.items()}
    shapes = {values.array.shape for values in found.values()}
    if len(shapes) > 1 or len(next(iter(shapes))) != 1:
        raise ValueError(f"{argument} must have flat columns of one length, not {sorted(shapes)}")
    return found
