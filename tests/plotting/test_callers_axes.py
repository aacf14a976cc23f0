"""On axes that are the caller's, a plot behaves as `ax.plot` and `ax.pcolormesh` do."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import LogNorm, Normalize, to_rgb

import hscale as hs

FEW = {"draws": 40, "threads": 1, "rng": 0}
NOISE = np.random.default_rng(0).normal(size=(200, 3))
HOURS = pd.date_range("2024-03-01", periods=200, freq="5min", tz="Asia/Tokyo")
WAVE = np.sin(np.arange(200) / 30) + NOISE[:, 0] / 10


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def surface():
    return hs.fit_density(NOISE[:, :2], **FEW).density


def ticks(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_xticklabels()]


def test_two_fits_both_show_and_the_callers_choices_stay():
    first, second = (hs.fit_density(NOISE[:, 0] + shift, **FEW).density for shift in (0, 50))
    ax = first.plot(plt.subplots()[1])
    second.plot(ax)
    assert ax.get_xlim()[0] < -2 < 52 < ax.get_xlim()[1]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert ax.spines["top"].get_visible()
    ax = plt.subplots(subplot_kw={"xlim": (-1, 1), "xlabel": "mine"})[1]
    assert (first.plot(ax).get_xlim(), ax.get_xlabel()) == ((-1, 1), "mine")


@pytest.mark.parametrize("zoned", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_zoned_axis_keeps_its_clock(zoned, order):
    signal = hs.fit_signal(HOURS if zoned else HOURS.tz_convert(None), WAVE, **FEW).signal
    ax = plt.subplots()[1]
    for draw in [lambda: ax.plot(HOURS, WAVE), lambda: signal.plot(ax)][::order]:
        draw()
    for text, place in zip(ticks(ax), ax.get_xticks(), strict=True):
        hour = f"{round(place * 24 + 9) % 24:02}"
        assert text.endswith((f" {hour}", f"{hour}:00")) or (hour, text) == ("00", "Mar-01")


def test_a_zoned_fit_alone_shows_its_own_clock():
    ax = hs.fit_signal(HOURS, WAVE, **FEW).plot().axes[1]
    assert ticks(ax)[1:3] == ["02:00", "04:00"]


def test_a_pandas_date_axis_keeps_its_labels():
    series = pd.Series(WAVE, pd.date_range("2024-01-01", periods=200))
    ax = series.plot()
    before = ticks(ax)
    hs.fit_signal(series.index, series, **FEW).signal.plot(ax)
    assert ticks(ax) == before
    theirs, ours = (line.get_xydata()[[0, -1], 0] for line in ax.lines[:2])
    np.testing.assert_allclose(ours, theirs, atol=1)


def test_polar_axes():
    fit = hs.fit_density(NOISE[:, 0] % (2 * np.pi), (0, 2 * np.pi), periodic=True, **FEW)
    ax = fit.density.plot(plt.subplots(subplot_kw={"projection": "polar"})[1])
    assert len(ticks(ax)) == 8
    assert np.ptp(ax.lines[0].get_xdata()) == pytest.approx(2 * np.pi)


@pytest.mark.parametrize("style", ["default", "dark_background"])
def test_the_rug_shows_on_any_background(style):
    x = np.linspace(0.1, 0.9, 30)
    with plt.style.context(style):
        ax = hs.fit_intensity(x, (0, 1), **FEW).plot(points=x).axes[0]
    assert abs(np.mean(to_rgb(ax.lines[-1].get_color())) - np.mean(ax.get_facecolor()[:3])) > 0.9


@pytest.mark.parametrize(
    ("style", "holds"),
    [
        ({"vmin": 0.01}, lambda image: image.norm.vmin == 0.01),
        ({"vmin": 0, "vmax": 3}, lambda image: image.get_clim() == (0, 3)),
        ({"norm": "log"}, lambda image: isinstance(image.norm, LogNorm)),
        ({"norm": "log", "vmin": 1e-3}, lambda image: image.norm.vmin == 1e-3),
        ({"norm": Normalize(1, 2)}, lambda image: image.get_clim() == (1, 2)),
        ({"rasterized": False}, lambda image: not image.get_rasterized()),
        ({"cmap": "gray", "alpha": 0.5}, lambda image: image.cmap.name == "gray"),
        ({"shading": "gouraud"}, lambda image: image.get_array().shape == (160, 160)),
    ],
)
def test_map_styles_reach_matplotlib(surface, style, holds):
    ax = surface.plot(**style)
    ax.figure.draw_without_rendering()
    assert holds(ax.collections[0])


def test_slices_share_a_scale_that_was_asked_for_by_name():
    axes = hs.fit_signal(NOISE, 9 + NOISE[:, 2], **FEW).signal.plot(norm="log")
    lows = [ax.collections[0].get_array().min() for ax in axes]
    assert {ax.collections[0].norm.vmin for ax in axes} == {min(lows)}
