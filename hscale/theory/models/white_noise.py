"""A signal in Gaussian white noise."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.scales.operators import symmetric_operator
from hscale.theory.models.model import Model, Statistic

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class WhiteNoiseModel(Model):
    """Observed coefficients Y_k = θ_k + Z_k / √n, so that M(θ) = ‖θ‖² / 2.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.CosineScale(3))
    >>> statistic = model.statistic([1.0, 0.5, 0.0], n=3)
    >>> hs.laplace(model, hs.GaussianPrior(model.scale, alpha=1), statistic).mode.round(3)
    array([0.75 , 0.039, 0.   ])
    """

    kind = "white noise"

    def statistic(self, coefficients: ArrayLike, n: float) -> Statistic:
        """The statistic of observed coefficients, whose noise has variance 1 / n."""
        n = checks.positive("n", n)
        observed = self.scale.single(coefficients, "coefficients").reshape(self.scale.shape)
        return Statistic(self.kind, self.scale, n * observed, n)

    def log_partition(self, c: ArrayLike) -> Array:
        return self.scale.norm(c) ** 2 / 2

    def log_partition_and_mean(self, c: ArrayLike) -> tuple[Array, Array]:
        return self.log_partition(c), checks.finite("c", c).copy()

    def kl(self, c: ArrayLike, c0: ArrayLike) -> Array:
        rows, stack = self.scale.rows(c)
        difference = rows - self.scale.single(c0, "c0")
        return self.log_partition(difference.reshape(stack + self.scale.shape))

    def fisher(self, c: ArrayLike) -> "LinearOperator":
        self.scale.single(c)
        return symmetric_operator(self.scale.size, np.copy)

    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Array:
        noise = checks.generator(rng).standard_normal(self.scale.size)
        observed = self.scale.single(c) + noise / np.sqrt(checks.positive("n", n))
        return observed.reshape(self.scale.shape)

    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        return self.statistic(self.simulate(c, n, rng), n)
