"""The posterior's Hessian, and its factor with a dense head."""

import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from hscale._core.roots import Root, scale_block
from hscale.checks import Array

LARGEST_HEAD = 4096


class Hessian:
    """H = I + sd F sd, where F is a likelihood's `Curvature`."""

    def __init__(self, curvature: Any, sd: Array) -> None:
        self.curvature, self.sd = curvature, sd

    @property
    def blocks(self) -> int:
        """Of coefficients, each of which a factor takes by itself."""
        return 1

    def factor(self, head: Array) -> "Factor":
        """One that is exact on these sorted indices."""
        return Factor(self, head)

    def product(self, rows: Array) -> Array:
        """H times each row."""
        return rows + self.sd * self.curvature.product(self.sd * rows)

    @cached_property
    def information(self) -> Array:
        """The diagonal of H − I: each coefficient's precision from the data over the prior's."""
        return self.sd**2 * self.curvature.diagonal

    def count_informed(self, threshold: float) -> int:
        """How many coefficients have this much information where the points are."""
        return int(np.count_nonzero(self.information * self.curvature.concentration > threshold))

    def informed(self, threshold: float, most: int) -> Array:
        """The sorted indices of up to `most` coefficients with the highest information above it."""
        head = np.flatnonzero(self.information > threshold)
        if len(head) > most:
            head = np.sort(head[np.argpartition(-self.information[head], most)[:most]])
        return head


class Factor:
    """An approximation to H that is exact on the `head` coordinates and diagonal on the rest."""

    def __init__(self, hessian: Hessian, head: Array) -> None:
        self.hessian, self.head = hessian, head
        self.exact = len(head) == np.count_nonzero(hessian.sd)
        # Scaling to a unit diagonal keeps the factor accurate over many orders of magnitude.
        self.scaling = (1 + hessian.information) ** -0.5
        weights = (hessian.sd * self.scaling)[head]
        self.upper, ridge = np.zeros((0, 0)), 1e-14
        while len(head):
            block = hessian.curvature.block(head)
            scale_block(block, weights, self.scaling[head] ** 2 + ridge)
            self.upper, failed = lapack.dpotrf(block.T, overwrite_a=True)
            if not failed:
                break
            # Rounding in F can outweigh the prior when the data are very precise.
            self.exact, ridge = False, 100 * ridge
            if ridge > 1:
                raise OverflowError("the posterior's curvature is not finite")

    def rescaled(self, hessian: Hessian) -> "Factor":
        """A quick approximation to a similar Hessian: the same correlations, with its diagonal."""
        factor = copy.copy(self)
        factor.scaling, factor.exact = (1 + hessian.information) ** -0.5, False
        return factor

    def solve(self, rows: Array) -> Array:
        """The inverse times each row."""
        scaled = rows * self.scaling
        if len(self.head) and len(rows) < 4:  # LAPACK's blocking would cost more than it saves
            for row in scaled:
                half = blas.dtrsv(self.upper, row[self.head], trans=1)
                row[self.head] = blas.dtrsv(self.upper, half)
        elif len(self.head):
            scaled[:, self.head] = lapack.dpotrs(self.upper, scaled[:, self.head].T)[0].T
        return scaled * self.scaling

    @property
    def log_determinant(self) -> float:
        """Of the approximation."""
        return 2 * float(np.log(self.upper.diagonal()).sum() - np.log(self.scaling).sum())

    @cached_property
    def triangle(self) -> Array:
        """The inverse of the head's Cholesky factor."""
        return lapack.dtrtri(self.upper)[0] if len(self.head) else self.upper

    @property
    def variances(self) -> Array:
        """The diagonal of the inverse."""
        variances = self.scaling**2
        variances[self.head] *= np.einsum("ij,ij->i", self.triangle, self.triangle)
        return variances

    @property
    def rows(self) -> Array:
        """Rows whose outer products add up to the inverse, on the head."""
        rows = np.zeros((len(self.head), len(self.scaling)))
        rows[:, self.head] = self.triangle.T * self.scaling[self.head]
        return rows

    def whiten(self, rows: Array, transposed: bool = False) -> Array:
        """W, or its transpose, times each row, where W Wᵀ is the inverse."""
        rows = rows * self.scaling if transposed else rows.copy()
        rows[:, self.head] = rows[:, self.head] @ (self.triangle if transposed else self.triangle.T)
        return rows if transposed else rows * self.scaling

    def root(self, batched: bool) -> partial[Root]:
        """sd W for the sampler, still open to a correction of low rank."""
        return partial(Root, self.hessian.sd * self.scaling, batched, self.head, self.triangle)


class Deflated(Factor):
    """A factor that is also exact in up to `rank` directions where the plain one is furthest off.

    It suits an H that is near its diagonal but for a few gaps in the data, such as the margins.
    """

    def __init__(self, hessian: Hessian, head: Array, rank: int) -> None:
        super().__init__(hessian, head)

        def whitened(rows: Array) -> Array:
            return Factor.whiten(self, hessian.product(Factor.whiten(self, rows)), transposed=True)

        basis = np.random.default_rng(0).standard_normal((rank, len(hessian.sd)))
        for _ in range(2):
            basis = basis - whitened(basis)
            for _ in range(2):  # orthonormalise, dropping directions that rounding has lost
                values, vectors = np.linalg.eigh(basis @ basis.T)
                kept = values > 1e-12 * values[-1]
                basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ basis
        values, vectors = np.linalg.eigh(whitened(basis) @ basis.T)
        kept = np.abs(values - 1) > 0.02
        self._values, self._directions = np.maximum(values[kept], 1e-14), vectors.T[kept] @ basis

    def _stretch(self, rows: Array, power: float) -> Array:
        return rows + (rows @ self._directions.T * (self._values**power - 1)) @ self._directions

    def solve(self, rows: Array) -> Array:
        return super().whiten(self._stretch(super().whiten(rows, transposed=True), -1))

    def whiten(self, rows: Array, transposed: bool = False) -> Array:
        if transposed:
            return self._stretch(super().whiten(rows, transposed=True), -0.5)
        return super().whiten(self._stretch(rows, -0.5))

    @property
    def log_determinant(self) -> float:
        return super().log_determinant + float(np.log(self._values).sum())

    @property
    def variances(self) -> Array:
        return super().variances + (1 / self._values - 1) @ super().whiten(self._directions) ** 2
