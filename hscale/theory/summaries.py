"""Functions of a posterior's draws, their quantiles, and credible intervals for functionals."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.functions.bands import quantiles
from hscale.runtime import progress_bar
from hscale.theory.posterior import Posterior

Functional = ArrayLike | Callable[[Array], float]


@runtime_checkable
class AnyPosterior(Protocol):
    """What the results of `hs.sample` and `hs.laplace` both have."""

    model: Any
    prior: Any
    statistic: Any
    scale: Any


def check_posterior(posterior: Any) -> None:
    """The `posterior` argument of a function that takes either kind."""
    if not isinstance(posterior, AnyPosterior):
        raise TypeError(
            f"posterior must come from hs.sample, hs.laplace or Posterior.from_draws, not be a "
            f"{type(posterior).__name__}"
        )


class Draws:
    """A posterior's own draws, or `count` from a Gaussian one, which are the same at every pass."""

    def __init__(self, posterior: Any, count: int, rng: Seed) -> None:
        check_posterior(posterior)
        self.posterior, self.count = posterior, checks.integer("draws", count)
        checks.check_memory(4 * self.count, f"draws={count}", "ask for fewer")
        self._seed = int(checks.generator(rng).integers(2**63))

    def _blocks(self) -> Iterator[Array]:
        step = max(1, 2**16 // self.posterior.scale.size)
        if isinstance(self.posterior, Posterior):
            pooled = self.posterior.pooled
            yield from (pooled[i : i + step] for i in range(0, len(pooled), step))
            return
        rng = np.random.default_rng(self._seed)
        for i in range(0, self.count, step):
            yield self.posterior.sample(min(step, self.count - i), rng=rng).pooled

    def map(self, function: Callable[[Array], ArrayLike]) -> Array:
        """One number for each draw, from a function of a stack of them."""
        values = []
        with progress_bar(None, "summarising draws") as bar:
            for block in self._blocks():
                values.append(function(block))
                bar.update(len(block))
        return np.concatenate(values)

    def radius_about_mean(self, distance: Callable[[Array], ArrayLike], level: float) -> float:
        """The `level` quantile of a distance from the posterior's `mean`."""
        radius = quantile(self.map(distance), level)
        if isinstance(self.posterior, Posterior) and (m := len(self.posterior.pooled)) > 1:
            # Draws lie nearer to their own mean than a fresh draw would.
            radius *= math.sqrt((m + 1) / (m - 1))
        return radius


def quantile(values: Array, p: float) -> float:
    """The value that one more draw stays below with probability p, if the draws can tell."""
    needed = int(np.ceil(1 / max(min(p, 1 - p), 1e-16) - 1 - 1e-9))
    if len(values) < needed:
        raise ValueError(f"level needs at least {needed} posterior draws, not {len(values)}")
    return float(quantiles(values, [p])[0])


def functional_values(functional: Functional, scale: Any, stack: Array) -> Array:
    """A functional, as `credible_interval` takes it, at each series of a stack."""
    if not callable(functional):
        return stack.reshape(len(stack), -1) @ scale.single(functional, "functional")
    values = checks.finite("functional's result", [functional(c) for c in stack.copy()])
    if values.ndim != 1:
        raise ValueError(f"functional must return one number, not shape {values.shape[1:]}")
    return values


def credible_interval(
    posterior: AnyPosterior,
    functional: Functional,
    level: float = 0.95,
    *,
    draws: int = 4000,
    rng: Seed = 0,
) -> tuple[float, float]:
    """The equal-tailed credible interval for a real functional Ψ(f).

    In white noise it is an efficient confidence interval if Ψ is smooth enough: its half-width
    tends to z ‖Ψ′(f₀)‖₂ / √n, with z the normal quantile.

    Parameters
    ----------
    posterior
        From `hs.sample` or `hs.laplace`.
    functional : array_like or callable
        The coefficients of g, such as `scale.project(g)`, for the linear functional ∫ g f. Or any
        function from an array of coefficients to a number.
    level : float
    draws, rng
        For the result of `hs.laplace`, which has no draws of its own.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.CosineScale(3))
    >>> statistic = model.statistic([1.0, 0.0, 0.0], n=10_000)
    >>> posterior = hs.laplace(model, hs.GaussianPrior(model.scale, alpha=1), statistic)
    >>> np.round(hs.credible_interval(posterior, lambda c: np.sum(c**2)), 2)  # ∫ f²
    array([0.96, 1.04])
    """
    level, source = checks.probability("level", level), Draws(posterior, draws, rng)
    values = source.map(lambda stack: functional_values(functional, posterior.scale, stack))
    return quantile(values, (1 - level) / 2), quantile(values, (1 + level) / 2)
