"""The goodness-of-fit test, the distance from white noise, and coverage studies."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import hscale as hs
from hscale.theory.white_noise import chi_square_tail


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 5000), st.floats(-30, -1e-6))
def test_chi_square_tail_with_one_weight(count, log_p):
    x = stats.chi2(count).isf(np.exp(log_p))
    tail = chi_square_tail(np.array([0.3]), np.array([count]), 0.3 * x)
    assert tail == pytest.approx(np.exp(log_p), rel=1e-8, abs=0)


@pytest.mark.parametrize("x", [0.01, 2, 5, 400])
def test_chi_square_tail_of_a_sum_of_exponentials(x):
    exact = (4 * np.exp(-x / 4) - np.exp(-x)) / 3
    tail = chi_square_tail(np.array([2, 0.5]), np.array([2, 2]), x)
    assert tail == pytest.approx(exact, rel=1e-8, abs=0)


def test_goodness_of_fit_has_its_size_and_some_power():
    model, rng = hs.WhiteNoiseModel(hs.WaveletScale(128)), np.random.default_rng(0)
    null = hs.Truth(model.scale, 1).coefficients
    tests = [hs.goodness_of_fit(model.simulate_statistic(null, 50, rng), null) for _ in range(200)]
    assert stats.kstest([test.pvalue for test in tests], "uniform").pvalue > 0.01
    assert all(test.rejected == (test.pvalue < 0.05) for test in tests)
    noise = hs.log_sobolev_norm(model.scale, rng.normal(size=(20_000, 128)), -0.5)
    assert tests[0].critical_value == pytest.approx(np.quantile(noise, 0.95), rel=0.005)
    assert hs.goodness_of_fit(model.simulate_statistic(1.1 * null, 1e4, rng), null).rejected
    assert hs.goodness_of_fit(model.statistic(null, 50), null).pvalue == 1


def test_distance_from_white_noise_of_a_truncated_normal():
    model = hs.WhiteNoiseModel(hs.CosineScale(1))
    prior = hs.SeriesPrior(model.scale, 0.5, stats.uniform(-1, 2))  # on [−1/2, 1/2]
    posterior = hs.sample(model, prior, model.statistic([0.25], n=16), draws=20_000, rng=0)
    law = stats.truncnorm(-3, 1)
    square = integrate.quad(lambda p: (law.ppf(p) - stats.norm.ppf(p)) ** 2, 0, 1, epsabs=1e-5)[0]
    assert hs.white_noise_distance(posterior) == pytest.approx(
        np.sqrt(square / 2) / np.log(2), rel=0.02
    )


def test_distance_from_white_noise_agrees_with_draws_and_falls():
    model = hs.WhiteNoiseModel(hs.WaveletScale(64))
    prior, exact = hs.GaussianPrior(model.scale, 1), []
    for n in 1e2, 1e4, 1e8:
        posterior = hs.laplace(model, prior, model.simulate_statistic(prior.sd, n, rng=0))
        exact.append(hs.white_noise_distance(posterior))
        drawn = hs.white_noise_distance(posterior.sample(10_000, rng=1))
        assert drawn == pytest.approx(exact[-1], abs=0.02)
        shrinkage = 1 / (1 + n * prior.sd**2)
        gaps = np.hypot(
            np.sqrt(n) * shrinkage * posterior.statistic.mean, 1 - (1 - shrinkage) ** 0.5
        )
        assert exact[-1] == pytest.approx(hs.log_sobolev_norm(model.scale, gaps, -0.5))
    assert exact[0] > exact[1] > exact[2]


@pytest.mark.parametrize("law", [None, stats.uniform(-1, 2), stats.laplace()])
def test_sets_cover_at_large_n(law):
    scale = hs.FourierScale(17)
    prior = hs.GaussianPrior(scale, 1) if law is None else hs.SeriesPrior(scale, 1, law)
    model, truth = hs.WhiteNoiseModel(scale), prior.sd / 2
    study = hs.coverage_study(model, prior, truth, [1e8], 400, rng=0, level=0.8, draws=60)
    assert ("Hölder" in study.coverage) == (getattr(prior, "bound", np.inf) == 1)
    for shares in study.coverage.values():
        assert shares[0] == pytest.approx(0.8, abs=3 * study.standard_error)
    efficient = 2 * stats.norm.ppf(0.9) * 2 * np.linalg.norm(truth) / 1e4
    assert study.widths["∫f²"][0] == pytest.approx(efficient, rel=0.05)
    assert not study.notes


def test_sets_miss_a_truth_outside_the_prior_and_the_study_says_why():
    scale = hs.WaveletScale(16)
    model, prior = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 1, stats.uniform(-1, 2))
    study = hs.coverage_study(model, prior, 2 * prior.weights, [1e6], 10, rng=0, draws=50)
    assert all(shares[0] == 0 for shares in study.coverage.values())
    assert "not inside the prior's support" in study.table()


def test_study_is_the_same_on_threads_and_plots():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    scale = hs.FourierScale(9)
    problem = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 1, stats.t(5)), hs.Truth(scale, 1)
    options = {"repeats": 6, "rng": 1, "draws": 50, "functionals": {"mean": np.eye(9)[0]}}
    alone = hs.coverage_study(*problem, [1e6, 1e8], **options)
    with ThreadPoolExecutor(2) as executor:
        shared = hs.coverage_study(*problem, [1e6, 1e8], **options, executor=executor)
    np.testing.assert_equal(vars(shared), vars(alone))
    assert alone.widths["f∗f"][0] / alone.widths["f∗f"][1] == pytest.approx(10, rel=0.2)
    lines = {line.get_label(): line for line in alone.plot(figure.subplots()).lines}
    np.testing.assert_allclose(lines["mean"].get_ydata(), 100 * alone.coverage["mean"])


def test_other_models_are_refused():
    model = hs.PoissonModel(hs.CosineScale(4))
    prior, statistic = hs.GaussianPrior(model.scale, 1), model.statistic([0.5])
    with pytest.raises(ValueError, match="another model"):
        hs.goodness_of_fit(statistic, np.zeros(4))
    with pytest.raises(ValueError, match="of a WhiteNoiseModel"):
        hs.white_noise_distance(hs.laplace(model, prior, statistic))
