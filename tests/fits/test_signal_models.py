"""A signal's cycles, features, noise and families, beyond the user cases."""

import pickle

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from agreement import assert_near
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, stats
from scipy.signal import lfilter

import hscale as hs

FEW = {"draws": 200, "threads": 1, "rng": 0, "progress": False}
T = np.linspace(0, 10, 600)
AT = np.linspace(0.3, 9.7, 12)


def covered(f, x, truth):
    lower, upper = f.band(x)
    return np.mean((lower <= truth) & (truth <= upper))


def everything(t, rng):
    """A trend, a cycle and a step, in noise that grows and has outliers."""
    y = t / 3 + np.sin(2 * np.pi * t / 0.7) + 2 * (t > 6) + rng.normal(0, 0.05 + 0.03 * t)
    y[len(t) // 5 :: len(t) // 3] = 40
    return y


@pytest.fixture(scope="module")
def rich():
    y = everything(T, np.random.default_rng(0))
    return hs.fit_signal(T, y, **FEW), y


def test_all_at_once(rich):
    fit, y = rich
    assert [(f.kind, round(f.location, 1)) for f in fit.features()] == [("step", 6)]
    assert fit.periods.mean(axis=1) == pytest.approx([0.7], rel=0.002)
    assert_near(fit.trend, AT, AT / 3 + 2 * (AT > 6), scale=1)
    assert_near(fit.cycle, AT, np.sin(2 * np.pi * AT / 0.7), scale=1)
    assert_near(fit.noise_sd, [3, 7], [0.14, 0.26])
    np.testing.assert_array_equal(fit.outlier_probability(T, y) > 0.5, y == 40)
    assert fit.trend.integral(5, 7).mean() == pytest.approx(6, abs=0.1)
    np.testing.assert_allclose(fit.signal.mean(AT), fit.signal.draws(AT).mean(axis=0))


def test_all_of_it_is_saved(rich, tmp_path):
    fit, y = rich
    fit.save(tmp_path / "fit")
    for other in (hs.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        for name in ("signal", "trend", "cycle", "noise_sd", "prediction"):
            np.testing.assert_array_equal(getattr(other, name)(AT), getattr(fit, name)(AT))
        np.testing.assert_array_equal(other.log_predictive(T, y), fit.log_predictive(T, y))
        assert other.summary() == fit.summary()


def test_all_of_it_is_plotted(rich):
    fit, y = rich
    figure = fit.plot(data=(T, y))
    assert [ax.get_ylabel() for ax in figure.axes[2:]] == ["trend", "cycle", "noise sd"]
    lines = {line.get_label(): line for line in figure.axes[0].lines}
    np.testing.assert_array_equal(lines["outlier"].get_xdata(), T[y == 40])
    assert lines["step"].get_xdata() == pytest.approx([6], abs=0.02)
    assert figure.axes[0].get_ylim()[1] < 10
    plt.close(figure)


def test_all_of_it_works_on_many_rows_from_dask(rng):
    t = rng.uniform(0, 10, 20_000)
    y = everything(t, rng)
    fit = hs.fit_signal(da.from_array(t, 7000), da.from_array(y, 7000), **FEW)
    assert [(f.kind, round(f.location, 2)) for f in fit.features()] == [("step", 6)]
    assert_near(fit.cycle, AT, np.sin(2 * np.pi * AT / 0.7), scale=0.1)
    assert fit.noise_sd.mean([1, 9]) == pytest.approx([0.08, 0.32], rel=0.05)
    assert "outliers; of changing size" in fit.summary()


def test_plain_data_get_the_plain_model(rng):
    extras = 0
    for _ in range(20):
        fit = hs.fit_signal(T, np.sin(T) + rng.normal(0, 0.2, 600), **FEW)
        extras += len(fit.summary().splitlines()) > 6
    assert extras <= 2
    assert fit.periods.shape == (0, 200)
    assert not fit.cycle.draws(AT).any()
    np.testing.assert_allclose(fit.noise_sd.draws(3), fit.noise)


@pytest.mark.parametrize(("repeats", "even"), [(4, True), (30, False), (1500, True)])
def test_cycles_are_found(rng, repeats, even):
    n = max(400, 8 * repeats)
    t = np.linspace(0, 1, n) if even else rng.random(n)
    phase = 2 * np.pi * repeats * t
    cycle = 0.6 * np.sin(phase) + np.cos(2 * phase)
    fit = hs.fit_signal(t, 3 * t**2 + cycle + rng.normal(0, 0.3, n), **FEW)
    (periods,) = fit.periods
    assert abs(periods.mean() - 1 / repeats) < 3 * periods.std() < 0.2 / repeats**2
    assert np.mean((fit.cycle.mean(t[:400]) - cycle[:400]) ** 2) < 0.1**2
    assert_near(fit.trend, AT / 10, 3 * (AT / 10) ** 2, scale=1)


def test_a_cycle_may_drift(rng):
    cycle = (0.5 + T / 10) * np.sin(20 * T + np.sin(T / 2))
    fit = hs.fit_signal(T, cycle + rng.normal(0, 0.1, 600), **FEW)
    assert_near(fit.cycle, T[::50], cycle[::50], scale=0.7)


def test_named_periods_of_dates(rng):
    t, hours = pd.date_range("2024", periods=24 * 35, freq="h"), np.arange(24 * 35)
    cycle = np.sin(2 * np.pi * hours / 24) + 0.5 * np.cos(2 * np.pi * hours / 168)
    shares = []
    for _ in range(10):
        y = hours / 500 + cycle + rng.normal(0, 0.3, len(t))
        fit = hs.fit_signal(t, y, period=[1, pd.Timedelta(weeks=1)], **FEW)
        shares.append(covered(fit.cycle, t, cycle))
    assert np.mean(shares) > 0.9
    assert fit.cycle.sd(t).max() < 0.08
    np.testing.assert_array_equal(fit.periods, np.repeat([[1], [7]], 200, axis=1))
    assert_near(fit.trend.derivative(), t[400], 24 / 500)


def test_a_cycle_as_long_as_the_data_cannot_be_told_from_the_trend(rng):
    fit = hs.fit_signal(T, np.sin(T / 2) + rng.normal(0, 0.1, 600), period=15, **FEW)
    assert (fit.trend.sd(AT) > 5 * fit.signal.sd(AT)).all()


def test_kinks_and_peaks_are_listed(rng):
    truth = np.abs(T - 3) + 2 * np.exp(-(((T - 7) / 0.1) ** 2))
    fit = hs.fit_signal(T, truth + rng.normal(0, 0.05, 600), **FEW)
    kink, peak = fit.features()
    assert (kink.kind, peak.kind) == ("kink", "peak")
    np.testing.assert_allclose([kink.location, peak.location], [3, 7], atol=0.03)
    np.testing.assert_allclose([kink.size, peak.size], 2, rtol=0.1)
    assert_near(fit.signal.derivative(), [2.8, 3.2, 6.93], [-1, 1, 1 + 28 * np.exp(-0.49)])


def test_a_step_among_dates_in_correlated_noise(rng):
    t = pd.date_range("2020", periods=300, tz="Asia/Tokyo")
    y = 3 * (np.arange(300) >= 100) + lfilter([0.3], [1, -0.7], rng.normal(size=300))
    fit = hs.fit_signal(t, y, **FEW)
    (step,) = fit.features()
    assert t[99] <= step.lower < step.upper <= t[100]
    assert "correlated" in fit.summary()
    plt.close(fit.plot(data=(t, y)))


def test_predictions_follow_correlated_noise(rng):
    shares = []
    for _ in range(5):
        y = np.sin(T) + lfilter([0.2], [1, -0.85], rng.normal(size=600))
        out = rng.random(600) < 0.4
        fit = hs.fit_signal(T[~out], y[~out], bounds=(0, 10), **FEW)
        shares.append(covered(fit.prediction, T[out], y[out]))
        errors = [np.mean((f.mean(T[out]) - y[out]) ** 2) for f in (fit.prediction, fit.signal)]
        assert errors[0] < 0.6 * errors[1]
    assert 0.92 < np.mean(shares) < 0.98
    np.testing.assert_allclose(fit.prediction.draws(AT)[:, 3], fit.prediction.draws(AT[3]))
    vouched = hs.fit_signal(T, y, correlated=False, **FEW)
    assert "noise amplitude" not in vouched.hyperparameters


def test_correlated_noise_on_a_surface(rng):
    x, shares = np.linspace(0, 1, 30), []
    points = np.stack(np.meshgrid(x, x, indexing="ij"), -1).reshape(-1, 2)
    truth = np.sin(4 * points[:, 0]) * points[:, 1]
    for _ in range(2):
        noise = ndimage.uniform_filter(rng.normal(0, 0.3, (30, 30)), 3, mode="wrap")
        fit = hs.fit_signal(points, truth + noise.ravel(), **FEW)
        assert np.mean((fit.signal.mean(points) - truth) ** 2) < 0.3 * noise.var()
        shares.append(covered(fit.signal, points, truth))
    assert np.mean(shares) > 0.88


def test_outliers_and_changing_noise_on_a_surface(rng):
    x = rng.random((1200, 2))
    y = np.sin(4 * x[:, 0]) + rng.normal(0, 0.05 * np.exp(2 * x[:, 1]))
    y[:5] = -50
    fit, at = hs.fit_signal(x, y, **FEW), np.array([[0.3, 0.2], [0.7, 0.8]])
    assert_near(fit.signal, at, np.sin(4 * at[:, 0]), scale=0.5)
    assert_near(fit.noise_sd, at, 0.05 * np.exp(2 * at[:, 1]))
    assert (fit.outlier_probability(x[:5], y[:5]) > 0.99).all()


def test_values_that_are_mostly_zero_keep_their_mean(rng):
    y = rng.exponential(size=600) * (rng.random(600) < 0.3)
    fit = hs.fit_signal(T, y, **FEW)
    assert fit.signal.mean(T).mean() == pytest.approx(y.mean(), rel=0.15)
    assert fit.effective_count == 600


def test_skewed_noise_keeps_the_mean_and_skews_predictions(rng):
    fit = hs.fit_signal(T, np.sin(T) + rng.gamma(3, 0.1, 600), **FEW | {"draws": 2000})
    assert_near(fit.signal, AT, np.sin(AT) + 0.3, scale=0.5)
    ends = np.mean(fit.prediction.band(AT) - np.sin(AT), axis=1)
    np.testing.assert_allclose(ends, stats.gamma.ppf([0.025, 0.975], 3, scale=0.1), atol=0.05)


def test_held_readings_count_once(rng):
    y = (np.sin(T) + rng.normal(0, 0.1, 600))[2::5].repeat(5)
    fit = hs.fit_signal(T, y, **FEW)
    assert fit.effective_count == pytest.approx(120)
    assert_near(fit.signal.derivative(), AT, np.cos(AT), scale=1)


def test_a_chirp_of_many_waves_is_no_noise(rng):
    t = np.linspace(0, 1, 5000)
    truth = np.sin(1000 * t**2)
    fit = hs.fit_signal(t, truth + rng.normal(0, 0.3, 5000), **FEW | {"draws": 20})
    assert np.std(fit.signal.mean(t) - truth) < 0.15


@pytest.mark.parametrize("dispersion", [1e-9, 0.5])
def test_counts_with_exposure(rng, dispersion):
    exposure, rate = rng.uniform(1e3, 1e4, 600), 2e-3 * np.exp(np.sin(T))
    y = rng.poisson(exposure * rate * rng.gamma(1 / dispersion, dispersion, 600))
    fit = hs.fit_signal(T, y, exposure=exposure, **FEW)
    assert_near(fit.signal, AT, 2e-3 * np.exp(np.sin(AT)), scale=8e-3)
    assert fit.hyperparameters["dispersion"].mean() == pytest.approx(dispersion, rel=0.2, abs=0.02)


def test_trials_are_repeated_draws(rng):
    t, draws = T[::20], rng.random((10, 30)) < 0.5 + 0.4 * np.sin(T[::20])
    pooled = hs.fit_signal(t, draws.sum(axis=0), trials=10, **FEW)
    single = hs.fit_signal(np.tile(t, 10), draws.ravel(), **FEW)
    np.testing.assert_allclose(pooled.signal.mean(t), single.signal.mean(t), atol=0.03)
    p, step = pooled.signal, 1e-4
    bend = (p(5 + step) - 2 * p(5) + p(5 - step)) / step**2
    np.testing.assert_allclose(p.derivative(2)(5), bend, atol=1e-4)
    assert set(pooled.prediction.draws(3)) == {0, 1}


def test_angles_on_a_surface(rng):
    x = rng.random((800, 2))
    y = (9 * x[:, 0] - 7 * x[:, 1] + rng.normal(0, 0.2, 800)) % (2 * np.pi)
    assert_near(hs.fit_signal(x, y, family="angle", **FEW).signal.gradient, [0.5, 0.5], [9, -7])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "normal"}, "family must be one of"),
        ({"family": "poisson", "y": T}, "y must hold counts"),
        ({"family": "binomial"}, "y must count successes"),
        ({"trials": 9.5}, "trials must be whole"),
        ({"exposure": 0 * T}, "exposure must be finite, and positive"),
        ({"exposure": 1, "trials": 9}, "exposure is for"),
        ({"family": "poisson", "noise": 1}, "noise is for Gaussian"),
        ({"period": -1}, "period must be"),
        ({"period": [2, 2]}, "period lists one period twice"),
        ({"period": 1e-12}, "period is out of all proportion"),
        ({"period": 2, "periodic": True, "bounds": (0, 10)}, "period is for"),
        ({"correlated": "yes"}, "correlated must be"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        hs.fit_signal(**{"t": T, "y": np.arange(600) % 5} | options)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(-3, 3)), min_size=2, max_size=80), st.data()
)
def test_any_small_table_gets_finite_answers(rows, data):
    t, y = np.array([*rows, (41, 0)], float).T
    power = data.draw(st.sampled_from([1, 5]))
    fit = hs.fit_signal(t**power, y**power, family="gaussian", **FEW | {"draws": 20})
    for f in (fit.signal.derivative(), fit.prediction, fit.noise_sd):
        assert np.isfinite(f.band(np.median(t) ** power)).all()
