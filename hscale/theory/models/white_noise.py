"""A signal in Gaussian white noise, seen directly or through a linear operator."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hscale import checks
from hscale._core.callbacks import Target
from hscale.checks import Array, Seed
from hscale.inference.products import ProductCurvature
from hscale.scales import Scale
from hscale.scales.operators import symmetric_operator
from hscale.scales.scale import frozen
from hscale.theory.models.model import Model, Statistic

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class WhiteNoiseModel(Model):
    """Observations Y = K θ + Z / √n, so that M(θ) = ‖K θ‖² / 2 and T̂ = Kᵀ Y.

    Parameters
    ----------
    scale : Scale
    operator : array_like, callable, sparse matrix or LinearOperator, optional
        K, which acts on coefficients; by default the identity. Multipliers have the scale's shape,
        or are a function of the eigenvalues λ. A matrix has a column for each coefficient.

    Attributes
    ----------
    multipliers : ndarray or None
        None unless K is diagonal.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.CosineScale(3))
    >>> statistic = model.statistic([1.0, 0.5, 0.0], n=3)
    >>> hs.laplace(model, hs.GaussianPrior(model.scale, alpha=1), statistic).mode.round(3)
    array([0.75 , 0.039, 0.   ])
    >>> print(hs.WhiteNoiseModel(hs.WaveletScale(64), lambda k: 1 / k).ill_posedness)
    1.0
    """

    kind = "white noise"
    sealed = True

    def __init__(self, scale: Scale, operator: Any = None) -> None:
        super().__init__(scale)
        self.operator, self._function, self._matrix = operator, None, None
        self.multipliers: Array | None = None
        if operator is not None:
            self.kind = "indirect white noise"
        if hasattr(operator, "matvec") or sparse.issparse(operator):
            self._matrix = operator
        else:
            if callable(operator):
                self._function, operator = operator, operator(scale.eigenvalues)
            given = checks.finite("operator", 1 if operator is None else operator)
            if checks.moderate("operator", given).shape in [(), scale.shape]:
                self.multipliers = frozen(np.broadcast_to(given, scale.shape).copy())
                return
            self._matrix = frozen(given.copy())
        if (
            len(self._matrix.shape) != 2
            or self._matrix.shape[1] != scale.size
            or not self._matrix.shape[0]
        ):
            raise ValueError(
                f"operator must have the scale's shape {scale.shape}, or be a matrix with "
                f"{scale.size} columns, not have shape {self._matrix.shape}"
            )

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + (")" if self.operator is None else ", operator=…)")

    def _apply(self, rows: Array, transposed: bool = False) -> Array:
        """K, or its transpose, times each row."""
        if self.multipliers is not None:
            return rows * self.multipliers.ravel()
        assert self._matrix is not None
        try:
            image = (self._matrix.T if transposed else self._matrix) @ rows.T
        except (NotImplementedError, TypeError) as error:
            raise TypeError("operator must multiply vectors, and so must its transpose") from error
        return checks.floats("operator's product", image).T

    def _gram(self, rows: Array) -> Array:
        return self._apply(self._apply(rows), True)

    @cached_property
    def _gains(self) -> Array:
        """The diagonal of KᵀK."""
        if self.multipliers is not None:
            return self.multipliers.ravel() ** 2
        return ProductCurvature(self._gram, self.scale.shape).diagonal

    @cached_property
    def _power_law(self) -> tuple[float, float]:
        """The line that log ‖K e_k‖² follows in log λ_k on the finer functions, or else NaN."""
        eigenvalues = self.scale.eigenvalues.ravel()
        fine = eigenvalues >= np.quantile(eigenvalues, 0.25)
        x, gains = np.log(eigenvalues[fine]), self._gains[fine]
        if gains.min() == gains.max() > 0:
            return 0.0, float(np.log(gains[0]))
        if gains.min() > 0 and len(np.unique(x)) > 2:
            line = np.polyfit(x, np.log(gains), 1)
            if np.std(np.log(gains) - np.polyval(line, x)) < 0.1 + 0.03 * abs(line[0]) < 0.7:
                return float(line[0]), float(line[1])
        return np.nan, np.nan

    @property
    def ill_posedness(self) -> float:  # type: ignore[override]
        """The p for which ‖K e_k‖ falls like λ_k^(−p), or NaN if it follows no power."""
        return round(-self._power_law[0] / 2, 2) + 0.0

    def log_gain(self, eigenvalues: Array) -> Array:
        if self._function is not None:
            with np.errstate(divide="ignore", over="ignore"):
                gains = checks.finite("operator", self._function(eigenvalues))
                return np.broadcast_to(2 * np.log(np.abs(gains)), eigenvalues.shape)
        return np.nan_to_num(np.polyval(self._power_law, np.log(eigenvalues)), nan=-np.inf)

    def statistic(self, coefficients: ArrayLike, n: float) -> Statistic:
        """The statistic of the observations Y, whose noise has variance 1 / n."""
        n = checks.positive("n", n)
        if self._matrix is None:
            observed = self.scale.single(coefficients, "coefficients").reshape(self.scale.shape)
        elif (observed := checks.finite("coefficients", coefficients)).shape != self._matrix.shape[
            :1
        ]:
            raise ValueError(
                f"coefficients must have one value for each of the operator's "
                f"{self._matrix.shape[0]} rows, not shape {observed.shape}"
            )
        sums = n * self._apply(observed.reshape(1, -1), True).reshape(self.scale.shape)
        return Statistic(self.kind, self.scale, sums, n, observed.copy())

    def _half_squares(self, rows: Array, stack: tuple[int, ...]) -> Array:
        images = self._apply(rows)
        return (np.vecdot(images, images) / 2).reshape(stack)[()]

    def log_partition(self, c: ArrayLike) -> Array:
        return self._half_squares(*self.scale.rows(c))

    def log_partition_and_mean(self, c: ArrayLike) -> tuple[Array, Array]:
        rows, stack = self.scale.rows(c)
        return self._half_squares(rows, stack), self._gram(rows).reshape(stack + self.scale.shape)

    def kl(self, c: ArrayLike, c0: ArrayLike) -> Array:
        rows, stack = self.scale.rows(c)
        return self._half_squares(rows - self.scale.single(c0, "c0"), stack)

    def fisher(self, c: ArrayLike) -> "LinearOperator":
        self.scale.single(c)
        return symmetric_operator(self.scale.size, self._gram)

    def curvature(self, n: float) -> ProductCurvature:
        """n KᵀK."""
        return ProductCurvature(lambda rows: n * self._gram(rows), self.scale.shape)

    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Array:
        (image,) = self._apply(self.scale.single(c)[None])
        noise = checks.generator(rng).standard_normal(len(image))
        observed = image + noise / np.sqrt(checks.positive("n", n))
        return observed.reshape(self.scale.shape) if self._matrix is None else observed

    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        return self.statistic(self.simulate(c, n, rng), n)

    def target(self, statistic: Statistic) -> Target:
        sums, n = statistic.sums.ravel(), statistic.n

        def log_likelihood(c: Array) -> tuple[float, Array]:
            expected = n * self._gram(c[None])[0]
            return (sums - expected / 2) @ c, sums - expected

        return Target(log_likelihood, sums.shape)


def is_direct(model: Model) -> TypeGuard[WhiteNoiseModel]:
    """Whether it is the white noise model of the papers, with no operator."""
    return isinstance(model, WhiteNoiseModel) and model.operator is None


def diagonal_information(model: Model) -> Array | None:
    """Each coefficient's Fisher information, flattened, if the likelihood factorises over them."""
    if isinstance(model, WhiteNoiseModel) and model.multipliers is not None:
        return model.multipliers.ravel() ** 2
    return None
