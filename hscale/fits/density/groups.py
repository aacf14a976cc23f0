"""Densities of several groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits import pipeline
from hscale.fits.density.answer import density_fit
from hscale.fits.density.candidate import DensityCandidate, density_candidates
from hscale.fits.density.circle import on_line, unrolled
from hscale.fits.density.data import DensityData
from hscale.fits.density.polygon import polygon_candidate
from hscale.fits.groups import GroupCandidate, Groups, fit_groups, with_point_masses
from hscale.fits.intensity.groups import fit_types
from hscale.fits.options import Options
from hscale.geometry.windows import Window
from hscale.results.density import DensityFit


def group_densities(
    data: DensityData, parts: Sequence[DensityData], polygon: Window | None, options: Options
) -> tuple[list[DensityFit], float]:
    """Each of the `parts`' fit, and the log Bayes factor for their differing."""
    if polygon is None:
        groups = _fitted(data, parts, options)
    else:
        start, *members = (polygon_candidate(d, polygon, options.series) for d in (data, *parts))
        groups = fit_types(start, [member.data for member in members], options)
    fits = []
    for part, outcome, alone in zip(parts, groups.outcomes, groups.alone, strict=True):
        own: Any = outcome.estimates[0].candidate
        own = own.data if alone and not data.frame.periodic[0] else part
        fits.append(density_fit(own, outcome, polygon, options, own if alone else data))
    if not any(recording.atoms.size for recording in data.recordings):
        return fits, groups.log_bayes_factor
    rest = np.array([part.rows * part.smooth.mass / part.overview.mass for part in parts])
    massed = np.array([part.rows for part in parts]) - rest
    return fits, with_point_masses(groups.log_bayes_factor, massed, rest)


def log_shares(sizes: Sequence[float], options: Options) -> Array:
    """Draws of each group's share of the population, up to a factor, under Jeffreys' prior."""
    gammas = options.rng.gamma(np.add(sizes, 0.5)[:, None], size=(len(sizes), options.draws))
    return np.log(gammas)


def _fitted(data: DensityData, parts: Sequence[DensityData], options: Options) -> Groups:
    if (line := unrolled(data)) is not data:
        data, parts = line, [line.part(on_line(part.table, line.frame)) for part in parts]
    starts = [c for c in density_candidates(data, options.series) if c.choices[0].series]
    best = pipeline.Found.among(starts).estimates[0]
    pooled = replace(best.candidate, guess=best.laplace.named, coarser=None)
    assert isinstance(pooled, DensityCandidate)
    # The base's prior odds count once.
    free = replace(pooled, choices=tuple(replace(c, log_odds=0) for c in pooled.choices))
    members = [
        replace(free if g else pooled, data=part, measure=part.measure(pooled.edges))
        for g, part in enumerate(parts)
    ]
    candidate = GroupCandidate.of(pooled, members)

    def alone(gain: float) -> list[pipeline.Found | None]:
        return [_alone(part, options) for part in parts] if gain > defaults.UNRELATED_NATS else []

    return fit_groups(candidate, options, alone)


def _alone(part: DensityData, options: Options) -> pipeline.Found | None:
    if round(part.n) < defaults.LEAST_ALONE:
        return None
    try:
        data = part.on_its_own()
    except ValueError:  # its values are all the same, or lie on a line
        return None
    return pipeline.Found.among(density_candidates(data, options.series))
