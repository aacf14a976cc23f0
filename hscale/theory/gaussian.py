"""The Laplace approximation to the posterior of one of the papers' models."""

from functools import cached_property

import numpy as np

from hscale import checks
from hscale.checks import Array, Seed
from hscale.inference import evidence
from hscale.inference.hessian import Factor
from hscale.inference.mode import Mode
from hscale.priors import GaussianPrior
from hscale.runtime import serial_blas
from hscale.theory.models import Model, Statistic, diagonal_information
from hscale.theory.models.points import PointModel
from hscale.theory.modes import OpaqueExpander, check_pair, free_sd, point_modes
from hscale.theory.posterior import Posterior, allocate


class GaussianPosterior:
    """The Laplace approximation to a posterior, which is exact in white noise.

    Attributes
    ----------
    mode : ndarray
        Of the scale's shape. It is also the approximation's `mean`.
    """

    def __init__(
        self, model: Model, prior: GaussianPrior, statistic: Statistic | None = None
    ) -> None:
        check_pair(model, prior)
        statistic, sd = model.checked(statistic), free_sd(model, prior)
        self.model, self.prior, self.statistic, self.scale = model, prior, statistic, model.scale
        self._sd, self._gains = sd, diagonal_information(model)
        if self._gains is None:
            self.mode = self._expansion.c.reshape(self.scale.shape)
        else:
            self.mode = statistic.sums * self.sd**2

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in vars(self).items() if k not in ("_expansion", "_factor")}

    @cached_property
    @serial_blas
    def _expansion(self) -> Mode:
        if isinstance(self.model, PointModel):
            return next(point_modes(self.model, self._sd, self.statistic, 1e-18))[0]
        return OpaqueExpander(self.model, self.statistic, self._sd).mode(self._sd)

    @cached_property
    @serial_blas
    def _factor(self) -> Factor:
        return evidence.best_factor(self._expansion)

    @property
    def mean(self) -> Array:
        """The mode."""
        return self.mode

    @cached_property
    def sd(self) -> Array:
        """Each coefficient's standard deviation. Beyond 4,096 unknowns it is approximate."""
        if self._gains is None:
            shrinkage = self._factor.variances
        else:
            shrinkage = 1 / (1 + self.statistic.n * self._gains * self._sd**2)
        return (self._sd * np.sqrt(shrinkage)).reshape(self.scale.shape)

    @cached_property
    @serial_blas
    def log_evidence(self) -> float:
        """log ∫ exp(n (T̂(θ) − M(θ))) dΠ(θ), the evidence relative to θ = 0.

        For a user's own model it is relative to a log-likelihood of 0. Beyond 4,096 unknowns, part
        of the determinant in it is a stochastic estimate.
        """
        if self._gains is not None:
            determinant = np.log1p(self.statistic.n * self._gains * self._sd**2).sum()
            return float(np.vdot(self.statistic.sums, self.mode) - determinant) / 2
        poisson = isinstance(self.model, PointModel) and not self.model.normalised
        constant = self.statistic.n if poisson else 0
        determinant = evidence.log_determinant(self._factor)
        return self._expansion.log_posterior + constant - determinant / 2

    def sample(self, draws: int = 1000, chains: int = 1, rng: Seed = None) -> Posterior:
        """Independent draws from this Gaussian."""
        out = allocate(self.scale, draws, chains)
        self.fill(out, checks.generator(rng))
        return Posterior(self.model, self.prior, self.statistic, out)

    @serial_blas
    def fill(self, out: Array, rng: np.random.Generator) -> None:
        """Write a flattened draw along the last axis of a contiguous array."""
        rows, step = out.reshape(-1, self.scale.size), max(1, 2**20 // self.scale.size)
        for i in range(0, len(rows), step):
            part = rng.standard_normal(out=rows[i : i + step])
            if self._gains is None:
                part[:] = evidence.gaussian_draws(self._expansion, self._factor, part)
            else:
                part *= self.sd.ravel()
                part += self.mode.ravel()


def laplace(
    model: Model, prior: GaussianPrior, statistic: Statistic | None = None
) -> GaussianPosterior:
    """The Gaussian that matches the posterior at its mode. A `LogLikelihood` needs no statistic.

    Examples
    --------
    >>> model = hs.DensityModel(hs.CosineScale(16))
    >>> statistic = model.statistic(np.linspace(0, 1, 200) ** 2)
    >>> posterior = hs.laplace(model, hs.GaussianPrior(model.scale, alpha=1), statistic)
    >>> print(posterior.mode[1] > 0, posterior.log_evidence > 0)
    True True
    """
    return GaussianPosterior(model, prior, statistic)
