"""Poisson intensity estimation with the exponential link."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.theory.models.model import Statistic
from hscale.theory.models.points import PointModel


class PoissonModel(PointModel):
    """A Poisson process with intensity exp(θ), so that M(θ) = ∫ (exp(θ) − 1).

    Parameters
    ----------
    scale : Scale
    oversampling : int, optional
        Quadrature nodes for each basis function on each axis. By default the rule is refined until
        its error does not matter.

    Examples
    --------
    >>> model = hs.PoissonModel(hs.CosineScale((4, 4)))
    >>> pooled = model.statistic([[0.1, 0.2]]) + model.statistic([[0.5, 0.9], [0.3, 0.3]])
    >>> print(pooled.n, pooled.mean[0, 0])
    2.0 1.5
    """

    kind = "Poisson"
    normalised = False

    def statistic(self, points: ArrayLike, exposure: float = 1.0) -> Statistic:
        """The statistic of the pooled points of `exposure` replicates. There may be no points."""
        exposure = checks.positive("exposure", exposure)
        return Statistic(self.kind, self.scale, self.scale.sums(points)[0], exposure)

    def information(self, c0: Array) -> float:
        return max(float(self.mean_map(c0).flat[0]), 1e-300)

    def _link(self, log_mass: Array) -> tuple[Array, Array]:
        with np.errstate(over="ignore"):
            return np.expm1(log_mass), np.exp(log_mass)

    def _count(self, log_mass: float, n: float, rng: np.random.Generator) -> int:
        log_count = math.log(checks.positive("n", n)) + log_mass
        if log_count > math.log(1e18):
            raise ValueError(f"n={n} and c give more than 1e18 points")
        return int(rng.poisson(math.exp(log_count)))
