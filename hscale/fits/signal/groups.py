"""Signals of several groups.

Each group is first fitted alone, which shows its noise: the size, the outliers and any correlation.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.groups import gathered, in_group, like
from hscale.data.tables import Chunk, Table
from hscale.fits import pipeline
from hscale.fits.groups import GroupCandidate, fit_groups
from hscale.fits.signal import correlation, cycles
from hscale.fits.signal.angles import unwrapped
from hscale.fits.signal.candidate import SignalCandidate
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.job import SignalJob
from hscale.fits.signal.residuals import Residuals, candidate_of, learned, resumed
from hscale.fits.signal.responses import ResponseRows
from hscale.fits.signal.search import SignalSearch
from hscale.results.signal import SignalFit


def group_signals(
    job: SignalJob, data: SignalData, tables: Sequence[Table], labels: list[Any]
) -> tuple[list[SignalFit], float]:
    """Each table's fit, and the log Bayes factor for their differing. `data` has all the rows."""
    parts = []
    for label, table in zip(labels, tables, strict=True):
        with in_group(label):
            parts.append(data.part(table))
    if job.family == "angle":
        tables = _unwrapped(parts)
        data, parts = data.part(like(data.table, gathered(*tables))), list(map(data.part, tables))
    own: list[Any] = [job.rows(part) for part in parts]
    alone = [_alone(job, rows) for rows in own]
    pooled = _pooled(job, data, alone)
    rows = _on_one_scale(pooled.rows, own, alone)
    members = [
        replace(pooled, rows=r, log_odds=pooled.log_odds * (not g)) for g, r in enumerate(rows)
    ]
    relative = _relative_noise(rows, alone)
    candidate = GroupCandidate.of(pooled, members, relative=relative)
    groups, fits = fit_groups(candidate, job.options, lambda _: alone, rows[0].unit), []
    for g, (outcome, found) in enumerate(zip(groups.outcomes, alone, strict=True)):
        search: Any = found and found.strategy
        if groups.alone[g]:
            fits.append(job.fit(outcome, own[g].data, search.noise, search))
            continue
        drawn = outcome.report.hyperparameters
        if "noise" in drawn:
            drawn = drawn | {"noise": drawn["noise"] * relative[g]}
        outcome = replace(outcome, report=replace(outcome.report, hyperparameters=drawn))
        fit = job.fit(outcome, own[g].data, search and search.noise)
        fits.append(
            replace(fit, report=replace(fit.report, log_evidence=outcome.report.log_evidence))
        )
    return fits, groups.log_bayes_factor


def _unwrapped(parts: Sequence[SignalData]) -> list[Table]:
    """Each group's angles, with the whole turns that bring it nearest to the first group's."""
    chunks = [gathered(unwrapped(part)) for part in parts]
    means = np.array([np.nanmean(chunk.extras["y"]) for chunk in chunks])
    shifts = 2 * math.pi * np.round((means[0] - means) / (2 * math.pi))
    return [
        like(parts[0].table, Chunk(chunk.points, chunk.extras | {"y": chunk.extras["y"] + shift}))
        for chunk, shift in zip(chunks, shifts, strict=True)
    ]


def _alone(job: SignalJob, rows: GaussianRows | ResponseRows) -> pipeline.Found | None:
    if rows.data.n < defaults.LEAST_ALONE or rows.data.distinct.min() < 3:
        return None
    start, search = job.search(rows)
    return pipeline.Found.among([start], search)


def _pooled(
    job: SignalJob, data: SignalData, alone: Sequence[pipeline.Found | None]
) -> SignalCandidate:
    """The terms for all the groups: a series, any cycles, and any correlated noise."""
    best = learned(job.search(job.rows(data))[0], lambda: None)
    singles = [candidate_of(found.estimates[0]) for found in alone if found]
    if job.periods is not None:
        best = cycles.with_named_cycles(best, job.periods, lambda: None)
    elif data.frame.d == 1 and not data.frame.periodic[0]:
        best = cycles.with_found_cycles(Residuals.of(best), lambda: None)
    largest = max(singles, key=lambda single: single.rows.data.n, default=None)
    if largest and largest.warps:
        best = learned(candidate_of(best).afresh(warps=largest.warps), lambda: None)
    share = sum(single.rows.data.count for single in singles if single.correlated) / data.count
    if job.correlated or share > defaults.CORRELATED_GROUPS:
        return correlation.correlated(best)
    return resumed(best)


def _on_one_scale(
    pooled: GaussianRows | ResponseRows, own: list[Any], alone: Sequence[pipeline.Found | None]
) -> list[Any]:
    """Each group's rows, with the weights that its noise calls for, about the pooled line."""
    if isinstance(pooled, ResponseRows):
        return [rows.about(pooled.line) for rows in own]
    own = [candidate_of(f.estimates[0]).rows if f else r for f, r in zip(alone, own, strict=True)]
    known = pooled.known if all(rows.known for rows in own) else None
    sizes = [known / math.sqrt(rows.data.unit_precision) for rows in own] if known else []
    shared = {"line": pooled.line, "scale": max([pooled.unit, *sizes])}
    return [GaussianRows(replace(rows.data, **shared), known) for rows in own]


def _relative_noise(rows: list[Any], alone: Sequence[pipeline.Found | None]) -> Array:
    """Each group's noise over their common one, drawn towards 1 as far as chance explains it."""
    logs, variances = np.zeros(len(rows)), np.full(len(rows), np.inf)
    for g, found in enumerate(alone):
        if found and isinstance(found.strategy, SignalSearch) and isinstance(rows[g], GaussianRows):
            laplace = found.estimates[0].laplace
            logs[g] = math.log(laplace.mode.likelihood.noise * found.unit)
            variances[g] = 1 / max(rows[g].data.n - laplace.freedom.sum(), 1)
    if (known := np.isfinite(variances)).sum() < 2:
        return np.ones(len(rows))
    # Precisions that the user gave account for some of the difference.
    given = -np.log([own.data.unit_precision for own in rows]) / 2
    logs -= given
    spread = max(logs[known].var(ddof=1) - variances[known].mean(), 0)
    logs -= np.average(logs, weights=1 / (variances + spread))
    return np.exp(logs * spread / (spread + variances) + given - given.mean())
