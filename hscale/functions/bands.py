"""Credible bands, from draws of shape (points, draws)."""

import threading
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from hscale._core.draws import raise_scores, row_quantiles
from hscale.checks import Array

_INNER, _OUTER = 1.25, 2.3
_KNOTS = np.array([NormalDist().cdf(z) for z in (-_OUTER, -_INNER, _INNER, _OUTER)])


def standard_deviation(values: Array) -> Array:
    """Of shape (points, 1). Overwrites `values`."""
    values -= values.mean(axis=1, keepdims=True)
    # Scaling keeps the squares from leaving the range of doubles.
    scale = np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-300)
    values /= scale
    return scale * np.sqrt(np.vecdot(values, values) / values.shape[1])[:, None]


def logistic(theta: Array) -> Array:
    """The probability that has these log odds."""
    with np.errstate(invalid="ignore"):  # NaN stands for a point beyond the domain
        return np.exp(-np.logaddexp(0, -theta))


def quantiles(
    values: Array, levels: ArrayLike, exponential: bool = False, linear: bool = False
) -> Array:
    """The values that one more draw stays below with these probabilities, along the last axis.

    This is Weibull's rule. NumPy's default, the `linear` one, falls short of its level by about
    1 / draws at each end, which coverage would show. With too few draws for a level it gives the
    extreme one. If `exponential`, the quantiles are those of exp(values).
    """
    count = values.shape[-1]
    ranks = np.clip(np.multiply(levels, count + 1) - 1, 0, count - 1)
    rows = np.ascontiguousarray(values, float).reshape(-1, count)
    shares = np.asarray(levels, float) if linear else ranks / max(count - 1, 1)
    found = row_quantiles(rows, shares, exponential)
    return found.reshape(*values.shape[:-1], len(ranks))


def pointwise(
    values: Array, level: float, exponential: bool = False, linear: bool = False
) -> Array:
    """Equal-tailed intervals for the values or their exponentials, of shape (points, 2)."""
    return quantiles(values, [(1 - level) / 2, (1 + level) / 2], exponential, linear)


class Simultaneous:
    """A band that wholly contains a given share of the draws, built a few points at a time.

    Each draw is ranked by its largest |normal score| over the points. A score is piecewise linear
    through four quantiles, so that skewed functions get skewed bands.
    """

    def __init__(self, draws: int, linear: bool = False) -> None:
        self._worst, self._lock, self._linear = np.zeros(draws), threading.Lock(), linear

    def observe(self, values: Array) -> Array:
        """Take in some points, and return their knots: the quantiles, around a centre."""
        values, worst = np.ascontiguousarray(values), np.zeros_like(self._worst)
        knots = quantiles(values, _KNOTS, linear=self._linear)
        knots = np.insert(knots, 2, knots[:, 1] / 2 + knots[:, 2] / 2, axis=1)
        raise_scores(values, knots, _INNER, _OUTER, worst)
        with self._lock:
            np.maximum(self._worst, worst, out=self._worst)
        return knots

    def ends(self, knots: Array, level: float) -> Array:
        """The band, of shape (…, 2), from the quantiles of all the points that were observed."""
        worst = np.quantile(self._worst, level, method="higher" if self._linear else "weibull")
        score = min(float(worst), 1e6) + 1e-9
        start, stop, share = knots[..., [2, 2]], knots[..., [1, 3]], score / _INNER
        if score > _INNER:
            start, stop, share = stop, knots[..., [0, 4]], (score - _INNER) / (_OUTER - _INNER)
        return start + share * np.subtract(
            stop, start, out=np.zeros_like(stop), where=stop != start
        )


def runs(x: Array, inside: Array) -> Array:
    """The first and last x of each run of true values, as rows."""
    changes = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
    return np.column_stack([x[changes[:, 0]], x[changes[:, 1] - 1]])
