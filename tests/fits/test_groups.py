"""Fits with `by`."""

import datetime

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near
from scipy import stats

import hscale as hs

AT = np.linspace(-1.8, 1.8, 25)
PAIR = np.repeat(["a", "b"], 400)


def test_identical_groups_are_not_told_apart(rng):
    alarms, factors = [], []
    for _ in range(30):
        fits = hs.fit_density(rng.normal(size=800), by=PAIR, draws=400, rng=rng)
        lower, upper = (fits["a"].density / fits["b"].density).band(AT, simultaneous=True)
        alarms.append(((lower > 1) | (upper < 1)).any())
        factors.append(fits.log_bayes_factor)
    assert np.mean(alarms) <= 0.07
    assert np.median(factors) < -1


def test_small_groups_borrow_strength_and_cover(rng):
    errors, covered = [], []
    for _ in range(12):
        shifts = rng.normal(0, 0.1, (10, 1))
        rows, truth = stats.gumbel_r(shifts).rvs((10, 30), rng), stats.gumbel_r(shifts).pdf(AT)
        fits = hs.fit_density(rows.ravel(), by=np.arange(300) // 30, draws=400, rng=rng).values()
        alone = [hs.fit_density(row, draws=40, rng=rng) for row in rows]
        errors.append([[fit.density.mean(AT) for fit in some] - truth for some in (alone, fits)])
        lower, upper = np.swapaxes([fit.density.band(AT) for fit in fits], 0, 1)
        covered.append((lower < truth) & (truth < upper))
    assert np.divide(*np.square(errors).mean(axis=(0, 2, 3))) > 2
    assert 0.9 < np.mean(covered) < 0.99


def test_the_probability_of_a_group(rng):
    labels = np.repeat([7, 3], [3000, 1000])
    fits = hs.fit_density(rng.normal(labels == 7), by=labels, rng=0)
    chance, truth = fits.probability(7), stats.logistic.cdf(np.log(3) + AT[4:] - 0.5)
    assert list(fits) == [3, 7]
    assert fits.log_bayes_factor > 100
    assert_near(chance, AT[4:], truth, 0.5)
    assert_near(chance.derivative(), 0, truth[8] * (1 - truth[8]), 0.5)
    np.testing.assert_allclose(chance.draws(AT) + fits.probability(3).draws(AT), 1)
    slope = np.diff(chance.derivative().draws([-1e-4, 1e-4]))[:, 0] / 2e-4
    np.testing.assert_allclose(chance.derivative(2).draws(0), slope, atol=1e-5)


def test_groups_with_nothing_in_common(rng):
    fits = hs.fit_density(
        np.r_[rng.normal(size=400), 1e4 + rng.exponential(size=400)], by=PAIR, rng=0
    )
    assert_near(fits["a"].density, 0, 0.4)
    assert_near(fits["b"].cdf, 1e4 + 1, 1 - np.exp(-1))


def test_groups_that_differ_only_in_a_point_mass(rng):
    x = rng.exponential(size=800) * (rng.random(800) > np.repeat([0.2, 0.6], 400))
    fits = hs.fit_density(x, (0, None), by=PAIR, rng=0)
    assert [fit.atoms[0].mean() for fit in fits.values()] == pytest.approx([0.2, 0.6], abs=0.06)
    assert fits.log_bayes_factor > 20


def test_signals_have_their_own_noise_and_outliers(rng):
    t, second = rng.uniform(0, 6, 800), PAIR == "b"
    y = np.sin(t) + second * t / 6 + rng.normal(0, np.where(second, 0.3, 0.1))
    y[:3] = 50
    fits = hs.fit_signal(t, y, by=PAIR, rng=0)
    assert_near(fits["b"].signal - fits["a"].signal, [1, 3, 5], np.array([1, 3, 5]) / 6, 1)
    assert [fit.noise.mean() for fit in fits.values()] == pytest.approx([0.1, 0.3], rel=0.12)
    with pytest.raises(TypeError, match="probability is for densities and intensities"):
        fits.probability("a")


def test_yes_or_no_by_group(rng):
    t = rng.uniform(-2, 2, 800)
    fits = hs.fit_signal(
        t, rng.random(800) < stats.logistic.cdf(t + 1.5 * (PAIR == "b")), by=PAIR, draws=200, rng=0
    )
    assert_near(fits["b"].signal - fits["a"].signal, 0, stats.logistic.cdf(1.5) - 0.5, 1)


def test_intensities_in_a_constant_ratio_do_not_differ(rng):
    labels = np.repeat(["cases", "controls"], [100, 1000])
    fits = hs.fit_intensity(rng.beta(2, 3, 1100), (0, 1), by=labels, rng=0)
    assert_near(fits["cases"].intensity / fits["controls"].intensity, [0.3, 0.5], 0.1, 0.2)
    assert fits.log_bayes_factor < 1


def test_a_hazard_ratio(rng):
    death = rng.weibull(1.5, 800) * np.where(PAIR == "b", 3 ** (-1 / 1.5), 1)
    fits = hs.fit_density(np.minimum(death, 1), observed=death < 1, by=PAIR, rng=0)
    assert_near(fits["b"].hazard / fits["a"].hazard, [0.3, 0.6], 3, 4)


def test_errors_by_group(rng):
    sd = np.where(PAIR == "a", 0.2, 1)
    fits = hs.fit_density(rng.normal(rng.normal(size=800), sd), errors=sd, by=PAIR, rng=0)
    assert (
        fits.log_bayes_factor
        < 1
        < hs.fit_density(rng.normal(0, np.hypot(1, sd)), by=PAIR, rng=0).log_bayes_factor
    )


@pytest.mark.parametrize(
    ("labels", "key"),
    [
        ([True, False], True),
        (pd.Categorical(["x", "$y_"]), "$y_"),
        (np.array([0.5, 1.5], np.float32), 1.5),
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), datetime.date(2021, 1, 1)),
        (pd.cut([1, 9], [0, 5, 10]), pd.Interval(5, 10)),
    ],
)
def test_labels_survive_saving(labels, key, rng, tmp_path):
    by = pd.Series(labels).take(np.arange(40) % 2)
    fits = hs.fit_density(rng.normal(size=40), by=by, draws=10, rng=0)
    fits.save(tmp_path / "fits")
    loaded = hs.load(tmp_path / "fits")
    assert list(loaded) == list(fits)
    np.testing.assert_array_equal(loaded[key].density.draws(0), fits[key].density.draws(0))
    assert "nothing" not in loaded


def test_rows_without_a_label_are_counted_and_dask_gives_the_same(rng):
    dd = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame({"x": rng.normal(size=90), "g": ["a", "b", None] * 30})
    fits, spread = (
        hs.fit_density(t.x, by=t.g, draws=10, rng=0) for t in (table, dd.from_pandas(table, 4))
    )
    assert fits.missing == spread.missing == 30
    np.testing.assert_array_equal(fits["a"].density.draws(0), spread["a"].density.draws(0))


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("species", "a label for each row"),
        ([1] * 4, "2 to 2000 different labels, not 1"),
        ([1, 2], "one value for each of the 4 rows"),
        (np.array([1, "a", 1, "a"], object), "labels of one kind"),
        ([*"aaab"], "'b', whose rows are all missing"),
    ],
)
def test_refusals(by, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hs.fit_density([1, 2, 4, np.nan], by=by)


def test_one_odd_group_is_not_shrunk_with_the_rest(rng):
    labels, covered = np.arange(600) // 40, []
    for _ in range(6):
        fits = hs.fit_density(rng.normal(labels == 0), by=labels, draws=200, rng=rng)
        lower, upper = np.quantile(fits[0].mean(), [0.025, 0.975])
        covered.append(lower < 1 < upper)
    assert sum(covered) >= 5


def test_arms_that_differ_in_deaths_at_once_or_have_no_deaths(rng):
    days = np.ceil(rng.lognormal(3, 0.5, 800)) * (rng.random(800) > np.where(PAIR == "a", 0.1, 0.5))
    fits = hs.fit_density(np.minimum(days, 40), observed=days < 40, by=PAIR, draws=100, rng=0)
    assert fits.log_bayes_factor > 20
    fits = hs.fit_density(days + 1, observed=(days > 0) & (PAIR == "a"), by=PAIR, draws=100, rng=0)
    assert fits["b"].survival.band(20)[0] > 0.95
