"""Detail on a map that a smooth fit passes over: close pairs of points, and repeated locations."""

import math
from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.fits.intensity.data import IntensityData
from hscale.inference.laplace import Laplace


def _resolved(data: IntensityData) -> Array:
    """The most functions across the window that cannot single out one recorded location."""
    return np.array([1 / (defaults.CLUSTER_CELLS * g.resolution or 1e-9) for g in data.grids])


def _pairs_z(data: IntensityData, laplace: Laplace, across: Array) -> float:
    """How far pairs of distinct points in one small cell outnumber those that a fit expects."""
    curvature = laplace.mode.hessian.curvature
    indices, volumes = [], np.ones(1)
    for nodes, y in zip(curvature.quadrature.y, data.measure.nodes, strict=True):
        edges = np.r_[0, (nodes[1:] + nodes[:-1]) / 2, 1].clip(0, 1)
        indices.append(np.searchsorted(edges[1:-1], y))
        volumes = volumes * np.diff(edges)[indices[-1]]
    count = len(data.measure.masses)
    rates = curvature.masses[tuple(indices)] / (volumes + 1e-300) * (count / data.n)
    scores = []
    for cells in (across / 2, across, 2 * across):
        x, y = (np.floor(y * c).astype(int) for y, c in zip(data.measure.nodes, cells, strict=True))
        place = x * (int(cells[1]) + 1) + y
        expected = rates / cells.prod()
        # Each point's neighbours count in proportion to what they tell of a faint field.
        neighbours, weights = np.bincount(place)[place] - 1, 1 / (1 + expected / 4) ** 2
        excess = weights @ (neighbours - expected)
        variance = weights**2 @ (expected * (2 + expected)) + 4
        scores.append(
            excess / math.sqrt(variance) * (excess > defaults.FINE_EXCESS * weights @ expected)
        )
    return max(scores)


def with_fine_series(candidate: IntensityCandidate, laplace: Laplace) -> IntensityCandidate | None:
    """The same with a second, short-ranged series, if close pairs call for one."""
    data, options = candidate.data, candidate.options
    if data.frame.d != 2 or data.sides is None or not (laplace.model.predictor.series and data.n):
        return None
    if data.table is None or data.rows or candidate.angle is not None or options.alpha:
        return None
    across = data.sides * math.sqrt(defaults.ROUGH_FUNCTIONS / data.sides.prod())
    across = np.minimum(across, np.minimum(_resolved(data), candidate.finest))
    present = (1 - 2 * np.array(candidate.margins)) * candidate.sizes
    if across.prod() < 2 * present.prod() or _pairs_z(data, laplace, across) < defaults.FINE_Z:
        return None
    margins = tuple(min(margin, 1 / 8) for margin in candidate.margins)
    sizes = options.sizes_within(across / (1 - 2 * np.array(margins)), candidate.limits(margins))
    log_odds = candidate.log_odds + defaults.FINE_LOG_ODDS
    return candidate.resumed(
        laplace, fine=True, sizes=sizes, margins=margins, fineness=1, log_odds=log_odds
    )


def with_repeats(candidate: IntensityCandidate, laplace: Laplace) -> IntensityCandidate | None:
    """The same with repeated locations in full, if the map is so detailed that they are part of it.

    Its basis stays too coarse to make a spike of one address.
    """
    data = candidate.data
    if data.sides is None or data.dispersion == 1:
        return None
    if laplace.freedom.sum() < max(defaults.FINE_FREEDOM, defaults.FINE_SHARE * data.n):
        return None
    inside = 1 - 2 * np.array(candidate.margins)
    affordable = (defaults.MAP_FUNCTIONS / math.prod(candidate.sizes)) ** (1 / data.frame.d)
    growth = np.clip(affordable, 1, defaults.REPEATS_GROWTH)
    finest = np.minimum(growth * inside * candidate.sizes, _resolved(data))
    return candidate.resumed(
        laplace,
        sizes=candidate.options.sizes_within(np.array(candidate.sizes), finest / inside + 1),
        data=replace(data, tempering=data.tempering * data.dispersion),
        finest=finest,
        largest=defaults.REPEATS_AMPLITUDE * laplace.series_values[0],
        repeats=data.dispersion,
    )
