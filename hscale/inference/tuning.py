"""The number and size of a trajectory's steps, tuned on short trial runs."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from hscale.checks import Array
from hscale.defaults import ACCEPTANCE

DIVERGENCE = 1000  # an error in the Hamiltonian beyond which a trajectory counts as lost
_QUARTER_TURN = math.pi / 2  # a trajectory of this length forgets a Gaussian state altogether
_MOST_STEPS = 256

Trial = Callable[[int], dict[str, Array]]
"""Makes so many transitions, and returns the core's report on each, by chain. It may add "walls",
the number of trajectories of each chain that left the likelihood's support."""


class Tuning:
    """A schedule of trajectories, which several chains may share."""

    def __init__(self, chains: int, fixed_steps: int | None = None, least_steps: int = 1) -> None:
        self.chains, self.fixed_steps, self.least_steps = chains, fixed_steps, least_steps
        self.step_size, self.length = _QUARTER_TURN / (fixed_steps or 2), _QUARTER_TURN

    def warm_up(self, trial: Trial, transitions: int | None = None) -> None:
        """Choose the step size, in short rounds until it settles or `transitions` are spent."""
        length = max(4, math.ceil(24 / self.chains))
        most = 20 * length if transitions is None else transitions
        settled = spent = 0
        while spent < most and (transitions is not None or settled < self._rounds_needed()):
            report = trial(min(length, most - spent))
            spent += length
            if np.mean(report.get("walls", 0)) > 0.75 * length:
                # Smaller steps would leave the support just as often. Only a shorter path helps.
                self.length, settled = 0.6 * self.length, 0
                self.step_size = min(self.step_size, self.length)
                continue
            rate = min(max(_acceptance(report), 0.02), 0.995)
            # The error in the Hamiltonian is about N(μ, 2μ), with μ proportional to the kick⁴.
            change = math.sqrt(
                NormalDist().inv_cdf(ACCEPTANCE / 2) / NormalDist().inv_cdf(rate / 2)
            )
            wanted = 2 * math.atan(math.tan(self.angle / 2) * min(max(change, 0.4), 2.5))
            settled = settled + 1 if wanted > 0.6 * self.step_size else 0
            ratio = min(wanted / self.step_size, 1.5)
            self.step_size *= ratio ** (2 / (1 + max(settled, 1)))
            self.step_size = min(max(self.step_size, self.length / _MOST_STEPS), self.length)

    def warm_up_like(self, other: "Tuning", trial: Trial) -> None:
        """Start from the step size of a similar posterior, and tune afresh only if it fails."""
        self.step_size = other.step_size
        if _acceptance(trial(8)) < ACCEPTANCE - 0.15:
            self.warm_up(trial)

    def _rounds_needed(self) -> int:
        if self.fixed_steps is not None:  # short trajectories take a while to leave the mode
            return max(4, math.ceil(2 / (self.fixed_steps * self.step_size) ** 2))
        return 4 if self.step_size > 0.35 else 8

    @property
    def steps(self) -> int:
        """In a usual trajectory. One too few wastes more than one too many, so it rounds up."""
        tuned = math.ceil(self.length / self.step_size - 0.22)
        return self.fixed_steps or max(tuned, self.least_steps)

    @property
    def angle(self) -> float:
        """Of each of those steps."""
        return min(self.length / self.steps, self.step_size if self.fixed_steps else math.inf)

    def schedule(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Steps and angles, jittered so that no direction resonates with the trajectory."""
        steps = np.full(count, self.steps)
        angles = self.angle * rng.uniform(0.87, 1.13, count)
        if self.fixed_steps is None and self.steps > 3:
            # Far from Gaussian: now and then, steps that are small enough for a steep wall.
            parts = 1 + (rng.random(count) < 0.12)
            return steps * parts, angles / parts
        return steps, angles


def _acceptance(report: dict[str, Array]) -> float:
    """The mean acceptance rate of the trajectories that stayed in the support."""
    rates, walls = report["acceptance_rate"], report.get("walls", 0)
    by_chain = rates.sum(axis=1) / (rates.shape[1] - walls)
    # A lost trajectory is a rejection, but it shows a steep place that needs shorter steps.
    by_chain *= 0.7 ** (np.count_nonzero(report["energy_error"] > DIVERGENCE) - np.sum(walls))
    # One chain that is stuck, as it may be at the mode, counts as a failure of all.
    return float(min(by_chain.mean(), 0.5 + 4 * by_chain.min()))
