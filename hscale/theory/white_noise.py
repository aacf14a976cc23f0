"""White noise in the space H: the goodness-of-fit test, and how near a posterior comes to it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.priors import Prior
from hscale.scales.levels import white_noise_weights
from hscale.theory.distances import logs_beyond
from hscale.theory.models import Model, Statistic, WhiteNoiseModel, is_direct
from hscale.theory.posterior import Posterior
from hscale.theory.summaries import check_posterior
from hscale.theory.tails import OCTAVES, Beyond, beyond
from hscale.theory.truths import Truth


def chi_square_tail(weights: Array, counts: Array, x: float) -> float:
    """P(Σ weights · χ²_counts > x), to many digits also where that is tiny.

    It inverts the moment generating function along a ray from the saddle point, on which the
    integrand neither cancels nor decays slowly as it does on Imhof's vertical line.
    """
    from scipy.optimize import brentq

    w, x = weights / weights.max(), x / weights.max()
    if not 1e-100 < x < 1e12:
        return float(x < 1)

    def slope(log_gap: float) -> float:  # of K(t) − t x, at t = (1 − gap) / 2
        return float(counts @ (w / (1 - w + w * math.exp(log_gap))) - x)

    saddle = -math.expm1(brentq(slope, -40, 300)) / 2
    clear = 0.3 / math.sqrt(2 * counts @ w**2)  # of the pole at 0, yet short of the branch at 1/2
    start = math.copysign(max(abs(saddle), clear), saddle)
    width = 1 / math.sqrt(2 * counts @ (w / (1 - 2 * w * start)) ** 2)
    step = 0.08
    ray = width * np.exp(np.arange(-32, 7, step) + 0.375j * np.pi)
    t = start + ray
    exponent = -np.log(1 - 2 * t[:, None] * w) @ counts / 2 - t * x
    integral = step / np.pi * float((np.exp(exponent) * ray / t).imag.sum())
    return min(max(integral + (start < 0), 0.0), 1.0)


@dataclass(frozen=True)
class GoodnessOfFit:
    """The result of `goodness_of_fit`.

    Attributes
    ----------
    statistic : float
        √n ‖X − f₀‖_H.
    critical_value : float
        The `level` quantile of ‖W‖_H for white noise W. A credible ball's √n radius tends to it.
    pvalue : float
    rejected : bool
    """

    statistic: float
    critical_value: float
    pvalue: float
    rejected: bool


def goodness_of_fit(
    statistic: Statistic, null: ArrayLike, level: float = 0.95, delta: float = 1.0
) -> GoodnessOfFit:
    """Test f = f₀ in white noise, by rejecting when ‖X − f₀‖_H is large.

    Under the null, n ‖X − f₀‖²_H is a weighted sum of χ² variables, so the test is exact at any n.

    Parameters
    ----------
    statistic : Statistic
        From a `WhiteNoiseModel`.
    null : array_like
        The coefficients of f₀.
    level : float
        One minus the test's size.
    delta : float
        Of the norm, as in `credible_ball`.

    Examples
    --------
    >>> statistic = hs.WhiteNoiseModel(hs.CosineScale(1)).statistic([0.196], n=100)
    >>> round(hs.goodness_of_fit(statistic, [0.0]).pvalue, 3)
    0.05
    """
    from scipy.optimize import brentq

    checks.instance("statistic", statistic, Statistic)
    scale, size = statistic.scale, 1 - checks.probability("level", level)
    statistic.check(WhiteNoiseModel.kind, scale)
    weights = white_noise_weights(scale, delta)
    null = checks.moderate("null", scale.single(null, "null"))
    terms = weights * (statistic.mean.ravel() - null)
    value = math.sqrt(statistic.n) * float(scale.norm(terms.reshape(scale.shape)))
    law = np.unique(weights**2, return_counts=True)
    mean = float(weights @ weights)
    ratio = brentq(lambda r: chi_square_tail(*law, mean * math.exp(r)) - size, -200, 6)
    critical = math.sqrt(mean * math.exp(ratio))
    return GoodnessOfFit(value, critical, chi_square_tail(*law, value * value), value > critical)


def white_noise_distance(posterior: Any, delta: float = 1.0) -> float:
    """The W₂ distance in H between white noise and the posterior law of √n (f − X), on the scale.

    The weak Bernstein–von Mises phenomenon says that the two laws merge, in the bounded Lipschitz
    metric, which W₂ bounds from above. Both are products, so the distance is a sum over
    coefficients. It is exact for the result of `hs.laplace`; from m draws it cannot fall much below
    (2 E‖W‖²_H / m)^½.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.WaveletScale(64))
    >>> prior = hs.GaussianPrior(model.scale, alpha=1)
    >>> posteriors = [hs.laplace(model, prior, model.statistic(prior.sd, n)) for n in (1e2, 1e8)]
    >>> [round(hs.white_noise_distance(posterior), 2) for posterior in posteriors]
    [0.63, 0.01]
    """
    from scipy.special import ndtri

    check_posterior(posterior)
    if not is_direct(posterior.model) or posterior.statistic is None:
        raise ValueError(
            "posterior must be of a WhiteNoiseModel with no operator, and have its statistic; it "
            f"is of {posterior.model}"
        )
    weights = white_noise_weights(posterior.scale, delta)
    root_n, sd = math.sqrt(posterior.statistic.n), posterior.sd.ravel()
    shift = root_n * (posterior.mean - posterior.statistic.mean).ravel()
    aligned = sd  # the covariance with a standard normal, under the monotone coupling
    if isinstance(posterior, Posterior):
        rows = np.sort((posterior.pooled - posterior.mean).reshape(-1, len(sd)), axis=0)
        heights = np.exp(-(ndtri(np.linspace(0, 1, len(rows) + 1)) ** 2) / 2)
        aligned = -np.diff(heights) @ rows / math.sqrt(2 * math.pi)
    squares = shift**2 + (root_n * sd - 1) ** 2 + 2 * root_n * (sd - aligned).clip(0)
    return math.sqrt(weights**2 @ squares)


def distance_beyond(
    model: Model, prior: Prior, truth: Truth | ArrayLike, n: float, delta: float
) -> float:
    """The root mean square of what the functions beyond the scale add to `white_noise_distance`.

    With b = 1 / (1 + n v), each adds b² (1 + n θ₀²) + (1 − √(1 − b))², times its weight.
    """

    def logs(nodes: Beyond) -> tuple[Array, Array]:
        a = nodes.resolutions
        shrinkage = -np.logaddexp(0, np.add(*logs_beyond(model, prior, n, nodes)))
        return -model.scale.d * np.log(a) - 2 * delta * np.log(np.log(a)), shrinkage

    nodes = beyond(model.scale)
    weights, b = np.exp(logs(nodes))
    terms = nodes.counts * weights * (b**2 + (1 - np.sqrt(1 - b)) ** 2)
    # Further octaves fall only as a power of their number.
    last = nodes.octaves == OCTAVES
    level = np.average(
        np.log2(nodes.resolutions[last]), weights=nodes.counts[last] * weights[last] + 1e-300
    )
    total = terms.sum() + terms[last].sum() * (level + 0.5) * (level / (level + 0.5)) ** (
        2 * delta
    ) / (2 * delta - 1)
    for nodes, magnitudes in truth.tail() if isinstance(truth, Truth) else []:
        weights, shrinkage = logs(nodes)
        total += n * nodes.sum(weights + 2 * (shrinkage + magnitudes))
    return math.sqrt(total)
