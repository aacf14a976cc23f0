"""The search for an intensity's model: a plain one first, then what cheap tests point to."""

import math
from collections.abc import Sequence
from dataclasses import replace

from hscale.fits import pipeline
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.fits.intensity.directions import directed
from hscale.fits.intensity.fine import with_fine_series, with_repeats
from hscale.fits.intensity.hot_spots import find_spots
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.fits.pipeline import Strategy
from hscale.inference.candidates import Candidate
from hscale.inference.search import Estimate, Tick, learn, pursued
from hscale.priors.maps import IsotropicPrior


def candidate_of(estimate: Estimate) -> IntensityCandidate:
    """An estimate's, which is an intensity's."""
    assert isinstance(estimate.candidate, IntensityCandidate)
    return estimate.candidate


class IntensitySearch(Strategy):
    """Keeps one model, since each part is there only if the data plainly call for it.

    Only if `repeats` may repeated locations come to count in full.
    """

    def __init__(self, repeats: bool = True) -> None:
        self.repeats = repeats

    def search(self, candidates: Sequence[Candidate], tick: Tick) -> list[Estimate]:
        (plain,) = candidates
        assert isinstance(plain, IntensityCandidate)
        if math.prod(plain.sizes) > 1 and (found := find_spots(plain.data)):
            candidates = [replace(plain, spots=found[0], log_odds=found[1]), plain]
        best = learn(candidates, tick)[0]
        for enriched in (directed, with_fine_series):
            if start := enriched(candidate_of(best), best.laplace):
                other = pursued(start, best, tick)
                best = other if other and other.log_evidence > best.log_evidence else best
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
