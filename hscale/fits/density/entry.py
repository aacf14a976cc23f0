"""`fit_density`."""

from functools import partial
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Seed
from hscale.data.columns import Column
from hscale.data.dimensions import unchained
from hscale.data.groups import gathered, like, split_by, with_labels
from hscale.data.observations import read_observations
from hscale.fits import pipeline
from hscale.fits.conditional.answer import fit_conditional, read_pairs
from hscale.fits.density.answer import density_fit
from hscale.fits.density.candidate import density_candidates
from hscale.fits.density.circle import unrolled
from hscale.fits.density.data import DensityData
from hscale.fits.density.errors import MeasuredData, with_errors
from hscale.fits.density.groups import group_densities, log_shares
from hscale.fits.density.polygon import polygon_candidate
from hscale.fits.intensity.search import searched
from hscale.fits.options import Options
from hscale.fits.survival.answer import fit_censored
from hscale.geometry.frames import Frame, read_bounds, read_periodic
from hscale.geometry.windows import Window, is_polygon, read_window
from hscale.quadrature.cells import Cells
from hscale.results.density import DensityFit
from hscale.results.groups import GroupFits
from hscale.runtime import serial_blas


@serial_blas
def fit_density(
    x: Any = None,
    bounds: Any = None,
    *,
    periodic: bool | ArrayLike = False,
    counts: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    histogram: tuple[Any, ...] | None = None,
    dependent: bool | None = None,
    observed: Any = None,
    entry: Any = None,
    intervals: Any = None,
    errors: Any = None,
    given: Any = None,
    by: Any = None,
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Any:
    """Estimate a probability density, with its derivatives and credible bands.

    Rounding, heaping, point masses, edges, steps, heavy tails, far outliers and correlation are
    noticed without being told.

    Parameters
    ----------
    x : array_like or data frame
        Of shape (n,) or (n, d), with d at most 3. It may hold dates, or be memory-mapped or Dask.
    bounds : (low, high), one pair for each axis, Shapely polygon, or (polygon, (low, high))
        The support. None is no limit.
    periodic : bool, or one for each axis
        Whether the two bounds are the same point, as for an angle.
    counts : array_like
        Row i stands for that many observations.
    weights : array_like
        Importance weights. Only their ratios matter, and bands follow the effective sample size.
    histogram : tuple
        In place of x, the (counts, edges) of `numpy.histogram` or `numpy.histogramdd`. Its outer
        edges are the bounds unless others are given.
    dependent : bool, optional
        Whether the rows are successive draws of a chain, which are worth fewer independent ones.
        By default they are if x is an xarray with the dimensions `chain` and `draw`.
    observed : array_like of bool
        False where x is a time of censoring, so that the true value is greater.
    entry : array_like
        When each row came under observation. It would not have been seen had it failed before.
    intervals : (low, high)
        In place of x, where each value lies: above low and at most high, or exactly there if the
        two are equal. An open end is ±inf. With any of these three the result is a `SurvivalFit`,
        and values that are never negative are times since 0 unless there are `bounds`.
    errors : float or array_like
        The standard deviation of a Gaussian error in x, for all rows or for each. The fit is then
        of the true values, which alone have to keep within the `bounds`.
    given : array_like or data frame
        One or two covariates. The result is then a `ConditionalFit`, of x's density given them.
    by : array_like
        A label for each row. The result is then a `GroupFits`, with a fit for each label.
    time_unit : str
        What a density over dates is per: "second", "minute", "hour", "day", "week" or "year".
    basis : {"cosine", "wavelet", "fourier"}
    alpha : float, optional
        The prior's regularity. By default it is learned.
    draws : int, optional
        Posterior draws in total: by default 1,000.
    threads : int, optional
        By default one for each core, up to 8. Results do not depend on it.
    progress : bool, optional
        By default a bar appears after two seconds.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> x = np.random.default_rng(0).exponential(size=5000)
    >>> fit = hs.fit_density(x, bounds=(0, None), rng=0)
    >>> print(fit.density.mean([-1, 0]).round(1), fit.score.mean(0).round(1))
    [0. 1.] -1.0
    """
    checks.instance("dependent", dependent, bool, np.bool_, NoneType)
    x, chains = unchained(x)
    columns = {"rows": x, "counts": counts, "weights": weights}
    censoring = {"observed": observed, "entry": entry, "intervals": intervals}
    plain = {
        "histogram": histogram,
        "periodic": np.any(periodic) or None,
        "dependent": dependent or None,
    }
    _refuse_together(censoring, {"errors": errors}, {"given": given}, plain)
    _refuse_together({"given": given}, {"by": by})
    settings = basis, alpha, draws, threads, progress, rng
    if any(value is not None for value in censoring.values()):
        return fit_censored(columns | censoring, by, bounds, time_unit, Options.read(1, *settings))
    if given is not None:
        table = read_pairs(columns, given, time_unit)
        return fit_conditional(table, bounds, Options.read(len(table.columns), *settings))
    if errors is not None:
        columns = with_errors(columns, errors, time_unit)
    columns, labels = with_labels("x", columns, by)
    table, bins = read_observations("x", histogram=histogram, time_unit=time_unit, **columns)
    options = Options.read(len(table.columns), *settings)
    if bounds is None and bins is not None:
        bounds = [edges[[0, -1]] for edges in bins]
    if dependent and bins is not None:
        raise ValueError(
            "dependent is for rows in the order of a chain, which a histogram has lost"
        )
    box, polygon = _support(bounds, periodic, table.columns)

    chain = chains if dependent is None else bool(dependent)
    read: Any = partial(DensityData.read, box=box, bins=bins, dependent=chain)
    if errors is not None:
        if box.d > 1:
            raise ValueError(f"errors is for one column, but x has {box.d}")
        read = partial(MeasuredData.measured_in, box=box)
    if labels is None:
        return _fitted(read(table), polygon, options)
    tables, missing = split_by(table, labels)
    data = read(like(table, gathered(*tables)))
    parts = [data.part(own) for own in tables]
    fits, log_bayes_factor = group_densities(data, parts, polygon, options)
    masses = np.array([part.overview.mass for part in parts])
    shares = log_shares(data.rows * masses / masses.sum(), options)
    return GroupFits.of(labels, fits, log_bayes_factor, missing, shares)


def _refuse_together(*kinds: dict[str, Any]) -> None:
    """Raise if arguments of two kinds were given."""
    given = [names[0] for kind in kinds if (names := [k for k, v in kind.items() if v is not None])]
    if len(given) > 1:
        raise ValueError(f"{given[0]} cannot be combined with {given[1]}")


def _fitted(data: DensityData, polygon: Window | None, options: Options) -> DensityFit:
    if polygon is None:
        candidates = partial(density_candidates, unrolled(data), options.series)
        levelled = partial(candidates, levelled=True) if isinstance(data.cells, Cells) else None
        outcome = pipeline.run(candidates(), options, fallback=levelled)
    else:
        outcome = searched(polygon_candidate(data, polygon, options.series), options)
    return density_fit(data, outcome, polygon, options, data)


def _support(
    bounds: Any, periodic: Any, columns: tuple[Column, ...]
) -> tuple[Frame, Window | None]:
    """The box of the bounds, and any polygon within it."""
    polygon = None
    if is_polygon(bounds[0] if isinstance(bounds, list | tuple) and bounds else bounds):
        polygon = read_window("bounds", bounds, columns)
        low, high, wraps = polygon.low, polygon.high, read_periodic(periodic, len(columns))
        if wraps[:2].any():
            raise ValueError("periodic cannot apply to the axes of a polygon")
    else:
        low, high, wraps = read_bounds(bounds, periodic, columns)
    return Frame(columns, low, np.eye(len(low)), low, high, wraps), polygon
