"""The likelihoods of censored, mismeasured, grouped and conditional data, against brute force.

Each is written out here from the raw rows, on a fine even grid. Their chains are then compared with
importance sampling under those same formulas.
"""

from functools import cache
from unittest import mock

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import hscale as hs
from hscale.fits import pipeline
from hscale.inference.conjugate import approximate
from hscale.inference.evidence import best_factor, gaussian_draws
from hscale.inference.preconditioner import preconditioner
from hscale.inference.sampler import Sampler

N = 40


def estimate_of(*data, **arguments):
    """The best estimate behind a fit."""
    outcomes, run = [], pipeline.run

    def keep(*given, **named):
        outcomes.append(run(*given, **named))
        return outcomes[-1]

    with mock.patch.object(pipeline, "run", keep):
        hs.fit_density(*data, **arguments, draws=40, rng=0)
    return outcomes[0].estimates[0]


def theta(axis, y, c):
    """As (points, draws), for rows of coefficients."""
    (design,), (offset,) = axis.expand(np.asarray(y, float))
    return design @ c.T + offset[:, None]


def interpolated(at, grid, values):
    return np.transpose([np.interp(at, grid, column) for column in values.T])


def censored(rng):
    death = 0.2 + rng.weibull(1.5, N)
    entry, kind = rng.uniform(0, 0.2, N) * (np.arange(N) > 5), np.arange(N) % 4
    low = np.choose(
        kind, [death, death - rng.uniform(0, 0.2, N).clip(0, death - entry), -np.inf, death]
    )
    high = np.choose(kind, [death, death + rng.uniform(0, 0.5, N), death + 0.1, np.inf])
    estimate = estimate_of(intervals=(low, high), entry=entry)
    (axis,), y = estimate.laplace.model.predictor.axes, estimate.candidate.data.y

    def brute(c):
        grid = np.linspace(0, 1, 1500) ** 2
        cumulative = cumulative_trapezoid(np.exp(theta(axis, grid, c)), grid, axis=0, initial=0)
        start, before, after = (
            np.exp(-interpolated(y(t), grid, cumulative)) for t in (entry, low.clip(entry), high)
        )
        after[kind == 3] = 0
        chances = np.where(
            (kind == 0)[:, None], before * np.exp(theta(axis, y(death), c)), before - after
        )
        return np.log(chances / start).sum(axis=0)

    return estimate, brute


def mismeasured(rng):
    sds = np.where(np.arange(N) % 2, 0.3, 0.6)
    x = rng.normal(size=N) + sds * rng.normal(size=N)
    estimate = estimate_of(x, errors=sds)
    (axis,), frame = estimate.laplace.model.predictor.axes, estimate.candidate.data.frame
    y, widths = frame.standardise(x[:, None]), sds[:, None] * frame.matrix[0, 0] / 2

    def brute(c):
        grid, first = np.linspace(-9, 9, 900), np.floor(y / widths) * widths
        density = np.exp(theta(axis, grid, c))
        kernel = stats.norm(grid, 2 * widths)
        return np.log(
            (kernel.cdf(first + widths) - kernel.cdf(first)) @ density / density.sum(0)
        ).sum(0)

    return estimate, brute


def grouped(rng):
    labels = np.arange(N) % 3
    x = rng.normal(size=N) + 0.3 * labels
    estimate = estimate_of(x, by=labels)
    (axis,) = estimate.laplace.model.predictor.axes
    y = estimate.candidate.pooled.data.frame.standardise(x[:, None])[:, 0]

    def brute(c):
        common, *departures = np.split(c, 4, axis=1)
        total, grid = 0, np.linspace(-12, 12, 900)
        for label, departure in enumerate(departures):
            mass = np.exp(theta(axis, grid, common + departure)).sum(axis=0)
            total += (theta(axis, y[labels == label], common + departure) - np.log(mass)).sum(0)
        return total

    return estimate, brute


def conditional(rng):
    x = np.arange(N) % 5
    estimate = estimate_of(rng.normal(x, 1), given=x)
    (first, second), (z, u) = estimate.laplace.model.predictor.axes, estimate.candidate.points.T

    def brute(c):
        total, grid = 0, np.linspace(-12, 12, 900)
        for value in np.unique(u):
            own = c.reshape(len(c), first.size, -1) @ second.expand(np.array([value]))[0][0][0]
            mass = np.exp(theta(first, grid, own)).sum(axis=0)
            total += (theta(first, z[u == value], own) - np.log(mass)).sum(axis=0)
        return total

    return estimate, brute


@cache
def problem(kind):
    """The Laplace approximation on a finer rule, and the log-likelihood by brute force."""
    estimate, brute = kind(np.random.default_rng(3))
    model = estimate.candidate.finer.model
    return approximate(model, model.phi(estimate.laplace.named)), brute


def proposals(laplace, count, rng):
    noise = rng.standard_normal((count, len(laplace.mode.u)))
    return gaussian_draws(laplace.mode, best_factor(laplace.mode), noise), noise


KINDS = pytest.mark.parametrize("kind", [censored, mismeasured, grouped, conditional])


@KINDS
def test_the_log_likelihood(kind, rng):
    laplace, brute = problem(kind)
    c = proposals(laplace, 30, rng)[0]
    ours, expected = laplace.mode.likelihood.values(c), brute(c)
    assert expected.std() > 1
    assert np.std(ours - expected) < 0.03


@KINDS
def test_the_gradient(kind, rng):
    laplace, _ = problem(kind)
    likelihood, (c, other) = laplace.mode.likelihood, proposals(laplace, 2, rng)[0]
    above, below = (likelihood.expand(c + h * (other - c)).value for h in (1e-5, -1e-5))
    assert likelihood.expand(c).gradient @ (other - c) == pytest.approx(
        (above - below) / 2e-5, 1e-5
    )


@pytest.mark.parametrize("kind", [grouped, conditional])
def test_the_curvature_is_minus_the_hessian(kind, rng):
    laplace, _ = problem(kind)
    likelihood, (c, other) = laplace.mode.likelihood, proposals(laplace, 2, rng)[0]
    above, below = (likelihood.expand(c + h * (other - c)).gradient for h in (1e-5, -1e-5))
    product = likelihood.expand(c).product((other - c)[None])[0]
    np.testing.assert_allclose(product, (below - above) / 2e-5, atol=1e-5)


@pytest.mark.parametrize("kind", [grouped, conditional])
def test_the_factor_is_that_of_the_dense_hessian(kind):
    mode = problem(kind)[0].mode
    factor, identity = best_factor(mode), np.eye(len(mode.u))
    dense = mode.hessian.product(identity)
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    np.testing.assert_allclose(factor.solve(dense), identity, atol=1e-8)
    np.testing.assert_allclose(factor.variances, np.linalg.inv(dense).diagonal(), atol=1e-9)


@KINDS
def test_the_chains_match_importance_sampling(kind, rng):
    laplace, brute = problem(kind)
    mode, (c, noise) = laplace.mode, proposals(laplace, 6000, rng)
    used = mode.sd > 0
    log_ratios = (noise[:, used] ** 2 - (c[:, used] / mode.sd[used]) ** 2).sum(axis=1) / 2
    with np.errstate(all="ignore"):
        log_weights = np.nan_to_num(brute(c), nan=-np.inf) + log_ratios
    weights = np.exp(log_weights - log_weights.max())
    assert weights.sum() ** 2 / (weights @ weights) > 500

    sampler, draws = (
        Sampler(mode, preconditioner(mode).root(), 4, rng),
        np.empty((4, 1000, c.shape[1])),
    )
    sampler.warm_up(None, map, int)
    sampler.run(1000, map, int, draws)
    informed = np.argsort(-laplace.freedom)[:6]
    drawn, c = draws[..., informed].reshape(-1, 6), c[:, informed]
    mean = np.average(c, 0, weights)
    sd = np.sqrt(np.average((c - mean) ** 2, 0, weights))
    np.testing.assert_allclose((drawn.mean(axis=0) - mean) / sd, 0, atol=0.15)
    np.testing.assert_allclose(drawn.std(axis=0) / sd, 1, atol=0.12)
