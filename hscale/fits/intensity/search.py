"""The search for an intensity's model: a plain one first, then what cheap tests point to."""

import math
from collections.abc import Sequence
from dataclasses import replace

from hscale import defaults
from hscale.fits import pipeline
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.fits.intensity.directions import directed
from hscale.fits.intensity.fine import with_fine_series, with_repeats
from hscale.fits.intensity.hot_spots import find_spots
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.fits.pipeline import Strategy
from hscale.inference.candidates import Candidate
from hscale.inference.search import Estimate, Tick, pursued, with_missed_waves
from hscale.priors.maps import IsotropicPrior


def candidate_of(estimate: Estimate) -> IntensityCandidate:
    """An estimate's, which is an intensity's."""
    assert isinstance(estimate.candidate, IntensityCandidate)
    return estimate.candidate


def _better(*estimates: Estimate | None) -> Estimate:
    return max(filter(None, estimates), key=lambda estimate: estimate.log_evidence)


def _spotted(plain: IntensityCandidate, tick: Tick) -> Estimate | None:
    """The model with any hot spots, unless the rest of the pattern is about as sharp."""
    if math.prod(plain.sizes) == 1 or not (found := find_spots(plain.data)):
        return None
    (spots, log_odds), frame, sides = found, plain.data.frame, plain.data.sides
    start = replace(plain, spots=spots, log_odds=log_odds)
    if (
        sides is None
        or (spots.widths * frame.matrix.diagonal() * sides).min() < defaults.UNRESOLVED_SPOT
    ):
        return pursued(start, None, tick)
    estimate = _better(
        pursued(replace(start, finest=defaults.SPOTLESS_FUNCTIONS * sides), None, tick)
    )
    candidate = candidate_of(estimate)
    if (candidate.sizes > 0.85 * candidate.limits(candidate.margins)).all():
        return None
    return pursued(candidate.resumed(estimate.laplace, finest=math.inf), None, tick)


class IntensitySearch(Strategy):
    """Keeps one model, since each part is there only if the data plainly call for it.

    Only if `repeats` may repeated locations come to count in full.
    """

    def __init__(self, repeats: bool = True) -> None:
        self.repeats = repeats

    def search(self, candidates: Sequence[Candidate], tick: Tick) -> list[Estimate]:
        (plain,) = candidates
        assert isinstance(plain, IntensityCandidate)
        spotted = _spotted(plain, tick)
        best = _better(spotted, pursued(plain, spotted, tick))
        best = with_missed_waves(best, tick) if best.laplace.model.predictor.series else best
        for enriched in (directed, with_fine_series):
            if start := enriched(candidate_of(best), best.laplace):
                best = _better(best, pursued(start, best, tick))
        if self.repeats and (start := with_repeats(candidate_of(best), best.laplace)):
            best = pursued(start, None, tick) or best
        return [best]


def on_products(outcome: Outcome) -> Outcome:
    """With coefficients of the axes' own functions, and hyperparameters as users read them."""
    (estimate,), (c,), report = outcome.estimates, outcome.coefficients, outcome.report
    candidate, series = candidate_of(estimate), estimate.laplace.model.predictor.series
    if (
        series
        and isinstance(series.matern, IsotropicPrior)
        and report.hyperparameters["alpha"].any()
    ):
        report = replace(report, hyperparameters=series.matern.reported(report.hyperparameters))
    return replace(outcome, coefficients=[candidate.products(c)], report=report)


def searched(start: IntensityCandidate, options: Options) -> Outcome:
    """Draws of the best model that a search from this one finds."""
    return on_products(pipeline.run([start], options, IntensitySearch()))
