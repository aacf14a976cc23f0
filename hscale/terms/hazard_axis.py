"""The functions of a log hazard: a series, trends in time and its log, and doubt about the tail."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.geometry.edges import geometric
from hscale.geometry.warps import Warp
from hscale.scales.basis import Basis
from hscale.terms.axes import AxisFunctions

# The functions after the basis.
FUNCTIONS = ("trend in log time", "trend in time", "doubt about the tail")
_GAP = 1e-10  # short of an upper bound, at which the hazard stops rising


@dataclass(frozen=True, eq=False)
class TimeScale:
    """Where the hazard lives, in a coordinate y in which the last time that was seen is 1.

    Attributes
    ----------
    low, high : float
        The support.
    pole : float
        A little before time began. A Weibull hazard is a power of the distance from there.
    centres, spreads : tuple of float
        By which the log of that distance, and y, are standardised.
    level : float
        The log of the events over the time at risk.
    """

    low: float
    high: float
    pole: float
    centres: tuple[float, float]
    spreads: tuple[float, float]
    level: float

    def expand(self, y: Any) -> tuple[Any, Any]:
        """The offset, and the FUNCTIONS. All level off beyond the data."""
        softness, reach = defaults.HAZARD_SOFTNESS, defaults.HAZARD_TAIL_REACH
        offset, y = 0 * y + self.level, y[:, None]
        if math.isfinite(self.high):  # as for a uniform law, and at last so steep that none is left
            left = (self.high - y) * (1 / self.high) + _GAP
            offset = offset + (np.log(1 + 1e-3 / left) - np.log(left)).sum(axis=1)
        beyond = softness * np.logaddexp(0, (y - (1 + 3 * softness)) * (1 / softness))
        doubt = np.tanh(beyond * (1 / reach))
        y = 1 + 3 * softness - softness * np.logaddexp(0, (1 + 3 * softness - y) * (1 / softness))
        y = y + reach * doubt
        trends = zip((np.log(y - self.pole), y), self.centres, self.spreads, strict=True)
        return offset, np.concatenate([*((f - a) * (1 / b) for f, a, b in trends), doubt], 1)

    def landmarks(self) -> Array:
        """Edges that resolve those functions, as far as they change."""
        softness, reach = defaults.HAZARD_SOFTNESS, defaults.HAZARD_TAIL_REACH
        last = min(1 + 20 * reach, self.high)
        parts = [
            geometric(self.low, 1, 2 * (self.low - self.pole), 4),
            geometric(1, max(last, 1), 2 * softness, 1.6),
        ]
        if math.isfinite(self.high):
            parts.append(geometric(self.high, min(last, 0.5), _GAP * self.high, 1.6))
        return np.unique(np.concatenate(parts))


@dataclass(frozen=True, eq=False)
class HazardAxis(AxisFunctions):
    """The axis of a log hazard."""

    basis: Basis
    warp: Warp
    times: TimeScale

    def evaluate(self, y: Any) -> tuple[Any, ...]:
        return self.position(y), *self.times.expand(y)

    def position(self, y: Any) -> Any:
        """The basis' coordinate."""
        return self.warp.bend(self.warp.clamp(y))

    @property
    def size(self) -> int:
        return self.basis.size + len(FUNCTIONS)

    def edges(self, fineness: float) -> Array:
        """Of panels that resolve the log hazard, up to where it is constant."""
        landmarks, grid = self.times.landmarks(), np.linspace(0, 1, 65)
        grid = np.unique(np.r_[landmarks[landmarks <= 1], grid[grid > self.times.low]])
        series = np.diff(self.position(grid)) * max(self.basis.size, 16) / 3
        own = np.diff(np.interp(grid, landmarks, np.arange(len(landmarks))))
        trend = np.diff(np.arcsinh(self.times.expand(grid)[1][:, 0]))
        effort = np.append(0, np.sqrt(series**2 + own**2 + trend**2).cumsum())
        count = math.ceil(effort[-1] * fineness)
        within = np.interp(np.linspace(0, effort[-1], count + 1), effort, grid)
        beyond = landmarks[landmarks > 1]
        _, edge, softness = self.warp.clamps[-1]
        if math.isinf(self.times.high) and edge + 20 * softness > beyond[-1]:
            beyond = np.union1d(beyond, geometric(beyond[-1], edge + 20 * softness, 2, 1.5))
        return np.r_[within[:-1], 1, beyond]
