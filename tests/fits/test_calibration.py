"""Default fits are neither too sure nor too wary, and report the model behind them.

Truths are drawn from a smooth Gaussian process, so a band should cover at about its level.
"""

import numpy as np
import pytest

import hscale as hs
from hscale.inference.sampler import Sampler

GRID, AT = np.linspace(0, 1, 2001), np.linspace(0.03, 0.97, 30)


def smooth_function(rng):
    frequencies, phases = rng.standard_t(8, 40) / 0.12, rng.uniform(0, 2 * np.pi, 40)
    return np.cos(GRID[:, None] * frequencies + phases).sum(axis=1) * 0.6 * np.sqrt(2 / 40)


def points(rate, count, rng):
    return np.interp(rng.random(count), np.cumsum(rate) / rate.sum(), GRID)


def density(theta, rng):
    truth = np.exp(theta) / np.exp(theta).mean()
    return hs.fit_density(points(truth, 1500, rng), (0, 1), rng=rng).density, truth


def intensity(theta, rng):
    truth = 1000 * np.exp(theta)
    x = points(truth, rng.poisson(truth.mean()), rng)
    return hs.fit_intensity(x, (0, 1), rng=rng).intensity, truth


def signal(theta, rng):
    t = rng.random(400)
    y = np.interp(t, GRID, theta) + rng.normal(0, 0.3, 400)
    return hs.fit_signal(t, y, rng=rng).signal, theta


@pytest.mark.parametrize("fit", [density, intensity, signal])
def test_bands_cover_at_their_level(fit, rng):
    ranks = []
    for _ in range(60):
        f, truth = fit(smooth_function(rng), rng)
        for g, values in ((f, truth), (f.derivative(1), np.gradient(truth, GRID))):
            ranks.append((g.draws(AT) < np.interp(AT, GRID, values)).mean(axis=0))
    levels = np.abs(2 * np.array(ranks) - 1)
    # About 600 independent errors, so three standard errors are 0.06 and 0.027.
    assert np.mean(levels < 0.5) == pytest.approx(0.5, abs=0.06)
    assert np.mean(levels < 0.95) == pytest.approx(0.95, abs=0.027)


def test_noise_is_drawn_with_the_signal(rng):
    t = np.linspace(0, 1, 12)
    fit = hs.fit_signal(t, 3 * t + rng.normal(0, 0.1, 12), draws=8000, rng=0)
    np.testing.assert_array_equal(fit.noise, fit.hyperparameters["noise"])
    assert len(np.unique(fit.noise)) == 8000
    deviation = fit.signal.draws(0.5) - fit.signal.mean(0.5)
    quiet, loud = np.array_split(np.argsort(fit.noise), 2)
    ratio = np.sqrt(np.mean(fit.noise[loud] ** 2) / np.mean(fit.noise[quiet] ** 2))
    assert deviation[loud].std() / deviation[quiet].std() == pytest.approx(ratio, rel=0.1)


def test_noise_has_the_classical_interval_about_a_line(rng):
    from scipy import stats

    t = rng.random(200)
    y = t + rng.normal(0, 0.1, 200)
    squares = np.polyfit(t, y, 1, full=True)[1]
    expected = np.sqrt(squares / stats.chi2(198).ppf([0.975, 0.025]))
    found = np.quantile(hs.fit_signal(t, y, draws=4000, rng=0).noise, [0.025, 0.975])
    np.testing.assert_allclose(found, expected, rtol=0.015)


def test_hyperparameters_are_in_users_units(rng):
    t = np.linspace(0, 60, 1000)
    y = np.sin(t) + rng.normal(0, 0.1, 1000)
    small, large = (hs.fit_signal(t, k * y, period=[], rng=0).hyperparameters for k in (1, 1000))
    assert list(small) == ["amplitude", "length", "alpha", "noise"]
    for name, factor in zip(small, (1000, 1, 1, 1000), strict=True):
        np.testing.assert_allclose(large[name], factor * small[name], rtol=1e-4)
    assert 0.4 < small["amplitude"].mean() < 2


def test_the_model_names_its_terms_and_priors(rng):
    fit = hs.fit_intensity(rng.random((200, 2)), [(0, 1)] * 2, covariates={"$z$": lambda x, y: x})
    for words in ("Poisson process", "Matérn", "amplitude ~ log-normal(median 0.35", "$z$"):
        assert words in repr(fit.model)
    assert fit.hyperparameters["length"].shape == (1000, 2)


def test_the_bayes_factor_can_speak_against_a_field():
    x = (np.arange(100_000) + 0.5) / 100_000
    with_field, plain = (hs.fit_intensity(x, (0, 1), field=k, rng=0) for k in (True, False))
    assert with_field.log_evidence - plain.log_evidence < -2


def test_a_large_signal_gets_all_its_draws(rng, monkeypatch):
    monkeypatch.setattr("hscale.inference.search._resized", lambda *_: None)
    monkeypatch.setattr("hscale.inference.candidates.SeriesOptions.first_size", lambda *_: 91)
    x = np.linspace(0, 1, 100)
    fit = hs.fit_signal((x, x), np.add.outer(x, x) + rng.normal(0, 1, (100, 100)), rng=0)
    assert fit.prior.scale.size > 8192
    assert len(fit.noise) == 1000


def test_frequent_divergences_warn(rng, monkeypatch):
    monkeypatch.setattr(Sampler, "warm_up", lambda *_: None)
    model = hs.PoissonModel(hs.CosineScale(8))
    prior = hs.GaussianPrior(model.scale, alpha=1, amplitude=30, length=0.1)
    with pytest.warns(UserWarning, match="trajectories diverged|R-hat") as caught:
        hs.sample(model, prior, model.statistic([0.5]), draws=100, rng=0)
    assert any("trajectories diverged" in str(warning.message) for warning in caught)
