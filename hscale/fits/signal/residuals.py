"""A model at its posterior mode, and what it leaves of the samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.fits.signal.candidate import SignalCandidate
from hscale.fits.signal.data import lines
from hscale.geometry.frames import Frame
from hscale.inference.search import Estimate, Tick, pursued
from hscale.likelihoods.responses import ResponseLikelihood
from hscale.scales import Scale
from hscale.tensors import mesh
from hscale.terms.predictor import Predictor

_TABULATED = 2**23  # entries of a design matrix
_BLOCK = 2**15  # points at which the other terms' functions are held


def candidate_of(estimate: Estimate) -> SignalCandidate:
    """An estimate's, which is a signal's."""
    assert isinstance(estimate.candidate, SignalCandidate)
    return estimate.candidate


def resumed(estimate: Estimate, **changes: Any) -> SignalCandidate:
    """Its candidate with these changes, to be learned from where it got to."""
    start = replace(candidate_of(estimate), guess=estimate.laplace.named, generation=0)
    return replace(start, **changes)


def learned(candidate: SignalCandidate, tick: Tick) -> Estimate:
    """A candidate, refined until it passes its checks."""
    estimate = pursued(candidate, None, tick)
    assert estimate is not None  # since there is no leader to fall behind
    return estimate


@dataclass(frozen=True, eq=False)
class Surface:
    """line + unit · θ for one vector of coefficients, as a function of users' points."""

    frame: Frame
    predictor: Predictor
    c: Array
    line: Array
    unit: float

    @classmethod
    def of(cls, estimate: Estimate) -> "Surface":
        """At the mode, with the noise's terms but without spikes, which are outliers."""
        rows, predictor = candidate_of(estimate).rows, estimate.laplace.model.predictor
        c = estimate.laplace.mode.c.copy()
        if local := candidate_of(estimate).local:
            c[predictor.slots(local)[local.spikes]] = 0
        return cls(rows.data.frame, predictor, c, rows.line, rows.unit)

    def _positions(self, points: Array) -> tuple[Scale, Array]:
        y, axes = np.clip(self.frame.standardise(points), 0, 1), self.predictor.axes
        t = np.column_stack([axis.position(column) for axis, column in zip(axes, y.T, strict=True)])
        return Scale([axis.basis for axis in axes]), np.clip(t, 0, 1)

    def design(self, points: Array) -> Array:
        """Every function of θ, of shape (points, coefficients)."""
        scale, t = self._positions(points)
        extras = self.predictor.extras.standardised(points.T)
        return np.column_stack([scale.design(t, (0,) * scale.d), *extras])

    def theta(self, points: Array) -> Array:
        """θ alone."""
        (scale, t), modes = self._positions(points), self.predictor.modes
        theta = scale.evaluate(self.c[:modes].reshape(scale.shape), t).reshape(-1)
        for i in range(0, len(points) * (len(self.c) > modes), _BLOCK):
            extras = self.predictor.extras.standardised(points[i : i + _BLOCK].T)
            theta[i : i + _BLOCK] += self.c[modes:] @ extras
        return theta

    def baseline(self, points: Array) -> Array:
        """The line alone."""
        return self.line @ lines(self.frame, self.frame.standardise(points))

    def __call__(self, points: Array) -> Array:
        return self.baseline(points) + self.unit * self.theta(points)


@dataclass(frozen=True, eq=False)
class Residuals:
    """θ at some `points`, with the data's departures from it and their precisions, in its units."""

    estimate: Estimate
    surface: Surface
    points: Array
    theta: Array
    values: Array
    weights: Array

    @classmethod
    def of(cls, estimate: Estimate) -> "Residuals":
        """At the sample's rows. Other families have working residuals, at their nodes."""
        surface, likelihood = Surface.of(estimate), estimate.laplace.mode.likelihood
        rows: Any = candidate_of(estimate).rows
        if isinstance(likelihood, ResponseLikelihood):
            points = surface.frame.restore(mesh(rows.nodes)[likelihood.occupied])
            _, slopes, weights = likelihood.at(theta := surface.theta(points))
            return cls(estimate, surface, points, theta, slopes / (weights + 1e-300), weights)
        sample = rows.data.sample
        theta = surface.theta(sample.points)
        values = (sample.values - surface.baseline(sample.points)) / rows.unit - theta
        weights = sample.counts * sample.precision / rows.data.unit_precision
        return cls(estimate, surface, sample.points, theta, values, weights / likelihood.noise**2)

    @cached_property
    def left_out(self) -> tuple[Array, Array]:
        """Each residual, and θ's variance there, as they would be if its row were left out."""
        laplace, size = self.estimate.laplace, len(self.surface.c)
        if laplace.factor.exact and size * len(self.points) <= _TABULATED:
            design = self.surface.design(self.points) * laplace.mode.sd * (self.surface.c != 0)
            variances = np.sum(laplace.factor.whiten(design, transposed=True) ** 2, axis=1)
        else:  # their average, since the leverages add up to the degrees of freedom
            n = candidate_of(self.estimate).rows.data.n
            variances = laplace.freedom.sum() * laplace.mode.likelihood.noise**2 / n
        spare = np.maximum(1 - self.weights * variances, 0.01)
        return self.values / spare, variances / spare
