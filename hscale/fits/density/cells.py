"""Which recorded values of one axis stand for cells too wide to be taken as points."""

from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.overview import Sample, marginal
from hscale.data.recording import Recording
from hscale.geometry.frames import Frame
from hscale.quadrature.cells import Cells
from hscale.quadrature.supports import Support


def wide_cells(
    recording: Recording, sample: Sample, frame: Frame, support: Support
) -> tuple[Array, Cells] | None:
    """Those values, and their cells in y."""
    if not recording.grids[-1].discrete:
        return None
    values, masses = marginal(frame.wrap(sample.points)[:, 0], sample.masses)
    centre, factor = frame.centre[0], frame.matrix[0, 0]
    whole = replace(recording, span=(-np.inf, np.inf))  # a cell at a bound is no more exact for it
    y, widths = (values - centre) * factor, whole.widths(values).max(axis=0) * factor
    wide = widths > np.maximum(support.spread / 64, 1e-9 * (1 + np.abs(y)))
    wide &= (support.bulk[0] - 1e-9 <= y) & (y <= support.bulk[1] + 1e-9)
    chosen = np.sort(np.argsort(-masses * wide)[: min(wide.sum(), defaults.MOST_CELLS)])
    values, pieces = values[chosen], []
    for share, grid in zip(recording.shares, recording.grids, strict=True):
        if grid.discrete:
            (owner,) = grid.holds(values).nonzero()
            ends = (grid.cells(values[owner]) - centre) * factor
            for turn in (-1, 0, 1) if support.periodic else (0,):
                start, stop = np.clip(ends + turn, support.low, support.high)
                piece = np.array([owner, start, stop, np.full(len(owner), share)])
                pieces.append(piece[:, stop - start > 1e-12])
    owner, start, stop, chance = np.hstack(pieces)
    used, owner = np.unique(owner.astype(int), return_inverse=True)
    doubled = recording.doubled(frame.low[0], frame.high[0])[:, : 0 if support.periodic else 2]
    cells = Cells(
        masses[chosen[used]], owner, np.array([start, stop]), chance, (doubled - centre) * factor
    )
    return (values[used], cells) if len(used) else None


def spread_out(support: Support, y: Array, shares: Array, cells: Cells, mass: float) -> Support:
    """The axis, outlined by the exact values' `shares` of this `mass` and by the rest's cells."""
    points, masses = cells.spread()
    exact = shares > 0
    values, masses = marginal(np.append(y[exact], points), np.append(shares[exact], masses / mass))
    bulk = min(support.bulk[0], points.min()), max(support.bulk[1], points.max())
    return replace(support, values=values, masses=masses / masses.sum(), bulk=bulk)
