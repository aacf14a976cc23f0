"""Intensities of several types of point in one window."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hscale.fits import pipeline
from hscale.fits.groups import GroupCandidate, Groups, fit_groups
from hscale.fits.intensity import answer
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.fits.intensity.cycles import cycles_like, find_cycles
from hscale.fits.intensity.data import IntensityData
from hscale.fits.intensity.drawn_cycles import with_cycles
from hscale.fits.intensity.search import IntensitySearch, candidate_of, on_products
from hscale.fits.intensity.timeline import Rhythm
from hscale.fits.options import Options
from hscale.results.intensity import IntensityFit


def fit_types(
    start: IntensityCandidate,
    parts: Sequence[IntensityData],
    options: Options,
    rhythms: Sequence[Rhythm | None] | None = None,
) -> Groups:
    """`start` is for all the points together. Each type has a level of its own."""
    (best,) = pipeline.Found.among([start], IntensitySearch(repeats=False)).estimates
    pooled = replace(candidate_of(best), guess=best.laplace.named, coarser=None, log_odds=0)
    # The rule and the functions are common, so that one vector of coefficients suits all.
    parts = [replace(part, grids=start.data.grids, bends=start.data.bends) for part in parts]
    pairs = zip(parts, rhythms or [None] * len(parts), strict=True)
    members = [replace(pooled, data=part, rhythm=rhythm) for part, rhythm in pairs]
    groups = fit_groups(GroupCandidate.of(pooled, members, own_level=True), options)
    return replace(groups, outcomes=list(map(on_products, groups.outcomes)))


def type_intensities(
    start: IntensityCandidate,
    parts: Sequence[IntensityData],
    periods: list[float] | None,
    options: Options,
) -> tuple[list[IntensityFit], float]:
    """Each type's fit, and the log Bayes factor that they differ.

    Each has a shape of its own for every cycle that all together show.
    """
    rhythm, folds = find_cycles(start.data, periods)
    own = [cycles_like(part, rhythm, folds) for part in parts]
    groups = fit_types(replace(start, rhythm=rhythm), parts, options, [pair[0] for pair in own])
    fits = [
        with_cycles(answer.result(outcome, options), *pair, options)
        for outcome, pair in zip(groups.outcomes, own, strict=True)
    ]
    # What the types' own cycles gain over the common ones is evidence of a difference too.
    gain = sum(some.log_gain for some, _ in own if some) - (rhythm.log_gain if rhythm else 0)
    return fits, float(
        np.logaddexp(0, gain) - math.log(2) if rhythm else 0
    ) + groups.log_bayes_factor
