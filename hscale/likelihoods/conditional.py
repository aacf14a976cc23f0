"""The likelihood of values on the first axis, given their coordinates on the others."""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from hscale._core.cells import CellChains
from hscale._core.integrals import Expansion
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.likelihoods.nodal import NodalCurvature
from hscale.likelihoods.protocol import Chains, NodalLikelihood
from hscale.quadrature.tensor import Quadrature


class ConditionalLikelihood(NodalLikelihood):
    """sums · c − Σ_j counts_j log ∫ exp θ(z, x_j) dz, over the other axes' nodes x_j."""

    name = "independent values whose density, given x, is ∝ exp θ(·, x)"
    integrates = True

    def __init__(self, quadrature: Quadrature, sums: Array, counts: Array) -> None:
        self.quadrature, self.sums, self.counts = quadrature, sums, counts
        self.tables = [axis.rows(np.arange(axis.plan.modes)) for axis in quadrature.axes]

    def expand(self, c: Array) -> "ConditionalCurvature":
        return ConditionalCurvature(self, c)

    def chains(self, root: Root, centre: Array, precision: Array, seeds: Array) -> Chains:
        """Each integral is the mass of a cell, whose count is negative."""
        (used,) = self.counts.nonzero()
        cells = sparse.eye_array(len(self.counts), format="csr")[used]
        matrix = sparse.hstack([cells] * self.quadrature.grid.nodes[0], format="csr")
        data = 0, self.sums, matrix, -self.counts[used]
        return CellChains(self.quadrature.plan, True, *data, root, centre, precision, seeds)


class ConditionalCurvature(NodalCurvature):
    """F sums each node's count times the covariance of the functions given that node."""

    def __init__(self, likelihood: ConditionalLikelihood, c: Array) -> None:
        self._likelihood, self.quadrature, counts = (
            likelihood,
            likelihood.quadrature,
            likelihood.counts,
        )
        expansion = Expansion(self.quadrature.plan, c)
        shares = expansion.shares().reshape(-1, len(counts))
        totals = shares.sum(axis=0)
        self._chances = shares / np.maximum(totals, 1e-300)
        self.value = -math.inf  # for a trial step so wild that some of the integrals underflow
        if totals.min() > 1e-290:
            self.value = c @ likelihood.sums - counts @ (np.log(totals) + expansion.log_mass)
        self.gradient = likelihood.sums - self.quadrature.moments(self.masses)

    @cached_property
    def masses(self) -> Array:
        return (self._chances * self._likelihood.counts).reshape(self.quadrature.grid.nodes)

    def product(self, rows: Array) -> Array:
        return self.quadrature.grid.adjoint(self._values(rows) * self.masses.ravel())

    def at_nodes(self, nodes: Array) -> Array:
        means = self._means(np.arange(self.quadrature.size), nodes % self._chances.shape[1])
        return super().at_nodes(nodes) - means.T

    def _means(self, functions: Array, given: Array) -> Array:
        """Of these functions, given each of these nodes of the other axes."""
        (first, *tables), (k, *indices) = (
            self._likelihood.tables,
            np.unravel_index(functions, self.shape),
        )
        means = (first @ self._chances[:, given])[k]
        places = np.unravel_index(given, self.quadrature.grid.nodes[1:])
        for table, index, place in zip(tables, indices, places, strict=True):
            means *= table[:, place][index]
        return means

    def _weighted_means(self, functions: Array) -> Array:
        (used,) = self._likelihood.counts.nonzero()
        return self._means(functions, used) * np.sqrt(self._likelihood.counts[used])

    def _values(self, rows: Array) -> Array:
        values = super()._values(rows).reshape(len(rows), *self._chances.shape)
        values -= np.einsum("rzj,zj->rj", values, self._chances)[:, None]
        return values.reshape(len(rows), -1)

    def _moments(self, masses: Array) -> Array:
        columns = masses.reshape(self._chances.shape)
        return super()._moments(columns - self._chances * columns.sum(axis=0))

    def _diagonal(self) -> Array:
        means = self._weighted_means(np.arange(self.quadrature.size))
        return super()._diagonal() - np.vecdot(means, means)

    def _block(self, head: Array) -> Array:
        means = self._weighted_means(head)
        return super()._block(head) - means @ means.T
