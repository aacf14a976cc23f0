"""Intensities of several types of point in one window."""

from collections.abc import Sequence
from dataclasses import replace

from hscale.fits import pipeline
from hscale.fits.groups import GroupCandidate, Groups, fit_groups
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.fits.intensity.data import IntensityData
from hscale.fits.options import Options


def fit_types(
    start: IntensityCandidate, parts: Sequence[IntensityData], options: Options
) -> Groups:
    """`start` is for all the points together. Each type has a level of its own."""
    (best,) = pipeline.Found.among([start]).estimates
    pooled = replace(best.candidate, guess=best.laplace.named, coarser=None)
    assert isinstance(pooled, IntensityCandidate)
    members = [replace(pooled, data=replace(part, grids=start.data.grids)) for part in parts]
    return fit_groups(GroupCandidate.of(pooled, members, own_level=True), options)
