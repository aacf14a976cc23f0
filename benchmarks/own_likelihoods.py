"""Gradients to 1,000 effective draws on users' own likelihoods, beside BlackJAX's NUTS.

Usage: python benchmarks/own_likelihoods.py [--quick] [--seed N] [NAME ...]
Each count is all of the set-up and warm-up, plus the sampling scaled to an ESS of exactly 1,000.
The ESS is the least over θ at 32 points, 16 coefficients and the log posterior. NUTS runs on
c / sd, with Stan's window adaptation, and gets the better of a short warm-up and a long one.
"""

import argparse

import numpy as np
from common import ARGUMENTS, QUICK, installed

import hscale as hs
from hscale.inference.diagnostics import rhat_and_ess

SCALE = hs.CosineScale(32 if QUICK else 256)


def design(x):
    return SCALE.synthesis(x) @ np.eye(SCALE.size)


def binary(rng):
    x = rng.random(2000)
    y, basis = 1.0 * (rng.logistic(size=len(x)) < 2 * np.sin(7 * x) + 4 * x * x - 1), design(x)

    def log_likelihood(c, xp=np):
        theta = basis @ c
        return y @ theta - xp.logaddexp(0, theta).sum(), (y - 1 / (1 + xp.exp(-theta))) @ basis

    return log_likelihood, hs.GaussianPrior(SCALE, 1.5, 2, 0.2)


def whittle(rng):
    """The log spectral density of an AR(2) series."""
    from scipy.signal import lfilter, periodogram

    series = lfilter([1], [1, -0.9, 0.8], rng.normal(size=4096))
    frequencies, power = (part[1:-1] for part in periodogram(series))
    basis = design(2 * frequencies)

    def log_likelihood(c, xp=np):
        theta = basis @ c
        ratio = power * xp.exp(-theta)
        return -(theta + ratio).sum(), (ratio - 1) @ basis

    return log_likelihood, hs.GaussianPrior(SCALE, 1.5, 2, 0.2)


def elliptic(rng):
    """−(exp(θ) u′)′ = 1 with u = 0 at both ends, and noisy values of u at 64 points."""
    x = (np.arange(512) + 0.5) / 512
    basis, integrate = design(x), (x < (np.arange(64)[:, None] + 0.5) / 64) / 512

    def solve(theta, xp):
        resistance = xp.exp(-theta)
        flux = x @ resistance / resistance.sum() - x
        return integrate @ (flux * resistance), resistance, flux

    y = solve(np.sin(6 * x) / 2 + (x > 0.6) / 2, np)[0] + rng.normal(0, 0.001, 64)

    def log_likelihood(c, xp=np):
        u, resistance, flux = solve(basis @ c, xp)
        adjoint = (y - u) @ integrate / 0.001**2
        slopes = -resistance * flux * (adjoint - adjoint @ resistance / resistance.sum())
        return -((y - u) ** 2).sum() / (2 * 0.001**2), slopes @ basis

    return log_likelihood, hs.GaussianPrior(SCALE, 1.5, 1, 0.2)


def survival(rng):
    """Cox's partial likelihood, with the log hazard ratio θ(x) and some times censored."""
    x = rng.random(1500)
    times, ends = rng.exponential(np.exp(-np.cos(9 * x) - x)), rng.exponential(1.5, len(x))
    order = np.argsort(-np.minimum(times, ends))
    basis, events = design(x[order]), 1.0 * (times < ends)[order]

    def log_likelihood(c, xp=np):
        theta = basis @ c
        at_risk = xp.cumsum(xp.exp(theta))
        expected = xp.exp(theta) * xp.cumsum((events / at_risk)[::-1])[::-1]
        return events @ (theta - xp.log(at_risk)), (events - expected) @ basis

    return log_likelihood, hs.GaussianPrior(SCALE, 1.5, 1, 0.2)


def emission(rng):
    """Poisson counts of a blurred intensity exp(θ), over a background."""
    x = (np.arange(512) + 0.5) / 512
    blur = 400 * np.exp(-(((x - x[2::4, None]) / 0.03) ** 2) / 2) / (512 * 0.03 * 2.5)
    y, basis = rng.poisson(blur @ (0.3 + 2 * np.exp(-(((x - 0.4) / 0.07) ** 2))) + 20), design(x)

    def log_likelihood(c, xp=np):
        intensity = xp.exp(basis @ c)
        mean = blur @ intensity + 20
        return (y * xp.log(mean) - mean).sum(), ((y / mean - 1) @ blur * intensity) @ basis

    return log_likelihood, hs.GaussianPrior(SCALE, 1.5, 1, 0.2)


def robust(rng):
    """Regression under Student's noise with 3 degrees of freedom, which is not log-concave."""
    x = rng.random(500)
    y, basis = np.sin(10 * x) * np.exp(-x) + 0.1 * rng.standard_t(3, len(x)), design(x)

    def log_likelihood(c, xp=np):
        r = (y - basis @ c) / 0.1
        return -2 * xp.log1p(r * r / 3).sum(), 40 * r / (3 + r * r) @ basis

    return log_likelihood, hs.GaussianPrior(SCALE, 1.5, 1, 0.2)


PROBLEMS = {f.__name__: f for f in (binary, whittle, elliptic, survival, emission, robust)}


def least_ess(draws, lp):
    """For draws of shape (chain, draw, coefficient)."""
    theta = draws @ design(np.random.default_rng(0).random(32)).T
    return rhat_and_ess(np.dstack([theta, draws[..., :16], lp]).transpose(2, 0, 1))[1].min()


def ours(log_likelihood, prior, seed):
    calls = []
    model = hs.LogLikelihood(SCALE, lambda c: calls.append(None) or log_likelihood(c))
    posterior = hs.sample(model, prior, rng=seed)
    sampling = posterior.sample_stats["n_steps"].sum()
    ess = least_ess(posterior.coefficients, posterior.sample_stats["lp"])
    return len(calls) - sampling + sampling * 1000 / ess


def nuts(log_likelihood, prior, seed):
    import jax.numpy as jnp
    from jax_nuts import Nuts

    sampler = Nuts(lambda u: log_likelihood(u * prior.sd, jnp)[0] - u @ u / 2, SCALE.size)
    counts = []
    for warmup in (50,) if QUICK else (200, 1000):
        run = sampler.run(warmup, 100 if QUICK else 2000, seed)
        ess = least_ess(run.draws[None] * prior.sd, run.lp[None])
        counts.append(run.warmup_gradients + run.gradients * 1000 / ess)
    return min(counts)


def main(names, seed):
    ratios = []
    for name in names:
        problem = PROBLEMS[name](np.random.default_rng(seed))
        line = f"{name}: {(own := ours(*problem, seed)):,.0f} gradients"
        if installed("blackjax"):
            ratios.append(nuts(*problem, seed) / own)
            line += f"; NUTS takes {ratios[-1] * own:,.0f}, or {ratios[-1]:.1f} times as many"
        print(line, flush=True)
    if ratios:
        print(f"geometric mean {np.exp(np.log(ratios).mean()):.1f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=tuple(PROBLEMS)[: 2 if QUICK else None])
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args(ARGUMENTS)))
