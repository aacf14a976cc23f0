"""Series priors with any law for their coefficients."""

from typing import Any, Self

import numpy as np

from hscale.checks import Array
from hscale.priors.laws import Density
from hscale.priors.product import Functions, ProductPrior, Profile
from hscale.scales.levels import resolutions
from hscale.scales.scale import Scale


class SeriesPrior(ProductPrior):
    """The prior of the Bernstein–von Mises paper, with coefficients

        c_k = amplitude · a_k^(−(gamma + d/2)) g_k,    g_k independent with the given law,

    where a is `resolutions(scale)`: 2^l at wavelet level l. With a Laplace law on wavelets it is
    the Besov prior of B^(gamma + d)_11.

    Parameters
    ----------
    scale : Scale
    gamma : float or frozen scipy.stats distribution
        The regularity. With a law, the prior is hierarchical.
    law : frozen scipy.stats distribution, optional
        Any continuous one, such as `laplace()`, `cauchy()`, `uniform(-M, 2 * M)` or an instance of
        your own subclass of `rv_continuous`. By default the standard normal. The paper's theorems
        need a uniform law, or a bounded positive density with a finite variance.
    amplitude : float or frozen scipy.stats distribution

    Examples
    --------
    >>> from scipy import stats
    >>> prior = hs.SeriesPrior(hs.WaveletScale(64), gamma=1, law=stats.uniform(-2, 4))
    >>> print(hs.holder_norm(prior.scale, prior.sample(100, rng=0), gamma=1).max().round(2))
    2.0
    """

    ORDER = "gamma"
    density: Density
    gamma: Any
    law: Any

    def __init__(self, scale: Scale, gamma: Any, law: Any = None, amplitude: Any = 1.0) -> None:
        self._set_parameters(scale, gamma=gamma, amplitude=amplitude)
        self._set(_rates=resolutions(scale))
        if not self.laws and self.weights.min() < 1e-100:
            raise ValueError(
                f"gamma={gamma} is too large, or amplitude={amplitude} too small: coefficients "
                "would be below 1e-100"
            )
        self._set_law(law)

    @classmethod
    def from_weights(
        cls, scale: Scale, weights: Profile, law: Any = None, amplitude: Any = 1.0
    ) -> Self:
        """The prior with coefficients amplitude · weights_k g_k; see `GaussianPrior.from_sd`.

        Examples
        --------
        >>> from scipy import stats
        >>> hs.SeriesPrior.from_weights(hs.CosineScale(2), [1, 0.5], stats.uniform(-3, 6)).sd ** 2
        array([3.  , 0.75])
        """
        prior = cls._from_profile("weights", scale, weights, amplitude)
        prior._set_law(law)
        return prior

    def _set_law(self, law: Any) -> None:
        if law is None:
            from scipy.stats import norm

            law = norm()
        self._set(law=law, density=Density(law))

    def __repr__(self) -> str:
        rest = f"law={self.density}" + f", {self._shown('amplitude')}" * (self.amplitude != 1)
        if self.gamma is None:
            return f"SeriesPrior.from_weights({self.scale}, …, {rest})"
        return f"SeriesPrior({self.scale}, {self._shown('gamma')}, {rest})"

    @property
    def sd(self) -> Array:
        """Each coefficient's standard deviation, which is infinite if the law's is."""
        return self.weights * np.where(self.weights > 0, self.density.sd, 0)

    @property
    def bound(self) -> float:
        """The M for which draws have ‖f‖_{γ,∞} ≤ M. It is infinite unless the law is bounded."""
        if self.regularity is None:
            return np.inf
        amplitude = self.laws["amplitude"].high if self.laws else self.amplitude
        return amplitude * max(abs(self.density.low), abs(self.density.high))

    def _rates_of(self, functions: Functions) -> Array:
        return functions.resolutions
