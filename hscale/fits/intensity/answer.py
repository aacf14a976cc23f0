"""From the draws of an intensity's model to what users get."""

import math
from dataclasses import replace

import numpy as np

from hscale.checks import Array
from hscale.fits import pipeline
from hscale.fits.intensity.candidate import intensity_candidate
from hscale.fits.intensity.clusters import inflation
from hscale.fits.intensity.search import candidate_of, on_products
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.functions.sources import View
from hscale.results.intensity import IntensityFit
from hscale.terms.spots import Spots


def _view(outcome: Outcome) -> View:
    candidate = candidate_of(outcome.estimates[0])
    region, columns = candidate.data.region, candidate.data.frame.columns
    view = View(columns, region.window, region.is_map(columns))
    if len(columns) > 1 or not isinstance(spots := candidate.spots, Spots):
        return view
    return replace(
        view, detail=np.sort(spots.centres + spots.widths * np.arange(-5, 5, 0.25), None)
    )


def result(outcome: Outcome, options: Options) -> IntensityFit:
    """The fit, but for any cycles and clusters, from an outcome that is `on_products`."""
    (estimate,), (coefficients,) = outcome.estimates, outcome.coefficients
    candidate = candidate_of(estimate)
    data, likelihood = candidate.data, candidate.unmixed
    field, quadrature = outcome.field(data.frame, [data.level]), likelihood.quadrature
    series = coefficients[: quadrature.modes]
    window_mean = likelihood.expand(np.zeros(quadrature.size)).mean[: quadrature.modes]
    intercept = field.parts[0].shift + window_mean.astype(series.dtype) @ series
    log_totals = quadrature.log_integral_of_columns(coefficients)
    totals = np.exp(log_totals + math.log(data.rate / data.replicates))
    return IntensityFit(
        field=field,
        view=_view(outcome),
        # Given the field, so that comparing with a fit that has none gives a Bayes factor.
        report=replace(outcome.report, log_evidence=estimate.log_evidence_with_series),
        count=data.count,
        threads=options.threads,
        progress=options.progress,
        region=data.region,
        replicates=data.replicates,
        intercept=intercept[outcome.order],
        totals=totals[outcome.order],
        cycle_periods=np.empty((0, len(outcome.order))),
    )


def _linear_effects(fit: IntensityFit) -> Array:
    return np.array(list(fit.effects.values()))


def with_clusters(fit: IntensityFit, outcome: Outcome, options: Options) -> IntensityFit:
    """With the chance of where clusters fell in the bands of its counts and effects."""
    (estimate,) = outcome.estimates
    candidate = candidate_of(estimate)
    data, factor = candidate.data, inflation(candidate, estimate.laplace)
    size = (max(factor, candidate.repeats) - 1) / (data.tempering * data.replicates)
    fit = replace(fit, cluster_size=size)
    if factor == 1 or not data.region.covariates or data.bends:
        return fit
    # A log-normal field takes compact clusters for huge swings, which then hide the effects. It is
    # valid too to count each cluster as one point under a smoother field, so the sharper is kept.
    fewer = intensity_candidate(
        replace(data, tempering=data.tempering / factor), True, options.series
    )
    fewer = replace(fewer, rhythm=candidate.rhythm)
    effects = _linear_effects(result(on_products(pipeline.run([fewer], options)), options))
    sharper = np.log(effects.std(axis=1) / _linear_effects(fit).std(axis=1))[1:].mean() < 0
    return replace(fit, marginal_effects=effects) if sharper else fit
