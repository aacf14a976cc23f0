"""Learning hyperparameters from the Laplace evidence, and nodes that carry their uncertainty."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from hscale.checks import Array
from hscale.inference.evidence import InverseHessian
from hscale.inference.hessian import Factor
from hscale.inference.krylov import conjugate_gradients
from hscale.inference.mode import Mode, cheap_head, find_mode
from hscale.likelihoods.points import Likelihood
from hscale.priors.matern import MaternPrior

_EXACT = 400  # unknowns up to which the search uses the exact determinant
_SEARCH_HEAD = (300, 1400)  # the least and the most
_PROBES = 4
_NEGLIGIBLE = 0.08  # nats of log evidence


@dataclass(frozen=True, eq=False)
class Laplace:
    """The Laplace approximation at one value of φ."""

    spectrum: MaternPrior
    phi: Array
    mode: Mode

    @classmethod
    def at(
        cls,
        likelihood: Likelihood,
        spectrum: MaternPrior,
        phi: Array,
        near: "Laplace | None" = None,
    ) -> "Laplace":
        """Find the mode, starting from that of a similar problem on the same basis."""
        start, factor = (None, None) if near is None else (near.mode, near.factor)
        return cls(spectrum, phi, find_mode(likelihood, spectrum.sd(phi), start, 0.02, factor))

    @cached_property
    def factor(self) -> Factor:
        """A factor of the Hessian that is cheap enough to make at every step of a search."""
        hessian, previous = self.mode.hessian, self.mode.factor
        if previous.exact and previous.hessian is hessian:
            return previous
        if len(free := np.flatnonzero(self.mode.sd)) <= _EXACT:
            return Factor(hessian, free)
        size = np.clip(
            min(hessian.count_informed(3), cheap_head(self.mode.likelihood)), *_SEARCH_HEAD
        )
        # On an unchanged head, the probes' errors cancel from differences in the evidence.
        head, information = previous.head, hessian.information
        if (
            len(head) > 0.6 * size
            and np.delete(information, head).max(initial=0) < 10 * information[head].min() + 0.1
        ):
            return Factor(hessian, head)
        return Factor(hessian, hessian.informed(0, size))

    def moved(self, phi: Array) -> "Laplace":
        """The same problem at another φ."""
        return self.at(self.mode.likelihood, self.spectrum, phi, self)

    @cached_property
    def spread(self) -> InverseHessian:
        """The determinant and inverse of the Hessian."""
        return InverseHessian.of(self.factor, _PROBES)

    @cached_property
    def freedom(self) -> Array:
        """Each coefficient's degrees of freedom."""
        return 1 - self.spread.variances

    @cached_property
    def value(self) -> float:
        """The log evidence, less half the squared distance from the hyperprior's mean."""
        deviation = (self.phi - self.spectrum.mean) / self.spectrum.spread
        exact = self.factor.exact
        determinant = self.factor.log_determinant if exact else self.spread.log_determinant
        return self.mode.log_posterior - (determinant + deviation @ deviation) / 2

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """The gradient of `value`, and a positive definite estimate of minus its Hessian.

        That is the average of the observed and expected information.
        """
        if not len(self.phi):
            return np.empty(0), np.empty((0, 0))
        spectrum, u = self.spectrum, self.mode.u
        jacobian = spectrum.jacobian(self.phi)
        gradient = jacobian @ (u * u - self.freedom)
        rows = jacobian * u
        if self.factor.exact:
            solved = self.factor.solve(rows)
        else:
            solved = conjugate_gradients(self.mode.hessian.product, self.factor.solve, rows, 0.1)[0]
        # The mode moves by 2 · solved, which changes F, and so the determinant.
        sd, curvature = self.mode.sd, self.mode.hessian.curvature
        gradient -= solved @ (sd * curvature.skew(sd * self.spread.rows))
        return spectrum.with_hyperprior(self.phi, gradient, 2 * rows @ (rows - solved).T)


def _stepped(point: Laplace, step: Array, tick: Callable[[], object]) -> Laplace:
    tick()
    return point.moved((point.phi + step).clip(*point.spectrum.limits))


def climb(point: Laplace, tick: Callable[[], object]) -> Iterator[tuple[Laplace, float]]:
    """Newton steps of limited length towards the most probable φ within the spectrum's limits.

    Yields each point on the way, with the gain in `value` that is still expected.
    """
    limits, radius, failures = point.spectrum.limits, 1.5, 0
    for _ in range(40):
        gradient, information = point.derivatives
        step, free = np.linalg.solve(information, gradient), np.ones(len(gradient), bool)
        while (blocked := free & (np.abs(point.phi - np.where(step < 0, *limits)) < 1e-9)).any():
            step[blocked], free[blocked] = 0, False
            step[free] = np.linalg.solve(information[free][:, free], gradient[free])
        gain, longest = float(step @ gradient) / 2, np.abs(step).max(initial=0)
        yield point, gain
        # Where the evidence is steep in every direction, a small gain is a negligible move.
        negligible = _NEGLIGIBLE if information.trace() < 300 else 4 * _NEGLIGIBLE
        while gain * min(radius, longest) > negligible * longest:
            trial = _stepped(point, step * min(1, radius / longest), tick)
            if trial.value > point.value:
                break
            radius, failures = min(radius, longest) / 3, failures + 1
            if failures > 3:
                return
        else:
            return
        # A step that gained much less than it promised overshot, and so would the next.
        if (gained := trial.value - point.value) < 0.3 * gain * min(1, radius / longest):
            radius = min(radius, longest) / 3
        point, radius = trial, min(1.3 * radius, 1.5)
        if gained < negligible:
            yield point, 0.0
            return


def log_volume(point: Laplace) -> float:
    """What integrating over φ adds to the `value` at the mode, by Laplace's method."""
    spread = point.spectrum.spread
    return -float(np.linalg.slogdet(point.derivatives[1] * np.outer(spread, spread))[1]) / 2


@cache
def _simplex(p: int) -> Array:
    """Corners, as rows, that together with the origin have the identity as their covariance."""
    return np.linalg.svd(np.eye(p + 1) - 1 / (p + 1))[0][:, :p] * math.sqrt(p + 2)


def surround(
    centre: Laplace, tick: Callable[[], object], weigh: bool
) -> tuple[list[Laplace], Array]:
    """The mode and a simplex around it, with weights that sum to 1.

    Equally weighted, the nodes have the mean and covariance of the Gaussian approximation. The
    evidence at each then corrects for skewness, if asked to `weigh` them.
    """
    p = len(centre.phi)
    if not p:
        return [centre], np.ones(1)
    values, vectors = np.linalg.eigh(centre.derivatives[1])
    values = np.maximum(values, centre.spectrum.spread.max() ** -2)  # true but for rounding
    steps = _simplex(p) @ (vectors / np.sqrt(values)) @ vectors.T
    nodes = [centre, *(_stepped(centre, step, tick) for step in steps)]
    if not weigh:
        return nodes, np.full(p + 2, 1 / (p + 2))
    moves = np.array([node.phi - centre.phi for node in nodes])
    gaussian = np.vecdot(moves @ centre.derivatives[1], moves) / 2
    weights = np.exp(np.minimum(gaussian + [node.value - centre.value for node in nodes], 1))
    return nodes, weights / weights.sum()
