"""Orthogonal wavelet transforms of plain arrays."""

from functools import lru_cache

from numpy.typing import ArrayLike

from hscale._core import kernels as core
from hscale._core.plans import WaveletFilters
from hscale.checks import Array
from hscale.scales import daubechies


@lru_cache(maxsize=64, typed=True)
def _filters(moments: int, periodic: bool) -> WaveletFilters:
    return daubechies.filters(daubechies.check_moments(moments), periodic)


def wavelet_transform(
    values: ArrayLike,
    moments: int = 8,
    periodic: bool = False,
    d: int | None = None,
    out: Array | None = None,
) -> Array:
    """From the finest level's scaling coefficients to the coefficients of a `WaveletScale`.

    Each axis of the result has the coarse block, which starts with the constant, and then the
    wavelets from coarse to fine. Scaling coefficients are not samples: `Scale.project` finds the
    coefficients of a function. The wavelets are PyWavelets' `sym<moments>`, but for an even number
    of moments the details have the opposite sign.

    Parameters
    ----------
    values : array_like
        Each transformed axis has a length that is a power of two, and at least 2 · moments.
    moments : int
        Vanishing moments, from 2 to 10.
    periodic : bool
        Use periodised wavelets in place of those corrected at the ends of the interval.
    d : int, optional
        Transform only the last 1, 2 or 3 axes, and take the others as a batch.
    out : ndarray, optional
        It must not share memory with `values`.

    Examples
    --------
    >>> c = hs.kernels.wavelet_transform(np.ones((5, 16)), moments=4, periodic=True, d=1)
    >>> print(c[:, 0].round(12), np.abs(c[:, 1:]).max() < 1e-14)
    [4. 4. 4. 4. 4.] True
    """
    filters = _filters(moments, bool(periodic))
    return core.wavelet_transform(filters, False, "values", values, d, out)


def inverse_wavelet_transform(
    c: ArrayLike,
    moments: int = 8,
    periodic: bool = False,
    d: int | None = None,
    out: Array | None = None,
) -> Array:
    """The inverse of `wavelet_transform`, which is also its transpose."""
    return core.wavelet_transform(_filters(moments, bool(periodic)), True, "c", c, d, out)
