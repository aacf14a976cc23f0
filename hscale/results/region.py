"""A highest-density region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hscale.checks import Array
from hscale.data.columns import read_points
from hscale.functions.random_function import RandomFunction


@dataclass(frozen=True, eq=False)
class Region:
    """Where the posterior mean density is at least `threshold`, and any point masses.

    In one dimension `intervals` has its pieces, as rows (from, to).
    """

    density: RandomFunction
    threshold: float
    intervals: Array | None
    atoms: Array

    def contains(self, x: ArrayLike) -> Array:
        """Whether each point is in the region."""
        inside = self.density.mean(x) >= self.threshold
        points = read_points("x", x, self.density.source.view.columns)[0][:, None]
        held = ((points == self.atoms) | np.isnan(self.atoms)).all(axis=2).any(axis=1)
        return inside | held.reshape(np.shape(inside))
