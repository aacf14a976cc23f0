"""A log density as straight pieces, and the map from a standard normal that they define."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hscale.checks import Array

_HALVINGS = 50  # which take a cell down to the spacing of floats
_SCORE_STEP = 0.004  # between the knots of a map, in the normal's units; relative beyond 1
_FARTHEST_SCORE = 1e4


class Polygon(NamedTuple):
    """Lines join the `logs` at the `knots`. There is no mass beside a knot whose log is −inf."""

    knots: Array
    logs: Array

    @classmethod
    @np.errstate(invalid="ignore", over="ignore")
    def of(cls, log: Callable[[Array], Array], knots: Array, tolerance: float) -> "Polygon":
        """Halve cells until the chords are this near, or in far tails relatively so."""
        logs = log(knots)
        for _ in range(_HALVINGS):
            middles = (knots[1:] + knots[:-1]) / 2
            values = log(middles)
            depth = np.median(np.sort(logs)[-len(logs) // 8 :]) - values
            stray = np.abs(values - (logs[1:] + logs[:-1]) / 2)
            loose = (stray > tolerance * np.maximum(depth / 5, 1)) & (depth < 1e9)
            loose |= np.isinf(logs[1:]) != np.isinf(logs[:-1])
            (cells,) = np.nonzero(loose & (middles > knots[:-1]) & (middles < knots[1:]))
            if not len(cells) or len(knots) > 2**16:
                break
            knots = np.insert(knots, cells + 1, middles[cells])
            logs = np.insert(logs, cells + 1, values[cells])
        return cls(knots, logs)

    @np.errstate(invalid="ignore", over="ignore")
    def pruned(self) -> "Polygon":
        """Without the knots at which it does not bend."""
        chords = np.diff(self.logs) / np.diff(self.knots)
        straight = np.isfinite(chords[1:]) & np.isclose(chords[1:], chords[:-1], 1e-9, 0)
        kept = np.r_[True, ~straight, True]
        return Polygon(self.knots[kept], self.logs[kept])

    @np.errstate(all="ignore")
    def scores(self) -> Array:
        """Φ⁻¹ of the distribution function at each knot."""
        from scipy.special import exprel, ndtri_exp

        fall, top = np.abs(np.diff(self.logs)), np.maximum(self.logs[1:], self.logs[:-1])
        masses = np.where(fall < np.inf, top + np.log(np.diff(self.knots) * exprel(-fall)), -np.inf)
        below = np.logaddexp.accumulate(np.r_[-np.inf, masses])
        above = np.logaddexp.accumulate(np.r_[-np.inf, masses[::-1]])[::-1]
        return np.sign(above - below) * ndtri_exp(np.minimum(below, above) - below[-1])


class NormalMap:
    """g = T(u), which has a polygon's law if u is a standard normal. T is a fine broken line."""

    @np.errstate(invalid="ignore")
    def __init__(self, polygon: Polygon) -> None:
        knots, logs = polygon
        for _ in range(_HALVINGS):
            scores = Polygon(knots, logs).scores()
            nearer = np.minimum(np.abs(scores[1:]), np.abs(scores[:-1]))
            middles = (knots[1:] + knots[:-1]) / 2
            wide = (np.diff(scores) > _SCORE_STEP * nearer.clip(1)) & (nearer < _FARTHEST_SCORE)
            (cells,) = np.nonzero(wide & (middles > knots[:-1]) & (middles < knots[1:]))
            if not len(cells):
                break
            knots = np.insert(knots, cells + 1, middles[cells])
            logs = np.insert(logs, cells + 1, (logs[cells] + logs[cells + 1]) / 2)
        scores = Polygon(knots, logs).scores()
        inside = np.abs(scores) < 2 * _FARTHEST_SCORE
        # Across a gap in the support the score stands still, and T has to leap.
        self.u = np.maximum.accumulate(scores[inside]) + 1e-11 * np.arange(inside.sum())
        self.g = knots[inside]
        self._slopes = np.r_[0, np.diff(self.g) / np.diff(self.u), 0]
        self._middles = (self.u[1:] + self.u[:-1]) / 2

    def __call__(self, u: Array) -> tuple[Array, Array]:
        """T(u) and its slope. Beyond the ends, where there is no mass to speak of, T is flat."""
        cells = np.searchsorted(self.u, u)
        slopes, left = self._slopes[cells], np.maximum(cells - 1, 0)
        return self.g[left] + slopes * (u - self.u[left]), slopes

    def inverse(self, g: Array) -> tuple[Array, Array]:
        """The u with T(u) = g, and a continuous version of the slope of T there."""
        u = np.interp(g, self.g, self.u)
        return u, np.interp(u, self._middles, self._slopes[1:-1])
