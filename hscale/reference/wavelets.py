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


def scaling_functions(
    x: Array, cells: int, moments: int, periodic: bool, derivative: int = 0
) -> sparse.csr_array:
    """A derivative of each of a level's scaling functions at each x."""
    n = moments
    if periodic:
        extended = sparse.eye_array(cells, format="csr")[np.arange(1 - n, cells + n - 1) % cells]
    else:
        left, right = tables(n)["extension"]
        blocks = [left.T, sparse.eye_array(cells - 2 * n), right.T[::-1, ::-1]]
        extended = sparse.csr_array(sparse.block_diag([sparse.coo_array(b) for b in blocks]))
    for _ in range(derivative):
        extended = extended[1:] - extended[:-1]
    cell, offsets = np.divmod(x * cells, 1)
    distinct, which = np.unique(offsets, return_inverse=True)
    values = _translates(distinct, moments, derivative)[which, ::-1]
    # x = 1 falls at the start of one more cell, where the last translate is zero.
    columns = np.minimum(
        cell.astype(int)[:, None] + np.arange(values.shape[1]), extended.shape[0] - 1
    )
    entries = values.ravel(), columns.ravel(), values.shape[1] * np.arange(len(x) + 1)
    translates = sparse.csr_array(entries, shape=(len(x), extended.shape[0]))
    return translates @ extended * cells ** (derivative + 0.5)


def wavelet_design(x: Array, size: int, moments: int, periodic: bool, derivative: int) -> Array:
    """A derivative of the first `size` functions at each x."""
    cells = cell_count(size, moments)
    c = inverse_wavelet_transform(np.eye(size, cells), moments, periodic, 1).T
    return scaling_functions(x, cells, moments, periodic, derivative) @ c
