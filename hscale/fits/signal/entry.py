"""`fit_signal`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks, defaults
from hscale.checks import Seed
from hscale.data.samples import read_samples
from hscale.fits import pipeline
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.fits.signal.candidate import signal_candidate
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.responses import ResponseRows
from hscale.functions.fields import Field
from hscale.functions.sources import View
from hscale.geometry.frames import read_bounds
from hscale.geometry.windows import Window
from hscale.likelihoods.responses import Response
from hscale.results.signal import SignalFit
from hscale.runtime import serial_blas
from hscale.terms.protocol import Term

if TYPE_CHECKING:
    pass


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
    family: Response | None = None,
    terms: Sequence[Term] = (),
    time_unit: str = "day",
    basis: str = "cosine",
    alpha: float | None = None,
    draws: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> SignalFit:
    """Estimate a function from samples in Gaussian noise, with its derivatives and credible bands.

    Parameters
    ----------
    t : array_like or data frame
        Of shape (n,) or (n, d), with d at most 3: even or uneven, in any order, with ties or dates.
        If y is a grid of values, the coordinates along each of its axes.
    y : array_like
        The samples. NaN marks a gap.
    noise : float or array_like, optional
        The noise's standard deviation, for all samples or for each. By default it is learned.
    bounds : (low, high), or one pair for each axis
        The range to answer over, if it is wider than the data's. A periodic axis needs it.
    periodic : bool, or one for each axis
    counts : array_like
        Row i stands for that many samples.
    weights : array_like
        Relative precisions, if the noise varies in a known way but its size is unknown.
    family : Response, optional
        A law for y given the signal, in place of Gaussian noise.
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
    table, name = read_samples(t, y, noise, counts, weights, time_unit)
    d = len(table.columns)
    options = Options.read(d, basis, alpha, draws, threads, progress, rng)
    low, high, wraps = read_bounds(bounds, periodic, table.columns)
    if noise is not None and not np.ndim(noise):
        noise = checks.positive("noise", noise)

    if not isinstance(terms, list | tuple) or not all(isinstance(t, Term) for t in terms):
        raise TypeError(f"terms must be a list of hs.Term objects, not {terms!r}")

    data = SignalData.read(table, low, high, wraps)
    rows = _rows(data, family, noise)
    outcome = pipeline.run(
        [signal_candidate(rows, tuple(terms), options.series)], options, rows.unit
    )
    known = rows.unit * (getattr(rows, "noise", None) or 0)
    return SignalFit(
        field=_field(rows, outcome),
        view=View(table.columns, Window(data.frame.low, data.frame.high)),
        report=outcome.report,
        count=data.n,
        missing=table.missing,
        threads=threads,
        progress=progress,
        name=name,
        noise=outcome.report.hyperparameters.get("noise", np.full(options.draws, known)).copy(),
    )


def _rows(data: SignalData, family: Any, noise: Any) -> GaussianRows | ResponseRows:
    """The samples, ready to give their family's likelihood."""
    if isinstance(family, Response):
        if noise is not None:
            raise ValueError("noise is for Gaussian samples, so it cannot go with this family")
        return ResponseRows(data, family)
    if family is not None:
        raise TypeError(f"family must be an hs.Response, not {family!r}")
    if noise is not None and not isinstance(noise, float):
        noise = data.mean_precision**-0.5
    return GaussianRows(data, noise)


def _field(rows: GaussianRows | ResponseRows, outcome: Outcome) -> Field:
    """The draws in y's units, with the line that was taken out of the samples."""
    frame, axes = rows.data.frame, outcome.estimates[0].candidate.model.predictor.axes
    # A margin stops well short of the box's end, where the cosines turn back.
    room = [0.75 * axis.warp.shift / axis.warp.factor for axis in axes]
    margins = np.minimum(room, defaults.SIGNAL_MARGIN) * (frame.high - frame.low)
    wider = replace(frame, low=frame.low - margins, high=frame.high + margins)
    field = outcome.field(wider, [rows.line[0]], rows.unit)
    firsts = np.cumsum([0, *(curves.count for curves in rows.data.polynomials)])[:-1]
    field.effects[firsts] += rows.line[1:, None]
    return field
