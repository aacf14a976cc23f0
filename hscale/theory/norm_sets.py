"""Credible sets about the posterior mean in the usual norms: L² balls and sup-norm bands."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.theory.balls import answer
from hscale.theory.grids import grid_of
from hscale.theory.models import DensityModel
from hscale.theory.summaries import Draws


class L2Ball:
    """{θ : ‖θ − centre‖_s ≤ radius}, among the series on the posterior's scale.

    Attributes
    ----------
    centre : ndarray
    radius, diameter, level, s : float
    """

    def __init__(self, draws: Draws, level: float, s: float) -> None:
        self.scale, self.level = draws.posterior.scale, checks.probability("level", level)
        self.s, self.centre = checks.real("s", s), draws.posterior.mean
        self._density = isinstance(draws.posterior.model, DensityModel)
        self.radius = draws.radius_about_mean(self.distance, self.level)
        self.diameter = 2 * self.radius

    def __repr__(self) -> str:
        return f"<{100 * self.level:g}% credible ball in H_{self.s:g} of radius {self.radius:.3g}>"

    def distance(self, c: ArrayLike) -> Array:
        """‖θ − centre‖_s, for one series or a stack. A density's constant is ignored."""
        rows, stack = self.scale.rows(c)
        gaps = rows - self.centre.ravel()
        gaps[:, 0] *= not self._density
        return self.scale.norm(gaps.reshape(stack + self.scale.shape), self.s)

    def contains(self, c: ArrayLike) -> Any:
        """Whether the series with these coefficients is inside: a bool, or an array for a stack."""
        return answer(self.distance(c) <= self.radius)


class SupBand:
    """{θ : ‖θ − centre‖_∞ ≤ radius}, on a fine grid. For a density, θ is the log density.

    Attributes
    ----------
    x : ndarray
        The grid, of shape (m,) or (m, d).
    centre, lower, upper : ndarray
        The posterior mean and the band's edges at `x`.
    radius, diameter, level : float
    """

    def __init__(self, draws: Draws, level: float) -> None:
        self.scale, self.level = draws.posterior.scale, checks.probability("level", level)
        self._grid, self._density = (
            grid_of(self.scale, 1024),
            isinstance(draws.posterior.model, DensityModel),
        )
        self.x = self._grid.x.copy()
        self.centre = self._theta(
            self._grid.quadrature.values(draws.posterior.mean.reshape(1, -1))[0]
        )
        self.radius = draws.radius_about_mean(self.distance, self.level)
        self.lower, self.upper = self.centre - self.radius, self.centre + self.radius
        self.diameter = 2 * self.radius

    def __repr__(self) -> str:
        return f"<{100 * self.level:g}% credible band of radius {self.radius:.3g}>"

    def _theta(self, values: Array) -> Array:
        return self._grid.normalised(values) if self._density else values

    def _gap(self, values: Array) -> Array:
        return np.abs(self._theta(values) - self.centre).max(axis=-1)

    def distance(self, c: ArrayLike) -> Array:
        """‖θ − centre‖_∞, for one series, a stack, or all of a `Truth` that is a function."""
        rows, stack = self.scale.rows(c)
        if (function := getattr(c, "function", None)) is not None:
            return self._gap(self._grid.at(function))
        return self._grid.reduce(checks.moderate("c", rows), self._gap).reshape(stack)[()]

    def contains(self, c: ArrayLike) -> Any:
        """Whether θ is inside everywhere: a bool, or an array for a stack."""
        return answer(self.distance(c) <= self.radius)


def l2_ball(
    posterior: Any, level: float = 0.95, s: float = 0.0, *, draws: int = 4000, rng: Seed = 0
) -> L2Ball:
    """The ball of posterior mass `level` about the posterior mean, in L² or another H_s.

    It covers a truth that is smoother than the prior too often, and a rougher one hardly ever. The
    arguments are those of `credible_ball`.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 5000, 2))
    >>> ball = hs.l2_ball(hs.Posterior.from_draws(hs.CosineScale(2), draws))
    >>> round(ball.radius**2), ball.contains([1, 2]), ball.contains([2, 2])  # χ² with 2 degrees
    (6, True, False)
    """
    return L2Ball(Draws(posterior, draws, rng), level, s)


def sup_band(posterior: Any, level: float = 0.95, *, draws: int = 4000, rng: Seed = 0) -> SupBand:
    """The band of constant width about the posterior mean that holds θ with probability `level`.

    The arguments are those of `credible_ball`.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 5000, 1))
    >>> round(hs.sup_band(hs.Posterior.from_draws(hs.CosineScale(1), draws), 0.68).radius, 1)
    1.0
    """
    return SupBand(Draws(posterior, draws, rng), level)
