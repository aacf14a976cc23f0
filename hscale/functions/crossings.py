"""Where a function of one coordinate crosses a level, with the uncertainty of each crossing."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from hscale import checks, defaults
from hscale.checks import Array
from hscale.functions.bands import quantiles, standard_deviation
from hscale.functions.cells import Draws, chebyshev_rule, resolve, spread
from hscale.runtime import serial_blas

_CLOSER = 257  # points of the second look, across the draws' crossings


@dataclass(frozen=True, eq=False)
class Root:
    """A place where a function crosses a level.

    Attributes
    ----------
    location : float or date
        Where the posterior mean crosses.
    lower, upper : float or date
        A credible interval. A draw that crosses several times nearby counts from its first
        crossing to its last.
    direction : int
        1 if the function rises through the level, and −1 if it falls.
    probability : float
        The posterior probability that the function is on opposite sides of the level, at the
        clearest point before the crossing and the clearest after it.
    """

    location: Any
    lower: Any
    upper: Any
    direction: int
    probability: float

    def __float__(self) -> float:
        return float(self.location)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.location, dtype)


@serial_blas
def find_roots(draws: Draws, box: Array, height: float, level: float, least: float) -> list[Root]:
    """The crossings whose probability is at least `least`, from left to right."""
    (edges,), (column,) = resolve(draws, *box), draws.source.view.columns
    x = spread(edges[:-1], edges[1:], chebyshev_rule(defaults.CALCULUS_NODES[0])[0]).ravel()
    checks.check_memory(len(x) * len(draws.source.order) / 4, "the draws' signs", "narrow a and b")
    sides, scores = [], []
    for values in draws.blocks(x[:, None]):
        values -= height
        sides.append(np.sign(values).astype(np.int8))
        mean = values.mean(axis=1)
        scores.append(mean / (standard_deviation(values)[:, 0] + 1e-12 * np.abs(mean) + 1e-300))
    signs, score = np.concatenate(sides), np.concatenate(scores)
    roots = []
    for first, last in pairwise(_anchors(signs, score, least)):
        direction = int(np.sign(score[last]))
        after = signs[first : last + 1] == direction
        crossing = (signs[first] == -direction) & after[-1]
        # The stretch in which the mean or any of these draws changes side.
        changes = np.column_stack([after[:, crossing], direction * score[first : last + 1] > 0])
        start, stop = first + np.flatnonzero(np.diff(changes, axis=0).any(axis=1))[[0, -1]]
        near = np.unique(np.r_[x[start : stop + 2], np.linspace(x[start], x[stop + 1], _CLOSER)])
        found = _locate(draws, near, height, direction, crossing, level)
        points = column.natural(found)
        listed = points.tolist() if column.kind == "number" else points
        roots.append(Root(listed[0], listed[1], listed[2], direction, float(crossing.mean())))
    return roots


def _anchors(signs: Array, score: Array, least: float) -> list[int]:
    """The clearest point of each stretch on one side, after doubtful stretches join the others."""
    decided = np.flatnonzero(score)
    runs = np.split(decided, np.flatnonzero(np.diff(score[decided] > 0)) + 1)
    anchors = [int(run[np.abs(score[run]).argmax()]) for run in runs if len(run)]
    while len(anchors) > 1:
        agree = signs[anchors] == np.sign(score[anchors])[:, None]
        shares = (agree[1:] & agree[:-1]).mean(axis=1)
        if shares.min() >= least and shares.min() > 0:
            break
        i = int(shares.argmin())
        i += int(abs(score[anchors[i + 1]]) < abs(score[anchors[i]]))
        if 0 < i < len(anchors) - 1:  # its two neighbours become one stretch
            anchors[i - 1 : i + 2] = [
                max(anchors[i - 1], anchors[i + 1], key=lambda j: abs(score[j]))
            ]
        else:
            del anchors[i]
    return anchors


def _locate(
    draws: Draws, x: Array, height: float, direction: int, crossing: Array, level: float
) -> Array:
    """The mean's crossing, and the ends of the interval."""
    values = direction * (draws.at(x[:, None]) - height)
    mean, values = values.mean(axis=1), values[:, crossing]
    above, columns = values > 0, np.arange(values.shape[1])
    firsts, lasts = above.argmax(axis=0) - 1, len(x) - 1 - (~above)[::-1].argmax(axis=0)
    lower, upper = (
        _secant(x[i], x[i + 1], values[i, columns], values[i + 1, columns])
        for i in np.clip([firsts, lasts], 0, len(x) - 2)
    )
    ends = quantiles(lower, [(1 - level) / 2])[0], quantiles(upper, [(1 + level) / 2])[0]
    i = np.flatnonzero((mean[:-1] <= 0) & (mean[1:] > 0))
    own = _secant(x[i], x[i + 1], mean[i], mean[i + 1])
    middle = np.median(lower + upper) / 2
    return np.array([min(own, key=lambda root: abs(root - middle), default=middle), *ends])


def _secant(a: Array, b: Array, at_a: Array, at_b: Array) -> Array:
    share = np.divide(at_a, at_a - at_b, out=np.zeros_like(at_a), where=at_a != at_b)
    return a + (b - a) * np.clip(share, 0, 1)
