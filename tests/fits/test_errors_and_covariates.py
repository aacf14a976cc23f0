"""Densities beneath errors of measurement, and densities given covariates."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hscale as hs


@pytest.mark.parametrize("equal", [True, False])
def test_bands_cover_beneath_errors(equal, rng):
    law, covered = stats.gamma(6), []
    at = law.ppf(np.linspace(0.03, 0.97, 15))
    for _ in range(20):
        sd = 1.2 if equal else rng.choice([0.1, 1, 2], 500)
        fit = hs.fit_density(rng.normal(law.rvs(500, rng), sd), errors=sd, draws=400, rng=rng)
        lower, upper = fit.density.band(at)
        covered.append((lower < law.pdf(at)) & (law.pdf(at) < upper))
    assert 0.9 < np.mean(covered) < 0.99


def test_errors_are_taken_out(rng):
    x = rng.normal(size=5000) + 0.8 * rng.normal(size=5000)
    assert_near(hs.fit_density(x, errors=0.8, rng=0).density, [0, 1], stats.norm.pdf([0, 1]))
    assert_near(hs.fit_density(x, errors=0, rng=0).density, [0, 1], stats.norm.pdf([0, 1], 0, 1.28))


def test_only_true_values_keep_within_the_bounds(rng):
    x = rng.exponential(size=3000) + 0.3 * rng.normal(size=3000)
    assert_near(hs.fit_density(x, (0, None), errors=0.3, rng=0).density, [0, 1], np.exp([0, -1]))
    with pytest.raises(ValueError, match="outside the bounds by more than 5 times their errors"):
        hs.fit_density(x, (0, None), errors=0.01)


def test_conditional_bands_cover(rng):
    covered, at = [], np.linspace(0.1, 1.9, 8)
    for _ in range(10):
        x = rng.uniform(0, 2, 300)
        fit = hs.fit_density(rng.normal(np.sin(2 * x), 0.2 + 0.2 * x), given=x, draws=400, rng=rng)
        for p in (0.1, 0.5, 0.9):
            lower, upper = fit.quantile_curve(p).band(at)
            truth = stats.norm.ppf(p, np.sin(2 * at), 0.2 + 0.2 * at)
            covered.append((lower < truth) & (truth < upper))
        law = stats.norm(np.sin(2), 0.4)
        lower, upper = fit.at(1).density.band(y := law.ppf(at / 2))
        covered.append((lower < law.pdf(y)) & (law.pdf(y) < upper))
    assert 0.9 < np.mean(covered) < 0.99


@pytest.fixture(scope="module")
def forked():
    """One mode gives way to another, which no location and scale can follow."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1500)
    y = rng.normal(np.where(rng.random(1500) < stats.logistic.cdf(x), 2, -2), 0.5)
    return hs.fit_density(y, given=x, draws=200, rng=0)


def test_the_shape_can_change(forked):
    shares = stats.logistic.cdf([-1, 1])
    assert_near(forked.at(1).density, [-2, 2], shares * stats.norm.pdf(0, 0, 0.5), 0.6)
    assert len(forked.at(0).modes()) == 2


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-3, 3), st.floats(0.01, 0.9), st.floats(1e-4, 0.09))
def test_quantile_curves_are_those_of_each_law_and_cannot_cross(forked, x, p, gap):
    lower, upper = (forked.quantile_curve(level).draws(x) for level in (p, p + gap))
    assert (lower < upper).all()
    np.testing.assert_allclose(lower, forked.at(x).quantile(p), atol=1e-3)
    np.testing.assert_allclose(forked.at(x).density.integral(), 1, rtol=1e-4)


def test_two_covariates_and_their_slopes(rng):
    table = pd.DataFrame(rng.random((800, 2)), columns=["a", "b"])
    fit = hs.fit_density(rng.normal(3 * table.a - table.b, 0.3), given=table, draws=200, rng=0)
    median = fit.quantile_curve(0.5)
    assert_near(median, {"b": 0.2, "a": 0.7}, 1.9)
    assert_near(median.gradient, [0.5, 0.5], [3, -1], 3)
    assert fit.at({"b": 0.2, "a": 0.7}).mean().mean() == pytest.approx(1.9, abs=0.1)
    across = np.diff(median.derivative((1, 0)).draws([[0.5, 0.499], [0.5, 0.501]]))[:, 0] / 0.002
    np.testing.assert_allclose(median.derivative((1, 1)).draws([0.5, 0.5]), across, atol=0.01)


def test_a_bound_holds_for_every_covariate(rng):
    x = rng.uniform(0, 3, 1000)
    fit = hs.fit_density(rng.gamma(3, np.exp(x)), (0, None), given=x, draws=200, rng=0)
    assert_near(fit.quantile_curve(0.9), [0.5, 2.5], stats.gamma.ppf(0.9, 3) * np.exp([0.5, 2.5]))
    assert fit.at(1).density.mean(-0.1) == 0
    with pytest.warns(UserWarning, match="beyond the data"):
        fit.at(10)


ROWS = np.random.default_rng(0).normal(size=(50, 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"errors": -1}, "errors must be a standard deviation"),
        ({"errors": np.r_[np.nan, np.ones(49)]}, "1 point.* whose errors are negative or not"),
        ({"errors": 3}, "errors are too large"),
        ({"errors": [1, 2]}, "errors must have one value for each of the 50"),
        ({"errors": 1, "x": ROWS}, "errors is for one column"),
        ({"errors": 1, "periodic": True}, "errors cannot be combined with periodic"),
        ({"given": ROWS}, "given one or two, not 1 and 3"),
        ({"given": ROWS[1:, 1]}, "given must have a row for each of the 50"),
        ({"given": np.ones(50)}, "given has no spread"),
        ({"given": 2 * ROWS[:, 0]}, "all but a function of given"),
        ({"given": ["a", "b"] * 25}, "use by= for groups"),
        ({"given": ROWS[:, 1], "by": ROWS[:, 2] > 0}, "given cannot be combined with by"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hs.fit_density(**{"x": ROWS[:, 0]} | arguments)


def test_very_unequal_errors(rng):
    sd = rng.lognormal(-1, 2, 1000)
    fit = hs.fit_density(rng.normal(rng.normal(size=1000), sd), errors=sd, draws=200, rng=0)
    assert_near(fit.density, [0, 1], stats.norm.pdf([0, 1]))


def test_a_quantile_curve_within_a_point_mass(rng):
    x = rng.random(600)
    fit = hs.fit_density(
        rng.gamma(5, size=600) * (rng.random(600) > 0.4), given=x, draws=100, rng=0
    )
    assert fit.quantile_curve(0.15).band(0.5) == (0, 0)
