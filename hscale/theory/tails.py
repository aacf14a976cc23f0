"""Sums over the infinitely many basis functions that a scale leaves out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from hscale.checks import Array
from hscale.quadrature.gauss import gauss_panels
from hscale.scales import Scale
from hscale.scales.harmonic import HarmonicBasis
from hscale.scales.levels import dyadic_resolution
from hscale.scales.wavelet import WaveletBasis
from hscale.tensors import mesh

_SIDES = (4096, 256, 32)  # in each dimension, the box whose functions are listed one by one
OCTAVES = 32  # of frequency beyond that box, after which every summand is a pure power


@dataclass(frozen=True, eq=False)
class Beyond:
    """Nodes that each stand for `counts` of the functions beyond a scale.

    The nearest functions are listed, and the rest are integrated over frequency.
    """

    counts: Array
    octaves: Array  # 0 for a listed function, and from 1 up for the integral
    squared_frequencies: list[Array]
    resolutions: Array

    @cached_property
    def eigenvalues(self) -> Array:
        """λ at each node."""
        return np.sqrt(1 + sum(self.squared_frequencies))

    def sum(self, log_terms: Array) -> float:
        """Σ exp(log_terms) over all those functions, if octaves end up shrinking geometrically."""
        with np.errstate(over="ignore"):
            terms = np.exp(log_terms + np.log(self.counts))
        before, last = (terms[self.octaves == OCTAVES - i].sum() for i in (1, 0))
        if not last < before:
            return float(terms.sum()) if last == 0 else math.inf
        return float(terms.sum() + last * (last / (before - last)))


@lru_cache(maxsize=4)
def beyond(scale: Scale) -> Beyond:
    """The functions that the scale's basis has and its shape leaves out."""
    log2_stretch, weights = gauss_panels(np.arange(OCTAVES + 1.0), 6)
    radial = (2**log2_stretch, weights * math.log(2), np.ceil(log2_stretch))
    basis = scale.bases[0]
    if isinstance(basis, WaveletBasis):
        return _beyond_wavelets(scale, basis, *radial)
    return _beyond_harmonics(scale, *radial)


def _beyond_wavelets(
    scale: Scale, basis: WaveletBasis, stretch: Array, weights: Array, octaves: Array
) -> Beyond:
    """λ^d goes on counting the functions, as in Example 2.2."""
    d = scale.d
    side = max(_SIDES[d - 1], 2 ** math.ceil(math.log2(scale.size) / d))
    listed, far = np.arange(scale.size, side**d), (side * stretch) ** d
    ranks = np.r_[listed + 1, far + 0.5]
    return Beyond(
        np.r_[np.ones(len(listed)), d * far * weights],
        np.r_[np.zeros(len(listed)), octaves],
        [(ranks ** (2 / d) - 1) / d] * d,
        dyadic_resolution(basis, (ranks - 0.5) ** (1 / d)),
    )


def _beyond_harmonics(scale: Scale, stretch: Array, weights: Array, octaves: Array) -> Beyond:
    """Whole frequencies up to a box, and then that box's faces, stretched outwards."""
    d, first = scale.d, scale.bases[0]
    assert isinstance(first, HarmonicBasis)
    sides = [max(size, _SIDES[d - 1]) | 1 for size in scale.shape]  # odd, for whole Fourier pairs
    axes = [replace(first, size=side).harmonics for side in sides]
    outside = np.ones(sides, bool)
    outside[tuple(map(slice, scale.shape))] = False
    listed = np.column_stack([h[i] for h, i in zip(axes, np.nonzero(outside), strict=True)])
    parts = [(listed, np.ones(len(listed)), np.zeros(len(listed)))]

    edges, density = np.array([h[-1] + 0.5 for h in axes]), 2 / first.period
    # An integral from 0 counts the Fourier constant in full, but only half of the cosines'.
    along, shares = gauss_panels(np.array([0, 1.0]), 10)
    if not first.periodic:
        along, shares = np.r_[0, along], np.r_[0.5, shares]
    for face in range(d):
        points = mesh([np.ones(1) if i == face else along for i in range(d)]) * edges
        share = mesh([np.ones(1) if i == face else shares for i in range(d)]).prod(axis=1)
        harmonics = stretch[:, None, None] * points
        lengths = np.where(points > 0, density * stretch[:, None, None] * edges, 1).prod(axis=2)
        counts = weights[:, None] * share * lengths
        parts.append((harmonics.reshape(-1, d), counts.ravel(), np.repeat(octaves, len(points))))
    harmonics, counts, octaves = map(np.concatenate, zip(*parts, strict=True))
    squares = list((2 * np.pi / first.period * harmonics.T) ** 2)
    return Beyond(counts, octaves, squares, np.maximum(harmonics.max(axis=1), 2))
