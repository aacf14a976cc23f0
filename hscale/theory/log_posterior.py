"""The log posterior and its gradient, for optimisers and samplers outside hscale."""

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.priors import GaussianPrior
from hscale.theory.gaussian import laplace
from hscale.theory.models import Model, Statistic
from hscale.theory.models.points import PointModel, point_target
from hscale.theory.modes import check_pair, free_sd


class LogPosterior:
    """n (T̂(θ) − M(θ)) − ‖u‖² / 2, as a function of the flat vector u = c / prior.sd.

    In u the prior is a standard normal, and the problem is far better conditioned than in c. A
    coefficient that the model fixes at zero, such as a density's constant, leaves its entry of u
    to the prior. The quadrature rule is chosen once, as `laplace` does, so the function is smooth.

    Attributes
    ----------
    size : int
        The length of u.

    Examples
    --------
    >>> from scipy.optimize import minimize
    >>> model = hs.DensityModel(hs.CosineScale(8))
    >>> problem = model, hs.GaussianPrior(model.scale, alpha=1), model.statistic([0.1, 0.2, 0.4])
    >>> target = hs.LogPosterior(*problem)
    >>> best = minimize(target.negative, np.zeros(target.size), jac=True)
    >>> np.allclose(target.coefficients(best.x), hs.laplace(*problem).mode, atol=1e-4)
    True
    """

    def __init__(
        self, model: Model, prior: GaussianPrior, statistic: Statistic | None = None
    ) -> None:
        check_pair(model, prior)
        self.scale, self.size = model.scale, model.scale.size
        self._model, self._statistic = model, model.checked(statistic)
        self._sd, self._likelihood = free_sd(model, prior), None
        if isinstance(model, PointModel):
            self._likelihood = laplace(model, prior, statistic)._expansion.likelihood

    def coefficients(self, u: ArrayLike) -> Array:
        """The coefficients c, of the scale's shape, for u or for a stack of them."""
        u = checks.finite("u", u)
        if u.shape[-1:] != (self.size,):
            raise ValueError(f"u must have shape ({self.size},), or end in it, not {u.shape}")
        return (u * self._sd).reshape(u.shape[:-1] + self.scale.shape)

    def __call__(self, u: ArrayLike) -> tuple[float, Array]:
        """The value and the gradient. Where they overflow, they are −inf and zero."""
        u, likelihood = checks.finite("u", u), self._likelihood
        if u.shape != (self.size,):
            raise ValueError(f"u must have shape ({self.size},), not {u.shape}")
        target = point_target(likelihood) if likelihood else self._model.target(self._statistic)
        with np.errstate(over="ignore", invalid="ignore"):
            value, gradient = target(u * self._sd)
            value += likelihood.n if likelihood and not likelihood.normalised else 0
            value, gradient = value - u @ u / 2, self._sd * gradient - u
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return -np.inf, np.zeros(self.size)
        return float(value), gradient

    def negative(self, u: ArrayLike) -> tuple[float, Array]:
        """Minus the value and minus the gradient, for a minimiser."""
        value, gradient = self(u)
        return -value, -gradient
