"""The cells that recorded values stand for, as sums over the nodes of a rule."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hscale.checks import Array

_SPREAD = np.linspace(0, 1, 9)


@dataclass(frozen=True, eq=False)
class Cells:
    """Record i comes from the intervals whose `owner` it is, each with some `chance`."""

    masses: Array  # of the rows that have each record
    owner: Array
    ends: Array  # the intervals' starts and stops, as two rows
    chance: Array
    doubled: Array  # the same rows for intervals that stand for twice their mass, at a bound

    def factor(self, y: Array) -> Array:
        """2 in the `doubled` intervals, and else 1."""
        return 1.0 + ((self.doubled[0] <= y[:, None]) & (y[:, None] <= self.doubled[1])).any(axis=1)

    @property
    def widths(self) -> Array:
        """The length of the line that gives each record."""
        return np.bincount(self.owner, self.chance * (self.ends[1] - self.ends[0]))

    def spread(self) -> tuple[Array, Array]:
        """Points and masses that stand for the rows, if the density is level in each interval."""
        lengths = self.ends[1] - self.ends[0]
        masses = (self.masses / self.widths)[self.owner] * self.chance * lengths
        masses /= self.factor(self.ends.mean(axis=0))
        trapezoid = np.convolve(np.diff(_SPREAD), [0.5, 0.5])
        return (self.ends[0] + np.outer(_SPREAD, lengths)).ravel(), np.outer(
            trapezoid, masses
        ).ravel()

    def matrix(self, nodes: Array) -> sparse.csr_array:
        """Of shape (records, nodes), for rising nodes of panels that straddle no interval's end."""
        rows, columns = between(nodes, self.ends)
        entries = self.chance[rows], (self.owner[rows], columns)
        return sparse.csr_array(entries, (len(self.masses), len(nodes)))


def between(nodes: Array, ends: Array) -> tuple[Array, Array]:
    """Every pair of an interval, whose `ends` are a column, and one of the rising nodes in it."""
    first, last = np.searchsorted(nodes, ends)
    counts = last - first
    columns = np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)
    return np.repeat(np.arange(len(counts)), counts), columns
