"""Draws of an intensity's cycles, as functions beside its field."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.fits import pipeline
from hscale.fits.intensity.folds import Fold
from hscale.fits.intensity.timeline import Rhythm
from hscale.fits.options import Options
from hscale.inference.report import Report
from hscale.results.intensity import IntensityFit
from hscale.terms.cycles import Cycle, Waves
from hscale.terms.protocol import Curves


def _with_level(waves: Waves, x: Any) -> Any:
    return np.concatenate([0 * x + 1, waves(x)], 1)


def _drawn(fold: Fold, options: Options) -> tuple[Array, Report]:
    """Coefficients of a level and `Waves`. The level leaves each draw's expected count alone."""
    assert fold.estimate is not None
    outcome = pipeline.run([], options, pipeline.Found([fold.estimate]))
    c = outcome.coefficients[0][:, outcome.order].astype(float)
    level = c[0] - fold.estimate.laplace.model.likelihood.quadrature.log_integral_of_columns(c)
    return np.vstack([level, math.sqrt(2) * c[1::2], math.sqrt(2) * c[2::2]]), outcome.report


def _joined(report: Report, own: Report, name: str, text: str) -> Report:
    """A fit's report with a cycle's."""
    lines = [report.description, f"+ {name}: {text}", *own.description.splitlines()[2:]]
    drawn = {f"{name} {key}": draws for key, draws in own.hyperparameters.items()}
    first, second = report.diagnostics, own.diagnostics
    health = replace(first, rhat=max(first.rhat, second.rhat), ess=min(first.ess, second.ess))
    return replace(
        report,
        description="\n".join(lines),
        hyperparameters=report.hyperparameters | drawn,
        diagnostics=health,
    )


def with_cycles(
    fit: IntensityFit, rhythm: Rhythm | None, folds: Sequence[Fold], options: Options
) -> IntensityFit:
    """The fit that took these cycles' mean as an exposure, with their draws added to its own."""
    if rhythm is None:
        return fit
    field, report, axis = fit.field, fit.report, rhythm.axis
    low, high, layers = field.frame.low[axis], field.frame.high[axis], list(field.layers)
    effects, periods, wavelength = [], [], math.inf
    for count, fold in enumerate(folds, 1):
        c, own = _drawn(fold, options)
        waves = Waves((high - low) / fold.repeats, len(c) // 2, 1, low, high)
        cycle = Cycle(waves, axis=axis, shape=c[1:].mean(axis=1) if fold.doubt else None)
        moves = options.rng.normal(0, fold.doubt, c.shape[1:])
        layers.append(Curves(partial(_with_level, waves), axis))
        effects.append(c)
        if cycle.detuning is not None:
            assert isinstance(cycle.detuning.functions, Curves)
            layers.append(cycle.detuning.functions)
            effects.append(moves)
        periods += [cycle.periods(moves)] * (not fold.drift)
        wavelength = min(wavelength, waves.period / waves.harmonics)
        text = f"period {waves.period:.6g}" + ", which is another's drift" * fold.drift
        report = _joined(report, own, "cycle" + f" {count}" * (count > 1), text)
    rows = np.vstack([field.effects, np.vstack(effects)[:, np.argsort(field.order)]])
    field = replace(field, layers=tuple(layers), effects=rows)
    view = replace(fit.view, repeats=max(fold.repeats for fold in folds) * (field.frame.d == 1))
    return replace(
        fit,
        view=view,
        field=field,
        report=report,
        cycle_periods=np.array(periods),
        wavelength=wavelength,
    )
