"""Seconds to 1,000 effective draws on 1,024 wavelets, under Laplace and Cauchy priors.

Usage: taskset -c 0 python benchmarks/series_priors.py [--quick] [--seed N] [CASE ...]
The peers are BlackJAX's NUTS, on whitened coordinates or on the law's own, and whitened pCN with a
tuned step. They run on the same posterior, with the quickest of three wavelet transforms in JAX,
and are not charged for compiling. Everyone is charged for set-up and warm-up in full, and for
sampling scaled to an ESS of exactly 1,000: the least over θ at 32 points and 16 coefficients.
"""

import argparse
import time

import numpy as np
from common import ARGUMENTS, QUICK, installed
from scipy import stats

import hscale as hs
from hscale.benchmark import one_core
from hscale.inference.diagnostics import rhat_and_ess
from hscale.theory.shapes import blocks

SCALE = hs.WaveletScale(64 if QUICK else 1024, periodic=True)
CASES = [f"{model}-{law}" for law in ("laplace", "cauchy") for model in ("density", "intensity")]


def problem(case, seed):
    (kind, law), rng = case.split("-"), np.random.default_rng(seed)
    if kind == "density":
        points = np.r_[rng.normal(0.3, 0.05, 5000), rng.normal(0.6, 0.02, 3000), rng.random(2000)]
        model, amplitude = hs.DensityModel(SCALE, oversampling=2), 5
        statistic = model.statistic(points)
    else:
        x = rng.random(30_000)
        model, amplitude = hs.PoissonModel(SCALE, oversampling=2), 3
        statistic = model.statistic(x[6 * rng.random(len(x)) < np.exp(blocks(x) / 3)], 5000)
    return model, hs.SeriesPrior(SCALE, 1, getattr(stats, law)(), amplitude), statistic


def least_ess(draws):
    """For draws of shape (chain, draw, coefficient). A density's constant does not count."""
    probes = SCALE.synthesis(np.random.default_rng(0).random(32)) @ np.eye(SCALE.size)
    values = np.dstack([draws @ probes.T, draws[..., 1:17]]).transpose(2, 0, 1)
    return rhat_and_ess(values)[1].min()


def ours(case, seed):
    """The seconds and the gradients, from a run of about the right length. Nothing is reused."""
    draws, results = 400, []
    for _ in range(1 if QUICK else 3):
        model, prior, statistic = problem(case, seed)
        start = time.process_time()
        posterior = hs.sample(model, prior, statistic, draws, threads=1, rng=seed, progress=False)
        seconds, ess = time.process_time() - start, least_ess(posterior.coefficients)
        # A run that overshoots gets no credit for it.
        results.append(np.array([seconds, posterior.gradients]) * max(1000 / ess, 1))
        draws = int(1.03 * draws * 1000 / ess)
    return min(results, key=lambda result: result[0])


def peers(case, seed):
    """The seconds and the evaluations of each, by name."""
    from jax_wavelets import Posterior

    target = Posterior(*problem(case, seed))
    # Where NUTS takes hundreds of gradients a draw, its run has to be short.
    warmup, draws = (30, 40) if QUICK else (150, 400) if "cauchy" in case else (200, 1000)
    runs = {"whitened NUTS": target.nuts(True, warmup, draws, seed)}
    if "laplace" in case:
        runs["NUTS"] = target.nuts(False, warmup // 2, draws // 5, seed)
    runs["pCN"] = target.pcn(200 if QUICK else 10_000, 40 if QUICK else 500, seed)
    results = {}
    for name, run in runs.items():
        factor = 1000 / least_ess(run.draws[None])
        results[name] = (
            run.warmup_seconds + factor * run.seconds,
            run.warmup_gradients + factor * run.gradients,
        )
    return results


def main(cases, seed):
    for case in cases:
        with one_core():
            seconds, gradients = ours(case, seed)
            print(f"{case}: {seconds:.3g} s and {gradients:,.0f} gradients", flush=True)
            for name, (taken, count) in peers(case, seed).items() if installed("blackjax") else ():
                ratios = f"{taken / seconds:.1f} times as long, {count / gradients:.1f} as many"
                print(f"  {name}: {taken:.3g} s and {count:,.0f}; {ratios}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=CASES[::3] if QUICK else CASES)
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args(ARGUMENTS)))
