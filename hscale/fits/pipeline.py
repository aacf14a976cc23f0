"""From candidate models to checked draws: the steps that all the fits share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.inference.candidates import Candidate
from hscale.inference.conjugate import Conjugate
from hscale.inference.diagnostics import troubles
from hscale.inference.ensemble import chain_pool
from hscale.inference.nodes import Pool, independent_pool
from hscale.inference.search import Estimate, Tick, learn
from hscale.runtime import Mapper, progress_bar, thread_count, thread_map


class Strategy:
    """How a fit chooses among its candidates and draws from them.

    Attributes
    ----------
    unit : float
        In which θ is measured, as far as users are concerned.
    """

    unit = 1.0

    def search(self, candidates: Sequence[Candidate], tick: Tick) -> list[Estimate]:
        """The estimates that the data favour, best first."""
        return learn(candidates, tick)

    def draw(self, estimates: list[Estimate], options: Options, each: Mapper, bar: Any) -> Pool:
        """Draws from them."""
        return _checked_pool(estimates, options, each, bar)


class Found(Strategy):
    """Estimates that a search has already found, with the `strategy` that draws from them."""

    def __init__(
        self, estimates: list[Estimate], strategy: Strategy | None = None, unit: float | None = None
    ) -> None:
        self.estimates, self.strategy = estimates, strategy or Strategy()
        self.unit = unit or self.strategy.unit

    @classmethod
    def among(cls, candidates: Sequence[Candidate], strategy: Strategy | None = None) -> "Found":
        """Search now, and draw later if at all."""
        return cls((strategy or Strategy()).search(candidates, lambda: None), strategy)

    @property
    def log_evidence(self) -> float:
        """Of all the estimates together."""
        return float(np.logaddexp.reduce([estimate.log_evidence for estimate in self.estimates]))

    def search(self, candidates: Sequence[Candidate], tick: Tick) -> list[Estimate]:
        return self.estimates

    def draw(self, estimates: list[Estimate], options: Options, each: Mapper, bar: Any) -> Pool:
        return self.strategy.draw(estimates, options, each, bar)


def run(
    candidates: Sequence[Candidate],
    options: Options,
    strategy: Strategy | None = None,
    fallback: Callable[[], Sequence[Candidate]] | None = None,
) -> Outcome:
    """Choose among the candidates, and draw from those that remain.

    A `fallback` gives easier ones, in case the chains fail.
    """
    strategy = strategy or Strategy()
    estimates, pool, found = _attempt(candidates, options, strategy)
    if found and fallback:
        estimates, pool, found = _attempt(fallback(), options, strategy)
    for trouble in found:
        checks.warn(trouble)
    return Outcome.of(estimates, pool, options, strategy.unit)


def _attempt(
    candidates: Sequence[Candidate], options: Options, strategy: Strategy
) -> tuple[list[Estimate], Pool, list[str]]:
    """The favoured models, their draws, and anything that is wrong with those."""
    threads = thread_count(options.threads)
    with thread_map(threads) as each, progress_bar(options.progress, "learning") as bar:
        estimates = strategy.search(candidates, lambda: bar.update(0))
        size = max(len(estimate.laplace.mode.u) for estimate in estimates)
        checks.check_memory(
            size * options.draws, f"draws={options.draws} of {size} coefficients", "ask for fewer"
        )
        bar.set_description("sampling", refresh=False)
        pool = strategy.draw(estimates, options, each, bar)
    diagnostics = pool.diagnostics
    return estimates, pool, troubles(diagnostics.rhat, diagnostics.divergences, pool.transitions)


def _checked_pool(estimates: list[Estimate], options: Options, each: Mapper, bar: Any) -> Pool:
    """Draw, and draw again on a finer rule if the draws show that one is needed."""
    draw = independent_pool if isinstance(estimates[0].laplace, Conjugate) else chain_pool
    while True:
        pool = draw(estimates, options.draws, options.rng, each, bar)
        coarse = [
            i
            for i, (estimate, c) in enumerate(zip(estimates, pool.coefficients, strict=True))
            if c.size and not estimate.candidate.integrates(_some(c))
        ]
        if not coarse:
            return pool
        del pool
        for i in coarse:
            finer = estimates[i].candidate.finer
            assert finer is not None
            estimates[i] = Estimate.of(finer, lambda: bar.update(0), estimates[i])


def _some(columns: Array) -> Array:
    return np.ascontiguousarray(columns[:, :: max(1, columns.shape[1] // 12)].T, float)
