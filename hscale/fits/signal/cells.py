"""A signal's rows pooled in cells along its one axis, on which features are placed."""

import math
from functools import partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.tables import Chunk
from hscale.fits.signal.data import SignalData, lines, observed
from hscale.geometry.frames import Frame
from hscale.inference.atoms import Cells

_PIECES = 32  # into which a cell beside a jump is cut
_MOST_JUMPS = 8


def _sums(frame: Frame, line: Array, scale: float, edges: Array, chunk: Chunk) -> Array:
    points, values, counts, precision = observed(chunk)
    y = np.clip(frame.standardise(points), 0, 1)
    cell, weights = np.searchsorted(edges, y[:, 0]), counts * precision
    values = (values - line @ lines(frame, y)) / scale
    terms = weights, weights * y[:, 0], weights * values, weights * values**2
    return np.array([np.bincount(cell, term, len(edges) + 1) for term in terms])


def _pooled(data: SignalData, edges: Array) -> tuple[Array, Array, Array, float]:
    """One pass: the occupied cells' centres, weights and means, and the scatter within them."""
    sums = data.table.reduce(partial(_sums, data.frame, data.line, data.scale, edges))
    weights, places, totals, squares = sums[:, sums[0] > 0] / data.unit_precision
    scatter = max(float(np.sum(squares - totals**2 / weights)), 0)
    return np.maximum.accumulate(places / weights), weights, totals / weights, scatter


def _edges_at_jumps(y: Array, weights: Array, values: Array) -> Array:
    """Further edges around cells across which the means change far more than they do nearby."""
    changes = values[2:] - values[:-2]
    excess = changes[2:-2] - (changes[4:] + changes[:-4]) / 2
    z = np.abs(excess) * np.sqrt(weights[3:-3])
    edges = [np.empty(0)]
    least = defaults.JUMP_PROMINENCE * np.median(z) if len(z) else 0
    while len(edges) <= _MOST_JUMPS and z.max(initial=0) > least:
        i = int(z.argmax())
        edges.append(np.linspace(y[i + 1], y[i + 5], 4 * _PIECES))
        z[max(i - 3, 0) : i + 4] = 0
    return np.concatenate(edges)


def cells_of(data: SignalData, most: int) -> tuple[Cells, bool]:
    """About so many at most, and whether each has just one coordinate.

    They have equal numbers of rows, but are finer at a jump, which the rows locate exactly.
    """
    seen = np.unique(np.clip(data.frame.standardise(data.sample.points), 0, 1))
    exact, step = data.sample.complete and len(seen) <= most, math.ceil(len(seen) / most)
    edges = ((seen[1:] + seen[:-1]) / 2)[step - 1 :: step]
    y, weights, values, scatter = _pooled(data, edges)
    if not exact and len(further := _edges_at_jumps(y, weights, values)):
        y, weights, values, _ = _pooled(data, np.union1d(edges, further))
    kept = np.r_[True, np.diff(y) > 0]  # rounding may have joined two
    n = data.n if exact else len(y)
    return Cells(y[kept], weights[kept], values[kept], scatter * exact, n), exact
