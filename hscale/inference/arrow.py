"""The Hessian of a model of groups, and its factor, whose cost is in proportion to their number.

Departures meet each other only through the common coefficients, so the matrix has the shape of an
arrow. Each group's block is eliminated in turn, which leaves a Schur complement on the common ones.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack

from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.hessian import Factor, Hessian
from hscale.likelihoods.groups import GroupCurvature, paired


def posterior_hessian(curvature: Any, sd: Array) -> Hessian:
    """The kind that suits a likelihood's curvature."""
    return (GroupHessian if isinstance(curvature, GroupCurvature) else Hessian)(curvature, sd)


class GroupHessian(Hessian):
    """A head has the same departures of every group, and limits on its size apply to each block."""

    @property
    def blocks(self) -> int:
        return len(self.curvature.members) + 1

    def informed(self, threshold: float, most: int) -> Array:
        information = self.information.reshape(self.blocks, -1)
        chosen = np.zeros(information.shape, bool)
        for rows, limit in ((slice(1), most), (slice(1, None), most // 2)):
            highest = information[rows].max(axis=0)
            best = np.argsort(-highest)[:limit]
            chosen[rows, best[highest[best] > threshold]] = True
        return np.flatnonzero(chosen)

    def factor(self, head: Array) -> "Arrow":
        return Arrow(self, head)


class Arrow(Factor):
    """On the head, W takes z to u_0 = T_0 z_0 and u_g = T_g z_g − B_g u_0, for triangles T."""

    def __init__(self, hessian: Hessian, head: Array) -> None:
        self.hessian, self.scaling = hessian, (1 + hessian.information) ** -0.5
        count = hessian.blocks - 1
        size = len(hessian.sd) // (count + 1)
        own, common = np.unique(head[head >= size] % size), np.unique(head % size)
        self._common, self._own = common, size * np.arange(1, count + 1)[:, None] + own
        self.head = np.append(common, self._own)
        self.exact = np.count_nonzero(hessian.sd[self.head]) == np.count_nonzero(hessian.sd)
        ridge = 1e-14
        while not self._eliminate(np.searchsorted(common, own), ridge):
            self.exact, ridge = False, 100 * ridge
            if ridge > 1:
                raise OverflowError("the posterior's curvature is not finite")

    def _eliminate(self, within: Array, ridge: float) -> bool:
        """Whether the factor could be made. `within` has the departures' places in the head."""
        weights, diagonal = self.hessian.sd * self.scaling, self.scaling**2 + ridge
        shared, schur = weights[self._common], np.diag(diagonal[self._common])
        self._triangles = np.empty((len(self._own), len(within), len(within)))
        self._pulls = np.empty((len(self._own), len(within), len(shared)))
        for g, member in enumerate(self.hessian.curvature.members):
            fisher, own = np.tril(member.block(self._common)), self._own[g]
            fisher += np.tril(fisher, -1).T
            rows = fisher[within] * weights[own, None]
            triangle = _inverse_factor(rows[:, within] * weights[own] + np.diag(diagonal[own]))
            if triangle is None:
                return False
            half = triangle.T @ (rows * shared)
            schur += fisher * np.outer(shared, shared) - half.T @ half
            self._triangles[g], self._pulls[g] = triangle, triangle @ half
        if (triangle := _inverse_factor(schur)) is not None:
            self.triangle = triangle
        return triangle is not None

    def whiten(self, rows: Array, transposed: bool = False) -> Array:
        rows = rows * self.scaling if transposed else rows.copy()
        common, own = rows[:, self._common], rows[:, self._own].transpose(1, 0, 2)
        if transposed:
            common = (common - (own @ self._pulls).sum(axis=0)) @ self.triangle
            own = own @ self._triangles
        else:
            common = common @ self.triangle.T
            own = own @ self._triangles.mT - common @ self._pulls.mT
        rows[:, self._common], rows[:, self._own] = common, own.transpose(1, 0, 2)
        return rows if transposed else rows * self.scaling

    def solve(self, rows: Array) -> Array:
        return self.whiten(self.whiten(rows, transposed=True))

    @property
    def log_determinant(self) -> float:
        diagonals = self.triangle.diagonal(), self._triangles.diagonal(0, 1, 2), self.scaling
        return -2 * float(sum(np.log(values).sum() for values in diagonals))

    @property
    def variances(self) -> Array:
        variances, shared = self.scaling**2, self._pulls @ self.triangle
        variances[self._common] *= np.vecdot(self.triangle, self.triangle)
        variances[self._own] *= sum(np.vecdot(part, part) for part in (self._triangles, shared))
        return variances

    @property
    def rows(self) -> Array:
        """The groups share rows, since F never asks for the covariance between two of them."""
        count = len(self._common)
        z = np.zeros((count + self._own.shape[1], len(self.scaling)))
        z[np.arange(count), self._common] = z[np.arange(count, len(z)), self._own] = 1
        return self.whiten(z)

    def root(self, batched: bool) -> Callable[[], list[Root]]:  # type: ignore[override]
        """For each group, the map from (z_g, z_0) to its departures and the common coefficients."""
        diagonals = paired(self.hessian.sd * self.scaling, len(self._own))
        own = self._own[0] - len(self.scaling) // self.hessian.blocks
        head = np.append(own, diagonals.shape[1] // 2 + self._common)
        below = np.pad(self.triangle, [(0, 0), (len(own), 0)])
        return lambda: [
            Root(diagonal, batched, head, np.block([[triangle, -pull @ self.triangle], [below]]))
            for diagonal, triangle, pull in zip(
                diagonals, self._triangles, self._pulls, strict=True
            )
        ]


def _inverse_factor(matrix: Array) -> Array | None:
    """The upper triangle T for which T Tᵀ is the inverse, if the matrix is positive definite."""
    if not len(matrix):
        return matrix
    upper, failed = lapack.dpotrf(matrix)
    return None if failed else lapack.dtrtri(upper)[0]
