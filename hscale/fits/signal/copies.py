"""How many independent observations rows are worth, if they are repeated or coarsely rounded."""

import math

import numpy as np

from hscale import defaults
from hscale.checks import Array


def recording_step(values: Array) -> float:
    """The spacing of a lattice that holds all the values and ties many of them, or else 0."""
    gaps = np.diff(levels := np.unique(values))
    if not 1 < len(levels) <= len(values) / 2:
        return 0.0
    multiples = gaps / (step := gaps.min())
    return float(step) if np.abs(multiples - np.round(multiples)).max() < 0.02 else 0.0


def copies(points: Array, values: Array, counts: Array) -> float:
    """How many times over the distinct rows, which are sorted, have been recorded on average.

    Independent noise repeats a value at one point no more often than at the next point. So ties
    beyond that rate are copies, and so is a factor that all the counts share.
    """
    if counts.max() <= 1:
        return 1.0
    site = np.r_[0, np.cumsum((points[1:] != points[:-1]).any(axis=1))]
    totals = np.bincount(site, counts)
    shares, level = counts / totals[site], np.unique(values, return_inverse=True)[1]
    keys = site * len(values) + level  # they rise, as the rows do
    at = np.minimum(np.searchsorted(keys, keys + len(values)), len(keys) - 1)
    next_door = shares @ (shares[at] * (keys[at] == keys + len(values))) / max(site[-1], 1)
    tied = totals[site] > 1
    agree = shares[tied] @ ((counts[tied] - 1) / (totals[site][tied] - 1)) / shares[tied].sum()
    if agree > 2 * next_door:
        return float(counts.mean())
    return float(np.gcd.reduce(np.round(counts).astype(np.int64))) if counts.max() < 2**62 else 1.0


def held(values: Array, step: float, n: float) -> float:
    """What n values in the order of time are worth, if runs of them share one rounding error.

    That error is a sawtooth, which noise of sd s steps smooths to the variance
    Σ exp(−4π²k²s²) / 2π²k². It renews only when the signal reaches another level. Values that are
    on no lattice, and yet repeat, have been held from one reading to the next.
    """
    runs = values[np.r_[True, np.abs(np.diff(values)) > 1e-12 * np.ptp(values)]]
    if not step or np.median(np.abs(np.diff(runs))) > 1.5 * step:
        stuck = defaults.LEAST_READINGS <= len(runs) <= len(values) / 1.5
        fresh = len(np.unique(runs)) > 0.9 * len(runs)  # unlike rainfall, which returns to 0
        return min(len(runs), n) if stuck and fresh and not step else n
    if len(np.unique(runs)) < defaults.LEAST_LEVELS:
        return n
    crossings = 2 + np.count_nonzero(runs[2:] != runs[:-2])  # flickering is no progress
    s, k = np.mean(np.diff(values) ** 2) / step**2, np.arange(1, 30)
    s *= math.sqrt(math.pi) / 2  # while it is small, that mean square is 2 s / √π
    sawtooth = np.sum(np.exp(-((2 * math.pi * k * s) ** 2)) / (2 * (math.pi * k) ** 2))
    shared = sawtooth / (1 / 12 + s**2)
    return float(min(1 / (shared / crossings + (1 - shared) / n), n))
