"""`fit_density`."""

import warnings
from functools import partial
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.data.columns import Column
from hscale.data.dimensions import unchained
from hscale.data.observations import read_observations
from hscale.data.recording import Recording
from hscale.fits import pipeline
from hscale.fits.density.candidate import DensityCandidate, density_candidates
from hscale.fits.density.data import DensityData
from hscale.fits.density.polygon import polygon_candidate, polygon_distribution
from hscale.fits.density.recorded import no_recording, record
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.functions.distribution import Distribution
from hscale.functions.sources import View
from hscale.geometry.frames import Frame, read_bounds, read_periodic
from hscale.geometry.windows import Window, is_polygon, read_window
from hscale.results.density import DensityFit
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
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> DensityFit:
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
    table, bins = read_observations("x", x, counts, weights, histogram, time_unit)
    options = Options.read(len(table.columns), basis, alpha, draws, threads, progress, rng)
    if bounds is None and bins is not None:
        bounds = [edges[[0, -1]] for edges in bins]
    if dependent and bins is not None:
        raise ValueError(
            "dependent is for rows in the order of a chain, which a histogram has lost"
        )
    box, polygon = _support(bounds, periodic, table.columns)

    data = DensityData.read(table, box, bins, chains if dependent is None else bool(dependent))
    if polygon is None:
        candidates = partial(density_candidates, data, options.series)
        levelled = partial(candidates, levelled=True) if data.cells else None
        outcome = pipeline.run(candidates(), options, fallback=levelled)
        smooth = _normalised(data, outcome)
        view = _view(data, smooth.panels[0])
    else:
        outcome = pipeline.run([polygon_candidate(data, polygon, bins, options.series)], options)
        smooth, view = polygon_distribution(outcome, polygon), View(table.columns, polygon, True)
    if bins is None:
        recorded = record(data, smooth, view, options.rng)
    else:  # a histogram's bins are no values
        recorded = no_recording(box.d, options.draws)
    if recorded.faults:
        warnings.warn(
            "the fit disagrees with its data: " + "; ".join(recorded.faults), stacklevel=3
        )
    return DensityFit(
        field=smooth.field.shifted(
            np.log1p(-recorded.probabilities.sum(axis=0).clip(0, 1 - 1e-15))
        ),
        view=view,
        report=outcome.report,
        count=data.overview.count,
        missing=table.missing,
        threads=threads,
        progress=progress,
        panels=smooth.panels,
        effective_count=data.tempering * data.overview.mass,
        histogram=_histogram(data, view) if box.d == 1 else None,
        law=recorded.law,
        atom_values=recorded.atoms,
        atom_draws=recorded.probabilities,
        roundings=tuple(map(_rounding_text, data.recordings, table.columns)),
    )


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


def _normalised(data: DensityData, outcome: Outcome) -> Distribution:
    shifts, panels = [], []
    for estimate, coefficients in zip(outcome.estimates, outcome.coefficients, strict=True):
        assert isinstance(estimate.candidate, DensityCandidate)
        shift, edges = estimate.candidate.normalised(coefficients)
        shifts.append(shift)
        panels.append(edges)
    return Distribution(outcome.field(data.frame, shifts), tuple(panels))


def _rounding_text(recording: Recording, column: Column) -> str:
    """The grids that an axis was rounded to, coarsest first."""
    if not recording.grids[-1].discrete:
        return ""
    unit, texts = f" {column.unit}s" * (column.kind != "number"), []
    for grid, share in zip(recording.grids[::-1], recording.shares[::-1].tolist(), strict=True):
        text = f"to {grid.spacing:.4g}{unit}" if grid.spacing else "in unequal cells"
        percent = f" ({share:.0%})" * (share < 0.995)
        texts += [(text if grid.discrete else "exactly") + percent] * (share >= 0.005)
    return ", ".join(texts)


def _view(data: DensityData, panels: tuple[Array, ...]) -> View:
    """The middle 99.8% of the data and a margin, which is less if the tails are heavy."""
    frame, (points, masses) = data.frame, data.smooth.outline()
    ends = np.quantile(points, [0.001, 0.25, 0.75, 0.999], 0, weights=masses, method="inverted_cdf")
    reach = 12 * np.where(ends[2] > ends[1], ends[2] - ends[1], np.inf)
    first, last = np.maximum(ends[0], ends[1] - reach), np.minimum(ends[3], ends[2] + reach)
    margin = np.maximum(0.12 * (last - first), 0.3 / frame.matrix.diagonal() * (last == first))
    margin = np.maximum(margin, [recording.grid.resolution for recording in data.recordings])
    low = np.where(frame.periodic, frame.low, np.maximum(first - margin, frame.low))
    high = np.where(frame.periodic, frame.high, np.minimum(last + margin, frame.high))
    detail = frame.restore(panels[0][:, None])[:, 0] if frame.d == 1 else None
    if detail is not None:
        detail = np.r_[low, detail[(low < detail) & (detail < high)], high]
    return View(frame.columns, Window(low, high), detail=detail)


def _histogram(data: DensityData, view: View) -> tuple[Array, Array]:
    """The heights and edges of a histogram of the rows that are no point mass."""
    frame, grid = data.frame, data.recordings[0].grid
    (low,), (high,) = view.window.low, view.window.high
    x, masses = data.smooth.outline()
    width = (high - low) / np.clip(3 * min(data.n, len(x) * 50) ** 0.4, 12, 80)
    if grid.spacing:  # whole cells, or the bars would form a comb
        width = grid.spacing * np.ceil(width / grid.spacing)
        low -= (low - grid.origin - grid.spacing / 2) % grid.spacing
    edges = np.arange(low, high + width, width) if grid.edges is None else grid.edges
    edges = np.clip(edges, frame.low[0], frame.high[0])
    edges = edges[np.append(np.diff(edges) > 1e-6 * width, True)]
    masses = np.histogram(frame.wrap(x)[:, 0], edges, weights=masses)[0]
    return masses * data.smooth.mass / data.overview.mass / np.diff(edges), edges
