"""`fit_signal`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Seed
from hscale.data.groups import split_by, with_labels
from hscale.data.samples import read_samples
from hscale.fits import pipeline
from hscale.fits.options import Options
from hscale.fits.signal.angles import unwrapped
from hscale.fits.signal.arguments import read_family, read_periods
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.groups import group_signals
from hscale.fits.signal.job import SignalJob
from hscale.geometry.frames import read_bounds
from hscale.likelihoods.responses import Response
from hscale.results.groups import GroupFits
from hscale.runtime import serial_blas
from hscale.terms.protocol import Term

_MOST_REPEATS = 1e9  # of a period, beyond which rounding blurs its phase


@serial_blas
def fit_signal(
    t: Any,
    y: ArrayLike,
    *,
    noise: float | ArrayLike | None = None,
    bounds: Any = None,
    periodic: bool | ArrayLike = False,
    counts: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    period: Any = None,
    correlated: bool | None = None,
    family: str | Response | None = None,
    trials: float | ArrayLike | None = None,
    exposure: float | ArrayLike | None = None,
    terms: Sequence[Term] = (),
    by: Any = None,
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Any:
    """Estimate a function from noisy samples, with its derivatives and credible bands.

    The noise may be correlated, heavy-tailed, of changing size or spiked with outliers, and the
    function may have steps, kinks, peaks and cycles. Each is used if the data show it.

    Parameters
    ----------
    t : array_like or data frame
        Of shape (n,) or (n, d), with d at most 3: even or uneven, in any order, with ties or dates.
        If y is a grid of values, the coordinates along each of its axes.
    y : array_like
        The samples. NaN marks a gap.
    noise : float or array_like, optional
        The noise's standard deviation, for all samples or for each. By default it is learned, as
        it also is if the data plainly have more.
    bounds : (low, high), or one pair for each axis
        The range to answer over, if it is wider than the data's. A periodic axis needs it.
    periodic : bool, or one for each axis
    counts : array_like
        Row i stands for that many samples.
    weights : array_like
        Relative precisions, if the noise varies in a known way but its size is unknown.
    period : float, duration or list, optional
        The periods of the signal's cycles, in `time_unit` for dates. By default clear ones are
        found. An empty list means that there are none.
    correlated : bool, optional
        Whether the noise is correlated between nearby samples. By default the evidence decides.
    family : {"gaussian", "binomial", "poisson", "angle"} or Response, optional
        The law of y. The signal is its mean, a probability, a rate for one unit of exposure, an
        unwrapped angle in radians, or a `Response`'s θ. The default is "binomial" if y has just
        the values 0 and 1, and otherwise "gaussian".
    trials, exposure : float or array_like, optional
        What each binomial or Poisson count is out of. Either implies its family.
    terms : list of Term
        Further summands of the signal, or of its noise.
    by, time_unit, basis, alpha, draws, threads, progress, rng
        As for `fit_density`. A slope over dates is per `time_unit`.

    Examples
    --------
    >>> t = np.linspace(0, 6, 500)
    >>> fit = hs.fit_signal(t, np.sin(t) + np.random.default_rng(0).normal(0, 0.05, 500), rng=0)
    >>> print(fit.signal.derivative(1).mean(np.pi).round(1), fit.noise.mean().round(2))
    -1.0 0.05
    """
    family = read_family(family, noise, trials, exposure)
    sizes = {k: v for k, v in (("trials", trials), ("exposure", exposure)) if v is not None}
    columns = {"t": t, "y": y, "noise": noise, "counts": counts, "weights": weights} | sizes
    columns, labels = with_labels("t", columns, by)
    table, name = read_samples(time_unit=time_unit, **columns)
    options = Options.read(len(table.columns), basis, alpha, draws, threads, progress, rng)
    low, high, wraps = read_bounds(bounds, periodic, table.columns)
    periods = read_periods(period, table.columns, wraps[0])
    # An array of either is in the table, with 1 as its unit.
    known = noise if noise is None else 1.0 if np.ndim(noise) else checks.positive("noise", noise)
    size = next((checks.positive(k, v) for k, v in sizes.items() if not np.ndim(v)), 1.0)
    if not isinstance(correlated, bool | np.bool_ | None):
        raise TypeError(f"correlated must be True, False or None, not {correlated!r}")
    if not isinstance(terms, list | tuple) or not all(isinstance(t, Term) for t in terms):
        raise TypeError(f"terms must be a list of hs.Term objects, not {terms!r}")

    data = SignalData.read(table, low, high, wraps)
    missing, frame = data.table.missing, data.frame
    for length in periods or ():
        if not 1e-3 < (frame.high[0] - frame.low[0]) / length < _MOST_REPEATS:
            raise ValueError(f"period is out of all proportion to the range of t: {length:g}")
    job = SignalJob(
        name=name,
        family=family or ("binomial" if data.binary else "gaussian"),
        known=known,
        size=size,
        periods=periods,
        correlated=None if correlated is None else bool(correlated),
        terms=tuple(terms),
        options=options,
    )
    if labels is not None:
        tables, missing = split_by(data.table, labels)
        return GroupFits.of(
            labels, *group_signals(job, data, tables, labels), missing + data.strays
        )
    if family == "angle":
        data = replace(SignalData.read(unwrapped(data), low, high, wraps), strays=data.strays)
    start, search = job.search(rows := job.rows(data))
    outcome = pipeline.run([start], options, search)
    return replace(job.fit(outcome, rows.data, search.noise, search), missing=missing)
