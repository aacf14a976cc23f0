"""Where a density may jump: at undeclared edges of its support, and at steps within it.

These are only suggestions. Each enters a candidate model, and the evidence decides.
"""

import math

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.geometry.breaks import Step, Wall
from hscale.quadrature.supports import Support


class _Ranks:
    """The bulk's distribution function and its inverse, in counts of independent values."""

    def __init__(self, support: Support) -> None:
        first, last = support.bulk
        inside = (first <= support.values) & (support.values <= last)
        self.values, self.counts = support.values[inside], support.known * support.masses[inside]
        self.ranks, self.n = self.counts.cumsum() - self.counts / 2, self.counts.sum()
        self.ranks[[0, -1]] = 0, self.n

    def below(self, y: Array) -> Array:
        return np.interp(y, self.values, self.ranks)

    def at(self, rank: Array) -> Array:
        return np.interp(rank, self.ranks, self.values)


def find_walls(support: Support) -> tuple[Wall, ...]:
    """Ends of the data towards which their spacings do not widen, as they would in a tail."""
    ranks, walls = _Ranks(support), []
    if support.periodic or ranks.n < 32:
        return ()
    k = min(1.5 * math.sqrt(ranks.n), ranks.n / 8, 200)
    for side, end, bound in zip((-1, 1), support.bulk, (support.low, support.high), strict=True):
        depths = np.array([min(k, 8), k, 4 * k])
        nearest, near, far = np.abs(ranks.at(depths if side < 0 else ranks.n - depths) - end)
        spacing = max(nearest / depths[0] * support.known / support.n, 1e-9 * far)
        # At a jump the ratio is Beta(k, 3k), and where the density falls to 0 it is over 0.45.
        if near < (0.29 + 0.7 / math.sqrt(4 * k + 1)) * far and abs(bound - end) > 8 * spacing:
            walls.append(Wall(side, end + side * spacing, spacing / 2))
    return tuple(walls)


def _jump_scores(ranks: _Ranks, centres: Array, widths: Array) -> Array:
    """z-scores of a third difference of root counts, in four bins about each centre."""
    edges = centres + widths * np.arange(-2, 3)[:, None]
    roots = np.sqrt(np.diff(ranks.below(edges), axis=0) + 3 / 8)
    inside = (ranks.values[0] <= edges[0]) & (edges[-1] <= ranks.values[-1])
    return np.array([1, -3, 3, -1]) @ roots / math.sqrt(5) * inside


def find_steps(support: Support) -> tuple[Step, ...]:
    """Places where the counts on either side differ as much in narrow bins as in wide ones."""
    ranks, steps = _Ranks(support), list[Step]()
    counts = [k for k in ranks.n * 0.1 / 3.0 ** np.arange(4) if k >= 15]
    if support.periodic or not counts:
        return ()
    levels = np.tile(ranks.n * np.arange(1, 256) / 256, len(counts))
    centres, reach = ranks.at(levels), np.repeat(counts, 255)
    widths = np.minimum(ranks.at(levels + reach) - centres, centres - ranks.at(levels - reach))
    scores = np.abs(_jump_scores(ranks, centres, widths)) * (widths > 4 * support.grid.resolution)
    for _ in range(3 * defaults.MOST_STEPS):
        best = int(np.argmax(scores))
        if scores[best] < defaults.STEP_Z or len(steps) == defaults.MOST_STEPS:
            break
        step = _located(ranks, centres[best], widths[best])
        width = min(widths[best], np.abs(ranks.values[[0, -1]] - step.place).min() / 2.01)
        wide, half, quarter = _jump_scores(
            ranks, np.full(3, step.place), width / np.array([1, 2, 4])
        )
        # A jump's z-score falls with the root of the width, and a smooth flank's with its cube.
        new = all(abs(other.place - step.place) > width / 4 for other in steps)
        if new and (half * 2**0.5 + quarter * 2) * wide > 1.2 * wide**2 > defaults.STEP_Z**2:
            softness = max(step.softness, support.grid.resolution / 8)
            steps.append(Step(step.place, softness))
        scores[np.abs(centres - step.place) < 2 * widths] = scores[best] = 0
    return tuple(steps)


def _located(ranks: _Ranks, centre: float, width: float) -> Step:
    """The posterior mean and spread of the place of a jump between two levels."""
    places = centre + width * np.linspace(-0.8, 0.8, 161)
    left = ranks.below(places) - ranks.below(np.array(centre - width)) + 0.5
    right = ranks.below(np.array(centre + width)) - ranks.below(places) + 0.5
    log_likelihood = left * np.log(left / (places - centre + width))
    log_likelihood += right * np.log(right / (centre + width - places))
    weights = np.exp(log_likelihood - log_likelihood.max())
    mean = np.average(places, weights=weights)
    spread = np.average(np.abs(places - mean), weights=weights) + width / 200
    return Step(float(mean), float(spread) / 1.4)
