"""Wasserstein distances with their tails, and divergences, against sums and quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import hscale as hs


def prior_distance(prior, truth, s):
    """W₂² with next to no data, which is the prior's mean of ‖θ − θ₀‖²_s."""
    model = hs.WhiteNoiseModel(prior.scale)
    posterior = hs.laplace(model, prior, model.statistic(np.zeros(prior.scale.shape), 1e-30))
    return hs.wasserstein(posterior, truth, s) ** 2


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 5000), st.floats(0.5, 12), st.floats(0.01, 3), st.floats(0.01, 3))
def test_wavelet_tails_are_zeta_functions(size, alpha, gap, extra):
    scale, s = hs.WaveletScale(size), alpha - gap
    truth = hs.Truth(scale, alpha + extra, amplitude=2, rng=0)
    exact = special.zeta(1 + 2 * gap) + 4 * special.zeta(1 + 2 * (gap + extra))
    assert prior_distance(hs.GaussianPrior(scale, alpha), truth, s) == pytest.approx(exact)


@pytest.mark.parametrize("shape", [(1,), (6,), (1, 1), (7, 4), (2, 3, 2)])
@pytest.mark.parametrize("kind", [hs.CosineScale, hs.FourierScale])
@pytest.mark.parametrize("gap", [0.05, 1])
def test_harmonic_tails_match_the_heat_trace(kind, shape, gap):
    # Σ λ^(−2p) = ∫ t^(p − 1) e^(−t) trace(t)^d dt / Γ(p), with the trace of one axis' heat kernel.
    d, k, period = len(shape), np.arange(-30, 31), 2 if kind is hs.CosineScale else 1
    p = gap + d / 2

    def integrand(log_t):
        t = np.exp(log_t)
        if t > 0.1:
            trace = np.exp(-t * (2 * np.pi * k / period) ** 2).sum() * t**0.5
        else:  # Poisson's summation formula
            trace = period / np.sqrt(4 * np.pi) * np.exp(-((period * k) ** 2) / (4 * t)).sum()
        return t**gap * np.exp(-t) * (trace if period == 1 else (trace + t**0.5) / 2) ** d

    exact = integrate.quad(integrand, -400, 5, points=[-50, -10, 0])[0] / special.gamma(p)
    found = prior_distance(hs.GaussianPrior(kind(shape), 2), np.zeros(shape), 2 - gap)
    assert found == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize(
    ("small", "large", "length"),
    [
        (hs.CosineScale((4, 6)), hs.CosineScale((300, 300)), (0.3, 0.1)),
        (hs.FourierScale(4), hs.FourierScale(5000), 0.1),
        (hs.WaveletScale((16, 16)), hs.WaveletScale((128, 128)), 1),
    ],
)
def test_split_does_not_depend_on_the_truncation(small, large, length):
    a, b = (
        hs.error_split(
            hs.WhiteNoiseModel(scale),
            hs.GaussianPrior(scale, 2, amplitude=0.5, length=length),
            hs.Truth(scale, 2.5),
            1e9,
            s=0.5,
            repeats=2,
            rng=0,
        )
        for scale in (small, large)
    )
    tolerance = 0.01 if isinstance(small, hs.WaveletScale) else 1e-6  # ties share their ranks
    for name in "variance", "bias", "stochastic_upper":
        assert getattr(a, name) == pytest.approx(getattr(b, name), rel=tolerance, abs=0)
    assert a.tail_share > 0.5 > b.tail_share


def test_series_prior_tail_is_a_geometric_series():
    scale = hs.WaveletScale(32)
    model, prior = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 0.3, stats.uniform(0, 3))
    posterior = hs.sample(model, prior, model.statistic(np.zeros(32), 1e-9), draws=5, rng=0)
    whole, head = (hs.wasserstein(posterior, np.zeros(32), tail=tail) for tail in (True, False))
    assert whole**2 - head**2 == pytest.approx(3 * 32**-0.6 / (1 - 2**-0.6), rel=1e-4)


def test_distance_is_the_root_mean_square_over_draws():
    model = hs.DensityModel(hs.CosineScale(12))
    prior, truth = hs.GaussianPrior(model.scale, 1), hs.Truth(model.scale, 1)
    posterior = hs.sample(model, prior, model.simulate_statistic(truth, 500, 0), 50, 2, 1, rng=0)
    errors = (posterior.pooled - truth.coefficients)[:, 1:] * model.scale.eigenvalues[1:] ** 1.5
    expected = np.sqrt((errors**2).sum(axis=1).mean())
    assert hs.wasserstein(posterior, truth, 1.5, tail=False) == pytest.approx(expected)
    with pytest.raises(ValueError, match="s must be below"):
        hs.wasserstein(posterior, truth, 1.5)


def target(model, c, x):
    """The density, intensity or signal on a fine grid."""
    theta = model.scale.evaluate(c, x)
    if isinstance(model, hs.WhiteNoiseModel):
        return theta
    mass = integrate.simpson(np.exp(theta), x=x) if isinstance(model, hs.DensityModel) else 1
    return np.exp(theta) / mass


@pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel, hs.WhiteNoiseModel])
@pytest.mark.parametrize("scale", [hs.CosineScale(9), hs.FourierScale(6), hs.WaveletScale(32, 10)])
def test_divergences_match_finite_differences(kind, scale):
    model, x = kind(scale), np.linspace(0, 1, 2**14 + 1)
    c, c0 = hs.GaussianPrior(scale, 2, length=0.3).sample(2, rng=0) / 2
    f, f0 = target(model, c, x), target(model, c0, x)
    difference = f - f0
    for order in range(3):
        expected = np.sqrt(integrate.simpson(difference**2, x=x))
        found = hs.derivative_error(model, [c, c0], c0, order)
        np.testing.assert_allclose(found, [expected, 0], rtol=1e-3, atol=1e-9)
        difference = np.gradient(difference, x, edge_order=2)

    score = np.gradient(scale.evaluate(c - c0, x), x, edge_order=2)
    weight = 1 if kind is hs.WhiteNoiseModel else f0
    fisher = integrate.simpson(score**2 * weight, x=x)
    assert hs.fisher_divergence(model, c, c0) == pytest.approx(fisher, rel=1e-4)

    if kind is hs.WhiteNoiseModel:
        square = 2 - 2 * np.exp(-integrate.simpson((f - f0) ** 2, x=x) / 8)
    else:
        square = integrate.simpson((np.sqrt(f) - np.sqrt(f0)) ** 2, x=x)
        square = square if kind is hs.DensityModel else 2 - 2 * np.exp(-square / 2)
    assert hs.hellinger(model, c, c0) ** 2 == pytest.approx(square, rel=1e-6)


def test_mixed_derivative_of_an_intensity():
    model, x = hs.PoissonModel(hs.CosineScale((3, 4))), np.linspace(0, 1, 401)
    c = np.random.default_rng(0).normal(size=(3, 4)) / 5
    rate = np.exp(model.scale.evaluate(c, np.dstack(np.meshgrid(x, x, indexing="ij"))))
    for axis in 0, 0, 1:
        rate = np.gradient(rate, x, axis=axis, edge_order=2)
    expected = np.sqrt(integrate.simpson(integrate.simpson(rate**2, x=x), x=x))
    assert hs.derivative_error(model, c, 0 * c, (2, 1)) == pytest.approx(expected, rel=3e-3)


def test_fisher_divergence_contracts_at_the_square_of_the_h1_rate():
    scale = hs.WaveletScale(128, moments=9)
    model, prior, truth = hs.DensityModel(scale), hs.GaussianPrior(scale, 3), hs.Truth(scale, 3)
    means = []
    for n in 1e9, 1e13:
        pooled = [
            hs.laplace(model, prior, model.simulate_statistic(truth, n, seed)).sample(8, rng=seed)
            for seed in range(10, 20)
        ]
        means.append(hs.fisher_divergence(model, [p.pooled for p in pooled], truth).mean())
    slope = np.log(means[1] / means[0]) / np.log(1e4)
    assert slope == pytest.approx(-2 * hs.contraction_rate(3, 3, 1, 1), abs=0.08)


def test_overflow_is_an_error():
    with pytest.raises(OverflowError, match="too large"):
        hs.derivative_error(hs.PoissonModel(hs.CosineScale(2)), [900, 0], [0, 0])
