"""From censored rows to what users see."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.groups import in_memory, with_labels
from hscale.data.lifetimes import Lifetimes, read_lifetimes
from hscale.fits import pipeline
from hscale.fits.density.groups import log_shares
from hscale.fits.groups import GroupCandidate, fit_groups, with_point_masses
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.fits.recordings import rounding_text
from hscale.fits.survival.candidate import HazardCandidate, hazard_candidates
from hscale.fits.survival.data import SurvivalData, refuse_idle
from hscale.fits.survival.recorded import Cumulative, atom_counts, atom_hazards, recorded_law
from hscale.fits.survival.steps import Steps
from hscale.functions.fields import Field
from hscale.functions.hazards import HazardPart
from hscale.functions.sources import View
from hscale.geometry.edges import geometric, subdivide
from hscale.geometry.windows import Window
from hscale.results.groups import GroupFits
from hscale.results.survival import SurvivalFit

_SHOWN = 500  # steps that a fit keeps for its plot


def fit_censored(
    columns: dict[str, Any], by: Any, bounds: Any, time_unit: str, options: Options
) -> SurvivalFit | GroupFits:
    """`columns` has the arguments of `read_lifetimes`."""
    if isinstance(pair := columns["intervals"], tuple | list) and len(pair) == 2:
        columns = columns | {"intervals": {"low": pair[0], "high": pair[1]}}
    columns, labels = with_labels("x", columns, by)
    rows, missing = read_lifetimes(time_unit=time_unit, **in_memory("x", **columns))
    if labels is not None:
        return _groups(rows, labels, bounds, missing, options)
    data = SurvivalData.read(rows, bounds)
    outcome = pipeline.run(hazard_candidates(data, options.series), options)
    return replace(_result(data, outcome, options, data), missing=missing)


def _groups(
    rows: Lifetimes, labels: list[Any], bounds: Any, missing: int, options: Options
) -> GroupFits:
    data = SurvivalData.read(rows, bounds)
    order = np.argsort(own := data.rows.by, kind="stable")
    indices = np.split(order, np.searchsorted(own[order], np.arange(1, len(labels))))
    parts = [replace(data, rows=data.rows[index]) for index in indices]
    for label, part in zip(labels, parts, strict=True):
        if not len(part.rows.rows):
            raise ValueError(f"by has a group, {label!r}, with no complete rows")
        refuse_idle(part.rows, f"group {label!r} of by")
    best = pipeline.Found.among(hazard_candidates(data, options.series)).estimates[0]
    pooled = replace(best.candidate, guess=best.laplace.named, coarser=None)
    assert isinstance(pooled, HazardCandidate)
    members = [replace(pooled, data=part, log_odds=0) for part in parts]
    groups = fit_groups(GroupCandidate.of(pooled, members), options)
    fits = [_result(*pair, options, data) for pair in zip(parts, groups.outcomes, strict=True)]
    shares = log_shares([part.rows.masses.sum() for part in parts], options)
    differing = groups.log_bayes_factor
    if data.recording.atoms.size:
        differing = with_point_masses(differing, *np.sum(list(map(atom_counts, parts)), 2).T)
    return GroupFits.of(labels, fits, differing, missing, shares)


def _result(
    data: SurvivalData, outcome: Outcome, options: Options, shown: SurvivalData
) -> SurvivalFit:
    frame, rows, recording = data.frame, data.rows, data.recording
    atoms = atom_hazards(data, options.draws, options.rng)
    field = _log_density(data, outcome, -np.log1p(-atoms))
    parts: Any = field.parts
    panels = tuple((_panels(part, shown.times.high),) for part in parts)
    cuts = frame.restore(max((edges for (edges,) in panels), key=lambda e: e[-1])[:, None])[:, 0]
    steps = Steps.of(rows)
    law = recorded_law(data, steps, partial(_cumulative, field), cuts, atoms, options.rng)
    passed = np.cumprod(np.vstack([np.ones(options.draws), 1 - atoms[:-1]]), axis=0)[: len(atoms)]
    if len(atoms):
        atoms *= passed * np.exp(-_cumulative(field, options.draws)(recording.atoms))
    first, last = frame.restore(np.array([[-0.1], [1.0]]))
    detail = np.r_[first, cuts[(first < cuts) & (cuts < last)], last]
    kept = np.unique(
        np.linspace(0, len(steps.times) - 1, min(len(steps.times), _SHOWN)).astype(int)
    )
    end = np.r_[rows.low, rows.high[np.isfinite(rows.high)]].max()
    curve = [np.r_[frame.low, steps.times[kept], end], np.r_[1, steps.survival[kept]]]
    exact, failed = rows.low == rows.high, np.isfinite(rows.high)
    return SurvivalFit(
        field=field,
        view=View(frame.columns, Window(first, last), detail=detail),
        report=outcome.report,
        count=float(rows.counts.sum()),
        threads=options.threads,
        progress=options.progress,
        panels=panels,
        effective_count=float(data.smooth.weights.sum()),
        histogram=None,
        law=law,
        atom_values=recording.atoms[:, None],
        atom_draws=atoms,
        roundings=(rounding_text(recording, rows.column),),
        steps=tuple(curve),
        kinds=np.array([rows.counts @ kind for kind in (exact, failed & ~exact, ~failed)]),
        truncated=bool(frame.low[0] > data.origin),
    )


def _log_density(data: SurvivalData, outcome: Outcome, jumps: Array) -> Field:
    """`jumps` are those of H at the point masses, in the users' order of draws."""
    jacobian, places = data.frame.log_jacobian, data.y(data.recording.atoms)
    field = outcome.field(data.frame, [jacobian] * len(outcome.estimates))
    ends = np.cumsum([len(part.shift) for part in field.parts])
    own, parts = np.split(jumps[:, np.argsort(field.order)], ends[:-1], axis=1), []
    for part, estimate, some in zip(field.parts, outcome.estimates, own, strict=True):
        assert isinstance(estimate.candidate, HazardCandidate)
        edges = np.union1d(estimate.candidate.axis.edges(1.5 * estimate.candidate.fineness), places)
        parts.append(HazardPart(part.axes, part.coefficients, part.shift, edges, places, some))
    return replace(field, parts=tuple(parts))


def _panels(part: HazardPart, high: float) -> Array:
    """Edges that resolve the density, out to where every draw has next to no mass left."""
    edges, last = part.edges, part.edges[-1]
    if math.isinf(high):
        edges = np.union1d(edges, geometric(last, last + 36 / part.last_rate.min(), last / 2, 1.6))
    # A draw with a high hazard falls more steeply than the hazard's own edges allow for.
    for _ in range(6):
        cumulative = part.smooth_cumulative(edges)
        falls = (np.diff(cumulative, axis=0) / (8 + cumulative[:-1] ** 2)).max(axis=1)
        if falls.max() < 1:
            break
        edges = subdivide(edges, np.clip(np.ceil(falls), 1, 4).astype(int))
    return edges


def _cumulative(field: Field, draws: int) -> Cumulative:
    """The smooth H of so many draws, in the users' order."""
    field = field.thinned(draws)
    parts: Any = field.parts

    def cumulative(x: Array) -> Array:
        y = field.frame.standardise(x[:, None])[:, 0]
        return np.hstack([part.smooth_cumulative(y) for part in parts])[:, field.order]

    return cumulative
