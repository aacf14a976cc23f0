"""Learning hyperparameters from the Laplace evidence, and nodes that carry their uncertainty."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from hscale.checks import Array
from hscale.inference.hessian import Factor
from hscale.inference.mode import Mode, find_mode
from hscale.inference.spectrum import Spectrum
from hscale.models.likelihood import Likelihood

_EXACT = 400  # unknowns up to which the search uses the exact determinant
_SEARCH_HEAD = 700


class Evidence(Protocol):
    """The log posterior of hyperparameters φ, at one point."""

    @property
    def phi(self) -> Array:
        """The point."""

    @property
    def value(self) -> float:
        """The log evidence, less half the squared distance from the hyperprior's mean."""

    @property
    def derivatives(self) -> tuple[Array, Array]:
        """Its gradient, and a positive definite estimate of minus its Hessian."""


E = TypeVar("E", bound=Evidence)


@dataclass(frozen=True, eq=False)
class Laplace:
    """The Laplace approximation at one value of φ."""

    spectrum: Spectrum
    phi: Array
    mode: Mode
    factor: Factor

    @classmethod
    def at(
        cls, likelihood: Likelihood, spectrum: Spectrum, phi: Array, near: Mode | None = None
    ) -> "Laplace":
        """Find the mode, starting from that of a similar problem."""
        start = None if near is None else near.c
        mode = find_mode(likelihood, spectrum.sd(phi), start, 1e-3)
        return cls(spectrum, phi, mode, search_factor(mode))

    def moved(self, phi: Array) -> "Laplace":
        """The same problem at another φ."""
        return self.at(self.mode.likelihood, self.spectrum, phi, self.mode)

    @cached_property
    def determinant(self) -> tuple[float, Array]:
        """log det H, and each coefficient's degrees of freedom, 1 − (H⁻¹)_kk."""
        return approximate_determinant(self.factor)

    @cached_property
    def value(self) -> float:
        """See `Evidence`."""
        deviation = (self.phi - self.spectrum.mean) / self.spectrum.spread
        exact = self.factor.exact
        determinant = self.factor.log_determinant if exact else self.determinant[0]
        return self.mode.log_posterior - (determinant + deviation @ deviation) / 2

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """See `Evidence`. F is held fixed, and the Hessian is the average information."""
        if not len(self.phi):
            return np.empty(0), np.empty((0, 0))
        spectrum, u = self.spectrum, self.mode.u
        jacobian = spectrum.jacobian(self.phi)
        gradient = jacobian @ (u * u - self.determinant[1])
        gradient -= (self.phi - spectrum.mean) / spectrum.spread**2
        rows = jacobian * u
        information = 2 * rows @ (rows - self.factor.solve(rows)).T
        return gradient, information + np.diag(spectrum.spread**-2)


def search_factor(mode: Mode) -> Factor:
    """A factor that is cheap enough to make at every step of a search."""
    if mode.factor.exact and mode.factor.hessian is mode.hessian:
        return mode.factor
    free = np.flatnonzero(mode.sd)
    head = free if len(free) <= _EXACT else mode.hessian.informed(0.02, _SEARCH_HEAD)
    return Factor(mode.hessian, head)


def approximate_determinant(factor: Factor) -> tuple[float, Array]:
    """log det H and the degrees of freedom: exact on the head, and from the symbol beyond it.

    There each coefficient adds mean_x log(1 + ρ(x) sd²).
    """
    determinant, freedom = factor.log_determinant, 1 - factor.variances
    information = factor.hessian.information.copy()
    information[factor.head] = 0
    tail = np.flatnonzero(information > 1e-6)
    if len(tail):
        ratios = factor.hessian.curvature.rate_ratios
        levels = np.linspace(math.log(1e-6), math.log(information.max()) + 0.1, 128)
        local = np.exp(levels)[:, None] * ratios
        at = np.log(information[tail])
        # Logs interpolate well, being nearly linear at both ends.
        terms = np.exp(np.interp(at, levels, np.log(np.log1p(local).mean(axis=1))))
        determinant += float((terms - np.log1p(information[tail])).sum())
        freedom[tail] = np.exp(np.interp(at, levels, np.log((local / (1 + local)).mean(axis=1))))
    return determinant, freedom


def maximise(point: E, move: Callable[[E, Array], E], hopeless: float = -math.inf) -> E:
    """Climb to the most probable φ by Newton steps of limited length.

    The climb is abandoned once it plainly cannot reach the value `hopeless`.
    """
    radius = 1.5
    for _ in range(40):
        gradient, information = point.derivatives
        step = np.linalg.solve(information, gradient)
        gain = step @ gradient
        if gain < 0.15 or point.value + 4 * gain + 3 < hopeless:
            break
        longest = np.abs(step).max()
        for _ in range(3):
            trial = move(point, point.phi + step * min(1, radius / longest))
            if trial.value > point.value:
                radius = min(1.5 * radius, 1.5)
                break
            radius = min(radius, longest) / 3
            if gain * radius / longest < 0.15:
                return point
        else:
            break
        point = trial
    return point


def log_volume(point: Evidence, spread: Array) -> float:
    """What integrating over φ adds to the `value` at the mode, by Laplace's method."""
    return -float(np.linalg.slogdet(point.derivatives[1] * np.outer(spread, spread))[1]) / 2


def surround(centre: E, move: Callable[[E, Array], E]) -> tuple[list[E], Array]:
    """The mode and a simplex around it, with weights that sum to 1.

    Equally weighted, the nodes have the mean and covariance of the Gaussian approximation. The
    evidence at each then corrects for skewness.
    """
    p = len(centre.phi)
    if not p:
        return [centre], np.ones(1)
    corners = np.linalg.svd(np.eye(p + 1) - 1 / (p + 1))[0][:, :p] * math.sqrt(p + 2)
    values, vectors = np.linalg.eigh(centre.derivatives[1])
    steps = corners @ (vectors / np.sqrt(values)) @ vectors.T
    nodes = [centre, *(move(centre, centre.phi + step) for step in steps)]
    excess = [node.value - centre.value + (corners[0] @ corners[0]) / 2 for node in nodes[1:]]
    weights = np.exp(np.minimum([0, *excess], 1))
    return nodes, weights / weights.sum()
