"""The Poincaré inequality of Lemma 5.10 and the stability bound of Lemma 5.11."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.inference.krylov import lanczos
from hscale.priors import GaussianPrior
from hscale.runtime import serial_blas
from hscale.theory.coupling import coupled_posteriors, transport_bounds
from hscale.theory.link import LinkConstants, check_ball_order, check_linked, link_constants
from hscale.theory.models import Model, Statistic, WhiteNoiseModel
from hscale.theory.modes import check_pair, free_sd
from hscale.theory.rates import check_order
from hscale.theory.truths import Truth, smoothness, true_coefficients

_FEWEST = 50  # pairs of draws in the ball


def _covariance_bound(model: Model, prior: GaussianPrior, n: float, c0: float) -> Array:
    """The diagonal 1 / (n c₀ + 1/sd²) of the operator C_n in (80)."""
    with np.errstate(divide="ignore", over="ignore"):  # a fixed coefficient has no variance
        return 1 / (n * c0 + 1 / free_sd(model, prior) ** 2)


def poincare_constant(
    model: Model, prior: GaussianPrior, n: float, q: float, c0: float = 1.0
) -> float:
    """κ_{n,q} = max λ_k^2q / (n c₀ + 1/sd_k²) over the scale, as in (79).

    Under the posterior conditioned on the ball where c₀ holds, any function F has a variance of at
    most κ_{n,q} E‖∇F‖²_q. It falls like n^(−1 + 2q/(2 alpha + d)).

    Parameters
    ----------
    model, prior
    n : float
    q : float
        From 0 to alpha + d/2.
    c0 : float
        The lower link constant, which is 1 in white noise. With 0 the bound needs no ball.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.WaveletScale(64))
    >>> prior = hs.GaussianPrior(model.scale, alpha=1)
    >>> round(hs.poincare_constant(model, prior, n=99, q=0), 6)  # 1 / (99 + 1)
    0.01
    """
    check_pair(model, prior)
    n, c0, q = checks.positive("n", n), checks.real("c0", c0), checks.real("q", q)
    if c0 < 0:
        raise ValueError(f"c0 must not be negative, not {c0}")
    diagonal = _covariance_bound(model, prior, n, c0)
    top = (prior.regularity or math.inf) + model.scale.d / 2
    if not 0 <= q <= top:
        raise ValueError(f"q must lie from 0 to alpha + d/2 = {top:g}, not {q}")
    with np.errstate(divide="ignore"):
        logs = 2 * q * np.log(model.scale.eigenvalues.ravel()) + np.log(diagonal)
    return float(np.exp(logs.max()))


@dataclass(frozen=True)
class Stability:
    """Lemmas 5.10 and 5.11 for one data set, each bound beside what it bounds.

    Attributes
    ----------
    poincare, largest_variance : float
        κ_{n,s}, and the largest posterior variance of a linear functional of unit norm on H_s.
        From m draws that has a relative error of √(2/m), which shows where the bound is sharp.
    bound : float
        n √(κ_{n,s} D̂(C_n D̂)), with D̂ = T̂ − T_θ₀.
    distance_lower, distance_upper : float
        Bounds on what `bound` bounds: W₂ in H_s between the posteriors given T̂ and given T_θ₀.
    link : LinkConstants
        With the ball, and the `lower_bound` that stands for c₀.
    mass : float
        The lesser of the two posteriors' masses in the ball, on which both are conditioned.
    """

    poincare: float
    largest_variance: float
    bound: float
    distance_lower: float
    distance_upper: float
    link: LinkConstants
    mass: float


def _largest_variance(rows: Array) -> float:
    """The variance along the leading principal axis.

    Each half of the draws picks the axis for the other: on the same draws it would be inflated.
    """

    def leading(part: Array) -> Array:
        start = part.std(axis=0)[None]
        _, (vectors,), steps = lanczos(lambda v: v @ part.T @ part / size, start, 30, 0)
        basis = np.vstack(steps)
        return vectors[:, np.argmax((vectors.T @ basis @ part.T).var(axis=1))] @ basis

    if not (unit := float(np.ptp(rows, axis=0).max())):  # the prior fixes every coefficient
        return 0.0
    first, second = np.array_split((rows - rows.mean(axis=0)) / unit, 2)
    size = float(np.vdot(first, first))
    return unit**2 * float(np.var(second @ leading(first)) + np.var(first @ leading(second))) / 2


@serial_blas
def stability(
    model: Model,
    prior: GaussianPrior,
    truth: Truth | ArrayLike,
    statistic: Statistic,
    s: float = 0.0,
    *,
    radius: float | None = None,
    p: float | None = None,
    draws: int = 4000,
    rng: Seed = None,
) -> Stability:
    """How far the noise in a statistic moves the posterior, beside the bound of Lemma 5.11.

    Everything is on the scale, as in the lemmas' Galerkin form (82) and (91). White noise needs no
    ball, and its figures are exact. The other models' come from coupled chains.

    Parameters
    ----------
    model, prior, truth, statistic
    s : float
        The order of the norm.
    radius, p : float, optional
        The ball about the truth in H_p. By default p is (d + 1)/2 and the ball just holds every
        draw, which gives the sharpest bounds.
    draws : int
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> model = hs.PoissonModel(hs.WaveletScale(32))
    >>> prior, truth = hs.GaussianPrior(model.scale, alpha=3), hs.Truth(model.scale, beta=3)
    >>> statistic = model.simulate_statistic(truth, 1e6, rng=0)
    >>> result = hs.stability(model, prior, truth, statistic, s=1, rng=0)
    >>> result.distance_upper < result.bound, result.largest_variance < result.poincare
    (True, True)
    """
    check_pair(model, prior)
    check_linked(model)
    free_sd(model, prior)
    checks.instance("statistic", statistic, Statistic)
    c0, scale, n = true_coefficients(model, truth), model.scale, statistic.n
    s, p = (
        check_order("s", s, prior.regularity or math.inf, smoothness(truth)),
        check_ball_order(scale, p),
    )
    radius = None if radius is None else checks.positive("radius", radius)
    draws, expected = checks.integer("draws", draws, _FEWEST), model.expected_statistic(c0, n)
    pair = coupled_posteriors(model, prior, [statistic, expected], draws, checks.generator(rng))

    weights = scale.eigenvalues**s
    if isinstance(model, WhiteNoiseModel):
        inside, mass, radius = None, 1.0, radius or 1.0
        variance = float(np.max(weights * pair[0].sd)) ** 2
    else:
        reaches = [scale.norm(posterior.pooled - c0, p) for posterior in pair]
        radius = radius or float(np.max(reaches))
        inside = reaches[0] <= radius, reaches[1] <= radius
        if np.count_nonzero(inside[0] & inside[1]) < _FEWEST:
            raise ValueError(
                f"radius={radius:g} leaves too few draws to condition on: their median distance "
                f"from the truth in H_{p:g} is {np.median(reaches[0]):.3g}"
            )
        mass = float(np.mean(inside, axis=1).min())
        variance = _largest_variance((weights * pair[0].pooled[inside[0]]).reshape(-1, scale.size))
    shares = transport_bounds(pair[0], pair[1], inside)
    lower, upper = (math.sqrt(max(float(np.vdot(weights**2, x)), 0)) for x in shares)
    lower = min(lower, upper)  # they can cross by rounding
    link = link_constants(model, c0, radius, p)
    kappa = poincare_constant(model, prior, n, s, link.lower_bound)
    noise = (statistic.mean - expected.mean).ravel()
    form = noise**2 @ _covariance_bound(model, prior, n, link.lower_bound)
    return Stability(kappa, variance, n * math.sqrt(kappa * form), lower, upper, link, mass)
