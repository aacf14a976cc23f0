"""Learning hyperparameters from the Laplace evidence, and nodes that carry their uncertainty."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from hscale.checks import Array
from hscale.defaults import NEGLIGIBLE_GAIN
from hscale.inference.laplace import Laplace


def _stepped(point: Laplace, step: Array, tick: Callable[[], object]) -> Laplace:
    tick()
    return point.moved((point.phi + step).clip(*point.model.limits))


def climb(point: Laplace, tick: Callable[[], object]) -> Iterator[tuple[Laplace, float]]:
    """Newton steps of limited length towards the most probable φ within its limits.

    Yields each point on the way, with the gain in `value` that is still expected.
    """
    limits, radius, failures = point.model.limits, 1.5, 0
    for _ in range(40):
        gradient, information = point.derivatives
        step, free = np.linalg.solve(information, gradient), np.ones(len(gradient), bool)
        while (blocked := free & (np.abs(point.phi - np.where(step < 0, *limits)) < 1e-9)).any():
            step[blocked], free[blocked] = 0, False
            step[free] = np.linalg.solve(information[free][:, free], gradient[free])
        gain, longest = float(step @ gradient) / 2, np.abs(step).max(initial=0)
        yield point, gain
        # Where the evidence is steep in every direction, a small gain is a negligible move.
        negligible = NEGLIGIBLE_GAIN if information.trace() < 300 else 4 * NEGLIGIBLE_GAIN
        while gain * min(radius, longest) > negligible * longest:
            trial = _stepped(point, step * min(1, radius / longest), tick)
            if trial.value > point.value:
                break
            radius, failures = min(radius, longest) / 3, failures + 1
            if failures > 3:
                return
        else:
            return
        # A step that gained much less than it promised overshot, and so would the next.
        if (gained := trial.value - point.value) < 0.3 * gain * min(1, radius / longest):
            radius = min(radius, longest) / 3
        point, radius = trial, min(1.3 * radius, 1.5)
        if gained < negligible:
            yield point, 0.0
            return


def log_volume(point: Laplace) -> float:
    """What integrating over φ adds to the `value` at the mode, by Laplace's method."""
    spread = point.model.spread
    return -float(np.linalg.slogdet(point.derivatives[1] * np.outer(spread, spread))[1]) / 2


@cache
def _simplex(p: int) -> Array:
    """Corners, as rows, that together with the origin have the identity as their covariance."""
    return np.linalg.svd(np.eye(p + 1) - 1 / (p + 1))[0][:, :p] * math.sqrt(p + 2)


def surround(
    centre: Laplace, tick: Callable[[], object], weigh: bool
) -> tuple[list[Laplace], Array]:
    """The mode and a simplex around it, with weights that sum to 1.

    Equally weighted, the nodes have the mean and covariance of the Gaussian approximation. The
    evidence at each then corrects for skewness, if asked to `weigh` them.
    """
    p = len(centre.phi)
    if not p:
        return [centre], np.ones(1)
    values, vectors = np.linalg.eigh(centre.derivatives[1])
    values = np.maximum(values, centre.model.spread.max() ** -2)  # true but for rounding
    steps = _simplex(p) @ (vectors / np.sqrt(values)) @ vectors.T
    nodes = [centre, *(_stepped(centre, step, tick) for step in steps)]
    if not weigh:
        return nodes, np.full(p + 2, 1 / (p + 2))
    moves = np.array([node.phi - centre.phi for node in nodes])
    gaussian = np.vecdot(moves @ centre.derivatives[1], moves) / 2
    weights = np.exp(np.minimum(gaussian + [node.value - centre.value for node in nodes], 1))
    return nodes, weights / weights.sum()
