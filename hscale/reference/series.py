"""Series by their definitions at scattered points, and by SciPy's transforms on grids."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, special

from hscale.checks import Array, Order
from hscale.reference.wavelets import cell_count, wavelet_design
from hscale.scales import CosineScale, FourierScale, Scale, WaveletScale


def design(scale: Scale, axis: int, x: Array, derivative: int = 0) -> Array:
    """A derivative of each of one axis' functions at each x, of shape (len(x), functions)."""
    k = np.arange(scale.shape[axis])
    if isinstance(scale, WaveletScale):
        return wavelet_design(x, len(k), scale.moments, scale.periodic, derivative)
    omega, quarters = np.pi * k, np.full(len(k), derivative)
    if isinstance(scale, FourierScale):
        omega = 2 * np.pi * ((k + 1) // 2)
        quarters[2::2] -= 1
    amplitude = np.where(k, np.sqrt(2), 1) * omega**derivative
    return amplitude * np.cos(np.outer(x, omega) + np.pi / 2 * quarters)


def _designs(scale: Scale, x: Array, derivative: int | Order) -> list[Array]:
    columns = zip(np.reshape(x, (-1, scale.d)).T, np.broadcast_to(derivative, scale.d), strict=True)
    return [design(scale, axis, column, order) for axis, (column, order) in enumerate(columns)]


def evaluate(scale: Scale, c: Array, x: Array, derivative: int | Order = 0) -> Array:
    """Σ_k c_k e_k, or one of its derivatives, at the points x."""
    formula = ("...i,pi->...p", "...ij,pi,pj->...p", "...ijk,pi,pj,pk->...p")[scale.d - 1]
    return np.einsum(formula, c, *_designs(scale, x, derivative), optimize=True)


def statistic(scale: Scale, points: Array) -> Array:
    """Σ_i e_k(x_i) for every k."""
    formula = ("pi->i", "pi,pj->ij", "pi,pj,pk->ijk")[scale.d - 1]
    sums = np.zeros(scale.shape)
    for i in range(0, len(points), 8192):
        sums += np.einsum(formula, *_designs(scale, points[i : i + 8192], 0), optimize=True)
    return sums


def multiply_axes(matrices: Sequence[Array], array: Array) -> Array:
    """Multiply each of the array's last axes by its own (new, old) matrix."""
    for matrix in matrices:
        array = np.tensordot(array, matrix, (-len(matrices), 1))
    return array


def _rule(scale: Scale, size: int, oversampling: int) -> tuple[Array, Array]:
    """Midpoints, or for wavelets the trapezoid rule with Gregory's corrections at any ends."""
    if not isinstance(scale, WaveletScale):
        cells = size * oversampling
        return (np.arange(cells) + 0.5) / cells, np.full(cells, 1 / cells)
    cells = cell_count(size, scale.moments) * oversampling
    weights = np.ones(cells + (not scale.periodic))
    if not scale.periodic:
        order = min(8, len(weights) // 2)
        moments = special.bernoulli(order)[1:] / np.arange(1, order + 1)
        corrections = np.linalg.solve(np.vander(np.arange(order), increasing=True).T, moments)
        weights[:order] += corrections
        weights[-order:] += corrections[::-1]
    return np.arange(len(weights)) / cells, weights / cells


class Transform:
    """The values of a series at the nodes of its scale's quadrature rule, and the transpose."""

    def __init__(self, scale: Scale, oversampling: int = 2) -> None:
        self.scale = scale
        rules = [_rule(scale, size, oversampling) for size in scale.shape]
        self.nodes, self.weights = zip(*rules, strict=True)
        self.grid_shape = tuple(map(len, self.nodes))
        self._cosine = isinstance(scale, CosineScale)
        self._tables = [] if self._cosine else self.tables()
        self._gain = float(np.prod(self.grid_shape)) ** 0.5

    def tables(self) -> list[Array]:
        """Each axis' functions at its nodes."""
        return [design(self.scale, axis, nodes) for axis, nodes in enumerate(self.nodes)]

    def synthesize(self, c: Array) -> Array:
        """Σ_k c_k e_k at every node."""
        if not self._cosine:
            return multiply_axes(self._tables, c)
        values = self._gain * c
        # One axis at a time, so that the lines which are all padding are never transformed.
        for axis in range(-self.scale.d, 0):
            values = fft.idct(values, 2, self.grid_shape[axis], axis, "ortho", overwrite_x=True)
        return values

    def adjoint(self, values: Array) -> Array:
        """Σ_j values_j e_k(x_j) over the nodes."""
        if not self._cosine:
            return multiply_axes([table.T for table in self._tables], values)
        for axis in range(-1, -self.scale.d - 1, -1):
            kept = (..., slice(self.scale.shape[axis])) + (slice(None),) * (-1 - axis)
            values = fft.dct(values, 2, None, axis, "ortho")[kept]
        return self._gain * values
