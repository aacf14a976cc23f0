"""Angles, unwrapped about a rough estimate of the signal so that their noise can be Gaussian."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.tables import Chunk, MappedTable, Table
from hscale.fits.signal.data import SignalData
from hscale.geometry.frames import Frame

_NEIGHBOURS = (2, 4, 8, 16, 32, 64, 128)


def wrapped(angles: Array) -> Array:
    """In [−π, π)."""
    return (angles + math.pi) % (2 * math.pi) - math.pi


def _steady_turning(y: Array, phasors: Array) -> Array:
    """The phase of the steady rotation along one axis that best matches the phasors."""
    cells = 1 << math.ceil(math.log2(16 * len(y)))
    where = np.round(y * cells).astype(int)
    grid = np.bincount(where, phasors.real) + 1j * np.bincount(where, phasors.imag)
    turns = np.fft.fftfreq(4 * cells, 1 / cells)
    power = np.abs(np.fft.fft(grid, 4 * cells)) * (np.abs(turns) < len(np.unique(y)) / 2)
    return 2 * math.pi * turns[power.argmax()] * y


def _local_means(phasors: Array, neighbours: Array) -> tuple[float, Array]:
    """Means over the number of neighbours that best predicts each phasor, and how well it does."""
    sums = np.cumsum(phasors[neighbours[:, 1:]], axis=1)
    sums = sums[:, [min(k, sums.shape[1]) - 1 for k in _NEIGHBOURS]]
    scores = np.cos(np.angle(sums * phasors.conj()[:, None])).mean(axis=0)
    return scores.max(), sums[:, scores.argmax()] + phasors


def _continuous(y: Array, angles: Array, neighbours: Array) -> Array:
    """The same angles, with whole turns added so that they change little between neighbours."""
    from scipy.sparse import coo_array, csgraph

    if y.shape[1] == 1:
        return np.unwrap(angles)
    n, near = len(y), neighbours[:, 1:9]
    # Successive rows are joined too, at a high cost, so that every point is reached.
    rows = np.r_[np.repeat(np.arange(n), near.shape[1]), np.arange(n - 1)]
    columns = np.r_[near.ravel(), np.arange(1, n)]
    costs = 1 + np.abs(wrapped(angles[rows] - angles[columns]))
    costs[near.size :] += 10 + np.linalg.norm(np.diff(y, axis=0), axis=1)
    tree = csgraph.minimum_spanning_tree(coo_array((costs, (rows, columns)), (n, n)).tocsr())
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    for i in order[1:].tolist():
        angles[i] = angles[parents[i]] + wrapped(angles[i] - angles[parents[i]])
    return angles


def unwrapped(data: SignalData) -> Table:
    """The table, with each angle moved by whole turns to within π of a continuous curve."""
    from scipy.spatial import KDTree

    y, phasors = data.frame.standardise(data.sample.points), np.exp(1j * data.sample.values)
    tree = KDTree(y)
    neighbours = tree.query(y, min(_NEIGHBOURS[-1] + 1, len(y)))[1]
    # Taking out a steady rotation lets more neighbours be averaged.
    ramps = [np.zeros(len(y)), *(_steady_turning(column, phasors) for column in y.T)]
    trials = [(*_local_means(phasors * np.exp(-1j * r), neighbours), r) for r in ramps]
    _, means, ramp = max(trials, key=lambda trial: trial[0])
    guide = ramp + _continuous(y, np.angle(means), neighbours)
    guide -= 2 * math.pi * np.round((guide[0] - data.sample.values[0]) / (2 * math.pi))
    winds = data.frame.d == 1 and abs(guide[y.argmax()] - guide[y.argmin()]) > 1.5 * math.pi
    if winds and data.frame.periodic[0]:
        raise ValueError(
            "y gains whole turns over one period of t, so no periodic signal follows it; "
            "leave periodic out"
        )
    return MappedTable(data.table, partial(_near, data.frame, tree, guide))


def _near(frame: Frame, tree: Any, guide: Array, chunk: Chunk) -> Chunk:
    nearest = guide[tree.query(frame.standardise(chunk.points))[1]]
    angles = nearest + wrapped(chunk.extras["y"] - nearest)
    return replace(chunk, extras=chunk.extras | {"y": angles})
