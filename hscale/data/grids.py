"""The values to which one axis may have been rounded, and the cells that they stand for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale.checks import Array

_NEAR = 0.1  # of a step: a sixtieth written to two decimals is this far off


@dataclass(frozen=True, eq=False)
class Grid:
    """origin + j · spacing; or `values` that stand for the cells between `edges`; or any number.

    `resolution` is the finest detail that a fit may show, and is 0 for exact values. A value within
    `slack` steps of the grid is on it.
    """

    resolution: float = 0.0
    spacing: float = 0.0
    origin: float = 0.0
    values: Array | None = None
    edges: Array | None = None
    slack: float = 0.0

    @classmethod
    def regular(cls, spacing: float, origin: float = 0.0, slack: float = 0.0) -> "Grid":
        """With equal steps."""
        return cls(spacing, spacing, origin, slack=slack)

    @classmethod
    def of_cells(cls, values: Array, edges: Array, counts: Array) -> "Grid":
        """Its resolution is the width that a typical observation has."""
        widths = np.diff(edges)
        if np.ptp(widths) < 1e-6 * widths.mean():
            return cls.regular(widths.mean(), values[0], 1e-3)
        return cls(math.exp(np.average(np.log(widths), weights=counts)), 0, 0, values, edges)

    @classmethod
    def between(cls, values: Array, counts: Array) -> "Grid":
        """Each of some sorted values stands for those nearest to it."""
        gaps = np.diff(values)
        edges = np.r_[values[0] - gaps[0] / 2, values[:-1] + gaps / 2, values[-1] + gaps[-1] / 2]
        return cls.of_cells(values, edges, counts)

    @property
    def discrete(self) -> bool:
        """Whether it has cells."""
        return self.spacing > 0 or self.edges is not None

    def scaled(self, centre: float, factor: float) -> "Grid":
        """The same cells in the coordinate factor · (x − centre)."""
        values, edges = (
            v if v is None else factor * (v - centre) for v in (self.values, self.edges)
        )
        sizes = factor * self.resolution, factor * self.spacing, factor * (self.origin - centre)
        return Grid(*sizes, values, edges, self.slack)

    @cached_property
    def _knots(self) -> tuple[Array, Array]:
        """Edges and values in turn, and their indices, which are whole for the values."""
        assert self.edges is not None
        assert self.values is not None
        knots = np.insert(self.edges, np.arange(1, len(self.edges)), self.values)
        return knots, np.arange(len(knots)) / 2 - 0.5

    def index(self, x: Array) -> Array:
        """The position of each x, in steps."""
        return (x - self.origin) / self.spacing if self.spacing else np.interp(x, *self._knots)

    def at(self, index: Array) -> Array:
        """The inverse of `index`."""
        if self.spacing:
            return self.origin + index * self.spacing
        return np.interp(index, *self._knots[::-1])

    def holds(self, x: Array) -> Array:
        """Whether each x is on the grid, as nearly as its own precision shows."""
        if not self.discrete:
            return np.ones(len(x), bool)
        error = np.abs(x - self.at(np.round(self.index(x))))
        return error <= np.maximum((self.slack + 1e-12) * self.spacing, precision(x) / 2)

    def cells(self, x: Array) -> Array:
        """The two ends of each x's cell, as rows."""
        return self.at(np.round(self.index(x)) + np.array([[-0.5], [0.5]]))

    def below(self, x: Array) -> Array:
        """The index of the last value of the grid that is at most x."""
        return np.floor(self.index(x) + 1e-9)

    def within_cells(
        self, y: Array, low: float, high: float, periodic: bool
    ) -> tuple[Array, Array]:
        """Points across each y's cell, and weights for their mean. One cut by a bound is y."""
        start, stop = (
            y + self.spacing * np.array([[-0.5], [0.5]]) if self.spacing else self.cells(y)
        )
        whole = (start <= y) & (y <= stop)
        whole &= periodic | (low - 1e-9 <= start) & (stop <= high + 1e-9)
        nodes, weights = (np.polynomial.legendre.leggauss(5) + np.array([[1], [0]])) / 2
        return np.where(whole, start + (stop - start) * nodes[:, None], y).T, weights


def precision(x: Array) -> Array:
    """How far apart numbers must be to differ for certain, if these were once single floats."""
    with np.errstate(over="ignore", under="ignore"):
        single = (np.abs(x.astype(np.float32) - x) <= 1e-14 * np.abs(x)) & (x != np.round(x))
    return np.abs(x) * np.where(single, 2.4e-7, 4e-14) + 1e-300


def fills_its_cell(on: float, first: float, second: float) -> bool:
    """Whether the count on a bound is nearer to what the next two predict than to half of that."""
    return on + 0.5 >= 0.71 * (first + 0.5) * ((first + 0.5) / (second + 0.5)) ** 0.5


def lattice(values: Array, weights: Array) -> Grid | None:
    """Equal steps, of any size and origin, on which nearly all of some sorted values lie."""
    gaps, anchor = np.diff(values), values[np.argmax(weights)]
    # The commonest short gap is the spacing, even if a few values were entered more precisely.
    paired = np.minimum(weights[1:], weights[:-1])
    guesses = np.quantile(gaps, [0.5, 0.25, 0.1, 0], weights=paired, method="inverted_cdf")
    for guess in np.unique(guesses)[::-1]:
        spacing, reach = float(np.median(gaps[np.abs(gaps / guess - 1) < 2 * _NEAR])), 8.0
        while True:  # working outwards keeps the spacing's error from adding up to a whole step
            steps = np.round(offsets := (values - anchor) / spacing)
            errors = np.abs(offsets - steps)
            used = weights * ((errors < _NEAR) & (np.abs(steps) <= reach))
            spacing *= (used * offsets) @ steps / ((used * steps) @ steps) if used @ steps**2 else 1
            if reach > min(np.abs(steps).max(), 1e9):
                break
            reach *= 8
        if (near := errors < _NEAR) @ weights > 0.9 * weights.sum():
            typical = np.quantile(errors[near], 0.9, weights=weights[near], method="inverted_cdf")
            grid = Grid.regular(spacing, anchor, min(3 * typical + 1e-6, _NEAR))
            if len(np.unique(steps[held := grid.holds(values)])) > 0.75 * np.count_nonzero(held):
                return grid
    return None


def possible_grids(values: Array, weights: Array, widest: float) -> list[Grid]:
    """Decimal steps, the values' own lattice, and multiples of that up to the `widest`."""
    span = values[-1] - values[0]
    least = max(1e-9 * span, 100 * np.median(precision(values)))
    powers = range(math.floor(math.log10(least)), math.floor(math.log10(span)) + 1)
    steps = np.array([float(f"{digit}e{power}") for power in powers for digit in (1, 2, 2.5, 5)])
    # Looking at a few values first spares exact data nearly all of the work.
    some = values[np.argsort(-weights, kind="stable")[:64]], values[:: len(values) // 192 + 1]
    few = np.unique(np.concatenate(some))[:, None]
    hits = (np.abs(few - np.round(few / steps) * steps) <= precision(few) / 2) & (few != 0)
    chance = np.minimum(precision(few) / steps, 1).sum(axis=0) + (len(few) > 8) / 2
    grids = [Grid.regular(s) for s in steps[(steps >= least) & (hits.sum(0) > 3 * chance)].tolist()]
    if weights.max() > 1 and (own := lattice(values, weights)) is not None:
        decimal = (g for g in grids if g.spacing > 0.98 * own.spacing)
        known = [g for g in decimal if g.holds(values).sum() > 0.85 * own.holds(values).sum()]
        if known:  # whose steps are exact, where a stray value may have skewed the fitted ones
            step = known[0].spacing
            own = Grid.regular(step, step * round(own.origin / step))
        multiples = (2, 3, 4, 6, 7, 12) if known else (1, 2, 3, 4, 5, 6, 7, 10, 12)
        grids += [Grid.regular(k * own.spacing, own.origin, own.slack / k) for k in multiples]
    return [
        g for g in grids if g.spacing <= widest or g.holds(values) @ weights > 0.9 * weights.sum()
    ]
