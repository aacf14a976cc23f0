"""A regression's posterior, which is Gaussian given the hyperparameters."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from hscale._core.chains import SEED_WORDS, standard_normals
from hscale.checks import Array
from hscale.inference import evidence
from hscale.inference.diagnostics import Diagnostics
from hscale.inference.ensemble import CHAINS, Pool, allocate, interleave, storage
from hscale.inference.hessian import Deflated, Factor, Hessian
from hscale.inference.hyperparameters import Laplace
from hscale.inference.krylov import conjugate_gradients
from hscale.inference.mode import Mode
from hscale.inference.search import Estimate
from hscale.likelihoods.gaussian import DenseGram, Precision, Regression
from hscale.priors.matern import MaternPrior
from hscale.runtime import Mapper

_SEARCH_HEAD = 1300
_DRAWING_HEAD = 3200
_DEFLATED = 48


@dataclass(frozen=True, eq=False)
class Conjugate(Laplace):
    """The exact posterior at one φ, whose last entry is the log noise unless that is `known`."""

    regression: Regression
    known: float | None
    misfit: float  # Σ weight · residual² / σ²

    @classmethod
    def solve(
        cls, regression: Regression, spectrum: MaternPrior, phi: Array, known: float | None
    ) -> "Conjugate":
        """Solve the normal equations."""
        noise, sd = known or math.exp(phi[-1]), spectrum.sd(phi)
        hessian = Hessian(Precision(regression, noise), sd)
        free = np.flatnonzero(sd)
        if len(free) <= _SEARCH_HEAD:
            factor = Factor(hessian, free)
        elif len(regression.shape) == 1:
            factor = Deflated(hessian, hessian.informed(0, 32), _DEFLATED)
        else:
            factor = Factor(hessian, hessian.informed(1e-2, _SEARCH_HEAD))
        target = sd * regression.sums[None] / noise**2
        tolerance = 0.01 * noise / math.sqrt(regression.squares + noise**2)  # in posterior sds
        (u,), _ = conjugate_gradients(hessian.product, factor.solve, target, tolerance)
        fit = regression.squares / noise**2 - u @ (2 * target[0] - hessian.product(u[None])[0])
        mode = Mode(regression, u, -regression.n * math.log(noise) - fit / 2, hessian, factor)
        return cls(spectrum, phi, mode, regression, known, max(fit - u @ u, 0))

    @property
    def noise(self) -> float:
        """σ."""
        return self.known or math.exp(self.phi[-1])

    @cached_property
    def factor(self) -> Factor:
        return self.mode.factor

    def moved(self, phi: Array) -> "Conjugate":
        return self.solve(self.regression, self.spectrum, phi, self.known)

    @cached_property
    def freedom(self) -> Array:
        return 1 - (self.factor.variances if self.factor.exact else self.spread.variances)

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        from scipy.special import exprel  # here, since it would add a third to hscale's import

        u, jacobian = self.mode.u, self.spectrum.jacobian(self.phi)
        gradient, rows = jacobian @ (u * u - self.freedom), jacobian * u
        if not self.known:
            rows[-1] = -u
        solved = conjugate_gradients(self.mode.hessian.product, self.factor.solve, rows, 0.03)[0]
        information = 2 * rows @ (rows - solved).T
        if not self.known:
            spare, misfit = max(self.regression.n - self.freedom.sum(), 1e-3), self.misfit + 1e-3
            gradient[-1] = misfit - spare
            information[-1] = information[:, -1] = -2 * rows @ solved[-1]
            # With this in place of 2 · misfit, a step alone in σ lands where misfit = spare.
            secant = 2 * spare * exprel(math.log(misfit / spare))
            information[-1, -1] = max(information[-1, -1] + secant, 0.3 * secant)
            values, vectors = np.linalg.eigh(information)
            information = (vectors * np.abs(values)) @ vectors.T
        return self.spectrum.with_hyperprior(self.phi, gradient, information)


def _drawing_factor(node: Laplace) -> Factor:
    """An exact factor, unless iterating with the search's is quicker."""
    factor, free = node.factor, np.flatnonzero(node.mode.sd)
    fast_product = not isinstance(node.mode.likelihood.gram, DenseGram)
    iterate = fast_product and (isinstance(factor, Deflated) or len(free) > _DRAWING_HEAD)
    return factor if factor.exact or iterate else Factor(node.mode.hessian, free)


def _draw(mode: Mode, factor: Factor, task: tuple[Array, Array]) -> int:
    """Fill some columns with draws from one seed."""
    out, seed = task
    noise = np.empty(out.shape[::-1])
    standard_normals(seed, noise.reshape(-1))
    out[:] = evidence.gaussian_draws(mode, factor, noise).T
    return len(noise)


def conjugate_pool(
    learned: Estimate, draws: int, rng: np.random.Generator, each: Mapper, bar: Any
) -> Pool:
    """Independent draws at the nodes around the most probable φ."""
    nodes, weights = learned.nodes(lambda: bar.update(0))
    counts = CHAINS * allocate(math.ceil(draws / CHAINS), weights)
    size, starts = len(learned.laplace.mode.u), np.cumsum(counts) - counts
    store, step = storage(size, counts.sum()), max(4, 2**17 // size)
    bar.total = bar.n + int(counts.sum())
    for node, start, count in zip(nodes, starts, counts, strict=True):
        factor = _drawing_factor(node) if count else node.factor
        parts = [
            store[:, i : min(i + step, start + count)] for i in range(start, start + count, step)
        ]
        seeds = rng.integers(2**64, size=(len(parts), SEED_WORDS), dtype=np.uint64)
        for done in each(partial(_draw, node.mode, factor), zip(parts, seeds, strict=True)):
            bar.update(done)
    blocks = [
        a + np.arange(n).reshape(CHAINS, -1) for a, n in zip(starts, counts, strict=True) if n
    ]
    phi = np.repeat([node.phi for node in nodes], counts, axis=0).T
    return Pool([store], [phi], interleave(blocks), {}, Diagnostics.of_independent(draws))
