"""The log-partition function on a fixed quadrature rule."""

from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.kernels import log_partition
from hscale.checks import Array
from hscale.kernels.series import deliver
from hscale.theory.models import DensityModel, PoissonModel


class LogPartition:
    """A plan for M(θ) and its first two derivatives in the coefficients.

    `value` and `value_and_gradient` also take a stack of coefficients. In one dimension a stack
    fills the vector lanes, so it is faster for each series than separate calls.

    Parameters
    ----------
    model : DensityModel or PoissonModel
        With an `oversampling`, which fixes the rule.

    Examples
    --------
    >>> partition = hs.kernels.LogPartition(hs.PoissonModel(hs.CosineScale(2), oversampling=8))
    >>> gradient = np.empty(2)
    >>> value, _ = partition.value_and_gradient([0, 2**-0.5], out=gradient)
    >>> print(round(value, 6), gradient.round(6))  # I₀(1) − 1, I₀(1) and √2 I₁(1)
    0.266066 [1.266066 0.799256]
    """

    def __init__(self, model: DensityModel | PoissonModel) -> None:
        checks.instance("model", model, DensityModel, PoissonModel)
        if model.oversampling is None:
            raise ValueError("model must have an oversampling, such as 2: a plan has a fixed rule")
        self.model, self._normalised = model, model.normalised
        self._plan = next(model.quadratures()).plan

    def __reduce__(self) -> tuple[type, tuple[DensityModel | PoissonModel]]:
        return type(self), (self.model,)

    def value(self, c: ArrayLike) -> float | Array:
        """M(θ)."""
        return log_partition(self._plan, self._normalised, c, False, None)

    def value_and_gradient(
        self, c: ArrayLike, out: Array | None = None
    ) -> tuple[float | Array, Array]:
        """M(θ), and its gradient, which is written to `out`."""
        return log_partition(self._plan, self._normalised, c, True, out)

    def hessian_product(self, c: ArrayLike, v: ArrayLike, out: Array | None = None) -> Array:
        """The Hessian at c, times v or each of a stack of them.

        For many separate products at one c, `model.fisher(c)` keeps what they share.
        """
        scale = self.model.scale
        rows, stack = scale.rows(v, "v")
        product = (self.model.fisher(c) @ rows.T).T if len(rows) else rows.copy()
        return deliver(product.reshape(stack + scale.shape), out)
