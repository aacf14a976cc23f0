"""The distance ε_n of (14), and its deterministic and stochastic terms in (16)."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import Prior
from hscale.theory.checkpoints import Record
from hscale.theory.coupling import conjugate, coupled_posteriors, transport_bounds
from hscale.theory.distances import (
    Terms,
    conjugate_log_terms,
    fixed_priors,
    log_variance,
    logs_beyond,
    posterior_tail,
    tail_terms,
    truth_beyond,
)
from hscale.theory.gaussian import GaussianPosterior
from hscale.theory.losses import Judge, Loss
from hscale.theory.models import DensityModel, Model, Statistic, UnknownModel, diagonal_information
from hscale.theory.modes import free_weights
from hscale.theory.rates import check_order
from hscale.theory.repeats import Case, Runs, health, list_cases, repeat, warn_of
from hscale.theory.tails import beyond
from hscale.theory.truths import Truth, smoothness

Estimator = str | Callable[[Statistic], ArrayLike]
POSTERIOR = "posterior"
_TERMS = ("square", "variance", "bias", "lower", "upper", "beyond")


def order_name(s: float) -> str:
    """The name of a Sobolev loss."""
    return f"H_{s + 0.0:g}"


def value_key(method: str, loss: str) -> str:
    """Where a record has that method's loss."""
    return repr((method, loss))


@dataclass(frozen=True)
class ErrorSplit:
    """ε_n ≤ deterministic + stochastic, at one n and one order s.

    Attributes
    ----------
    distance, standard_error : float
        ε_n, the expected W₂ distance from the posterior to the truth, and its Monte Carlo error.
    variance, bias : float
        V and B: the spread and the squared error of the posterior given the statistic's mean.
    stochastic_lower, stochastic_upper : float
        Bounds on S, the root mean square of W₂ between that posterior and the actual one: the
        distance between their means, and the cost of coupling them. They are equal, and exact like
        V and B, for a Gaussian prior in white noise. All four are NaN for a `LogLikelihood`, which
        has no statistic.
    tail_share : float
        The part of ε_n² that comes from beyond the scale.
    """

    n: float
    s: float
    distance: float
    standard_error: float
    variance: float
    bias: float
    stochastic_lower: float
    stochastic_upper: float
    tail_share: float

    @property
    def deterministic(self) -> float:
        """D = √(V + B), the distance of (19)."""
        return math.sqrt(self.variance + self.bias)

    @property
    def dominant(self) -> str:
        """The largest of V, B and S²: "variance", "bias" or "stochastic".

        S² is taken at its lower bound. In white noise it is always below V.
        """
        terms = {"variance": self.variance, "bias": self.bias}
        terms["stochastic"] = self.stochastic_lower**2
        return max(terms, key=terms.__getitem__)


@dataclass(frozen=True, eq=False)
class RateExperiment:
    """One data set's losses, by method, and the terms of (16), by order."""

    case: Case
    orders: tuple[float, ...]
    draws: int
    tail: bool
    losses: Mapping[str, Loss] = field(default_factory=dict)
    estimators: Mapping[str, Estimator] = field(default_factory=dict)

    def __post_init__(self) -> None:
        top = math.log(self.case.model.scale.eigenvalues.max())
        if 2 * (order := max(self.orders, default=0)) * top > 600:
            raise OverflowError(f"the norm of order {order:g} overflows on this scale")

    def describe(self) -> dict[str, str]:
        """For a checkpoint."""
        named = {k: v if isinstance(v, str) else "function" for k, v in self.losses.items()}
        given = {"orders": self.orders, "draws": self.draws, "tail": self.tail}
        given |= {"losses": named, "estimators": list(self.estimators)}
        return {name: str(value) for name, value in given.items()}

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.case.model, self.case.truth, self.case.c0, self.tail)

    @cached_property
    def _tails(self) -> dict[float, Terms]:
        return {}

    def _tail(self, posterior: Any, s: float) -> Terms:
        case = self.case
        if not self.tail:
            return Terms(0, 0, 0)
        if case.prior.laws:
            return posterior_tail(posterior, case.truth, case.precision, s)
        if s not in self._tails:
            self._tails[s] = tail_terms(case.model, case.prior, case.truth, case.precision, s)
        return self._tails[s]

    def __call__(self, rng: np.random.Generator) -> Record:
        case, model = self.case, self.case.model
        statistics = [model.simulate_statistic(case.truth, case.n, rng)]
        closed = conjugate(model, case.prior) and diagonal_information(model) is not None
        if self.orders and not closed and not isinstance(model, UnknownModel):
            statistics.append(model.expected_statistic(case.truth, case.n))
        actual, *ideal = coupled_posteriors(model, case.prior, statistics, self.draws, rng)
        errors = ((actual.mean - case.c0) ** 2 + actual.sd**2).ravel()
        shares = [errors, *(self._closed_form() if closed else self._terms(actual, *ideal))]
        record = health(actual) | self._reach(actual)
        for s in self.orders:
            square, variance, bias, lower, upper = shares @ model.scale.eigenvalues.ravel() ** (
                2 * s
            )
            far = self._tail(actual, s)
            if not square + sum(far) < math.inf:
                raise OverflowError("the distances overflow: truth or prior.amplitude is too large")
            terms = (
                square,
                variance + far.variance,
                bias + far.bias,
                lower + far.noise,
                upper + far.noise,
                sum(far),
            )
            record |= {f"{name} {s}": x for name, x in zip(_TERMS, terms, strict=True)}
            record[value_key(POSTERIOR, order_name(s))] = math.sqrt(square + sum(far))
        unseen = sum(self._tail(actual, 0)) if self.losses else 0
        record["share beyond"] = unseen / (unseen + errors.sum() or 1)
        if self.losses:
            drawn = (
                actual.sample(self.draws, rng=rng)
                if isinstance(actual, GaussianPosterior)
                else actual
            )
            for name, loss in self.losses.items():
                squares = self._judge(name, loss, drawn.pooled) ** 2
                record[value_key(POSTERIOR, name)] = math.sqrt(squares.mean())
        for method, estimator in self.estimators.items():
            c = estimator(copy.deepcopy(statistics[0])) if callable(estimator) else actual.mean
            record |= self._point_losses(method, c)
        return record

    def _closed_form(self) -> list[Array]:
        model, case = self.case.model, self.case
        with np.errstate(divide="ignore"):
            logs = 2 * np.log(free_weights(model, case.prior)), np.log(np.abs(case.c0.ravel()))
            log_n = math.log(case.n) + np.log(diagonal_information(model))  # type: ignore[arg-type]
        variance, bias, noise = np.exp(conjugate_log_terms(*logs, log_n))
        return [variance, bias, noise, noise]

    def _terms(self, actual: Any, ideal: Any = None) -> list[Array]:
        """Each coefficient's share of V, of B, and of two bounds on S²."""
        if ideal is None:
            return [np.full(self.case.c0.size, np.nan)] * 4
        # The mean of the draws is off by variance / draws, which is no part of the bias.
        error = 0 if isinstance(ideal, GaussianPosterior) else 1 / len(ideal.pooled)
        variance = ideal.sd**2 / (1 - error)
        bias = (ideal.mean - self.case.c0) ** 2 - variance * error
        return [term.ravel() for term in (variance, bias, *transport_bounds(actual, ideal))]

    def _reach(self, posterior: Any) -> Record:
        """How far into the scale, and whether beyond it, the data inform the coefficients."""
        model, precision = self.case.model, self.case.precision
        priors = fixed_priors(posterior)
        prior, gains = priors[len(priors) // 2], diagonal_information(model)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_gains = (
                model.log_gain(model.scale.eigenvalues.ravel()) if gains is None else np.log(gains)
            )
            log_n, weights = math.log(precision) + log_gains, free_weights(model, prior)
            logs = (log_variance(prior.density, np.log(weights), log_n) + log_n)[weights > 0]
        informed = -np.expm1(-np.logaddexp(0, logs)).sum() if np.isfinite(log_n).any() else np.nan
        reached = np.add(*logs_beyond(model, prior, precision, beyond(model.scale))).max() > 0
        means = {k: draws.mean() for k, draws in getattr(posterior, "hyperparameters", {}).items()}
        return {"informed": informed, "reached": reached} | means

    def _point_losses(self, method: str, estimate: ArrayLike) -> Record:
        """Of an estimate, which is zero beyond the scale."""
        model, name = self.case.model, f"the result of estimator {method!r}"
        c = checks.moderate(name, model.scale.single(estimate, name)).copy()
        c[0] *= not isinstance(model, DensityModel)
        stack = c.reshape(1, *model.scale.shape)
        values = {label: self._judge(label, loss, stack)[0] for label, loss in self.losses.items()}
        for s in self.orders:
            far = truth_beyond(self.case.truth, s) if self.tail else 0
            values[order_name(s)] = math.hypot(
                model.scale.norm(stack[0] - self.case.c0, s), far**0.5
            )
        return {value_key(method, loss): value for loss, value in values.items()}


def error_splits(runs: Runs, orders: Sequence[float]) -> list[list[ErrorSplit]]:
    """By size, and then by order."""
    splits: list[list[ErrorSplit]] = [[] for _ in runs.records]
    for s in orders:
        square, variance, bias, lower, upper, far = (runs.mean(f"{t} {s}").clip(0) for t in _TERMS)
        key, share = value_key(POSTERIOR, order_name(s)), far / np.maximum(square + far, 1e-300)
        columns = runs.mean(key), runs.error(key), variance, bias, lower**0.5, upper**0.5, share
        for row, n, values in zip(
            splits, runs.records, np.transpose(columns).tolist(), strict=True
        ):
            row.append(ErrorSplit(n, s, *values))
    return splits


def error_split(
    model: Model,
    prior: Prior,
    truth: Truth | ArrayLike,
    n: float,
    s: float = 0.0,
    repeats: int = 20,
    rng: Seed = None,
    *,
    draws: int = 200,
    tail: bool = True,
    progress: bool | None = None,
) -> ErrorSplit:
    """Split the posterior's distance to the truth in H_s into the two terms of (16).

    For a Gaussian prior with variances v_k in white noise they are the sums of Section 4.3:

        V = Σ λ^2s v / (1 + n v),   B = Σ λ^2s θ₀² / (1 + n v)²,   S² = Σ λ^2s n v² / (1 + n v)².

    Otherwise they are averages over `repeats` simulated data sets, with `draws` posterior draws for
    each. The arguments are those of `contraction_study`.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.WaveletScale(64))
    >>> truth = hs.Truth(model.scale, beta=2)
    >>> [hs.error_split(model, hs.GaussianPrior(model.scale, alpha), truth, 1e6).dominant
    ...  for alpha in (1, 4)]
    ['variance', 'bias']
    """
    (case,) = list_cases(model, prior, truth, [checks.positive("n", n)])
    s = check_order("s", s, case.prior.regularity or math.inf, smoothness(truth), -math.inf)
    experiment = RateExperiment(case, (s,), checks.integer("draws", draws, 8), tail)
    runs = repeat([experiment], repeats, rng, progress=progress)
    warn_of(runs.faults())
    return error_splits(runs, [s])[0][0]
