"""Dates and durations: as text, as objects, as whole microseconds, and in time zones."""

import datetime
import re
from fractions import Fraction
from importlib.util import find_spec
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from hscale.checks import Array

DAY = 86_400_000_000  # microseconds
FARTHEST = 9 * 10**18  # ticks from 1970 that 64 bits hold, with a little room
_MICROSECONDS: dict[str, int | Fraction] = {
    **{"Y": 31_556_952 * 10**6, "M": 2_629_746 * 10**6, "W": 7 * DAY, "D": DAY},
    **{"h": 3600 * 10**6, "m": 60 * 10**6, "s": 10**6, "ms": 1000, "us": 1, "generic": 1},
    **{unit: Fraction(1, 1000**k) for k, unit in enumerate(["ns", "ps", "fs", "as"], 1)},
}
_ISO = re.compile(r"-?\d{4,}-\d\d(-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{1,9})?)?)?)?)?")
_NANOSECONDS = re.compile(r":\d\d[.,]\d{6}(\d{1,3})")
_OFFSET = re.compile(r"(?:UTC)?([+-]\d\d:\d\d(?::\d\d)?)")


def microseconds(argument: str, times: Array) -> tuple[Array, Array | float]:
    """Exactly: the whole microseconds, and the fraction that is left. NaT gives 0."""
    unit, count = np.datetime_data(times.dtype)
    ticks, tick = np.where(np.isnat(times), 0, times.astype(np.int64)), count * _MICROSECONDS[unit]
    if max(-int(ticks.min(initial=0)), int(ticks.max(initial=0))) * tick > FARTHEST:
        dated = times.dtype.kind == "M"
        reach = "dates within 285,000 years of 1970" if dated else "at most 285,000 years"
        raise ValueError(f"{argument} must hold {reach}, not {times.flat[np.abs(ticks).argmax()]}")
    if unit in ("Y", "M") and times.dtype.kind == "M":  # the calendar's are of unequal lengths
        return microseconds(argument, times.astype("datetime64[D]"))
    if tick.denominator == 1:
        return ticks * int(tick), 0.0
    whole, rest = np.divmod(ticks, tick.denominator)
    return whole * tick.numerator, rest * float(tick)


def from_objects(argument: str, items: list[Any]) -> tuple[Array, str | None]:
    """Dates or durations of any library as NumPy's own, in UTC if they have a zone. None is NaT."""
    present = [item for item in items if item is not None]
    zones = {zone_name(getattr(item, "tzinfo", None)) for item in present}
    if None in zones and len(zones) > 1:
        raise ValueError(f"{argument} mixes dates that have a time zone with dates that have none")
    scalars = [_scalar(item) for item in present]
    common = np.array(scalars)
    if np.datetime_data(common.dtype)[0] not in ("Y", "M"):
        coarse = np.array(scalars, f"{common.dtype.kind}8[D]").astype(np.int64)
        if np.abs(coarse - microseconds(argument, common)[0] // DAY).max() > 1:
            raise ValueError(f"{argument} holds times too far apart for the finest of their units")
    times = np.full(len(items), "NaT", common.dtype)
    times[[item is not None for item in items]] = common
    return times, zones.pop() if len(zones) == 1 else "UTC"


def _scalar(item: Any) -> Any:
    if isinstance(item, np.generic):
        return item
    if hasattr(item, "to_numpy"):  # pandas' own have nanoseconds
        return item.to_numpy()
    if isinstance(item, datetime.timedelta):
        whole = abs(item.days) * DAY > FARTHEST  # too long for microseconds, and refused later
        return np.timedelta64(item.days, "D") if whole else np.timedelta64(item)
    if getattr(item, "tzinfo", None) is not None:
        return np.datetime64(item.replace(tzinfo=None)) - np.timedelta64(item.utcoffset())
    return np.datetime64(item)


def parse(argument: str, text: str) -> tuple[np.datetime64, bool]:
    """A date as pandas reads it, and whether it stated a zone, in which case it is now in UTC."""
    try:
        if _ISO.fullmatch(text) or text.lower() in ("", "nat"):
            return np.datetime64(text), False
        from dateutil import parser

        moment = parser.parse(text, default=datetime.datetime(1, 1, 1))
        if moment.year == 1:
            raise ValueError("it has no year")
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{argument} must hold dates, not {text!r}: {error}") from None
    time = _scalar(moment)
    if finer := _NANOSECONDS.search(text):
        time += np.timedelta64(int(finer[1].ljust(3, "0")), "ns")
    return time, moment.tzinfo is not None


def zone_name(zone: datetime.tzinfo | str | None) -> str | None:
    """Its name in the IANA database, or its fixed offset. One that has neither is taken as UTC."""
    if zone is None:
        return None
    if isinstance(zone, datetime.tzinfo) and (offset := zone.utcoffset(None)) is not None:
        zone = getattr(zone, "key", None) or datetime.timezone(offset)
    name = re.sub(r".*zoneinfo/|^dateutil/|'\)$", "", str(zone))  # dateutil names a file
    try:
        time_zone(name)
    except (KeyError, ValueError, OSError):
        return "UTC"
    return name


def time_zone(name: str) -> datetime.tzinfo:
    """The inverse of `zone_name`."""
    if offset := _OFFSET.fullmatch(name):
        return datetime.datetime.strptime(offset[1], "%z").tzinfo or datetime.UTC
    return datetime.UTC if name == "UTC" else ZoneInfo(name)


def _offsets(seconds: Array, offset: Any) -> Array:
    """offset(datetime) in microseconds, at these seconds since 1970."""
    distinct, index = np.unique(np.clip(seconds, -6e10, 2.5e11), return_inverse=True)
    found = [offset(moment) for moment in distinct.astype("datetime64[s]").tolist()]
    return np.array(found, "timedelta64[us]").astype(np.int64)[index].reshape(np.shape(seconds))


def clock_offsets(argument: str, clock: Array, zone: str) -> Array:
    """How far ahead of UTC the zone is when its clocks show these microseconds."""
    tzinfo = time_zone(zone)

    def offset(moment: datetime.datetime) -> Any:
        if tzinfo.utcoffset(moment) != tzinfo.utcoffset(moment.replace(fold=1)):
            raise ValueError(
                f"{argument} has {moment}, which the clocks of {zone} skipped or showed twice; "
                "give it with its time zone or offset"
            )
        return tzinfo.utcoffset(moment)

    return _offsets(clock // 10**6, offset)


def on_clocks(times: Array, zone: str | None) -> Array:
    """What the zone's clocks show at these times in UTC."""
    if zone is None:
        return times
    tzinfo, seconds = time_zone(zone), microseconds("times", times)[0] // 10**6
    ahead = _offsets(seconds, lambda utc: _aware(utc, tzinfo).utcoffset())
    return times + ahead.astype("timedelta64[us]")


def _aware(utc: Any, tzinfo: datetime.tzinfo) -> Any:
    known = isinstance(utc, datetime.datetime)
    return utc.replace(tzinfo=datetime.UTC).astimezone(tzinfo) if known else None


def in_zone(times: Array, zone: str) -> Any:
    """Times in UTC as dates that carry the zone, which NumPy's own cannot.

    A flat array becomes a pandas DatetimeIndex, and any other holds Timestamps. Someone who has no
    pandas gets the class that those extend, `datetime`.
    """
    tzinfo, flat = time_zone(zone), np.ravel(times)
    if find_spec("pandas") is None:
        moments = [_aware(utc, tzinfo) for utc in flat.astype("datetime64[us]").tolist()]
        return np.array(moments, object).reshape(times.shape)[()]
    import pandas

    index = pandas.DatetimeIndex(flat, tz="UTC").tz_convert(tzinfo)
    return index if times.ndim == 1 else index.to_numpy(object).reshape(times.shape)[()]
