"""The shape of the noise: normal, skewed or Student's, with a share of outliers."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from hscale import defaults
from hscale.checks import Array

_OUTLIER_DEGREES = 3.0
_FARTHEST = 1e100  # whose square is still a float


def _log_student(squares: Array, degrees: float) -> Array:
    if math.isinf(degrees):
        return -(squares + math.log(2 * math.pi)) / 2
    constant = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)
    constant -= math.log(math.pi * degrees) / 2
    return constant - (degrees + 1) / 2 * np.log1p(squares / degrees)


@cache
def _normal_rule() -> tuple[Array, Array]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    return nodes, weights / weights.sum()


def _student_weights(squares: Array, degrees: float) -> Array:
    return np.ones_like(squares) if math.isinf(degrees) else (degrees + 1) / (degrees + squares)


@dataclass(frozen=True)
class NoiseLaw:
    """(1 − outliers) · t(degrees) + outliers · breadth · t(3). Infinite degrees give the normal.

    A normal Z may be bent to sinh((asinh Z + skew) / power), and standardised again. That keeps
    the signal the mean of y, so it changes predictions but gives the rows no weights.
    """

    degrees: float = math.inf
    outliers: float = 0.0
    breadth: float = defaults.OUTLIER_BREADTH
    skew: float = 0.0
    power: float = 1.0

    @property
    def is_bent(self) -> bool:
        """Whether it is skewed, or its tails have another power."""
        return bool(self.skew) or self.power != 1

    @property
    def is_normal(self) -> bool:
        """Whether it is just the standard normal."""
        return math.isinf(self.degrees) and not self.outliers and not self.is_bent

    def _bent(self, normals: Array) -> Array:
        return np.sinh((np.arcsinh(normals) + self.skew) / self.power)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        nodes, weights = _normal_rule()
        mean = float(weights @ (values := self._bent(nodes)))
        return mean, math.sqrt(weights @ (values - mean) ** 2)

    def _log_core(self, z: Array) -> Array:
        if not self.is_bent:
            return _log_student(z * z, self.degrees)
        mean, sd = self._moments
        x = mean + sd * np.clip(z, -1e20, 1e20)
        angle = self.power * np.arcsinh(x) - self.skew
        slope = sd * self.power * np.cosh(angle) / np.hypot(1, x)
        return _log_student(np.sinh(angle) ** 2, math.inf) + np.log(slope)

    @property
    def sd(self) -> float:
        """Without the outliers."""
        return 1 / math.sqrt(1 - 2 / self.degrees)

    @property
    def log_odds(self) -> float:
        """Its prior's, against the normal."""
        heavy = defaults.STUDENT_LOG_ODDS * math.isfinite(self.degrees)
        shape = heavy + defaults.SKEW_LOG_ODDS * self.is_bent
        return shape + defaults.OUTLIER_LOG_ODDS * bool(self.outliers)

    def parts(self, z: Array) -> tuple[Array, Array]:
        """The log density, and the probability of an outlier."""
        squares = (z := np.clip(z, -_FARTHEST, _FARTHEST)) ** 2
        usual = self._log_core(z) + math.log1p(-self.outliers)
        if not self.outliers:
            return usual, np.zeros_like(usual)
        wild = _log_student(squares / self.breadth**2, _OUTLIER_DEGREES)
        wild += math.log(self.outliers / self.breadth)
        total = np.logaddexp(usual, wild)
        return total, np.exp(wild - total)

    def weights(self, z: Array) -> Array:
        """The expected precision of each residual, which is the law's score over it."""
        squares, wild = np.minimum(np.abs(z), _FARTHEST) ** 2, self.parts(z)[1]
        theirs = _student_weights(squares / self.breadth**2, _OUTLIER_DEGREES) / self.breadth**2
        return (1 - wild) * _student_weights(squares, self.degrees) + wild * theirs

    def worth(self, z: Array, masses: Array) -> float:
        """What a row is worth, if least squares under `weights` is to have the right variance.

        That is the sandwich E[ψ²] / E[ψ′]² for the score ψ, against the weighted mean square.
        """
        score, above, below = ((z + h) * self.weights(z + h) for h in (0, 0.25, -0.25))
        slope, square = masses @ (above - below) / 0.5, masses @ score**2
        claimed = masses @ (score * z) / (masses @ self.weights(z))
        return float(np.clip(claimed * slope**2 / square / masses.sum(), 0.3, 1))

    def quantiles(self, count: int) -> Array:
        """Values that split it evenly, in no particular order."""
        from scipy.special import ndtri, stdtrit

        wild = round(self.outliers * count)
        usual, others = ((np.arange(m) + 0.5) / max(m, 1) for m in (count - wild, wild))
        core = ndtri(usual) if math.isinf(self.degrees) else stdtrit(self.degrees, usual)
        if self.is_bent:
            core = (self._bent(core) - self._moments[0]) / self._moments[1]
        return np.r_[core, self.breadth * stdtrit(_OUTLIER_DEGREES, others)]

    def __str__(self) -> str:
        core = "normal" if math.isinf(self.degrees) else f"Student's t({self.degrees:g})"
        if self.is_bent:
            core = "skewed" if self.skew else "short-tailed"
        return core + f", with {100 * self.outliers:.2g}% outliers" * bool(self.outliers)


def _maximised(
    law: NoiseLaw, scale: float, residuals: Array, masses: Array, limits: tuple[float, float]
) -> tuple[float, NoiseLaw, float]:
    """The log-likelihood, the law and the scale after steps of EM, with the degrees held."""
    value = -math.inf
    for _ in range(50):
        z = np.clip(residuals / scale, -_FARTHEST, _FARTHEST)
        logs, wild = law.parts(z)
        previous, value = value, float(masses @ logs - masses.sum() * math.log(scale))
        if value - previous < 0.02:
            break
        weights = masses * (1 - wild) * _student_weights(z * z, law.degrees)
        factor = math.sqrt(weights @ z**2 / (weights.sum() + 1e-300))
        if law.outliers:
            weights = masses * wild * _student_weights((z / law.breadth) ** 2, _OUTLIER_DEGREES)
            breadth = math.sqrt(weights @ z**2 / (weights.sum() + 1e-300)) / (factor + 1e-300)
            share = float(np.clip(masses @ wild / masses.sum(), 1e-12, defaults.MOST_OUTLIERS))
            breadth = min(max(breadth, defaults.LEAST_BREADTH), _FARTHEST)
            law = replace(law, outliers=share, breadth=breadth)
        scale = float(np.clip(scale * factor, *limits))
    return value, law, scale


def _bent_laws(
    residuals: Array, masses: Array, least: float
) -> list[tuple[float, NoiseLaw, float]]:
    """Each with its log posterior and its scale, if the moments point to any."""
    n, top = masses.sum(), np.abs(residuals).max() + 1e-300
    z = (residuals - masses @ residuals / n) / top
    if (sd := math.sqrt(masses @ z**2 / n)) * top < 2 * least:  # then its shape is the rounding's
        return []
    z /= sd
    skewness, shortness = (
        masses @ z**3 / math.sqrt(6 * n),
        (3 * n - masses @ z**4) / math.sqrt(24 * n),
    )
    if max(abs(skewness), shortness) < defaults.SUSPICIOUS_Z - 0.5:
        return []
    skews = [math.copysign(skew, skewness) for skew in defaults.SKEWS]
    laws = [
        NoiseLaw(skew=s, power=p) for p in defaults.TAIL_POWERS for s in skews + [0.0] * (p > 1)
    ]
    volume = n * math.log(sd * top)
    return [(masses @ law.parts(z)[0] - volume + law.log_odds, law, sd * top) for law in laws]


def fit_law(
    residuals: Array, masses: Array, limits: tuple[float, float], heavy: bool = True
) -> tuple[NoiseLaw, float]:
    """The most probable law of some residuals, and its scale within the `limits`.

    Unless `heavy`, it is normal but for any outliers.
    """
    top = np.abs(residuals).max() + 1e-300
    rms = top * math.sqrt(masses @ (residuals / top) ** 2 / masses.sum())
    plain = float(np.clip(rms, *limits))
    z, n = residuals / plain, masses.sum()
    found = [(float(masses @ NoiseLaw().parts(z)[0] - n * math.log(plain)), NoiseLaw(), plain)]
    if heavy:
        found += _bent_laws(residuals, masses, limits[0])
    # Tails whose kurtosis is within chance of the normal's cannot pay for a parameter.
    if limits[0] < limits[1] and masses @ z**4 / n < 3 + 1.5 * math.sqrt(24 / n):
        return max(found, key=lambda entry: entry[0])[1:]
    robust = float(
        np.clip(1.48 * np.median(np.abs(residuals)), max(limits[0], 1e-6 * plain), plain)
    )
    for degrees in (math.inf, *defaults.STUDENT_DEGREES * heavy):
        for outliers in (0.02,) if math.isinf(degrees) else (0.0, 0.01):
            start = NoiseLaw(degrees, outliers)
            value, law, scale = _maximised(start, robust, residuals, masses, limits)
            if law.outliers < defaults.MOST_OUTLIERS:
                found.append((value + law.log_odds, law, scale))
    return max(found, key=lambda entry: entry[0])[1:]
