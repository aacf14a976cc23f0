"""Convergence diagnostics: the rank-normalised R-hat and bulk ESS of Vehtari et al. (2021)."""

from dataclasses import dataclass, replace

import numpy as np

from hscale.checks import Array


@dataclass(frozen=True)
class Diagnostics:
    """How well the chains did.

    Attributes
    ----------
    rhat, ess : float
        The worst split R-hat and the least bulk effective sample size, over θ at points all over
        the domain, the leading coefficients and the log posterior.
    acceptance : float
        The mean Metropolis acceptance probability.
    divergences : int
        Draws at which a trajectory was lost, and rejected.
    steps : float
        Gradients for each draw.
    """

    rhat: float
    ess: float
    acceptance: float
    divergences: int
    steps: float

    @classmethod
    def of_chains(cls, values: Array, stats: dict[str, Array]) -> "Diagnostics":
        """From monitored values of shape (quantity, chain, draw), and the sampler's report."""
        rhat, ess = rhat_and_ess(values)
        return cls(
            float(rhat.max()),
            float(ess.min()),
            float(stats["acceptance_rate"].mean()),
            int(stats["diverging"].sum()),
            float(stats["n_steps"].mean()),
        )

    @classmethod
    def of_independent(cls, draws: int) -> "Diagnostics":
        """For exact, independent draws."""
        return cls(1.0, float(draws), 1.0, 0, 0.0)

    def thinned(self, kept: int, total: int) -> "Diagnostics":
        """For an even selection of the draws, if correlation falls off geometrically."""
        correlation = max((total - self.ess) / (total + self.ess), 0) ** (total / kept)
        return replace(self, ess=min(self.ess, kept * (1 - correlation) / (1 + correlation)))


def rhat_and_ess(values: Array) -> tuple[Array, Array]:
    """R-hat and bulk ESS of each quantity in an array of shape (quantity, chain, draw).

    Chains of fewer than 8 draws cannot be judged, and get an infinite R-hat and no ESS.
    """
    count, half = len(values), values.shape[2] // 2
    if half < 4:
        return np.full(count, np.inf), np.zeros(count)
    split = np.concatenate([values[:, :, :half], values[:, :, -half:]], axis=1)
    bulk, median = _normal_scores(split)
    folded, _ = _normal_scores(np.abs(split - median))
    return np.maximum(_rhat(bulk), _rhat(folded)), _ess(bulk)


def _normal_scores(values: Array) -> tuple[Array, Array]:
    """Each quantity's normal scores, with ties at their mean rank, and its median."""
    from scipy.special import ndtri

    flat = values.reshape(len(values), -1)
    size = flat.shape[1]
    order = np.argsort(flat, axis=1) + size * np.arange(len(flat))[:, None]
    ordered = flat.ravel()[order]
    fresh = np.ones(flat.shape, bool)
    fresh[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(fresh)
    ties = np.diff(starts, append=flat.size)
    table = ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty(flat.size)
    scores[order.ravel()] = np.repeat(table[2 * (starts % size) + ties - 1], ties)
    median = (ordered[:, size // 2] + ordered[:, (size - 1) // 2]) / 2
    return scores.reshape(values.shape), median[:, None, None]


def _variances(chains: Array) -> tuple[Array, Array]:
    """The variance within chains, and the pooled estimate that also counts their disagreement."""
    draws = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1) + 1e-300
    return within, within * (draws - 1) / draws + chains.mean(axis=2).var(axis=1, ddof=1)


def _rhat(chains: Array) -> Array:
    within, pooled = _variances(chains)
    return np.sqrt(pooled / within)


def _ess(chains: Array) -> Array:
    _, count, draws = chains.shape
    within, pooled = _variances(chains)
    length = 1 << (2 * draws - 1).bit_length()
    spectrum = np.fft.rfft(chains - chains.mean(axis=2, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = np.fft.irfft(power)[:, : draws - draws % 2] / draws
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    correlation[:, 0] = 1
    # Geyer's initial monotone sequence of sums of pairs, and the even lag that follows it.
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    kept = np.minimum((pairs > 0).sum(axis=1), pairs.shape[1] - 1)
    following = np.maximum(correlation[np.arange(len(pairs)), 2 * kept], 0)
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1 + following
    return count * draws / np.maximum(time, 1 / np.log10(count * draws))


def probe_points(count: int, d: int) -> Array:
    """Points spread evenly over the unit cube, by an additive recurrence."""
    golden = (1.618033988749895, 1.324717957244746, 1.220744084605759)[d - 1]
    return (0.5 + np.arange(1, count + 1)[:, None] / golden ** np.arange(1, d + 1)) % 1
