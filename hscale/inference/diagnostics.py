"""Convergence diagnostics: the rank-normalised R-hat and bulk ESS of Vehtari et al. (2021)."""

from dataclasses import dataclass, replace

import numpy as np

from hscale._core.draws import rank_scores
from hscale.checks import Array
from hscale.defaults import GOOD_RHAT, RARE_DIVERGENCES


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


def troubles(rhat: float, divergences: int, transitions: int) -> list[str]:
    """What a user should be warned of."""
    found = []
    if rhat >= GOOD_RHAT:
        found.append(f"the chains have not converged: R-hat is {rhat:.3f}")
    if divergences > RARE_DIVERGENCES * transitions + 2:  # one or two say little of their rate
        found.append(
            f"{divergences} of {transitions} trajectories diverged, so the chains may have missed "
            "part of the posterior"
        )
    return found


def rhat_and_ess(values: Array) -> tuple[Array, Array]:
    """R-hat and bulk ESS of each quantity in an array of shape (quantity, chain, draw).

    Chains of fewer than 8 draws cannot be judged, and get an infinite R-hat and no ESS.
    """
    count, half = len(values), values.shape[2] // 2
    if half < 4:
        return np.full(count, np.inf), np.zeros(count)
    from scipy.special import ndtri

    split = np.concatenate([values[:, :, :half], values[:, :, -half:]], axis=1)
    size = split[0].size
    table = ndtri((np.arange(2 * size) / 2 + 5 / 8) / (size + 1 / 4))
    # The scores of the values, and of their distances from the median.
    chains = rank_scores(np.ascontiguousarray(split).reshape(count, size), table)
    chains = chains.reshape(2, *split.shape)
    means = chains.mean(axis=-1)
    chains -= means[..., None]
    within = np.vecdot(chains, chains).mean(axis=-1) / (half - 1) + 1e-300
    pooled = within * (half - 1) / half + means.var(axis=-1, ddof=1)
    return np.sqrt(pooled / within).max(axis=0), _ess(chains[0], within[0], pooled[0])


def _ess(centred: Array, within: Array, pooled: Array) -> Array:
    """From the variance within chains, and the estimate that also counts their disagreement."""
    _, count, draws = centred.shape
    spectrum = np.fft.rfft(centred, 1 << (2 * draws - 1).bit_length())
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
