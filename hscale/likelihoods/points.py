"""The log-likelihood of points: independent ones from a density, or a Poisson process."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas

from hscale._core.chains import FamilyChains
from hscale._core.integrals import Expansion
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.likelihoods.nodal import NodalCurvature
from hscale.likelihoods.protocol import Chains, NodalLikelihood
from hscale.quadrature.tensor import Quadrature


class PointLikelihood(NodalLikelihood):
    """sums · c − n log ∫ exp(θ) if `normalised`, and otherwise sums · c − n ∫ exp(θ)."""

    integrates = True

    def __init__(self, quadrature: Quadrature, normalised: bool, n: float, sums: Array) -> None:
        self.quadrature, self.normalised, self.n, self.sums = quadrature, normalised, n, sums
        self.batched = len(quadrature.axes) == 1
        self.name = (
            "independent points with density ∝ exp(θ)"
            if normalised
            else "a Poisson process with intensity exp(θ)"
        )

    def values(self, rows: Array) -> Array:
        return rows @ self.sums - self.partition(self.quadrature.log_integral(rows))

    def partition(self, log_mass: Array) -> Array:
        """n M(θ), from log ∫ exp(θ)."""
        with np.errstate(over="ignore"):
            return self.n * (log_mass if self.normalised else np.exp(log_mass))

    @cached_property
    def flat(self) -> tuple[Array, float]:
        """The coefficients of a constant θ that suits the number of points, and the value there."""
        c = np.zeros(len(self.sums))
        log_volume = self.quadrature.log_integral(c[None])[0]
        if not self.normalised:
            c[0] = math.log(max(self.sums[0], 0.5) / self.n) - log_volume
        return c, float(c @ self.sums - self.partition(log_volume + c[0]))

    def expand(self, c: Array) -> "PointCurvature":
        return PointCurvature(self, c)

    def rule_error(self, finer: Self, rows: Array) -> float:
        # No finer rule removes rounding, which matters from 1e13 points.
        return max(super().rule_error(finer, rows) - 4e-15 * abs(self.sums[0]), 0)

    def chains(self, root: Root, centre: Array, precision: Array, seeds: Array) -> Chains:
        family = self.quadrature.plan, self.normalised, self.n, self.sums
        return FamilyChains(*family, root, centre, precision, seeds)


class PointCurvature(NodalCurvature):
    """F multiplies by the expected count at each node. For a density, functions are centred."""

    def __init__(self, likelihood: PointLikelihood, c: Array) -> None:
        self.quadrature, self._centred = likelihood.quadrature, likelihood.normalised
        self._expansion = expansion = Expansion(self.quadrature.plan, c)
        self.count = likelihood.n
        if self._centred:
            partition = self.count * expansion.log_mass
        else:
            # The cap only keeps an overflowing trial step finite, and it is never accepted.
            partition = self.count = math.exp(min(expansion.log_mass + math.log(self.count), 700))
        self.log_mass, self.mean = expansion.log_mass, expansion.mean
        self.value = float(c @ likelihood.sums) - partition
        self.gradient = likelihood.sums - self.count * self.mean

    @cached_property
    def masses(self) -> Array:
        return self.count * self._expansion.shares()

    def product(self, rows: Array) -> Array:
        moments = self._expansion.second_moment(rows)
        if self._centred:
            moments -= (rows @ self.mean)[:, None] * self.mean
        moments *= self.count
        return moments

    def at_nodes(self, nodes: Array) -> Array:
        return super().at_nodes(nodes) - self._centred * self.mean

    def _values(self, rows: Array) -> Array:
        values = super()._values(rows)
        if self._centred:
            values -= (rows @ self.mean)[:, None]
        return values

    def _moments(self, masses: Array) -> Array:
        return super()._moments(masses) - self._centred * masses.sum() * self.mean

    def _diagonal(self) -> Array:
        return super()._diagonal() - self._centred * self.count * self.mean**2

    def _block(self, head: Array) -> Array:
        block = super()._block(head)
        if self._centred:
            mean = self.mean[head]
            # In place, since the block may be large.
            block = blas.dger(-self.count, mean, mean, a=block.T, overwrite_a=True).T
        return block
