"""Modes and curvatures of the papers' models, under Gaussian priors or the sites for others."""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from hscale import checks, defaults
from hscale._core.callbacks import NotFiniteError
from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor, Hessian
from hscale.inference.krylov import conjugate_gradients
from hscale.inference.marginals import Expander, Expansion
from hscale.inference.mode import Mode, find_mode, rule_error_near
from hscale.inference.opaque import OpaquePosterior, compose
from hscale.inference.products import ProductCurvature, differences
from hscale.likelihoods.points import PointLikelihood
from hscale.priors import GaussianPrior, Prior, SeriesPrior
from hscale.scales import Scale, WaveletScale
from hscale.scales.levels import resolutions
from hscale.theory.models import Model, Statistic, WhiteNoiseModel
from hscale.theory.models.points import PointModel

QUADRATURE_NATS = defaults.QUADRATURE_NATS[0]  # the fits' strictest, in any dimension
LEAST_SD = 1e-140  # at which a coefficient counts as fixed


def check_pair(model: Model, prior: Prior) -> None:
    """Refuse a model and a prior that do not go together."""
    checks.instance("model", model, Model)
    checks.instance("prior", prior, GaussianPrior, SeriesPrior)
    if prior.scale != model.scale:
        raise ValueError(f"prior is on another scale: {prior.scale}, not {model.scale}")


def free_weights(model: Model, prior: Prior) -> Array:
    """The weights, flattened, with 0 for a coefficient that is fixed. Laws are at their medians."""
    prior = prior.given(**{name: law.median for name, law in prior.laws.items()})
    if prior.amplitude > 1e100:
        raise ValueError(f"prior.amplitude must be at most 1e100, not {prior.amplitude}")
    weights = np.where(prior.weights > LEAST_SD, prior.weights, 0).ravel()
    if isinstance(model, PointModel) and model.normalised:
        weights[0] = 0
    return weights


def free_sd(model: Model, prior: Prior) -> Array:
    """The same for a prior that has to be Gaussian."""
    if not isinstance(prior, GaussianPrior) or prior.laws:
        raise ValueError(
            "prior must be a GaussianPrior with fixed parameters here; under a SeriesPrior or a "
            "hierarchical one the posterior is not Gaussian, and hs.sample draws from it exactly"
        )
    return free_weights(model, prior)


def rules(
    model: PointModel, statistic: Statistic
) -> Iterator[tuple[PointLikelihood, PointLikelihood | None]]:
    """The likelihood on ever finer rules, each with the next."""
    likelihoods = (model.likelihood(statistic, quadrature) for quadrature in model.quadratures())
    likelihood = next(likelihoods)
    for finer in likelihoods:
        yield likelihood, finer
        likelihood = finer
    if model.oversampling is None:
        warnings.warn(
            "the finest affordable quadrature could not be checked against a finer one",
            stacklevel=5,
        )
    yield likelihood, None


def point_modes(
    model: PointModel, sd: Array, statistic: Statistic, tolerance: float
) -> Iterator[tuple[Mode, PointLikelihood | None]]:
    """The mode on each rule that does not plainly fail, with the next rule."""
    near = None
    for likelihood, finer in rules(model, statistic):
        mode = find_mode(likelihood, sd, near, tolerance)
        error = 0 if finer is None else rule_error_near(mode, mode.factor, finer)
        if error < QUADRATURE_NATS / 2:
            yield mode, finer
        near = mode if error < 10 else None


def point_expander(likelihood: PointLikelihood, scale: Scale) -> Expander:
    """Each search starts from the last one's result."""
    last: Mode | None = None
    heights = (2 * resolutions(scale).ravel() if isinstance(scale, WaveletScale) else 2) ** (
        scale.d / 2
    )

    def expand(sd: Array, tilt: Array) -> Expansion:
        nonlocal last
        tilted = PointLikelihood(
            likelihood.quadrature, likelihood.normalised, likelihood.n, likelihood.sums + tilt
        )
        vars(tilted)["flat"] = likelihood.flat[0], likelihood.flat[1] + tilt @ likelihood.flat[0]
        last = find_mode(tilted, sd, last, 0.05, None if last is None else last.factor)
        curvature = last.hessian.curvature
        # Where a point lies alone, Newton's step would raise θ by far more than 1, though the top
        # of a Poisson log-likelihood is only the log of that away.
        steps = np.abs(curvature.gradient - tilt) / curvature.diagonal.clip(1e-100)
        rises = np.maximum(heights * steps - 1, 1e-9)
        return Expansion(last.c, curvature, curvature.diagonal * (rises / np.log1p(rises) - 1))

    return expand


def checked_start(model: Model, statistic: Statistic, sd: Array) -> tuple[Array, int]:
    """Where the search for the mode begins, and the evaluations that checking the model took."""
    start = np.zeros(len(sd)) if model.start is None else np.where(sd > 0, model.start, 0)
    posterior = OpaquePosterior(target := model.target(statistic), sd.clip(LEAST_SD))
    with np.errstate(all="ignore"):
        if not math.isfinite(posterior.at(start).value):
            raise NotFiniteError(
                "the log-likelihood and its gradient must be finite at the model's start, which "
                "is zero unless you give one"
            )
    if model.check:
        posterior.check_gradient(start, np.random.default_rng(0))
    return start, target.calls


class OpaqueExpander:
    """An `Expander` for any other model: exact for an operator, and otherwise by differences."""

    def __init__(self, model: Model, statistic: Statistic, sd: Array) -> None:
        self._shape, self._statistic, self.target = (
            model.scale.shape,
            statistic,
            model.target(statistic),
        )
        self._c, self._checks = checked_start(model, statistic, sd)
        self._constant = (
            model.curvature(statistic.n) if isinstance(model, WhiteNoiseModel) else None
        )

    @property
    def gradients(self) -> int:
        """So far."""
        return self._checks + self.target.calls

    def __call__(self, sd: Array, tilt: Array) -> Expansion:
        if self._constant is not None:
            return Expansion(self._linear_mode(sd, tilt, self._constant).c, self._constant)
        curvature = self._curvature(self._search(sd, tilt))
        curvature.make_positive(sd.clip(LEAST_SD))
        return Expansion(self._c, curvature)

    def _linear_mode(self, sd: Array, tilt: Array, curvature: ProductCurvature) -> Mode:
        hessian, pull = Hessian(curvature, sd), sd * (self._statistic.sums.ravel() + tilt)
        factor = _factor(hessian)
        (u,), _ = conjugate_gradients(hessian.product, factor.solve, pull[None], 1e-13)
        return Mode(None, u, float(u @ pull) / 2, hessian, factor)

    def _search(self, sd: Array, tilt: Array) -> Array:
        """Move to the mode, and return rough posterior standard deviations."""

        def tilted(c: Array) -> tuple[float, Array]:
            value, gradient = self.target(c)
            return value + tilt @ c, gradient + tilt

        rng = np.random.default_rng(0)
        c, factors = OpaquePosterior(tilted, sd.clip(LEAST_SD)).find_mode(self._c, rng)
        self._c = np.where(sd > 0, c, 0)
        return compose(factors).apply(rng.standard_normal((16, len(sd)))).std(axis=0)

    def _curvature(self, spread: Array) -> ProductCurvature:
        product = differences(self.target, self._c, defaults.DIFFERENCE_STEP * spread)
        return ProductCurvature(np.errstate(all="ignore")(product), self._shape)

    @np.errstate(all="ignore")
    def mode(self, sd: Array) -> Mode:
        """To as many digits as the gradient has."""
        if self._constant is not None:
            return self._linear_mode(sd, 0 * sd, self._constant)
        spread = self._search(sd, 0 * sd)
        posterior = OpaquePosterior(self.target, sd.clip(LEAST_SD))
        point = posterior.at(self._c)
        for _ in range(2):  # the second curvature is at the polished mode
            curvature = self._curvature(spread)
            try:
                factor = _factor(Hessian(curvature, sd))
            except OverflowError:
                raise ValueError(
                    "the log posterior is not concave at the best point found, so it has no "
                    "Laplace approximation; hs.sample needs none"
                ) from None
            decrement = math.inf
            for _ in range(50):
                (step,) = sd * factor.solve((sd * point.gradient)[None])
                previous, decrement = decrement, float(step @ point.gradient)
                trial = posterior.at(point.c + step)
                if not decrement < previous or trial.value < point.value - 1e-6 - 1e-13 * abs(
                    point.value
                ):
                    break
                point = trial
            self._c = point.c
        return Mode(None, point.c / posterior.sd, point.value, factor.hessian, factor)


def _factor(hessian: Hessian) -> Factor:
    (free,) = hessian.sd.nonzero()
    return Factor(
        hessian, free if len(free) <= LARGEST_HEAD else hessian.informed(1e-3, LARGEST_HEAD // 2)
    )
