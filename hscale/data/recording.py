"""How the values on one axis were recorded.

Each was drawn from a smooth law and rounded to one of a few grids, or else it is a point mass. What
that leaves unexplained in the counts of the values is their dispersion.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hscale import defaults
from hscale.checks import Array
from hscale.data.grids import Grid, fills_its_cell, possible_grids, precision

_STENCIL = np.array([1, -4, 6, -4, 1])  # which leaves nothing of a cubic


@dataclass(frozen=True, eq=False)
class Recording:
    """The `grids`, from fine to coarse, with the `shares` of the values that were rounded to each.

    Attributes
    ----------
    span : tuple of float
        The range that the values' cells cover. A whole cell on a bound sticks out beyond it.
    atoms, retained : ndarray
        The point masses' values, and the share of each one's rows that the smooth law explains.
    dispersion : float
        How many rows an independent observation amounts to.
    """

    grids: tuple[Grid, ...] = (Grid(),)
    shares: Array = field(default_factory=lambda: np.ones(1))
    span: tuple[float, float] = (-math.inf, math.inf)
    atoms: Array = field(default_factory=lambda: np.empty(0))
    retained: Array = field(default_factory=lambda: np.empty(0))
    dispersion: float = 1.0

    @classmethod
    def of(cls, values: Array, ties: Array, seen: float, low: float, high: float) -> "Recording":
        """From sorted values, which are a random share `seen` of the distinct ones, and repeats."""
        if len(values) < 2:
            return cls()
        counts = Counts(values, ties, seen)
        found = _rounding(counts, low, high)
        # Values that were rounded and then transformed, or binned unequally, have no equal steps.
        lumpy = counts.dispersion(found, trim=10)  # which leaves out two point masses
        if lumpy > 2 and seen == 1 and 4 < len(values) <= defaults.MOST_CELLS and counts.gradual:
            uneven = cls._on((Grid.between(values, ties),), np.ones(1), values, low, high)
            found = uneven if counts.dispersion(uneven, trim=3) < lumpy / 2 else found
        return _with_atoms(found._whole_ends(counts, low, high), counts)

    def _whole_ends(self, counts: "Counts", low: float, high: float) -> "Recording":
        """A value on a bound has half a cell if it was rounded, and a whole one if it is a count.

        The next two values tell which.
        """
        step, span = self.grid.spacing, list(self.span)
        for end, (side, bound) in enumerate(((1, low), (-1, high))):
            if step and abs(counts.values[-end] - bound) < 1e-3 * step:
                steps = np.round(side * (counts.values - bound) / step)
                if fills_its_cell(*(counts.ties[steps == k].sum() for k in range(3))):
                    span[end] = bound - side * step / 2
        return replace(self, span=(span[0], span[1]))

    def doubled(self, low: float, high: float) -> Array:
        """As columns, the half cells at these bounds that stand for whole ones."""
        halves = np.array([[low, 2 * high - self.span[1]], [2 * low - self.span[0], high]])
        return halves[:, [self.span[0] < low, self.span[1] > high]]

    @classmethod
    def _on(
        cls, grids: tuple[Grid, ...], shares: Array, values: Array, low: float, high: float
    ) -> "Recording":
        found = cls(grids, shares)
        ends = found.grid.cells(values[[0, -1]]).diagonal() if found.grid.discrete else values
        return replace(found, span=(max(ends[0], low), min(ends[-1], high)))

    @cached_property
    def grid(self) -> Grid:
        """The coarsest grid that nearly all values are on."""
        return self.grids[int(np.searchsorted(np.cumsum(self.shares), 0.1))]

    @property
    def plain(self) -> bool:
        """Whether the values are exact, and do not repeat."""
        return not (self.grids[-1].discrete or self.atoms.size or self.dispersion > 1)

    def widths(self, x: Array) -> Array:
        """For each grid and x, the length of the line that rounds to x, or else 0."""
        return np.array([_widths(grid, x, self.span) for grid in self.grids])

    def smooth_share(self, x: Array) -> Array:
        """The share of the rows at each x that do not belong to a point mass."""
        share = np.ones(len(x))
        for atom, retained in zip(self.atoms, self.retained, strict=True):
            share[x == atom] = retained
        return share

    def on_one_grid(self, values: Array, ties: Array, seen: float) -> "Recording":
        """The same with any heaps counted as dispersion, for fits that know of one grid alone."""
        if len(self.grids) == 1:
            return self
        grids = (Grid(), self.grid) if self.grid.discrete else (self.grid,)
        single = replace(self, grids=grids, shares=np.array([1e-9, 1])[-len(grids) :])
        counts = Counts(values, ties * self.smooth_share(values), seen)
        return replace(single, dispersion=max(counts.dispersion(single), self.dispersion))


def _widths(grid: Grid, x: Array, span: tuple[float, float]) -> Array:
    if not grid.discrete:
        return np.maximum(precision(x), 1e-15 * np.nan_to_num(span[1] - span[0], posinf=0))
    start, stop = np.clip(grid.cells(x), *span)
    return (stop - start) * grid.holds(x)


def _log_residuals(counts: Array, widths: Array) -> Array:
    """z-scores of the log density's fourth difference, in each column of five neighbours."""
    return _STENCIL @ np.log(counts / widths) / np.sqrt(_STENCIL**2 @ (1 / counts))


@dataclass(frozen=True, eq=False)
class Counts:
    """Sorted values, which are a random share `seen` of the distinct ones, with their repeats."""

    values: Array
    ties: Array
    seen: float

    def _around(self, recording: Recording, grid: Grid, index: Array) -> tuple[Array, Array]:
        """The counts at two steps on either side of these, and the widths that round to them."""
        held = grid.holds(self.values)
        occupied = np.round(grid.index(self.values[held]))
        totals, near = np.append(0, np.cumsum(self.ties[held])), index + np.arange(-2, 3)[:, None]
        counts = totals[occupied.searchsorted(near, "right")] - totals[occupied.searchsorted(near)]
        x = grid.at(near)
        widths = (recording.shares @ recording.widths(x.ravel())).reshape(x.shape)
        real = (np.abs(grid.index(x) - near) < 0.1) & (
            _widths(grid, x.ravel(), recording.span) > 0
        ).reshape(x.shape)
        return counts, widths * real

    def _kinds(self, recording: Recording, x: Array) -> Array:
        """The coarsest grid that each x is on."""
        return len(recording.grids) - 1 - np.argmax([g.holds(x) for g in recording.grids[::-1]], 0)

    def dispersion(self, recording: Recording, trim: int = 0) -> float:
        """How far the counts vary more than Poisson ones, about a smooth curve.

        The `trim` largest departures are left out.
        """
        if self.ties.max() < 2:
            return 1.0
        few = recording.grid.discrete and self.bulk < defaults.FEW_CELLS * recording.grid.resolution
        excesses, total, spread = [np.empty(0)], 1e-9, 1.0
        for kind, grid in enumerate(recording.grids):
            if not grid.discrete or self.seen < 1:  # no neighbours to compare with
                ties = self.ties[self._kinds(recording, self.values) == kind]
                chance = np.median(ties) - 1 if grid.discrete and len(ties) else 0
                excesses.append(ties * (ties - 1 - (chance + 1) * grid.discrete))
                total += ties.sum()
                continue
            occupied = np.round(grid.index(self.values[grid.holds(self.values)]))
            index = np.unique(occupied + np.arange(-2, 3)[:, None])
            index = index[self._kinds(recording, grid.at(index)) == kind]
            counts, widths = self._around(recording, grid, index)
            counts, widths = (v[:, (widths > 0).all(axis=0)] for v in (counts, widths))
            terms = _STENCIL[:, None] / math.sqrt(70) * widths[2] / widths
            variances, squares = (terms**2 * counts).sum(axis=0), (terms * counts).sum(axis=0) ** 2
            if few:  # a cubic is too stiff for a peak this narrow, but its exponential is not
                squares = np.minimum(squares, variances * _log_residuals(counts + 0.5, widths) ** 2)
            excesses.append(squares - variances)
            total, spread = total + variances.sum(), spread + 5 * variances @ variances
        excess = np.sort(np.concatenate(excesses))[: -trim or None].sum()
        if excess < max(3 * math.sqrt(spread), 0.05 * total):
            return 1.0
        # Among a few cells, a lump may be the law's own shape, so it stays three errors high.
        return max((1 + excess / total) / (9 if few else 1), 1)

    @property
    def gradual(self) -> bool:
        """Whether the values repeat and their gaps change slowly. Random gaps typically treble."""
        changes = np.abs(np.diff(np.log(np.diff(self.values))))
        typical = np.quantile(changes, 0.5, weights=self.weights[1:-1], method="inverted_cdf")
        return bool(typical < 0.55 and np.median(self.ties) > 2)

    @property
    def clumping(self) -> float:
        """The dispersion among many bins of equal count, which shows clumps of unequal values."""
        count = min(len(self.values) // 16, 512)
        if count < 256:
            return 1.0
        totals = self.weights.cumsum()
        last = np.unique(totals[:-2].searchsorted(np.arange(1, count) / count * totals[-1]))
        edges = self.values[last] / 2 + self.values[last + 1] / 2
        windows = (sliding_window_view(np.diff(v), 5).T for v in (totals[last], edges))
        ratio = np.median(_log_residuals(*windows) ** 2) / 0.455  # the median of χ²
        return 1.0 if ratio < 2 else 1 + (ratio - 1) / self.seen

    @cached_property
    def weights(self) -> Array:
        """The repeats, capped so that one or two point masses decide nothing."""
        return np.minimum(self.ties, np.sort(self.ties)[-min(3, len(self.ties))])

    @cached_property
    def bulk(self) -> float:
        """The range of the middle 90%."""
        ends = np.quantile(self.values, [0.05, 0.95], weights=self.weights, method="inverted_cdf")
        return float(np.ptp(ends) or np.ptp(self.values))

    def expected(self, recording: Recording, chosen: Array) -> tuple[Array, Array]:
        """The counts that neighbours suggest for the chosen values, and the most they might."""
        x, (usual, most) = self.values[chosen], np.zeros((2, len(chosen)))
        for kind, grid in enumerate(recording.grids):
            if grid.discrete and (own := self._kinds(recording, x) == kind).any():
                counts, widths = self._around(recording, grid, np.round(grid.index(x[own])))
                rates = (
                    np.divide(counts + 0.5, widths, out=0 * widths, where=widths > 0) * widths[2]
                )
                beside = rates[[1, 3]] / self.seen
                growth = np.clip(rates[[1, 3]] / np.maximum(rates[[0, 4]], 1e-300), 1, 10)
                usual[own] = beside.sum(axis=0) / np.maximum((beside > 0).sum(axis=0), 1)
                most[own] = (beside * np.where(rates[[0, 4]] > 0, growth, 10)).max(axis=0)
        return usual, most


def _rounding(counts: Counts, low: float, high: float) -> Recording:
    """Grids are added while they make the values more probable, the smooth law being level."""
    values, step = counts.values, len(counts.values) // 1024 + 1
    grids = possible_grids(values, counts.weights, counts.bulk / 3)
    best = Recording._on((Grid(),), np.ones(1), values, low, high)
    if not grids:
        return best
    # All the values that repeat most, and an even selection of the others.
    top = counts.weights > np.sort(counts.weights)[-min(512, len(values))]
    weights = np.where(top, 1, step * (np.arange(len(values)) % step == 0)) * counts.weights
    weights = weights * ((values != 0) | (len(values) < 8))  # 0 is on every grid
    x, weights = values[weights > 0], weights[weights > 0]
    fits = best.widths(x)[0]
    while grids and len(best.grids) <= defaults.MOST_GRIDS:
        span = best.span if best.grid.discrete else (-math.inf, math.inf)
        ratios = np.array([_widths(grid, x, span) for grid in grids]) / fits
        hopes = [np.log1p(s * (ratios - 1)) @ weights for s in (0.003, 0.03, 0.2, 0.6, 0.97)]
        added = grids.pop(int(np.argmax(np.max(hopes, axis=0))))
        ordered = tuple(sorted([*best.grids, added], key=lambda grid: grid.spacing))
        trial = replace(best, grids=ordered, span=span if best.grid.discrete else best.span)
        widths, shares = trial.widths(x), np.full(len(ordered), 1 / len(ordered))
        if not best.grid.discrete:
            widths[ordered.index(added)] = _widths(added, x, span)
        for _ in range(40):  # expectation–maximisation
            shares *= widths @ (weights / (shares @ widths)) / weights.sum()
        needed = shares * weights.sum() > 0.3
        needed[0] |= not np.any(
            [g.holds(values) for g, k in zip(ordered, needed, strict=True) if k], axis=0
        ).all()
        shares = np.maximum(shares, 0.5 / weights.sum())[needed]
        kept = tuple(grid for grid, keep in zip(ordered, needed, strict=True) if keep)
        trial = Recording._on(kept, shares / shares.sum(), values, low, high)
        after = trial.shares @ widths[needed]
        gains = weights * np.log(after / fits)
        gain = gains.sum()
        if gain < defaults.GRID_NATS or gain < defaults.GRID_NATS * counts.dispersion(
            trial, trim=3
        ):
            break
        if best.grid.discrete and gain - gains.max() < defaults.GRID_NATS:
            continue  # any coarse grid through a point mass would gain as much
        best, fits = trial, trial.shares @ trial.widths(x)
    return best


def _with_atoms(recording: Recording, counts: Counts) -> Recording:
    """Values become point masses if they stand out from the dispersion of the others."""
    ties, n = counts.ties, counts.ties.sum() / counts.seen
    chosen = np.flatnonzero(ties >= max(defaults.LEAST_ATOM * n, 4))
    usual, most = counts.expected(recording, chosen)
    order = np.argsort(most - ties[chosen])
    order = order[(ties[chosen] > 3 * most)[order]][: min(10, (len(ties) - 2) // 2)]
    for count in range(len(order), -1, -1):
        own, rest = order[:count], ties.copy()
        rest[chosen[own]] = usual[own]
        dispersion = replace(counts, ties=rest).dispersion(recording)
        seen, level = ties[chosen[own]], np.maximum(most[own], dispersion)
        surprise = (seen * np.log(seen / level) - seen + level) * (seen > level) / dispersion
        if (surprise > math.log(len(ties)) + defaults.ATOM_NATS).all():
            break
    own = own[np.argsort(chosen[own])]
    atoms, retained = counts.values[chosen[own]], usual[own] / ties[chosen[own]]
    return replace(recording, atoms=atoms, retained=retained, dispersion=dispersion)
