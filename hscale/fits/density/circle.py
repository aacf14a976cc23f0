"""Periodic values that keep to a small part of their circle, fitted as if they lay on a line.

A periodic series would need a vast amplitude to empty the rest, and many waves to resolve the peak.
On a line a base density does both. The circle is cut where it is emptiest.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.overview import marginal
from hscale.data.tables import Chunk, MappedTable, Table
from hscale.fits.density.data import DensityData
from hscale.functions.distribution import Distribution
from hscale.geometry.frames import Frame
from hscale.terms.axes import RolledAxis


def unrolled(data: DensityData) -> DensityData:
    """The same rows on a line, if that suits them, and else as they are."""
    frame = data.frame
    if frame.d > 1 or not frame.periodic[0]:
        return data
    x, masses = data.smooth.outline()
    y, masses = marginal(frame.standardise(x)[:, 0], masses)
    gaps, levels = np.diff(y, append=y[0] + 1), masses.cumsum() / masses.sum()
    quarters = np.interp(levels + 0.25, np.r_[levels, levels + 1], np.r_[y, y + 1]) - y
    step = data.recordings[0].grid.resolution * frame.matrix[0, 0]
    surprise = -data.n * np.log(max(1 - gaps.max(), 1e-9))
    empty = gaps.max() > max(defaults.EMPTY_ARC, 3 * step) and surprise > defaults.EMPTY_NATS
    narrow = 2 * step < quarters.min() < defaults.NARROW_ARC and data.n > defaults.FEW_ROWS
    if not (empty or narrow) or data.recordings[0].grid.edges is not None:
        return data
    period = frame.high - frame.low
    cut = frame.low + period * ((y + gaps / 2)[gaps.argmax()] % 1)
    line = replace(frame, low=cut - period, high=cut, periodic=np.zeros(1, bool))
    # Every grid that fits the circle fits the line too, so the recording is the same.
    (recording,), table = data.recordings, on_line(data.table, line)
    atoms = _onto(line, recording.atoms)
    recording = replace(recording, span=(line.low[0], line.high[0]), atoms=atoms)
    return replace(data, frame=line, recordings=[recording], cells=None).part(table).on_its_own()


def on_line(table: Table, line: Frame) -> Table:
    """The rows, moved by whole periods to lie within the line's bounds."""
    return MappedTable(table, partial(_moved, line))


def _moved(line: Frame, chunk: Chunk) -> Chunk:
    return replace(chunk, points=_onto(line, chunk.points))


def _onto(line: Frame, x: Array) -> Array:
    period = line.high - line.low
    return x - period * np.floor((x - line.low) / period)


def rolled(distribution: Distribution, circle: Frame) -> Distribution:
    """A law on the line, back on the circle."""
    field, line = distribution.field, distribution.field.frame
    (low, high), (cut,) = line.limits(0), circle.standardise(line.high[:, None])[0]
    parts = tuple(replace(p, axes=(RolledAxis(p.axes[0], cut, low, high),)) for p in field.parts)
    turned = [((edges - low) / (high - low) + cut) % 1 for (edges,) in distribution.panels]
    panels = tuple((np.unique(np.r_[0, edges, cut, 1]),) for edges in turned)
    return Distribution(replace(field, frame=circle, parts=parts), panels)
