"""The theorem's exponents, and studies that measure them."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hscale as hs

MODELS = [hs.DensityModel, hs.PoissonModel, hs.WhiteNoiseModel]


def problem(kind, scale, alpha=3, beta=3):
    return kind(scale), hs.GaussianPrior(scale, alpha), hs.Truth(scale, beta, rng=0)


def test_known_rates():
    assert hs.contraction_rate(3, 3, 0, 1) == pytest.approx(3 / 7)
    assert hs.contraction_rate(4, 3, 1, 2) == pytest.approx(2 / 10)
    assert hs.contraction_rate(2, np.inf, 0.5, 3) == pytest.approx(1.5 / 7)
    assert hs.single_geometry_rate(3, 2, 1) == pytest.approx(-0.5 / 7)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.floats(1, 9), st.floats(1, 9), st.floats(0, 0.99), st.integers(1, 3))
def test_no_prior_beats_the_matching_one(alpha, beta, s, d):
    assert 0 < hs.contraction_rate(alpha, beta, s, d) <= (beta - s) / (2 * beta + d) + 1e-15


@pytest.mark.parametrize(
    ("shape", "alpha", "beta", "failing"),
    [
        (4, 3, 3, []),
        (4, 2.5, 9, ["(29)"]),
        (4, 4.7, 4, []),
        (4, 4.75, 4, ["(30)"]),
        ((4, 4), 5.5, 5.5, []),
        ((4, 4), 6, 5, ["(29)", "(30)"]),
    ],
)
def test_conditions(shape, alpha, beta, failing):
    scale = hs.CosineScale(shape)
    conditions = hs.contraction_conditions(hs.PoissonModel(scale), alpha, beta)
    assert [failure.split()[1] for failure in conditions.failures] == failing
    assert bool(conditions) == (not failing)
    assert hs.contraction_conditions(hs.WhiteNoiseModel(scale), alpha, beta)


@pytest.mark.parametrize("kind", MODELS)
def test_slopes_in_one_dimension(kind):
    scale = hs.WaveletScale(128, moments=9)
    study = hs.contraction_study(*problem(kind, scale), [1e6, 1e9, 1e12], (0, 1, 2), 12, rng=0)
    np.testing.assert_allclose(study.slopes, [-3 / 7, -2 / 7, -1 / 7], atol=0.02)
    assert (study.distances < study.terms("deterministic") + study.terms("stochastic_upper")).all()
    assert not study.notes


@pytest.mark.parametrize("kind", MODELS)
def test_slopes_in_two_dimensions_from_plain_coefficients(kind):
    model, prior, truth = problem(kind, hs.WaveletScale((16, 16)), 5.5, 5.5)
    study = hs.contraction_study(model, prior, truth.coefficients, [1e6, 1e12], repeats=6, rng=0)
    np.testing.assert_allclose(study.slopes, [-5.5 / 13, -4.5 / 13], atol=0.03)


def test_slopes_of_a_laplace_prior():
    scale = hs.WaveletScale(256, periodic=True)
    prior = hs.SeriesPrior(scale, 1.5, stats.laplace())
    sizes = 16.0 ** np.array([4, 7])  # three whole levels apart
    model, truth = hs.WhiteNoiseModel(scale), hs.Truth(scale, 1.5)
    study = hs.contraction_study(model, prior, truth, sizes, repeats=5, rng=0, draws=40)
    np.testing.assert_allclose(study.slopes, [-1.5 / 4, -0.5 / 4], atol=0.02)


def test_standard_errors_match_the_spread_over_seeds():
    setting = problem(hs.WhiteNoiseModel, hs.WaveletScale(32))
    studies = [
        hs.contraction_study(*setting, [1e4, 1e5, 1e8], 0, 8, seed, tail=False)
        for seed in range(80)
    ]
    stated = np.mean([study.standard_errors for study in studies])
    assert np.std([study.slopes for study in studies]) == pytest.approx(stated, rel=0.25)


def test_a_small_scale_is_reported_and_its_tail_restores_the_slope():
    setting = problem(hs.WhiteNoiseModel, hs.WaveletScale(6))
    for tail, slope in [(True, -2 / 7), (False, -1 / 2)]:
        with pytest.warns(UserWarning, match="too small from n = 1e"):
            study = hs.contraction_study(*setting, [1e8, 1e12], 1, 100, rng=0, tail=tail)
        assert study.slopes[0] == pytest.approx(slope, abs=0.015)


def test_notes_say_when_the_theorem_does_not_apply_yet():
    setting = problem(hs.DensityModel, hs.FourierScale(33), alpha=3, beta=2)
    table = str(hs.contraction_study(*setting, np.logspace(3, 4, 3), repeats=1, rng=0, draws=8))
    for note in "condition (29) fails", "oversmooths", "not yet asymptotic":
        assert note in table


def assert_same_on(executor):
    scale = hs.CosineScale(16)
    series = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 3, stats.t(5)), hs.Truth(scale, 3)
    for setting in problem(hs.PoissonModel, scale), series:
        alone, shared = (
            hs.contraction_study(*setting, [1e4, 1e6], repeats=3, rng=5, draws=20, executor=on)
            for on in (None, executor)
        )
        assert shared.splits == alone.splits


def test_threads_and_processes_give_the_same_results():
    with ThreadPoolExecutor(2) as executor:
        assert_same_on(executor)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert_same_on(executor)


def test_plot_shows_the_distances_and_the_theorem():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    setting = problem(hs.WhiteNoiseModel, hs.WaveletScale(64))
    study = hs.contraction_study(*setting, [1e8, 1e6], orders=[1], rng=0)
    points, line = study.plot(figure.subplots()).lines
    np.testing.assert_allclose(np.array(points.get_ydata(), float), study.distances[:, 0])
    run, rise = np.diff(np.log(line.get_data()))
    assert rise / run == pytest.approx(-2 / 7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"orders": (0, 3)}, "orders must lie in the theorem's range"),
        ({"orders": ()}, "orders is empty"),
        ({"beta": 1, "orders": 1}, "min\\(alpha, beta\\) = 1"),
        ({"sizes": [100, 100]}, "two different sizes"),
        ({"sizes": [0, 100]}, "positive sample sizes"),
        ({"sizes": [100, 1e17]}, "rounding in the log-likelihood"),
        ({"truth": np.zeros(5)}, "truth must have the scale's shape"),
        ({"truth": hs.Truth(hs.FourierScale(8), 3)}, "truth is on another scale"),
        ({"prior": lambda n: hs.SeriesPrior(hs.CosineScale(9), 3)}, "prior is on another scale"),
        ({"repeats": 10**12}, "repeats=1000000000000 would take"),
        ({"executor": 4}, "executor must be"),
    ],
)
def test_bad_input_is_refused(change, message):
    model, prior, _ = problem(hs.PoissonModel, hs.CosineScale(8))
    arguments = {"model": model, "prior": prior, "truth": np.zeros(8), "sizes": [100, 1000]}
    with pytest.raises((TypeError, ValueError), match=message):
        hs.contraction_study(**arguments | change)


def test_rounding_at_the_largest_sizes_is_not_taken_for_quadrature_error():
    setting = problem(hs.DensityModel, hs.WaveletScale(256, moments=9))
    study = hs.contraction_study(*setting, [1e11, 1e14], repeats=4, rng=0)
    np.testing.assert_allclose(study.slopes, [-3 / 7, -2 / 7], atol=0.02)
