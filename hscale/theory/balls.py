"""The credible ball of the Bernstein–von Mises paper, and its two intersections."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import SeriesPrior
from hscale.scales.levels import (
    holder_norm,
    log_sobolev_norm,
    log_sobolev_weights,
    white_noise_weights,
)
from hscale.theory.models import DensityModel, is_direct
from hscale.theory.summaries import Draws, quantile


class CredibleBall:
    """C_n = {f : ‖f − centre‖_H ≤ radius}, among the series on the posterior's scale.

    Attributes
    ----------
    centre : ndarray
    radius : float
        The paper's R_n / √n.
    level, delta : float
    """

    def __init__(self, draws: Draws, level: float, delta: float, centre: str) -> None:
        posterior = draws.posterior
        self.scale, self.level = posterior.scale, checks.probability("level", level)
        self._draws, self._weights = draws, white_noise_weights(self.scale, delta)
        self.delta = float(delta)
        if not isinstance(centre, str) or centre not in ("mean", "data"):
            raise ValueError(f'centre must be "mean" or "data", not {centre!r}')
        if centre == "data" and not (is_direct(posterior.model) and posterior.statistic):
            raise ValueError(
                'centre="data" needs a WhiteNoiseModel with no operator, whose data are a function'
            )
        if centre == "mean":
            self.centre = posterior.mean
            self.radius = draws.radius_about_mean(self.distance, self.level)
        else:
            self.centre = posterior.statistic.mean
            self.radius = quantile(draws.map(self.distance), self.level)

    def __repr__(self) -> str:
        return f"<{100 * self.level:g}% credible ball in H of radius {self.radius:.3g}>"

    def distance(self, c: ArrayLike) -> Array:
        """‖f − centre‖_H, for one series or a stack."""
        rows, stack = self.scale.rows(c)
        terms = (rows - self.centre.ravel()) * self._weights
        if isinstance(self._draws.posterior.model, DensityModel):
            terms[:, 0] = 0  # the constant does not change a density
        return np.sqrt(np.einsum("ij,ij->i", terms, terms)).reshape(stack)[()]

    def contains(self, c: ArrayLike) -> Any:
        """Whether the series with these coefficients is inside: a bool, or an array for a stack."""
        return answer(self.distance(c) <= self.radius)

    @property
    def diameter(self) -> float:
        """The L² diameter. It grows without limit with the scale, unlike an intersection's."""
        return float(2 * self.radius / self._weights.min())

    def intersect_holder(
        self, bound: float | None = None, gamma: float | None = None
    ) -> "HolderIntersection":
        """C′_n = C_n ∩ {‖f‖_{γ,∞} ≤ bound}, by default with the support of a uniform prior."""
        prior, gamma = self._draws.posterior.prior, self._gamma(gamma)
        if bound is None:
            if not (
                isinstance(prior, SeriesPrior) and prior.bound < math.inf and gamma == prior.gamma
            ):
                raise ValueError(
                    "bound must be given, unless the prior is a SeriesPrior with this gamma and a "
                    "bounded law; intersect_sobolev needs none"
                )
            bound = prior.bound
        return HolderIntersection(self, gamma, checks.positive("bound", bound))

    def intersect_sobolev(
        self, slack: float | None = None, gamma: float | None = None, n: float | None = None
    ) -> "SobolevIntersection":
        """C″_n = C_n ∩ {‖f‖_{γ,2,1} ≤ M_n + 4 slack}, with M_n read from the posterior.

        M_n is the least M for which |‖f‖_{γ,2,1} − M| ≤ slack has posterior mass at least 1 − δ_n,
        where δ_n = (log n)^(−1/4), and is infinite if there is none. By default `slack` is δ_n,
        and `gamma` and `n` are the posterior's.
        """
        gamma, statistic = self._gamma(gamma), self._draws.posterior.statistic
        if n is None and statistic is None:
            raise ValueError("n must be given, since the posterior has no statistic")
        n = checks.positive("n", statistic.n if n is None else n)
        delta_n = max(math.log(n), 1) ** -0.25
        slack = delta_n if slack is None else checks.positive("slack", slack)
        norms = np.sort(self._draws.map(lambda c: log_sobolev_norm(self.scale, c, gamma)))
        # Each run of this many sorted norms has the mass; the first that is short enough sets M_n.
        run = max(1, math.ceil((1 - delta_n) * len(norms)))
        tops = norms[run - 1 :]
        tops = tops[tops - norms[: len(tops)] <= 2 * slack]
        least = max(float(tops.min(initial=math.inf)) - slack, 0)
        return SobolevIntersection(self, gamma, least + 4 * slack)

    def _gamma(self, gamma: float | None) -> float:
        known = getattr(self._draws.posterior.prior, "regularity", None)
        if gamma is None and known is None:
            raise ValueError("gamma must be given, since the prior has no fixed regularity")
        return checks.positive("gamma", known if gamma is None else gamma)


class Intersection(ABC):
    """The part of a credible ball in which a norm of order `gamma` is at most `bound`.

    Attributes
    ----------
    ball : CredibleBall
    centre, radius
        The ball's.
    gamma, bound : float
    """

    def __init__(self, ball: CredibleBall, gamma: float, bound: float) -> None:
        self.ball, self.gamma, self.bound = ball, gamma, bound
        self.scale, self.centre, self.radius = ball.scale, ball.centre, ball.radius

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of radius {self.radius:.3g} and bound {self.bound:.3g}, "
            f"with L² diameter at most {self.diameter:.3g}>"
        )

    @abstractmethod
    def norm(self, c: ArrayLike) -> Array:
        """The norm that is bounded."""

    @property
    @abstractmethod
    def diameter(self) -> float:
        """An upper bound on the L² distance between two members."""

    def contains(self, c: ArrayLike) -> Any:
        """Whether the series with these coefficients is inside: a bool, or an array for a stack."""
        # A draw at the very end of a bounded law must not fall out by rounding.
        return answer(self.ball.contains(c) & (self.norm(c) <= self.bound * (1 + 1e-12)))

    @cached_property
    def credibility(self) -> float:
        """The set's posterior mass, which is the ball's unless the bound cuts into it."""
        return float(self.ball._draws.map(self.contains).mean())


class HolderIntersection(Intersection):
    """C′_n, from `CredibleBall.intersect_holder`."""

    def norm(self, c: ArrayLike) -> Array:
        return holder_norm(self.scale, c, self.gamma)

    @property
    def diameter(self) -> float:
        # Half a difference of members has H norm at most `radius`, and each coefficient is capped.
        # Its L² norm is largest if the radius is spent on the cheapest coefficients first.
        order = np.argsort(self.ball._weights)
        prices = self.ball._weights[order] ** 2
        caps = self.bound / log_sobolev_weights(self.scale, self.gamma + self.scale.d / 2, 0)[order]
        costs = np.minimum(self.ball._weights[order] * caps, self.radius) ** 2
        remaining = self.radius**2 - np.r_[0, np.cumsum(costs)[:-1]]
        return 2 * math.sqrt((remaining.clip(0, costs) / prices).sum())


class SobolevIntersection(Intersection):
    """C″_n, from `CredibleBall.intersect_sobolev`."""

    def norm(self, c: ArrayLike) -> Array:
        return log_sobolev_norm(self.scale, c, self.gamma)

    @property
    def diameter(self) -> float:
        if self.radius == 0:
            return 0.0
        # Half a difference of members lies in both ellipsoids about 0, so in each mixture of them.
        weights, first = np.unique(self.ball._weights, return_index=True)
        # The squared weights are kept as logs, since the radius or the bound may be tiny.
        weak = 2 * (np.log(weights) - math.log(self.radius))
        strong = np.log(log_sobolev_weights(self.scale, self.gamma, 1)[first])
        strong = 2 * (strong - math.log(self.bound))
        # A mixture's least weight is concave in the mixing share, so bisect on its slope.
        low, high = -3000.0, 3000.0  # log odds
        for _ in range(44):
            middle = (low + high) / 2
            mixed = np.logaddexp(weak, middle + strong) - np.logaddexp(0, middle)
            k = mixed.argmin()
            low, high = (middle, high) if strong[k] > weak[k] else (low, middle)
        return 2 * math.exp(-mixed[k] / 2)


def answer(inside: Any) -> Any:
    """A membership test's result: a plain bool for one series."""
    return inside if np.ndim(inside) else bool(inside)


def credible_ball(
    posterior: Any,
    level: float = 0.95,
    delta: float = 1.0,
    *,
    centre: str = "mean",
    draws: int = 4000,
    rng: Seed = 0,
) -> CredibleBall:
    """The ball of posterior mass `level` in the norm of H,

        ‖f‖²_H = Σ a^(−d) (log a)^(−2 delta) c²,    a = resolutions(scale).

    In white noise, for a truth that is as smooth as the prior, its frequentist coverage tends to
    exactly `level`. For the other models it is a credible set, with no theorem on its coverage.

    Parameters
    ----------
    posterior
        From `hs.sample` or `hs.laplace`.
    level : float
    delta : float
        Above 1/2.
    centre : {"mean", "data"}
        The posterior mean, or the observed coefficients.
    draws, rng
        For the result of `hs.laplace`, which has no draws of its own.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.WaveletScale(64))
    >>> prior, truth = hs.SeriesPrior(model.scale, gamma=1), model.scale.project(np.sin) / 10
    >>> posterior = hs.sample(model, prior, model.simulate_statistic(truth, 1e6, rng=0), rng=1)
    >>> ball = hs.credible_ball(posterior)
    >>> ball.contains(truth), ball.contains(1.1 * truth), ball.intersect_sobolev().contains(truth)
    (True, False, True)
    """
    return CredibleBall(Draws(posterior, draws, rng), level, delta, centre)
