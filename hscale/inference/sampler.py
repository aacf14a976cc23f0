"""Running the chains."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from hscale._core import chains as core
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.mode import Mode
from hscale.inference.tuning import DIVERGENCE, Trial, Tuning
from hscale.likelihoods.protocol import Chains
from hscale.runtime import Mapper

_CALL_SECONDS = 0.1  # between looks at Ctrl-C and the progress bar


class ChainSet:
    """Chains that share their schedule of trajectories. `make` starts up to `batch` from seeds.

    Nothing that a chain does depends on the thread that runs it, or on where calls are cut.
    """

    def __init__(
        self,
        make: Callable[[Array], Chains],
        batch: int,
        chains: int,
        tuning: Tuning,
        rng: np.random.Generator,
        seconds_per_gradient: float = 1e-3,
    ) -> None:
        self.chains, self.tuning, self.rng, self.gradients = chains, tuning, rng, 0
        self._seconds_per_step = seconds_per_gradient * chains
        seeds = rng.integers(2**64, size=(chains, core.SEED_WORDS), dtype=np.uint64)
        parts = [slice(first, first + batch) for first in range(0, chains, batch)]
        self._groups = [(part, make(seeds[part])) for part in parts]

    @property
    def groups(self) -> int:
        """The most threads that the chains can use."""
        return len(self._groups)

    def warm_up(self, transitions: int | None, each: Mapper, tick: Callable[[int], object]) -> None:
        """Choose the step size, in short rounds until it settles or `transitions` are spent."""
        self.tuning.warm_up(self._trial(each, tick), transitions)

    def warm_up_like(self, other: "ChainSet", each: Mapper, tick: Callable[[int], object]) -> None:
        """Start from the step size of a similar posterior, and tune afresh only if it fails."""
        self.tuning.warm_up_like(other.tuning, self._trial(each, tick))

    def _trial(self, each: Mapper, tick: Callable[[int], object]) -> Trial:
        return lambda count: self._advance(count, each, lambda _: tick(0), None, 1)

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
        steps, angles = self.tuning.schedule(count, self.rng)
        reports = np.empty((self.chains, count, len(core.REPORT)))
        cost, first = steps.cumsum(), 0
        while first < len(steps):
            budget = cost[first] + _CALL_SECONDS / self._seconds_per_step
            last = int(cost.searchsorted(budget, side="right"))

            @np.errstate(all="ignore")  # a trajectory that is called back may go far astray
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


class Sampler(ChainSet):
    """Chains under a Gaussian prior, which start at the mode."""

    def __init__(
        self,
        mode: Mode,
        root: Root,
        chains: int,
        rng: np.random.Generator,
        steps: int | None = None,
    ) -> None:
        likelihood, sd = mode.likelihood, mode.sd
        self.size = len(sd)
        precision = np.divide(1, sd**2, out=np.zeros_like(sd), where=sd > 0)
        make = partial(likelihood.chains, root, mode.c, precision)
        batch, nodes = (
            core.lanes if likelihood.batched else 1,
            likelihood.quadrature.grid.node_count,
        )
        super().__init__(make, batch, chains, Tuning(chains, steps), rng, 1e-8 * nodes)
