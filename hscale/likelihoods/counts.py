"""Successes in trials, and counts of events."""

from abc import abstractmethod

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.likelihoods.responses import Response
from hscale.priors.hyperparameters import Hyperparameter


class Counted(Response):
    """A whole number y out of some size, which is 1 unless the argument `size_name` gives it."""

    family: str
    size_name: str

    def statistics(self, y: Array) -> Array:
        return self.sized(y, np.ones(len(y)))

    def sized(self, y: Array, sizes: Array) -> Array:
        """The statistics, after checking the rows."""
        if (wrong := (y < 0) | (np.abs(y - np.round(y)) > 1e-6)).any():
            raise ValueError(
                f'y must hold counts for family="{self.family}", which are whole and never '
                f"negative, but has {y[wrong][0]:g}"
            )
        if (wrong := ~(np.isfinite(sizes) & (sizes >= 0)) | ((sizes == 0) & (y > 0))).any():
            raise ValueError(
                f"{self.size_name} must be finite, and positive wherever y is, but has "
                f"{sizes[wrong][0]:g}"
            )
        return self._statistics(np.round(y), sizes)

    @abstractmethod
    def _statistics(self, y: Array, sizes: Array) -> Array:
        """The first two are y and the size."""

    @abstractmethod
    def centre(self, total: float, size: float) -> float:
        """The constant θ that suits these totals."""


class Binomial(Counted):
    """y successes in some trials, each of probability 1 / (1 + exp(−θ))."""

    name, family, size_name = "binomial responses with log odds θ", "binomial", "trials"

    def _statistics(self, y: Array, sizes: Array) -> Array:
        from scipy.special import gammaln

        if (wrong := np.abs(sizes - np.round(sizes)) > 1e-6).any():
            raise ValueError(f"trials must be whole numbers, but has {sizes[wrong][0]:g}")
        if (wrong := y > (sizes := np.round(sizes))).any():
            raise ValueError(
                f"y must count successes, but has {y[wrong][0]:g} where trials is "
                f"{sizes[wrong][0]:g}"
            )
        return np.array([y, sizes, gammaln(sizes + 1) - gammaln(y + 1) - gammaln(sizes - y + 1)])

    def centre(self, total: float, size: float) -> float:
        return float(np.log((total + 0.5) / (size - total + 0.5)))

    def evaluate(self, theta: Array, sums: Array, values: Array) -> tuple[Array, Array, Array]:
        successes, trials, constant = sums
        softplus = np.maximum(theta, 0) + np.log1p(np.exp(-np.abs(theta)))
        expected = trials * np.exp(theta - softplus)
        value = constant + successes * theta - trials * softplus
        return value, successes - expected, expected * np.exp(-softplus)


class Counts(Counted):
    """Negative binomial counts, of mean μ = exposure · exp(θ) and variance μ + dispersion · μ².

    The rows at one point enter by their total, with the dispersion that gives it its variance.
    """

    name = "counts with mean exposure · exp(θ), and variance mean + dispersion · mean²"
    family, size_name = "poisson", "exposure"
    hyperparameters = (Hyperparameter("dispersion", *defaults.DISPERSION, least=1e-8, most=50),)

    def __init__(self) -> None:
        self._last: tuple[Array, float, Array] | None = None

    def _statistics(self, y: Array, sizes: Array) -> Array:
        return np.array([y, sizes, sizes**2])

    def centre(self, total: float, size: float) -> float:
        return float(np.log((total + 0.5) / size))

    def evaluate(self, theta: Array, sums: Array, values: Array) -> tuple[Array, Array, Array]:
        total, exposure, squares = sums
        shape, log_mean = exposure**2 / squares / values[0], theta + np.log(exposure)
        mean = np.exp(log_mean)
        excess = mean / shape
        value = total * log_mean - (shape + total) * np.log1p(excess)
        value += self._constant(sums, shape, float(values[0]))
        return value, (total - mean) / (1 + excess), mean / (1 + excess)

    def _constant(self, sums: Array, shape: Array, dispersion: float) -> Array:
        """The part without θ, which chains would otherwise spend most of their time on."""
        from scipy.special import betaln

        if (last := self._last) is None or last[0] is not sums or last[1] != dispersion:
            total = sums[0]
            constant = -betaln(shape, total + 1) - np.log(shape + total) - total * np.log(shape)
            self._last = last = sums, dispersion, constant
        return last[2]
