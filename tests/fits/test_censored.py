"""Censored and truncated times, as users give them."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hscale as hs

LAW, AT = stats.fisk(2.5), np.linspace(0.3, 2, 12)


def sample(kind, n, rng):
    """The arguments for times from LAW."""
    death, other = LAW.rvs(n, rng), rng.uniform(0, 3, n)
    if kind == "right":
        return {"x": np.minimum(death, other), "observed": death < other}
    if kind == "left":
        limit = other / 3
        return {"intervals": (np.where(death < limit, -np.inf, death), np.maximum(death, limit))}
    if kind == "visits":
        last = np.floor((death - other) / 0.6) * 0.6 + other
        return {"intervals": (np.minimum(last, 3), np.where(last < 3, last + 0.6, np.inf))}
    entry = np.maximum(other - 1.5, 0)
    seen = death > entry
    return {"x": np.minimum(death, 2.5)[seen], "observed": death[seen] < 2.5, "entry": entry[seen]}


@pytest.mark.parametrize("kind", ["right", "left", "visits", "late entry"])
def test_bands_cover(kind, rng):
    covered = []
    for _ in range(25):
        fit = hs.fit_density(**sample(kind, 300, rng), draws=400, rng=rng)
        for f, truth in ((fit.hazard, LAW.pdf(AT) / LAW.sf(AT)), (fit.survival, LAW.sf(AT))):
            lower, upper = f.band(AT)
            covered.append((lower < truth) & (truth < upper))
    assert 0.9 < np.mean(covered) < 0.99


@pytest.mark.parametrize("seed", range(3))
def test_an_integral_reaches_the_longest_tail_of_any_draw(seed):
    fit = hs.fit_density(**sample("right", 1000, np.random.default_rng(seed)), rng=0)
    np.testing.assert_allclose(fit.density.integral(), 1, rtol=1e-6)


def test_the_functions_agree_with_each_other(rng):
    fit = hs.fit_density(**sample("right", 1000, rng), draws=200, rng=0)
    survival = fit.survival.draws(AT)
    np.testing.assert_allclose(fit.density.draws(AT), fit.hazard.draws(AT) * survival, rtol=1e-5)
    np.testing.assert_allclose(fit.cdf.draws(AT), 1 - survival, atol=1e-12)
    np.testing.assert_allclose(fit.hazard.integral(0, 2), -np.log(survival[:, -1]), rtol=1e-5)
    np.testing.assert_allclose(fit.restricted_mean(2), fit.survival.integral(0, 2), rtol=1e-4)
    np.testing.assert_allclose(fit.density.integral(), 1, rtol=1e-4)
    slope = np.diff(fit.log_density.mean([1 - 1e-5, 1 + 1e-5]))[0] / 2e-5
    assert fit.score.mean(1) == pytest.approx(slope, rel=1e-4)


def test_any_density_has_a_hazard(rng):
    fit = hs.fit_density(rng.exponential(0.5, 4000), (0, None), rng=0)
    assert_near(fit.hazard, [0.1, 1, 2], 2)
    assert_near(fit.survival, [0.1, 1], np.exp([-0.2, -2]))
    assert fit.survival.mean([-1, np.inf]).tolist() == [1, 0]
    assert np.isfinite(fit.hazard.band(8)).all()
    assert fit.restricted_mean(1).mean() == pytest.approx((1 - np.exp(-2)) / 2, rel=0.05)


def test_the_tail_is_unknown_beyond_survivors(rng):
    death = rng.exponential(size=5000)
    fit = hs.fit_density(np.minimum(death, 0.7), observed=death < 0.7, rng=0)
    (sure, gone), (_, left) = fit.survival.band([0.7, 2])
    assert sure > 0.47
    assert gone < 0.01 < 0.45 < left


def test_heaped_times_follow_kaplan_meier(rng):
    days = np.ceil(100 * LAW.rvs(1500, rng))
    days = np.where(rng.random(1500) < 0.3, 30 * np.ceil(days / 30), days)
    dropout = rng.integers(1, 400, 1500)
    steps = stats.ecdf(
        stats.CensoredData.right_censored(np.minimum(days, dropout), days > dropout)
    ).sf
    fit = hs.fit_density(np.minimum(days, dropout), observed=days <= dropout, rng=0)
    lower, upper = fit.survival.band(times := np.arange(5, 250), simultaneous=True)
    assert ((lower <= steps.evaluate(times)) & (steps.evaluate(times) <= upper)).all()
    np.testing.assert_allclose(fit.steps[1], steps.evaluate(fit.steps[0][:-1]))


def test_turnbull_matches_the_isotonic_estimate(rng):
    from scipy.optimize import isotonic_regression

    visits = np.sort(rng.uniform(0, 3, 60))
    failed = LAW.rvs(60, rng) < visits
    ends = np.where(failed, 0, visits), np.where(failed, visits, np.inf)
    edges, heights = hs.fit_density(intervals=ends, draws=10, rng=0).steps
    found = heights[np.searchsorted(edges[:-1], visits, "right") - 1]
    np.testing.assert_allclose(found, 1 - isotonic_regression(1.0 * failed).x, atol=2e-3)


def test_deaths_at_once_are_a_point_mass(rng):
    times = np.r_[np.zeros(100), rng.exponential(size=300)]
    fit = hs.fit_density(np.minimum(times, 2), observed=times < 2, rng=0)
    assert fit.atoms[0].mean() == pytest.approx(0.25, abs=0.01)
    np.testing.assert_allclose(fit.density.integral() + fit.atoms[0], 1, atol=1e-3)
    assert_near(fit.hazard, [0.2, 1], 1)


def test_values_below_a_limit_of_detection(rng):
    x = rng.normal(-5, 1, 2000)
    fit = hs.fit_density(intervals=(np.where(x < -5.5, -np.inf, x), np.maximum(x, -5.5)), rng=0)
    assert_near(fit.density, [-5, -4], stats.norm.pdf([0, 1]))
    assert_near(fit.cdf, -5.5, stats.norm.cdf(-0.5))


def test_the_forms_of_the_data_agree(rng):
    rows = sample("right", 200, rng)
    times, events = rows["x"], rows["observed"]
    forms = [
        {"x": times.tolist(), "observed": events.astype(int).tolist()},
        {"x": pd.Series(times), "observed": pd.Series(events), "entry": 0},
        {"intervals": np.column_stack([times, np.where(events, times, np.inf)])},
        {"x": np.append(times, np.nan), "observed": np.append(events, 1)},
    ]
    expected = hs.fit_density(**rows, draws=20, rng=0).hazard.draws(AT)
    for form in forms:
        fit = hs.fit_density(**form, draws=20, rng=0)
        np.testing.assert_allclose(fit.hazard.draws(AT), expected, rtol=1e-6)
    assert fit.missing == 1
    fit = hs.fit_density(pd.to_timedelta(times, "D"), observed=events, draws=20, rng=0)
    np.testing.assert_allclose(fit.hazard.draws(pd.to_timedelta(AT, "D")), expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"intervals": ([0, 3, 1], [1, 2, 2])}, "low above high in 1 row.*position 1"),
        ({"x": [1, 2, 3], "entry": [0, 1, 4]}, "entry is after the exit.*position 2"),
        ({"x": [1, 2, 3], "observed": [1, 2, 2]}, "observed must be.*position 1, 2"),
        ({"x": [1, 2, 3], "observed": [1, 0]}, "observed must have one value for each of the 3"),
        ({"x": [1, 0, 0], "observed": [1, 0, 0], "by": [*"abb"]}, "group 'b'.*position 1, 2"),
        ({"x": [0, 0], "observed": [0, 0]}, "every time is censored at 0"),
        ({"intervals": ([0, 1], [1, np.nan])}, "NaN at one end.*position 1"),
        ({"x": [1, -2], "observed": [1, 1], "bounds": (0, None)}, "outside the bounds.*position 1"),
        ({"x": [1, 2], "intervals": ([0, 1], [1, 2])}, "intervals takes the place of x"),
        ({"x": [1, 2], "observed": [1, 1], "errors": 1}, "observed cannot be combined with errors"),
        ({"x": np.ones((5, 2)), "entry": 0}, "x must have one column"),
    ],
)
def test_impossible_rows_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        hs.fit_density(**arguments)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(1, 20), st.sampled_from([0, 1, 5, np.inf])),
        min_size=3,
        max_size=30,
    ),
    st.sampled_from([1e-6, 1, 1e9]),
)
def test_any_mix_of_rows_gives_a_law(rows, unit):
    entry, low, high = unit * np.cumsum(rows, axis=1).T
    fit = hs.fit_density(intervals=(low, high), entry=entry, draws=50, rng=0)
    survival = fit.survival.draws(unit * np.linspace(-1, 40, 50))
    assert (survival[:, 0] == 1).all()
    assert (np.diff(survival) <= 1e-12).all()
    assert survival.min() >= 0
