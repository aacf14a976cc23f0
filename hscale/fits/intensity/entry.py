"""`fit_intensity`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.data import geo
from hscale.data.groups import gathered, like, split_by, with_labels
from hscale.data.observations import empty_table, read_observations
from hscale.fits.intensity import answer, arguments
from hscale.fits.intensity.areas import AreaCandidate, read_areas
from hscale.fits.intensity.candidate import intensity_candidate
from hscale.fits.intensity.cycles import find_cycles, time_axis
from hscale.fits.intensity.data import IntensityData, read_bends
from hscale.fits.intensity.drawn_cycles import with_cycles
from hscale.fits.intensity.groups import type_intensities
from hscale.fits.intensity.search import searched
from hscale.fits.options import Options
from hscale.fits.signal.arguments import read_periods
from hscale.functions.counts import Counts
from hscale.geometry.frames import read_periodic
from hscale.geometry.layers import Layer
from hscale.geometry.rasters import Raster
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window, read_window, window_limits
from hscale.results.groups import GroupFits
from hscale.results.intensity import IntensityFit
from hscale.runtime import serial_blas


@serial_blas
def fit_intensity(
    points: Any = None,
    window: Any = None,
    *,
    areas: tuple[Any, Any] | None = None,
    exposure: Any = None,
    replicates: int = 1,
    covariates: Mapping[str, Any] | None = None,
    field: bool = True,
    periodic: bool | ArrayLike = False,
    period: Any = None,
    counts: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    histogram: tuple[Any, ...] | None = None,
    by: Any = None,
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Any:
    """Estimate the intensity of a Poisson process, with its derivatives and credible bands.

    The points arrive at the rate replicates · exposure(x) · intensity(x), and the log intensity is
    a latent field plus the effects of any covariates. Cycles in time, hot spots, clusters and a
    map's direction are added where the data show them.

    Parameters
    ----------
    points : array_like, data frame, GeoDataFrame, GeoSeries or Raster
        Of shape (n,) or (n, d), with d at most 3. There may be none. It may hold dates, or be
        memory-mapped or Dask. A `Raster` holds counts on a grid, and its blanks are unobserved.
        Windows and rasters are converted to the points' coordinate system, and rates are per true
        area: per square metre for longitudes and latitudes.
    window : (low, high) pairs, polygons, or (polygons, (start, end))
        Where points were looked for. Polygons are Shapely's or GeoPandas', and several are united.
        Counts on a grid have their own window by default.
    areas : (polygons, counts)
        In place of points and a window. A count that is missing was not observed.
    exposure : float, function, Raster or xarray.DataArray
        Such as the population at risk or the survey effort, per unit of area. With `areas` it may
        be one total for each polygon, which is spread evenly over it.
    replicates : int
        How many independent patterns were pooled into `points`.
    covariates : dict of functions, Raster or xarray.DataArray
        A function takes the points as one array, or one argument for each coordinate. Text values
        are categories, each compared with the first in sorted order. Effects are linear, but for
        covariates that are wrapped in `smooth`.
    field : bool
        False leaves a plain Poisson regression.
    periodic : bool, or one for each axis
        Whether the window's two ends are the same point, as for the time of day.
    period : float, duration or a list of them
        Of cycles in time. By default clear ones are found; [] allows none.
    counts : array_like
        Row i stands for that many points.
    weights : array_like
        Point i counts as weights[i], as with inverse detection probabilities. Bands follow the
        effective sample size.
    histogram, by, time_unit, basis, alpha, draws, threads, progress, rng
        As for `fit_density`. A rate over dates is per `time_unit`.

    Examples
    --------
    >>> points = np.random.default_rng(0).uniform(0, 2, size=(600, 2))
    >>> fit = hs.fit_intensity(points, window=[(0, 2), (0, 2)], rng=0)
    >>> print(fit.intensity.mean([1, 1]).round(-1), fit.expected_count().mean().round(-1))
    150.0 600.0
    """
    replicates = checks.integer("replicates", replicates)
    checks.instance("field", field, bool, np.bool_)
    if areas is not None:
        others = points, window, period, counts, weights, histogram, by
        if any(given is not None for given in others) or np.any(periodic):
            raise ValueError(
                "areas takes the place of points and window, so period, periodic, counts, weights, "
                "histogram and by cannot go with it"
            )
        options = Options.read(2, basis, alpha, draws, threads, progress, rng)
        return _fit_areas(areas, exposure, covariates, replicates, bool(field), options)
    observed: Layer | None = None
    cells: list[Array] | None
    crs = arguments.system_of(points, window)
    if geo.is_geo(points):
        points = arguments.geo_rows(points, window, crs)
        window = arguments.window_around(window, points, crs)
    rows, labels = with_labels("points", {"rows": points, "counts": counts, "weights": weights}, by)
    if isinstance(points, Raster):
        if any(given is not None for given in (counts, weights, histogram, by)):
            raise ValueError(
                "points is a Raster of counts, so counts, weights, histogram and by are not"
            )
        table, cells, observed = arguments.read_counts(points, time_unit)
    else:
        table, cells = read_observations("points", histogram=histogram, time_unit=time_unit, **rows)
    if window is None and cells is None:
        raise TypeError("window is missing: an intensity depends on where points were looked for")
    if isinstance(points, list | tuple | np.ndarray) and not len(points) and np.ndim(points) == 1:
        table = empty_table("points", window_limits(window), time_unit)
    columns = table.columns = arguments.with_system(table.columns, crs)
    options = Options.read(d := len(columns), basis, alpha, draws, threads, progress, rng)
    if window is None and cells is not None:
        extent = Window(*np.array([edges[[0, -1]] for edges in cells]).T)
    else:
        extent = read_window("window", window, columns)
    wraps = read_periodic(periodic, d)
    if extent.rings and wraps[:2].any():
        raise ValueError("periodic cannot apply to the axes of a polygon")
    region = StudyRegion.read(extent, columns, exposure, covariates)
    if observed is not None:
        if region.exposure is not None:
            seen = region.exposure.at(np.ix_(*observed.centres)) * observed.values
            observed = replace(observed, values=seen)
        region = replace(region, exposure=observed)

    time = time_axis(columns, named=True) or 0
    periods = read_periods(period, columns[time : time + 1], wraps[time])
    periods = [] if periods is None and not field else periods
    tables, missing = ([], 0) if labels is None else split_by(table, labels)
    data, *parts = (
        IntensityData.read(own, region, exposure, wraps, replicates, cells)
        for own in ([like(table, gathered(*tables)), *tables] if tables else [table])
    )
    data = replace(data, bends=read_bends(region, covariates))
    candidate = intensity_candidate(data, bool(field), options.series)
    if labels is not None:
        fits, log_bayes_factor = type_intensities(candidate, parts, periods, options)
        return GroupFits.of(labels, fits, log_bayes_factor, missing)
    rhythm, folds = find_cycles(data, periods)
    outcome = searched(replace(candidate, rhythm=rhythm), options)
    fit = answer.with_clusters(answer.result(outcome, options), outcome, options)
    return replace(with_cycles(fit, rhythm, folds, options), missing=table.missing)


def _fit_areas(
    areas: Any, exposure: Any, covariates: Any, replicates: int, field: bool, options: Options
) -> IntensityFit:
    data = read_areas(areas, exposure, covariates, replicates)
    data = replace(data, bends=read_bends(data.region, covariates))
    candidate = intensity_candidate(data, field, options.series, AreaCandidate)
    fit = answer.result(searched(candidate, options), options)
    if missing := int(np.isnan(data.measure.masses).sum()):  # the rule has left those districts out
        return replace(fit, missing=missing, totals=Counts(fit.field, fit.region).within(None))
    return fit
