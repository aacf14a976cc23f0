"""How the data were recorded: rounding, heaping, and repeats that rounding does not explain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.data.overview import Sample


@dataclass(frozen=True)
class Recording:
    """The cells in which one axis was recorded.

    Values are origin + j · spacing, or, if `edges` is given, stand for those unequal cells.
    `resolution` is the finest detail that a fit may show, and is 0 for exact values.
    """

    resolution: float = 0.0
    spacing: float = 0.0
    origin: float = 0.0
    values: Array | None = None
    edges: Array | None = None

    def scaled(self, centre: float, factor: float) -> "Recording":
        """The same cells in the coordinate factor · (x − centre)."""
        values, edges = (
            None if v is None else factor * (v - centre) for v in (self.values, self.edges)
        )
        origin = factor * (self.origin - centre)
        return Recording(factor * self.resolution, factor * self.spacing, origin, values, edges)

    def within_cells(
        self, y: Array, low: float, high: float, periodic: bool
    ) -> tuple[Array, Array]:
        """Points across each y's cell, and weights for their mean. One cut by a bound is y."""
        start, stop = y - self.spacing / 2, y + self.spacing / 2
        if self.edges is not None:
            index = np.clip(np.searchsorted(self.edges, y), 1, len(self.edges) - 1)
            start, stop = self.edges[index - 1], self.edges[index]
        whole = (
            (start <= y) & (y <= stop) & (periodic | (low - 1e-9 <= start) & (stop <= high + 1e-9))
        )
        nodes, weights = (np.polynomial.legendre.leggauss(5) + np.array([[1], [0]])) / 2
        return np.where(whole, start + (stop - start) * nodes[:, None], y).T, weights

    @property
    def discrete(self) -> bool:
        """Whether the cells are the quadrature nodes."""
        return self.spacing > 0 or self.edges is not None


def detect(values: Array, ties: Array) -> Recording:
    """The recording of one axis, from its sorted, distinct values and how often each occurs."""
    if len(values) < 2 or ties.max() < 2:
        return Recording()
    gaps = np.diff(values)
    anchor = values[np.argmax(ties)]
    # The commonest short gap is the spacing, even if a few values were entered more precisely.
    for guess in np.unique(np.quantile(gaps, [0.5, 0.25, 0.1, 0], method="lower"))[::-1]:
        spacing = _spacing(values - anchor, ties, gaps, guess)
        if spacing:
            heap = _heaping(np.round((values - anchor) / spacing), ties)
            return Recording(heap * spacing, spacing, anchor)
    # Rounded and then transformed, or binned unequally: gaps change slowly, unlike random ones.
    crowded = ties[1:-1] >= 3
    changes = np.abs(np.log(gaps[1:] / gaps[:-1]))[crowded]
    if len(changes) >= 5 and ties[ties >= 3].sum() > ties.sum() / 2 and np.median(changes) < 0.35:
        edges = np.r_[values[0] - gaps[0] / 2, values[:-1] + gaps / 2, values[-1] + gaps[-1] / 2]
        return _cells(values, edges, np.diff(edges), ties)
    return Recording()


def from_bins(edges: Array, centres: Array, counts: Array) -> Recording:
    """A histogram's bins, given the centres of those that are occupied and their counts."""
    widths, values = np.diff(edges), (edges[1:] + edges[:-1]) / 2
    if np.ptp(widths) < 1e-6 * widths.mean():
        return Recording(widths.mean(), widths.mean(), values[0])
    return _cells(values, edges, widths[np.searchsorted(edges, centres) - 1], counts)


def _cells(values: Array, edges: Array, widths: Array, counts: Array) -> Recording:
    """Unequal cells, whose resolution is the width that a typical observation has."""
    return Recording(math.exp(np.average(np.log(widths), weights=counts)), 0, 0, values, edges)


def _spacing(offsets: Array, ties: Array, gaps: Array, guess: float) -> float:
    """The spacing near `guess` on which nearly all the values lie, or 0 if there is none."""
    spacing = float(gaps[np.abs(gaps / guess - 1) < 0.2].mean())
    reach = 8.0
    while True:  # working outwards keeps the spacing's error from adding up to a whole step
        steps = np.round(offsets / spacing)
        close = np.abs(offsets / spacing - steps) < 0.1
        used = close & (np.abs(steps) <= reach)
        if steps[used].any():
            spacing = float(offsets[used] @ steps[used] / (steps[used] @ steps[used]))
        if reach > min(np.abs(steps).max(), 1e9):
            break
        reach *= 8
    shared = len(np.unique(steps[close])) < 0.9 * np.count_nonzero(close)
    return (
        spacing if close.mean() > 0.9 and ties[close].sum() > 0.9 * ties.sum() and not shared else 0
    )


def _heaping(steps: Array, ties: Array) -> int:
    """The multiple of the spacing that recorders preferred, counted from the commonest value."""
    for multiple in (10, 5, 2):
        phase = steps % multiple
        heaps = ties[phase == 0]
        # Leaving out the commonest value stops one atom from passing for heaping.
        on = heaps.sum() - heaps.max()
        beside = (ties[phase == 1].sum() + ties[phase == multiple - 1].sum()) / 2
        halfway = ties[phase == 5].sum() if multiple == 10 else beside
        if on > 2.5 * max(beside, halfway) + 5 * math.sqrt(beside + 4):
            return multiple
    return 1


def dispersion(sample: Sample, recordings: Sequence[Recording]) -> float:
    """How many rows each independent observation amounts to, judging by repeated rows.

    Dividing the log-likelihood by this stops repeats, such as several cases at one address, from
    being taken for spikes. Repeats that rounding explains do not count.
    """
    ties = sample.ties
    if ties.max(initial=0) < 2 or any(r.edges is not None for r in recordings):
        return 1.0
    by_chance = 0.0
    if all(r.spacing for r in recordings):
        by_chance = _neighbouring_pairs(sample, recordings)
        if by_chance > 2 * ties.sum() or not sample.complete:
            return 1.0
    # A few large atoms, such as a code for missing values, are not what this is about.
    ties = np.minimum(ties, np.quantile(ties, 0.98, method="lower") + 1)
    excess = ties @ (ties - 1) - by_chance
    return 1 + excess / ties.sum() if excess > 3 * math.sqrt(3 * by_chance + 1) else 1.0


def _neighbouring_pairs(sample: Sample, recordings: Sequence[Recording]) -> float:
    """Σ ties · (ties in the next cell), averaged over the axes."""
    origins, spacings = np.array([(r.origin, r.spacing) for r in recordings]).T
    cells = np.round((sample.points - origins) / spacings)
    pairs = 0.0
    for axis, step in enumerate(np.eye(len(recordings))):
        order = np.lexsort(np.roll(cells, -axis, axis=1).T)
        adjacent = (np.diff(cells[order], axis=0) == step).all(axis=1)
        pairs += (sample.ties[order][1:] * sample.ties[order][:-1])[adjacent].sum()
    return pairs / len(recordings)
