"""The posterior given the data, beside the posterior given the statistic's expectation."""

from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.priors import GaussianPrior, Prior
from hscale.theory.gaussian import laplace
from hscale.theory.models import Model, Statistic, WhiteNoiseModel, diagonal_information
from hscale.theory.models.points import PointModel
from hscale.theory.solve import draw_posterior
from hscale.theory.sources import Options

_CHAINS = 4
_WARMUP = 24  # fixed, so that two runs use their noise in step


def conjugate(model: Model, prior: Prior) -> bool:
    """Whether the posterior is Gaussian, in closed form."""
    return (
        isinstance(model, WhiteNoiseModel) and isinstance(prior, GaussianPrior) and not prior.laws
    )


def coupled_posteriors(
    model: Model, prior: Prior, statistics: list[Statistic], draws: int, rng: np.random.Generator
) -> list[Any]:
    """A posterior for each statistic, in closed form or else from chains driven by the same noise.

    Draws with the same index are then a coupling, whose cost bounds W₂ from above.
    """
    if isinstance(prior, GaussianPrior) and conjugate(model, prior):
        return [laplace(model, prior, statistic) for statistic in statistics]
    seed, each = int(rng.integers(2**63)), -(-draws // _CHAINS)
    # Other posteriors are too far from Gaussian for so short a warm-up.
    easy = isinstance(model, PointModel) and isinstance(prior, GaussianPrior) and not prior.laws
    warmup = _WARMUP if easy else None
    return [
        draw_posterior(
            model,
            prior,
            statistic,
            Options(each, _CHAINS, np.random.default_rng(seed), warmup=warmup),
        )
        for statistic in statistics
    ]


def transport_bounds(
    first: Any, second: Any, inside: tuple[Array, Array] | None = None
) -> tuple[Array, Array]:
    """Each coefficient's share of a lower and of an upper bound on W₂² between coupled posteriors.

    The lower bound is the squared distance between the means, and the upper the coupling's cost.
    `inside` marks the draws of each that are left after conditioning on a set.
    """
    shape = first.scale.shape
    if conjugate(first.model, first.prior):  # one is a shift of the other
        return ((first.mean - second.mean) ** 2,) * 2
    a, b = (posterior.pooled.reshape(-1, first.scale.size) for posterior in (first, second))
    in_a, in_b = inside or (np.ones(len(a), bool),) * 2
    paired = in_a & in_b
    differences = (a - b)[paired]
    # Monte Carlo noise would add its variance to the squared distance between the means.
    noise = differences.var(axis=0, ddof=1) / len(differences)
    lower = (a[in_a].mean(axis=0) - b[in_b].mean(axis=0)) ** 2 - noise
    if diagonal_information(first.model) is not None and not first.prior.laws:
        # Product laws are best coupled by sorting.
        differences = np.sort(a, axis=0) - np.sort(b, axis=0)

    # Pairs carry what mass both sides can give them, and the rest is coupled independently.
    each = 1 / max(in_a.sum(), in_b.sum())
    upper, rest = each * (differences**2).sum(axis=0), 1 - each * paired.sum()
    if rest > 1e-12:
        masses = [(kept / kept.sum() - each * paired) / rest for kept in (in_a, in_b)]
        mean_a, mean_b = masses[0] @ a, masses[1] @ b
        spread = masses[0] @ (a - mean_a) ** 2 + masses[1] @ (b - mean_b) ** 2
        upper += rest * ((mean_a - mean_b) ** 2 + spread)
    return lower.reshape(shape), upper.reshape(shape)
