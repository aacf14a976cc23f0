"""Parametric families on which a density's prior can be centred.

The fitted member is an offset in θ. Its scores, the derivatives in the parameters, join the basis,
so the parameters stay uncertain and the model stays an exponential family. All of them live in the
standardised coordinate y, and their functions accept jets.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from hscale.checks import Array
from hscale.geometry.jets import peak


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """One member of a family, with independent Gaussian priors on its parameters."""

    parameters: Array
    linear_score: ClassVar[int]  # the score that is most like y itself

    @abstractmethod
    def expand(self, y: Any) -> tuple[Any, Any]:
        """The log density up to a constant, and its scores in `units`, as columns."""

    @property
    @abstractmethod
    def prior(self) -> tuple[Array, Array]:
        """The parameters' prior means and standard deviations."""

    @property
    @abstractmethod
    def name(self) -> str:
        """For a summary."""

    @property
    def units(self) -> Array:
        """For each parameter, a change over which the log density is still nearly linear in it."""
        return self.prior[1]

    @property
    def location_scores(self) -> list[int]:
        """Those that move it, if it is free to move."""
        return []

    @property
    def scale_scores(self) -> list[int]:
        """Those that stretch it."""
        return [self.linear_score]

    @property
    def log_prior(self) -> float:
        """The log prior density of the parameters, in `units` and relative to a standard normal."""
        mean, sd = self.prior
        deviation = (self.parameters - mean) / sd
        return (
            float(np.log(self.units / sd).sum() - deviation @ deviation / 2) + self.log_labellings
        )

    @property
    def log_labellings(self) -> float:
        """The log of the number of parameter values that give the same member."""
        return 0.0

    def log_density(self, y: Any) -> Any:
        """Up to a constant."""
        return self.expand(y)[0]

    def moved(self, step: Array) -> Self:
        """The member that is `step` units away."""
        return replace(self, parameters=self.parameters + step * self.units)


@dataclass(frozen=True, eq=False)
class NormalMixture(Family):
    """The parameters are k log weights, k means and k log standard deviations."""

    linear_score = 1  # if there is one component

    @property
    def components(self) -> Array:
        """The three kinds of parameter, as rows."""
        return self.parameters.reshape(3, -1)

    @property
    def name(self) -> str:
        count = len(self.parameters) // 3
        return "a normal" if count == 1 else f"a mixture of {count} normals"

    @cached_property
    def prior(self) -> tuple[Array, Array]:
        count = len(self.parameters) // 3
        # Components tend to be alike, so the widths' prior follows them if they are all narrow.
        typical = min(-0.7, sum(self.components[2].tolist()) / count + 1.5)
        means, sds = np.array([[0, 0, typical], [1.2, 1.3, 1.0]]).repeat(count, axis=1)
        return means, sds

    @cached_property
    def units(self) -> Array:
        sds = [min(math.exp(log_sd), 1.3) for log_sd in self.components[2].tolist()]
        return np.array([1.0] * len(sds) + sds + [0.5] * len(sds))

    @property
    def location_scores(self) -> list[int]:
        return list(range(count := len(self.parameters) // 3, 2 * count))

    @property
    def scale_scores(self) -> list[int]:
        return list(range(2 * len(self.parameters) // 3, len(self.parameters)))

    @property
    def log_labellings(self) -> float:
        return math.lgamma(len(self.parameters) // 3 + 1)

    def shares(self, y: Any) -> tuple[Any, Any, Any]:
        """The log density and, as rows, each component's share of it and standardised residual."""
        log_weights, means, log_sds = self.parameters.reshape(3, -1, 1)
        residuals = (y - means) * np.exp(-log_sds)
        terms = (log_weights - log_sds) - 0.5 * residuals * residuals
        top = peak(terms)
        shares = np.exp(terms - top)
        total = shares.sum(axis=0)
        return np.log(total) + top, shares * (1 / total), residuals

    def log_density(self, y: Any) -> Any:
        return self.shares(y)[0]

    def expand(self, y: Any) -> tuple[Any, Any]:
        log_density, shares, residuals = self.shares(y)
        pulls = shares * residuals
        reach = np.minimum(1.3 * np.exp(-self.components[2, :, None]), 1)
        return log_density, np.concatenate(
            [shares, pulls * reach, 0.5 * (pulls * residuals - shares)], 0
        ).T


@dataclass(frozen=True, eq=False)
class Johnson(Family):
    """Johnson's S_U: asinh((y − centre) / width) is normal. Its limits are normal and lognormal.

    The parameters are a mean and a log sd, for that transform scaled to be like y near 0, then the
    centre and the log width. All are relative to `spread`, the interquartile range.
    """

    spread: float
    linear_score = 0

    @property
    def name(self) -> str:
        return "a Johnson S_U distribution"

    @property
    def prior(self) -> tuple[Array, Array]:
        return np.array([0, -0.3, 0, 0.5]), np.array([1.5, 0.8, 2, 0.9])

    @cached_property
    def units(self) -> Array:
        return np.array([0.7, 0.5, min(0.5 * math.exp(self.parameters[3]), 2), 0.5])

    @property
    def location_scores(self) -> list[int]:
        return [0]

    @property
    def scale_scores(self) -> list[int]:
        return [1]

    @property
    def bend(self) -> tuple[float, float]:
        """The centre and width of the transform, in y."""
        return self.spread * self.parameters[2], self.spread * math.exp(self.parameters[3])

    def _transformed(self, y: Any) -> tuple[Any, Any, Any, Any]:
        """y from the centre, its hypotenuse with the width, its asinh, and that standardised."""
        mean, log_sd, centre, log_width = self.parameters.tolist()
        x, width = y / self.spread - centre, math.exp(log_width)
        angle = np.arcsinh(x / width) + math.asinh(centre / width)
        residual = (math.hypot(width, centre) * angle - mean) * math.exp(-log_sd)
        return x, np.sqrt(x * x + width**2), angle, residual

    def log_density(self, y: Any) -> Any:
        _, radius, _, residual = self._transformed(y)
        return -0.5 * residual * residual - np.log(radius)

    def expand(self, y: Any) -> tuple[Any, Any]:
        _, log_sd, centre, log_width = self.parameters.tolist()
        width, (x, radius, angle, residual) = math.exp(log_width), self._transformed(y[None])
        pull, square = residual * math.exp(-log_sd), residual * residual
        at_zero = math.hypot(width, centre)
        ratio, flatness = at_zero / radius, 1 / (radius * radius)
        scores = [
            pull,
            square - 1,
            x * flatness - pull * (centre / at_zero * angle - ratio + 1),
            -(width**2) * flatness - pull * (width**2 / at_zero * angle - ratio * x - centre),
        ]
        return (-0.5 * square - np.log(radius))[0], np.concatenate(scores, 0).T * self.units


@dataclass(frozen=True, eq=False)
class Exponential(Family):
    """exp(slope · y), on a support that is bounded on at least one side."""

    linear_score = 0

    @property
    def name(self) -> str:
        return "an exponential"

    @property
    def prior(self) -> tuple[Array, Array]:
        return np.zeros(1), np.ones(1)

    def expand(self, y: Any) -> tuple[Any, Any]:
        return self.parameters[0] * y, y[:, None]


@dataclass(frozen=True, eq=False)
class Pareto(Family):
    """The generalised Pareto, (1 + ξ · rate · distance)^(−1 − 1/ξ), with log rate and log ξ.

    The distance is from `bound`, in units of the distance from there to the median.
    """

    bound: float
    linear_score = 0

    @property
    def name(self) -> str:
        return "a Pareto distribution"

    @property
    def prior(self) -> tuple[Array, Array]:
        return np.array([-0.2, -1.2]), np.array([0.5, 0.8])

    def expand(self, y: Any) -> tuple[Any, Any]:
        rate, xi = np.exp(self.parameters)
        base = 1 + xi * rate * (1 - y[None] / self.bound)
        log_base, by_rate = np.log(base), (1 + 1 / xi) * (1 / base - 1)
        scores = np.concatenate([by_rate, by_rate + log_base / xi], 0) * self.units[:, None]
        return -(1 + 1 / xi) * log_base[0], scores.T


@dataclass(frozen=True, eq=False)
class Polynomial(Exponential):
    """No offset, and Legendre polynomials on the unit interval, of degree 1 to len(parameters)."""

    def expand(self, y: Any) -> tuple[Any, Any]:
        return 0 * y, legendre(y[None], len(self.parameters)).T


def legendre(y: Any, degree: int) -> Any:
    """Those of degree 1 to `degree` on the unit interval, as rows, for a row y."""
    x = 2 * y - 1
    rows = [0 * x + 1, x]
    for k in range(1, degree):
        rows.append(((2 * k + 1) * x * rows[k] - k * rows[k - 1]) / (k + 1))
    return np.concatenate(rows[1:], 0)


@dataclass(frozen=True, eq=False)
class Power(Family):
    """The gamma family, with one of the `poles` just beyond a bound, or the beta, with two."""

    poles: Array
    linear_score = 1

    @property
    def name(self) -> str:
        return "a gamma distribution" if len(self.poles) == 1 else "a beta distribution"

    @property
    def prior(self) -> tuple[Array, Array]:
        gamma = len(self.poles) == 1
        return np.array([1, 0 if gamma else 1]), np.array([3, 2 if gamma else 3])

    def expand(self, y: Any) -> tuple[Any, Any]:
        # The median, at 0, lies between the poles.
        scores = np.log((y[:, None] - self.poles) * -np.sign(self.poles))
        if len(self.poles) == 1:
            scores = np.concatenate([scores, y[:, None]], 1)
        return (scores * self.parameters).sum(axis=1), scores * self.units
