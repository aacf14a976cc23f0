"""Local features: steps, kinks, peaks and bursts. `_core/atoms.pyx` gives their shapes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hscale._core.atoms import Kind, add_atoms
from hscale.checks import Array
from hscale.terms.protocol import Curves, Term


@dataclass(frozen=True, eq=False)
class Atoms:
    """Features of several functions of one standardised coordinate.

    `shapes` has a row (kind, location, width, pitch, phase) for each, and `owners` says which
    function it belongs to.
    """

    shapes: Array
    heights: Array
    owners: Array

    @classmethod
    def none(cls) -> "Atoms":
        """No features at all."""
        return cls(np.empty((0, 5)), np.empty(0), np.empty(0, np.intp))

    def __len__(self) -> int:
        return len(self.heights)

    def values(self, y: Array, order: int, functions: int) -> Array:
        """A derivative of each function, of shape (functions, points)."""
        ranks, out = np.argsort(y, kind="stable"), np.zeros((functions, len(y)))
        shapes, heights = (np.ascontiguousarray(a, float) for a in (self.shapes, self.heights))
        add_atoms(y[ranks], shapes, heights, np.ascontiguousarray(self.owners, np.intp), order, out)
        return out if (np.diff(ranks) > 0).all() else out[:, np.argsort(ranks)]

    def where(self, kept: Array) -> "Atoms":
        """Some of the features."""
        return Atoms(self.shapes[kept], self.heights[kept], self.owners[kept])

    def of(self, owners: Array) -> "Atoms":
        """The features of these functions, which are numbered afresh in the order given."""
        some, ranks = self.where(np.isin(self.owners, owners)), np.argsort(owners)
        return replace(some, owners=ranks[np.searchsorted(owners[ranks], some.owners)])


class LocalFeatures(Term):
    """One set of features, which stands for their posterior while the rest of a model is learned.

    `codes` and `shapes` are as for an `AtomSet`, on the interval from `low` to `high`. `log_odds`
    is the prior mass of the sets that are like this one, against that of the empty set.
    """

    name = "local features"

    def __init__(
        self, codes: Array, shapes: Array, sds: Array, log_odds: float, low: float, high: float
    ) -> None:
        self.codes, self.sds, self.log_odds = codes, sds, log_odds
        atoms = Atoms(shapes, np.ones(len(sds)), np.arange(len(sds)))
        self.functions = Curves(partial(_columns, atoms, low, high))
        self.spikes = shapes[:, 0] == Kind.SPIKE

    def sd(self, values: Array) -> Array:
        return self.sds

    def prior(self, unit: float) -> list[str]:
        return [f"about {np.count_nonzero(~self.spikes)}, of a geometric number, anywhere"]


def _columns(atoms: Atoms, low: float, high: float, x: Array) -> Array:
    return atoms.values((x[:, 0] - low) * (1 / (high - low)), 0, len(atoms)).T
