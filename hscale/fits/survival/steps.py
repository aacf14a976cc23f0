"""The Kaplan–Meier estimate, and Turnbull's where there are intervals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.data.lifetimes import Lifetimes

_ROUNDS, _SETTLED = 80, 1e-8  # of the EM algorithm, and the change in survival that ends it


def passed(times: Array, ends: Array, masses: Array) -> Array:
    """For each of the rising times, the mass of the `ends` that are before it."""
    return np.bincount(np.searchsorted(times, ends, "right"), masses, len(times) + 1).cumsum()[:-1]


def entries(rows: Lifetimes) -> Array:
    """A row is at risk only after its entry, unless it is among the first or fails on entering."""
    at_once = (rows.entry == rows.high) | (rows.entry == rows.entry.min())
    return np.where(at_once, np.nextafter(rows.entry, -np.inf), rows.entry)


def at_risk(rows: Lifetimes, times: Array) -> Array:
    """The mass of the rows that had entered before each time, and are known to have reached it."""
    masses = rows.masses
    return np.maximum(passed(times, entries(rows), masses) - passed(times, rows.low, masses), 0)


@dataclass(frozen=True, eq=False)
class Steps:
    """Step j is of `events` among those at `risk`, after `starts[j]` and up to `times[j]`."""

    starts: Array
    times: Array
    events: Array
    risk: Array

    @classmethod
    def of(cls, rows: Lifetimes) -> Self:
        """The non-parametric maximum of the likelihood."""
        masses, exact = rows.masses, rows.low == rows.high
        wide = ~exact & np.isfinite(rows.high)
        starts, times = _innermost(rows, exact, wide)
        events = np.bincount(np.searchsorted(times, rows.high[exact]), masses[exact], len(times))
        found = cls(starts, times, events, at_risk(rows, times))
        if not wide.any():
            return found
        first, last = (np.searchsorted(times, x[wide], "right") for x in (rows.low, rows.high))
        pairs, owner = np.unique(first * (len(times) + 1) + last, return_inverse=True)
        first, last = np.divmod(pairs, len(times) + 1)
        return found._self_consistent(first, last, np.bincount(owner, masses[wide]))

    def _self_consistent(self, first: Array, last: Array, masses: Array) -> Self:
        """With rows whose event is in steps `first` to `last` − 1 shared out among them, by EM."""
        count, steps = len(self.times), self

        def shared(survival: Array) -> tuple[Self, Array]:
            weights = masses / np.maximum(survival[first] - survival[last], 1e-300)
            within, ended = (
                (np.bincount(first, w, count + 1) - np.bincount(last, w, count + 1)).cumsum()[:-1]
                for w in (weights, weights * survival[last])
            )
            events = self.events - np.diff(survival) * within
            risk = np.maximum(self.risk + survival[:-1] * within - ended, events)
            steps = replace(self, events=events, risk=risk)
            # Where all who are at risk fail, later entrants would be left with no probability.
            return steps, np.append(1, np.maximum(1 - steps.hazards, 1e-9).cumprod())

        start = np.linspace(1, 0.01, count + 1)
        for _ in range(_ROUNDS):
            steps, end = shared(middle := shared(start)[1])
            if np.abs(end - middle).max() < _SETTLED:
                break
            # Varadhan and Roland's (2008) extrapolation, which no step's mass may vanish under.
            change, bend = middle - start, end - 2 * middle + start
            reach = np.clip(np.linalg.norm(change) / (np.linalg.norm(bend) + 1e-300), 1, 1e4)
            falls = -np.diff(start + 2 * reach * change + reach**2 * bend, append=0)
            start = np.maximum(falls, -0.1 * np.diff(end, append=0))[::-1].cumsum()[::-1]
            start = shared(start / start[0])[1]
        return steps

    @property
    def hazards(self) -> Array:
        """The chance of failing at each step, for one who has reached it."""
        return np.clip(self.events / np.maximum(self.risk, 1e-300), 0, 1)

    @property
    def survival(self) -> Array:
        """Just after each step."""
        return np.cumprod(1 - self.hazards)


def _innermost(rows: Lifetimes, exact: Array, wide: Array) -> tuple[Array, Array]:
    """The stretches that can hold mass: each ends at a row's high, and has no row's end inside."""
    times = np.unique(rows.high[exact | wide])
    if not wide.any():
        return times, times
    ends = np.unique(np.r_[-np.inf, rows.low[~exact], rows.entry, times])
    starts = ends[np.searchsorted(ends, times) - 1]
    starts = np.where(np.isin(times, rows.high[exact]), times, starts)
    kept = (starts == times) | np.isin(starts, np.r_[rows.low[~exact], rows.entry])
    return starts[kept], times[kept]
