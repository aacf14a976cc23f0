"""`fit_intensity`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.data.groups import gathered, like, split_by, with_labels
from hscale.data.observations import cell_table, empty_table, read_observations
from hscale.data.tables import Table
from hscale.fits import pipeline
from hscale.fits.intensity.candidate import intensity_candidate
from hscale.fits.intensity.data import IntensityData
from hscale.fits.intensity.groups import fit_types
from hscale.fits.intensity.search import IntensitySearch, candidate_of, on_products
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.functions.sources import View
from hscale.geometry.frames import read_periodic
from hscale.geometry.rasters import Layer, Raster, place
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
    exposure: Any = None,
    replicates: int = 1,
    covariates: Mapping[str, Any] | None = None,
    field: bool = True,
    periodic: bool | ArrayLike = False,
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
    a latent field plus a linear term in any covariates.

    Parameters
    ----------
    points : array_like, data frame or Raster
        Of shape (n,) or (n, d), with d at most 3. There may be none. It may hold dates, or be
        memory-mapped or Dask. A `Raster` holds counts on a grid, and its blanks are unobserved.
    window : (low, high) pairs, Shapely polygon, or (polygon, (start, end))
        Where points were looked for. Counts on a grid have their own by default.
    exposure : float, function or Raster
        Such as the population at risk or the survey effort.
    replicates : int
        How many independent patterns were pooled into `points`.
    covariates : dict of functions or Raster
        A function takes the points as one array, or one argument for each coordinate. Text values
        are categories, each compared with the first in sorted order.
    field : bool
        False leaves a plain Poisson regression.
    periodic : bool, or one for each axis
        Whether the window's two ends are the same point, as for the time of day.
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
    observed: Layer | None = None
    cells: list[Array] | None
    rows, labels = with_labels("points", {"rows": points, "counts": counts, "weights": weights}, by)
    if isinstance(points, Raster):
        if any(given is not None for given in (counts, weights, histogram, by)):
            raise ValueError(
                "points is a Raster of counts, so counts, weights, histogram and by are not"
            )
        table, cells, observed = _read_counts(points, time_unit)
    else:
        table, cells = read_observations("points", histogram=histogram, time_unit=time_unit, **rows)
    if window is None and cells is None:
        raise TypeError("window is missing: an intensity depends on where points were looked for")
    if isinstance(points, list | tuple | np.ndarray) and not len(points) and np.ndim(points) == 1:
        table = empty_table("points", window_limits(window), time_unit)
    columns, d = table.columns, len(table.columns)
    options = Options.read(d, basis, alpha, draws, threads, progress, rng)
    replicates = checks.integer("replicates", replicates)
    checks.instance("field", field, bool, np.bool_)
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

    if labels is not None:
        tables, missing = split_by(table, labels)
        data, *parts = (
            IntensityData.read(own, region, exposure, wraps, replicates, None)
            for own in (like(table, gathered(*tables)), *tables)
        )
        groups = fit_types(intensity_candidate(data, bool(field), options.series), parts, options)
        fits = [_result(outcome, options) for outcome in groups.outcomes]
        return GroupFits.of(labels, fits, groups.log_bayes_factor, missing)
    data = IntensityData.read(table, region, exposure, wraps, replicates, cells)
    candidate = intensity_candidate(data, bool(field), options.series)
    outcome = pipeline.run([candidate], options, IntensitySearch())
    return replace(_result(outcome, options), missing=table.missing)


def _read_counts(raster: Raster, time_unit: str) -> tuple[Table, list[Array], Layer | None]:
    """The table, the edges of the cells, and which are observed if any is blank."""
    if raster.levels or any(axis is None for axis in raster.axes):
        raise ValueError("points must be a Raster of numbers, with centres for every axis")
    columns = raster._columns("points", time_unit)
    layer = place("points", raster, columns)
    cells = [
        np.r_[2 * c[0] - e[0], e, 2 * c[-1] - e[-1]]
        for c, e in zip(layer.centres, layer.edges, strict=True)
    ]
    table = cell_table("points", np.nan_to_num(layer.values), list(layer.centres), columns)
    blank = np.isnan(layer.values)
    if blank.all():
        raise ValueError("points is a Raster in which every pixel is blank")
    return (
        table,
        cells,
        replace(layer, name="exposure", values=1.0 * ~blank) if blank.any() else None,
    )


def _result(outcome: Outcome, options: Options) -> IntensityFit:
    outcome = on_products(outcome)
    (estimate,), (coefficients,) = outcome.estimates, outcome.coefficients
    data = candidate_of(estimate).data
    likelihood, field = candidate_of(estimate).unmixed, outcome.field(data.frame, [data.level])
    quadrature, window = likelihood.quadrature, data.region.window
    series = coefficients[: quadrature.modes]
    window_mean = likelihood.expand(np.zeros(quadrature.size)).mean[: quadrature.modes]
    intercept = field.parts[0].shift + window_mean.astype(series.dtype) @ series
    log_totals = quadrature.log_integral_of_columns(coefficients)
    totals = np.exp(log_totals + math.log(likelihood.n / data.tempering / data.replicates))
    return IntensityFit(
        field=field,
        view=View(data.frame.columns, window, data.region.is_map(data.frame.columns)),
        # Given the field, so that comparing with a fit that has none gives a Bayes factor.
        report=replace(outcome.report, log_evidence=estimate.log_evidence_with_series),
        count=data.count,
        threads=options.threads,
        progress=options.progress,
        region=data.region,
        replicates=data.replicates,
        intercept=intercept[outcome.order],
        totals=totals[outcome.order],
    )
