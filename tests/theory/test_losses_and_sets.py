"""Losses, rivals, credible sets and foreign draws, and the known results in small."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import hscale as hs

EXAMPLES = Path(__file__).parents[2] / "examples/known_results"
SIZES = [1e6, 1e9, 1e12]


def values(study, method, loss):
    return study.curves[method, loss].values


@pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel, hs.WhiteNoiseModel])
def test_built_in_losses_match_the_public_functions_and_their_theorems(kind):
    model = kind(scale := hs.WaveletScale(64, moments=9))
    x = np.linspace(0, 1, 2001)

    def theta(c):
        return scale.evaluate(c, x) - (model.log_partition(c) if kind is hs.DensityModel else 0)

    own = {
        "my sup": lambda c, c0: np.abs(theta(c) - theta(c0)).max(),
        "my hellinger": lambda c, c0: hs.hellinger(model, c, c0),
        "my kl": model.kl,
        "my H_-1": lambda c, c0: scale.norm(c - c0, -1),
    }
    problem = model, hs.GaussianPrior(scale, 3), hs.Truth(scale, 3, rng=0)
    options = {"rng": 0, "draws": 8, "tail": False, "estimators": {"mean": "mean"}}
    losses = own | {name: name for name in ("sup", "hellinger", "kl")}
    study = hs.contraction_study(*problem, [1e4, 1e6], -1, 1, losses=losses, **options)
    for method in "posterior", "mean":
        for name in "sup", "hellinger", "kl":
            assert_allclose(values(study, method, name), values(study, method, f"my {name}"), 2e-3)
    assert_allclose(values(study, "mean", "H_-1"), values(study, "mean", "my H_-1"))

    study = hs.contraction_study(
        *problem, SIZES[::2], -1, 8, 0, losses=["hellinger", "kl"], draws=16
    )
    curves = study.curves.values()
    assert_allclose([curve.theory for curve in curves], [-1 / 2, -3 / 7, -6 / 7])
    assert_allclose([curve.slope for curve in curves], [-1 / 2, -3 / 7, -6 / 7], atol=0.04)


def test_losses_see_all_of_a_truth_that_is_a_function():
    model = hs.DensityModel(scale := hs.CosineScale(16))
    truth, flat = hs.Truth.from_function(scale, "step"), {"flat": lambda statistic: np.zeros(16)}
    problem = model, hs.GaussianPrior(scale, 3), truth, [10, 100]
    study = hs.contraction_study(
        *problem, repeats=1, rng=0, draws=8, losses=["sup", "kl"], estimators=flat
    )
    log_mass = np.log(0.4 + 0.6 * np.e)
    assert_allclose(values(study, "flat", "sup"), log_mass, 1e-4)
    assert_allclose(values(study, "flat", "kl"), 0.6 * np.e / np.exp(log_mass) - log_mass, 1e-3)
    assert_allclose(values(study, "flat", "H_0"), np.sqrt(0.4 * 0.6), 1e-5)
    mean = integrate.quad(
        lambda x: np.sqrt(2) * np.cos(15 * np.pi * x) * np.exp((x > 0.4) - log_mass),
        0,
        1,
        points=[0.4],
    )
    assert model.simulate_statistic(truth, 1e13, rng=0).mean[15] == pytest.approx(mean[0], abs=1e-4)


def test_a_loss_that_cannot_see_a_large_tail_says_so():
    scale = hs.CosineScale(16)
    problem = (
        hs.WhiteNoiseModel(scale),
        hs.GaussianPrior(scale, 4),
        hs.Truth.from_function(scale, "step"),
    )
    with pytest.warns(UserWarning, match="beyond the scale, unseen by mine"):
        hs.contraction_study(*problem, [1e8, 1e12], repeats=1, losses={"mine": np.vdot}, draws=8)


def test_rivals_get_the_same_data_and_a_prior_may_depend_on_n():
    model, seen = hs.WhiteNoiseModel(scale := hs.WaveletScale(256)), []

    def prior(n):  # rescaled from regularity 2 to suit smoothness 1
        return hs.GaussianPrior(scale, 2, amplitude=n ** (1 / 3))

    def rival(statistic):
        seen.append(statistic.n)
        return hs.laplace(model, prior(statistic.n), statistic).mean

    options = {"estimators": {"rival": rival, "mean": "mean"}, "theory": {"H_0": -1 / 3}}
    study = hs.contraction_study(model, prior, hs.Truth(scale, 1), [1e3, 1e6], rng=0, **options)
    assert_allclose(values(study, "rival", "H_0"), values(study, "mean", "H_0"))
    assert len(seen) == 40
    assert study.slopes == pytest.approx(study.theory, abs=0.02)


def test_local_slopes_show_that_n_is_not_yet_large():
    scale = hs.FourierScale(129)
    problem = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, 3), hs.Truth(scale, 3, 3)
    study = hs.contraction_study(*problem, np.logspace(0, 16, 5), 0, 100, rng=0)
    assert_allclose(study.local_slopes, np.diff(np.log(study.distances), axis=0) / np.log(1e4))
    assert study.local_slopes[-1, 0] == pytest.approx(-3 / 7, abs=0.02)
    assert "n may not yet be large enough" in study.table()


def test_a_heavy_tail_beyond_the_scale_is_near_what_a_larger_scale_draws():
    def distances(size):
        model = hs.WhiteNoiseModel(scale := hs.WaveletScale(size))
        prior, truth = hs.SeriesPrior(scale, 1, stats.cauchy()), hs.Truth(scale, 1)
        return hs.contraction_study(
            model, prior, truth, [1e3, 1e4], repeats=6, rng=0, draws=40
        ).distances

    assert_allclose(distances(64), distances(512), rtol=0.1)


def test_the_examples_are_short_and_the_ill_posed_rates_hold(capsys):
    for path in EXAMPLES.glob("*.py"):
        assert len(path.read_text().splitlines()) < 25
    runpy.run_path(EXAMPLES / "ill_posed.py")
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if "H_0" in line]
    assert_allclose(
        [[float(r[2]), float(r[5])] for r in rows],
        [[x] * 2 for x in (-1 / 5, -2 / 7, -2 / 9)],
        atol=0.01,
    )


@pytest.mark.parametrize("beta", [1, 2])
def test_a_hierarchical_prior_adapts(beta):
    model = hs.WhiteNoiseModel(scale := hs.WaveletScale(256))
    prior = hs.GaussianPrior(scale, stats.uniform(0.5, 5))
    study = hs.contraction_study(model, prior, hs.Truth(scale, beta), [1e4, 1e7], repeats=6, rng=0)
    assert_allclose([study.slopes, study.theory], -beta / (2 * beta + 1), atol=0.02)
    assert study.hyperparameters["alpha"][1] == pytest.approx(beta, abs=0.1)


def test_an_l2_ball_covers_only_under_a_rough_prior_whatever_the_scale():
    def study(size, alpha):
        model = hs.WhiteNoiseModel(scale := hs.WaveletScale(size), lambda k: 1 / k)
        return hs.coverage_study(
            model, hs.GaussianPrior(scale, alpha), hs.Truth(scale, 1), [1e7], 5, 0, draws=100
        )

    assert [study(256, alpha).coverage["L2"][0] for alpha in (0.5, 2)] == [1, 0]
    assert_allclose(study(64, 0.5).widths["L2"], study(512, 0.5).widths["L2"], rtol=0.03)


def logistic_family(scale):
    def simulate(c, n, rng):
        return rng.binomial(n, special.expit(c)) / n

    return hs.ExponentialFamily(
        scale, lambda c: (np.logaddexp(0, c).sum(), special.expit(c)), simulate
    )


@pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel, logistic_family])
def test_sets_cover_in_a_parametric_limit(kind):
    def interval(posterior):
        low, high = np.quantile(posterior.pooled[:, 1], [0.15, 0.85])
        return SimpleNamespace(contains=lambda c: low < c[1] < high, diameter=high - low)

    model = kind(scale := hs.CosineScale(3))
    problem = model, hs.GaussianPrior.from_sd(scale, 1), [0.2, 0.5, -0.3], [1e4]
    study = hs.coverage_study(*problem, 60, 0, sets={"mine": interval}, level=0.7, draws=60)
    assert list(study.coverage) == ["L2", "sup", "mine", "∫f²"]
    assert_allclose(list(study.coverage.values()), 0.7, atol=3 * study.standard_error)
    assert 0.01 < study.widths["mine"][0] < study.widths["L2"][0] < study.widths["sup"][0]


def test_foreign_draws_work_with_every_metric_and_set():
    model = hs.WhiteNoiseModel(scale := hs.FourierScale(9))
    prior, truth = hs.GaussianPrior(scale, 1), hs.Truth(scale, 1)
    statistic = model.simulate_statistic(truth, 1e4, rng=0)
    own = hs.sample(model, prior, statistic, rng=0)
    bare = hs.Posterior.from_draws(scale, own.coefficients.tolist())
    full = hs.Posterior.from_draws(scale, own.coefficients, prior=prior, statistic=statistic)
    for read in (
        lambda p: hs.wasserstein(p, truth, 0.5, tail=False),
        lambda p: hs.credible_ball(p).intersect_sobolev(gamma=1, n=1e4).diameter,
        lambda p: hs.credible_ball(p).intersect_holder(2, 1).diameter,
        lambda p: hs.credible_interval(p, np.ones(9)),
        *(lambda p, f=f: f(p).radius for f in (hs.convolution_band, hs.l2_ball, hs.sup_band)),
    ):
        assert read(bare) == read(own)
    assert hs.white_noise_distance(full) == hs.white_noise_distance(own)
    assert (
        hs.wasserstein(own, truth, tail=False)
        < hs.wasserstein(bare, truth)
        < hs.wasserstein(full, truth)
    )
    apart = hs.Posterior.from_draws(scale, own.coefficients + np.arange(4)[:, None, None])
    assert bare.diagnostics.rhat < 1.01 < 2 < apart.diagnostics.rhat
    with pytest.raises(ValueError, match=r"shape \(chain, draw, 9\)"):
        hs.Posterior.from_draws(scale, own.pooled)
    with pytest.raises(ValueError, match="gamma must be given"):
        hs.credible_ball(bare).intersect_sobolev()
