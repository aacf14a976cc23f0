"""BlackJAX's NUTS with Stan's window adaptation, counted and timed without compilation."""

import time
from typing import NamedTuple

import blackjax
import jax
import numpy as np
from blackjax.adaptation.base import get_filter_adapt_info_fn

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


class Run(NamedTuple):
    draws: np.ndarray
    lp: np.ndarray
    warmup_gradients: int
    gradients: int
    warmup_seconds: float
    seconds: float


def timed(function, *arguments):
    """The result, and the CPU seconds that it took once compiled."""
    compiled = jax.jit(function).lower(*arguments).compile()
    start = time.process_time()
    return jax.block_until_ready(compiled(*arguments)), time.process_time() - start


class Nuts:
    def __init__(self, log_density, size):
        self.log_density, self.size = log_density, size

    def run(self, warmup, draws, seed):
        steps_only = get_filter_adapt_info_fn(info_keys={"num_integration_steps"})
        adaptation = blackjax.window_adaptation(
            blackjax.nuts, self.log_density, adaptation_info_fn=steps_only
        )

        def warm_up(key):
            start = 0.01 * jax.random.normal(key, (self.size,))
            (state, tuned), info = adaptation.run(key, start, warmup)
            return state, tuned, info.info.num_integration_steps.sum()

        def sample(key, state, tuned):
            kernel = blackjax.nuts(self.log_density, **tuned)

            def advance(state, key):
                state, info = kernel.step(key, state)
                return state, (state.position, state.logdensity, info.num_integration_steps)

            return jax.lax.scan(advance, state, jax.random.split(key, draws))[1]

        first, second = jax.random.split(jax.random.PRNGKey(seed))
        (state, tuned, spent), warmup_seconds = timed(warm_up, first)
        (positions, lp, steps), seconds = timed(sample, second, state, tuned)
        counts = int(spent), int(steps.sum())
        return Run(np.asarray(positions), np.asarray(lp), *counts, warmup_seconds, seconds)
