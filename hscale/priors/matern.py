"""The prior of a fit, as a function of its hyperparameters."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.priors import GaussianPrior
from hscale.scales import Scale
from hscale.scales.basis import Basis
from hscale.terms.axes import Axis

# In 1, 2 and 3 dimensions. Where there are no points, exp(θ) walls the posterior in, and a chain
# needs steps in proportion to sigma. Data can still take θ many times this far from its mean.
MOST_SIGMA = (25.0, 8.0, 4.0)
_TREND = 8  # so large that a plain trend needs hardly any series, which would bend it at the edges


@dataclass(frozen=True)
class Hyperprior:
    """Log-normal priors, each as (median, sd of the log), and `alpha` if the user fixed it.

    `sigma` is the standard deviation of θ, and `length` its correlation length as a share of the
    data's range. `excess` is alpha − `least_alpha`, so that draws have that many derivatives.
    """

    sigma: tuple[float, float]
    length: tuple[float, float]
    excess: tuple[float, float]
    least_alpha: float = 1.0
    alpha: float | None = None
    most_sigma: float | None = None
    absent: float = 0.0  # the prior probability that there is no series at all
    noise: tuple[float, float] | None = None  # of a signal's noise, if that is unknown

    def moments(self, d: int) -> tuple[Array, Array]:
        """The means and sds of φ, the logs of sigma, each axis' length, excess and noise."""
        rows = [self.sigma, *[self.length] * d, *([] if self.alpha else [self.excess])]
        medians, sds = np.array(rows + [self.noise] * bool(self.noise)).T
        return np.log(medians), sds


@dataclass(frozen=True)
class PriorSettings:
    """The arguments of a `GaussianPrior`."""

    bases: tuple[Basis, ...]
    alpha: float
    amplitude: float
    lengths: tuple[float, ...]

    def gaussian(self) -> GaussianPrior:
        """The prior itself."""
        length = self.lengths if len(self.lengths) > 1 else self.lengths[0]
        return GaussianPrior(Scale(self.bases), self.alpha, self.amplitude, length)


class MaternPrior:
    """sd_k ∝ (1 + Σ length_i² ω_i² / (2 alpha))^(−(alpha + d/2) / 2), with Σ sd_k² = sigma².

    This is `GaussianPrior` in Matérn's parameters, in which the posterior is closer to Gaussian.

    Parameters
    ----------
    frequencies
        ω for each axis' basis, per unit of the data's range.
    fixed
        Standard deviations of the coefficients that are no part of the series, and otherwise 0. It
        may be longer than the basis on each axis. The constant is one of them.
    effects
        Standard deviations of the covariates' coefficients.
    trends
        Flat indices of coefficients whose standard deviation is a fixed multiple of sigma.
    """

    def __init__(
        self,
        hyperprior: Hyperprior,
        frequencies: Sequence[Array],
        fixed: Array,
        effects: Sequence[float] | Array = (),
        trends: Sequence[int] = (),
    ) -> None:
        self.frequencies, self.d, self._alpha = frequencies, len(frequencies), hyperprior.alpha
        self._least_alpha, self.absent = hyperprior.least_alpha, hyperprior.absent
        self.alternatives = [np.asarray(effects, float)]  # the effects' sds if there is no series
        index = np.indices([len(omega) for omega in frequencies]).reshape(self.d, -1)[:, 1:]
        self.series = np.ravel_multi_index(tuple(index), fixed.shape)
        self._squares = np.array([w[i] ** 2 for w, i in zip(frequencies, index, strict=True)])
        self._fixed, self._trends = np.append(fixed, effects), list(trends)
        self.mean: Array
        self.spread: Array
        self.mean, self.spread = (
            hyperprior.moments(self.d) if index.size else (np.empty(0), np.empty(0))
        )
        self.tops = np.array([max(omega[-1], 1.0) for omega in frequencies])
        self.limits = np.array([self.mean - 8 * self.spread, self.mean + 4 * self.spread])
        if index.size:
            # A prior with a shorter length would be cut off by the basis, not by itself.
            self.limits[0, 1 : self.d + 1] = np.log((2 + self.d) / self.tops)
            self.limits[1, 0] = math.log(hyperprior.most_sigma or MOST_SIGMA[self.d - 1])

    @property
    def series_parameters(self) -> int:
        """How many entries of φ describe the series."""
        return self.d + (1 if self._alpha else 2)

    def with_effects(self, effects: Array) -> "MaternPrior":
        """The same with other standard deviations for the covariates' coefficients."""
        other = copy.copy(self)
        other._fixed = np.append(self._fixed[: len(self._fixed) - len(effects)], effects)
        return other

    def alpha(self, phi: Array) -> float:
        """The regularity."""
        return self._alpha or self._least_alpha + np.exp(phi[self.d + 1])

    def lengths(self, phi: Array) -> Array:
        """The `length` of `GaussianPrior`, per unit of the data's range."""
        return np.exp(phi[1 : self.d + 1]) / math.sqrt(2 * self.alpha(phi))

    def _shape(self, phi: Array) -> tuple[Array, Array, float]:
        """Each axis' term in the bracket, the log of the bracket, and the log amplitude."""
        terms = self.lengths(phi)[:, None] ** 2 * self._squares
        log_bracket = np.log1p(terms.sum(axis=0))
        power, least = self.alpha(phi) + self.d / 2, log_bracket.min()
        log_total = math.log(np.exp(-power * (log_bracket - least)).sum()) - power * least
        return terms, log_bracket, phi[0] - log_total / 2

    def log_amplitude(self, phi: Array) -> float:
        """The log of the `amplitude` of `GaussianPrior`."""
        return self._shape(phi)[2]

    def sd(self, phi: Array) -> Array:
        """Every coefficient's standard deviation."""
        sd = self._fixed.copy()
        if len(phi):
            _, log_bracket, log_amplitude = self._shape(phi)
            log_sd = log_amplitude - (self.alpha(phi) + self.d / 2) / 2 * log_bracket
            sd[self.series] = np.exp(np.maximum(log_sd, phi[0] - 50))
            sd[self._trends] = _TREND * math.exp(phi[0])
        return sd

    def jacobian(self, phi: Array) -> Array:
        """The derivatives of log sd in φ, of shape (len(φ), coefficients)."""
        terms, log_bracket, log_amplitude = self._shape(phi)
        alpha = self.alpha(phi)
        power = alpha + self.d / 2
        slopes = -power * terms * np.exp(-log_bracket)
        if not self._alpha:
            by_alpha = -(log_bracket + slopes.sum(axis=0) / alpha) / 2
            slopes = np.vstack([slopes, math.exp(phi[self.d + 1]) * by_alpha])
        shares = np.exp(2 * (log_amplitude - phi[0]) - power * log_bracket)
        jacobian = np.zeros((len(phi), len(self._fixed)))
        jacobian[0, self.series] = jacobian[0, self._trends] = 1
        jacobian[1 : len(slopes) + 1, self.series] = slopes - (slopes @ shares)[:, None]
        return jacobian

    def with_hyperprior(
        self, phi: Array, gradient: Array, information: Array
    ) -> tuple[Array, Array]:
        """The gradient and information of φ's log posterior, from those of the log evidence."""
        curvature = self.spread**-2
        if gradient[0] < 0:  # a series that finds nothing costs evidence in proportion to sigma²
            own = gradient * (np.arange(len(phi)) <= self.d)
            information = information + 2 * np.outer(own, own) / max(-own[0], np.abs(own).max())
        if not self._alpha:  # the evidence is nearly quadratic in alpha, not in its log excess
            curvature[self.d + 1] += max(-gradient[self.d + 1], 0)
        return gradient - (phi - self.mean) / self.spread**2, information + np.diag(curvature)

    def reach(self, phi: Array, variance: float) -> Array:
        """The frequency on each axis beyond which sd² is below `variance`."""
        power = self.alpha(phi) + self.d / 2
        bracket = math.exp(min((2 * self.log_amplitude(phi) - math.log(variance)) / power, 100))
        return math.sqrt(max(bracket - 1, 0)) / self.lengths(phi)

    def settings(self, phi: Array, axes: Sequence[Axis]) -> PriorSettings | None:
        """The same prior on the unit cube of the axes' bases, or None if there is no series."""
        if not len(phi):
            return None
        bases = tuple(axis.basis for axis in axes)
        shares = [
            w[-1] / max(b.frequencies[-1], 1) for w, b in zip(self.frequencies, bases, strict=True)
        ]
        lengths = tuple(float(length) or 1.0 for length in self.lengths(phi) * shares)
        amplitude = math.exp(min(self.log_amplitude(phi), 700))
        return PriorSettings(bases, float(self.alpha(phi)), amplitude, lengths)
