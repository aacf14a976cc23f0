"""The step on a Python callback."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hscale import kernels, reference

SD = np.array([1.0, 0.5, 2.0])
CENTRE = np.array([0.3, 0.1, -0.2])
COVARIANCE = np.array([[0.4, 0.1, 0.0], [0.1, 0.2, -0.05], [0.0, -0.05, 0.6]])


def log_likelihood(c):
    return np.sum(2 * c - np.exp(c)), 2 - np.exp(c)


def proposals(count, steps, angle, variances):
    """For each transition: where it began, the points that it tried, and its report."""
    tried = []
    chain = kernels.Chain(lambda c: tried.append(c) or log_likelihood(c), SD, CENTRE, variances, 0)
    start = CENTRE
    for _ in range(count):
        step = chain.step(steps, angle)
        yield start, tried[-steps:], step
        start = step.position


def test_one_step_is_crank_nicolson_langevin():
    # Cotter, Roberts, Stuart and White (2013), in coordinates where the reference is N(0, I).
    angle, root, noises = 0.9, np.array([0.6, 0.4, 0.9]), []
    delta = 2 * np.tan(angle / 2) ** 2

    def log_target(c):
        return log_likelihood(c)[0] - np.sum((c / SD) ** 2) / 2

    def noise(c, proposal):
        u, v = (c - CENTRE) / root, (proposal - CENTRE) / root
        drift = root * (log_likelihood(c)[1] - c / SD**2) + u
        return ((2 + delta) * v - (2 - delta) * u - 2 * delta * drift) / np.sqrt(8 * delta)

    for start, (end,), step in proposals(1500, 1, angle, root**2):
        there, back = noise(start, end), noise(end, start)
        ratio = log_target(end) - log_target(start) + (there @ there - back @ back) / 2
        assert step.acceptance == pytest.approx(min(1, np.exp(ratio)), abs=1e-11)
        assert step.log_posterior == pytest.approx(log_target(step.position), abs=1e-12)
        noises.append(there)
    assert_allclose(np.mean(noises, axis=0), 0, atol=0.11)
    assert_allclose(np.cov(np.transpose(noises)), np.eye(3), atol=0.15)


def test_several_steps_follow_the_reference_trajectory():
    angle, root = 0.4, np.array([0.6, 0.4, 0.9])

    def at(z):
        c = CENTRE + root * z
        value, gradient = log_likelihood(c)
        return z, np.sum((c / SD) ** 2) / 2 - value, root * (gradient - c / SD**2), c

    for start, tried, step in proposals(20, 4, angle, root**2):
        z, _, force, _ = state = at((start - CENTRE) / root)
        kicked = ((tried[0] - CENTRE) / root - np.cos(angle) * z) / np.sin(angle)
        momentum = kicked - np.tan(angle / 2) * (force + z)
        end, error = reference.trajectory(at, state, momentum, 4, angle)
        assert_allclose(tried[-1], end[3], atol=1e-12)
        assert step.acceptance == pytest.approx(min(1, np.exp(-error)), abs=1e-11)


def test_a_gaussian_with_its_own_covariance_is_always_accepted():
    precision = np.linalg.inv(COVARIANCE)

    def gaussian(c):
        pull = precision @ (c - CENTRE)
        return (c @ (c / SD**2) - (c - CENTRE) @ pull) / 2, c / SD**2 - pull

    chain = kernels.Chain(gaussian, SD, CENTRE, COVARIANCE, rng=0)
    assert min(chain.step(1, 1.5).acceptance for _ in range(100)) > 1 - 1e-5


@pytest.mark.parametrize("wall", [-np.inf, np.inf, np.nan])
def test_a_value_that_is_not_finite_rejects(wall):
    chain = kernels.Chain(lambda c: (0.0 if c[0] > 0 else wall, 0 * c), [1.0], [0.5], rng=0)
    draws = np.array([chain.step(1, 1.2).position[0] for _ in range(4000)])
    assert draws.min() > 0
    assert draws.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.07)


def test_an_exception_reaches_the_caller_and_leaves_the_chain_usable():
    actions = []

    def callback(c):
        return actions.pop()() if actions else log_likelihood(c)

    chain = kernels.Chain(callback, SD, CENTRE, rng=0)
    for action, error, message in [
        (lambda: 1 / 0, ZeroDivisionError, "division"),
        (lambda: 1.0, TypeError, "must return a number and its gradient"),
        (lambda: (1.0, np.ones(4)), ValueError, r"gradient must have shape \(3,\)"),
        (chain.step, RuntimeError, "already in a step"),
    ]:
        actions.append(action)
        with pytest.raises(error, match=message):
            chain.step(3)
    out = np.empty(3)
    assert chain.step(1, 1e-9, out).position is out
    assert_allclose(out, CENTRE, atol=1e-7)


def test_a_seed_fixes_the_draws():
    first, again, other = (kernels.Chain(log_likelihood, SD, rng=seed) for seed in (1, 1, 2))
    position = first.step(2, 0.1).position
    assert_array_equal(again.step(2, 0.1).position, position)
    assert np.all(other.step(2, 0.1).position != position)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sd": [1, 0, 1]}, "sd must"),
        ({"sd": []}, "sd must"),
        ({"centre": [0, 0]}, "centre must have the shape"),
        ({"covariance": np.eye(2)}, "covariance must have shape"),
        ({"covariance": -SD}, "positive variances"),
        ({"covariance": np.triu(COVARIANCE)}, "symmetric"),
        ({"covariance": 2 - np.eye(3)}, "positive definite"),
        ({"log_likelihood": lambda c: (np.nan, c)}, "finite at the centre"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        kernels.Chain(**{"log_likelihood": log_likelihood, "sd": SD} | arguments)
