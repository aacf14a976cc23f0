"""The likelihood of a Poisson process that is known only by its counts in some areas."""

from functools import cached_property

import numpy as np
from scipy import sparse

from hscale._core.cells import CellChains
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.likelihoods.cells import IndirectLikelihood
from hscale.likelihoods.points import PointCurvature
from hscale.likelihoods.protocol import Chains
from hscale.quadrature.tensor import Quadrature


class AreaLikelihood(IndirectLikelihood):
    """Σ counts_i log (A m)_i − Σ m, where m is n exp(θ) times the rule's weight at each node.

    A_ij is the share of node j's weight that lies in area i. Unlike `CellLikelihood`, it has any
    number of axes, and so never tabulates the functions at the nodes.
    """

    def __init__(
        self, quadrature: Quadrature, n: float, matrix: sparse.csr_array, counts: Array
    ) -> None:
        super().__init__(quadrature, False, n, np.zeros(quadrature.size))
        self.matrix, self.transposed, self.counts = matrix, sparse.csr_array(matrix.T), counts
        self.name = f"Poisson counts in {len(counts)} areas, from the intensity exp(θ)"

    def expand(self, c: Array) -> "AreaCurvature":
        return AreaCurvature(self, c)

    def chains(self, root: Root, centre: Array, precision: Array, seeds: Array) -> Chains:
        data = self.n, self.sums, self.matrix, self.counts
        return CellChains(self.quadrature.plan, False, *data, root, centre, precision, seeds)


class AreaCurvature(PointCurvature):
    """F = Σ expected count · the outer product of the functions' means, over the areas."""

    def __init__(self, likelihood: AreaLikelihood, c: Array) -> None:
        super().__init__(likelihood, c)
        self._likelihood, self._flat = likelihood, self.masses.ravel()
        self.expected = np.maximum(likelihood.matrix @ self._flat, 1e-300)
        self.value += float(likelihood.counts @ np.log(self.expected / likelihood.n))
        pulls = likelihood.transposed @ (likelihood.counts / self.expected)
        self.gradient += self.quadrature.moments(pulls * self._flat)

    @cached_property
    def _whitened(self) -> Array:
        """The functions' means in each area, times the root of its expected count."""
        matrix, quadrature = self._likelihood.matrix, self.quadrature
        step, blocks = max(1, 2**20 // len(self._flat)), []
        for first in range(0, len(self.expected), step):
            masses = matrix[first : first + step].toarray() * self._flat
            others = [masses @ x.ravel() for x in quadrature.covariates]
            blocks.append(np.column_stack([quadrature.grid.adjoint(masses), *others]))
        return np.vstack(blocks) / np.sqrt(self.expected)[:, None]

    def product(self, rows: Array) -> Array:
        return rows @ self._whitened.T @ self._whitened

    def skew(self, rows: Array) -> Array:
        means = self._whitened @ rows.T / np.sqrt(self.expected)[:, None]
        pulls = -(self._likelihood.transposed @ (means**2).sum(axis=1))
        step = max(1, 2**20 // len(self._flat))
        for first in range(0, len(rows), step):
            spread = self._likelihood.transposed @ means[:, first : first + step]
            pulls += 2 * np.einsum("ji,ij->j", spread, self._values(rows[first : first + step]))
        return self.quadrature.moments(pulls * self._flat)

    def _diagonal(self) -> Array:
        return np.einsum("ij,ij->j", self._whitened, self._whitened)

    def _block(self, head: Array) -> Array:
        some = self._whitened[:, head]
        return some.T @ some
