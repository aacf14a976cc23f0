"""One cycle of event times, fitted to their phases as a periodic intensity."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.timeline import Timeline
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate, SeriesOptions
from hscale.inference.model import Model
from hscale.inference.search import Estimate, pursued
from hscale.likelihoods.points import PointLikelihood
from hscale.priors.matern import MaternPrior
from hscale.quadrature.nodal import NodalBasis
from hscale.quadrature.tensor import Quadrature
from hscale.scales.fourier import FourierBasis
from hscale.terms.axes import Axis
from hscale.terms.fixed import level
from hscale.terms.predictor import Predictor
from hscale.terms.series import Series


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldCandidate(Candidate):
    """Poisson `counts` at some `phases` in [0, 1], of which a flat cycle expects `shares`."""

    phases: Array
    counts: Array
    shares: Array

    @cached_property
    def basis(self) -> FourierBasis:
        """Whole harmonics."""
        return FourierBasis(self.sizes[0] | 1)

    def build(self) -> Model:
        axes, design = [Axis(self.basis, Warp())], self.basis.design(self.phases)
        nodal = NodalBasis.tabulated(design, self.phases, np.log(self.shares))
        n = self.counts.sum() + 0.5
        likelihood = PointLikelihood(Quadrature([nodal]), False, n, self.counts @ design)
        likelihood.integrates = False
        series = Series(axes, MaternPrior(defaults.EVENT_CYCLE, [self.basis.frequencies]))
        # With this constant the evidence is a Bayes factor against a level alone.
        flat = -n - math.log1p(n * defaults.INTERCEPT_SD**2) / 2
        return Model(likelihood, Predictor(axes, [series, level(defaults.INTERCEPT_SD)]), -flat)

    def limits(self, margins: tuple[float, ...]) -> Array:
        return np.array([np.clip(len(self.phases), 3, self.most_functions)])

    @property
    def most_functions(self) -> float:
        return 2 * defaults.EVENT_HARMONICS + 1


def _dispersion(turns: Array, counts: Array, expected: Array) -> float:
    """How much more than Poisson counts the same part of the cycle varies between repeats."""
    parts = defaults.FOLD_PARTS
    block = np.floor(parts * turns + 1e-6).astype(int)
    block -= block.min()
    seen, means = np.bincount(block, counts), np.bincount(block, expected)
    part, repeats = np.arange(len(seen)) % parts, len(seen) / parts
    means *= (np.bincount(part, seen) / (np.bincount(part, means) + 1e-300))[part]
    return max(((seen - means) ** 2).sum() / (seen.sum() + 1e-9) * repeats / max(repeats - 1, 1), 1)


@dataclass(frozen=True, eq=False)
class Fold:
    """A cycle that has `repeats` across the window, with phase 0 at its middle.

    Attributes
    ----------
    doubt
        The sd of `repeats`, or 0 if the period is known.
    log_odds
        Of such a cycle, before the data.
    factor
        On the rate in each cell of the timeline, at the posterior mode. Its mean is 1.
    drift
        Whether it only says how another cycle changes.
    """

    repeats: float
    doubt: float
    log_odds: float
    factor: Array | float = 1.0
    estimate: Estimate | None = None
    drift: bool = False

    @property
    def log_gain(self) -> float:
        """The log posterior odds that it is there."""
        return self.log_odds + (self.estimate.log_evidence if self.estimate else 0)

    def refitted(self, line: Timeline, others: Array | float) -> Self:
        """Given the factor of any `others`, and with one Newton step in an unknown period."""
        # A trend with a knot in each period at most can take next to nothing from the cycle.
        periods = math.ceil(defaults.KNOT_EVENTS * self.repeats / (line.counts.sum() + 1))
        expected = line.trend(others * self.factor, periods / self.repeats) * others
        turns, bins = (line.y - 0.5) * self.repeats, defaults.PHASE_BINS
        tempering = 1 / _dispersion(turns, line.counts, expected)
        phases = (turns + 1e-9) % 1
        _, index = np.unique(np.minimum(bins * phases, bins - 1).astype(int), return_inverse=True)
        exposed = np.bincount(index, expected)
        candidate = FoldCandidate(
            name="a cycle",
            options=SeriesOptions(),
            sizes=self.estimate.candidate.sizes if self.estimate else (min(25, len(exposed) | 3),),
            margins=(0,),
            guess=self.estimate.laplace.named if self.estimate else {},
            phases=np.bincount(index, expected * phases) / exposed,
            counts=tempering * np.bincount(index, line.counts),
            shares=exposed / exposed.sum(),
        )
        estimate = pursued(candidate, None, lambda: None)
        assert estimate is not None
        assert isinstance(estimate.candidate, FoldCandidate)
        basis, c = estimate.candidate.basis, estimate.laplace.mode.c
        shape = np.exp(basis.design(candidate.phases) @ c)
        factor = (shape / (shape @ candidate.shares))[index]
        fold = replace(self, factor=factor, estimate=estimate)
        if not self.doubt:
            return fold
        slopes = (basis.design(candidate.phases, 1) @ c)[index] * (line.y - 0.5)
        information = (expected * factor) @ slopes**2 + 1
        move = np.clip((line.counts - expected * factor) @ slopes / information, -0.25, 0.25)
        return replace(fold, repeats=self.repeats + move, doubt=(tempering * information) ** -0.5)
