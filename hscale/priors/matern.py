"""The prior of a fit's series, as a function of its hyperparameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.defaults import SeriesLaw
from hscale.priors.gaussian import GaussianPrior
from hscale.priors.hyperparameters import Hyperparameter
from hscale.scales import Scale
from hscale.scales.basis import Basis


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
    """sd_k ∝ (1 + Σ length_i² ω_i² / (2 alpha))^(−(alpha + d/2) / 2), with Σ sd_k² = amplitude².

    This is `GaussianPrior` without the constant, and in Matérn's parameters, in which their
    posterior is closer to Gaussian. Methods take their `values`: the amplitude, each axis' length
    and, unless it is fixed, alpha.

    Parameters
    ----------
    law
    frequencies
        ω for each axis' basis, per unit of the data's range.
    alpha
        If the user fixed it.
    prefix
        For the hyperparameters' names, if the model has another series.
    """

    def __init__(
        self,
        law: SeriesLaw,
        frequencies: Sequence[Array],
        alpha: float | None = None,
        prefix: str = "",
    ) -> None:
        self.law, self.frequencies, self.fixed_alpha = law, frequencies, alpha
        self.d = d = len(frequencies)
        self.index = np.indices([len(omega) for omega in frequencies]).reshape(d, -1)[:, 1:]
        self._squares = np.array([w[i] ** 2 for w, i in zip(frequencies, self.index, strict=True)])
        self.tops = np.array([max(omega[-1], 1.0) for omega in frequencies])
        most = law.most_amplitude[d - 1]
        self.amplitude = Hyperparameter(prefix + "amplitude", *law.amplitude, most=most, is_sd=True)
        # A prior with a shorter length would be cut off by the basis, not by itself.
        self.lengths = [
            Hyperparameter(prefix + "length", *law.length, least=(2 + d) / top, axis=axis)
            for axis, top in enumerate(self.tops)
        ]
        learned = Hyperparameter(prefix + "alpha", *law.excess, floor=law.least_alpha)
        self.hyperparameters = (self.amplitude, *self.lengths, *[learned] * (alpha is None))

    def sibling(self, law: SeriesLaw, alpha: float, prefix: str) -> "MaternPrior":
        """A prior for another series on the same functions."""
        return MaternPrior(law, self.frequencies, alpha, prefix)

    def alpha(self, values: Array) -> float:
        """The regularity."""
        return self.fixed_alpha or values[-1]

    def _lengths(self, values: Array) -> Array:
        """The `length` of `GaussianPrior`, per unit of the data's range."""
        return self.axis_lengths(values) / math.sqrt(2 * self.alpha(values))

    def axis_lengths(self, values: Array) -> Array:
        """The correlation length that each axis' basis has to resolve, as a share of its range."""
        return values[1 : self.d + 1]

    def resting(self, values: Array) -> Array:
        """Whether each axis' length is at the least that its basis allows."""
        lengths = values[1 : len(self.lengths) + 1]
        return np.log(lengths) < [length.limits[0] + 0.05 for length in self.lengths]

    def _terms(self, values: Array) -> Array:
        """Each length's term in the bracket."""
        return self._lengths(values)[:, None] ** 2 * self._squares

    def _shape(self, values: Array) -> tuple[Array, Array, float]:
        """The terms in the bracket, the bracket's log, and the log sd at frequency 0."""
        terms = self._terms(values)
        log_bracket = np.log1p(terms.sum(axis=0))
        power, least = self.alpha(values) + self.d / 2, log_bracket.min()
        log_total = math.log(np.exp(-power * (log_bracket - least)).sum()) - power * least
        return terms, log_bracket, math.log(values[0]) - log_total / 2

    def sd(self, values: Array) -> Array:
        """Each coefficient's standard deviation."""
        _, log_bracket, log_peak = self._shape(values)
        log_sd = log_peak - (self.alpha(values) + self.d / 2) / 2 * log_bracket
        return np.exp(np.maximum(log_sd, math.log(values[0]) - 50))

    def jacobian(self, values: Array) -> Array:
        """The derivatives of log sd in φ, of shape (hyperparameters, coefficients)."""
        terms, log_bracket, log_peak = self._shape(values)
        alpha = self.alpha(values)
        power = alpha + self.d / 2
        slopes = -power * self._half_slopes(values, terms) * np.exp(-log_bracket)
        if self.fixed_alpha is None:
            by_alpha = -(log_bracket + slopes[: len(terms)].sum(axis=0) / alpha) / 2
            slopes = np.vstack([slopes, (alpha - self.law.least_alpha) * by_alpha])
        shares = np.exp(2 * (log_peak - math.log(values[0])) - power * log_bracket)
        return np.vstack([np.ones(len(shares)), slopes - (slopes @ shares)[:, None]])

    def _half_slopes(self, values: Array, terms: Array) -> Array:
        """Half the bracket's derivatives in the entries of φ between the amplitude and alpha."""
        return terms

    def stiffness(self, gradient: Array) -> Array:
        """Curvature of the log evidence in φ that its information misses, from its gradient."""
        stiffness = np.zeros((len(gradient),) * 2)
        if gradient[0] < 0:  # a series that finds nothing costs evidence in proportion to its power
            own = gradient * (np.arange(len(gradient)) <= len(self.lengths))
            stiffness += 2 * np.outer(own, own) / np.abs(own).max()
        if self.fixed_alpha is None:  # the evidence is nearly quadratic in alpha, not in its log
            stiffness[-1, -1] += max(-gradient[-1], 0)
        return stiffness

    def reach(self, values: Array, variance: float) -> Array:
        """The frequency on each axis beyond which sd² is below `variance`."""
        power = self.alpha(values) + self.d / 2
        bracket = math.exp(min((2 * self._shape(values)[2] - math.log(variance)) / power, 100))
        return math.sqrt(max(bracket - 1, 0)) / self._lengths(values)

    def settings(self, values: Array, bases: Sequence[Basis]) -> PriorSettings:
        """The same prior on the unit cube of these bases."""
        shares = [
            w[-1] / max(b.frequencies[-1], 1) for w, b in zip(self.frequencies, bases, strict=True)
        ]
        lengths = tuple(float(length) or 1.0 for length in self._lengths(values) * shares)
        peak = math.exp(min(self._shape(values)[2], 700))
        return PriorSettings(tuple(bases), float(self.alpha(values)), peak, lengths)
