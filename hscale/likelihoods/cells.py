"""The likelihood of values that are known only to lie in cells, beside any exact ones."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from hscale._core.cells import CellChains
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.likelihoods.points import PointCurvature, PointLikelihood
from hscale.likelihoods.protocol import Chains, NodalLikelihood
from hscale.quadrature.tensor import Quadrature


class IndirectLikelihood(PointLikelihood):
    """One that has more to it than exact points, and so has none of their closed forms."""

    values = NodalLikelihood.values
    flat = cached_property(NodalLikelihood.flat.fget)  # type: ignore[attr-defined]


class CellLikelihood(IndirectLikelihood):
    """sums · c + Σ counts_i log (A exp(θ))_i − n log ∫ exp(θ), on one axis.

    A_ij is the chance that a value at node j is recorded as i, and n counts all the values. This is
    not log-concave, but the sampler's Metropolis test needs no more than an approximate curvature.
    """

    def __init__(
        self, quadrature: Quadrature, n: float, sums: Array, matrix: sparse.csr_array, counts: Array
    ) -> None:
        super().__init__(quadrature, True, n, sums)
        self.matrix, self.counts = matrix, counts
        self.unlisted = np.maximum(1 - matrix.sum(axis=0), 0)  # the chance of any other record
        self.table = quadrature.axes[0].rows(np.arange(quadrature.size))
        self.name = "independent values with density ∝ exp(θ), each known to within its cell"

    def expand(self, c: Array) -> "CellCurvature":
        return CellCurvature(self, c)

    def chains(self, root: Root, centre: Array, precision: Array, seeds: Array) -> Chains:
        data = self.n, self.sums, self.matrix, self.counts
        return CellChains(self.quadrature.plan, True, *data, root, centre, precision, seeds)


class RecordCurvature(PointCurvature):
    """F = Σ weight · row rowᵀ, over some `_records`."""

    @property
    @abstractmethod
    def _records(self) -> tuple[Array, Array]:
        """The rows and their weights."""

    def product(self, rows: Array) -> Array:
        functions, expected = self._records
        return (rows @ functions.T * expected) @ functions

    def skew(self, rows: Array) -> Array:
        functions, expected = self._records
        return (expected * ((rows @ functions.T) ** 2).sum(axis=0)) @ functions

    def _diagonal(self) -> Array:
        functions, expected = self._records
        return expected @ functions**2

    def _block(self, head: Array) -> Array:
        functions, expected = self._records
        weighted = functions[:, head] * np.sqrt(expected)[:, None]
        return weighted.T @ weighted


class CellCurvature(RecordCurvature):
    """F is n times the covariance of what is recorded of the functions: their means in cells."""

    def __init__(self, likelihood: CellLikelihood, c: Array) -> None:
        super().__init__(likelihood, c)
        self._likelihood, counts = likelihood, likelihood.counts
        self._expected = np.maximum(likelihood.matrix @ self.masses, 1e-300)
        self.value += counts @ (np.log(self._expected / self.count) + self.log_mass)
        pulls = (counts / self._expected) @ likelihood.matrix
        self.gradient += likelihood.table @ (pulls * self.masses)

    @cached_property
    def _records(self) -> tuple[Array, Array]:
        """The centred functions at each node and over each cell, and the expected counts."""
        likelihood = self._likelihood
        means = likelihood.matrix @ (likelihood.table * self.masses).T / self._expected[:, None]
        functions = np.vstack([likelihood.table.T, means]) - self.mean
        return functions, np.append(self.masses * likelihood.unlisted, self._expected)
