"""The log-likelihood of points, and its first two derivatives at a given θ."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale._core.integrals import Expansion
from hscale.checks import Array
from hscale.models.quadrature import Quadrature


@dataclass(frozen=True, eq=False)
class Likelihood:
    """sums · c − n log ∫ exp(θ) if `normalised`, and otherwise sums · c − n ∫ exp(θ)."""

    quadrature: Quadrature
    normalised: bool
    n: float
    sums: Array

    def values(self, rows: Array) -> Array:
        """The log-likelihood of each row of coefficients."""
        return rows @ self.sums - self.partition(self.quadrature.log_integral(rows))

    def partition(self, log_mass: Array) -> Array:
        """n M(θ), from log ∫ exp(θ)."""
        with np.errstate(over="ignore"):
            return self.n * (log_mass if self.normalised else np.exp(log_mass))

    def expand(self, c: Array) -> "Curvature":
        """The second-order expansion at c."""
        return Curvature(self, c)


class Curvature:
    """The log-likelihood's `value` and `gradient` at c, and F, which is minus its Hessian.

    F multiplies by the expected count at each node, less a rank-one term for a density.
    """

    def __init__(self, likelihood: Likelihood, c: Array) -> None:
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
        """The expected count at each node."""
        return self.count * self._expansion.shares()

    def product(self, rows: Array) -> Array:
        """F times each row."""
        moments = self._expansion.second_moment(rows)
        if self._centred:
            moments -= (rows @ self.mean)[:, None] * self.mean
        moments *= self.count
        return moments

    @cached_property
    def diagonal(self) -> Array:
        """The diagonal of F."""
        second = self.quadrature.diagonal(self.masses)
        return np.maximum(second - self.count * self.mean**2, 0) if self._centred else second

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""
        block = self.quadrature.gram(self.masses, head)
        if self._centred:
            mean = self.mean[head]
            block -= self.count * mean[:, None] * mean
        return block
