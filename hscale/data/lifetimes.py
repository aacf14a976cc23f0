"""Values that are known to lie in intervals, and that were seen only if they passed an entry."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.containers import Values, as_array, split
from hscale.data.extents import describe
from hscale.data.tables import check_masses


@dataclass(frozen=True, eq=False, kw_only=True)
class Lifetimes:
    """Row i has a value above low[i] and at most high[i], or exactly that if the two are equal.

    It stands for `counts` observations of some `weights`. `rows` are positions in the user's data.
    """

    column: Column
    entry: Array
    low: Array
    high: Array
    counts: Array
    weights: Array
    by: Array  # the position of each one's group
    rows: Array

    def __getitem__(self, index: Array) -> Self:
        arrays: Any = {k: v[index] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    @property
    def masses(self) -> Array:
        """Counts times weights, scaled to add up to the effective number of observations."""
        weights = self.weights / self.weights.max()
        return self.counts * weights * (self.counts @ weights) / (self.counts @ weights**2)

    def refuse(self, broken: Array, fault: str) -> None:
        """Raise, naming the first few rows, if any is `broken`."""
        if len(rows := self.rows[broken]):
            listed = ", ".join(map(str, rows[:5])) + ", …" * (len(rows) > 5)
            raise ValueError(f"{fault} in {len(rows)} row(s), at position {listed}")


def read_lifetimes(
    rows: Any, observed: Any, entry: Any, intervals: Any, time_unit: str, **more: Any
) -> tuple[Lifetimes, int]:
    """The complete rows, and how many were left out. `more` has counts, weights and any by."""
    argument = "x" if intervals is None else "intervals"
    if intervals is not None and (rows is not None or observed is not None):
        raise ValueError("intervals takes the place of x and observed")
    if intervals is None and rows is None:
        raise TypeError("x is missing: give the times, or intervals=(low, high)")
    if intervals is None:
        held = split("x", rows, "x")
        if len(held) > 1:
            raise ValueError(f"x must have one column if it is censored, not {len(held)}")
        (column,) = describe("x", held, time_unit)
        low = high = column.numbers("x", *held.values())
        checks.finite("x", np.nan_to_num(low, nan=0, posinf=np.inf, neginf=-np.inf))
    else:
        column, low, high = _read_intervals(intervals, time_unit)
    n = len(low)

    def per_row(name: str, values: Array) -> Array:
        if values.shape not in [(n,), (n, 1), *[()] * (name == "entry")]:
            raise ValueError(
                f"{name} must have one value for each of the {n} rows of {argument}, "
                f"not shape {values.shape}"
            )
        return np.broadcast_to(values.ravel(), n)

    start = (
        np.full(n, -np.inf) if entry is None else per_row("entry", column.numbers("entry", entry))
    )
    given = {"observed": observed, "by": None} | more
    numbers = {
        k: np.ones(n) if v is None else per_row(k, checks.floats(k, as_array(k, v)))
        for k, v in given.items()
    }
    events = numbers.pop("observed")
    high = np.where(events == 0, np.inf, high)
    found = Lifetimes(column=column, entry=start, low=low, high=high, rows=np.arange(n), **numbers)
    found.refuse(
        (events != 0) & (events != 1) & ~np.isnan(events),
        "observed must be 1 or True for an event and 0 or False for censoring, but is neither",
    )
    found = found[~(np.isnan(low) | np.isnan(start) | np.isnan(events + found.by))]
    for name in ("counts", "weights"):
        check_masses(name, "", getattr(found, name))
    _check_order(found)
    return found[found.counts * found.weights > 0], n - len(found.rows)


def _read_intervals(intervals: Any, time_unit: str) -> tuple[Column, Array, Array]:
    """A row that lacks both ends is NaN. Dates have no infinity, so NaT is an open end."""
    ends = list(split("intervals", intervals, "x").values())
    if len(ends) != 2:
        raise ValueError(f"intervals must be (low, high), but has {len(ends)} column(s)")
    fuller = min(ends, key=lambda values: np.count_nonzero(values.missing))
    (column,) = describe("intervals", {"x": Values(fuller.array, fuller.zone)}, time_unit)
    low, high = (column.numbers("intervals", values) for values in ends)
    half = np.isnan(low) != np.isnan(high)
    if column.kind == "number" and half.any():
        raise ValueError(
            f"intervals has NaN at one end in {half.sum()} row(s), such as position "
            f"{half.argmax()}; write an open end as -np.inf or np.inf"
        )
    low = np.where(half & np.isnan(low), -np.inf, low)
    return column, low, np.where(half & np.isnan(high), np.inf, high)


def _check_order(rows: Lifetimes) -> None:
    rows.refuse(rows.low > rows.high, "intervals has low above high")
    rows.refuse(np.isinf(rows.low) & (rows.low == rows.high), "intervals has an infinite value")
    last = np.where(np.isinf(rows.high) & np.isfinite(rows.low), rows.low, rows.high)
    late = (rows.entry > last) | ((rows.entry == rows.high) & (rows.low < rows.high))
    rows.refuse(late, "entry is after the exit")
    ends = np.abs([rows.entry, rows.low, rows.high])
    rows.refuse(np.max(ends, 0, initial=0, where=np.isfinite(ends)) > 1e290, "a time is too large")
