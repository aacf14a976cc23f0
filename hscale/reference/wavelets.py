"""Wavelet transforms as sparse matrices, and wavelets' values by the cascade algorithm."""

from functools import cache

import numpy as np
from scipy import sparse

from hscale.checks import Array
from hscale.scales.daubechies import coarse_size, tables


@cache
def _level(length: int, moments: int, periodic: bool) -> sparse.csr_array:
    """The orthogonal matrix of one level: its low-pass rows, then its high-pass rows."""
    half, low = length // 2, tables(moments)["interior"]
    taps = np.arange(1 - moments, moments + 1)
    shifts = np.arange(half) if periodic else np.arange(moments, half - moments)
    k, j = np.indices((moments, 3 * moments - 1)).reshape(2, -1)
    entries = []
    for band, interior in enumerate([low, low[::-1] * (-1.0) ** taps]):
        rows, columns = band * half + shifts.repeat(len(taps)), 2 * shifts[:, None] + taps
        entries.append((np.tile(interior, len(shifts)), rows, columns.ravel() % length))
        if not periodic:
            left, right = tables(moments)["edges"][:, band]
            entries.append((left.ravel(), band * half + k, j))
            entries.append((right.ravel(), (band + 1) * half - 1 - k, length - 1 - j))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(length, length))


def _transform(array: Array, moments: int, periodic: bool, d: int | None, inverse: bool) -> Array:
    array = np.asarray(array, float)
    coarse = 1 if periodic else coarse_size(moments)
    rotation = np.eye(1) if periodic else tables(moments)["rotation"]
    for axis in range(-(d or array.ndim), 0):
        moved = np.moveaxis(array, axis, 0)
        x = moved.reshape(len(moved), -1).copy()
        lengths = [2**j for j in range(coarse.bit_length(), len(x).bit_length())]
        if inverse:
            x[:coarse] = rotation @ x[:coarse]
            for length in lengths:
                x[:length] = _level(length, moments, periodic).T @ x[:length]
        else:
            for length in reversed(lengths):
                x[:length] = _level(length, moments, periodic) @ x[:length]
            x[:coarse] = rotation.T @ x[:coarse]
        array = np.moveaxis(x.reshape(moved.shape), 0, axis)
    return array


def wavelet_transform(
    values: Array, moments: int = 8, periodic: bool = False, d: int | None = None
) -> Array:
    """From scaling coefficients to wavelet coefficients, on the last d axes."""
    return _transform(values, moments, periodic, d, False)


def inverse_wavelet_transform(
    c: Array, moments: int = 8, periodic: bool = False, d: int | None = None
) -> Array:
    """From wavelet coefficients to scaling coefficients, on the last d axes."""
    return _transform(c, moments, periodic, d, True)


def _translates(offsets: Array, moments: int, derivative: int) -> Array:
    """φ_s(offset + j − N + 1) for each j, where differences of φ_s give φ's derivative s."""
    mask = np.sqrt(2) * tables(moments)["interior"]
    for _ in range(derivative):
        mask = np.polydiv(mask, [0.5, 0.5])[0]
    size = len(mask) - 1
    padded = np.pad(mask, size)
    j, k = np.indices((size, size))
    zero, one = padded[size + 2 * j - k], padded[size + 2 * j + 1 - k]
    system = np.vstack([zero - np.eye(size), np.ones(size)])
    at_zero = np.linalg.lstsq(system, np.r_[np.zeros(size), 1])[0]
    at_zero[0] = 0  # exactly, because the edge functions magnify the far tails
    values = np.tile(at_zero, (len(offsets), 1))
    for place in range(56, 0, -1):
        digits = np.floor(np.ldexp(offsets, place)) % 2
        values = np.where(digits[:, None], values @ one.T, values @ zero.T)
    return values


def cell_count(size: int, moments: int) -> int:
    """The number of scaling functions at the level that holds the first `size` wavelets."""
    return max(2 ** int(np.ceil(np.log2(size))), coarse_size(moments))


def wavelet_design(x: Array, size: int, moments: int, periodic: bool, derivative: int) -> Array:
    """A derivative of the first `size` functions at each x."""
    cells, n = cell_count(size, moments), moments
    c = inverse_wavelet_transform(np.eye(size, cells), moments, periodic, 1).T
    if periodic:
        extended = c[np.arange(1 - n, cells + n - 1) % cells]
    else:
        left, right = tables(n)["extension"]
        extended = np.vstack([left.T @ c[:n], c[n:-n], (right.T @ c[::-1][:n])[::-1]])
    # x = 1 falls at the start of one more cell, where the last translate is zero.
    differences = np.vstack([np.diff(extended, derivative, axis=0), np.zeros(size)])
    cell, offsets = np.divmod(x * cells, 1)
    values = _translates(offsets, moments, derivative).T[::-1, :, None]
    terms = (value * differences[cell.astype(int) + j] for j, value in enumerate(values))
    return np.asarray(sum(terms)) * cells ** (derivative + 0.5)
