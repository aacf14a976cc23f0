"""A likelihood on products of Fourier functions, as one on plane waves at any angle."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from hscale.checks import Array
from hscale.likelihoods.nodal import NodalCurvature
from hscale.likelihoods.protocol import NodalLikelihood


def plane_waves(sizes: Sequence[int], shape: Sequence[int], size: int) -> sparse.csr_array:
    """The orthogonal matrix that takes coefficients of plane waves to those of products.

    The first two of the axes in `shape` start with Fourier bases of these `sizes`, and there are
    `size` coefficients in all. cos a cos b gives its place to cos(a + b), sin a cos b to
    sin(a + b), sin a sin b to cos(a − b), and cos a sin b to −sin(a − b).
    """
    i, j, *rest = np.indices(shape).reshape(len(shape), -1)
    (own,) = np.nonzero((i > 0) & (i < sizes[0]) & (j > 0) & (j < sizes[1]))
    i, j, rest = i[own], j[own], [k[own] for k in rest]
    partner = np.ravel_multi_index([i + 2 * (i % 2) - 1, j + 2 * (j % 2) - 1, *rest], shape)
    diagonal = np.ones(size)
    diagonal[own] = math.sqrt(0.5)
    signs = np.where(i % 2, -1, 1) * math.sqrt(0.5)
    crossed = sparse.csr_array((signs, (partner, own)), (size, size))
    return sparse.csr_array(sparse.diags_array(diagonal) + crossed)


class MixedLikelihood(NodalLikelihood):
    """An `inner` likelihood at mixing · c, for an orthogonal matrix that leaves the level alone."""

    integrates = True

    def __init__(self, inner: Any, mixing: sparse.csr_array) -> None:
        self.inner, self.mixing, self.unmixing = inner, mixing, sparse.csr_array(mixing.T)
        self.quadrature, self.name = inner.quadrature, inner.name

    def mixed(self, rows: Array) -> Array:
        """The inner likelihood's coefficients, for each row."""
        return np.ascontiguousarray((self.mixing @ rows.T).T)

    @property
    def flat(self) -> tuple[Array, float]:
        return self.inner.flat

    def values(self, rows: Array) -> Array:
        return self.inner.values(self.mixed(rows))

    def rule_error(self, finer: Self, rows: Array) -> float:
        return self.inner.rule_error(finer.inner, self.mixed(rows))

    def expand(self, c: Array) -> "MixedCurvature":
        return MixedCurvature(self, self.inner.expand(self.mixing @ c))


class MixedCurvature(NodalCurvature):
    """F is mixingᵀ F mixing, in the inner likelihood's F."""

    def __init__(self, likelihood: MixedLikelihood, inner: Any) -> None:
        self._likelihood, self.inner, self.quadrature = likelihood, inner, inner.quadrature
        self.value, self.gradient = inner.value, likelihood.unmixing @ inner.gradient

    def _unmixed(self, rows: Array) -> Array:
        return np.ascontiguousarray((self._likelihood.unmixing @ rows.T).T)

    @property
    def masses(self) -> Array:
        return self.inner.masses

    @cached_property
    def typical_rate(self) -> float:
        return self.inner.typical_rate

    def product(self, rows: Array) -> Array:
        return self._unmixed(self.inner.product(self._likelihood.mixed(rows)))

    def skew(self, rows: Array) -> Array:
        return self._unmixed(self.inner.skew(self._likelihood.mixed(rows)))

    def at_nodes(self, nodes: Array) -> Array:
        return self._unmixed(self.inner.at_nodes(nodes))

    def _diagonal(self) -> Array:
        """Without each pair's product, which is small unless the masses have that very wave."""
        return self._likelihood.unmixing.power(2) @ self.inner.diagonal

    def _block(self, head: Array) -> Array:
        rows = self._likelihood.unmixing[head]
        used = np.unique(rows.indices)
        lower, rows = np.tril(self.inner.block(used)), rows[:, used]
        return np.ascontiguousarray(rows @ (rows @ (lower + np.tril(lower, -1).T)).T)
