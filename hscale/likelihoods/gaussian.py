"""A function observed in Gaussian noise: the white-noise model on a real design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.likelihoods.protocol import Likelihood
from hscale.priors.hyperparameters import Hyperparameter
from hscale.quadrature.tensor import Quadrature
from hscale.scales.harmonic import HarmonicBasis

_TABULATED = 1500  # functions up to which the Gram matrix is kept whole


class HarmonicGram:
    """Σ weight · e_k e_l over scattered points, applied by fast transforms.

    A product of two waves is a sum of waves of up to twice the frequency. So signed masses on an
    even grid that match the weights' sums that far give exactly the same matrix.
    """

    def __init__(self, bases: Sequence[HarmonicBasis], doubled_sums: Array) -> None:
        pairs = list(zip(bases, doubled_sums.shape, strict=True))
        self._quadrature = Quadrature([basis.uniform(size) for basis, size in pairs])
        doubled = Quadrature([type(basis)(size).uniform(size) for basis, size in pairs])
        masses = doubled.values(doubled_sums.reshape(1, -1)) / doubled.grid.node_count
        self._masses = masses.reshape(doubled.grid.nodes)

    def product(self, rows: Array) -> Array:
        """The matrix times each row."""
        values = self._quadrature.values(rows)
        values *= self._masses.ravel()
        return self._quadrature.grid.adjoint(values)

    def block(self, head: Array) -> Array:
        """Its lower triangle on the sorted indices `head`."""
        return self._quadrature.gram(self._masses, head)

    @cached_property
    def diagonal(self) -> Array:
        """Its diagonal."""
        return self._quadrature.diagonal(self._masses)


class DenseGram:
    """The same, for a matrix that is small enough to keep."""

    def __init__(self, matrix: Array) -> None:
        self._matrix = np.tril(matrix) + np.tril(matrix, -1).T
        self.diagonal = matrix.diagonal()

    def product(self, rows: Array) -> Array:
        """The matrix times each row."""
        return rows @ self._matrix

    def block(self, head: Array) -> Array:
        """It on the indices `head`."""
        return self._matrix[head][:, head]


def harmonic_gram(
    bases: Sequence[HarmonicBasis], doubled_sums: Array, often: bool = True
) -> HarmonicGram | DenseGram:
    """Whichever form is quicker, for one that is used often or just once."""
    gram, size = HarmonicGram(bases, doubled_sums), math.prod(basis.size for basis in bases)
    return DenseGram(gram.block(np.arange(size))) if often and size <= _TABULATED else gram


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianLikelihood(Likelihood):
    """−n log σ − Σ weight · (y − θ)² / 2σ², in terms of sums.

    θ is a series of this `shape`, plus a few other columns. `border` has the sums of each of those
    times every function, theirs included, and `sums` the same for y. σ is the `noise`, or else the
    one hyperparameter.
    """

    shape: tuple[int, ...]
    gram: HarmonicGram | DenseGram
    border: Array
    sums: Array
    squares: float
    n: float
    rate: float  # the weight per unit of the basis' volume, where the data are
    noise: float = 1.0
    hyperparameters: tuple[Hyperparameter, ...] = ()
    name: str = "θ in Gaussian noise"

    def given(self, values: Array) -> Self:
        return replace(self, noise=values[0]) if len(values) else self

    @cached_property
    def curvature(self) -> "GaussianCurvature":
        """F, which is the same at every c."""
        return GaussianCurvature(self)

    def expand(self, c: Array) -> "GaussianCurvature":
        expansion, target = GaussianCurvature(self), self.sums / self.noise**2
        expansion.gradient = target - expansion.product(c[None])[0]
        misfit = self.squares / self.noise**2 - c @ (target + expansion.gradient)
        expansion.value = -self.n * math.log(self.noise) - misfit / 2
        return expansion


class GaussianCurvature:
    """F, minus the Hessian of the log-likelihood."""

    value: float
    gradient: Array

    def __init__(self, likelihood: GaussianLikelihood) -> None:
        self._gram, self._border = likelihood.gram, likelihood.border
        self._modes, self.shape = math.prod(likelihood.shape), likelihood.shape
        self._factor = likelihood.noise**-2
        self.typical_rate = likelihood.rate * self._factor
        others = self._border[:, self._modes :].diagonal()
        self.diagonal = self._factor * np.maximum(np.append(self._gram.diagonal, others), 0)

    def product(self, rows: Array) -> Array:
        """F times each row."""
        border, modes = self._border, self._modes
        series = self._gram.product(rows[:, :modes]) + rows[:, modes:] @ border[:, :modes]
        return self._factor * np.hstack([series, rows @ border.T])

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""
        count, block = int(np.searchsorted(head, self._modes)), np.zeros((len(head), len(head)))
        block[:count, :count] = self._gram.block(head[:count])
        block[count:] = self._border[head[count:] - self._modes][:, head]
        block *= self._factor
        return block
