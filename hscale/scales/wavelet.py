"""The wavelet scale of the contraction paper's Example 2.2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np
from scipy import sparse

from hscale._core.kernels import wavelet_transform
from hscale._core.plans import GridPlan, MatrixPlan
from hscale._core.points import Lattice
from hscale.checks import Array
from hscale.quadrature.gauss import gregory_weights
from hscale.quadrature.nodal import NodalBasis
from hscale.scales import daubechies
from hscale.scales.basis import Basis, LatticeAxis
from hscale.scales.scale import Scale, as_shape, frozen

_COMB = 64  # shifts, over half of which no two scaling functions meet
_PATTERN = 128  # cells in which the ends of the widest wavelet leave a middle that repeats


@dataclass(frozen=True)
class WaveletBasis(Basis):
    """A coarse block that starts with the Legendre polynomials, then wavelets level by level."""

    moments: int = 8
    periodised: bool = False

    @property
    def periodic(self) -> bool:
        return self.periodised

    @property
    def cells(self) -> int:
        """The number of scaling functions at the first level that spans the whole basis."""
        return max(1 << (self.size - 1).bit_length(), daubechies.coarse_size(self.moments))

    @property
    def frequencies(self) -> Array:
        index = np.arange(self.size)
        level = np.frexp(index)[1] - 1
        graded = 2 if self.periodic else daubechies.coarse_size(self.moments)
        return np.pi * np.where(index < graded, index, 1.5 * 2.0**level - 1)

    def design(self, x: Array, derivative: int = 0) -> Array:
        axis = self.lattice(derivative, 1)
        first, weights = Lattice([(axis.table, axis.cells)]).weights(x)
        rows = np.zeros((len(x), axis.plan.nodes))
        np.put_along_axis(rows, first[:, None] + np.arange(axis.table.width), weights, axis=1)
        return GridPlan([axis.plan]).adjoint(rows)

    def quadrature(self, oversampling: int) -> NodalBasis:
        return _quadrature(self, oversampling)

    def quadrature_plan(self, oversampling: int) -> MatrixPlan:
        """Evenly spaced nodes, where the series is exact: scaling coefficients are not samples."""
        short = replace(self, size=min(self.cells, _PATTERN))
        steps, taps = oversampling * short.cells, 2 * self.moments - 1
        table = daubechies.stencil(self.moments, 0)
        nodes = np.arange(steps + (not self.periodic)) / steps
        first, values = Lattice([(table, short.cells)]).weights(nodes)
        columns = first[:, None] + np.arange(taps)
        sampling = sparse.csr_array(
            (values[:, :taps].ravel(), columns.ravel(), taps * np.arange(len(nodes) + 1))
        )
        matrix = sampling @ short.translates(0) * (self.cells / short.cells) ** 0.5
        filters = daubechies.filters(self.moments, self.periodic)
        return MatrixPlan(matrix.tocoo(), filters, self.size, self.cells)

    def lattice(self, derivative: int, refinement: int) -> LatticeAxis:
        return _lattice(self, derivative)

    def projection(self, d: int) -> NodalBasis:
        return self.quadrature(min(64, max(4, (2**18, 2**11, 2**8)[d - 1] // self.cells)))

    def translates(self, derivative: int) -> sparse.csr_array:
        """From scaling coefficients to the weights of the translates in `daubechies.stencil`."""
        cells, n = self.cells, self.moments
        if self.periodic:
            index = np.arange(1 - n, cells + n - 1) % cells
            extended = sparse.eye_array(cells, format="csr")[index]
        else:
            left, right = daubechies.tables(n)["extension"]
            blocks = [left.T, sparse.eye_array(cells - 2 * n), right.T[::-1, ::-1]]
            extended = sparse.csr_array(sparse.block_diag(blocks))
        for _ in range(derivative):
            extended = extended[1:] - extended[:-1]
        return extended * cells ** (derivative + 0.5)

    def plan(self, matrix: sparse.csr_array, nodes: int) -> MatrixPlan:
        """The inverse transform, followed by a matrix with at most `nodes` rows."""
        entries = matrix.tocoo(copy=True)
        entries.resize(nodes, self.cells)
        return MatrixPlan(entries, daubechies.filters(self.moments, self.periodic), self.size)


@lru_cache(maxsize=16)
def _lattice(basis: WaveletBasis, derivative: int) -> LatticeAxis:
    table = daubechies.stencil(basis.moments, derivative)
    plan = basis.plan(basis.translates(derivative), basis.cells + table.width - 1)
    return LatticeAxis(plan, table, basis.cells)


@lru_cache(maxsize=16)
def _quadrature(basis: WaveletBasis, oversampling: int) -> NodalBasis:
    steps = oversampling * basis.cells
    nodes = np.arange(steps + (not basis.periodic)) / steps
    weights = np.ones(steps) if basis.periodic else gregory_weights(steps + 1, midpoints=False)
    gram = partial(_gram, basis, oversampling)
    return NodalBasis(
        basis.quadrature_plan(oversampling), nodes, np.log(weights / steps), gram=gram, local=True
    )


def _gram(basis: WaveletBasis, oversampling: int, masses: Array, head: Array) -> Array:
    """Among a level's scaling functions the matrix is banded, so a few combs of them reveal it."""
    grid = GridPlan([replace(basis, size=basis.cells).quadrature_plan(oversampling)])
    filters = daubechies.filters(basis.moments, basis.periodic)
    index = np.arange(replace(basis, size=int(head[-1]) + 1).cells)
    banded, c = np.zeros((len(index), len(index))), np.zeros((1, basis.cells))
    for first in range(_COMB):
        comb = 1.0 * (index % _COMB == first)
        c[0, : len(index)] = wavelet_transform(filters, False, "comb", comb, 1, None)
        image = grid.adjoint(grid.synthesize(c) * masses)[0, : len(index)]
        nearest = (index + (first - index + _COMB // 2) % _COMB - _COMB // 2) % len(index)
        banded[index, nearest] = wavelet_transform(filters, True, "image", image, 1, None)
    return wavelet_transform(filters, False, "matrix", banded, 2, None)[np.ix_(head, head)]


class WaveletScale(Scale):
    """Tensor products of boundary-corrected symlets, Daubechies' least asymmetric wavelets.

    On each axis the first `moments` functions are the Legendre polynomials. The rest of the coarse
    block follows, and then the wavelets, by level and from left to right. In one dimension the
    eigenvalues are 1, 2, 3, …. In d dimensions λ^d is a function's rank by frequency, and ties
    share their mean rank.

    Parameters
    ----------
    shape : int or sequence of int
        The number of functions on each of one to three axes. Powers of two give whole levels.
    moments : int
        Vanishing moments, from 2 to 10. Derivatives of order 1, 2 and 3 need 3, 6 and 9.
    periodic : bool
        Use periodised wavelets, on the torus.

    Examples
    --------
    >>> scale = hs.WaveletScale(32)
    >>> cubic = scale.project(lambda x: x**3)
    >>> print(scale.evaluate(cubic, 1.0, derivative=2).round(6))
    6.0
    """

    def __init__(self, shape: int | Sequence[int], moments: int = 8, periodic: bool = False):
        self.moments, self.periodic = daubechies.check_moments(moments), bool(periodic)
        sizes = as_shape(shape)
        super().__init__([WaveletBasis(size, self.moments, self.periodic) for size in sizes])

    @cached_property
    def eigenvalues(self) -> Array:
        """λ_k, of the scale's shape."""
        if self.d == 1:
            return frozen(np.arange(1.0, self.size + 1))
        whole = np.round(self._frequency_squared() / np.pi**2)
        _, tie, ties = np.unique(whole, return_inverse=True, return_counts=True)
        ranks = np.cumsum(ties) - (ties - 1) / 2
        return frozen(ranks[tie].reshape(self.shape) ** (1 / self.d))

    def squared_frequencies(self) -> list[Array]:
        excess = (self.eigenvalues**2 - 1) / np.maximum(self._frequency_squared(), 1)
        return [excess * share for share in super().squared_frequencies()]

    def _frequency_squared(self) -> Array:
        return np.asarray(sum(super().squared_frequencies()))

    def __repr__(self) -> str:
        periodic = ", periodic=True" if self.periodic else ""
        return f"WaveletScale({self.shape}, moments={self.moments}{periodic})"
