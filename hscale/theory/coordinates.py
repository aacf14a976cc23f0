"""Exact posterior draws in white noise under a series prior, one coefficient at a time.

In the units of the law φ, a coefficient g has the posterior density

    φ(g) exp(−(g − y)² / 2τ²),

for an observation y with noise τ. It is sampled by rejection from a piecewise exponential
envelope. Halving the cells that waste most finds the mass wherever it lies: at y, in the prior's
bulk, at both, between them or against an end of the support.
"""

from typing import NamedTuple

import numpy as np

from hscale.checks import Array
from hscale.priors import SeriesPrior
from hscale.priors.laws import WIGGLE, Density
from hscale.runtime import progress_bar

_AROUND = np.array([-12, -4, -2.8, -2, -1.4, -0.9, -0.4, 0, 0.4, 0.9, 1.4, 2, 2.8, 4, 12])  # in τ
_WASTE = 0.01  # the share of proposals that one cell may lose
_ROUNDING = 2e-15  # relative, in log φ
_AT_ONCE = 2**15  # draws, so that the arrays stay in cache


class _Cells(NamedTuple):
    """Intervals, on each of which log φ(g) ≤ level + slope (g − peak).

    The log-likelihood lies below its tangent at `peak`, so the envelope is highest there and falls
    off at the constant `rate`.
    """

    owner: Array  # the coefficient
    left: Array
    right: Array
    peak: Array
    level: Array
    slope: Array
    rate: Array
    log_mass: Array
    waste: Array  # roughly, the share of the cell's proposals that are rejected
    slack: Array  # what rounding can do to log φ

    def take(self, index: Array) -> "_Cells":
        return _Cells(*(field[index] for field in self))


class _Envelope:
    """An upper bound on the posterior densities of several coefficients."""

    def __init__(self, density: Density, knots: Array, y: Array, tau: Array) -> None:
        self.density, self.y, self.tau = density, y, tau
        # Beyond both the observation and the bulk, the likelihood alone cuts the density by e⁻⁷².
        low = (np.minimum(y, density.bulk[0]) - 12 * tau).clip(density.low)[:, None]
        high = (np.maximum(y, density.bulk[1]) + 12 * tau).clip(None, density.high)[:, None]
        knots = np.tile(knots[(knots > low.min()) & (knots < high.max())], (len(y), 1))
        edges = np.hstack([low, high, knots, y[:, None] + tau[:, None] * _AROUND])
        edges = np.sort(edges.clip(low, high))
        # Likelihoods are taken relative to a likely point, or rounding would swamp them.
        heights = density.log(edges) - ((edges - y[:, None]) / tau[:, None]) ** 2 / 2
        self.origin = edges[np.arange(len(y)), heights.argmax(axis=1)]

        owner, column = np.nonzero(np.diff(edges) > 0)
        cells = self._bound(owner, edges[owner, column], edges[owner, column + 1])
        while (loose := self._shares(cells) * cells.waste > _WASTE).any():
            owner, left, right = (field[loose] for field in cells[:3])
            middle = (left + right) / 2
            halves = self._bound(np.tile(owner, 2), np.r_[left, middle], np.r_[middle, right])
            cells = _Cells(*map(np.concatenate, zip(cells.take(~loose), halves, strict=True)))
        self.cells = cells.take(np.argsort(cells.owner, kind="stable"))
        self.cumulative = np.cumsum(self._shares(self.cells))
        self.ends = np.r_[0, self.cumulative[np.cumsum(np.bincount(cells.owner)) - 1]]

    def _shares(self, cells: _Cells) -> Array:
        """Each cell's share of its coefficient's envelope."""
        top = np.full(len(self.y), -np.inf)
        np.maximum.at(top, cells.owner, cells.log_mass)
        if not np.isfinite(top).all():
            raise OverflowError("statistic is too far from the prior: the posterior overflows")
        masses = np.exp(cells.log_mass - top[cells.owner])
        return masses / np.bincount(cells.owner, masses)[cells.owner]

    def _bound(self, owner: Array, left: Array, right: Array) -> _Cells:
        y, tau, origin = self.y[owner], self.tau[owner], self.origin[owner]
        middle, width = (left + right) / 2, right - left
        first, centre, last = values = self.density.log(np.stack([left, middle, right]))

        def under(at_middle: Array, slope: Array) -> Array:
            best = y + slope * tau**2
            peak = best.clip(left, right)
            level, rate = at_middle + slope * (peak - middle), np.abs(best - peak) / tau**2
            rate = np.maximum(rate, 1e-30 / width)
            likelihood = (origin - peak) / tau * ((peak + origin) / 2 - y) / tau
            log_mass = level + likelihood + np.log(-np.expm1(-rate * width) / rate)
            return np.stack([peak, level, slope, rate, log_mass])

        # A convex or concave function strays from its chord by at most twice what it does midway.
        margin = 2 * np.abs(centre - (first + last) / 2) + WIGGLE
        chord = under((first + last) / 2 + margin, (last - first) / width)
        # A constant is the better bound in a steep tail, and the only one next to a zero of φ.
        flat = under(values.max(axis=0) + WIGGLE, np.zeros_like(y))
        steep = (margin > 1) & ((first - centre) * (centre - last) >= 0) & (flat[-1] < chord[-1])
        use_flat = steep | ~np.isfinite(chord[-1])
        peak, level, slope, rate, log_mass = np.where(use_flat, flat, chord)

        slack = _ROUNDING * np.abs(np.where(np.isfinite(values), values, 0)).max(axis=0)
        slack[width <= 16 * np.spacing(np.abs(middle))] = np.inf  # as narrow as floats allow
        gap = np.where(use_flat, 1, margin - WIGGLE) + (width / tau) ** 2 / 2
        waste = np.where(gap > slack, gap.clip(0, 1), 0)
        return _Cells(owner, left, right, peak, level, slope, rate, log_mass, waste, slack)

    def propose(self, owner: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """A proposal for each owner, its log chance of acceptance, and whether the bound held."""
        # Each coefficient's shares sum to 1, up to rounding that must not reach a neighbour.
        position = self.ends[owner] + rng.uniform(1e-12, 1 - 1e-12, len(owner))
        index, cells = np.searchsorted(self.cumulative, position), self.cells
        left, right, peak = cells.left[index], cells.right[index], cells.peak[index]
        rate, width = cells.rate[index], right - left
        distance = -np.log1p(rng.random(len(owner)) * np.expm1(-rate * width)) / rate
        g = np.where(peak == right, right - distance, left + distance).clip(left, right)
        excess = self.density.log(g) - cells.level[index] - cells.slope[index] * (g - peak)
        slack = cells.slack[index]
        log_chance = excess - ((g - peak) / self.tau[owner]) ** 2 / 2
        return g, np.where(slack > 1, 0, log_chance), ~(excess > slack)


@np.errstate(all="ignore")  # zeros of φ give infinite logs, whose cells get no mass
def _draw(density: Density, y: Array, tau: Array, count: int, rng: np.random.Generator) -> Array:
    """Independent draws, of shape (coefficients, count)."""
    knots, out = density.knots, np.empty(len(y) * count)
    for _ in range(100):
        envelope, pending = _Envelope(density, knots, y, tau), np.arange(len(out))
        while len(pending):
            missed = []
            for part in np.array_split(pending, 1 + len(pending) // _AT_ONCE):
                g, log_chance, held = envelope.propose(part // count, rng)
                if not held.all():
                    break
                out[part] = g
                missed.append(part[log_chance <= -rng.standard_exponential(len(g))])
            if not held.all():
                break
            pending = np.concatenate(missed)
        else:
            return out.reshape(len(y), count)
        # φ broke through between knots, so what was kept is biased.
        knots = np.union1d(knots, g[~held][:64])
    raise ValueError(f"prior.law is too irregular to sample: no envelope was found for {density}")


def sample_coordinates(
    prior: SeriesPrior,
    sums: Array,
    precisions: Array,
    out: Array,
    rng: np.random.Generator,
    progress: bool | None = None,
) -> None:
    """Fill `out`, of shape (draws, coefficients), with independent draws from the posterior.

    Each coefficient's log-likelihood is sums · c − precisions · c² / 2.
    """
    weights = prior.weights.ravel()
    with np.errstate(over="ignore", invalid="ignore"):
        # Where the data say nothing, the noise is merely too wide to matter.
        tau = 1 / (weights * np.sqrt(precisions)).clip(1e-30)
        y = sums * weights * tau * tau
    if not (np.abs(y).max() < 1e140 and tau.min() > 1e-140):
        raise OverflowError("statistic is too far from the prior: the posterior overflows")
    step = max(1, min(2**20 // len(out), 2**18 // len(prior.density.knots), 512))
    with progress_bar(progress, "sampling", len(y)) as bar:
        for i in range(0, len(y), step):
            part = slice(i, i + step)
            draws = _draw(prior.density, y[part], tau[part], len(out), rng)
            out[:, part] = draws.T * weights[part]
            bar.update(len(draws))
