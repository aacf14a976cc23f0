"""Looking for a period in weighted values on [0, 1]. A frequency counts repeats across it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from hscale import defaults
from hscale.checks import Array

_FINER = 4  # frequencies for each repeat
_LOBE = 2 * _FINER  # the half-width of a line under the taper


def _middle(values: Array) -> float:
    return np.partition(values, len(values) // 2)[len(values) // 2]


@dataclass(frozen=True, eq=False)
class Periodogram:
    """That of values at coordinates y, less a parabola, up to the frequency `top`."""

    y: Array
    values: Array
    weights: Array
    top: float

    @cached_property
    def detrended(self) -> Array:
        powers = np.vander(2 * self.y - 1, 3)
        weighted = powers.T * self.weights
        parabola = np.linalg.lstsq(weighted @ powers, weighted @ self.values)[0]
        return self.values - powers @ parabola

    @cached_property
    def power(self) -> Array:
        """Under a Hann taper, scaled so that white noise would have 1 if it were all there is."""
        cells = fft.next_fast_len(int(4 * self.top) + 64, real=True)
        terms = np.sin(np.pi * self.y) ** 2 * self.weights * self.detrended
        place = self.y * cells
        left = place.astype(int)
        grid = np.bincount(left, terms * (1 + left - place), cells + 2)
        grid += np.bincount(left + 1, terms * (place - left), cells + 2)
        sums = fft.rfft(grid, _FINER * cells)[: int(_FINER * self.top) + 1]
        return (sums.real**2 + sums.imag**2) / (terms @ terms + 1e-300)

    def at(self, frequency: float) -> float:
        """The power at a frequency, or 0 beyond the top."""
        return float(np.interp(_FINER * frequency, np.arange(len(self.power)), self.power, right=0))

    def log_odds(self, frequency: float) -> float:
        """Those of a cycle within one repeat of this frequency, which is uniform in its log."""
        octaves = math.log(max(self.top / defaults.LEAST_REPEATS, 3))
        return defaults.CYCLE_LOG_ODDS - math.log(frequency * octaves)

    def prominence(self, frequency: float) -> float:
        """The power near a frequency, over that of its neighbours on the higher side."""
        i, reach = round(_FINER * frequency), _FINER * int(np.clip(frequency / 2, 6, 60))
        if i > len(self.power):
            return 0.0
        below = self.power[max(i - _LOBE - reach, _FINER) : max(i - _LOBE, 0)]
        sides = below, self.power[i + _LOBE : i + _LOBE + reach]
        around = max((_middle(side) for side in sides if len(side) > _FINER), default=math.inf)
        return float(self.power[max(i - 1, 0) : i + 2].max() * math.log(2) / (around + 1e-300))

    def strongest(self) -> float | None:
        """The fundamental of a line that stands out, or that holds much of the variance."""
        power, first = self.power, int(_FINER * defaults.LEAST_REPEATS)
        rising = np.diff(power) > 0
        peaks = np.flatnonzero(rising[:-1] & ~rising[1:]) + 1
        if not len(peaks := peaks[peaks >= first]):
            return None
        chance = math.log(self.top) + defaults.CYCLE_SURPRISE
        # The highest of each octave, since a faint line may lie far below slower variation.
        octaves = np.split(peaks, np.flatnonzero(np.diff(np.log2(peaks).astype(int))) + 1)
        highest = sorted((some[power[some].argmax()] for some in octaves), key=lambda i: -power[i])
        for i in highest:
            frequency = i / _FINER
            if frequency >= 6 and self.prominence(frequency) > 1.5 * chance:
                return self._fundamental(self.refined(frequency))
            share = self._explained(frequency) if i == highest[0] else 0
            if share > max(defaults.CYCLE_SHARE, -math.expm1(-2 * chance / len(self.y))):
                return self._fundamental(self.refined(frequency))
        return None

    def _fundamental(self, frequency: float) -> float:
        """The lowest whole fraction of a frequency, most of whose other multiples are lines too."""
        for divisor in range(min(int(frequency / 4), 12), 1, -1):
            others = [h for h in range(1, 2 * divisor) if math.gcd(h, divisor) == 1]
            lines = [self._is_line(h * frequency / divisor) for h in others]
            if lines[0] and np.mean(lines) >= 0.5:
                return frequency / divisor
        return frequency

    def _is_line(self, frequency: float) -> bool:
        return self.prominence(frequency) > defaults.HARMONIC_PROMINENCE

    def harmonics(self, frequency: float) -> int:
        """A few more than the last that stands out, and none that the design would alias."""
        most, last, h = int(np.clip(self.top / frequency + 0.02, 1, defaults.MOST_HARMONICS)), 1, 1
        while (h := h + 1) <= min(last + 4, most):
            last = h if self._is_line(h * frequency) else last
        return min(last + last // 3 + 3, most)

    def _explained(self, frequency: float) -> float:
        """The share of the variance that a sinusoid explains."""
        angles = 2 * np.pi * frequency * self.y
        waves, values = np.vstack([np.cos(angles), np.sin(angles)]), self.detrended
        weighted = waves * self.weights
        sums = weighted @ values
        explained = sums @ np.linalg.lstsq(weighted @ waves.T, sums, 1e-9)[0]
        return float(explained / (self.weights @ values**2 + 1e-300))

    def refined(self, frequency: float) -> float:
        """The top of the parabola through the log power around a peak."""
        i = round(_FINER * frequency)
        below, at, above = np.log(self.power[i - 1 : i + 2] + 1e-300)
        return float(i + (above - below) / (2 * (2 * at - below - above) + 1e-300)) / _FINER
