"""Series priors with any law for their coefficients."""

from typing import Any

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors.gaussian import check_scale, stack_shape
from hscale.priors.laws import Density
from hscale.scales.levels import resolutions
from hscale.scales.scale import Scale, frozen


class SeriesPrior:
    """The prior of the Bernstein–von Mises paper, with coefficients

        c_k = a_k^(−(gamma + d/2)) g_k,    g_k independent with the given law,

    where a is `resolutions(scale)`: 2^l at wavelet level l. Only `WhiteNoiseModel` takes it.

    Parameters
    ----------
    scale : Scale
    gamma : float
        The regularity.
    law : frozen scipy.stats distribution, optional
        Any continuous one, such as `laplace()`, `t(5)`, `uniform(-M, 2 * M)` or an instance of your
        own subclass of `rv_continuous`. By default the standard normal. The theorems need a uniform
        law, or a bounded positive density with a finite variance.

    Attributes
    ----------
    weights : ndarray
        a^(−(gamma + d/2)), of the scale's shape.

    Examples
    --------
    >>> from scipy import stats
    >>> prior = hs.SeriesPrior(hs.WaveletScale(64), gamma=1, law=stats.uniform(-2, 4))
    >>> print(hs.holder_norm(prior.scale, prior.sample(100, rng=0), gamma=1).max().round(2))
    2.0
    """

    def __init__(self, scale: Scale, gamma: float, law: Any = None) -> None:
        self.scale, self.gamma = check_scale(scale), checks.positive("gamma", gamma)
        self.weights = frozen(resolutions(scale) ** -(self.gamma + scale.d / 2))
        if self.weights.min() < 1e-100:
            raise ValueError(f"gamma={gamma} is too large: coefficients would be below 1e-100")
        if law is None:
            from scipy.stats import norm

            law = norm()
        self.law, self.density = law, Density(law)

    def __repr__(self) -> str:
        return f"SeriesPrior({self.scale}, gamma={self.gamma}, law={self.density})"

    @property
    def sd(self) -> Array:
        """Each coefficient's standard deviation, which is infinite if the law's is."""
        return self.weights * self.density.sd

    @property
    def bound(self) -> float:
        """The M for which draws have ‖f‖_{γ,∞} ≤ M. It is infinite unless the law is bounded."""
        return max(abs(self.density.low), abs(self.density.high))

    def sample(self, size: int | None = None, rng: Seed = None) -> Array:
        """One draw of the coefficients, or a stack of `size`."""
        uniforms = checks.generator(rng).uniform(2**-54, 1, stack_shape(self.scale, size))
        return self.weights * self.density.quantile(uniforms)
