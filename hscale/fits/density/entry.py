"""`fit_density`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale.checks import Array, Seed
from hscale.data.observations import read_observations
from hscale.fits import pipeline
from hscale.fits.density.candidate import DensityCandidate, density_candidates
from hscale.fits.density.data import DensityData
from hscale.fits.options import Options
from hscale.functions.sources import View
from hscale.geometry.frames import read_bounds
from hscale.geometry.windows import Window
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
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> DensityFit:
    """Estimate a probability density, with its derivatives and credible bands.

    Rounding, ties, heavy tails, far outliers and correlation are noticed without being told.

    Parameters
    ----------
    x : array_like or data frame
        Of shape (n,) or (n, d), with d at most 3. It may hold dates, or be memory-mapped or Dask.
    bounds : (low, high), or one pair for each axis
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
    table, cells = read_observations("x", x, counts, weights, histogram, time_unit)
    d = len(table.columns)
    options = Options.read(d, basis, alpha, draws, threads, progress, rng)
    if bounds is None and cells is not None:
        bounds = [edges[[0, -1]] for edges in cells]
    low, high, wraps = read_bounds(bounds, periodic, table.columns)

    data = DensityData.read(table, low, high, wraps, cells)
    outcome = pipeline.run(density_candidates(data, options.series), options)
    shifts, panels = [], []
    for estimate, coefficients in zip(outcome.estimates, outcome.coefficients, strict=True):
        assert isinstance(estimate.candidate, DensityCandidate)
        shift, edges = estimate.candidate.normalised(coefficients)
        shifts.append(shift)
        panels.append(edges)
    return DensityFit(
        field=outcome.field(data.frame, shifts),
        view=(view := _view(data, panels[0])),
        report=outcome.report,
        count=data.overview.count,
        missing=table.missing,
        threads=threads,
        progress=progress,
        panels=tuple(panels),
        effective_count=data.n,
        histogram=_histogram(data, view) if d == 1 else None,
    )


def _view(data: DensityData, panels: tuple[Array, ...]) -> View:
    """The middle 99.8% of the data and a margin, which is less if the tails are heavy."""
    frame, (points, masses) = data.frame, data.overview.outline()
    ends = np.quantile(points, [0.001, 0.25, 0.75, 0.999], 0, weights=masses, method="inverted_cdf")
    reach = 12 * np.where(ends[2] > ends[1], ends[2] - ends[1], np.inf)
    first, last = np.maximum(ends[0], ends[1] - reach), np.minimum(ends[3], ends[2] + reach)
    margin = np.maximum(0.12 * (last - first), 0.3 / frame.matrix.diagonal() * (last == first))
    low = np.where(frame.periodic, frame.low, np.maximum(first - margin, frame.low))
    high = np.where(frame.periodic, frame.high, np.minimum(last + margin, frame.high))
    detail = frame.restore(panels[0][:, None])[:, 0] if frame.d == 1 else None
    if detail is not None:
        detail = np.r_[low, detail[(low < detail) & (detail < high)], high]
    return View(frame.columns, Window(low, high), detail=detail)


def _histogram(data: DensityData, view: View) -> tuple[Array, Array]:
    """The heights and edges of a histogram to draw behind the fit."""
    (support,), frame = data.supports, data.frame
    low, high = (np.r_[view.window.low, view.window.high] - frame.centre) * frame.matrix[0, 0]
    width = (high - low) / np.clip(3 * min(data.n, len(support.values) * 50) ** 0.4, 12, 80)
    if spacing := support.recording.spacing:  # whole cells, or the bars would form a comb
        width = spacing * np.ceil(width / spacing)
        low -= (low - support.recording.origin - spacing / 2) % spacing
    edges = support.recording.edges
    edges = np.arange(low, high + width, width) if edges is None else edges
    edges = np.clip(edges, support.low, support.high)
    edges = edges[np.append(np.diff(edges) > 1e-6 * width, True)]
    masses, x = (
        np.histogram(support.values, edges, weights=support.masses)[0],
        frame.restore(edges[:, None])[:, 0],
    )
    return masses / np.diff(x), x
