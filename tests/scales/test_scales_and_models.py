"""Scales, the Gaussian prior and the three models against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import hscale as hs

LINE, SQUARE = hs.CosineScale(4), hs.CosineScale((3, 3))


def test_eigenvalues():
    k, m = np.indices((3, 4))
    assert_allclose(hs.CosineScale((3, 4)).eigenvalues ** 2, 1 + np.pi**2 * (k**2 + m**2))
    assert_allclose(hs.FourierScale(4).eigenvalues ** 2, 1 + (2 * np.pi * np.r_[0, 1, 1, 2]) ** 2)
    assert_array_equal(hs.WaveletScale(20).eigenvalues, np.arange(1, 21))
    assert_allclose(hs.WaveletScale((2, 2)).eigenvalues ** 2, [[1, 2.5], [2.5, 4]])


@pytest.mark.parametrize(
    "scale",
    [hs.CosineScale(20), hs.FourierScale(20), hs.WaveletScale(40), hs.WaveletScale(40, 8, True)],
)
def test_bases_are_orthonormal_and_start_with_the_constant(scale):
    nodes, weights = np.polynomial.legendre.leggauss(8)
    x = (np.arange(1024)[:, None] + (nodes + 1) / 2).ravel() / 1024
    values = scale.evaluate(np.eye(scale.size), x)
    assert_allclose(values[0], 1, atol=1e-12)
    assert_allclose(
        values * np.tile(weights, 1024) / 2048 @ values.T, np.eye(scale.size), atol=1e-9
    )


def test_values_and_derivatives(rng):
    x, y = (points := rng.random((9, 2))).T
    c = np.zeros((4, 5))
    c[1, 4] = 0.5
    a, b = np.pi, 4 * np.pi
    expected = a * b**2 * np.sin(a * x) * np.cos(b * y)
    assert_allclose(hs.CosineScale((4, 5)).evaluate(c, points, (1, 2)), expected, atol=1e-10)
    expected = np.cos(2 * a * x) * np.sin(b * y)
    assert_allclose(
        hs.FourierScale((4, 5)).evaluate(c, points + np.array([3, -1])), expected, atol=1e-13
    )
    assert np.ndim(LINE.evaluate(np.ones(4), 0.3)) == 0


def test_projections():
    k = np.arange(1, 30)
    expected = np.r_[0.5, 2**0.5 * ((-1.0) ** k - 1) / (np.pi * k) ** 2]
    assert_allclose(hs.CosineScale(30).project(lambda x: x), expected, atol=1e-13)
    c = hs.FourierScale(9).project(lambda x: np.exp(np.cos(2 * np.pi * x)))
    assert_allclose(c[1::2], 2**0.5 * special.iv([1, 2, 3, 4], 1), atol=1e-13)
    assert_allclose(c[2::2], 0, atol=1e-13)


def test_the_first_order_norm_adds_the_derivative(rng):
    c, x = rng.normal(size=4), (np.arange(64) + 0.5) / 64
    expected = np.mean(LINE.evaluate(c, x) ** 2 + LINE.evaluate(c, x, 1) ** 2) ** 0.5
    assert_allclose(LINE.norm([c, 1e200 * c], 1), [expected, 1e200 * expected])


def test_gaussian_prior():
    assert_allclose(hs.GaussianPrior(SQUARE, 1.5).sd, SQUARE.eigenvalues**-2.5)
    k, m = np.pi * np.indices((3, 3))
    prior = hs.GaussianPrior(SQUARE, 2, amplitude=3, length=(0.1, 0.4))
    assert_allclose(prior.sd, 3 * (1 + (0.1 * k) ** 2 + (0.4 * m) ** 2) ** -1.5)
    assert_allclose(prior.sample(20000, rng=0).std(axis=0), prior.sd, rtol=0.025)


def test_point_models_against_bessel_functions():
    a, b = 3.0, 0.4  # θ = b + a cos(πx)
    c, bessel = np.array([b, a / 2**0.5, 0, 0]), special.iv(np.arange(7), a)
    k, gains = np.arange(4), np.array([1, 2**0.5, 2**0.5, 2**0.5])
    first = gains * bessel[:4]
    second = np.outer(gains, gains) * (bessel[k[:, None] + k] + bessel[abs(k[:, None] - k)]) / 2
    poisson, density = hs.PoissonModel(LINE), hs.DensityModel(LINE)
    assert_allclose(poisson.log_partition(c), np.exp(b) * bessel[0] - 1, rtol=1e-12)
    assert_allclose(poisson.mean_map(c), np.exp(b) * first, rtol=1e-12)
    assert_allclose(poisson.fisher(c) @ np.eye(4), np.exp(b) * second, rtol=1e-11)
    mean = first / bessel[0]
    assert_allclose(density.log_partition(c), b + np.log(bessel[0]), rtol=1e-12)
    assert_allclose(density.mean_map(c), mean, rtol=1e-12)
    expected = second / bessel[0] - np.outer(mean, mean)
    assert_allclose(density.fisher(c) @ np.eye(4), expected, atol=1e-12)
    assert_allclose(density.kl(c, 0 * c), np.log(bessel[0]), rtol=1e-12)
    assert_allclose(density.kl(0 * c, c), a * bessel[1] / bessel[0] - np.log(bessel[0]), rtol=1e-12)
    assert_allclose(poisson.kl(c, 0 * c), np.exp(b) * bessel[0] - 1 - b, rtol=1e-12)


def test_white_noise_model(rng):
    model, (c, c0) = hs.WhiteNoiseModel(SQUARE), rng.normal(size=(2, 3, 3))
    assert_allclose(model.log_partition(c), np.sum(c**2) / 2)
    assert_allclose(model.kl(c, c0), np.sum((c - c0) ** 2) / 2)
    assert_array_equal(model.mean_map(c), c)
    assert_allclose((model.statistic(c, 1) + model.statistic(c0, 3)).mean, (c + 3 * c0) / 4)
    assert np.std([model.simulate(c, 25, rng) - c for _ in range(500)]) == pytest.approx(0.2, 0.05)


def test_statistics_add(rng):
    model, points = hs.PoissonModel(SQUARE), rng.random((50, 2))
    pooled = sum(model.statistic(part, 1.5) for part in (points[:20], points[20:], points[:0]))
    assert pooled.n == 4.5
    assert_allclose(pooled.sums, model.statistic(points).sums, atol=1e-6)


def test_simulated_points_follow_the_model():
    scale, c = hs.WaveletScale(2), [0.5, 3 / 12**0.5]  # θ = 3x − 1
    points = hs.PoissonModel(scale).simulate(c, 2000, rng=0)
    count = 2000 * np.expm1(3) / (3 * np.e)
    assert abs(len(points) - count) < 4 * count**0.5
    assert stats.kstest(points, lambda x: np.expm1(3 * x) / np.expm1(3)).pvalue > 1e-3
    assert hs.DensityModel(scale).simulate(c, 17, rng=0).shape == (17,)


DENSITY, POISSON = hs.DensityModel(LINE), hs.PoissonModel(LINE)
PROBLEM = DENSITY, hs.GaussianPrior(LINE, 1), DENSITY.statistic([0.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hs.CosineScale(0), "shape must be an integer of at least 1"),
        (lambda: hs.FourierScale((2, 2, 2, 2)), "shape must have 1 to 3 axes"),
        (lambda: hs.CosineScale((10**6,) * 3), "memory"),
        (lambda: hs.WaveletScale(16, moments=1), "moments must be"),
        (lambda: LINE.evaluate(np.ones(5), 0.5), "c must have the scale's shape"),
        (lambda: LINE.evaluate(np.ones(4), 1.5), "x must lie in the unit cube"),
        (lambda: SQUARE.evaluate(np.ones((3, 3)), [0.5, 0.5], 1), "derivative must give one order"),
        (lambda: LINE.project(lambda x: x[:2]), "function must return one value for each"),
        (lambda: hs.GaussianPrior(LINE, alpha=0), "alpha must be positive"),
        (lambda: hs.GaussianPrior(LINE, 1, length=(1, 2)), "length must be"),
        (lambda: hs.GaussianPrior(4, 1), "scale must be a scale"),
        (lambda: DENSITY.statistic([]), "points is empty"),
        (lambda: DENSITY.statistic([0.1, np.nan]), "points must be finite"),
        (lambda: DENSITY.statistic(["a"]), "points must hold real numbers"),
        (lambda: hs.DensityModel(SQUARE).statistic([0.1, 0.2, 0.3]), r"shape \(n, 2\)"),
        (lambda: POISSON.statistic([0.5], exposure=0), "exposure must be positive"),
        (lambda: POISSON.statistic([0.5]) + PROBLEM[2], "another model"),
        (
            lambda: hs.sample(*PROBLEM[:2], hs.DensityModel(SQUARE).statistic([[0, 0]])),
            "another scale",
        ),
        (lambda: hs.sample(*PROBLEM, draws=10**13), "draws=.* memory"),
        (lambda: hs.sample(*PROBLEM, preconditioner="none"), "preconditioner must be"),
        (lambda: hs.sample(*PROBLEM, rng="seed"), "rng must be"),
        (lambda: hs.LogPosterior(*PROBLEM)(np.ones(3)), r"u must have shape \(4,\)"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("periodic", [False, True])
def test_the_fisher_information_of_orthonormal_wavelets_is_the_identity(periodic):
    model = hs.PoissonModel(hs.WaveletScale(64, periodic=periodic))
    np.testing.assert_allclose(model.fisher(np.zeros(64)) @ np.eye(64), np.eye(64), atol=1e-4)


def test_arviz_gets_no_constant_from_a_density():
    model = hs.DensityModel(hs.CosineScale(4))
    problem = model, hs.GaussianPrior(model.scale, alpha=1), model.statistic([0.1, 0.3])
    exported = hs.sample(*problem, draws=50, rng=0).to_arviz().posterior["coefficients"].values
    assert exported.std(axis=(0, 1)).min() > 0
    np.testing.assert_allclose(model.log_partition(exported), 0, atol=1e-10)
