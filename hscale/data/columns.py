"""Coordinates: from users' numbers, dates and durations to floats, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data import dates, geo
from hscale.data.containers import Values, named_columns, read_values
from hscale.data.dates import DAY

# In microseconds. A year is the Julian one.
TIME_UNITS = {
    "millisecond": 1e3,
    "second": 1e6,
    "minute": 60e6,
    "hour": 3600e6,
    "day": 1.0 * DAY,
    "week": 7.0 * DAY,
    "year": 365.25 * DAY,
}


@dataclass(frozen=True)
class Column:
    """One coordinate, and how its values become the floats that a fit works with.

    Attributes
    ----------
    name : str
    kind : {"number", "date", "duration"}
    unit : str
        In which dates and durations are counted.
    zone : str or None
        The dates' time zone: a name in the IANA database, or an offset such as "UTC+09:00".
    origin : int
        Subtracted exactly, from values that floats would otherwise round. For durations it is in
        microseconds, and for dates in microseconds since 1970 in UTC.
    tick : {"us", "ns"}
        The resolution of the dates and durations that come out.
    numbered : bool
        Whether the name was an integer.
    crs : str
        The WKT of the coordinate system, for the two axes of a map that declares one.
    """

    name: str
    kind: str = "number"
    unit: str = "day"
    zone: str | None = None
    origin: int = 0
    tick: str = "us"
    numbered: bool = False
    crs: str = ""

    @property
    def scale(self) -> float:
        """How many units of `origin` make one unit of the floats."""
        return 1.0 if self.kind == "number" else TIME_UNITS[self.unit]

    @property
    def rounding(self) -> float:
        """The most by which `natural` moves a value."""
        if self.kind == "number":
            return 0.5 * bool(self.origin)
        return (0.5e-3 if self.tick == "ns" else 1.0) / self.scale

    def numbers(self, argument: str, values: Any) -> Array:
        """The values as floats, with NaN for those that are missing."""
        held = read_values(argument, values)
        array = held.array
        if not array.size or (held.kind != self.kind and held.missing.all()):
            return np.full(array.shape, np.nan)
        if self.kind == "date" and array.dtype.kind in "OU":
            return self._each(argument, array)
        if held.kind != self.kind:
            raise TypeError(
                f"{argument} must hold {self.kind}s for {self.name!r}, as the data do, "
                f"not {held.kind}s"
            )
        if self.kind == "number":
            if self.origin and array.dtype.kind in "iu":
                return np.where(held.missing, np.nan, _minus(np.asarray(array), self.origin))
            floats, near = checks.floats(argument, array), float(self.origin)
            return floats - near - (self.origin - int(near)) if self.origin else floats
        whole, fraction = dates.microseconds(argument, array)
        if self.zone is not None and held.zone is None:
            whole = whole - dates.clock_offsets(argument, whole, self.zone)
        elapsed = (_minus(whole, self.origin) if self.origin else whole) + fraction
        return np.where(np.isnat(array), np.nan, elapsed / self.scale)

    def _each(self, argument: str, array: Array) -> Array:
        """Dates as text, of which each may or may not state its zone."""

        def number(item: Any) -> float:
            if isinstance(item, str):
                time, zoned = dates.parse(argument, item)
                item = Values(np.array([time]), "UTC" if zoned else None)
            elif (item := read_values(argument, [item])).kind != "date" and not item.missing[0]:
                raise TypeError(f"{argument} must hold dates for {self.name!r}, as the data do")
            return self.numbers(argument, item).item()

        return np.reshape([number(item) for item in array.ravel().tolist()], array.shape)

    def natural(self, numbers: Array) -> Any:
        """The inverse of `numbers`. An infinite date is NaT."""
        if self.kind != "number":
            times = self.times(numbers)
            return times[()] if self.zone is None else dates.in_zone(times, self.zone)
        if not self.origin:
            return numbers
        dtype, total = np.int64 if self.origin < 2**63 else np.uint64, numbers + float(self.origin)
        if not np.all((np.iinfo(dtype).min < total) & (total < np.iinfo(dtype).max)):
            return total
        return np.add(np.round(numbers).astype(np.int64).astype(dtype), dtype(self.origin))

    def times(self, numbers: Array) -> Array:
        """Dates or durations as NumPy's own, in UTC if there is a zone."""
        known, farthest = np.isfinite(numbers), dates.FARTHEST / self.scale
        elapsed = np.clip(np.where(known, numbers, 0), -2 * farthest, 2 * farthest) * self.scale
        reach = np.abs(elapsed).max(initial=0) + abs(self.origin)
        per, unit = (1000, "ns") if self.tick == "ns" and reach < 9.2e15 else (1, "us")
        room = dates.FARTHEST - abs(self.origin) if per == 1 else np.inf
        ticks = np.clip(np.round(elapsed * per), -room, room).astype(np.int64) + self.origin * per
        dtype = f"{'M' if self.kind == 'date' else 'm'}8[{unit}]"
        return np.where(known, np.asarray(ticks).astype(dtype), np.array("NaT", dtype))

    def converted(self, numbers: Array, other: "Column") -> Array:
        """Another column's floats as this one's."""
        return numbers * (other.scale / self.scale) + (other.origin - self.origin) / self.scale

    @property
    def differences(self) -> "Column":
        """The column in which the gap between two of these values is measured."""
        kind = "number" if self.kind == "number" else "duration"
        return replace(self, kind=kind, zone=None, origin=0)

    @property
    def _on_calendar(self) -> bool:
        """Matplotlib's dates cannot resolve a fraction of a second."""
        return self.kind == "date" and self.tick == "us"

    @property
    def label(self) -> str:
        """For the axis of a plot."""
        if self.kind == "number":
            return f"{self.name} − {self.origin}" if self.origin else self.name
        if self._on_calendar:
            return self.name
        start = f" after {self.text(0)}" if self.origin or self.kind == "date" else ""
        return f"{self.name} ({'nanosecond' if self.tick == 'ns' else self.unit}s{start})"

    def for_plot(self, numbers: Array) -> Array:
        """Values that Matplotlib can place: dates in UTC, or the floats that `label` explains."""
        if self._on_calendar:
            return self.times(numbers)
        return 1000 * self.scale * numbers if self.tick == "ns" else numbers

    def brief(self, numbers: Array, index: int) -> str:
        """One of some values, to no more detail than tells them apart."""
        gap = (np.ptp(numbers) or abs(numbers[0]) or 1) / len(numbers)
        if self.kind == "date":
            steps = {"D": 5 * DAY, "s": 1e6, "ms": 1e3, "us": 1, "ns": 0}
            unit: Any = next(unit for unit, step in steps.items() if gap * self.scale > step)
            clock = dates.on_clocks(self.times(numbers), self.zone)
            return str(np.datetime_as_string(clock, unit=unit)[index])
        if self.origin:
            return self.text(numbers[index])
        return f"{round(numbers[index], 1 - int(np.floor(np.log10(gap)))):.12g}"

    def text(self, number: float) -> str:
        """One value, for a message. A date is as the clocks of its zone show it."""
        if not np.isfinite(number) or not (self.origin or self.kind == "date"):
            return f"{number:.7g}"
        if self.kind == "number":
            return str(self.natural(np.array(number)))
        if self.kind == "duration":
            return f"{number + self.origin / self.scale:.15g}"
        clock = dates.on_clocks(self.times(np.array([number])), self.zone)
        return str(np.datetime_as_string(clock, unit="auto")[0])


def _minus(integers: Array, origin: int) -> Array:
    """integers − origin, with no overflow, and rounded only at the end."""
    high, low = np.divmod(integers.astype(f"{integers.dtype.kind}8"), 2**32)
    return (high.astype(float) - (origin >> 32)) * 2**32 + (low.astype(float) - origin % 2**32)


def position(key: Any, columns: Sequence[Column]) -> int | None:
    """Which column a name or a position means. An integer that is a column's name is that one."""
    names = [column.name for column in columns]
    named = names.index(str(key)) if str(key) in names else None
    if isinstance(key, int | np.integer) and 0 <= key < len(names):
        return named if named is not None and columns[named].numbered else int(key)
    return named


def read_points(argument: str, x: Any, columns: Sequence[Column]) -> tuple[Array, tuple[int, ...]]:
    """Points to evaluate at, as (m, d) floats, and the shape of one value at each of them."""
    if geo.is_geo(x):
        later = [c.name for c in columns[2:] if c.name in getattr(x, "columns", ())]
        plane = geo.coordinates(argument, x, columns[0].crs).values()
        x = dict(zip((c.name for c in columns), plane, strict=False)) | {n: x[n] for n in later}
    parts = _by_name(argument, x, [column.name for column in columns])
    if parts is not None:
        shapes = [part.array.shape for part in parts]
        try:
            shape = np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError(f"{argument} must have columns of one length, not {shapes}") from None
    else:
        # One array would force one type, or one zone, on all the coordinates.
        mixed = len(columns) > 1 and any(c.kind != "number" or c.origin for c in columns)
        listed = mixed and isinstance(x, list | tuple)
        held = Values(np.array(x, object)) if listed else read_values(argument, x)
        if np.ma.is_masked(held.array):
            raise ValueError(f"{argument} has masked or missing entries")
        points, shape = checks.as_points(argument, held.array, len(columns))
        parts = [Values(part, held.zone) for part in points.T]
    numbers = [column.numbers(argument, part) for column, part in zip(columns, parts, strict=True)]
    points = np.stack(np.broadcast_arrays(*numbers), axis=-1).reshape(-1, len(columns))
    if np.isnan(points).any():
        checks.finite(argument, np.where(np.isnan(points), np.nan, 0).squeeze())
    return points, shape


def _by_name(argument: str, x: Any, names: list[str]) -> list[Values] | None:
    """The columns of these names, or all in order if they have other names altogether."""
    found = named_columns(argument, x)
    if found is None and len(names) > 1 and hasattr(x, "iloc"):  # one row of a data frame
        found = x.to_dict() if set(names) & set(map(str, x.index)) else None
    if found is None:
        return None
    named = {str(label): values for label, values in found.items()}
    if set(names) <= set(named):
        return [read_values(argument, named[name]) for name in names]
    if len(named) == len(names) and not set(names) & set(named):
        return [read_values(argument, values) for values in named.values()]
    raise ValueError(f"{argument} must have the columns {names}, not {list(named)}")


def natural_points(points: Array, columns: Sequence[Column]) -> Any:
    """(m, d) floats as users would hold them: flat in one dimension, and with dates as dates."""
    if len(columns) == 1:
        return columns[0].natural(points[:, 0])
    if all(column.kind == "number" and not column.origin for column in columns):
        return points
    parts = [np.asarray(c.natural(part)) for c, part in zip(columns, points.T, strict=True)]
    fields = [(column.name, part.dtype) for column, part in zip(columns, parts, strict=True)]
    return np.asarray(np.rec.fromarrays(parts, dtype=np.dtype(fields)))


def point_text(point: Array, columns: Sequence[Column]) -> str:
    """One point, for a message."""
    parts = [column.text(number) for column, number in zip(columns, point, strict=True)]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
