"""What the density and Poisson models share: points whose rate is exp(θ)."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.callbacks import Target
from hscale.checks import Array, Seed
from hscale.likelihoods.points import PointLikelihood
from hscale.quadrature.builder import UnitRule, build_quadrature
from hscale.quadrature.tensor import Quadrature
from hscale.scales import Scale
from hscale.scales.operators import symmetric_operator
from hscale.theory.grids import grid_of
from hscale.theory.models.model import Model, Statistic

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

_AGREEMENT = 1e-12  # in log ∫ exp(θ), between a rule and the next, for a single evaluation
_FISHER_AGREEMENT = 1e-5  # the same for a product with the Fisher information
_MOST_NODES = (2**20, 2**23, 2**25)  # in each dimension, beyond which no rule is refined


@lru_cache(maxsize=8)
def _quadrature(scale: Scale, oversampling: int, exact: bool) -> Quadrature:
    checks.check_memory(
        8 * scale.size * oversampling**scale.d, f"oversampling={oversampling}", "use less"
    )
    return build_quadrature([UnitRule(exact)] * scale.d, scale.bases, oversampling)


class PointModel(Model):
    """A model whose log-partition function is a function of ∫ exp(θ)."""

    normalised: ClassVar[bool]
    sealed = True

    def __init__(self, scale: Scale, oversampling: int | None = None) -> None:
        super().__init__(scale)
        self.oversampling = (
            None if oversampling is None else checks.integer("oversampling", oversampling)
        )

    @abstractmethod
    def _link(self, log_mass: Array) -> tuple[Array, Array | None]:
        """M as a function of log ∫ exp(θ), and its derivative, or None if that is 1."""

    @abstractmethod
    def _count(self, log_mass: float, n: float, rng: np.random.Generator) -> int:
        """The number of points in simulated data of size n."""

    def quadratures(self) -> Iterator[Quadrature]:
        """The rule that was asked for, or else ever finer rules to choose among."""
        if self.oversampling is not None:
            yield _quadrature(self.scale, self.oversampling, True)
            return
        for power in range(1, 21):
            quadrature = _quadrature(self.scale, 2**power, False)
            yield quadrature
            finer = quadrature.grid.node_count * 2**self.scale.d
            if finer > _MOST_NODES[self.scale.d - 1] * (1 if power > 1 else 8):
                return

    def likelihood(self, statistic: Statistic, quadrature: Quadrature) -> PointLikelihood:
        """The log-likelihood on one of the model's rules, up to a constant."""
        sums = np.asarray(statistic.sums, float).ravel()
        return PointLikelihood(quadrature, self.normalised, statistic.n, sums)

    def converged_quadrature(self, rows: Array) -> Quadrature:
        """The first rule that agrees with the one before it, for these coefficients."""
        if self.oversampling is not None:
            return _quadrature(self.scale, self.oversampling, True)
        previous = None
        for quadrature in self.quadratures():
            current = _finite(quadrature.log_integral(rows))
            if previous is not None and np.allclose(current, previous, _AGREEMENT, _AGREEMENT):
                break
            previous = current
        return quadrature

    def log_partition(self, c: ArrayLike) -> Array:
        rows, stack = self.scale.rows(c)
        value, _ = self._link(self.converged_quadrature(rows).log_integral(rows))
        return _finite(value).reshape(stack)[()]

    def log_partition_and_mean(self, c: ArrayLike) -> tuple[Array, Array]:
        rows, stack = self.scale.rows(c)
        mean = np.empty_like(rows)
        value, slope = self._link(self.converged_quadrature(rows).log_integral(rows, mean))
        value = _finite(value)
        if slope is not None:
            mean *= slope[:, None]
        return value.reshape(stack)[()], mean.reshape(stack + self.scale.shape)

    def fisher(self, c: ArrayLike) -> "LinearOperator":
        c = self.scale.single(c)
        # Products of the finest functions need a finer rule than θ itself does.
        least = self.converged_quadrature(c[None]).grid.node_count
        probe, previous = np.random.default_rng(0).standard_normal((1, len(c))), np.array(np.inf)
        for quadrature in (q for q in self.quadratures() if q.grid.node_count >= least):
            curvature = PointLikelihood(quadrature, self.normalised, 1, 0 * c).expand(c)
            _finite(self._link(np.array(curvature.log_mass))[0])
            if quadrature.harmonic or self.oversampling is not None:
                break
            image = curvature.product(probe)
            if np.abs(image - previous).max() <= _FISHER_AGREEMENT * np.abs(image).max():
                break
            previous = image
        return symmetric_operator(self.scale.size, curvature.product)

    def simulate(self, c: ArrayLike, n: float, rng: Seed = None) -> Array:
        c, rng = self.scale.single(c), checks.generator(rng)
        exact = type(self)(self.scale)
        log_mass = exact.converged_quadrature(c[None]).log_integral(c[None])[0]
        count = self._count(log_mass, n, rng)
        checks.check_memory(2 * count * self.scale.d, f"n={n}", "use simulate_statistic")
        points = _draw_points(self.scale, c, count, rng)
        return points[:, 0] if self.scale.d == 1 else points

    def simulate_statistic(self, c: ArrayLike, n: float, rng: Seed = None) -> Statistic:
        """The statistic of counts at the quadrature nodes, at a cost that does not depend on n."""
        quadrature, log_mass, shares = self._masses(c)
        rng = checks.generator(rng)
        counts = rng.multinomial(self._count(log_mass, n, rng), shares / shares.sum())
        sums = quadrature.moments(counts.astype(float)).reshape(self.scale.shape)
        return Statistic(self.kind, self.scale, sums, float(n))

    def expected_statistic(self, c: ArrayLike, n: float) -> Statistic:
        if getattr(c, "function", None) is None:
            return super().expected_statistic(c, n)
        quadrature, log_mass, shares = self._masses(c)
        count = checks.positive("n", n) * (1 if self.normalised else math.exp(log_mass))
        sums = quadrature.moments(count * shares).reshape(self.scale.shape)
        return Statistic(self.kind, self.scale, sums, float(n))

    def _masses(self, c: ArrayLike) -> tuple[Quadrature, float, Array]:
        """A rule, log ∫ exp(θ), and the nodes' shares. A truth that is a function counts whole."""
        coefficients = self.scale.single(c)
        if (function := getattr(c, "function", None)) is None:
            quadrature = self.converged_quadrature(coefficients[None])
            curvature = PointLikelihood(quadrature, True, 1, 0 * coefficients).expand(coefficients)
            return quadrature, curvature.log_mass, curvature.masses.ravel()
        grid = grid_of(self.scale, 2**17)
        theta = grid.at(function)
        logs = grid.normalised(theta)
        return grid.quadrature, theta[0] - logs[0], np.exp(logs) * grid.weights


def point_target(likelihood: PointLikelihood) -> Target:
    """The value and gradient on one rule, for chains and optimisers that call from Python."""

    def log_likelihood(c: Array) -> tuple[float, Array]:
        mean = np.empty((1, len(c)))
        partition = likelihood.partition(likelihood.quadrature.log_integral(c[None], mean))[0]
        count = likelihood.n if likelihood.normalised else partition
        return likelihood.sums @ c - partition, likelihood.sums - count * mean[0]

    return Target(log_likelihood, likelihood.sums.shape)


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise OverflowError("c is too large: the log-partition function overflows")
    return values


def _draw_points(scale: Scale, c: Array, count: int, rng: np.random.Generator) -> Array:
    """Points with density proportional to exp(θ), by rejection from a step function above it."""
    from scipy.ndimage import maximum_filter

    per_axis = max((16, 6, 3)[scale.d - 1], math.ceil((4096 / scale.size) ** (1 / scale.d)))
    quadrature = _quadrature(scale, per_axis, False)
    theta = quadrature.grid.synthesize(c[None]).reshape(quadrature.grid.nodes)
    edges = [np.r_[0, (a.nodes[1:] + a.nodes[:-1]) / 2, 1] for a in quadrature.axes]
    volumes = math.prod(np.ix_(*[np.diff(edge) for edge in edges]))
    roof = maximum_filter(theta, 3, mode="wrap") + 0.05
    points, filled, tried = np.empty((count, scale.d)), 0, 0
    while filled < count:
        if tried > 10**6 + 2 * count + 1000 * filled:
            raise ValueError("c is too large: θ is too steep for its points to be simulated")
        masses = np.cumsum(np.exp(roof - roof.max()) * volumes)
        size = min(2**18, 2 * (count - filled) + 64 + tried // 8)
        tried += size
        cells = np.unravel_index(np.searchsorted(masses, masses[-1] * rng.random(size)), roof.shape)
        trial = np.column_stack(
            [rng.uniform(edge[i], edge[i + 1]) for edge, i in zip(edges, cells, strict=True)]
        )
        excess = scale.evaluate(c.reshape(scale.shape), trial) - roof[cells]
        if excess.max() > 0:  # θ broke through between nodes, so what was kept is biased
            roof, filled = roof + 2 * excess.max(), 0
            continue
        kept = trial[rng.random(size) < np.exp(excess)][: count - filled]
        points[filled : filled + len(kept)] = kept
        filled += len(kept)
    return points
