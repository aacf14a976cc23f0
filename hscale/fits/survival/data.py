"""From censored rows to the events and the time at risk that a hazard's likelihood needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.lifetimes import Lifetimes
from hscale.data.overview import Overview, marginal, quantiles
from hscale.data.recording import Recording
from hscale.data.tables import Chunk
from hscale.fits.recordings import read_recordings
from hscale.geometry.frames import Frame, read_bounds
from hscale.quadrature.measures import Atoms, Gridded
from hscale.terms.hazard_axis import TimeScale


@dataclass(frozen=True, eq=False)
class SurvivalData:
    """The `rows` as they were recorded, in a frame where y runs from 0 to 1 over the times seen.

    Time began at the `origin`. The support starts later if every row entered later.
    """

    rows: Lifetimes
    frame: Frame
    origin: float
    recording: Recording  # of the exact times

    @classmethod
    def read(cls, rows: Lifetimes, bounds: Any) -> Self:
        """Without `bounds`, values that are never negative are times since 0."""
        column = rows.column
        (low,), (high,), _ = read_bounds(bounds, False, (column,))
        outside = (rows.high < low) | (rows.low > high)
        outside |= (rows.low < rows.high) & ((rows.high == low) | (rows.low == high))
        rows.refuse(outside, "a value is outside the bounds")
        seen = np.r_[rows.low, rows.high]
        if not len(seen := seen[np.isfinite(seen) & (low <= seen) & (seen <= high)]):
            raise ValueError("x is empty, or none of its rows has a finite time")
        entries = rows.entry[np.isfinite(rows.entry)]
        first, last = min(seen.min(), entries.min(initial=np.inf)), seen.max()
        if bounds is None and first >= 0 and column.kind != "date" and not column.origin:
            low = 0.0
        if last > first or math.isinf(low):  # any further back, a power of time is an exponential
            low = max(low, first - defaults.FAR_ORIGIN * (last - first))
        start = max(low, rows.entry.min())
        entry = np.maximum(rows.entry, start)
        rows = replace(rows, entry=entry, low=np.maximum(rows.low, entry), high=rows.high.copy())
        rows.high[(rows.high >= high) & (rows.low < rows.high)] = np.inf
        refuse_idle(rows, "x")
        if not last - start > 1e-290:
            raise ValueError(f"x has no spread: no time is after {column.text(start)}")
        first = start if start > first - 2 * (last - first) or first == last else first
        ends, scale = np.array([[start], [high]]), np.eye(1) / (last - first)
        frame = Frame((column,), np.array([first]), scale, ends[0], ends[1], np.zeros(1, bool))
        return cls(rows, frame, low, _recording(rows, frame))

    def y(self, x: Array | float) -> Array:
        """The standardised coordinate."""
        return (x - self.frame.centre[0]) * self.frame.matrix[0, 0]

    @cached_property
    def smooth(self) -> Lifetimes:
        """The rows in y, as the smooth hazard sees them. Weights are the whole of their masses.

        An event at a point mass is censored there, and a coarsely rounded one is an interval.
        """
        rows, recording, grid = self.rows, self.recording, self.recording.grid
        entry, low, high, exact = rows.entry, rows.low, rows.high, rows.low == rows.high
        share = np.where(exact, recording.smooth_share(low), 1)
        if grid.spacing * self.frame.matrix[0, 0] > 1 / defaults.MOST_CELLS:
            start, half = self.frame.low[0], grid.spacing / 2
            # Those who leave or enter on a day with events do so after them, as for Kaplan–Meier.
            entry = np.where(entry > start, np.minimum(entry + half, high - half), start)
            high = np.where(exact, np.minimum(low + half, self.frame.high[0]), high)
            low = low + np.where(exact, -half, half * (np.isinf(high) & (low > start)))
            # If there are no zeros, times were counted from 1.
            first = exact & (low < start + grid.spacing) & (rows.low.min() > start)
            entry = np.maximum(entry, start)
            low = np.where(first, entry, np.maximum(low, entry))
        masses, atoms = rows.masses / recording.dispersion, np.flatnonzero(share < 1)
        index = np.append(np.arange(len(low)), atoms)
        return replace(
            rows[index],
            entry=self.y(entry[index]),
            low=self.y(low[index]),
            high=self.y(np.append(high, np.full(len(atoms), np.inf))),
            counts=np.ones(len(index)),
            weights=np.append(masses * share, (masses * (1 - share))[atoms]),
        )

    @cached_property
    def events(self) -> tuple[Array, Array]:
        """Their sorted places and masses, with an interval's at its middle."""
        rows = self.smooth
        failed = np.isfinite(rows.high) & (rows.weights > 0)
        middles = (np.maximum(rows.low, np.minimum(rows.high, 0) - 0.2) + rows.high) / 2
        return marginal(middles[failed], rows.weights[failed])

    @property
    def n(self) -> float:
        """The effective number of events."""
        return float(self.events[1].sum())

    @cached_property
    def _changes(self) -> tuple[Array, Array, Array]:
        """Where the number at risk changes, that number after each, and the time at risk so far."""
        rows = self.smooth
        places, changes = marginal(np.r_[rows.entry, rows.low], np.r_[rows.weights, -rows.weights])
        risk = np.maximum(changes.cumsum(), 0)
        return places, risk, np.append(0, (risk[:-1] * np.diff(places)).cumsum())

    def exposure(self, edges: Array) -> Array:
        """The time at risk between each two edges."""
        places, _, total = self._changes
        return np.maximum(np.diff(np.interp(edges, places, total)), 0)

    @cached_property
    def times(self) -> TimeScale:
        """For the trends and the level."""
        (low, high, origin), (y, masses) = (
            self.y(np.r_[self.frame.low, self.frame.high, self.origin]),
            self.events,
        )
        # Prior masses keep the spreads positive, however few the events.
        y, masses = np.r_[y, 0.25, 0.75], np.r_[masses, 0.25, 0.25]
        step = self.recording.grid.resolution * self.frame.matrix[0, 0]
        pole = origin - max((y[y > origin].min() - origin) / 4, step / 4, 1e-9)
        both = np.array([np.log(y - pole), y])
        centres = np.average(both, 1, masses)
        spreads = np.sqrt(np.average((both - centres[:, None]) ** 2, 1, masses))
        # A hazard can fall as fast as 1 / t however widely, and a line must not outrun its events.
        spreads = np.array([min(spreads[0], 1.5), max(spreads[1], 0.1)])
        rows = self.smooth
        wide = np.isfinite(rows.high)
        unseen = rows.weights[wide] @ (rows.high - np.maximum(rows.low, 0))[wide].clip(0) / 2
        time = self.exposure(np.array([0.0, 1.0]))[0] + unseen + 0.01
        level = math.log((self.n + 0.5) / time)
        return TimeScale(low, high, pole, tuple(centres.tolist()), tuple(spreads.tolist()), level)

    def quantile(self, level: float) -> float:
        """Of the events, in y."""
        return float(quantiles(*self.events, [level])[0]) if self.n else level

    @cached_property
    def measure(self) -> Atoms:
        """The exact events: themselves if they are few, and else spread on panels."""
        rows = self.smooth
        y, masses = (values[rows.low == rows.high] for values in (rows.low, rows.weights))
        if len(y) < 1200:
            return Atoms((y,), masses)
        landmarks, levels = self.times.landmarks(), np.linspace(0, 1, 49)
        edges = np.r_[landmarks[landmarks < 1], levels, np.quantile(y[:: len(y) // 600], levels)]
        return Gridded.of([np.unique(edges)], y[:, None], masses).marginal(0)

    @property
    def survivors(self) -> float:
        """About how many of the rows will outlive the last time that was seen."""
        (y, masses), (places, risk, _) = self.events, self._changes
        # The rows of intervals leave the risk set early, so the later events stand in for them.
        at_risk = risk[np.maximum(np.searchsorted(places, y) - 1, 0)]
        wide = (self.smooth.low < self.smooth.high) & np.isfinite(self.smooth.high)
        at_risk = np.maximum(at_risk, masses[::-1].cumsum()[::-1] if wide.any() else masses)
        return self.smooth.weights.sum() * math.exp(-np.sum(masses / at_risk))


def _recording(rows: Lifetimes, frame: Frame) -> Recording:
    """That of the exact events, if they are most of the events."""
    exact = rows.low == rows.high
    if rows.counts @ exact <= rows.counts @ np.isfinite(rows.high) / 2:
        return Recording()
    # A few events may be multiples of a coarse step by chance, so the other times have a say.
    few = rows.counts @ exact < defaults.FEW_ROWS
    some = rows if few else rows[exact]
    overview = Overview.of(Chunk(some.low[:, None], {"counts": some.counts}), frame.low, frame.high)
    (found,) = read_recordings(overview, frame, None, one_grid=True)
    return Recording(found.grids, found.shares, found.span) if few else found


def refuse_idle(rows: Lifetimes, subject: str) -> None:
    """Raise if none of the rows was at risk for any time, or had an event."""
    if ((rows.low == rows.entry) & np.isinf(rows.high)).all():
        start = "its entry" if np.ptp(rows.entry) else rows.column.text(rows.entry[0])
        fault = f"{subject} says nothing, since every time is censored at {start}:"
        rows.refuse(np.ones(len(rows.rows), bool), fault + " there is no time at risk")
