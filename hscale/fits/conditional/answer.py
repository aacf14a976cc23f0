"""From values and their covariates to a conditional density."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.containers import split
from hscale.data.grids import Grid
from hscale.data.groups import gathered, in_memory
from hscale.data.overview import marginal
from hscale.data.recording import Recording
from hscale.data.tables import Chunk, PointTable, Table
from hscale.fits import pipeline
from hscale.fits.conditional.candidate import ConditionalCandidate, conditional_candidate
from hscale.fits.conditional.pilots import Standardisation, standardisations
from hscale.fits.density.candidate import DensityCandidate, density_candidates
from hscale.fits.density.data import DensityData, checked_overview, outline_of
from hscale.fits.options import Options
from hscale.fits.recordings import read_recordings
from hscale.functions.sources import View
from hscale.geometry.frames import Frame, read_bounds
from hscale.geometry.warps import Warp
from hscale.geometry.windows import Window
from hscale.inference.search import learn
from hscale.results.conditional import ConditionalFit


def read_pairs(columns: dict[str, Any], given: Any, time_unit: str) -> Table:
    """A table of the values and then their covariates."""
    columns = in_memory("x", **columns, given=given)
    if columns["rows"] is None:
        raise TypeError("x is missing: give the values whose density is wanted")
    values, covariates = (
        split("x", columns.pop("rows"), "y"),
        split("given", columns.pop("given"), "x"),
    )
    if len(values) > 1 or len(covariates) > 2:
        raise ValueError(
            f"x must have one column and given one or two, not {len(values)} and {len(covariates)}"
        )
    for name, held in covariates.items():
        if held.kind == "number" and any(
            isinstance(item, str) for item in held.array[:100].tolist()
        ):
            raise TypeError(
                f"given must hold numbers or dates, but {name!r} is text; use by= for groups"
            )
    if set(map(str, values)) & set(map(str, covariates)):
        values = {f"{name} (value)": held for name, held in values.items()}
    n, m = (len(next(iter(some.values())).array) for some in (values, covariates))
    if n != m:
        raise ValueError(f"given must have a row for each of the {n} values of x, not {m}")
    return Table("x", values | covariates, time_unit, **columns)


def fit_conditional(table: Table, bounds: Any, options: Options) -> ConditionalFit:
    """The fit of the table's first column, given the others."""
    rows, column, d = gathered(table), table.columns[0], len(table.columns) - 1
    low, high, wraps = read_bounds(bounds, False, (column,))
    box = Frame((column,), low, np.eye(1), low, high, wraps)
    overview = checked_overview(PointTable("x", (column,), rows.points[:, :1], **rows.extras), box)
    if overview.effective_count < defaults.LEAST_ALONE:
        raise ValueError(
            f"x must have at least {defaults.LEAST_ALONE} rows for a density given another"
        )
    (recording,) = read_recordings(overview, box, None, one_grid=True)
    x, (values, masses, step) = rows.points[:, 1:], _spread_out(rows, recording, box)
    if len(values) > len(x):
        x = np.tile(x, (len(values) // len(x), 1))
    masses *= overview.effective_count / overview.mass / _repeats(rows, recording)

    for covariate, own in zip(table.columns[1:], x.T, strict=True):
        if not np.ptp(own):
            raise ValueError(
                f"given has no spread: {covariate.name!r} is always {covariate.text(own[0])}"
            )
    pairs, points = Chunk(x, {"y": values, "weights": masses}), np.column_stack([values, x])
    found, signal, warps = standardisations(pairs, box, table.columns[1:], options.rng)
    starts = [_candidate(s, points, masses, step, box, signal.frame, warps, options) for s in found]
    # Draws cannot be pooled across standardisations, so the best one gets them all.
    best = learn(starts, lambda: None)[:1]
    outcome = pipeline.run([], options, pipeline.Found(best))
    candidate = outcome.estimates[0].candidate
    assert isinstance(candidate, ConditionalCandidate)

    own, given = candidate.margin.data.frame, signal.frame
    margin = defaults.SIGNAL_MARGIN * (given.high - given.low)
    frame = Frame(
        table.columns,
        np.r_[own.centre, given.centre],
        np.diag(np.r_[own.matrix.diagonal(), given.matrix.diagonal()]),
        np.r_[low, given.low - margin],
        np.r_[high, given.high + margin],
        np.zeros(d + 1, bool),
    )
    field, (choice,) = outcome.field(frame, [0.0]), candidate.margin.choices
    return ConditionalFit(
        field=field,
        view=View(table.columns, Window(rows.points.min(axis=0), rows.points.max(axis=0))),
        report=outcome.report,
        count=overview.count,
        missing=table.missing,
        threads=options.threads,
        progress=options.progress,
        location=candidate.standardisation.location.part(d),
        log_scale=candidate.standardisation.log_scale.part(d),
        edges=choice.rule.edges(field.parts[0].axes[0], 1.5 * candidate.fineness, brief=False),
        atom_values=recording.atoms,
        atom_width=_atom_width(rows.points[:, 0], step),
        landmarks=_landmarks(x),
    )


def _landmarks(x: Array) -> Array:
    """The medians of the lowest, middle and highest fifths of the rows, by the first covariate."""
    fifths = np.array_split(x[np.argsort(x[:, 0])], 5)
    return np.array([np.quantile(rows, 0.5, axis=0, method="lower") for rows in fifths[::2]])


def _spread_out(rows: Chunk, recording: Recording, box: Frame) -> tuple[Array, Array, float]:
    """The values spread over their rounding cells, their masses, and the step of the rounding.

    A point mass gets a narrow cell. Rows with counts are spread in several pieces.
    """
    values = rows.points[:, 0]
    masses = np.ones(len(values)) if rows.masses is None else rows.masses.copy()
    step = recording.grid.resolution
    widths = np.full(len(values), step)
    if recording.atoms.size:
        widths[np.isin(values, recording.atoms)] = _atom_width(values, step)
    if widths.any() and rows.extras.get("counts", np.ones(1)).max() > 1:
        values, widths, masses = (np.tile(array, 4) for array in (values, widths, masses / 4))
    # The golden ratio spreads the rows of each value evenly, whatever their order and covariates.
    keys = np.tile(rows.points, (len(values) // len(rows.points), 1)).T
    ranks = np.argsort(np.lexsort(keys[::-1]))
    first, last = (np.clip(values + side * widths / 2, box.low, box.high) for side in (-1, 1))
    return first + (last - first) * ((0.5 + ranks * (math.sqrt(5) - 1) / 2) % 1), masses, step


def _atom_width(values: Array, step: float) -> float:
    return max(
        defaults.ATOM_WIDTH * float(np.ptp(np.quantile(np.unique(values), [0.1, 0.9]))), step
    )


def _repeats(rows: Chunk, recording: Recording) -> float:
    """How many times each row was copied, if chance cannot explain its repeats."""
    if recording.dispersion == 1:
        return 1
    distinct = len(np.unique(rows.points, axis=0))
    return min(len(rows.points) / distinct, recording.dispersion)


def _candidate(
    standardisation: Standardisation,
    points: Array,
    masses: Array,
    step: float,
    box: Frame,
    given: Frame,
    warps: tuple[Warp, ...],
    options: Options,
) -> ConditionalCandidate:
    """On the model that best suits the standardised values, whatever their covariates."""
    x, log_scales = points[:, 1:], standardisation.log_scale(points[:, 1:])
    z = (points[:, 0] - standardisation.location(x)) * np.exp(-log_scales)
    origin = standardisation.location.constant
    box = replace(box, low=box.low - origin, high=box.high - origin)
    distinct, totals = marginal(z, masses)
    table = PointTable("x", box.columns, distinct[:, None], weights=totals)
    data = DensityData.exact(table, outline_of(table), box).on_its_own()
    # Edges and steps in one margin seldom hold for every x, and rounding would pass for steps.
    grid = Grid(step * data.frame.matrix[0, 0] * math.exp(-np.median(log_scales)))
    data = replace(data, supports=(replace(data.supports[0], walls=(), steps=(), grid=grid),))
    starts = [c for c in density_candidates(data, options.series) if c.choices[0].series]
    best = learn([c for c in starts if not c.choices[0].rough] or starts, lambda: None)[0]
    assert isinstance(best.candidate, DensityCandidate)
    return conditional_candidate(
        best.candidate,
        best.laplace.named,
        standardisation,
        warps,
        points=np.column_stack([data.frame.standardise(z[:, None]), given.standardise(x)]),
        masses=masses,
        log_jacobian=masses @ (data.frame.log_jacobian - log_scales),
    )
