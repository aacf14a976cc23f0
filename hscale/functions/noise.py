"""A signal's noise, and draws of new observations."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hscale.checks import Array, Order
from hscale.functions.fields import Field
from hscale.functions.sources import Source, View
from hscale.likelihoods.tails import NoiseLaw

Observe = Callable[[Array, Array, np.random.Generator], Array]


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """Noise = wander + exp(spread) times independent draws from a law.

    `wander` is the part that neighbouring samples share, given the data. `shared` has draws of its
    share of the typical variance.
    """

    law: NoiseLaw
    spread: Field | None
    wander: Field | None
    shared: Array

    def at(self, field: Field | None, points: Array) -> Array:
        """`spread` or `wander`, as (points, draws) in the users' order. A missing one is 0."""
        if field is None:
            return np.zeros((len(points), 1))
        return field.values(points, (0,) * field.frame.d, False)[:, field.order]

    def scales(self, sd: Array, points: Array) -> Array:
        """The factors on the law, as (points, draws), given draws of the typical sd."""
        return sd * np.sqrt(1 - self.shared) / self.law.sd * np.exp(self.at(self.spread, points))

    def log_density(self, z: Array, scales: Array) -> Array:
        """For standardised residuals of shape (points, draws)."""
        top = (logs := self.law.parts(z)[0] - np.log(scales)).max(axis=1)
        return top + np.log(np.exp(logs - top[:, None]).mean(axis=1))

    def outlier_probability(self, count: float, z: Array, scales: Array) -> Array:
        """For the same, about a fit to `count` samples."""
        # Having seen no outlier does not rule one out: this is Jeffreys' estimate of their share.
        law = replace(self.law, outliers=max(self.law.outliers, 0.5 / (count + 20)))
        logs, wild = law.parts(z)
        logs -= np.log(scales)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.vecdot(weights, wild) / weights.sum(axis=1)


@dataclass(frozen=True, eq=False)
class Prediction(Source):
    """New observations. Each point has its own random stream, so answers never change.

    `laws` gives centres and scales as (points, draws), and `observe` makes one point's draws.
    """

    theta: Source
    view: View
    laws: Callable[[Array], tuple[Array, Array]]
    observe: Observe
    seed: int

    @property
    def order(self) -> Array:
        return np.arange(len(self.theta.order))

    def values(self, points: Array, order: Order) -> Array:
        self.check(order)
        centres, scales = np.broadcast_arrays(*self.laws(points))
        keys, out = np.ascontiguousarray(points + 0.0).view(np.uint64), np.empty(centres.shape)
        for i, key in enumerate(keys.tolist()):
            out[i] = self.observe(centres[i], scales[i], np.random.default_rng([self.seed, *key]))
        return out

    def check(self, order: Order) -> None:
        if any(order):
            raise ValueError("a prediction is noise and has no derivative; use the signal's")

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array | float]:
        return self.theta.beyond(points, order)


def additive(quantiles: Array, centres: Array, scales: Array, rng: np.random.Generator) -> Array:
    """Each draw gets one of the law's quantiles, which makes bands steadier than chance would."""
    return centres + scales * rng.permutation(quantiles)


def yes_or_no(theta: Array, _: Array, rng: np.random.Generator) -> Array:
    """One trial with these log odds."""
    return (rng.logistic(size=len(theta)) < theta).astype(float)


def counted(theta: Array, dispersion: Array, rng: np.random.Generator) -> Array:
    """A negative binomial count with this log mean."""
    rates = np.exp(np.minimum(theta, 700)) * rng.gamma(1 / dispersion, dispersion)
    return np.where(rates < 1e15, rng.poisson(np.minimum(rates, 1e15)), np.round(rates))
