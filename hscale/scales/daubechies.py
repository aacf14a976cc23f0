"""Daubechies' filters, and exact values of their scaling functions and derivatives."""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from hscale._core.plans import WaveletFilters
from hscale._core.points import StencilTable
from hscale.checks import Array, integer

# The fewest vanishing moments whose scaling function has this many continuous derivatives.
MOMENTS_FOR_DERIVATIVE = (2, 3, 6, 9)


def check_moments(moments: int) -> int:
    """A number of vanishing moments for which there are tables."""
    if not 2 <= integer("moments", moments, 2) <= 10:
        raise ValueError(f"moments must be from 2 to 10, not {moments}")
    return int(moments)


def coarse_size(moments: int) -> int:
    """The number of scaling functions at the first level where the two edges do not meet."""
    return 1 << (2 * moments - 1).bit_length()


@cache
def tables(moments: int) -> dict[str, Array]:
    """The output of tools/wavelet_tables.py."""
    text = files("hscale.scales").joinpath("wavelet_tables.json").read_text()
    return {name: np.array(table) for name, table in json.loads(text)[str(moments)].items()}


@cache
def filters(moments: int, periodic: bool) -> WaveletFilters:
    """The transform's filters, in which the coarse block starts with the constant."""
    table, span = tables(moments), 3 * moments - 1
    low = table["interior"]
    bands = np.array([low, low[::-1] * (-1.0) ** np.arange(1 - moments, moments + 1)])
    # Shifts and samples are counted from where the right end meets the left.
    shifts, samples = np.arange(-moments, moments)[:, None, None], np.arange(-span, span)
    tap = samples - 2 * shifts + moments - 1
    wrapped = bands[[[0], [1]], tap % len(low)] * (tap >= 0) * (tap < len(low))
    seam = wrapped.copy()
    if not periodic:
        left, right = table["edges"].transpose(0, 2, 1, 3)
        seam[:] = 0
        seam[moments:, :, span:], seam[:moments, :, :span] = left, right[::-1, :, ::-1]
    # The inverse's lattice takes all coefficients for interior ones, and stops short of the ends.
    in_lattice = np.where(shifts >= 0, samples >= moments - 1, samples <= -moments)
    seams = np.reshape([seam, seam - wrapped * in_lattice], (2, 4 * moments, -1))
    rotation = _periodic_levels(bands) if periodic else table["rotation"]
    return WaveletFilters(table["lattices"], seams, rotation)


def _periodic_levels(filters: Array) -> Array:
    """The inverse transform of the coarse block's length, where filters wrap more than once."""
    moments = filters.shape[1] // 2
    taps = np.arange(1 - moments, moments + 1)
    matrix = np.ones((1, 1))
    while (half := len(matrix)) < coarse_size(moments):
        shifts = np.arange(half)[:, None]
        bands = np.zeros((2, 2 * half, half))
        for band, values in zip(bands, filters, strict=True):
            np.add.at(band, ((2 * shifts + taps) % (2 * half), shifts), values)
        matrix = np.hstack([bands[0] @ matrix, bands[1]])
    return matrix


@cache
def stencil(moments: int, derivative: int) -> StencilTable:
    """Values of the refinable function whose differences give a derivative of φ.

    Its mask is φ's, divided by ((1 + z) / 2)^derivative. Iterating φ's own matrices, doubled once
    for each derivative, would be the same in theory and is unstable.
    """
    if derivative >= len(MOMENTS_FOR_DERIVATIVE):
        raise ValueError(
            f"derivative of order {derivative} needs more than 10 moments, the most on offer; "
            "use the cosine basis"
        )
    if moments < MOMENTS_FOR_DERIVATIVE[derivative]:
        raise ValueError(
            f"derivative of order {derivative} needs a wavelet with at least "
            f"{MOMENTS_FOR_DERIVATIVE[derivative]} moments, and this one has {moments}"
        )
    mask = np.sqrt(2) * tables(moments)["interior"]
    for _ in range(derivative):
        mask = np.polydiv(mask, [0.5, 0.5])[0]
    size, width = len(mask) - 1, -(-(len(mask) - 1) // 8) * 8
    # Rows are in the order of the grid's nodes, so the function's argument falls along them.
    argument = np.arange(size)[::-1]
    index = 2 * argument[:, None] - argument + np.arange(2)[:, None, None]
    digits = np.zeros((2, width, width))
    digits[:, :size, :size] = np.where((index >= 0) & (index <= size), mask[index % len(mask)], 0)

    system = np.vstack([digits[0, :size, :size] - np.eye(size), np.ones(size)])
    at_zero = np.zeros(width)
    at_zero[:size] = np.linalg.lstsq(system, np.eye(size + 1)[-1])[0]
    at_zero[size - 1] = 0  # the end of the support
    products = digits
    for _ in range(3):
        products = (products[:, None] @ products).reshape(-1, width, width)
    # The edge functions magnify the far tails, which the solve gets right only to 1e-16 in all.
    at_zero = np.linalg.matrix_power(products[0], 4) @ at_zero
    return StencilTable(None, products, np.vstack([products @ at_zero, np.roll(at_zero, 1)]))
