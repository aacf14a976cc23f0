"""The posterior mode, by damped Newton steps. Their curvature is the Fisher information."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.inference.arrow import posterior_hessian
from hscale.inference.hessian import Factor, Hessian
from hscale.inference.krylov import conjugate_gradients
from hscale.likelihoods.nodal import FEW, NodalCurvature
from hscale.likelihoods.protocol import NodalLikelihood

_MOST_STEPS = 500
_SLOW = 60  # steps after which ill-conditioning is taken to have magnified the rounding


@dataclass(frozen=True, eq=False)
class Mode:
    """The mode u, the log posterior there, its Hessian, and a factor of a recent Hessian."""

    likelihood: Any
    u: Array
    log_posterior: float
    hessian: Hessian
    factor: Factor

    @property
    def sd(self) -> Array:
        """The prior's standard deviations."""
        return self.hessian.sd

    @cached_property
    def c(self) -> Array:
        """The coefficients."""
        return self.u * self.sd


def cheap_head(likelihood: NodalLikelihood, uses: int = 1) -> int:
    """The size of a dense head whose `uses` cost about a gradient, or that fills the cache."""
    return min(int(math.sqrt((25 * likelihood.quadrature.grid.node_count + 3000) / uses)), 2000)


def find_mode(
    likelihood: NodalLikelihood,
    sd: Array,
    near: Mode | None = None,
    tolerance: float = 1e-14,
    factor: Factor | None = None,
) -> Mode:
    """The mode, to within about `tolerance` nats of log posterior.

    The search starts from the mode of a `near` problem, and with a `factor` that suits that one.
    """
    (free,) = sd.nonzero()
    u, curvature = _start(likelihood, sd, near)
    value, decrement = curvature.value - u @ u / 2, math.inf
    for count in range(_MOST_STEPS):
        hessian, gradient = posterior_hessian(curvature, sd), sd * curvature.gradient - u
        if len(free) <= FEW * hessian.blocks:
            factor = hessian.factor(free)
            step, stale = factor.solve(gradient[None])[0], False
        else:
            if factor is None:
                most = min(hessian.count_informed(3), cheap_head(likelihood))
                factor = hessian.factor(hessian.informed(0, most))
            elif decrement == math.inf:
                factor = factor.rescaled(hessian)
            accuracy = 0.1 if decrement > 1e-4 else 1e-3
            (step,), used = conjugate_gradients(
                hessian.product, factor.solve, gradient[None], accuracy, 200
            )
            stale = used > 5 + len(factor.head) / hessian.blocks / 40
        previous, decrement = decrement, float(step @ gradient)
        # Near the mode the decrement falls quadratically, until rounding stops it.
        rounding = 1e-13 * abs(value) + 1e-3
        floor = rounding + 1e-10 * abs(value) * (count > _SLOW)
        if decrement < 2 * tolerance or previous / 2 < decrement < floor:
            return Mode(likelihood, u, float(value) + decrement / 2, hessian, factor)
        for _ in range(200):
            trial = u + step
            curvature = likelihood.expand(sd * trial)
            improved = curvature.value - trial @ trial / 2
            if improved >= value + 0.1 * float(step @ gradient) - rounding:
                break
            step = step / 3
        else:
            break
        u, value = trial, improved
        if stale:
            factor = None
    raise ValueError(
        "the posterior mode was not found: the prior's amplitude is too large for these data, or "
        "the quadrature too coarse for them"
    )


def rule_error_near(mode: Mode, factor: Factor, finer: NodalLikelihood) -> float:
    """The likelihood's `rule_error` before there are draws.

    Whole Laplace draws overshoot where there are no data, so these are a quarter the size, and the
    error is scaled back up.
    """
    noise = np.random.default_rng(0).standard_normal((8, len(mode.u)))
    rows = (mode.u + factor.whiten(noise) / 4) * mode.sd
    return 4 * mode.likelihood.rule_error(finer, rows)


def _start(
    likelihood: NodalLikelihood, sd: Array, near: Mode | None
) -> tuple[Array, NodalCurvature]:
    """u and the expansion there: at the nearby mode, unless a constant θ is more probable."""

    def whitened(c: Array) -> Array:
        return np.divide(c, sd, out=np.zeros(len(sd)), where=sd > 0)

    flat, flat_value = whitened(likelihood.flat[0]), likelihood.flat[1]
    if near is not None:
        u = whitened(near.c)
        same = near.likelihood is likelihood and np.count_nonzero(u) == np.count_nonzero(near.c)
        curvature = near.hessian.curvature if same else likelihood.expand(sd * u)
        if curvature.value - u @ u / 2 > flat_value - flat @ flat / 2 - 1:
            return u, curvature
    return flat, likelihood.expand(sd * flat)
