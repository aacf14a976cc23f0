"""The log-likelihood of points, and its first two derivatives at a given θ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from hscale._core.integrals import Expansion
from hscale.checks import Array
from hscale.quadrature.tensor import Quadrature

FEW = 128  # up to this many unknowns, all of F costs less than a few products with it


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

    @cached_property
    def flat(self) -> tuple[Array, float]:
        """The coefficients of a constant θ that suits the number of points, and the value there."""
        c = np.zeros(len(self.sums))
        log_volume = self.quadrature.log_integral(c[None])[0]
        if not self.normalised:
            c[0] = math.log(max(self.sums[0], 0.5) / self.n) - log_volume
        return c, float(c @ self.sums - self.partition(log_volume + c[0]))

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
        for axis, count in zip(self.quadrature.axes, cells, strict=True):
            # Each round sums over the first axis, and moves it to the end.
            below, excess = axis.cuts(count)
            columns = masses.reshape(len(masses), -1)
            total = columns.cumsum(axis=0)[below] - excess[:, None] * columns[below]
            masses = (count * (total[1:] - total[:-1])).T.reshape(*masses.shape[1:], count)
        return np.maximum(masses, 0)

    @cached_property
    def concentration(self) -> float:
        """The mean of ρ over the points, relative to its mean, at the scale of the basis."""
        rate = self.rate([max(size // 2, 1) for size in self.shape]).ravel() + 1e-300
        if len(rate) > 256:  # so that a few hot cells do not decide it
            starts = np.linspace(0, len(rate), 257).astype(int)
            rate = np.add.reduceat(np.sort(rate), starts[:-1]) / np.diff(starts)
        shares = rate / rate.sum()
        return len(rate) * float(shares @ shares)

    @property
    def typical_rate(self) -> float:
        """The mean of ρ over the points."""
        return self.count * self.concentration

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
        if self.quadrature.size <= FEW:
            return np.maximum(self._whole.diagonal(), 0)
        second = self.quadrature.diagonal(self.masses)
        return np.maximum(second - self.count * self.mean**2, 0) if self._centred else second

    def skew(self, rows: Array) -> Array:
        """The gradient in c of Σ rowᵀ F row."""
        squares, step = np.zeros(self.masses.size), max(1, 2**21 // self.masses.size)
        for part in (rows[i : i + step] for i in range(0, len(rows), step)):
            values = self.quadrature.values(part)
            if self._centred:
                values -= (part @ self.mean)[:, None]
            squares += np.einsum("ij,ij->j", values, values)
        weighted = self.masses * squares.reshape(self.masses.shape)
        return self.quadrature.moments(weighted) - self._centred * weighted.sum() * self.mean

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""
        if self.quadrature.size <= FEW:
            return self._whole.take(head, 0).take(head, 1)
        return self._block(head)

    @cached_property
    def _whole(self) -> Array:
        return self._block(np.arange(self.quadrature.size))

    def _block(self, head: Array) -> Array:
        block = self.quadrature.gram(self.masses, head)
        if self._centred:
            mean = self.mean[head]
            # In place, since the block may be large.
            block = blas.dger(-self.count, mean, mean, a=block.T, overwrite_a=True).T
        return block
