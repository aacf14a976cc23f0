"""Signals on which other smoothers have failed their users, with default settings."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near
from scipy.signal import lfilter

import hscale as hs


def fit(*args, **options):
    return hs.fit_signal(*args, rng=0, progress=False, **options)


def autoregression(rng, n, correlation=0.8):
    shocks = np.sqrt(1 - correlation**2) * rng.normal(size=n + 100)
    return lfilter([1], [1, -correlation], shocks)[100:]


def rmse(f, t, truth):
    return np.sqrt(np.mean((f.mean(t) - truth) ** 2))


def inside(f, t, truth, **options):
    lower, upper = f.band(t, **options)
    return (lower <= truth) & (truth <= upper)


def test_no_hidden_state(rng):
    t = np.linspace(0, 4, 200)
    f = fit(t, np.sin(t) + rng.normal(0, 0.1, 200)).signal
    with pytest.warns(UserWarning, match="1 point.* such as 9") as caught:
        together = f.mean([2, 9])
    assert len(caught) == 1
    assert together[0] == pytest.approx(f.mean(2), rel=1e-12)
    assert np.isnan(together[1])
    assert_near(f, [-0.1, 4.1], np.sin([-0.1, 4.1]), scale=1)


@pytest.mark.parametrize("end", [1, 10])
def test_straight_line(rng, end):
    t, at = np.linspace(0, end, 200), np.linspace(0, end, 11)
    f = fit(t, 3 * t + rng.normal(0, 0.1, 200)).signal
    assert_near(f.derivative(1), at, 3)
    assert_near(f.derivative(2), at, 0, scale=3 / end)


@pytest.mark.parametrize("n", [256, 301])
def test_any_length(rng, n):
    t, at = np.linspace(0, 6, n), np.linspace(0, 6, 7)
    f = fit(t, np.sin(t) + rng.normal(0, 0.05, n)).signal
    assert_near(f, at, np.sin(at), scale=1)
    assert_near(f.derivative(1), at, np.cos(at), scale=1)


def test_uneven_steps(rng):
    t = np.r_[np.arange(0, 1, 0.01), np.arange(1, 5, 0.1)]
    assert_near(fit(t, 2 * t + rng.normal(0, 0.05, len(t))).signal.derivative(1), t, 2)
    np.testing.assert_allclose(fit(t, 2 * t).signal.derivative(1).mean(t), 2, rtol=1e-9)


def test_tied_times(data):
    table = pd.read_csv(data / "mcycle.csv")
    result, t = fit(table["times"], table["accel"]), np.linspace(10, 30, 401)
    mean = result.signal.mean(t)
    # mgcv's REML spline has its minimum, -117.4, at 21.27, and a noise of 22.6.
    assert mean.min() == pytest.approx(-117.4, rel=0.05)
    assert t[mean.argmin()] == pytest.approx(21.27, abs=0.5)
    assert result.noise.mean() == pytest.approx(22.6, rel=0.05)


def test_gaps(rng):
    t = np.linspace(0, 20, 400)
    y = np.sin(t) + rng.normal(0, 0.1, 400)
    y[180:220] = np.nan
    assert_near(fit(t, y).signal, t[::20], np.sin(t[::20]), scale=1)
    f = fit(t, y, period=[]).signal  # a cycle is known in a gap from its other periods
    assert_near(f, t[::20], np.sin(t[::20]), scale=1)
    assert f.sd(t[200]) > 1.5 * f.sd(t[100])


def test_the_annual_cycle_of_co2(data):
    table = pd.read_csv(data / "co2.csv")
    slope = fit(table["t"], table["co2"]).signal.derivative(1)
    years = np.arange(1960, 1997)
    assert (slope.band(years + 0.25)[0] > 0).all()
    assert (slope.band(years + 0.6)[1] < 0).all()


def test_the_main_peak_of_the_nmr_spectrum(data):
    table = pd.read_csv(data / "nmr.csv")
    f = fit(table["index"], table["y"]).signal
    assert abs(table["index"][f.mean(table["index"]).argmax()] - 487) <= 1
    assert_near(f, 487, 58)


def test_correlated_noise(rng):
    t, covered = np.linspace(0, 10, 1000), []
    for _ in range(6):
        result = fit(t, np.sin(t) + 0.1 * autoregression(rng, 1000), draws=400)
        slope = result.signal.derivative()
        assert rmse(slope, t, np.cos(t)) < 0.15
        assert result.noise.mean() == pytest.approx(0.1, rel=0.2)
        covered.append([inside(result.signal, t, np.sin(t)), inside(slope, t, np.cos(t))])
    assert (np.mean(covered, axis=(0, 2)) >= 0.9).all()


def test_a_trend_in_correlated_noise_is_not_credibly_falling(rng):
    t = np.linspace(0, 10, 300)
    fits = [fit(t, 0.1 * t + 0.3 * autoregression(rng, 300), draws=400) for _ in range(20)]
    assert sum(len(f.signal.derivative().regions()["negative"]) > 0 for f in fits) <= 1


@pytest.mark.parametrize("wild", [20, -999, 1e30])
def test_outliers(rng, wild):
    t, rows = np.linspace(0, 10, 500), [0, 200, 201]
    y = np.sin(t) + rng.normal(0, 0.05, 500)
    clean = rmse(
        fit(np.delete(t, rows), np.delete(y, rows), bounds=(0, 10)).signal.derivative(),
        t,
        np.cos(t),
    )
    y[rows] = wild
    result = fit(t, y)
    assert rmse(result.signal.derivative(), t, np.cos(t)) < 1.15 * clean
    assert result.noise.mean() == pytest.approx(0.05, rel=0.1)
    assert np.flatnonzero(result.outlier_probability(t, y) > 0.5).tolist() == rows
    assert not result.features()


def test_changing_noise(rng):
    t, covered = np.linspace(0, 10, 400), []
    for _ in range(20):
        result = fit(t, np.sin(t) + rng.normal(0, 0.02 + 0.05 * t), draws=400)
        new = np.sin(t) + rng.normal(0, 0.02 + 0.05 * t)
        covered.append([inside(result.signal, t, np.sin(t)), inside(result.prediction, t, new)])
    fifths = np.reshape(covered, (20, 2, 5, -1)).mean(axis=(0, 3))
    assert (fifths >= 0.9).all()
    assert (fifths[1] < 0.98).all()
    assert_near(result.noise_sd, [3, 7], [0.17, 0.37])


def test_the_changing_noise_of_a_crash_test(data):
    table = pd.read_csv(data / "mcycle.csv")
    result = fit(table["times"], table["accel"])
    assert 1 < result.noise_sd.mean(9) < 2.5
    assert np.ptp(result.signal.band(9)) < 4
    assert result.noise_sd.mean(30) > 20
    fifths = pd.Series(inside(result.prediction, table["times"], table["accel"]))
    assert (fifths.groupby(pd.cut(table["times"], 5), observed=True).mean() >= 0.9).all()


def test_dense_then_sparse(rng):
    t = np.geomspace(0.01, 1000, 300)
    truth = np.exp(-t / 0.1) + np.exp(-t / 100)
    f = fit(t, truth + rng.normal(0, 0.01, 300)).signal
    assert_near(f, t[0], 1.905)
    assert rmse(f, t, truth) < 0.004


def test_a_stray_time(rng):
    t = np.linspace(0, 10, 200)
    y = np.sin(t) + rng.normal(0, 0.1, 200)
    stray = fit(np.append(t, -9999), np.append(y, 0.3))
    np.testing.assert_allclose(stray.signal.band(t), fit(t, y).signal.band(t), atol=1e-6)
    assert stray.strays == 1
    assert "1 row(s) far from the rest" in stray.summary()


def test_a_stamp_from_1970(rng):
    t = pd.date_range("2024-03-01", periods=14 * 24, freq="h")
    y = np.sin(np.arange(len(t)) / 40) + rng.normal(0, 0.1, len(t))
    stray = fit(t.insert(0, pd.Timestamp(0)), np.append(0, y))
    np.testing.assert_allclose(stray.signal.band(t), fit(t, y).signal.band(t), atol=1e-6)


def test_repeated_rows(rng):
    t = rng.uniform(0, 10, 200)
    y = np.sin(t) + rng.normal(0, 0.1, 200)
    once, thrice = fit(t, y), fit(np.tile(t, 3), np.tile(y, 3))
    np.testing.assert_allclose(thrice.signal.band(t), once.signal.band(t), atol=1e-6)
    np.testing.assert_allclose(thrice.noise, once.noise, rtol=1e-6)
    assert (thrice.count, round(thrice.effective_count)) == (600, 200)


def test_ties_by_chance_are_not_copies(rng):
    t = rng.integers(0, 30, 3000)
    result = fit(t, np.round(3 + np.sin(t / 5) + rng.normal(size=3000)))
    assert result.effective_count == pytest.approx(3000, rel=0.02)


@pytest.mark.parametrize("dither", [0, 0.1])
def test_quantised_values(rng, dither):
    t = np.linspace(0, 10, 3000)
    result = fit(t, np.round(3 * t + 2 * np.sin(t) + rng.normal(0, dither, 3000)))
    assert rmse(result.signal.derivative(), t, 3 + 2 * np.cos(t)) < 0.45
    assert inside(result.signal.derivative(), t, 3 + 2 * np.cos(t)).mean() >= 0.9
    assert not result.features()


def test_a_step(rng):
    t, covered = np.linspace(0, 10, 400), []
    truth = np.sin(t) + (t > 4)
    for _ in range(10):
        result = fit(t, truth + rng.normal(0, 0.1, 400), draws=400)
        (step,) = result.features()
        assert step.kind == "step"
        assert step.lower - 0.025 < 4 < step.upper + 0.025
        assert step.probability > 0.95
        assert step.size == pytest.approx(1, abs=0.15)
        assert np.abs(result.signal.mean(t) - truth).max() < 0.15
        covered.append(inside(result.signal, t, truth, simultaneous=True).all())
    assert np.mean(covered) >= 0.8


def test_few_samples():
    # The first subject of R's Theoph.
    t = [0, 0.25, 0.57, 1.12, 2.02, 3.82, 5.1, 7.03, 9.05, 12.12, 24.37]
    y = [0.74, 2.84, 6.57, 10.5, 9.66, 8.58, 8.36, 7.47, 6.89, 5.94, 3.28]
    result = fit(t, y)
    np.testing.assert_allclose(result.signal.mean(t), y, atol=0.6)
    assert result.noise.mean() < 0.7


def test_yes_or_no(rng):
    t = np.linspace(-8, 8, 1000)
    p = 1 / (1 + np.exp(-t))
    result = fit(t, rng.random(1000) < p)
    lower, upper = result.signal.band(t, simultaneous=True)
    assert result.family == "binomial"
    assert ((lower >= 0) & (lower <= p) & (p <= upper) & (upper <= 1)).all()
    assert_near(result.signal.derivative(), 0, 0.25)


@pytest.mark.parametrize("sd", [0.1, 0.7])
def test_wrapped_angles(rng, sd):
    t = np.linspace(0, 10, 500)
    y = np.angle(np.exp(1j * (2 * t + rng.normal(0, sd, 500))))
    result = fit(t, y, family="angle")
    assert_near(result.signal.derivative(), t, 2)
    assert result.noise.mean() == pytest.approx(sd, rel=0.1)
    assert np.mean(result.outlier_probability(t, y) > 0.5) < 0.01


def test_trend_and_season(data):
    table = pd.read_csv(data / "co2.csv")
    result, years = fit(table["t"], table["co2"]), np.arange(1970, 1997)
    slopes = result.trend.derivative().mean(years)
    assert ((slopes > 1) & (slopes < 2)).all()
    assert result.periods.shape == (1, 1000)
    assert result.periods.mean() == pytest.approx(1, abs=0.002)
    both = result.trend.draws(years) + result.cycle.draws(years)
    np.testing.assert_allclose(both, result.signal.draws(years))


@pytest.mark.parametrize("given", [{"noise": 0.01}, {"counts": np.full(300, 1e8)}])
def test_understated_noise(rng, given):
    t = rng.random(300)
    result = fit(t, np.sin(6 * t) + rng.normal(0, 0.1, 300), **given)
    assert_near(result.signal, t, np.sin(6 * t), scale=1)
    assert result.noise.mean() == pytest.approx(0.1, rel=0.1)
    assert ("more than was given" if "noise" in given else "300 samples") in result.summary()
