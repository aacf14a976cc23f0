"""Series by their definitions at scattered points, and by SciPy's transforms on grids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft, special

from hscale.checks import Array, Order
from hscale.reference.wavelets import (
    cell_count,
    inverse_wavelet_transform,
    scaling_functions,
    wavelet_design,
    wavelet_transform,
)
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
        kind: Any = _Cosines if isinstance(scale, CosineScale) else _Waves
        kind = _Wavelets if isinstance(scale, WaveletScale) else kind
        self._axes = [kind(scale, *axis) for axis in zip(scale.shape, self.nodes, strict=True)]

    def tables(self) -> list[Array]:
        """Each axis' functions at its nodes."""
        return [design(self.scale, axis, nodes) for axis, nodes in enumerate(self.nodes)]

    def synthesize(self, c: Array) -> Array:
        """Σ_k c_k e_k at every node."""
        # One axis at a time, so that the lines which are all padding are never transformed.
        for axis in range(-self.scale.d, 0):
            c = self._axes[axis].synthesize(np.swapaxes(c, axis, -1)).swapaxes(axis, -1)
        return c

    def adjoint(self, values: Array) -> Array:
        """Σ_j values_j e_k(x_j) over the nodes."""
        for axis in range(-1, -self.scale.d - 1, -1):
            values = self._axes[axis].adjoint(np.swapaxes(values, axis, -1)).swapaxes(axis, -1)
        return values


class _Cosines:
    """Along the last axis, as are the two classes below."""

    def __init__(self, _: Scale, size: int, nodes: Array) -> None:
        self.size, self.cells = size, len(nodes)

    def synthesize(self, c: Array) -> Array:
        return fft.idct(self.cells**0.5 * c, 2, self.cells, norm="ortho", overwrite_x=True)

    def adjoint(self, values: Array) -> Array:
        return self.cells**0.5 * fft.dct(values, 2, norm="ortho")[..., : self.size]


class _Waves:
    def __init__(self, _: Scale, size: int, nodes: Array) -> None:
        self.size, self.cells, harmonics = size, len(nodes), np.arange(size // 2 + 1)
        self.gains = np.where(harmonics, 2**0.5, 1) * np.exp(2j * np.pi * harmonics * nodes[0])
        # The inverse FFT counts each bin twice, unless it is its own mirror.
        self.shares = self.gains * np.where(2 * harmonics % self.cells, 0.5, 1)

    def synthesize(self, c: Array) -> Array:
        spectrum = np.zeros((*c.shape[:-1], len(self.gains)), complex)
        spectrum[..., 0], spectrum.real[..., 1:] = c[..., 0], c[..., 1::2]
        spectrum.imag[..., 1 : (self.size + 1) // 2] = -c[..., 2::2]
        spectrum *= self.shares
        return fft.irfft(spectrum, self.cells, norm="forward", overwrite_x=True)

    def adjoint(self, values: Array) -> Array:
        spectrum = fft.rfft(values)[..., : len(self.gains)] * self.gains.conj()
        c = np.empty((*values.shape[:-1], self.size))
        c[..., 0], c[..., 1::2] = spectrum.real[..., 0], spectrum.real[..., 1:]
        c[..., 2::2] = -spectrum.imag[..., 1 : (self.size + 1) // 2]
        return c


class _Wavelets:
    def __init__(self, scale: WaveletScale, size: int, nodes: Array) -> None:
        self.size, self.options = size, (scale.moments, scale.periodic, 1)
        self.cells = cell_count(size, scale.moments)
        self.matrix = scaling_functions(nodes, self.cells, scale.moments, scale.periodic)

    def synthesize(self, c: Array) -> Array:
        rows = np.pad(c.reshape(-1, self.size), [(0, 0), (0, self.cells - self.size)])
        values = self.matrix @ inverse_wavelet_transform(rows, *self.options).T
        return values.T.reshape(*c.shape[:-1], len(values))

    def adjoint(self, values: Array) -> Array:
        sums = self.matrix.T @ values.reshape(-1, values.shape[-1]).T
        c = wavelet_transform(sums.T, *self.options)[:, : self.size]
        return c.reshape(*values.shape[:-1], self.size)
