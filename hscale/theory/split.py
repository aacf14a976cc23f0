"""The distance ε_n of (14), and its deterministic and stochastic terms in (16)."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import Prior, regularity
from hscale.theory.coupling import MOST_POINTS, conjugate, coupled_posteriors, transport_bounds
from hscale.theory.distances import conjugate_log_terms, information, tail_terms
from hscale.theory.models import DensityModel, Model, WhiteNoiseModel
from hscale.theory.rates import check_order
from hscale.theory.repeats import repeat
from hscale.theory.solve import check_pair, free_sd
from hscale.theory.truths import Truth, smoothness, true_coefficients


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
        V and B, for a Gaussian prior in white noise.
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
class _Experiment:
    """One data set's W₂², V, B, two bounds on S², and acceptance rate, on the scale, by order."""

    model: Model
    prior: Prior
    c0: Array
    orders: Array
    draws: int

    def __call__(self, n: float, rng: np.random.Generator) -> Array:
        model, c0 = self.model, self.c0
        statistics = [model.simulate_statistic(c0, n, rng), model.expected_statistic(c0, n)]
        actual, ideal = coupled_posteriors(model, self.prior, statistics, self.draws, rng)
        acceptance = 1.0
        if conjugate(model, self.prior):
            with np.errstate(divide="ignore"):
                logs = 2 * np.log(free_sd(model, self.prior)), np.log(np.abs(c0.ravel()))
            variance, bias, lower = np.exp(conjugate_log_terms(*logs, n))
            upper = lower
        else:
            # The mean of the draws is off by variance / draws, which is no part of the bias.
            variance = ideal.sd**2 / (1 - 1 / len(ideal.pooled))
            bias = (ideal.mean - c0) ** 2 - variance / len(ideal.pooled)
            lower, upper = transport_bounds(actual, ideal)
            acceptance = float(np.mean(actual.sample_stats.get("acceptance_rate", 1)))
        error = (actual.mean - c0) ** 2 + actual.sd**2
        terms = np.array([term.ravel() for term in (error, variance, bias, lower, upper)])
        weights = model.scale.eigenvalues.reshape(-1, 1) ** (2 * self.orders)
        return np.vstack([terms @ weights, np.full(len(self.orders), acceptance)])


def simulate_splits(
    model: Model,
    prior: Prior,
    truth: Truth | ArrayLike,
    sizes: Array,
    orders: Array,
    repeats: int,
    draws: int,
    tail: bool,
    rng: Seed,
    executor: Executor | None,
    progress: bool | None,
) -> tuple[list[list[ErrorSplit]], Array]:
    """The split at each size and order, and the sampler's mean acceptance rate at each size."""
    c0, repeats = true_coefficients(model, truth), checks.integer("repeats", repeats)
    draws = checks.integer("draws", draws, 8)
    if isinstance(model, DensityModel):
        sizes = np.maximum(sizes.round(), 1)
    precisions = sizes * information(model, c0, 1.0)
    if not isinstance(model, WhiteNoiseModel) and precisions.max() > MOST_POINTS:
        raise ValueError(
            f"n={sizes.max():g} gives {precisions.max():.3g} points, and beyond {MOST_POINTS:g} "
            "rounding in the log-likelihood disturbs the sampler"
        )
    if 2 * orders.max() * math.log(model.scale.eigenvalues.max()) > 600:
        raise OverflowError(f"the norm of order {orders.max():g} overflows on this scale")
    tails = np.zeros((len(sizes), len(orders), 3))
    if tail:
        tails[:] = [[tail_terms(prior, truth, p, s) for s in orders] for p in precisions]

    experiment = _Experiment(model, prior, c0, orders, draws)
    results = repeat(experiment, sizes, repeats, rng, executor, progress)
    if not np.isfinite(results).all():
        raise OverflowError("the distances overflow: truth or prior.amplitude is too large")
    beyond = tails.sum(axis=2)
    distances = np.sqrt(results[:, :, 0] + beyond[:, None])
    errors = np.full(beyond.shape, np.inf)
    if repeats > 1:
        errors = distances.std(axis=1, ddof=1) / math.sqrt(repeats)
    squares, variance, bias, lower, upper, acceptance = results.mean(axis=1).clip(0).swapaxes(0, 1)
    columns = np.dstack(
        np.broadcast_arrays(
            sizes[:, None],
            orders,
            distances.mean(axis=1),
            errors,
            variance + tails[..., 0],
            bias + tails[..., 1],
            np.sqrt(lower + tails[..., 2]),
            np.sqrt(upper + tails[..., 2]),
            beyond / np.maximum(squares + beyond, 1e-300),
        )
    )
    return [[ErrorSplit(*values) for values in row] for row in columns.tolist()], acceptance[:, 0]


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
    check_pair(model, prior)
    sizes = np.array([checks.positive("n", n)])
    orders = np.array([check_order("s", s, regularity(prior), smoothness(truth))])
    splits, _ = simulate_splits(
        model, prior, truth, sizes, orders, repeats, draws, tail, rng, None, progress
    )
    return splits[0][0]
