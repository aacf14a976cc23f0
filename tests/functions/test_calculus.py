"""Arithmetic, integrals, extremes and roots, against closed forms and brute force."""

import pickle
from dataclasses import dataclass
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import simpson

import hscale as hs
from hscale.data.columns import Column
from hscale.functions.sources import Source, View
from hscale.geometry.windows import Window

FEW = {"draws": 60, "threads": 1, "rng": 0, "progress": False}
SHIFTS = np.linspace(-0.02, 0.02, 39)
SHUFFLE = np.random.default_rng(0).permutation(39)
S = SHIFTS[SHUFFLE]


@dataclass(frozen=True, eq=False)
class Known(Source):
    """formula(x₁, …, s), with a draw for each shift s, on the unit cube."""

    formula: object
    view: View
    order = SHUFFLE

    def values(self, points, order):
        return self.formula(*points.T[..., None], SHIFTS)

    def beyond(self, points, order):
        return ~self.view.window.contains(points), np.nan


def known(formula, d=1):
    view = View(tuple(map(Column, "xyz"[:d])), Window(np.zeros(d), np.ones(d)))
    return hs.RandomFunction(Known(formula, view), "f", ((0,) * d,))


@cache
def fitted(name):
    rng = np.random.default_rng(len(name))
    t = np.linspace(0, 7, 300)
    if name in ("sine", "cosine"):
        t = t + (name == "cosine")
        return hs.fit_signal(t, 2 + np.sin(t + len(name) - 4) + rng.normal(0, 0.1, 300), **FEW)
    if name == "plane":
        return hs.fit_density(rng.normal(size=(500, 2)) @ [[1, 2], [0, 1]], **FEW)
    if name == "space":
        return hs.fit_density(rng.normal(size=(300, 3)), **FEW)
    x, bounds = {
        "normal": (rng.normal(3, 1, 500), None),
        "heavy": (rng.standard_t(1, 500), None),
        "gamma": (rng.gamma(3, size=500), (0, None)),
        "uniform": (rng.uniform(1, 4, 500), (1, 4)),
        "pole": (rng.gamma(0.5, size=500), (0, None)),
    }[name]
    return hs.fit_density(x, bounds, **FEW)


FORMULAS = [
    lambda f, g: f + g,
    lambda f, g: 1 - f - 3 * g,
    lambda f, g: f * g,
    lambda f, g: f / g,
    lambda f, g: np.float64(2) / f,
    lambda f, g: -(f**2) + g**-0.5,
    lambda f, g: (f - g) ** 3 / (1 + f * f),
    lambda f, g: (2 * f) ** 1.5 / (g * f / 4),
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("kind", ["signals", "densities", "planes"])
def test_arithmetic_is_draw_by_draw_with_exact_derivatives(kind, formula):
    f, g, x = {
        "signals": lambda: (fitted("sine").signal, fitted("cosine").signal, np.array([1.5, 3, 6])),
        "densities": lambda: (fitted("normal").density, fitted("gamma").density, np.arange(1.0, 5)),
        "planes": lambda: (p := fitted("plane").density, p + 0.1, np.array([[0, 0.5], [1, 1]])),
    }[kind]()
    h = formula(f, g)
    draws = formula(f.draws(x), g.draws(x))
    assert_allclose(pickle.loads(pickle.dumps(h)).draws(x), draws, rtol=1e-9, atol=1e-12)
    assert_allclose(h.mean(x), draws.mean(0), rtol=1e-9, atol=1e-12)
    assert_allclose(h.band(x, 0.8), np.quantile(draws, [0.1, 0.9], 0, method="weibull"), rtol=1e-8)
    lower, upper = h.band(x, 0.8, simultaneous=True)
    assert ((lower <= draws) & (draws <= upper)).all(axis=1).mean() == pytest.approx(0.8, abs=0.02)
    for step in [*np.eye(f.d, dtype=int), np.eye(f.d, dtype=int)[0]]:
        differences = (h.draws(x + 1e-4 * step) - h.draws(x - 1e-4 * step)) / 2e-4
        h = h.derivative(step)
        assert_allclose(h.draws(x), differences, atol=1e-4 * np.abs(differences).max())


def test_functions_of_one_fit_stay_paired():
    fit, x = fitted("gamma"), [1, 2, 5]
    assert_allclose((fit.density.derivative() / fit.density).draws(x), fit.score.draws(x), 1e-9)
    hazard = fit.density / (1 - fit.cdf)
    x = np.linspace(0.1, 4, 2001)
    expected = simpson(fit.density.draws(x) / (1 - fit.cdf.draws(x)), x=x)
    assert_allclose(hazard.integral(0.1, 4), expected, rtol=1e-8)
    score, at = fitted("plane").score, [[0, 1], [1, 1]]
    assert_allclose((score - score / 4).draws(at), 0.75 * score.draws(at))


def test_arithmetic_beyond_a_domain():
    f, g, signal = fitted("uniform").density, fitted("normal").density, fitted("sine").signal
    assert_allclose((f - g).draws([0, 2]), f.draws([0, 2]) - g.draws([0, 2]))
    assert_array_equal((f / g).band([0, 5], simultaneous=True), np.zeros((2, 2)))
    assert (f + 2).mean(9) == 2
    assert (f * g).derivative().mean(9) == 0
    assert_allclose((g / g).draws([-300, 300]), 1)  # where both underflow
    for undefined, x in [(g / f, 0), (signal + g, 20), (signal * 0, 20), ((signal - 5) ** 0.5, 3)]:
        with pytest.warns(UserWarning, match="get NaN"):
            assert np.isnan(undefined.band(x, simultaneous=True)).all()


def test_operands_with_other_units_origins_zones_and_orders(rng):
    seconds = np.arange(300.0)
    t = pd.Timestamp("2024-03-01 12:00", tz="UTC") + pd.to_timedelta(seconds, "s")
    y = np.sin(seconds / 50) + rng.normal(0, 0.1, 300)
    f = hs.fit_signal(t, y, time_unit="second", **FEW).signal
    wide = t[0] + pd.to_timedelta(100 * seconds, "s")
    g = hs.fit_signal(wide.tz_convert("Asia/Tokyo"), y, time_unit="minute", **FEW).signal
    at = t[5::100]
    assert_allclose((f - g).draws(at), f.draws(at) - g.draws(at), atol=1e-8)
    slope = f.derivative().draws(at) - g.derivative().draws(at) / 60
    assert_allclose((f - g).derivative().draws(at), slope, atol=1e-8)
    assert_allclose((g - f).derivative().draws(at), -60 * slope, atol=1e-6)
    assert abs(f.argmax().mean() - t[79]) < pd.Timedelta(10, "s")
    assert abs((g * 0 + f).roots(0.0, t[20])[0].location - t[157]) < pd.Timedelta(10, "s")
    assert_array_equal(f.to_xarray(t[:3])["t"].to_index(), t[:3])
    a, b = (hs.fit_density(times, **FEW).quantile for times in (t, wide))
    assert_array_equal((b - a).mean(0.5).astype("m8[m]") // np.timedelta64(1, "h"), 4)
    plt.close(a.plot().figure)
    with pytest.raises(TypeError, match="dates"):
        a + b
    with pytest.raises(TypeError, match="holds dates with a time zone, and 't' holds numbers"):
        f + fitted("sine").signal
    x, z = rng.normal(size=(2, 200)) * [[1], [5]]
    p, q = (hs.fit_density(data, **FEW).density for data in ({"x": x, "z": z}, {"z": z, "x": x}))
    at = {"x": 0.5, "z": 3}
    expected = p.derivative((1, 0)).draws(at) + q.derivative((0, 1)).draws(at)
    assert_allclose((p + q).derivative((1, 0)).draws(at), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f + known(np.add), "60 and 39 draws"),
        (lambda f: f + fitted("plane").density, "different coordinates"),
        (lambda f: f - hs.fit_signal([50, 51, 52], [1, 2, 4], **FEW).signal, "no range in common"),
        (lambda f: np.ones(3) * f, "one number"),
        (lambda f: f + "1", "must be a number"),
        (lambda f: f * np.nan, "finite"),
        (lambda f: f**f, "exponent"),
        (lambda f: fitted("plane").score ** 2, "gradient"),
        (lambda f: fitted("plane").score.max(), "gradient"),
        (lambda f: fitted("plane").density.roots(), "one dimension"),
        (lambda f: fitted("plane").density.integral(0, 1), "a must be a corner"),
        (lambda f: f.integral(0, 50), "no finite value"),
        (lambda f: f.integral(np.nan, 1), "a must not be"),
        (lambda f: f.max(3, 2), "a must be below b"),
        (lambda f: fitted("normal").cdf.integral(0, np.inf), "diverges"),
        (lambda f: f.to_xarray({"s": 3}), "grid"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(fitted("sine").signal)


@pytest.mark.parametrize("name", ["normal", "heavy", "gamma", "uniform", "pole"])
def test_integrals_of_a_density(name):
    fit = fitted(name)
    assert_allclose(fit.density.integral(), 1, atol=1e-3)
    assert_allclose(fit.density.integral(2, np.inf), 1 - fit.cdf.draws(2), atol=1e-4)
    assert_allclose(fit.density.integral(3, 1.5), np.diff(fit.cdf.draws([3, 1.5]))[:, 0], atol=1e-4)


@pytest.mark.parametrize("name", ["plane", "space"])
def test_integrals_and_peaks_in_more_dimensions(name, rng):
    fit = fitted(name)
    f, d = fit.density, len(fit.names)
    assert_allclose(f.integral(), 1, atol=2e-3)
    assert_allclose(f.integral([0] * d, [1] * d), fit.probability([(0, 1)] * d), rtol=2e-3)
    top = f.max()
    assert_allclose(np.diag(f.draws(f.argmax())), top, rtol=1e-3)
    assert (f.draws(rng.normal(0, 0.3, (3000, d))).max(axis=1) < 1.001 * top).all()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(0, 7), st.floats(0, 7))
def test_the_fundamental_theorem(a, b):
    f = fitted("sine").signal
    assert_allclose(f.derivative().integral(a, b), f.draws(b) - f.draws(a), atol=1e-8)


def test_a_fast_wave_with_nearly_equal_peaks():
    f = known(lambda x, s: np.cos(200 * np.pi * (x - s)) - 1e-2 * (x - 0.5 - s) ** 2)
    assert_allclose(f.argmax(), 0.5 + S, atol=1e-6)
    assert_allclose(f.max(), 1, atol=1e-7)
    assert_allclose(f.integral(), -1e-2 * (1 / 12 + S**2), atol=1e-10)
    assert len(known(lambda x, s: np.cos(200 * np.pi * x) + s).roots()) == 200


def test_steps_and_kinks_at_places_that_differ_between_draws():
    kink = known(lambda x, s: np.abs(x - 0.4 - s))
    assert_allclose(kink.integral(), ((0.4 + S) ** 2 + (0.6 - S) ** 2) / 2, atol=1e-8)
    assert_allclose(kink.argmin(), 0.4 + S, atol=1e-4)
    assert_allclose(kink.max(), 0.6 - S, atol=1e-9)
    step = known(lambda x, s: (x > 0.3 + s) * (2 - x))
    assert_allclose(step.integral(0, 1), ((1.7 - S) ** 2 - 1) / 2, atol=1e-8)
    assert_allclose(step.max(), 1.7 - S, atol=1e-8)
    assert_allclose(step.min(), 0, atol=1e-12)
    (root,) = step.roots(0.5, credibility=0.9)
    assert_allclose([root.lower, root.upper], 0.3 + SHIFTS[[1, -2]], atol=1e-8)


@pytest.mark.parametrize("d", [2, 3])
def test_closed_forms_in_more_dimensions(d):
    centre = [0.3, 0.6, 1.5][:d]  # the third is beyond the box
    f = known(lambda *x: -sum((x[i] - centre[i] - x[-1]) ** 2 for i in range(d)), d)
    peaks = np.add.outer(S, centre)
    assert_allclose(f.argmax(), np.minimum(peaks, 1), atol=1e-5)
    assert_allclose(f.integral(), -((peaks - 0.5) ** 2 + 1 / 12).sum(axis=1))


def test_extremes_stay_inside_a_polygon(rng):
    points = rng.random((3000, 2)) ** 0.5
    window = shapely.Polygon([(0, 0), (1, 0), (0, 1)])
    f = hs.fit_intensity(points[points.sum(axis=1) < 1], window, **FEW).intensity
    assert (f.argmax().sum(axis=1) <= 1 + 1e-6).all()
    assert (f.draws(points[points.sum(axis=1) < 1]).max(axis=1) <= 1.001 * f.max()).all()
    assert 0.45 < (f / f).to_xarray(30)["inside"].mean() < 0.55
    with pytest.raises(ValueError, match="polygon"):
        f.integral()


def test_roots_against_each_draws_own():
    f, x = fitted("sine").signal, np.linspace(0, 7, 20_001)
    roots, draws = f.roots(2.5, credibility=0.8), f.draws(x)
    assert [root.direction for root in roots][:2] == [1, -1]
    for root in roots[:2]:
        near = np.abs(x - root.location) < 0.5
        own = x[near][np.abs(draws[:, near] - 2.5).argmin(axis=1)]
        ends = np.quantile(own, [0.1, 0.9], method="weibull")
        assert_allclose([root.lower, root.upper], ends, atol=4e-4)
        assert f.mean(root.location) == pytest.approx(2.5, abs=1e-6)
    assert f.roots(9) == (f - f).roots() == []
    (mode,), (turn,) = fitted("normal").modes(), fitted("normal").score.roots()
    # A draw's highest point lies between its first turn and its last.
    assert turn.lower - 0.01 < mode.lower < turn.location < mode.upper < turn.upper + 0.01


def test_doubtful_crossings_merge_into_one():
    f = known(lambda x, s: 100 * (x - 0.5) ** 5 + 0.002 * np.sin(90 * x) + s)
    assert len(f.roots(probability=0)) > 1
    (root,) = f.roots()
    assert root.probability == 1
    assert root.lower < 0.35 < root.location < 0.65 < root.upper


def test_to_xarray_and_plots():
    f = fitted("normal").density / fitted("gamma").density
    data = f.to_xarray(level=0.8)
    assert_array_equal(data["mean"], f.mean(data["x"]))
    assert_array_equal([data["lower"], data["upper"]], f.band(data["x"], 0.8))
    score = fitted("plane").score
    data = score.to_xarray({"x1": [0, 1, 2], "x2": 4})
    assert dict(data.sizes) == {"x1": 3, "x2": 4, "component": 2}
    assert_allclose(data["sd"][1, 2], score.sd([1, data["x2"][2].item()]))
    assert f.plot().get_ylabel() == "density / density"
    (fitted("plane").density * fitted("plane").log_density).plot()
    plt.close("all")
