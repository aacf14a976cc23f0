"""The log-likelihood of points, and its first two derivatives at a given θ."""

import math
from collections.abc import Sequence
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
        self.count, self.shape = likelihood.n, self.quadrature.grid.shape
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

    def rate(self, cells: Sequence[int]) -> Array:
        """ρ, the expected count per unit volume, on equal cells of the basis' unit cube."""
        masses = self.masses
        for position, (axis, count) in enumerate(zip(self.quadrature.axes, cells, strict=True)):
            nodes = np.maximum.accumulate(np.clip(axis.nodes, 0, 1))
            reach = np.pad(np.diff(nodes) / 2, 1, "edge") if len(nodes) > 1 else np.full(2, 0.5)
            edges = np.append(nodes - reach[:-1], nodes[-1] + reach[-1])
            where = np.interp(np.linspace(0, 1, count + 1), edges, np.arange(len(edges)))
            where[[0, -1]] = 0, len(nodes)
            below = np.minimum(where.astype(int), len(nodes) - 1)
            masses = np.moveaxis(masses, position, -1)
            total = masses.cumsum(axis=-1)[..., below] - (below + 1 - where) * masses[..., below]
            masses = np.moveaxis(np.diff(total) * count, -1, position)
        return np.maximum(masses, 0)

    @cached_property
    def rate_ratios(self) -> Array:
        """Equally likely values of ρ(x) over its mean, at the scale that the basis resolves."""
        rate = np.sort(self.rate([max(size // 2, 1) for size in self.shape]), None)
        starts = np.unique(np.linspace(0, len(rate), 257).astype(int))
        means = np.add.reduceat(rate, starts[:-1]) / np.diff(starts) + 1e-300
        return means / means.mean()

    @property
    def typical_rate(self) -> float:
        """The mean of ρ over the points."""
        return self.count * float(np.mean(self.rate_ratios**2))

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

    def skew(self, rows: Array) -> Array:
        """The gradient in c of Σ rowᵀ F row."""
        squares = np.zeros(self.masses.size)
        for part in np.array_split(rows, 1 + len(rows) * len(squares) // 2**21):
            values = self.quadrature.values(part)
            if self._centred:
                values -= (part @ self.mean)[:, None]
            squares += np.einsum("ij,ij->j", values, values)
        weighted = self.masses * squares.reshape(self.masses.shape)
        return self.quadrature.moments(weighted) - self._centred * weighted.sum() * self.mean

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""
        block = self.quadrature.gram(self.masses, head)
        if self._centred:
            mean = self.mean[head]
            block -= self.count * mean[:, None] * mean
        return block
