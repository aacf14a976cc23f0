"""`fit_signal`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Seed
from hscale.data.samples import read_samples
from hscale.fits import pipeline
from hscale.fits.options import Options
from hscale.fits.signal import answer
from hscale.fits.signal.angles import unwrapped
from hscale.fits.signal.arguments import read_family, read_periods
from hscale.fits.signal.candidate import signal_candidate
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.responses import ResponseRows
from hscale.fits.signal.search import SignalSearch
from hscale.functions.sources import View
from hscale.geometry.frames import read_bounds
from hscale.geometry.windows import Window
from hscale.likelihoods.counts import Binomial, Counts
from hscale.likelihoods.responses import Response
from hscale.results.signal import SignalFit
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
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> SignalFit:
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
    time_unit, basis, alpha, draws, threads, progress, rng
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
    table, name = read_samples(t, y, noise, counts, weights, time_unit, **sizes)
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
    family = family or ("binomial" if data.binary else "gaussian")
    if family == "angle":
        data = replace(SignalData.read(unwrapped(data), low, high, wraps), strays=data.strays)
    rows = _rows(data, family, known, size)
    start = signal_candidate(rows, tuple(terms), options.series)
    search = SignalSearch(
        start, periods, None if correlated is None else bool(correlated), options.rng
    )
    outcome = pipeline.run([start], options, search)

    field = answer.signal_field(outcome)
    sd, model = answer.noise_model(outcome, rows.data, search.noise, options.rng)
    report = answer.report(outcome, rows.data, search.noise)
    window, detail = Window(frame.low, frame.high), answer.detail(outcome, search.atoms)
    return SignalFit(
        field=field,
        view=View(table.columns, window, detail=detail),
        report=replace(report, diagnostics=search.diagnostics or report.diagnostics),
        count=data.count,
        missing=missing,
        threads=threads,
        progress=progress,
        name=name,
        noise=sd,
        family=family if isinstance(family, str) else "other",
        noise_model=model,
        components=answer.components(outcome, field, search.atoms),
        effective_count=rows.data.n,
        strays=data.strays,
        understated=known is not None and "noise" in outcome.report.hyperparameters,
    )


def _rows(
    data: SignalData, family: str | Response, noise: float | None, size: float
) -> GaussianRows | ResponseRows:
    """The samples, ready to give their family's likelihood."""
    if isinstance(family, Response):
        return ResponseRows(data, family)
    if family in ("binomial", "poisson"):
        return ResponseRows(data, Binomial() if family == "binomial" else Counts(), size)
    return GaussianRows(data.independent(), noise)
