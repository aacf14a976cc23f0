"""Running and tuning the chains."""

import math
import time
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from hscale._core import chains as core
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.defaults import ACCEPTANCE
from hscale.inference.mode import Mode
from hscale.runtime import Mapper

DIVERGENCE = 1000  # an error in the Hamiltonian beyond which a trajectory counts as lost
_QUARTER_TURN = math.pi / 2  # a trajectory of this length forgets a Gaussian state altogether
_MOST_STEPS = 256
_CALL_SECONDS = 0.1  # between looks at Ctrl-C and the progress bar


class Sampler:
    """Chains that start at the mode and share their schedule of trajectories.

    Nothing that a chain does depends on the thread that runs it, or on where calls are cut.
    """

    def __init__(
        self,
        mode: Mode,
        root: Root,
        chains: int,
        rng: np.random.Generator,
        steps: int | None = None,
    ) -> None:
        likelihood, sd = mode.likelihood, mode.sd
        self.chains, self.size, self.rng = chains, len(sd), rng
        self.fixed_steps = steps
        self.step_size = _QUARTER_TURN / (steps or 2)
        self.gradients = 0
        self._seconds_per_step = 1e-8 * likelihood.quadrature.grid.node_count * chains
        precision = np.divide(1, sd**2, out=np.zeros_like(sd), where=sd > 0)
        seeds = rng.integers(2**64, size=(chains, core.SEED_WORDS), dtype=np.uint64)
        batch = core.lanes if likelihood.batched else 1
        parts = [slice(first, first + batch) for first in range(0, chains, batch)]
        self._groups = [(p, likelihood.chains(root, mode.c, precision, seeds[p])) for p in parts]

    @property
    def groups(self) -> int:
        """The most threads that the chains can use."""
        return len(self._groups)

    def warm_up(self, transitions: int | None, each: Mapper, tick: Callable[[int], object]) -> None:
        """Choose the step size, in short rounds until it settles or `transitions` are spent."""
        length = max(4, math.ceil(24 / self.chains))
        most = 20 * length if transitions is None else transitions
        settled = spent = 0
        while spent < most and (transitions is not None or settled < self._rounds_needed()):
            rate = min(max(self._acceptance(min(length, most - spent), each, tick), 0.02), 0.995)
            spent += length
            # The error in the Hamiltonian is about N(μ, 2μ), with μ proportional to the kick⁴.
            change = math.sqrt(
                NormalDist().inv_cdf(ACCEPTANCE / 2) / NormalDist().inv_cdf(rate / 2)
            )
            wanted = 2 * math.atan(math.tan(self._angle / 2) * min(max(change, 0.4), 2.5))
            settled = settled + 1 if wanted > 0.6 * self.step_size else 0
            ratio = min(wanted / self.step_size, 1.5)
            self.step_size *= ratio ** (2 / (1 + max(settled, 1)))
            self.step_size = min(max(self.step_size, _QUARTER_TURN / _MOST_STEPS), _QUARTER_TURN)

    def warm_up_like(self, other: "Sampler", each: Mapper, tick: Callable[[int], object]) -> None:
        """Start from the step size of a similar posterior, and tune afresh only if it fails."""
        self.step_size = other.step_size
        if self._acceptance(8, each, tick) < ACCEPTANCE - 0.15:
            self.warm_up(None, each, tick)

    def _acceptance(self, count: int, each: Mapper, tick: Callable[[int], object]) -> float:
        """The mean acceptance rate over some more transitions, which are not kept."""
        report = self._advance(count, each, lambda _: tick(0), None, 1)
        # A lost trajectory is a rejection, but it shows a wall that needs shorter steps.
        by_chain = report["acceptance_rate"].mean(axis=1)
        by_chain *= 0.7 ** np.count_nonzero(report["energy_error"] > DIVERGENCE)
        # One chain that is stuck, as it may be at the mode, counts as a failure of all.
        return float(min(by_chain.sum() / self.chains, 0.5 + 4 * by_chain.min()))

    def _rounds_needed(self) -> int:
        if self.fixed_steps is not None:  # short trajectories take a while to leave the mode
            return max(4, math.ceil(2 / (self.fixed_steps * self.step_size) ** 2))
        return 4 if self.step_size > 0.35 else 8

    @property
    def _steps(self) -> int:
        """In a usual trajectory. One too few wastes more than one too many, so it rounds up."""
        return self.fixed_steps or math.ceil(_QUARTER_TURN / self.step_size - 0.22)

    @property
    def _angle(self) -> float:
        """Of each of those steps."""
        return min(_QUARTER_TURN / self._steps, self.step_size if self.fixed_steps else math.inf)

    def _schedule(self, count: int) -> tuple[Array, Array]:
        """Steps and angles, jittered so that no direction resonates with the trajectory."""
        steps = np.full(count, self._steps)
        angles = self._angle * self.rng.uniform(0.87, 1.13, count)
        if self.fixed_steps is None and self._steps > 3:
            # Far from Gaussian: now and then, steps that are small enough for a steep wall.
            parts = 1 + (self.rng.random(count) < 0.12)
            return steps * parts, angles / parts
        return steps, angles

    def run(
        self,
        count: int,
        each: Mapper,
        tick: Callable[[int], object],
        out: Array | None = None,
        thin: int = 1,
    ) -> dict[str, Array]:
        """Advance every chain by `count` draws, written to `out`, and report on each draw."""
        named = self._advance(count * thin, each, tick, out, thin)
        by_draw = {name: values.reshape(-1, count, thin) for name, values in named.items()}
        return {name: by_draw[name][..., -1] for name in ("lp", "energy", "step_size")} | {
            "acceptance_rate": by_draw["acceptance_rate"].sum(axis=-1) / thin,
            "diverging": by_draw["energy_error"].max(axis=-1) > DIVERGENCE,
            "n_steps": by_draw["n_steps"].sum(axis=-1, dtype=int),
        }

    def _advance(
        self, count: int, each: Mapper, tick: Callable[[int], object], out: Array | None, thin: int
    ) -> dict[str, Array]:
        """Make `count` transitions, in calls short enough for Ctrl-C, and report on each."""
        steps, angles = self._schedule(count)
        reports = np.empty((self.chains, count, len(core.REPORT)))
        cost, first = steps.cumsum(), 0
        while first < len(steps):
            budget = cost[first] + _CALL_SECONDS / self._seconds_per_step
            last = int(cost.searchsorted(budget, side="right"))

            def advance(group: tuple, part: slice = slice(first, last)) -> None:
                chains, state = group
                kept = None if out is None else out[chains, part.start // thin : part.stop // thin]
                state.run(steps[part], angles[part], reports[chains, part], kept, thin, part.start)

            began = time.perf_counter()
            list((each if self.groups > 1 else map)(advance, self._groups))
            self._seconds_per_step = (time.perf_counter() - began + 1e-6) / steps[first:last].sum()
            tick(self.chains * (last // thin - first // thin))
            first = last
        self.gradients += self.chains * int(cost[-1])
        return dict(zip(core.REPORT, reports.transpose(2, 0, 1), strict=True))
