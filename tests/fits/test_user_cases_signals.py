"""Signals on which other smoothers have failed their users, with default settings."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near

import hscale as hs


def fit(*args, **options):
    return hs.fit_signal(*args, rng=0, progress=False, **options)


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
    f = fit(t, y).signal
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
    mean = fit(table["index"], table["y"]).signal.mean(table["index"])
    assert abs(table["index"][mean.argmax()] - 487) <= 1
    assert mean.max() > 45
