"""`fit_signal`."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Seed
from hscale.data.samples import read_samples
from hscale.fits.options import Options
from hscale.fits.pipeline import Outcome
from hscale.fits.signal.candidate import learn_signal, least_noise
from hscale.fits.signal.data import SignalData, trend_of
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.functions.sources import View
from hscale.geometry.frames import read_bounds
from hscale.geometry.windows import Window
from hscale.inference.conjugate import Conjugate, conjugate_pool
from hscale.results.signal import SignalFit
from hscale.runtime import progress_bar, serial_blas, thread_count, thread_map
from hscale.terms.axes import BaseDensity

if TYPE_CHECKING:
    pass

_MARGIN = 0.1  # of the data's range, at most, over which a fit still answers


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

    data, known = SignalData.read(table, low, high, wraps), None
    if noise is not None:
        typical = noise if isinstance(noise, float) else data.mean_precision**-0.5
        data = replace(data, scale=max(data.scale, typical))
        known = max(typical / data.scale, least_noise(data.n))
    with thread_map(thread_count(threads)) as each, progress_bar(progress, "learning") as bar:
        learned = learn_signal(data, known, options, lambda: bar.update(0))
        centre = learned.laplace
        assert isinstance(centre, Conjugate)
        size = len(centre.mode.u)
        count = options.draws if draws or size < 2**13 else 400
        checks.check_memory(size * count, f"draws={count} of {size} coefficients", "ask for fewer")
        bar.set_description("sampling", refresh=False)
        outcome = Outcome.of(
            [learned], conjugate_pool(learned, count, options.rng, each, bar), count
        )
    spread = 0 if known else math.sqrt(np.linalg.inv(centre.derivatives[1])[-1, -1])
    noises = data.scale * centre.noise * np.exp(spread * options.rng.standard_normal(count))
    view = View(table.columns, Window(data.frame.low, data.frame.high))
    fit = SignalFit(
        _field(data, outcome), view, outcome.record, data.n, threads, progress, name, noises
    )
    return replace(fit, missing=table.missing)


def _field(data: SignalData, outcome: Outcome) -> Field:
    """The draws in y's units, with each axis' trend after its basis functions."""
    (model,), (coefficients,), frame = outcome.models, outcome.coefficients, data.frame
    axes, shape = list(model.design.problem.axes), model.design.problem.likelihood.shape
    trend, sloping = trend_of(frame.d), np.flatnonzero(~frame.periodic)
    degree, count = len(trend.parameters), coefficients.shape[1]
    series, trends = np.split(coefficients, [math.prod(shape)])
    # Single precision would lose a small signal on a steep line, and has less range.
    plain = np.abs(data.line[1:]).sum() < 100 * data.scale and 1e-20 < data.scale < 1e20
    whole = np.zeros((*(shape + degree * ~frame.periodic), count), series.dtype if plain else float)
    whole[tuple(map(slice, shape))] = series.reshape(*shape, count)
    for axis, rows, slope in zip(
        sloping, trends.reshape(-1, degree, count), data.line[1:], strict=True
    ):
        own = np.moveaxis(whole, axis, -2)[(0,) * (frame.d - 1)][shape[axis] :]
        own[:] = rows
        own[0] += slope / data.scale
        axes[axis] = replace(axes[axis], carrier=BaseDensity(trend))
    whole *= data.scale
    # A margin stops well short of the box's end, where the cosines turn back.
    margins = np.array([min(_MARGIN, 0.75 * axis.warp.shift / axis.warp.factor) for axis in axes])
    width = frame.high - frame.low
    frame = replace(frame, low=frame.low - margins * width, high=frame.high + margins * width)
    return Field(frame, (Part(tuple(axes), whole, np.full(count, data.line[0])),), outcome.order)
