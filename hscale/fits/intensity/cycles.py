"""Cycles in event times: those that the user names, or those that the times show.

A cycle is all but orthogonal to a series that is slower than it, and to one in space. So each is
fitted to the times alone, and the rest of the model takes its posterior mean as an exposure.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import fft

from hscale import defaults
from hscale.checks import Array
from hscale.data.columns import TIME_UNITS, Column
from hscale.fits import pipeline
from hscale.fits.intensity.candidate import intensity_candidate
from hscale.fits.intensity.data import IntensityData
from hscale.fits.intensity.folds import Fold
from hscale.fits.intensity.timeline import Rhythm, Timeline
from hscale.inference.candidates import SeriesOptions
from hscale.inference.periods import Periodogram

Cycles = tuple[Rhythm | None, list[Fold]]


def time_axis(columns: Sequence[Column], named: bool) -> int | None:
    """The first that holds dates or durations, or else the last, unless that is a map's."""
    timed = [axis for axis, column in enumerate(columns) if column.kind != "number"]
    return timed[0] if timed else len(columns) - 1 if named or len(columns) != 2 else None


def _covariates_factor(data: IntensityData, axis: int) -> Callable[[Array], Array | float]:
    """What covariates of time alone do to the rate, so that a cycle takes nothing from them."""
    if not any(layer.varies == [axis] for layer in data.region.covariates):
        return lambda _: 1.0
    plain = pipeline.Found.among([intensity_candidate(data, False, SeriesOptions())])
    laplace = plain.estimates[0].laplace
    extras, c = laplace.model.predictor.extras, laplace.mode.c[1:]

    def factor(y: Array) -> Array:
        x = data.frame.restore_axes([y if i == axis else np.zeros(1) for i in range(data.frame.d)])
        layers: list[Any] = list(extras.slots)
        own = [layer for layer in layers if getattr(layer, "layer", layer).varies == [axis]]
        slopes = [(c / extras.scales)[extras.slots[layer]] for layer in own]
        theta = sum(b @ layer.columns(x) for b, layer in zip(slopes, own, strict=True))
        return np.exp(theta - np.max(theta))

    return factor


def _settled(line: Timeline, folds: list[Fold], rounds: int) -> list[Fold]:
    """Each refitted in turn, given the others."""
    folds = list(folds)
    for _ in range(rounds):
        for i in reversed(range(len(folds))):
            others = math.prod(fold.factor for fold in folds[:i] + folds[i + 1 :])
            folds[i] = folds[i].refitted(line, others)
    return folds


def _suggested(
    line: Timeline, folds: list[Fold], top: float, calendar: list[float]
) -> Iterator[Fold]:
    """Cycles that the periodogram of the residuals points to, with the calendar's first."""
    expected = line.exposure * math.prod(fold.factor for fold in folds)
    expected *= line.counts.sum() / expected.sum()
    periodogram = Periodogram(line.y.clip(0, 1), line.counts / expected - 1, expected, top)

    def is_new(repeats: float) -> bool:
        return all(abs(repeats - fold.repeats) > 0.7 for fold in folds)

    for repeats in filter(is_new, calendar):
        if max(periodogram.at(h * repeats) for h in (1, 2)) > defaults.CALENDAR_POWER:
            yield Fold(repeats, 0, defaults.CYCLE_LOG_ODDS)
    if (found := periodogram.strongest()) and is_new(found):
        # A slow change in a cycle's shape shows as a line just beside one of its harmonics.
        gaps = [abs(found - fold.repeats * round(found / fold.repeats)) for fold in folds]
        near = [
            gap < min(defaults.DRIFT_REPEATS, fold.repeats / 10)
            for gap, fold in zip(gaps, folds, strict=True)
        ]
        yield Fold(found, 1, periodogram.log_odds(found), drift=any(near))


def _may_have_line(line: Timeline) -> bool:
    """Whether any frequency is far above Poisson noise, which spares most patterns the rest."""
    expected = line.exposure * (line.counts.sum() / line.exposure.sum())
    cells = fft.next_fast_len(len(line.y), real=True)
    taper, index = np.sin(np.pi * line.y) ** 2, np.minimum(line.y * cells, cells - 1).astype(int)
    sums = fft.rfft(np.bincount(index.clip(0), taper * (line.counts - expected), cells), 2 * cells)
    return bool(np.abs(sums[10:]).max(initial=0) ** 2 > defaults.LINE_POWER * (taper**2 @ expected))


def _found(
    lines: Callable[..., Timeline], top: float, calendar: list[float]
) -> tuple[Any, list[Fold]]:
    """Each cycle that is suggested and raises the evidence, with their timeline."""
    folds: list[Fold] = []
    first = lines(int(4 * top), whole=False)
    if not (calendar or _may_have_line(first)) or not any(_suggested(first, [], top, calendar)):
        return None, folds
    line = lines(int(min(defaults.TIMELINE_CELLS * top, defaults.MOST_TIMELINE_CELLS)), whole=True)
    for _ in range(defaults.MOST_CYCLES):
        others = math.prod(fold.factor for fold in folds)
        trials = (
            fold.refitted(line, others).refitted(line, others)
            for fold in _suggested(line, folds, top, calendar)
        )
        if (
            new := next((fold for fold in trials if fold.log_gain > defaults.CYCLE_NATS), None)
        ) is None:
            break
        # It takes the place of a found one that is its low harmonic.
        lower = np.array([2, 3]) * new.repeats
        kept = [old for old in folds if not old.doubt or np.abs(old.repeats - lower).min() > 0.25]
        new = replace(new, drift=new.drift and len(kept) == len(folds))
        folds = _settled(line, [*kept, new], 1)
    return line, folds


def _rhythm(axis: int, line: Timeline, folds: list[Fold]) -> Cycles:
    if not folds:
        return None, []
    factor = np.asarray(math.prod(fold.factor for fold in folds))
    return Rhythm(axis, line, factor, sum(fold.log_gain for fold in folds)), folds


def _known(data: IntensityData, axis: int, folds: list[Fold]) -> Cycles:
    most = defaults.PHASE_BINS * max(fold.repeats for fold in folds)
    cells = int(min(most, defaults.MOST_TIMELINE_CELLS))
    line = Timeline.of(data, axis, cells, _covariates_factor(data, axis), whole=True)
    return _rhythm(axis, line, _settled(line, folds, 3))


def cycles_like(data: IntensityData, rhythm: Rhythm | None, folds: list[Fold]) -> Cycles:
    """Cycles of the same periods in other data."""
    same = [Fold(fold.repeats, 0, 0, drift=fold.drift) for fold in folds]
    return _known(data, rhythm.axis, same) if rhythm else (None, [])


def find_cycles(data: IntensityData, periods: Sequence[float] | None) -> Cycles:
    """Those of these `periods`, or if that is None those that stand out."""
    frame, axis = data.frame, time_axis(data.frame.columns, bool(periods))
    if axis is None or frame.periodic[axis] or periods == []:
        return None, []
    span, column = (frame.high - frame.low)[axis], frame.columns[axis]
    fastest = min(0.5 / (data.grids[axis].resolution or 1e-300), defaults.MOST_TIMELINE_CELLS / 16)
    if periods:
        if not (span / fastest * (1 - 1e-6) <= min(periods) and max(periods) <= span / 1.5):
            raise ValueError(
                f"period must lie from {span / fastest:.4g} to {span / 1.5:.4g}, which is what "
                f"these times and their window can show, not be {periods}"
            )
        return _known(data, axis, [Fold(span / period, 0, 0) for period in periods])
    moving = [layer.varies for layer in data.region.covariates if axis in layer.varies]
    units = ("day", "week", "year") * (column.kind == "date")
    calendar = [span * column.scale / TIME_UNITS[unit] for unit in units]
    top = max(np.clip(data.n / 2, *defaults.SOUGHT_REPEATS), 2.5 * max(calendar, default=0))
    top = min(top, fastest)
    if data.n < defaults.CYCLE_EVENTS or top < 6 or any(len(axes) > 1 for axes in moving):
        return None, []
    calendar = [some for some in calendar if defaults.LEAST_REPEATS <= some <= top]
    lines = partial(Timeline.of, data, axis, known=_covariates_factor(data, axis))
    return _rhythm(axis, *_found(lines, top, calendar))
