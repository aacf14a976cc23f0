"""Gaussian series priors."""

from collections.abc import Sequence

import numpy as np

from hscale import checks
from hscale.checks import Array, Seed
from hscale.scales.scale import Scale, frozen


def check_scale(scale: Scale) -> Scale:
    """The `scale` argument of a prior or a model."""
    if not isinstance(scale, Scale):
        raise TypeError(f"scale must be a scale, such as hs.CosineScale(64), not {scale!r}")
    return scale


def stack_shape(scale: Scale, size: int | None) -> tuple[int, ...]:
    """The shape of `size` draws from a prior."""
    stack = () if size is None else (checks.integer("size", size, 0),)
    checks.check_memory(sum(stack) * scale.size, f"size={size}", "ask for fewer draws")
    return stack + scale.shape


class GaussianPrior:
    """Independent centred Gaussian coefficients, with standard deviations

        sd_k = amplitude · (1 + length² (λ_k² − 1))^(−(alpha + d/2) / 2).

    The defaults give equation (20) of the contraction paper, whose draws lie in H_s for exactly
    the s below `alpha`. Other values give an equivalent Hilbert scale.

    Parameters
    ----------
    scale : Scale
    alpha : float
        The regularity.
    amplitude : float
        The standard deviation of the constant's coefficient.
    length : float or sequence of float
        A correlation length on the unit cube. With one for each axis, the bracket above is
        1 + Σ length_i² ω_i².

    Attributes
    ----------
    sd : ndarray
        Of the scale's shape.

    Examples
    --------
    >>> hs.GaussianPrior(hs.WaveletScale(4), alpha=1.5).sd.round(4)
    array([1.    , 0.25  , 0.1111, 0.0625])
    """

    def __init__(
        self,
        scale: Scale,
        alpha: float,
        amplitude: float = 1.0,
        length: float | Sequence[float] = 1.0,
    ) -> None:
        self.scale = check_scale(scale)
        self.alpha = checks.positive("alpha", alpha)
        self.amplitude = checks.positive("amplitude", amplitude)
        if np.shape(length) not in [(), (scale.d,)]:
            raise ValueError(f"length must be one number or {scale.d}, not {length}")
        lengths = tuple(checks.positive("length", value) for value in np.ravel(length))
        self.length = lengths if np.ndim(length) else lengths[0]
        bracket = self.bracket(scale.squared_frequencies())
        self.sd = frozen(self.amplitude * bracket ** (-(self.alpha + scale.d / 2) / 2))

    def __repr__(self) -> str:
        return (
            f"GaussianPrior({self.scale}, alpha={self.alpha}, amplitude={self.amplitude}, "
            f"length={self.length})"
        )

    def bracket(self, squared_frequencies: Sequence[Array]) -> Array:
        """1 + Σ length_i² ω_i², at any frequencies: the scale's, or those beyond it."""
        terms = zip(np.broadcast_to(self.length, self.scale.d), squared_frequencies, strict=True)
        with np.errstate(over="ignore"):
            return np.asarray(1 + sum(ell * (ell * omega2) for ell, omega2 in terms))

    def sample(self, size: int | None = None, rng: Seed = None) -> Array:
        """One draw of the coefficients, or a stack of `size`."""
        return self.sd * checks.generator(rng).standard_normal(stack_shape(self.scale, size))
