"""A function observed in Gaussian noise: the white-noise model on a real design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.quadrature.tensor import Quadrature
from hscale.scales.harmonic import HarmonicBasis

_TABULATED = 1500  # functions up to which the Gram matrix is kept whole


class HarmonicGram:
    """Σ weight · e_k e_l over scattered points, applied by fast transforms.

    A product of two waves is a sum of waves of up to twice the frequency. So signed masses on an
    even grid that match the weights' sums that far give exactly the same matrix.
    """

    def __init__(self, bases: Sequence[HarmonicBasis], doubled_sums: Array) -> None:
        rules = [
            (basis.uniform(size), size)
            for basis, size in zip(bases, doubled_sums.shape, strict=True)
        ]
        self._quadrature = Quadrature([rule for rule, _ in rules])
        doubled = Quadrature(
            [type(b)(size).uniform(size) for b, (_, size) in zip(bases, rules, strict=True)]
        )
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


def harmonic_gram(bases: Sequence[HarmonicBasis], doubled_sums: Array) -> HarmonicGram | DenseGram:
    """Whichever form is quicker."""
    gram, size = HarmonicGram(bases, doubled_sums), math.prod(basis.size for basis in bases)
    return DenseGram(gram.block(np.arange(size))) if size <= _TABULATED else gram


@dataclass(frozen=True, eq=False)
class Regression:
    """The log-likelihood −n log σ − Σ weight · (y − f)² / 2σ², in terms of sums.

    f is a series of this `shape`, plus a few other columns. `border` has the sums of each of those
    times every function, theirs included, and `sums` the same for y.
    """

    shape: tuple[int, ...]
    gram: HarmonicGram | DenseGram
    border: Array
    sums: Array
    squares: float
    n: float
    rate: float  # the weight per unit of the basis' volume, where the data are


class Precision:
    """F, minus the Hessian of a regression's log-likelihood, at one σ."""

    def __init__(self, regression: Regression, noise: float) -> None:
        self._regression, self._factor = regression, noise**-2
        self._modes, self.shape = math.prod(regression.shape), regression.shape
        self.typical_rate = regression.rate * self._factor
        others = regression.border[:, self._modes :].diagonal()
        self.diagonal = self._factor * np.maximum(np.append(regression.gram.diagonal, others), 0)

    def product(self, rows: Array) -> Array:
        """F times each row."""
        border, modes = self._regression.border, self._modes
        series = (
            self._regression.gram.product(rows[:, :modes]) + rows[:, modes:] @ border[:, :modes]
        )
        return self._factor * np.hstack([series, rows @ border.T])

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""
        count, block = int(np.searchsorted(head, self._modes)), np.zeros((len(head), len(head)))
        block[:count, :count] = self._regression.gram.block(head[:count])
        block[count:] = self._regression.border[head[count:] - self._modes][:, head]
        block *= self._factor
        return block
