"""Resolution levels, and the norms that the Bernstein–von Mises paper builds on them."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.scales import daubechies
from hscale.scales.basis import Basis
from hscale.scales.harmonic import HarmonicBasis
from hscale.scales.scale import Scale
from hscale.scales.wavelet import WaveletBasis


def dyadic_resolution(basis: WaveletBasis, index: Array) -> Array:
    """2^l for the wavelet of level l at this index. The coarse block counts as the level below."""
    coarse = 2 if basis.periodic else daubechies.coarse_size(basis.moments) / 2
    return np.maximum(2.0 ** (np.frexp(index)[1] - 1), coarse)


def _axis_resolutions(basis: Basis) -> Array:
    if isinstance(basis, WaveletBasis):
        return dyadic_resolution(basis, np.arange(basis.size))
    assert isinstance(basis, HarmonicBasis)
    return np.maximum(basis.harmonics, 2.0)


def resolutions(scale: Scale) -> Array:
    """The paper's a_l for each function: 2^l at wavelet level l, and l at frequency l.

    It is never below 2. In more than one dimension it is the largest over the axes.

    Examples
    --------
    >>> hs.resolutions(hs.WaveletScale(10, periodic=True))
    array([2., 2., 2., 2., 4., 4., 4., 4., 8., 8.])
    """
    checks.instance("scale", scale, Scale)
    return reduce(np.maximum, np.ix_(*[_axis_resolutions(basis) for basis in scale.bases]))


def log_sobolev_weights(scale: Scale, s: float, delta: float) -> Array:
    """a^s (log a)^(−delta), flattened: what multiplies each coefficient in the norm."""
    a, s, delta = resolutions(scale).ravel(), checks.real("s", s), checks.real("delta", delta)
    with np.errstate(over="ignore", invalid="ignore"):
        logs = s * np.log(a) - delta * np.log(np.log(a))
    if not np.abs(logs).max() <= 300:
        raise OverflowError(f"the norm of order {s} with delta={delta} overflows on this scale")
    return np.exp(logs)


def white_noise_weights(scale: Scale, delta: float) -> Array:
    """The weights of H, the space of order −d/2 in which white noise lives if delta > 1/2."""
    if checks.real("delta", delta) <= 0.5:
        raise ValueError(f"delta must exceed 1/2, or white noise has no finite norm, not {delta}")
    return log_sobolev_weights(scale, -scale.d / 2, delta)


def log_sobolev_norm(scale: Scale, c: ArrayLike, s: float, delta: float = 1.0) -> Array:
    """The logarithmic Sobolev norm ‖f‖_{s,2,δ} = (Σ a^2s (log a)^(−2δ) c²)^½.

    `a` is `resolutions(scale)`, and `c` may be a stack. The space H has s = −d/2 and δ > 1/2.

    Examples
    --------
    >>> print(hs.log_sobolev_norm(hs.CosineScale(5), [0, 0, 0, 0, 1], s=-0.5).round(4))
    0.3607
    """
    weights = log_sobolev_weights(scale, s, delta)
    rows, stack = scale.rows(c)
    return scale.norm((checks.moderate("c", rows) * weights).reshape(stack + scale.shape))


def holder_norm(scale: Scale, c: ArrayLike, gamma: float) -> Array:
    """The Hölder norm ‖f‖_{γ,∞} = max a^(γ + d/2) |c|, of one series or a stack.

    On wavelets that are smoother than γ it is equivalent to the classical Hölder–Zygmund norm.

    Examples
    --------
    >>> print(hs.holder_norm(hs.CosineScale(5), [1, 0, 0, 0, 1], gamma=1.5).round(4))
    16.0
    """
    checks.instance("scale", scale, Scale)
    weights = log_sobolev_weights(scale, checks.positive("gamma", gamma) + scale.d / 2, 0)
    rows, stack = scale.rows(c)
    with np.errstate(over="ignore"):
        return (np.abs(rows) * weights).max(axis=1).reshape(stack)[()]
