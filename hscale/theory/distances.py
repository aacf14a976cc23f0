"""Wasserstein distances in H_s, counting what lies beyond the scale."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.priors import Prior
from hscale.priors.laws import Density
from hscale.theory.models import Model
from hscale.theory.summaries import check_posterior
from hscale.theory.tails import Beyond, beyond
from hscale.theory.truths import Truth, smoothness, true_coefficients

_PRIORS = 12  # draws of the hyperparameters, over which a hierarchical prior's tail is averaged


class Terms(NamedTuple):
    """V, B and S² of Section 4.3: posterior variance, squared bias, and the data's noise."""

    variance: Any
    bias: Any
    noise: Any


def conjugate_log_terms(log_variance: Array, log_truth: Array, log_n: Array) -> Terms:
    """The log of each coefficient's share of V, B and S² in white noise, before λ^2s weighs it.

    They are v / (1 + n v), θ₀² / (1 + n v)² and n v² / (1 + n v)², for the prior variance v.
    """
    log_gain = np.logaddexp(0, log_n + log_variance)
    posterior = log_variance - log_gain
    return Terms(posterior, 2 * (log_truth - log_gain), log_n + 2 * posterior)


def log_variance(density: Density | None, log_weights: Array, log_n: Array) -> Array:
    """Of coefficients with these weights. A law that has none is cut off at twice the noise."""
    if density is None or density.sd < math.inf:
        return 2 * log_weights + (math.log(density.second_moment) if density else 0)
    u, g = density.normal_map.u, density.normal_map.g
    order = np.argsort(np.abs(g))
    moments = np.cumsum((g**2 * np.gradient(u) * np.exp(-(u**2) / 2))[order]) / math.sqrt(
        2 * math.pi
    )
    with np.errstate(over="ignore"):
        cut = np.maximum(2 * np.exp(-log_n / 2 - log_weights), 4 * density.spread)
    return 2 * log_weights + np.log(np.interp(cut, np.abs(g[order]), moments))


def logs_beyond(
    model: Model, prior: Prior | None, precision: float, nodes: Beyond
) -> tuple[Array, Array]:
    """At functions beyond the scale: the prior's log variance, and the data's log precision."""
    log_n = math.log(precision) + model.log_gain(nodes.eigenvalues)
    if prior is None:
        return np.full(len(log_n), -np.inf), log_n
    return log_variance(prior.density, prior.log_weights_beyond(nodes), log_n), log_n


def fixed_priors(posterior: Any) -> list[Any]:
    """The posterior's prior; or, if that has laws, the priors at some of their draws."""
    prior, draws = posterior.prior, getattr(posterior, "hyperparameters", {})
    if prior is None or not prior.laws:
        return [prior]
    if not draws:
        raise ValueError("the tail of a hierarchical prior needs its draws; pass tail=False")
    order = np.argsort(next(iter(draws.values())), axis=None)
    some = order[((np.arange(_PRIORS) + 0.5) * len(order) / _PRIORS).astype(int)]
    return [prior.given(**{name: values.flat[i] for name, values in draws.items()}) for i in some]


def truth_beyond(
    truth: Truth | ArrayLike, s: float, log_gain: Callable[[Array], Array] = np.zeros_like
) -> float:
    """Σ λ^2s θ₀², times any gain, over the functions beyond the scale."""
    parts = truth.tail() if isinstance(truth, Truth) else []
    return sum(
        x.sum(2 * (logs + s * np.log(x.eigenvalues)) + log_gain(x.eigenvalues)) for x, logs in parts
    )


def tail_terms(
    model: Model, prior: Prior | None, truth: Truth | ArrayLike, precision: float, s: float
) -> Terms:
    """What the functions beyond the scale add to V, B and S².

    They are treated as in white noise of this precision, under a Gaussian prior. That is exact in
    the conjugate case. Otherwise it is right while the data say little about them, and the sums are
    then just the prior's tail and the truth's.
    """

    def terms(nodes: Beyond, log_truth: Array) -> list[float]:
        variance, log_n = logs_beyond(model, prior, precision, nodes)
        weights = 2 * s * np.log(nodes.eigenvalues)
        return [nodes.sum(x + weights) for x in conjugate_log_terms(variance, log_truth, log_n)]

    variance, _, noise = terms(beyond(model.scale), np.array(-np.inf))
    bias = sum(terms(*part)[1] for part in truth.tail()) if isinstance(truth, Truth) else 0.0
    limit = min(getattr(prior, "regularity", None) or math.inf, smoothness(truth))
    if s >= limit or variance + bias == math.inf:
        known = f" = {limit:g}" * (s >= limit)
        raise ValueError(
            f"s must be below min(alpha, beta){known}, or the distance is infinite, not {s}; "
            "tail=False measures it on the scale alone"
        )
    return Terms(variance, bias, noise)


def posterior_tail(posterior: Any, truth: Truth | ArrayLike, precision: float, s: float) -> Terms:
    """`tail_terms` under a posterior's own prior."""
    terms = [
        tail_terms(posterior.model, prior, truth, precision, s) for prior in fixed_priors(posterior)
    ]
    return Terms(*np.mean(terms, axis=0))


def wasserstein(
    posterior: Any, truth: Truth | ArrayLike, s: float = 0.0, *, tail: bool = True
) -> float:
    """The W₂ distance in H_s from a posterior to the point mass at the truth, as in (14):

        W₂² = E[‖θ − θ₀‖²_s | data].

    Parameters
    ----------
    posterior
        From `hs.sample`, `hs.laplace` or `Posterior.from_draws`.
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
        n = getattr(posterior.statistic, "n", 0)
        precision = max(n * posterior.model.information(c0), 1e-300)
        return math.hypot(distance, *np.sqrt(posterior_tail(posterior, truth, precision, s)))
    return distance
