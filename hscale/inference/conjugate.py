"""The posterior under a Gaussian likelihood, which is Gaussian given the hyperparameters."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from hscale._core.chains import SEED_WORDS, standard_normals
from hscale.checks import Array
from hscale.inference import evidence
from hscale.inference.arrow import posterior_hessian
from hscale.inference.hessian import Deflated, Factor
from hscale.inference.krylov import conjugate_gradients
from hscale.inference.laplace import Laplace
from hscale.inference.mode import Mode
from hscale.inference.model import Model
from hscale.likelihoods.gaussian import DenseGram, GaussianLikelihood
from hscale.likelihoods.groups import GaussianGroups
from hscale.runtime import Mapper

_SEARCH_HEAD = 1300
_DRAWING_HEAD = 3200
_DEFLATED = 48


@dataclass(frozen=True, eq=False)
class Conjugate(Laplace):
    """The exact posterior at one φ, whose last entry is the log noise if that is unknown."""

    misfit: float  # Σ weight · residual² / σ²

    @classmethod
    def at(cls, model: Model, phi: Array, near: Laplace | None = None) -> Self:
        """Solve the normal equations."""
        likelihood, sd = model.likelihood_at(phi), model.sd(phi)
        hessian, noise = posterior_hessian(likelihood.curvature, sd), likelihood.noise
        free = np.flatnonzero(sd)
        if len(free) <= _SEARCH_HEAD * hessian.blocks:
            factor = hessian.factor(free)
        elif len(likelihood.shape) == hessian.blocks == 1:
            factor = Deflated(hessian, hessian.informed(0, 32), _DEFLATED)
        else:
            factor = hessian.factor(hessian.informed(1e-2, _SEARCH_HEAD))
        target = sd * likelihood.sums[None] / noise**2
        tolerance = 0.01 * noise / math.sqrt(likelihood.squares + noise**2)  # in posterior sds
        (u,), _ = conjugate_gradients(hessian.product, factor.solve, target, tolerance)
        fit = likelihood.squares / noise**2 - u @ (2 * target[0] - hessian.product(u[None])[0])
        mode = Mode(likelihood, u, -likelihood.n * math.log(noise) - fit / 2, hessian, factor)
        return cls(model, phi, mode, max(fit - u @ u, 0))

    @cached_property
    def factor(self) -> Factor:
        return self.mode.factor

    @cached_property
    def freedom(self) -> Array:
        return 1 - (self.factor.variances if self.factor.exact else self.inverse.variances)

    def _evidence_derivatives(self) -> tuple[Array, Array]:
        from scipy.special import exprel  # here, since it would add a third to hscale's import

        u, jacobian = self.mode.u, self.model.jacobian(self.phi)
        gradient, rows = jacobian @ (u * u - self.freedom), jacobian * u
        if unknown := self.model.likelihood.hyperparameters:
            rows[-1] = -u
        solved = conjugate_gradients(self.mode.hessian.product, self.factor.solve, rows, 0.03)[0]
        information = 2 * rows @ (rows - solved).T
        if unknown:
            spare = max(self.mode.likelihood.n - self.freedom.sum(), 1e-3)
            misfit = self.misfit + 1e-3
            gradient[-1] = misfit - spare
            information[-1] = information[:, -1] = -2 * rows @ solved[-1]
            # With this in place of 2 · misfit, a step alone in σ lands where misfit = spare.
            secant = 2 * spare * exprel(math.log(misfit / spare))
            information[-1, -1] = max(information[-1, -1] + secant, 0.3 * secant)
            values, vectors = np.linalg.eigh(information)
            information = (vectors * np.abs(values)) @ vectors.T
        return gradient, information

    def fill(self, out: Array, rng: np.random.Generator, each: Mapper, bar: Any) -> None:
        """Write independent draws to the columns of `out`."""
        # An exact factor, unless iterating with the search's is quicker.
        factor, free = self.factor, np.flatnonzero(self.mode.sd)
        fast_product = not isinstance(self.mode.likelihood.gram, DenseGram)
        iterate = fast_product and (isinstance(factor, Deflated) or len(free) > _DRAWING_HEAD)
        if not (factor.exact or iterate):
            factor = self.mode.hessian.factor(free)
        step = max(4, 2**17 // len(out))
        parts = [out[:, i : i + step] for i in range(0, out.shape[1], step)]
        seeds = rng.integers(2**64, size=(len(parts), SEED_WORDS), dtype=np.uint64)
        for done in each(partial(_draw, self.mode, factor), zip(parts, seeds, strict=True)):
            bar.update(done)

    def stretches(self, centre: Laplace, count: int, rng: np.random.Generator) -> Array:
        """Factors on all the standard deviations at once, the noise's too, one for each draw.

        Such a factor leaves the posterior mean alone, and stretches a draw about it. So in this
        direction φ need not keep to its nodes, and every draw gets a noise level of its own.
        """
        if not self.model.likelihood.hyperparameters:
            return np.ones(count)
        along = np.array([h.is_sd for h in centre.model.hyperparameters], float)
        pull = centre.derivatives[1] @ along
        precision = max(pull @ along, centre.model.spread.max() ** -2)
        shift = pull @ (self.phi - centre.phi) / precision if self.model is centre.model else 0
        return np.exp(rng.standard_normal(count) / math.sqrt(precision) - shift)


def _draw(mode: Mode, factor: Factor, task: tuple[Array, Array]) -> int:
    """Fill some columns with draws from one seed."""
    out, seed = task
    noise = np.empty(out.shape[::-1])
    standard_normals(seed, noise.reshape(-1))
    out[:] = evidence.gaussian_draws(mode, factor, noise).T
    return len(noise)


def approximate(model: Model, phi: Array, near: Laplace | None = None) -> Laplace:
    """The Laplace approximation at φ, which is exact if the likelihood is Gaussian."""
    kind = (
        Conjugate if isinstance(model.likelihood, GaussianLikelihood | GaussianGroups) else Laplace
    )
    return kind.at(model, phi, near)
