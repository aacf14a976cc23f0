"""Wasserstein distances in H_s, counting what lies beyond the scale."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.priors import GaussianPrior, Prior, regularity
from hscale.theory.models import Model, PoissonModel
from hscale.theory.summaries import check_posterior
from hscale.theory.tails import beyond
from hscale.theory.truths import Truth, smoothness, true_coefficients


class Terms(NamedTuple):
    """V, B and S² of Section 4.3: posterior variance, squared bias, and the data's noise."""

    variance: Any
    bias: Any
    noise: Any


def conjugate_log_terms(log_variance: Array, log_truth: Array, n: float) -> Terms:
    """The log of each coefficient's share of V, B and S² in white noise, before λ^2s weighs it.

    They are v / (1 + n v), θ₀² / (1 + n v)² and n v² / (1 + n v)², for the prior variance v.
    """
    log_gain = np.logaddexp(0, math.log(n) + log_variance)
    posterior = log_variance - log_gain
    return Terms(posterior, 2 * (log_truth - log_gain), math.log(n) + 2 * posterior)


def information(model: Model, c0: Array, n: float) -> float:
    """What the data add to a coefficient's precision, on average: n, or n ∫ exp(θ₀) for Poisson."""
    if isinstance(model, PoissonModel):
        return max(n * float(model.mean_map(c0).flat[0]), 1e-300)
    return n


def log_variance_beyond(prior: Prior) -> Array:
    """The prior's log variance at each node beyond its scale."""
    nodes, power = beyond(prior.scale), regularity(prior) + prior.scale.d / 2
    if isinstance(prior, GaussianPrior):
        bracket = prior.bracket(nodes.squared_frequencies)
        return 2 * math.log(prior.amplitude) - power * np.log(bracket)
    if prior.density.sd == math.inf:
        raise ValueError(
            f"prior.law, {prior.density}, has no variance, so its tail beyond the scale cannot be "
            "counted; pass tail=False"
        )
    return math.log(prior.density.second_moment) - 2 * power * np.log(nodes.resolutions)


def tail_terms(prior: Prior, truth: Truth | ArrayLike, precision: float, s: float) -> Terms:
    """What the functions beyond the scale add to V, B and S².

    They are treated as in white noise of this precision, under a Gaussian prior. That is exact in
    the conjugate case. Otherwise it is right while the data say little about them, and the sums are
    then just the prior's tail and the truth's.
    """
    nodes, alpha, beta = beyond(prior.scale), regularity(prior), smoothness(truth)
    if s >= min(alpha, beta):
        raise ValueError(
            f"s must be below min(alpha, beta) = {min(alpha, beta):g}, or the distance is "
            f"infinite, not {s}; tail=False measures it on the scale alone"
        )
    eigenvalues = nodes.eigenvalues
    log_truth = truth.log_magnitude(eigenvalues) if isinstance(truth, Truth) else np.array(-np.inf)
    logs = conjugate_log_terms(log_variance_beyond(prior), log_truth, precision)
    decays = 2 * (alpha - s), 2 * (beta - s), 4 * alpha + prior.scale.d - 2 * s
    weights = 2 * s * np.log(eigenvalues)
    return Terms(*(nodes.sum(x + weights, decay) for x, decay in zip(logs, decays, strict=True)))


def wasserstein(
    posterior: Any, truth: Truth | ArrayLike, s: float = 0.0, *, tail: bool = True
) -> float:
    """The W₂ distance in H_s from a posterior to the point mass at the truth, as in (14):

        W₂² = E[‖θ − θ₀‖²_s | data].

    Parameters
    ----------
    posterior
        From `hs.sample` or `hs.laplace`.
    truth : Truth or array_like
    s : float
        Any real order below the prior's and the truth's regularity.
    tail : bool
        Add the expected share of the functions beyond the scale, where both the prior and a `Truth`
        go on. Without it the distance is that of the truncated model, at any order.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.WaveletScale(1))
    >>> prior = hs.GaussianPrior(model.scale, alpha=0.5)
    >>> posterior = hs.laplace(model, prior, model.statistic([0.0], n=1e-12))
    >>> round(hs.wasserstein(posterior, [0.0]) ** 2, 6)  # no data, so Σ 1/k² = π²/6
    1.644934
    """
    check_posterior(posterior)
    c0, s = true_coefficients(posterior.model, truth), checks.real("s", s)
    distance = float(posterior.scale.norm(np.hypot(posterior.mean - c0, posterior.sd), s))
    if tail:
        precision = information(posterior.model, c0, posterior.statistic.n)
        return math.hypot(distance, *np.sqrt(tail_terms(posterior.prior, truth, precision, s)))
    return distance
