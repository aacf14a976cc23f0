"""Coordinates as users hold them: arrays, lists, data frames and dates."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array

_DAY = 86_400e6
# In microseconds. A year is the Julian one.
TIME_UNITS = {
    "millisecond": 1e3,
    "second": 1e6,
    "minute": 60e6,
    "hour": 3600e6,
    "day": _DAY,
    "week": 7 * _DAY,
    "year": 365.25 * _DAY,
}


@dataclass(frozen=True)
class Column:
    """One coordinate. Dates and durations are counted in `unit`, dates from 1970 in UTC."""

    name: str
    kind: str = "number"  # or "date" or "duration"
    unit: str = "day"

    def numbers(self, argument: str, values: Any) -> Array:
        """The values as floats, with NaN for those that are missing."""
        array = as_array(argument, values)
        if self.kind == "date" and array.size and isinstance(array.flat[0], str):
            try:
                array = array.astype("datetime64[us]")
            except ValueError as error:
                raise ValueError(f"{argument} must hold dates: {error}") from None
        kind = _kind(array)
        if kind == self.kind == "number" or not array.size:
            return checks.floats(argument, array if array.size else np.empty(array.shape))
        if kind != self.kind:
            raise TypeError(
                f"{argument} must hold {self.kind}s for {self.name!r}, as the data do, not {kind}s"
            )
        if np.datetime_data(array.dtype)[0] != "ns":
            array = array.astype(f"{array.dtype.kind}8[us]")
        elapsed = array - np.datetime64(0, "us") if kind == "date" else array
        return elapsed / np.timedelta64(1, "us") / TIME_UNITS[self.unit]

    def natural(self, numbers: Array) -> Array:
        """The inverse of `numbers`."""
        if self.kind == "number":
            return numbers
        microseconds = np.clip(np.round(numbers * TIME_UNITS[self.unit]), -9e18, 9e18)
        return microseconds.astype("datetime64[us]" if self.kind == "date" else "timedelta64[us]")

    @property
    def label(self) -> str:
        """For the axis of a plot."""
        return f"{self.name} ({self.unit}s)" if self.kind == "duration" else self.name

    def for_plot(self, numbers: Array) -> Array:
        """Values that Matplotlib can place: dates as dates, and durations as numbers."""
        return self.natural(numbers) if self.kind == "date" else numbers

    def brief(self, numbers: Array, index: int) -> str:
        """One of some values, to no more detail than tells them apart."""
        gap = (np.ptp(numbers) or abs(numbers[0]) or 1) / len(numbers)
        if self.kind == "date":
            unit = "D" if gap * TIME_UNITS[self.unit] > 5 * _DAY else "s"
            return str(self.natural(numbers)[index].astype(f"datetime64[{unit}]"))
        return f"{round(numbers[index], 1 - int(np.floor(np.log10(gap)))):.12g}"

    def text(self, number: float) -> str:
        """One value, for a message."""
        if self.kind == "date" and np.isfinite(number):
            return str(np.datetime_as_string(self.natural(np.array(number)), unit="auto"))
        return f"{number:.7g}"


def _kind(array: Array) -> str:
    return {"M": "date", "m": "duration"}.get(array.dtype.kind, "number")


def as_array(argument: str, values: Any) -> Array:
    """A NumPy array, in which date and duration objects have become NumPy's own."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        return np.asarray(values, dtype="datetime64[us]")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{argument} must be a rectangular array: {error}") from None
    if array.dtype.kind != "O" or not array.size:
        return array
    first = next((v for v in array.flat if v is not None), None)
    _refuse_extents(argument, array)
    for kinds, dtype in [
        (datetime.date | np.datetime64, "datetime64[us]"),
        (datetime.timedelta | np.timedelta64, "timedelta64[us]"),
    ]:
        if all(v is None or isinstance(v, kinds) for v in array.flat) and first is not None:
            return np.array([_in_utc(v) for v in array.flat], dtype).reshape(array.shape)
    return array


def _refuse_extents(argument: str, array: Array) -> None:
    """Say how to get coordinates from objects that only stand for them."""
    for kind in set(map(type, array.flat)):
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


def _in_utc(moment: Any) -> Any:
    if moment != moment:  # pandas' NaT
        return None
    if isinstance(moment, datetime.datetime) and moment.tzinfo is not None:
        return moment.astimezone(datetime.UTC).replace(tzinfo=None)
    return moment


def named_columns(data: Any) -> dict[str, Any] | None:
    """The columns of a data frame, dict or structured array, and None for anything else."""
    if isinstance(data, np.ndarray):
        names: Any = data.dtype.names
    else:
        names = data.keys() if isinstance(data, Mapping) else getattr(data, "columns", None)
    if names is None:
        return None
    if len({str(name) for name in names}) < len(names):
        raise ValueError(f"the columns must have different names, not {list(names)}")
    return {str(name): data[name] for name in names}


def default_names(default: str, d: int) -> list[str]:
    """For coordinates that have none."""
    return [f"{default}{i + 1}" for i in range(d)] if d > 1 else [default]


def split(argument: str, data: Any, default: str) -> dict[str, Array]:
    """Observations as one array for each of 1 to 3 coordinates, without copying where possible."""
    columns = named_columns(data)
    if columns is None:
        array = as_array(argument, data)
        if array.ndim not in (1, 2) or array.shape[1:] > (3,) or array.shape[1:] == (0,):
            turned = "; transpose it" if array.ndim == 2 and len(array) <= 3 else ""
            raise ValueError(
                f"{argument} must have shape (n,) or (n, d) with d at most 3, not {array.shape}"
                + turned
            )
        if array.ndim == 1:
            name = getattr(data, "name", None)
            columns = {default if name in (None, "") else str(name): array}
        else:
            columns = dict(zip(default_names(default, array.shape[1]), array.T, strict=True))
    if not 1 <= len(columns) <= 3:
        raise ValueError(f"{argument} must have 1 to 3 columns, not {len(columns)}")
    arrays = {name: as_array(argument, values) for name, values in columns.items()}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) > 1 or len(next(iter(shapes))) != 1:
        raise ValueError(f"{argument} must have flat columns of one length, not {sorted(shapes)}")
    return arrays


def describe(arrays: dict[str, Array], time_unit: str) -> tuple[Column, ...]:
    """The columns that `split` found."""
    if not isinstance(time_unit, str) or time_unit not in TIME_UNITS:
        raise ValueError(f"time_unit must be one of {', '.join(TIME_UNITS)}, not {time_unit!r}")
    return tuple(Column(name, _kind(array), time_unit) for name, array in arrays.items())


def read_points(argument: str, x: Any, columns: Sequence[Column]) -> tuple[Array, tuple[int, ...]]:
    """Points to evaluate at, as (m, d) floats, and the shape of one value at each of them."""
    named, names = named_columns(x), [column.name for column in columns]
    if named is None and len(names) > 1 and hasattr(x, "iloc"):
        row = named_columns(x.to_dict())  # one row of a data frame, if it has the names
        named = row if row and set(names) & set(row) else None
    if named is not None:
        if set(names) <= set(named):
            parts = [named[name] for name in names]
        elif len(named) == len(columns) and not set(names) & set(named):
            parts = list(named.values())
        else:
            raise ValueError(f"{argument} must have the columns {names}, not {list(named)}")
        parts = [as_array(argument, part) for part in parts]
        try:
            shape = np.broadcast_shapes(*(part.shape for part in parts))
        except ValueError:
            shapes = [part.shape for part in parts]
            raise ValueError(f"{argument} must have columns of one length, not {shapes}") from None
    else:
        mixed = len({column.kind for column in columns}) > 1 and isinstance(x, list | tuple)
        array = np.array(x, object) if mixed else as_array(argument, x)
        if np.ma.is_masked(array):
            raise ValueError(f"{argument} has masked entries")
        points, shape = checks.as_points(argument, array, len(columns))
        parts = [list(part) for part in points.T] if mixed else list(points.T)
    numbers = [column.numbers(argument, part) for column, part in zip(columns, parts, strict=True)]
    points = np.stack(np.broadcast_arrays(*numbers), axis=-1).reshape(-1, len(columns))
    if np.isnan(points).any():
        checks.finite(argument, np.where(np.isnan(points), np.nan, 0).squeeze())
    return points, shape


def natural_points(points: Array, columns: Sequence[Column]) -> Array:
    """(m, d) floats as users would hold them: flat in one dimension, and with dates as dates."""
    if len(columns) == 1:
        return columns[0].natural(points[:, 0])
    if all(column.kind == "number" for column in columns):
        return points
    parts = [column.natural(part) for column, part in zip(columns, points.T, strict=True)]
    fields = [(column.name, part.dtype) for column, part in zip(columns, parts, strict=True)]
    return np.asarray(np.rec.fromarrays(parts, dtype=np.dtype(fields)))


def point_text(point: Array, columns: Sequence[Column]) -> str:
    """One point, for a message."""
    parts = [column.text(number) for column, number in zip(columns, point, strict=True)]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
