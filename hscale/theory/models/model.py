"""What every model has, and its sufficient statistic."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.callbacks import Target
from hscale.checks import Array, Seed
from hscale.priors import check_scale
from hscale.scales import Scale

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


@dataclass(frozen=True, eq=False)
class Statistic:
    """All that a model needs of its data. Adding two of them pools their data.

    Attributes
    ----------
    kind : str
        The model's, such as "density", "Poisson" or "white noise".
    scale : Scale
    sums : ndarray
        n T̂, of the scale's shape. For points it is Σ_i e_k(x_i).
    n : float
        The sample size, exposure or precision.
    data : object
        The observations Y in white noise, and what its function takes for a `LogLikelihood`.
    """

    kind: str
    scale: Scale
    sums: Array = field(repr=False)
    n: float
    data: Any = field(default=None, repr=False)

    @property
    def mean(self) -> Array:
        """T̂, the papers' statistic, whose expectation is the model's `mean_map`."""
        return self.sums / self.n

    def __add__(self, other: "Statistic") -> "Statistic":
        if not isinstance(other, Statistic):
            return NotImplemented
        other.check(self.kind, self.scale)
        if self.kind == "likelihood":
            raise TypeError("the data of a LogLikelihood cannot be added: join them yourself")
        n, data = self.n + other.n, None
        if self.data is not None and other.data is not None:
            data = self.n / n * self.data + other.n / n * other.data
        return Statistic(self.kind, self.scale, self.sums + other.sums, n, data)

    def __radd__(self, other: int) -> "Statistic":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def check(self, kind: str, scale: Scale) -> None:
        """Refuse to be used with another model or scale."""
        if self.scale != scale:
            raise ValueError(f"statistic is from another scale: {self.scale}, not {scale}")
        if self.kind != kind:
            raise ValueError(f"statistic is from another model: {self.kind}, not {kind}")
        scale.single(self.sums, "statistic.sums")
        if checks.positive("statistic.n", self.n) < 1e-300:
            raise ValueError(f"statistic's n or exposure must be at least 1e-300, not {self.n}")


class Model(ABC):
    """An exponential family whose natural parameter θ = Σ c_k e_k lies in a scale.

    `log_partition`, `mean_map` and `kl` also take a stack of coefficients.
    """

    kind: str
    sealed: ClassVar[bool] = False  # whether its posterior is computed without calling M
    ill_posedness = 0.0
    start: Array | None = None  # of the search for the mode
    check = False  # whether the gradient is a user's, and so has to be checked

    def __init_subclass__(cls) -> None:
        ignored = {"log_partition", "log_partition_and_mean", "mean_map", "fisher"} & vars(
            cls
        ).keys()
        if ignored and any(getattr(base, "sealed", False) for base in cls.__bases__):
            raise TypeError(
                f"{cls.__name__} overrides {min(ignored)}, which the posterior of a built-in model "
                "never calls; use hs.ExponentialFamily, or WhiteNoiseModel's operator"
            )

    def __init__(self, scale: Scale) -> None:
        self.scale = check_scale(scale)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.scale})"

    @abstractmethod
    def log_partition(self, c: ArrayLike) -> Array:
        """M(θ)."""

    @abstractmethod
    def log_partition_and_mean(self, c: ArrayLike) -> tuple[Array, Array]:
        """M(θ) and its gradient, in one pass."""

    @abstractmethod
    def fisher(self, c: ArrayLike) -> "LinearOperator":
        """The Fisher information, the Hessian of M, as an operator on flattened coefficients."""

    @abstractmethod
    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Array:
        """Data of size n from the model at c, in the form that `statistic` accepts."""

    @abstractmethod
    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        """The statistic of simulated data, at a cost that does not depend on n."""

    def checked(self, statistic: Statistic | None) -> Statistic:
        """The `statistic` argument of a posterior."""
        checks.instance("statistic", statistic, Statistic)
        assert statistic is not None
        statistic.check(self.kind, self.scale)
        return statistic

    def target(self, statistic: Statistic) -> Target:
        """The log-likelihood of flattened coefficients with its gradient, for one chain."""
        sums, n = statistic.sums, statistic.n

        def log_likelihood(c: Array) -> tuple[float, Array]:
            value, mean = self.log_partition_and_mean(c)
            return float(np.vdot(sums, c) - n * value), sums - n * mean

        return Target(log_likelihood, self.scale.shape)

    def information(self, c0: Array) -> float:
        """What one observation at c0 adds to a fine coefficient's precision, before `log_gain`."""
        return 1.0

    def log_gain(self, eigenvalues: Array) -> Array:
        """The log of the share of that which reaches functions with these eigenvalues."""
        return np.zeros(eigenvalues.shape)

    def mean_map(self, c: ArrayLike) -> Array:
        """The gradient of M, which is the expectation of the statistic T̂."""
        return self.log_partition_and_mean(c)[1]

    def expected_statistic(self, c: ArrayLike, n: float) -> Statistic:
        """The statistic without its noise: T̂ is `mean_map(c)`."""
        n = checks.positive("n", n)
        checks.moderate("c", self.scale.single(c))
        return Statistic(self.kind, self.scale, n * self.mean_map(c), n)

    def kl(self, c: ArrayLike, c0: ArrayLike) -> Array:
        """K(θ|θ₀) = M(θ) − M(θ₀) − T_θ₀(θ − θ₀), the divergence of the model at c from c0."""
        truth = self.scale.single(c0, "c0")
        rows, stack = self.scale.rows(c)
        at_truth, mean = self.log_partition_and_mean(c0)
        linear = ((rows - truth) @ mean.ravel()).reshape(stack)
        return np.maximum(self.log_partition(c) - at_truth - linear, 0)
