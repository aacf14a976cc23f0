"""Draws of the law of the values as they were recorded, with their heaps and point masses."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale.checks import Array, Order
from hscale.data.grids import precision
from hscale.functions.cumulative import Cdf, Quantile
from hscale.functions.distribution import Distribution
from hscale.pickling import without_caches
from hscale.tensors import mesh

_ROWS = 2**16  # that stand for the dependence within cells
_NODES = (60, 2, 1)  # on each axis of a leaf, at which a user's function is evaluated


@dataclass(frozen=True, eq=False)
class Leaves:
    """Pieces of an axis, in order. Each is uniform from `first` to `last`, in any `steps`."""

    first: Array
    last: Array
    steps: Array

    @property
    def middles(self) -> Array:
        """Each one's mean."""
        return self.first / 2 + self.last / 2

    def share(self, leaf: Array, x: Array, closed: bool = True) -> Array:
        """The part of each leaf that is at most x, or that is less than x unless `closed`."""
        first, width, step = self.first[leaf], (self.last - self.first)[leaf], self.steps[leaf]
        with np.errstate(all="ignore"):
            blur = np.maximum(precision(first), precision(np.nan_to_num(x, posinf=0, neginf=0)))
            slack = np.maximum(1e-6 * step, blur * ((width == 0) | (step > 0)))
            beyond = x - first + (slack if closed else -slack)
            discrete = (np.floor(beyond / step) + 1) / (np.round(width / step) + 1)
            shares = np.where(step > 0, discrete, beyond / width)
        return np.where(width > 0, shares.clip(0, 1), beyond >= 0 if closed else beyond > 0)

    def value(self, leaf: Array, u: Array) -> Array:
        """The inverse of `share`."""
        first, width, step = self.first[leaf], (self.last - self.first)[leaf], self.steps[leaf]
        unit = np.where(step > 0, step, 1)
        index = np.clip(np.ceil(u * (np.round(width / unit) + 1)) - 1, 0, np.round(width / unit))
        return np.where(step * width > 0, tidy(first + index * step, unit), first + u * width)


def tidy(x: Array, step: Array) -> Array:
    """Multiples of a step, such as 3 × 0.1, without the error in their last digit."""
    with np.errstate(all="ignore"):
        power = 10.0 ** np.clip(9 - np.floor(np.log10(step)), 0, 22)
        rounded = np.round(x * power) / power
    return np.where(np.abs(rounded - x) <= 4e-15 * np.abs(x), rounded, x)


@dataclass(frozen=True, eq=False)
class RecordedLaw:
    """A random histogram. A row falls in a cell, and then on each axis in a leaf of the cell's bin.

    Attributes
    ----------
    axes : tuple of Leaves
    bins : tuple of ndarray
        On each axis, the bin of each leaf.
    shares : tuple of ndarray
        On each axis, each leaf's share of its bin, as (leaves, draws).
    cells : ndarray
        Probabilities, as (*bins, draws).
    """

    axes: tuple[Leaves, ...]
    bins: tuple[Array, ...]
    shares: tuple[Array, ...]
    cells: Array
    __getstate__ = without_caches

    def marginal(self, axis: int) -> Array:
        """Each leaf's probability, as (leaves, draws)."""
        others = tuple(i for i in range(len(self.axes)) if i != axis)
        return self.cells.sum(axis=others)[self.bins[axis]] * self.shares[axis]

    @cached_property
    def cumulative(self) -> Array:
        """In one dimension, the probability before each leaf, and last 1."""
        totals = np.vstack([np.zeros(self.cells.shape[-1]), self.marginal(0)]).cumsum(axis=0)
        return totals / totals[-1]

    def mean(self) -> Array:
        """Of shape (draws, d)."""
        return np.transpose(
            [leaves.middles @ self.marginal(i) for i, leaves in enumerate(self.axes)]
        )

    def probability(self, low: Array, high: Array) -> Array:
        """Draws of that of a closed box."""
        total = self.cells
        for leaves, bins, shares, a, b in zip(
            self.axes, self.bins, self.shares, low, high, strict=True
        ):
            every = np.arange(len(bins))
            inside = leaves.share(every, b) - leaves.share(every, a, closed=False)
            by_bin = ((bins == np.arange(len(total))[:, None]) * inside) @ shares
            total = np.einsum("b...s,bs->...s", total, by_bin)
        return total

    def expectation(self, function: Callable[[Array], Array]) -> Array:
        """Of shape (draws, values), where `function` gives (points, values)."""
        count, sizes = _NODES[len(self.axes) - 1], [len(bins) for bins in self.bins]
        u = (np.arange(count) + 0.5) / count
        nodes = [a.value(np.arange(len(a.first))[:, None], u).ravel() for a in self.axes]
        values = function(mesh(nodes)).reshape(*(k for size in sizes for k in (size, count)), -1)
        values = values.mean(axis=tuple(range(1, 2 * len(sizes), 2)))
        results, step = [], max(1, 2**22 // math.prod(sizes))
        for draws in (slice(i, i + step) for i in range(0, self.cells.shape[-1], step)):
            masses = self.cells[..., draws][np.ix_(*self.bins)]
            for axis, shares in enumerate(self.shares):
                masses *= shares[(slice(None), *[None] * (len(sizes) - 1 - axis), draws)]
            results.append(np.tensordot(masses, values, (range(len(sizes)), range(len(sizes)))))
        return np.concatenate(results)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Rows from the posterior predictive distribution, of shape (size, d)."""
        masses = self.cells.mean(axis=-1, dtype=float)
        cells = rng.choice(masses.size, size, p=masses.ravel() / masses.sum())
        columns = []
        for axis, chosen in enumerate(np.unravel_index(cells, masses.shape)):
            order, weights = np.argsort(self.bins[axis], kind="stable"), self.marginal(axis).mean(1)
            bins, weights = self.bins[axis][order], weights[order] + 1e-300
            ends = np.cumsum(weights / np.bincount(bins, weights)[bins])  # bin b ends at b + 1
            leaf = order[np.searchsorted(ends, chosen + rng.uniform(1e-9, 1 - 1e-9, size))]
            columns.append(self.axes[axis].value(leaf, rng.random(size)))
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Coupled:
    """A joint law, whose axes depend on each other within cells as a smooth law's do."""

    law: RecordedLaw
    smooth: Distribution

    def _cells(self, points: Array) -> Array:
        """Each point's bin on each axis."""
        rows = zip(self.law.axes, self.law.bins, points.T, strict=True)
        return np.array(
            [b[np.searchsorted(a.last[:-1] / 2 + a.first[1:] / 2, x)] for a, b, x in rows]
        )

    def _rows(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows of the law, and the same with each bin's values in the order of smooth points."""
        rows, pool = self.law.sample(size, rng), self.smooth.sample(2 * _ROWS, rng)
        bins, shape = self._cells(rows), self.law.cells.shape[:-1]
        wanted, held = (np.ravel_multi_index(tuple(b), shape) for b in (bins, self._cells(pool)))
        order, counts = np.argsort(held), np.bincount(held, minlength=math.prod(shape))
        chosen = (counts.cumsum() - counts)[wanted] + (rng.random(size) * counts[wanted]).astype(
            int
        )
        guides = np.where(counts[wanted, None] > 0, pool[order[chosen % len(pool)]], rows)
        coupled = np.empty_like(rows)
        for own, x, guide, result in zip(bins, rows.T, guides.T, coupled.T, strict=True):
            result[np.lexsort([guide, own])] = x[np.lexsort([x, own])]
        return rows, coupled

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """See `RecordedLaw.sample`."""
        return self._rows(max(size, _ROWS // 4), rng)[1][:size]

    def expectation(self, function: Callable[[Array], Array]) -> Array:
        """The law's, and what coupling adds, which is nothing for a function of one axis."""
        apart, coupled = map(function, self._rows(_ROWS, np.random.default_rng(0)))
        draws = self.law.expectation(function)
        least, most = (f(np.vstack([draws, coupled]), axis=0) for f in (np.min, np.max))
        return np.clip(draws + (coupled - apart).mean(axis=0), least, most)


@dataclass(frozen=True, eq=False)
class RecordedCdf(Cdf):
    """F(x) of the recorded values. Its derivatives are those of the smooth law."""

    law: RecordedLaw

    def _columns(self, values: Array) -> Array:
        """From the law's order of draws, which is the user's, to the field's."""
        return values[:, np.argsort(self.order)]

    def values(self, points: Array, order: Order) -> Array:
        if order[0]:
            return super().values(points, order)
        (leaves,), x, totals = self.law.axes, points[:, 0], self.law.cumulative
        leaf = np.searchsorted(leaves.last[:-1], x)
        leaf += (leaf + 1 < len(leaves.last)) & (leaves.last[leaf] == x)  # a point mass may follow
        share = leaves.share(leaf, x)[:, None]
        return self._columns((1 - share) * totals[leaf] + share * totals[leaf + 1])

    def complement(self, points: Array) -> Array:
        return 1 - self.values(points, (0,))


@dataclass(frozen=True, eq=False)
class RecordedQuantile(Quantile):
    """The least recorded value at which F reaches p."""

    cdf: RecordedCdf

    def values(self, points: Array, order: Order) -> Array:
        (leaves,), p, totals = self.cdf.law.axes, points[:, :1], self.cdf.law.cumulative
        leaf = np.transpose([np.searchsorted(column[1:-1], p[:, 0]) for column in totals.T])
        below, above = (np.take_along_axis(totals, leaf + i, 0) for i in (0, 1))
        return self.cdf._columns(
            leaves.value(leaf, (p - below) / np.maximum(above - below, 1e-300))
        )
