"""From a density's smooth draws to the law of the values as recorded, checked against the data."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.density.check import disagreements
from hscale.fits.density.data import DensityData
from hscale.fits.density.leaves import Partition, Tallies, single_values
from hscale.fits.density.smooth_law import Line, Space
from hscale.functions.distribution import Distribution
from hscale.functions.recorded import Leaves, RecordedLaw
from hscale.functions.sources import View
from hscale.inference.polya import PolyaTree
from hscale.tensors import mesh


@dataclass(frozen=True, eq=False)
class Recorded:
    """The law, or None if it is the smooth one, and any ways in which it disagrees with the data.

    Each row of `atoms` has a point mass' coordinates, with NaN for those that it leaves free.
    """

    law: RecordedLaw | None
    atoms: Array
    probabilities: Array  # (atoms, draws)
    faults: list[str]


class _Axis:
    """One axis' leaves, their bins, and their mean probabilities under the smooth law."""

    def __init__(self, data: DensityData, smooth: Line | Space, axis: int, leaves: int) -> None:
        d, recording, (values, ties) = data.frame.d, data.recordings[axis], data.marginals[axis]
        count = int(np.clip(data.rows / 2, 32, leaves))
        x, levels = smooth.outline(axis)
        inner = x[(levels > 1e-10) & (levels < 1 - 1e-10)]
        quantiles = np.interp(np.r_[1e-10, np.arange(1, count) / count, 1 - 1e-10], levels, x)
        cuts = np.unique(np.r_[inner, quantiles, recording.span])
        singles = single_values(recording, values, ties, count)
        self.part = Partition.of(recording, data.frame, axis, cuts, singles)
        self.trial = self.part.masses(partial(smooth.cdf, axis))
        self.centre, self.leaves = self.trial.mean(axis=1), self.part.leaves()
        self.retained = recording.smooth_share(self.part.singles)
        # A bin's leaves are neighbours, except that a point mass has a bin to itself.
        ranks = (np.cumsum(self.centre) - self.centre / 2).clip(0, 1 - 1e-9)
        labels = np.where(
            self.retained < 1, -np.arange(1, len(ranks) + 1), ranks * defaults.BINS[d - 1]
        )
        self.bins = np.unique(np.floor(labels), return_inverse=True)[1]

    def by_bin(self, values: Array) -> Array:
        """Sums over each bin's leaves."""
        return (self.bins == np.arange(self.bins.max() + 1)[:, None]) @ values


class _Builder:
    """Rows are point masses, or else come from a tree around the smooth law."""

    def __init__(
        self,
        data: DensityData,
        distribution: Distribution,
        view: View,
        smooth: Line | Space,
        leaves: int,
    ) -> None:
        self.data, self.distribution, self.view, self.d = data, distribution, view, data.frame.d
        self.smooth = smooth
        self.axes = [_Axis(data, smooth, axis, leaves) for axis in range(self.d)]
        parts, bins = [axis.part for axis in self.axes], [axis.bins for axis in self.axes]
        self.tallies = tallies = data.table.reduce(partial(Tallies.of, data.frame, parts, bins))
        weight = data.rows / tallies.cells.sum()
        self.counts, self.cells = [weight * c for c in tallies.leaves], weight * tallies.cells

    def trees(self, count: int) -> list[PolyaTree]:
        """Each axis' own."""
        pairs = zip(self.axes, self.counts, strict=True)
        return [PolyaTree(axis.centre, counts * axis.retained, count) for axis, counts in pairs]

    def centres(self, draws: int) -> Array:
        """The smooth draws' probabilities: of the leaves in one dimension, or of the cells."""
        if isinstance(self.smooth, Line):
            if draws <= defaults.TRIAL_DRAWS:
                return self.axes[0].trial
            return self.axes[0].part.masses(partial(Line(self.distribution, self.view).cdf, 0))
        indices = []
        for axis, x in zip(self.axes, self.smooth.points, strict=True):
            grid, ordinary = axis.part.recording.grid, np.flatnonzero(axis.retained > 0)
            leaf = axis.part.leaf(grid.at(np.round(grid.index(x))) if grid.discrete else x)
            indices.append(axis.bins[ordinary[np.searchsorted(ordinary[:-1], leaf)]])
        shape = self.cells.shape
        masses = self.smooth.in_cells(np.ravel_multi_index(indices, shape), self.cells.size, draws)
        # The small cells straddle the bins' edges, so the margins are put right by scaling.
        margins = [axis.by_bin(axis.centre) for axis in self.axes]
        masses += 1e-4 * mesh(margins).prod(axis=1, keepdims=True)
        mean, factors = masses.mean(axis=1).reshape(shape), np.ones(shape)
        for i in list(range(self.d)) * 8:
            totals = (mean * factors).sum(axis=tuple(set(range(self.d)) - {i}), keepdims=True)
            factors *= margins[i].reshape(totals.shape) / np.maximum(totals, 1e-300)
        masses *= factors.reshape(-1, 1)
        return masses / masses.sum(axis=0)

    def draw(
        self, centres: Array, trees: list[PolyaTree], dispersion: float, rng: np.random.Generator
    ) -> Recorded:
        """A law for each column of `centres`."""
        draws, counts = centres.shape[1], self.cells.ravel()
        retained = [
            axis.by_bin(axis.retained) / axis.by_bin(0 * axis.retained + 1) for axis in self.axes
        ]
        kept = counts * mesh(retained).prod(axis=1)
        if self.d == 1:
            masses = trees[0].draw(centres, dispersion, rng)
            cells, shares = self.axes[0].by_bin(masses), [masses]
        else:
            cells = PolyaTree(centres.mean(axis=1), kept, trees[0].trees).draw(
                centres, dispersion, rng
            )
            shares = [
                tree.draw(np.tile(axis.centre[:, None], draws), dispersion, rng)
                for axis, tree in zip(self.axes, trees, strict=True)
            ]
        shares = [
            s / a.by_bin(s)[a.bins]
            for a, s in zip(self.axes, (s + 1e-300 for s in shares), strict=True)
        ]
        # The point masses share a Dirichlet law with all the rest.
        massed = np.flatnonzero(kept < counts)
        gammas = rng.gamma(
            np.append((counts - kept)[massed], kept.sum())[:, None], size=(len(massed) + 1, draws)
        )
        gammas /= gammas.sum(axis=0)
        cells *= gammas[-1]
        cells[massed] += gammas[:-1]
        values = [
            np.where(
                share < 1,
                axis.by_bin(np.nan_to_num(axis.part.singles) * (axis.retained < 1)),
                np.inf,
            )
            for axis, share in zip(self.axes, retained, strict=True)
        ]
        atoms, owner = np.unique(mesh(values)[massed], axis=0, return_inverse=True)
        probabilities = (owner.ravel() == np.arange(len(atoms))[:, None]) @ gammas[:-1]
        leaves, bins = tuple(a.leaves for a in self.axes), tuple(a.bins for a in self.axes)
        law = RecordedLaw(leaves, bins, tuple(shares), cells.reshape(*self.cells.shape, draws))
        return Recorded(law, np.where(np.isinf(atoms), np.nan, atoms), probabilities, [])

    def faults(self, law: RecordedLaw | None, slack: float) -> list[str]:
        """How a law, or else the smooth one, disagrees with the rows."""
        found = []
        for i, axis in enumerate(self.axes):
            masses = law.marginal(i) if law else axis.trial
            found += disagreements(self.data, i, self.tallies, axis.leaves, masses, slack)
        return found


def record(
    data: DensityData, distribution: Distribution, view: View, rng: np.random.Generator
) -> Recorded:
    """The smooth law if it describes the rows, and else the closest tree around it that does."""
    d, draws = data.frame.d, len(distribution.field.order)
    slack = 1 if draws >= defaults.TRIAL_DRAWS else 1 + 3 / math.sqrt(draws)
    smooth = (
        Line(distribution.thinned(defaults.TRIAL_DRAWS), view) if d == 1 else Space(distribution)
    )
    build = partial(_Builder, data, distribution, view, smooth)
    if all(recording.plain for recording in data.recordings):
        coarse = build(defaults.LEAVES[-1])
        agrees = not coarse.faults(None, slack)
        needed = defaults.TREE_NATS + math.log(d)  # each axis is another chance of a false alarm
        if agrees and max(tree.log_bayes_factor for tree in coarse.trees(1)) < needed:
            return no_recording(d, draws)
    builder = build(defaults.LEAVES[d - 1])
    trees, trial = builder.trees(min(defaults.TREES, draws)), builder.centres(defaults.TRIAL_DRAWS)
    trial = trial[:, np.arange(defaults.TRIAL_DRAWS) % trial.shape[1]]
    for factor in defaults.LOOSENING:
        dispersion = factor * data.dispersion
        if not builder.faults(builder.draw(trial, trees, dispersion, rng).law, slack):
            break
    found = builder.draw(builder.centres(draws), trees, dispersion, rng)
    assert found.law is not None
    return replace(found, law=_pruned(found.law), faults=builder.faults(found.law, 1.25 * slack))


def no_recording(d: int, draws: int) -> Recorded:
    """For values that the smooth law describes as they are."""
    return Recorded(None, np.empty((0, d)), np.empty((0, draws)), [])


def _pruned(law: RecordedLaw) -> RecordedLaw:
    """Without the leaves that no draw gives any probability."""
    axes, bins, shares = [], [], []
    for leaves, own, share in zip(law.axes, law.bins, law.shares, strict=True):
        used = share.max(axis=1) > 1e-11
        axes.append(Leaves(leaves.first[used], leaves.last[used], leaves.steps[used]))
        bins.append(own[used])
        shares.append(share[used])
    return RecordedLaw(tuple(axes), tuple(bins), tuple(shares), law.cells)
