"""How each axis of some points was recorded."""

from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.grids import Grid
from hscale.data.overview import Overview, marginal
from hscale.data.recording import Counts, Recording
from hscale.geometry.frames import Frame


def marginals(overview: Overview, frame: Frame) -> list[tuple[Array, Array]]:
    """Each axis' distinct values in the overview's sample, sorted, and how often each occurs."""
    return [marginal(x, overview.sample.ties) for x in frame.wrap(overview.sample.points).T]


def _seen(overview: Overview) -> float:
    """The share of the distinct rows that are in the sample, each with all its repeats."""
    sample = overview.sample
    return 1 if sample.complete else min(sample.ties.sum() / overview.count, 0.999)


def clumping(overview: Overview, frame: Frame) -> float:
    """The dispersion that comes of clumps too fine for any basis."""
    return max(Counts(*axis, _seen(overview)).clumping for axis in marginals(overview, frame))


def row_dispersion(overview: Overview, frame: Frame, recordings: list[Recording]) -> float:
    """That of whole rows' repeats, which rounding may hide on each axis alone."""
    points, ties, found = frame.wrap(overview.sample.points), overview.sample.ties, []
    for axis, grid in enumerate(r.grid for r in recordings):
        index = np.round(grid.index(points[:, axis])) if grid.spacing else np.zeros(1)
        if frame.d > 1 and defaults.FEW_CELLS < (length := float(np.ptp(index))) < 1e6:
            # The lines of cells along this axis, laid end to end.
            others = np.delete(points, axis, axis=1) @ np.pi ** np.arange(frame.d - 1)
            line = np.unique(others, return_inverse=True)[1]
            counts = Counts(*marginal(index + (length + 8) * line, ties), 1)
            found.append(counts.dispersion(Recording((Grid.regular(1),))))
    return min(found, default=1.0)


def read_recordings(
    overview: Overview, frame: Frame, cells: list[Array] | None, one_grid: bool
) -> list[Recording]:
    """`cells` are the edges of a histogram's bins, if it is one.

    With `one_grid`, heaps count as dispersion.
    """
    found, seen = [], _seen(overview) if frame.d == 1 else 1
    for axis, (values, ties) in enumerate(marginals(overview, frame)):
        if cells is not None:
            edges = cells[axis]
            counts = np.histogram(values, edges, weights=ties)[0]
            grid = Grid.of_cells((edges[1:] + edges[:-1]) / 2, edges, counts + 1e-300)
            found.append(
                Recording(
                    (grid,), span=(max(edges[0], frame.low[axis]), min(edges[-1], frame.high[axis]))
                )
            )
            continue
        recording = Recording.of(values, ties, seen, frame.low[axis], frame.high[axis])
        x = frame.wrap(overview.extremes)[:, axis]
        span = min(recording.span[0], x.min()), max(recording.span[1], x.max())
        recording = replace(recording, span=span)
        found.append(recording.on_one_grid(values, ties, seen) if one_grid else recording)
    return found


def rounding_text(recording: Recording, column: Column) -> str:
    """The grids that an axis was rounded to, coarsest first."""
    if not recording.grids[-1].discrete:
        return ""
    unit, texts = f" {column.unit}s" * (column.kind != "number"), []
    for grid, share in zip(recording.grids[::-1], recording.shares[::-1].tolist(), strict=True):
        text = f"to {grid.spacing:.4g}{unit}" if grid.spacing else "in unequal cells"
        percent = f" ({share:.0%})" * (share < 0.995)
        texts += [(text if grid.discrete else "exactly") + percent] * (share >= 0.005)
    return ", ".join(texts)
