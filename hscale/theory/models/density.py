"""Density estimation with the logistic parametrisation."""

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.theory.models.model import Statistic
from hscale.theory.models.points import PointModel


class DensityModel(PointModel):
    """Independent points with density exp(θ − M(θ)), where M(θ) = log ∫ exp(θ).

    The constant's coefficient has no effect, and is zero in the posterior.

    Parameters
    ----------
    scale : Scale
    oversampling : int, optional
        Quadrature nodes for each basis function on each axis. By default the rule is refined until
        its error does not matter.

    Examples
    --------
    >>> model = hs.DensityModel(hs.CosineScale(2))
    >>> print(model.log_partition([0, 2**-0.5]).round(6))  # log I₀(1)
    0.235914
    """

    kind = "density"
    normalised = True

    def statistic(self, points: ArrayLike) -> Statistic:
        """The statistic of points in the unit cube, of shape (n,) or (n, d)."""
        sums, n = self.scale.sums(points)
        if n == 0:
            raise ValueError("points is empty: a density needs at least one")
        return Statistic(self.kind, self.scale, sums, n)

    def _link(self, log_mass: Array) -> tuple[Array, None]:
        return log_mass, None

    def _count(self, log_mass: float, n: float, rng: np.random.Generator) -> int:
        return checks.integer("n", n)
