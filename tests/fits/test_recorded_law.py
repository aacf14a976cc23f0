"""The parts of a density's recording model, each against something independent."""

import numpy as np
import pytest
import shapely
from agreement import assert_near
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import stats
from strategies import seeded

import hscale as hs
from hscale import defaults
from hscale.data.recording import Recording
from hscale.inference.polya import PolyaTree


def fit(*args, **options):
    return hs.fit_density(*args, rng=0, progress=False, **options)


def recording(x):
    values, ties = np.unique(x, return_counts=True)
    return Recording.of(values.astype(float), ties.astype(float), 1, -np.inf, np.inf)


@settings(seeded, max_examples=60)
@given(st.floats(1e-3, 1e3), st.floats(-50, 50), st.floats(3, 30), st.integers(0, 99))
def test_any_step_and_origin_are_found(step, origin, spread, seed):
    x = step * (origin + np.random.default_rng(seed).normal(0, spread, 2000).round())
    found = recording(x)
    assert found.grid.spacing == pytest.approx(step, rel=1e-3)
    assert (found.atoms.size, found.dispersion) == (0, pytest.approx(1, abs=0.7))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_exact_values_are_left_alone(rng, dtype):
    found = [recording(rng.normal(size=n).astype(dtype)) for n in [20, 300] * 50 + [20000] * 3]
    assert not any(r.grid.discrete or r.atoms.size or r.dispersion > 1 for r in found)
    # A few single floats may be round by chance.
    assert sum(not r.plain for r in found) <= (2 if dtype == "f4" else 0)


def test_heaps_have_their_shares(rng):
    x = rng.normal(170, 15, 8000)
    found = recording(np.where(rng.random(8000) < 0.3, 5 * np.round(x / 5), x.round()))
    assert [grid.spacing for grid in found.grids] == [1, 5]
    np.testing.assert_allclose(found.shares, [0.7, 0.3], atol=0.025)


def test_repeated_rows_are_worth_one_each(rng):
    assert fit(np.repeat(rng.normal(size=300), 7)).effective_count == pytest.approx(300, rel=0.02)


def test_heaps_are_in_the_cdf_and_not_in_the_density(rng):
    x = rng.normal(170, 10, 20000)
    result = fit(np.where(rng.random(20000) < 0.5, 10 * np.round(x / 10), x.round()))
    law, at = stats.norm(170, 10), np.arange(155, 186)
    assert_near(result.density, at, law.pdf(at))
    heap = (law.cdf(175) - law.cdf(165) + law.cdf(170.5) - law.cdf(169.5)) / 2
    assert result.probability((170, 170)).mean() == pytest.approx(heap, abs=0.01)


def test_coarse_rounding_adds_no_variance_to_the_smooth_law(rng):
    result = fit(rng.normal(0, 0.7, 50000).round())
    smooth = result.functional(lambda x, weights, f: weights @ (x**2 * f))
    assert smooth.mean() == pytest.approx(0.49, abs=0.015)
    assert result.expectation(np.square).mean() == pytest.approx(0.49 + 1 / 12, abs=0.015)


def test_the_chains_of_cells_match_brute_force(monkeypatch):
    # Three cells and one coefficient, whose posterior is an integral over a line.
    monkeypatch.setattr(defaults, "ALONE_LOG_ODDS", 100)
    counts, edges = np.array([24, 12, 4]), np.arange(4.0)
    result = fit(histogram=(counts, edges), draws=20000)
    assert list(result.report.models) == ["an exponential alone"]
    slopes = np.linspace(-3, 1, 4000)
    cells = np.abs(np.diff(np.exp(slopes[:, None] * edges)))
    weights = np.prod((cells / cells.sum(axis=1, keepdims=True)) ** counts, axis=1)
    mean = np.average(slopes, weights=weights)
    sd = np.average((slopes - mean) ** 2, weights=weights) ** 0.5
    draws = result.score.draws(1.5)
    assert (draws.mean(), draws.std()) == pytest.approx((mean, sd), abs=0.05 * sd + 0.01)


def test_a_loose_tree_is_the_bayesian_bootstrap(rng):
    counts = np.array([30.0, 5, 200, 1, 64])
    draws = PolyaTree(np.full(5, 0.2), counts, 4).draw(np.full((5, 20000), 0.2), 1e9, rng)
    np.testing.assert_allclose(draws.mean(axis=1), stats.dirichlet.mean(counts), rtol=0.03)
    np.testing.assert_allclose(draws.var(axis=1), stats.dirichlet.var(counts), rtol=0.08)


def test_a_tree_wins_only_where_the_smooth_law_is_wrong(rng):
    centre, lumpy = np.full(128, 1 / 128), rng.dirichlet(np.full(128, 5))
    factors = [PolyaTree(centre, rng.multinomial(3000, p) * 1.0, 1) for p in (centre, lumpy)]
    assert factors[0].log_bayes_factor < 0
    assert factors[1].log_bayes_factor > 100


@settings(seeded, max_examples=25)
@given(st.integers(0, 999), st.sampled_from([0.1, 1, 7]), st.sampled_from([0, 0.3]))
def test_the_recorded_answers_agree_with_each_other(seed, step, zeros):
    rng = np.random.default_rng(seed)
    x = (step * rng.negative_binomial(2, 0.2, 300) * (rng.random(300) > zeros)).round(1)
    result, at = fit(x, (0, None), draws=200), np.quantile(x, 0.6, method="lower")
    below = result.cdf.draws(at)
    np.testing.assert_allclose(result.probability((None, at)), below, atol=1e-6)
    np.testing.assert_allclose(result.expectation(lambda v: v <= at), below, atol=1e-3)
    np.testing.assert_allclose(result.expectation(lambda v: v), result.mean(), rtol=1e-3)
    np.testing.assert_array_equal(result.quantile(0.6) <= at, below >= 0.6)
    assert np.mean(result.sample(4000, rng) <= at) == pytest.approx(below.mean(), abs=0.035)


@pytest.mark.parametrize("d", [2, 3])
def test_rounding_and_atoms_in_more_dimensions(rng, d):
    x = rng.normal(size=(1500, d))
    x[:, 0], x[:, 1] = (3 * x[:, 0] + x[:, 1]).round(), np.maximum(x[:, 1], 0)
    result, rest = fit(x), [None] * (d - 2)
    assert result.atoms[(None, 0, *rest)].mean() == pytest.approx(np.mean(x[:, 1] == 0), abs=0.005)
    both = result.probability([(-2, -1), (0, 0), *rest])
    assert abs(both.mean() - np.mean(np.isin(x[:, 0], [-2, -1]) & (x[:, 1] == 0))) < 3 * both.std()
    new = result.sample(500, rng)
    assert (new[:, 0] == new[:, 0].round()).all()


def test_a_fit_that_cannot_agree_with_its_data_says_how(rng, monkeypatch):
    monkeypatch.setattr(defaults, "LOOSENING", (1,))
    monkeypatch.setattr(defaults, "CDF_GAP", 1e-3)
    with pytest.warns(UserWarning, match="distribution function of 'x' is off by"):
        fit(rng.normal(size=500))


def test_a_polygon(rng):
    # Uniform on a triangle, where x has the density 2 (1 − x).
    x = rng.dirichlet([1, 1, 1], 2000)[:, :2]
    result = fit(x, shapely.Polygon([(0, 0), (1, 0), (0, 1)]))
    assert_near(result.density, [[0.2, 0.2], [0.49, 0.5]], 2)
    assert result.density.mean([0.51, 0.5]) == 0
    np.testing.assert_allclose(result.marginal(0).mean([0.1, 0.5]), [1.8, 1], rtol=0.06)
    np.testing.assert_allclose(result.mean().mean(axis=0), x.mean(axis=0), atol=0.01)
    assert result.probability([(0.5, 1), (0.5, 1)]).max() < 1e-3
    assert result.probability([(0, 0.5), (0, 0.5)]).mean() == pytest.approx(0.5, abs=0.03)
    assert result.entropy().mean() == pytest.approx(-np.log(2), abs=0.02)
    assert result.sample(5000, rng).sum(axis=1).max() <= 1
    assert all(mode.location.sum() <= 1.01 for mode in result.modes())
    with pytest.raises(ValueError, match="outside the"):
        fit(np.vstack([x, [0.9, 0.9]]), shapely.Polygon([(0, 0), (1, 0), (0, 1)]))


@pytest.mark.parametrize("d", [1, 2])
def test_plots_show_point_masses(rng, d):
    x = np.maximum(rng.normal(size=(400, d)), 0 if d == 1 else [0, -9])
    figure = fit(x, draws=100).plot()
    legends = [ax.get_legend().get_title().get_text() for ax in figure.axes if ax.get_legend()]
    assert "point mass" in legends + [ax.get_ylabel() for ax in figure.axes]
    pyplot.close(figure)


@pytest.mark.parametrize(("d", "rho"), [(2, 0.9), (2, 0.995), (3, 0.95)])
def test_rounding_keeps_the_correlation(rng, d, rho):
    x = rng.multivariate_normal(np.zeros(d), rho + (1 - rho) * np.eye(d), 2000).round(2)
    result, spread = fit(x, draws=200), np.std(x[:, 0] - x[:, 1])
    assert np.std(result.sample(20000, rng) @ [1, -1, 0][:d]) == pytest.approx(spread, rel=0.08)
    square = result.expectation(lambda v: (v[:, 0] - v[:, 1]) ** 2)
    assert square.mean() ** 0.5 == pytest.approx(spread, rel=0.1)


def test_hours_of_the_day(rng):
    result = fit(np.tile(np.arange(25), 100), (0, 24), periodic=True)
    for box, hours in [((5, 5), 1), ((-1, 0), 3), ((23, 24), 3), ((24, 24), 2), ((0, 24), 25)]:
        assert result.probability(box).mean() == pytest.approx(hours / 25, abs=0.012)
    assert not fit(rng.random(200), (0, 1), periodic=True).probability((0.5, 0.5)).any()


def test_single_floats_answer_to_their_decimals(rng):
    x = np.r_[rng.normal(5, 0.3, 2000).round(1), np.full(300, 0.1)]
    result = fit(x.astype("f4"))
    for value in np.arange(46, 55) / 10:
        assert result.cdf.mean(value) == pytest.approx(np.mean(x <= value), abs=0.02)
        assert result.probability((value, value)).mean() == pytest.approx(np.mean(x == value), 0.3)
    assert list(result.atoms) == [0.1]


def test_counts_on_the_bounds_have_whole_cells(rng):
    result = fit(rng.integers(1, 7, 6000), (1, 6))
    assert len(result.modes()) == 1
    assert_near(result.density, [1, 3.5, 6], 0.2)
    assert result.probability((1, 1)).mean() == pytest.approx(1 / 6, abs=0.015)
    rounded = fit(rng.uniform(1, 6, 6000).round(), (1, 6))
    assert_near(rounded.density, [1, 3.5, 6], 0.2)
    assert rounded.probability((1, 1)).mean() == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("d", [1, 2])
def test_a_score_counts_point_masses(rng, d):
    x = rng.normal(size=(1000, d))
    x[:300, 0] = -999
    score = hs.sklearn.BayesianDensity(random_state=0).fit(x).score_samples([[-999, 0][:d]])
    assert score == pytest.approx(np.log(0.3 * stats.norm.pdf(0) ** (d - 1)), abs=0.15)
