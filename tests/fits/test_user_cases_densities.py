"""Inputs on which other density estimators have failed their users, with default settings."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near, assert_same
from scipy import special, stats

import hscale as hs

GRID = np.linspace(-2, 2, 9)


def fit(*args, **options):
    result = hs.fit_density(*args, rng=0, progress=False, **options)
    assert result.diagnostics.rhat < 1.01
    return result


def peaks(result, x):
    """Where the posterior mean density has a local maximum that anyone would see."""
    f = result.density.mean(x)
    return x[1:-1][(f[1:-1] > f[:-2]) & (f[1:-1] > f[2:]) & (f[1:-1] > 0.01 * f.max())]


@pytest.mark.parametrize(("factor", "shift"), [(1e-3, 0), (1, 1e9), (1e120, 0), (1e-120, 0)])
def test_units_and_origin(rng, factor, shift):
    x = rng.normal(size=1000)
    moved = fit(factor * x + shift)
    assert_same(factor * moved.density.mean(factor * GRID + shift), fit(x).density.mean(GRID))


def test_known_bound(rng):
    result = fit(rng.exponential(size=5000), bounds=(0, None))
    assert_near(result.density, 0, 1)
    assert_near(result.score, [0, 0.01, 0.1, 1], -1)
    assert result.density.mean(-1e-9) == 0
    assert result.cdf.mean(0) == 0


def test_bounds_do_not_wrap_around(rng):
    x = rng.exponential(size=5000)
    result = fit(x, bounds=(x.min(), x.max()))
    assert_near(result.density, x.min(), 1)
    assert result.density.mean(x.max()) < 0.005


def test_circle(rng):
    result = fit(rng.vonmises(np.pi, 8, 1000), bounds=(-np.pi, np.pi), periodic=True)
    assert_near(result.density, [-np.pi, np.pi], np.exp(8) / (2 * np.pi * special.i0(8)))


def test_wind_straddles_the_seam(data):
    result = fit(pd.read_csv(data / "wind.csv"), bounds=(0, 2 * np.pi), periodic=True)
    for f in (result.density, result.score):
        np.testing.assert_allclose(f.draws(1e-9), f.draws(2 * np.pi - 1e-9), atol=1e-5)
    assert abs(result.modes()[0].location - 0.1) < 0.2


def test_bound_in_two_dimensions(rng):
    x = np.column_stack([np.abs(rng.normal(size=4000)), rng.normal(size=4000)])
    result = fit(x, bounds=[(0, None), (None, None)])
    assert_near(result.density, [0, 0], 1 / np.pi)
    assert result.density.mean([-0.01, 0]) == 0


def test_counts_are_repeated_rows():
    values, counts = np.arange(5), [10, 200, 600, 200, 10]
    repeated = fit(np.repeat(values, counts)).density.mean(values)
    np.testing.assert_allclose(fit(values, counts=counts).density.mean(values), repeated)
    cells = np.diff(fit(values, counts=counts).cdf.mean(np.arange(6) - 0.5))
    np.testing.assert_allclose(cells, np.divide(counts, 1020), atol=0.02)


def test_importance_weights(rng):
    x = rng.normal(0, 2, 4000)
    weights = stats.norm.pdf(x, 1, 0.5) / stats.norm.pdf(x, 0, 2)
    result, at = fit(x, weights=weights), [0.5, 1, 1.5]
    assert_same(fit(x, weights=1000 * weights).density.mean(at), result.density.mean(at))
    assert_near(result.density, at, stats.norm.pdf(at, 1, 0.5))
    direct = fit(rng.normal(1, 0.5, round(weights.sum() ** 2 / (weights @ weights))))
    assert result.mean().std() == pytest.approx(direct.mean().std(), rel=0.2)


def test_collinear_data_is_an_error(rng):
    x = rng.normal(size=1000)
    with pytest.raises(ValueError, match="collinear"):
        fit(np.column_stack([x, 3 * x + 1]))


def test_strong_correlation_costs_no_accuracy(rng):
    z, at, errors = rng.normal(size=(2000, 2)), rng.normal(size=(300, 2)), []
    for rho in (0, 0.99):
        root = np.linalg.cholesky([[1, rho], [rho, 1]])
        truth = stats.multivariate_normal(cov=root @ root.T).logpdf(at @ root.T)
        errors.append(np.mean((fit(z @ root.T).log_density.mean(at @ root.T) - truth) ** 2))
    assert errors[1] < 1.2 * errors[0] < 0.02


def test_nearly_all_tied():
    result = fit([3] * 40 + [4, 6, 9])
    x = np.linspace(-5, 20, 2001)
    assert np.isfinite(result.log_density.band(x)).all()
    smooth = np.trapezoid(result.density.mean(x), x)
    assert smooth + result.atoms[3].mean() == pytest.approx(1, abs=0.02)
    assert result.probability((2, 4)).mean() > 0.75


@pytest.mark.parametrize(("n", "mean", "sd"), [(5000, 50, 5), (10**5, 0, 2)])
def test_rounding_leaves_no_comb(rng, n, mean, sd):
    result = fit(np.round(rng.normal(mean, sd, n)))
    assert len(peaks(result, mean + sd * np.linspace(-4, 4, 801))) == len(result.modes()) == 1
    assert_near(result.density, mean, stats.norm.pdf(0, 0, sd))


@pytest.mark.parametrize(
    ("name", "column", "spacing", "most"),
    [("stamps", 0, 0.001, 9), ("faithful", 0, 1 / 60, 3), ("faithful", 1, 1, 2)],
)
def test_real_rounding_leaves_no_comb(data, name, column, spacing, most):
    # Published analyses of the stamps find seven to nine modes.
    x = pd.read_csv(data / f"{name}.csv").iloc[:, column]
    found = peaks(fit(x), np.linspace(x.min(), x.max(), 2001))
    assert 2 <= len(found) <= most
    assert np.diff(found).min() > 3 * spacing


@pytest.mark.parametrize("n", [1000, 50000])
def test_a_far_outlier_spoils_nothing(rng, n):
    x = rng.normal(size=n)
    result = fit(np.append(x, 5000))
    assert_same(result.density.mean(GRID), fit(x).density.mean(GRID))
    assert result.log_density.mean(5000) > -25


def test_heavy_tail(data):
    loss = pd.read_csv(data / "danish.csv")["loss"]
    result, at = fit(loss, bounds=(1, None)), np.array([1.2, 1.5, 2, 3, 5, 10, 20, 50, 100])
    observed = (loss.to_numpy()[:, None] > at).sum(axis=0)
    expected = len(loss) * (1 - result.cdf.mean(at))
    assert (np.abs(observed - expected) < 3 * np.sqrt(expected)).all()


def test_far_tail(rng):
    result = fit(rng.normal(6, 1, 2000))
    lower, upper = result.log_density.band([0, 6])
    assert lower[0] < -18.9 < upper[0]
    assert upper[0] - lower[0] > max(2, 10 * (upper[1] - lower[1]))
    assert np.isfinite(result.log_density.draws([-1e300, -1e6, 1e6, 1e300])).all()


def test_shapes_of_answers(rng):
    f = fit(rng.normal(size=500), draws=100).density
    assert np.ndim(f.mean(0)) == np.ndim(f.sd(0)) == np.ndim(f.band(0)[0]) == 0
    assert f.draws(0).shape == (100,)
    assert f.mean([0, 1]).shape == f.mean([[0], [1]]).shape == (2,)
    assert f.mean([]).shape == f.band([], simultaneous=True)[0].shape == (0,)
    assert f.draws([]).shape == (100, 0)
    assert f.mean([0, 50])[0] == pytest.approx(f.mean(0), rel=1e-12)
    assert np.ptp(f.band([0, 50], simultaneous=True), axis=0)[0] < 1.5 * np.ptp(f.band(0))
