"""A density on a polygon: the intensity of the same points, over its own integral."""

import math
from dataclasses import replace

import numpy as np

from hscale.fits.density.data import DensityData
from hscale.fits.intensity.candidate import IntensityCandidate, intensity_candidate
from hscale.fits.intensity.data import IntensityData
from hscale.fits.outcome import Outcome
from hscale.functions.distribution import Distribution
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window
from hscale.inference.candidates import SeriesOptions


def polygon_candidate(
    data: DensityData, polygon: Window, options: SeriesOptions
) -> IntensityCandidate:
    """For the rows that are no point mass."""
    region = StudyRegion.read(polygon, data.frame.columns, None, None)
    pattern = IntensityData.read(data.points, region, None, data.frame.periodic, 1, data.bins)
    # Without a table there are no hot spots, which a density's law could not hold.
    pattern = replace(pattern, tempering=data.tempering, dispersion=1.0, table=None)
    return intensity_candidate(pattern, True, options)


def polygon_distribution(outcome: Outcome, polygon: Window) -> Distribution:
    """The draws, each with mass 1."""
    (estimate,), (coefficients,) = outcome.estimates, outcome.coefficients
    candidate = estimate.candidate
    assert isinstance(candidate, IntensityCandidate)
    frame, quadrature = candidate.data.frame, candidate.unmixed.quadrature
    shifts = frame.log_jacobian - quadrature.log_integral_of_columns(coefficients)
    counts = [max(size / 3, 24) if frame.d == 2 else max(size / 4, 6) for size in candidate.sizes]
    panels = tuple(np.linspace(0, 1, math.ceil(count) + 1) for count in counts)
    return Distribution(outcome.field(frame, [shifts]), (panels,), polygon)
