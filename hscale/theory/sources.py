"""The kinds of thing from which `sample` takes draws."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from hscale import defaults
from hscale._core.callbacks import Target
from hscale.checks import Array
from hscale.inference.adaptive import AdaptiveChain
from hscale.inference.hierarchy import Joint
from hscale.inference.marginals import Parabolas
from hscale.inference.sampler import ChainSet
from hscale.likelihoods.points import PointLikelihood
from hscale.priors import Prior
from hscale.runtime import Mapper
from hscale.theory import modes

Tick = Callable[[int], object]


@dataclass(frozen=True)
class Options:
    """The arguments of `sample`, checked."""

    draws: int
    chains: int
    rng: np.random.Generator
    _: KW_ONLY
    threads: int = 1
    steps: int | None = None
    warmup: int | None = None
    thin: int = 1
    preconditioner: str = "auto"
    progress: bool | None = False


class Source:
    """Draws from one posterior, block by block. This one's are independent, and need no warm-up."""

    groups, gradients = 1, 0
    spent = 0  # gradients before the chains began
    preconditioner: str | None = None
    rules: tuple[PointLikelihood, PointLikelihood | None] | None = None

    def __init__(self, fill: Callable[[Array], dict[str, Array] | None]) -> None:
        self._fill = fill

    def warm_up(self, each: Mapper, tick: Tick) -> None:
        """Whatever has to come before the first block."""

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        """Write (chain, draw, coefficient), and report on each draw and its hyperparameters."""
        report = self._fill(out) or {}
        tick(out.shape[0] * out.shape[1])
        return report

    def adequate(self, some: Array) -> bool:
        """Whether the quadrature was fine enough for these draws."""
        if self.rules is None or self.rules[1] is None:
            return True
        return self.rules[0].rule_error(self.rules[1], some) < modes.QUADRATURE_NATS


class CompiledChains(Source):
    """Compiled chains on the coefficients.

    If there are several times as many as were asked for, each supplies a stretch of one.
    """

    def __init__(self, chains: ChainSet, options: Options, kind: str = "dense") -> None:
        self._chains, self._options = chains, options
        self.groups, self.preconditioner = chains.groups, kind

    def warm_up(self, each: Mapper, tick: Tick) -> None:
        self._chains.warm_up(self._options.warmup, each, tick)

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        (chains, draws, size), running = out.shape, self._chains.chains
        length = -(-chains * draws // running)
        fits = running * length == chains * draws
        stretches = (
            out.reshape(running, length, size) if fits else np.empty((running, length, size))
        )
        report = self._chains.run(length, each, tick, stretches, self._options.thin)
        if not fits:
            out[:] = stretches.reshape(chains, -1, size)[:, :draws]
        self.gradients = self.spent + self._chains.gradients
        return {name: values.reshape(chains, -1)[:, :draws] for name, values in report.items()}


class AdaptiveChains(Source):
    """One chain finds the mode and warms up. The rest start from its draws."""

    preconditioner, least_steps = "secant", 1

    def __init__(
        self, target: Callable[[], Target], sd: Array, start: Array, options: Options
    ) -> None:
        self._options, self._free = options, sd > 0
        self._targets = [target() for _ in range(options.chains + 1)]
        self._first = self._targets[0], sd.clip(modes.LEAST_SD), start
        self.groups = options.chains

    def warm_up(self, each: Mapper, tick: Tick) -> None:
        options, targets = self._options, iter(self._targets[1:])
        first = AdaptiveChain(*self._first, True, None, options.rng.spawn(1)[0])
        tuning = first.warm_up(options.steps, options.warmup, self.least_steps)
        self._chains = ChainSet(
            lambda seeds: first.sibling(next(targets), seeds),
            1,
            options.chains,
            tuning,
            options.rng,
        )

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        report = self._chains.run(out.shape[1], each, tick, out, self._options.thin)
        out *= self._free
        self.gradients = self.spent + sum(target.calls for target in self._targets)
        return report


class JointChains(AdaptiveChains):
    """The same, on the coefficients and the hyperparameters together."""

    least_steps = defaults.HIERARCHICAL_STEPS

    def __init__(
        self,
        target: Callable[[], Target],
        prior: Prior,
        parabolas: Parabolas,
        xi: Array,
        free: Array,
        options: Options,
    ) -> None:
        joint = partial(Joint, prior=prior, parabolas=parabolas, free=free)
        self.joint = joint(target())
        self.start = np.r_[np.zeros(free.sum()), xi]
        ones = np.ones(len(self.start))
        super().__init__(lambda: Target(joint(target()), ones.shape), ones, self.start, options)
        self.groups = 1  # threads would only compete for the interpreter

    def fill(self, out: Array, each: Mapper, tick: Tick) -> dict[str, Array]:
        x = np.empty((*out.shape[:2], len(self.start)))
        report = super().fill(x, each, tick)
        out[:], values = self.joint.split(x)
        return report | values

    def draws(self, noise: Array) -> Array:
        """Coefficients at the first ξ, one row for each row of standard normals."""
        x, free = np.tile(self.start, (len(noise), 1)), self.joint.free
        x[:, : free.sum()] = noise[:, free]
        return self.joint.split(x)[0]
