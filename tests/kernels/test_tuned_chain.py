"""A chain with no settings: it finds its mode and curvature, and tunes its steps."""

import _thread
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import hscale as hs
from hscale import kernels
from hscale.inference.opaque import OpaquePosterior, compose


def run(log_likelihood, sd, count=1500, **options):
    """The draws, the mean acceptance rate, and all the gradients that they took."""
    calls = []
    chain = kernels.Chain(lambda c: calls.append(0) or log_likelihood(c), sd, rng=0, **options)
    draws, _, rates = zip(*[chain.step() for _ in range(count)], strict=True)
    return np.array(draws), np.mean(rates), len(calls)


def lag_one(draws):
    centred = draws - draws.mean(axis=0)
    return np.max((centred[1:] * centred[:-1]).sum(axis=0) / (centred**2).sum(axis=0))


def cosines(size, n, rng):
    scale, x = hs.CosineScale(size), rng.random(n)
    return x, hs.reference.design(scale, 0, x), hs.GaussianPrior(scale, 1.5, 2, 0.2).sd


@pytest.mark.parametrize("n", [30, 1000, 10000])
def test_binary_regression(n, rng):
    x, design, sd = cosines(48, n, rng)
    y = rng.random(n) < special.expit(1 + 2 * np.sin(7 * x))

    def log_likelihood(c):
        theta = design @ c
        return y @ theta - np.logaddexp(0, theta).sum(), (y - special.expit(theta)) @ design

    draws, acceptance, gradients = run(log_likelihood, sd)
    assert acceptance > 0.65
    assert lag_one(draws) < 0.5
    assert gradients < 4 * len(draws)
    # Stein's identity, E[(c − mean) ∂ log p] = −1, holds only for draws of the right spread.
    scores = np.array([log_likelihood(c)[1] for c in draws]) - draws / sd**2
    assert_allclose(np.mean((draws - draws.mean(axis=0)) * scores, axis=0), -1, atol=0.25)


@pytest.mark.parametrize(
    ("size", "n", "noise", "offset"),
    [(40, 200, 0.1, 0), (40, 5, 1e-5, 0), (40, 200, 1e-6, 1e3), (700, 1500, 1e-3, 0)],
    ids=["plain", "few exact values", "far from zero", "more directions than are kept"],
)
def test_linear_regression_matches_its_closed_form(size, n, noise, offset, rng):
    _, design, sd = cosines(size, n, rng)
    if n > 1000:
        design = hs.reference.design(hs.CosineScale(size), 0, np.linspace(0, 1, n) ** 1.2)
    y = offset + design @ rng.normal(0, sd) + rng.normal(0, noise, n)
    left, values, right = np.linalg.svd(design * sd / noise)
    values = np.pad(values, (0, size - len(values)))
    mean = values / (1 + values**2) * np.pad(y @ left / noise, (0, size))[:size]

    def log_likelihood(c):
        residuals = (y - design @ c) / noise
        return -residuals @ residuals / 2, residuals @ design / noise

    draws, _, gradients = run(log_likelihood, sd, 600)
    z = (draws / sd @ right.T - mean) * np.sqrt(1 + values**2)
    assert np.abs(z.mean(axis=0)).max() < 0.3
    assert np.mean(z**2) == pytest.approx(1, abs=0.05)
    assert gradients < (2000 if size < 100 else 8000)


def test_repeated_curvatures_are_all_found(rng):
    posterior = OpaquePosterior(lambda c: (-50 * np.sum((c - 1) ** 2), 100 * (1 - c)), np.ones(30))
    mode, factors = posterior.find_mode(np.zeros(30), rng)
    factor = compose(factors).apply(np.eye(30))
    assert_allclose(mode, 100 / 101, atol=0.02)
    assert_allclose(factor.T @ factor, np.eye(30) / 101, atol=1e-10)


LAWS = {
    "an exponential wall": (lambda c: (2 * c - 50 * np.exp(c), 2 - 50 * np.exp(c)), 1000, None),
    "a kink": (lambda c: (-30 * np.abs(c - 1), -30 * np.sign(c - 1)), 1, None),
    "heavy tails": (
        lambda c: (-2 * np.log1p((c - 3) ** 2), 4 * (3 - c) / (1 + (c - 3) ** 2)),
        3,
        None,
    ),
    "an edge": (lambda c: (np.where(c > 0, -5 * c, -np.inf), 0 * c - 5), 1, [0.5] * 3),
    "a narrow support": (lambda c: (np.where(abs(c) < 0.05, 0, np.nan), 0 * c), 1, None),
    "single precision": (lambda c: (-500 * (c - 2) ** 2, 1000 * (2 - c.astype("f"))), 1, None),
}


@pytest.mark.parametrize("name", LAWS)
def test_awkward_likelihoods_match_quadrature(name):
    terms, sd, start = LAWS[name]
    draws, _, gradients = run(
        lambda c: (terms(c)[0].sum(), terms(c)[1]), [sd] * 3, 6000, start=start
    )
    grid = np.linspace(-20, 20, 400001)
    weights = np.nan_to_num(np.exp(terms(grid)[0] - (grid / sd) ** 2 / 2))
    levels = np.interp(draws.ravel(), grid, np.cumsum(weights) / weights.sum())
    assert stats.kstest(levels, "uniform").statistic < 0.05
    if name != "an edge":  # where the gradient drives proposals out, and the chain can only creep
        assert lag_one(draws) < 0.95
    assert gradients < 12 * len(draws)


def test_a_saddle_at_zero_is_left():
    draws, acceptance, _ = run(
        lambda c: (-500 * (c[0] ** 2 - 1) ** 2, 2000 * c * (1 - c**2)), [1.0]
    )
    assert acceptance > 0.6
    assert np.abs(draws).std() == pytest.approx(4000**-0.5, rel=0.15)


def test_a_wrong_gradient_is_reported():
    chain = kernels.Chain(lambda c: (-500 * c @ c, 100 + 0 * c), np.ones(2), rng=0)
    with pytest.warns(UserWarning, match="returns the gradient of its value"):
        chain.step()


@pytest.mark.parametrize("angle", [None, 1e-9])
@pytest.mark.parametrize(
    ("fault", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (_thread.interrupt_main, KeyboardInterrupt)],
)
def test_a_failing_callback_stops_the_step_at_once(fault, error, angle, request):
    calls = []
    # A job in the background starts with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))

    def log_likelihood(c):
        calls.append(c)
        if len(calls) == 1000:
            fault()
        return 0.0, 0 * c

    chain = kernels.Chain(log_likelihood, np.ones(50), rng=0)
    with pytest.raises(error):
        chain.step(10**15, angle)  # which would otherwise take years
    assert len(calls) == 1000


def test_a_start_and_a_centre_exclude_each_other():
    with pytest.raises(ValueError, match="only one of the two"):
        kernels.Chain(lambda c: (0.0, 0 * c), [1.0], [0.0], start=[0.0])
