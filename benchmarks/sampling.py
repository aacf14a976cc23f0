"""Seconds to 1,000 effective draws, with set-up and warm-up, beside other samplers.

Usage: python benchmarks/sampling.py [--quick] [--seed N] [WORKLOAD ...]
Each sampler runs for about that long, and its time is scaled to an ESS of exactly 1,000.
hscale and its NumPy version get their best of several runs.
No peer is charged for compiling, and nutpie is charged only for its gradients, at JAX's best speed.
"""

import argparse
import time
from functools import partial

import numpy as np
import workloads
from common import ARGUMENTS, QUICK, installed, problem
from kernels import jax_in_a_loop

import hscale as hs
from hscale.benchmark import one_core

DRAWS = {"density1d": 450, "poisson2d": 400, "large2d": 400}


def per_thousand(work, elapsed, draws):
    """`draws` has shape (chain, draw, *shape)."""
    from arviz_stats.base import array_stats

    values = np.array([work.functionals(chain) for chain in draws])
    return elapsed * 1000 / array_stats.ess(values, chain_axis=0, draw_axis=1).min()


def timed(work, sample):
    start = time.perf_counter()
    draws = sample()
    return per_thousand(work, time.perf_counter() - start, draws)


def numpyro_nuts(work):
    import jax
    from jax_posterior import log_posterior
    from numpyro.infer import MCMC, NUTS

    diagonal = (1 / (1 + len(work.points) * work.sd**2)).ravel()
    target = log_posterior(work)
    kernel = NUTS(potential_fn=lambda u: -target(u), inverse_mass_matrix=diagonal)
    chain = MCMC(kernel, num_warmup=300, num_samples=1000, progress_bar=False)
    compiled = jax.jit(
        lambda key: (chain.run(key, init_params=0 * diagonal), chain.get_samples())[1]
    )
    compiled = compiled.lower(key := jax.random.PRNGKey(0)).compile()
    return timed(
        work, lambda: np.reshape(np.asarray(compiled(key)), (1, -1, *work.shape)) * work.sd
    )


def nutpie_nuts(work):
    """With the better of its diagonal and low-rank metrics."""
    import jax
    import nutpie
    from jax_posterior import log_posterior
    from nutpie.compiled_pyfunc import from_pyfunc

    size, both, calls = work.sd.size, jax.jit(jax.value_and_grad(log_posterior(work))), []

    def evaluate(u, **_):
        calls.append(None)
        value, gradient = both(u)
        return float(value), np.array(gradient)

    model = from_pyfunc(
        size,
        lambda: evaluate,
        lambda *_: lambda u, **_: {"u": u.copy()},
        [np.dtype(float)],
        [(size,)],
        ["u"],
        # nutpie refuses a start at zero, where the gradient has a zero entry.
        make_initial_point_fn=lambda _: np.full(size, 1e-3),
    )
    each, times = jax_in_a_loop(work, np.zeros(work.shape)), []
    for low_rank in (False, True) if size < 1000 else (False,):
        calls.clear()
        options = {"chains": 1, "seed": 0, "low_rank_modified_mass_matrix": low_rank}
        u = (
            nutpie.sample(model, draws=1000, tune=300, progress_bar=False, **options)
            .posterior["u"]
            .values
        )
        times.append(per_thousand(work, each * len(calls), u.reshape(1, -1, *work.shape) * work.sd))
    return min(times)


def compare(name, seed):
    work = workloads.make(name, seed)
    parts, options = problem(work), {"draws": DRAWS[name], "rng": seed}

    def ours(threads=1):
        return hs.sample(*parts, threads=threads, progress=False, **options).coefficients

    def plain():
        return hs.reference.sample(*parts, **options).coefficients

    def best(sample):
        return min(
            timed(work, sample) for _ in range(1 if QUICK else 2 if name == "large2d" else 5)
        )

    with one_core():
        own = best(ours)
        others = {"NumPy": best(plain)}
        if installed("blackjax"):
            from fastest_peer import seconds_to_1000

            others["tuned MCLMC"] = seconds_to_1000(name, seed)
        # On large2d, NUTS would take a quarter of an hour.
        if name != "large2d" and installed("numpyro"):
            others["NumPyro"] = numpyro_nuts(work)
        if name != "large2d" and installed("nutpie", "jax"):
            others["nutpie"] = nutpie_nuts(work)
    ratios = ", ".join(f"{peer} {value / own:.1f}" for peer, value in others.items())
    print(f"{name}: {own:.3g} s; others take this many times as long: {ratios}", flush=True)
    if name != "density1d":
        one, two = (best(partial(ours, threads)) for threads in (1, 2))
        print(f"{name}: two threads are {one / two:.2f} times as fast as one", flush=True)


def main(names, seed):
    if installed("arviz_stats"):
        for name in names:
            compare(name, seed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=tuple(DRAWS)[: 1 if QUICK else 3])
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args(ARGUMENTS)))
