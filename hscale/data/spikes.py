"""Single values that recur in otherwise exact data, such as zeros or a code for "missing".

They have no density, and a fit would chase an ever narrower spike at the cost of everything else.
So each is given a small width.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hscale.checks import Array
from hscale.data.overview import Sample
from hscale.data.recording import Recording
from hscale.data.tables import Chunk, Summary, Table

_WIDTH = 0.02  # a spike's standard deviation, as a share of the other values' interquartile range
_OFFSETS = np.linspace(-3.75, 3.75, 16)
_SHARES = np.exp(-(_OFFSETS**2) / 2) / np.exp(-(_OFFSETS**2) / 2).sum()


@dataclass(frozen=True)
class Spikes:
    """The recurring values on one axis, with their width and the axis' bounds."""

    axis: int
    values: Array
    width: float
    low: float
    high: float

    def widen(self, chunk: Chunk) -> Chunk:
        """Spread each row on a spike over a small normal curve, reflected at the bounds."""
        on = np.isin(chunk.points[:, self.axis], self.values)
        masses = np.ones(len(on)) if chunk.masses is None else chunk.masses
        rows, index = np.unique(chunk.points[on], axis=0, return_inverse=True)
        spread = np.repeat(rows, len(_OFFSETS), axis=0)
        x = spread[:, self.axis] + np.tile(self.width * _OFFSETS, len(rows))
        x = np.where(x < self.low, 2 * self.low - x, np.where(x > self.high, 2 * self.high - x, x))
        spread[:, self.axis] = x
        shares = np.outer(np.bincount(index.ravel(), masses[on], len(rows)), _SHARES).ravel()
        return Chunk(
            np.vstack([chunk.points[~on], spread]), {"weights": np.r_[masses[~on], shares]}
        )


def find_spikes(
    sample: Sample, recordings: Sequence[Recording], low: Array, high: Array
) -> list[Spikes]:
    """Values that recur far more than their neighbours, on axes that are not coarsely rounded."""
    found = []
    for axis, recording in enumerate(recordings):
        values, ties = sample.marginals[axis]
        spiky = ties >= 0.005 * ties.sum()
        beside = ties[np.add.outer(np.flatnonzero(spiky), [-3, -2, -1, 1, 2, 3]) % len(ties)]
        spiky[spiky] = ties[spiky] >= 10 * np.median(beside, axis=1) + 5
        if spiky.any() and np.count_nonzero(~spiky) >= 8 and recording.edges is None:
            width = _WIDTH * np.ptp(np.quantile(values[~spiky], [0.25, 0.75]))
            if recording.resolution < width / 2:
                found.append(Spikes(axis, values[spiky], width, low[axis], high[axis]))
    return found


class WidenedTable(Table):
    """A table whose spikes are widened as it is read."""

    def __init__(self, table: Table, spikes: list[Spikes]) -> None:
        self.argument, self.columns = table.argument, table.columns
        self._table, self._spikes = table, spikes

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        return self._table.reduce(partial(_widened, self._spikes, summarise))


def _widened(spikes: list[Spikes], summarise: Callable[[Chunk], Summary], chunk: Chunk) -> Summary:
    for some in spikes:
        chunk = some.widen(chunk)
    return summarise(chunk)
