"""The Laplace approximation at one value of the hyperparameters, and the slope of its evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.inference.evidence import InverseHessian
from hscale.inference.hessian import Factor
from hscale.inference.krylov import conjugate_gradients
from hscale.inference.mode import Mode, cheap_head, find_mode
from hscale.inference.model import Model

_EXACT = 400  # unknowns up to which the search uses the exact determinant
_SEARCH_HEAD = (300, 1400)  # the least and the most
_PROBES = 4
_STEP = 0.1  # in φ, for differences: far above the error in a mode


@dataclass(frozen=True, eq=False)
class Laplace:
    """The Gaussian that matches a model's posterior at its mode, given φ."""

    model: Model
    phi: Array
    mode: Mode

    @classmethod
    def at(cls, model: Model, phi: Array, near: "Laplace | None" = None) -> Self:
        """Find the mode, starting from that of a similar model on the same functions."""
        start, factor = (None, None) if near is None else (near.mode, near.factor)
        mode = find_mode(model.likelihood_at(phi), model.sd(phi), start, 0.02, factor)
        return cls(model, phi, mode)

    def moved(self, phi: Array) -> Self:
        """The same model at another φ."""
        return self.at(self.model, phi, self)

    @property
    def named(self) -> dict[str, float]:
        """φ by key."""
        return self.model.named(self.phi)

    @property
    def series_values(self) -> Array:
        """The series' amplitude, lengths and any alpha."""
        predictor = self.model.predictor
        assert predictor.series is not None
        return self.model.values(self.phi)[predictor.positions[predictor.series]]

    @cached_property
    def factor(self) -> Factor:
        """A factor of the Hessian that is cheap enough to make at every step of a search."""
        hessian, previous = self.mode.hessian, self.mode.factor
        if previous.exact and previous.hessian is hessian:
            return previous
        if len(free := np.flatnonzero(self.mode.sd)) <= _EXACT * hessian.blocks:
            return hessian.factor(free)
        size = np.clip(
            min(hessian.count_informed(3), cheap_head(self.mode.likelihood)), *_SEARCH_HEAD
        )
        # On an unchanged head, the probes' errors cancel from differences in the evidence.
        head, information = previous.head, hessian.information
        if (
            len(head) > 0.6 * size
            and np.delete(information, head).max(initial=0) < 10 * information[head].min() + 0.1
        ):
            return hessian.factor(head)
        return hessian.factor(hessian.informed(0, size))

    @cached_property
    def inverse(self) -> InverseHessian:
        """The determinant and inverse of the Hessian."""
        return InverseHessian.of(self.factor, _PROBES)

    @cached_property
    def freedom(self) -> Array:
        """Each coefficient's degrees of freedom."""
        return 1 - self.inverse.variances

    @cached_property
    def log_evidence(self) -> float:
        """Given φ, without the model's constant."""
        source = self.factor if self.factor.exact else self.inverse
        return self.mode.log_posterior - source.log_determinant / 2

    @cached_property
    def value(self) -> float:
        """The log evidence, less half the squared distance from the hyperprior's mean."""
        deviation = (self.phi - self.model.mean) / self.model.spread
        return self.log_evidence - deviation @ deviation / 2

    @cached_property
    def derivatives(self) -> tuple[Array, Array]:
        """The gradient of `value`, and a positive definite estimate of minus its Hessian."""
        if not len(self.phi):
            return np.empty(0), np.empty((0, 0))
        return self.model.with_hyperprior(self.phi, *self._evidence_derivatives())

    def _evidence_derivatives(self) -> tuple[Array, Array]:
        """The gradient, and the average of the observed and expected information."""
        u, jacobian = self.mode.u, self.model.jacobian(self.phi)
        gradient, rows = jacobian @ (u * u - self.freedom), jacobian * u
        if self.factor.exact:
            solved = self.factor.solve(rows)
        else:
            solved = conjugate_gradients(self.mode.hessian.product, self.factor.solve, rows, 0.1)[0]
        # The mode moves by 2 · solved, which changes F, and so the determinant.
        sd, curvature = self.mode.sd, self.mode.hessian.curvature
        gradient -= solved @ (sd * curvature.skew(sd * self.inverse.rows))
        information = 2 * rows @ (rows - solved).T
        for i in range(len(self.model.predictor.hyperparameters), len(self.phi)):
            step = _STEP * np.eye(len(self.phi))[i]
            above, below = (self.moved(self.phi + s).log_evidence for s in (step, -step))
            gradient[i] = (above - below) / (2 * _STEP)
            information[i, i] = abs(2 * self.log_evidence - above - below) / _STEP**2
        return gradient, information
