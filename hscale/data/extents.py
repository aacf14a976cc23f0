"""Choosing each coordinate's `Column`, from the kind and the range of its values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale.data import dates
from hscale.data.columns import TIME_UNITS, Column
from hscale.data.containers import Values

# Floats hold integers exactly up to 2⁵³, and today's dates to 0.3 µs. Values that spread over more
# than this share of their size lose under 10⁻⁹ of their range, and need no origin.
_NARROW = 2**-20
_LARGE = 2**52
_SECOND = 10**6


@dataclass(frozen=True)
class Extent:
    """What some rows of a column hold. Those of different rows add up."""

    kind: str | None = None  # None until a value is seen
    zone: str | None = None
    ends: tuple[int, int] | None = None  # of integers, or of times in microseconds

    @classmethod
    def of(cls, argument: str, values: Values) -> "Extent":
        """The extent of these values."""
        array, kind = values.array, values.kind
        if kind == "number" and not (array.dtype.kind in "iu" and array.itemsize == 8):
            return cls(None if array.dtype == object and values.missing.all() else kind)
        present = np.asarray(array)[~values.missing]
        if not present.size:
            return cls(kind, values.zone, (2**64, -(2**64)))
        ends = np.array([present.min(), present.max()])
        if kind != "number":
            whole, fraction = dates.microseconds(argument, ends)
            ends = whole + np.array([0, np.any(fraction)])
        return cls(kind, values.zone, (int(ends[0]), int(ends[1])))

    def __add__(self, other: "Extent") -> "Extent":
        if self.kind is None or other.kind is None:
            return other if self.kind is None else self
        if self.ends is None or other.ends is None:
            return Extent(self.kind, self.zone)
        (a, b), (c, d) = self.ends, other.ends
        return Extent(self.kind, self.zone, (min(a, c), max(b, d)))

    @property
    def settled(self) -> bool:
        """Whether further rows could not change the column."""
        if self.kind is None or self.ends is None:
            return self.kind is not None
        return self.ends[0] <= self.ends[1] and not self._narrow and not self._brief

    @property
    def _narrow(self) -> bool:
        low, high = self.ends or (1, 0)
        size = min(abs(low), abs(high))
        return 0 <= high - low < _NARROW * size and (self.kind != "number" or size >= _LARGE)

    @property
    def _brief(self) -> bool:
        low, high = self.ends or (1, 0)
        return self.kind != "number" and 0 <= high - low < _SECOND

    def column(self, label: Any, time_unit: str) -> Column:
        """The column for all the rows."""
        low, high = self.ends or (0, 0)
        origin = 0
        if self._narrow:  # a round one, so that round values stay round
            step = 10 ** math.ceil(math.log10(high - low + 1))
            origin = low - low % (dates.DAY if self.kind != "number" and step > _SECOND else step)
        tick = "ns" if self._brief and high > low else "us"
        numbered = isinstance(label, int | np.integer)
        return Column(
            str(label), self.kind or "number", time_unit, self.zone, origin, tick, numbered
        )


def check_time_unit(time_unit: Any) -> None:
    """The `time_unit` argument."""
    if not isinstance(time_unit, str) or time_unit not in TIME_UNITS:
        raise ValueError(f"time_unit must be one of {', '.join(TIME_UNITS)}, not {time_unit!r}")


def describe(argument: str, columns: dict[Any, Values], time_unit: str) -> tuple[Column, ...]:
    """The columns for values in memory. The first rows nearly always settle them."""
    check_time_unit(time_unit)
    found, step = [], 2**16
    for label, values in columns.items():
        extent, flat = Extent(), Values(values.array.reshape(-1), values.zone)
        for first in range(0, max(flat.array.size, 1), step):
            extent += Extent.of(argument, flat[first : first + step])
            if extent.settled:
                break
        found.append(extent.column(label, time_unit))
    return tuple(found)
