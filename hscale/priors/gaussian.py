"""Gaussian series priors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.priors.product import Functions, ProductPrior, Profile
from hscale.scales.scale import Scale


class GaussianPrior(ProductPrior):
    """Independent centred Gaussian coefficients, with standard deviations

        sd_k = amplitude · (1 + length² (λ_k² − 1))^(−(alpha + d/2) / 2).

    The defaults give equation (20) of the contraction paper, whose draws lie in H_s for exactly
    the s below `alpha`. Other values give an equivalent Hilbert scale.

    Parameters
    ----------
    scale : Scale
    alpha : float or frozen scipy.stats distribution
        The regularity. With a law, the prior is hierarchical.
    amplitude : float or frozen scipy.stats distribution
        The standard deviation of the constant's coefficient.
    length : float or sequence of float
        A correlation length on the unit cube. With one for each axis, the bracket above is
        1 + Σ length_i² ω_i².

    Examples
    --------
    >>> hs.GaussianPrior(hs.WaveletScale(4), alpha=1.5).sd.round(4)
    array([1.    , 0.25  , 0.1111, 0.0625])
    """

    ORDER = "alpha"
    density = None
    alpha: Any
    length: Any = 1.0

    def __init__(
        self, scale: Scale, alpha: Any, amplitude: Any = 1.0, length: float | Sequence[float] = 1.0
    ) -> None:
        self._set_parameters(scale, alpha=alpha, amplitude=amplitude)
        if np.shape(length) not in [(), (scale.d,)]:
            raise ValueError(f"length must be one number or {scale.d}, not {length}")
        lengths = tuple(checks.positive("length", value) for value in np.ravel(length))
        self._set(length=lengths if np.ndim(length) else lengths[0])
        self._set(_rates=np.sqrt(self.bracket(scale.squared_frequencies())))

    @classmethod
    def from_sd(cls, scale: Scale, sd: Profile, amplitude: Any = 1.0) -> Self:
        """The prior with any standard deviations, times an `amplitude` that may have a law.

        `sd` has the scale's shape, and the prior is zero beyond the scale. Or it is a function of
        the eigenvalues λ, and the prior goes on. A zero fixes its coefficient.

        Examples
        --------
        >>> hs.GaussianPrior.from_sd(hs.WaveletScale(3), lambda k: 2.0**-k).sd
        array([0.5  , 0.25 , 0.125])
        """
        return cls._from_profile("sd", scale, sd, amplitude)

    def __repr__(self) -> str:
        if self.alpha is None:
            return f"GaussianPrior.from_sd({self.scale}, …, {self._shown('amplitude')})"
        shown = ", ".join(map(self._shown, ("alpha", "amplitude", "length")))
        return f"GaussianPrior({self.scale}, {shown})"

    @property
    def sd(self) -> Array:
        """Each coefficient's standard deviation, of the scale's shape."""
        return self.weights

    def bracket(self, squared_frequencies: Sequence[Array]) -> Array:
        """1 + Σ length_i² ω_i², at any frequencies: the scale's, or those beyond it."""
        terms = zip(np.broadcast_to(self.length, self.scale.d), squared_frequencies, strict=True)
        with np.errstate(over="ignore"):
            return np.asarray(1 + sum(ell * (ell * omega2) for ell, omega2 in terms))

    def _rates_of(self, functions: Functions) -> Array:
        return np.sqrt(self.bracket(functions.squared_frequencies))
