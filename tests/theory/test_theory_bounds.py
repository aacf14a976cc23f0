"""The split of (16), the link constants, and Lemmas 5.10 and 5.11."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hscale as hs

POINT_MODELS = [hs.DensityModel, hs.PoissonModel]


def test_white_noise_split_is_that_of_section_4_3():
    scale, n, s = hs.WaveletScale(20), 1e7, 0.5
    problem = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, 2), hs.Truth(scale, 1.5)
    split = hs.error_split(*problem, n, s, repeats=200, rng=0)
    k = np.arange(1.0, 2e6)
    gain = n + k**5
    assert split.variance == pytest.approx(np.sum(k / gain), rel=1e-8, abs=0)
    assert split.bias == pytest.approx(np.sum(k**-3 * (k**5 / gain) ** 2), rel=1e-8, abs=0)
    noise = np.sqrt(n * np.sum(k / gain**2))
    assert split.stochastic_lower == split.stochastic_upper == pytest.approx(noise)
    assert split.distance == pytest.approx(np.hypot(split.deterministic, noise), rel=0.01)
    assert split.dominant == "bias"


def test_sampled_split_of_a_flat_intensity_is_that_of_white_noise():
    # With θ₀ = log 4 the Fisher information is 4 times the identity.
    scale = hs.CosineScale(24)
    prior, truth = hs.GaussianPrior(scale, 1.5), np.log(4) * np.eye(24)[0]
    split = hs.error_split(hs.PoissonModel(scale), prior, truth, 1e6, 1, repeats=80, rng=0)
    exact = hs.error_split(hs.WhiteNoiseModel(scale), prior, truth, 4e6, 1, repeats=400, rng=1)
    assert split.deterministic == pytest.approx(exact.deterministic, rel=0.01)
    assert split.distance == pytest.approx(exact.distance, abs=4 * split.standard_error)
    assert split.stochastic_lower == pytest.approx(exact.stochastic_lower, rel=0.07)
    assert split.stochastic_lower < split.stochastic_upper < 1.02 * split.stochastic_lower


def test_sampled_split_of_a_normal_series_prior():
    scale, n = hs.WaveletScale(64), 1e4
    prior = hs.SeriesPrior(scale, 1, stats.norm())
    truth, gain = 3 * prior.weights, n + prior.weights**-2
    split = hs.error_split(hs.WhiteNoiseModel(scale), prior, truth, n, 0, 40, 0, tail=False)
    assert split.variance == pytest.approx(np.sum(1 / gain), rel=0.01)
    assert split.bias == pytest.approx(np.sum((3 / prior.weights / gain) ** 2), rel=0.02)
    for bound in split.stochastic_lower, split.stochastic_upper:
        assert bound == pytest.approx(np.sqrt(np.sum(n / gain**2)), rel=0.07)


def spectrum(model, c):
    matrix = model.fisher(c) @ np.eye(model.scale.size)
    first = int(isinstance(model, hs.DensityModel))
    return np.linalg.eigvalsh(matrix[first:, first:])


@pytest.mark.parametrize(("kind", "size"), [(hs.DensityModel, 3), (hs.PoissonModel, 2)])
def test_least_eigenvalue_matches_a_scan_of_the_ball(kind, size):
    model = kind(hs.CosineScale(size))
    truth = np.array([0, 0.4, -0.3])[:size]
    link = hs.link_constants(model, truth, radius=1.5, p=1)
    angles, steps = np.linspace(0, 2 * np.pi, 360), np.zeros((360, size))
    steps[:, -2:] = 1.5 * np.c_[np.cos(angles), np.sin(angles)] / model.scale.eigenvalues[-2:]
    assert link.lower == pytest.approx(min(spectrum(model, truth + h)[0] for h in steps), rel=1e-3)
    assert link.embedding**2 == pytest.approx(
        (kind is hs.PoissonModel) + 2 * np.sum(model.scale.eigenvalues[1:] ** -2.0)
    )


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from(POINT_MODELS),
    st.sampled_from([hs.FourierScale(7), hs.WaveletScale(20), hs.CosineScale((4, 3))]),
    st.floats(0.01, 2),
    st.integers(0, 100),
)
def test_link_constants_are_in_order(kind, scale, radius, seed):
    model, truth = kind(scale), hs.GaussianPrior(scale, 1, 0.5).sample(rng=seed)
    link = hs.link_constants(model, truth, radius)
    assert 0 < link.paper_lower_bound <= link.lower_bound * (1 + 1e-12)
    assert link.lower_bound < link.lower < spectrum(model, truth)[0]
    assert link.upper == pytest.approx(spectrum(model, truth)[-1])
    assert link.upper < link.upper_bound


def test_flat_intensity_has_one_eigenvalue():
    link = hs.link_constants(hs.PoissonModel(hs.CosineScale(8)), -2 * np.eye(8)[0], 1e-9)
    np.testing.assert_allclose([link.lower, link.upper, link.upper_bound], np.exp(-2))


def test_poincare_constant_is_the_supremum_of_79():
    model = hs.WhiteNoiseModel(hs.WaveletScale(2000))
    kappa = hs.poincare_constant(model, hs.GaussianPrior(model.scale, 1.5), 1e10, q=1, c0=0.25)
    assert kappa == pytest.approx(1 / (2 * np.sqrt(0.25e10)), rel=1e-4)  # max λ² / (n c₀ + λ⁴)


def test_stability_is_sharp_in_white_noise_for_the_worst_direction():
    model = hs.WhiteNoiseModel(hs.WaveletScale(32))
    prior, truth = hs.GaussianPrior(model.scale, 1.5), hs.Truth(model.scale, 2)
    statistic = model.statistic(truth.coefficients + 0.01 * np.eye(32)[9], n=1e4)  # λ⁴ = n
    result = hs.stability(model, prior, truth, statistic, s=1)
    assert result.largest_variance == pytest.approx(result.poincare) == 1 / 200
    np.testing.assert_allclose([result.bound, result.distance_lower, result.distance_upper], 0.05)


@pytest.mark.parametrize("kind", POINT_MODELS)
def test_lemmas_hold_for_points(kind):
    model, n = kind(hs.WaveletScale(32)), 1e7
    prior, truth = hs.GaussianPrior(model.scale, 3), hs.Truth(model.scale, 3, amplitude=3, rng=0)
    statistic = model.simulate_statistic(truth, n, rng=0)
    result = hs.stability(model, prior, truth, statistic, s=1, rng=0)
    assert result.mass == 1
    assert result.distance_lower <= result.distance_upper < result.bound
    assert result.largest_variance < result.poincare

    free = slice(int(kind is hs.DensityModel), None)
    hessian = (n * model.fisher(truth) @ np.eye(32) + np.diag(prior.sd**-2))[free, free]
    weights = model.scale.eigenvalues[free]
    top = np.linalg.eigvalsh(weights * np.linalg.inv(hessian) * weights[:, None])[-1]
    assert result.largest_variance == pytest.approx(top, rel=0.1)
    shift = np.linalg.solve(hessian, n * (statistic.mean - model.mean_map(truth))[free])
    assert result.distance_lower == pytest.approx(np.linalg.norm(weights * shift), rel=0.02)


def test_conditioning_on_a_small_ball():
    # One coefficient and much data: the posteriors are N(0, 1/n) and N(1/√n, 1/n), cut to the ball.
    model, n = hs.PoissonModel(hs.CosineScale(1)), 1e8
    prior, statistic = hs.GaussianPrior(model.scale, 3), model.expected_statistic([1e-4], n)
    result = hs.stability(model, prior, [0.0], statistic, radius=1e-4, draws=40_000, rng=0)
    shifted = stats.truncnorm(-2, 0, loc=1)
    assert result.mass == pytest.approx(stats.norm.cdf(2) - 0.5, abs=0.01)
    assert result.largest_variance * n == pytest.approx(shifted.var(), rel=0.04)
    assert result.distance_lower * 1e4 == pytest.approx(shifted.mean(), abs=0.015)
    p = np.linspace(0, 1, 1001)
    exact = np.sqrt(np.mean((shifted.ppf(p) - stats.truncnorm(-1, 1).ppf(p)) ** 2))
    assert exact < result.distance_upper * 1e4
    with pytest.raises(ValueError, match="too few draws"):
        hs.stability(model, prior, [0.0], statistic, radius=1e-9, rng=0)


def test_orders_outside_the_lemmas_are_refused():
    model = hs.PoissonModel(hs.CosineScale(4))
    prior = hs.GaussianPrior(model.scale, 2)
    with pytest.raises(ValueError, match="q must lie"):
        hs.poincare_constant(model, prior, 100, q=2.6)
    with pytest.raises(ValueError, match="p must exceed"):
        hs.link_constants(model, np.zeros(4), 1, p=0.5)
    with pytest.raises(ValueError, match="theorem's range"):
        hs.error_split(model, prior, np.zeros(4), 100, s=2)


@pytest.mark.parametrize("kind", POINT_MODELS)
def test_top_eigenvalue_on_fine_wavelets_is_just_below_the_supremum(kind):
    model = kind(hs.WaveletScale(128))
    link = hs.link_constants(model, hs.Truth(model.scale, 3, rng=0), radius=0.01)
    assert 0.99 * link.upper_bound < link.upper < link.upper_bound
