"""Models that users bring: any log-likelihood, and any exponential family."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.callbacks import Target
from hscale.checks import Array, Seed
from hscale.inference.products import differences
from hscale.scales import Scale
from hscale.scales.operators import symmetric_operator
from hscale.theory.models.model import Model, Statistic

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


def _check_callable(name: str, function: Any) -> Any:
    if not callable(function):
        raise TypeError(f"{name} must be callable, not {type(function).__name__}")
    return function


def _compiled(function: Any) -> Any:
    """A `LowLevelCallable` for a compiled function, or None for one in Python."""
    from scipy import LowLevelCallable

    function = getattr(function, "ctypes", function) if callable(function) else function
    if {"CFuncPtr", "PyCapsule", "_CDataBase"} & {kind.__name__ for kind in type(function).__mro__}:
        function = LowLevelCallable(function)
    if not isinstance(function, LowLevelCallable):
        return None
    result, _, parameters = function.signature.partition("(")
    if result.strip() != "int" or [p.count("*") for p in parameters.split(",")] != [1] * 4:
        raise TypeError(
            "a compiled function must be int (void *context, double *c, double *value, "
            f"double *gradient), not {function.signature}"
        )
    return function


class UnknownModel(Model):
    """What is left of a model that is no exponential family, or whose draws came from elsewhere."""

    kind = "likelihood"
    ill_posedness = np.nan

    def _refuse(self) -> NoReturn:
        raise TypeError(f"model must be an exponential family here, which {self} is not")

    def log_partition(self, c: ArrayLike) -> Array:
        self._refuse()

    def log_partition_and_mean(self, c: ArrayLike) -> tuple[Array, Array]:
        self._refuse()

    def fisher(self, c: ArrayLike) -> "LinearOperator":
        self._refuse()

    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Any:
        self._refuse()

    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        self._refuse()

    def log_gain(self, eigenvalues: Array) -> Array:
        return np.full(eigenvalues.shape, -np.inf)


class LogLikelihood(UnknownModel):
    """Any differentiable log-likelihood of a scale's coefficients.

    `hs.sample` and `hs.laplace` check its gradient, and find its mode and curvature themselves.

    Parameters
    ----------
    scale : Scale
    function : callable
        `function(c)` returns the value and the gradient, for c of the scale's shape. A value of
        −inf or NaN marks a point outside the support. It may be compiled: a `LowLevelCallable`, a
        Numba `cfunc` or a ctypes function `int (void *context, double *c, double *value, double
        *gradient)` that returns 0.
    simulate : callable, optional
        For studies. `simulate(c, n, rng)` returns data of any kind, and `function` is then called
        as `function(c, data)`.
    start : array_like, optional
        Where the search for the mode begins, if not at zero.
    check : bool
        Refuse a gradient that is not that of the value. A rough one costs speed, but no exactness.

    Examples
    --------
    >>> scale = hs.CosineScale(2)
    >>> model = hs.LogLikelihood(scale, lambda c: (-np.cosh(c - 1).sum(), -np.sinh(c - 1)))
    >>> hs.sample(model, hs.GaussianPrior.from_sd(scale, 1), rng=0).mean.round(1)
    array([0.6, 0.6])
    """

    def __init__(
        self,
        scale: Scale,
        function: Any,
        simulate: Callable[[Array, float, np.random.Generator], Any] | None = None,
        *,
        start: ArrayLike | None = None,
        check: bool = True,
    ) -> None:
        super().__init__(scale)
        self._compiled = _compiled(function)
        self.function = (
            _check_callable("function", function) if self._compiled is None else function
        )
        self._simulate = None if simulate is None else _check_callable("simulate", simulate)
        if self._simulate and self._compiled is not None:
            raise ValueError("simulate needs a function(c, data) in Python, not a compiled one")
        self.start = None if start is None else scale.single(start, "start").copy()
        self.check = bool(check)

    def statistic(self, data: Any, n: float = 1.0) -> Statistic:
        """Data for a `function(c, data)`, in the form that `hs.sample` takes."""
        if self._compiled is not None:
            raise ValueError("a compiled function takes its data from its context")
        return Statistic(
            self.kind, self.scale, np.zeros(self.scale.shape), checks.positive("n", n), data
        )

    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Any:
        """Data of size n from the model at c."""
        if self._simulate is None:
            raise ValueError("model cannot simulate data: give LogLikelihood a simulate function")
        c, n = self.scale.single(c).reshape(self.scale.shape), checks.positive("n", n)
        return self._simulate(c.copy(), _whole(n), checks.generator(rng))

    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        """Simulated data, in the form that `hs.sample` takes."""
        return self.statistic(self.simulate(c, n, rng), n)

    def checked(self, statistic: Statistic | None) -> Statistic:
        if statistic is None and self._simulate is None:
            return Statistic(self.kind, self.scale, np.zeros(self.scale.shape), 1.0)
        return super().checked(statistic)

    def target(self, statistic: Statistic) -> Target:
        if self._compiled is not None:
            # A LowLevelCallable is a tuple that starts with its capsule.
            capsule = tuple.__getitem__(self._compiled, 0)
            return Target.from_capsule(capsule, self._compiled, self.scale.shape)
        if statistic.data is None:
            return Target(self.function, self.scale.shape)
        return Target(lambda c: self.function(c, statistic.data), self.scale.shape)


def _whole(n: float) -> float:
    """An int if it can be one, so that it serves as the size of an array."""
    return int(n) if n.is_integer() and n < 2**63 else n


class ExponentialFamily(Model):
    """The family with log-likelihood n (T̂ · c − M(c)), for any convex M.

    Parameters
    ----------
    scale : Scale
    log_partition : callable
        `log_partition(c)` returns M and its gradient, for c of the scale's shape. It may be
        compiled, as for `LogLikelihood`.
    simulate : callable, optional
        For studies. `simulate(c, n, rng)` returns T̂, the mean statistic of n observations.

    Examples
    --------
    >>> counts = hs.ExponentialFamily(hs.CosineScale(2), lambda c: (np.exp(c).sum(), np.exp(c)))
    >>> statistic = counts.statistic([1.0, 7.389], n=1e6)
    >>> hs.laplace(counts, hs.GaussianPrior(counts.scale, alpha=1), statistic).mode.round(3)
    array([0., 2.])
    """

    kind = "exponential family"
    check = True

    def __init__(
        self,
        scale: Scale,
        log_partition: Any,
        simulate: Callable[[Array, float, np.random.Generator], ArrayLike] | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(scale)
        if _compiled(log_partition) is None:
            _check_callable("log_partition", log_partition)
        self._parts = LogLikelihood(scale, log_partition, start=start)
        self._simulate = None if simulate is None else _check_callable("simulate", simulate)
        self.start = self._parts.start

    def _partition(self) -> Target:
        return self._parts.target(self._parts.checked(None))

    def statistic(self, mean: ArrayLike, n: float) -> Statistic:
        """The statistic of n observations whose mean is T̂."""
        n, mean = checks.positive("n", n), self.scale.single(mean, "mean")
        return Statistic(self.kind, self.scale, n * mean.reshape(self.scale.shape), n)

    def log_partition(self, c: ArrayLike) -> Array:
        return self.log_partition_and_mean(c)[0]

    def log_partition_and_mean(self, c: ArrayLike) -> tuple[Array, Array]:
        rows, stack = self.scale.rows(c)
        values, means, partition = np.empty(len(rows)), np.empty_like(rows), self._partition()
        for i, row in enumerate(rows):
            values[i], means[i] = partition(row)
        checks.finite("log_partition's value", values)
        checks.finite("log_partition's gradient", means)
        return values.reshape(stack)[()], means.reshape(stack + self.scale.shape)

    def fisher(self, c: ArrayLike) -> "LinearOperator":
        c = self.scale.single(c)
        product = differences(self._partition(), c, 1e-5 * np.maximum(np.abs(c), 1))
        return symmetric_operator(self.scale.size, lambda rows: -product(rows))

    def information(self, c0: Array) -> float:
        finest = 1.0 * (np.arange(self.scale.size) == self.scale.eigenvalues.argmax())
        return max(float(finest @ self.fisher(c0).matvec(finest)), 1e-300)

    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Array:
        if self._simulate is None:
            raise ValueError(
                "model cannot simulate data: give ExponentialFamily a simulate function"
            )
        c, n = self.scale.single(c).reshape(self.scale.shape), checks.positive("n", n)
        mean = self._simulate(c.copy(), _whole(n), checks.generator(rng))
        return self.scale.single(mean, "simulate's result").reshape(self.scale.shape)

    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        return self.statistic(self.simulate(c, n, rng), n)

    def target(self, statistic: Statistic) -> Target:
        partition, sums, n = self._partition(), statistic.sums.ravel(), statistic.n

        def log_likelihood(c: Array) -> tuple[float, Array]:
            value, mean = partition(c)
            return sums @ c - n * value, sums - n * mean

        return Target(log_likelihood, sums.shape)
