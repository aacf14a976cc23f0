"""First estimates of how the values' location and scale move with the covariates.

They only standardise the values. The model that follows corrects both, and carries their doubt.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.tables import Chunk, PointTable
from hscale.fits.signal.candidate import signal_candidate
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.residuals import Surface, candidate_of
from hscale.fits.signal.search import SignalSearch
from hscale.functions.parts import Part
from hscale.geometry.frames import Frame
from hscale.geometry.warps import Warp
from hscale.inference.candidates import SeriesOptions
from hscale.inference.search import Estimate
from hscale.scales.cosine import CosineBasis
from hscale.terms.axes import Axis
from hscale.terms.base_density import BaseDensity
from hscale.terms.families import Polynomial

LINE = BaseDensity(Polynomial(np.zeros(1)))  # gives an axis one more function, from −1 to 1


@dataclass(frozen=True, eq=False)
class Curve:
    """A signal's `estimate` plus a constant, or else the constant alone."""

    estimate: Estimate | None
    constant: float = 0.0

    def __call__(self, x: Array) -> Array:
        return self.constant + (Surface.of(self.estimate)(x) if self.estimate else np.zeros(len(x)))

    @property
    def freedom(self) -> float:
        """How many parameters it is worth."""
        return float(self.estimate.laplace.freedom.sum()) if self.estimate else 0

    def part(self, d: int) -> Part:
        """As one draw, on d covariates after a first axis on which it is constant."""
        flat = Axis(CosineBasis(1), Warp(0, 0))
        if self.estimate is None:
            return Part((flat,) * (d + 1), np.zeros((1,) * (d + 2)), np.array([self.constant]))
        surface = Surface.of(self.estimate)
        predictor, c = surface.predictor, surface.unit * surface.c
        coefficients = np.pad(c[: predictor.modes].reshape(predictor.shape), (0, 1))
        for axis, slots in enumerate(predictor.extras.slots.values()):
            slope = surface.line[1 + axis] + c[predictor.modes + slots[0]]
            coefficients[tuple(-np.eye(d, dtype=int)[axis])] = slope
        axes = (flat, *(replace(axis, base=LINE) for axis in predictor.axes))
        return Part(
            axes, coefficients[None, ..., None], np.array([self.constant + surface.line[0]])
        )


@dataclass(frozen=True, eq=False)
class Standardisation:
    """z = (value − location(x)) / exp(log_scale(x))."""

    name: str
    location: Curve
    log_scale: Curve


class _SmoothSearch(SignalSearch):
    """A series alone, in noise of any law and size."""

    def _terms(self, best: Estimate) -> list[Estimate]:
        return [best]


def standardisations(
    pairs: Chunk, box: Frame, given: tuple[Column, ...], rng: np.random.Generator
) -> tuple[list[Standardisation], SignalData, tuple[Warp, ...]]:
    """Those that keep the values' bounds in place, the covariates' outline, and warps for them.

    `pairs` has the covariates as its points, and the columns "y" and "weights".
    """
    x, values, masses = pairs.points, pairs.extras["y"], pairs.extras["weights"]
    bounds = [end for end in (*box.low, *box.high) if math.isfinite(end)]
    origin = bounds[0] if bounds else float(np.median(values))
    if len(bounds) == 1:
        values = np.log(np.abs(values - origin) + 0.02 * np.abs(values - origin).mean())
    table = PointTable("given", given, x, y=values, weights=masses)
    data = SignalData.read(table, x.min(axis=0), x.max(axis=0), np.zeros(len(given), bool))
    data = data.reweighted(np.ones(1), masses.sum() / data.n, table)
    start = signal_candidate(GaussianRows(data, None), (), SeriesOptions())
    search = _SmoothSearch(start, [], False, rng)
    (mean,) = search.search([start], lambda: None)
    if np.abs(values - Curve(mean)(x)).max() < 10 * defaults.NOISELESS * np.ptp(values):
        raise ValueError("x is all but a function of given, so it has no density; use fit_signal")
    found = [Standardisation("as they are", Curve(None, origin), Curve(None))]
    if not bounds:
        spread = Curve(search.noise.spread if search.noise else None)
        found.insert(0, Standardisation("about their mean", Curve(mean), spread))
    elif len(bounds) == 1:
        found.insert(
            0, Standardisation("over their typical size", Curve(None, origin), Curve(mean))
        )
    return found, data, candidate_of(mean).warps or (Warp(),) * len(given)
