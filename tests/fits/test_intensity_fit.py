"""Intensity fits against Shapely, direct Poisson regressions and simulation."""

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import optimize

import hscale as hs

FEW = {"draws": 400, "threads": 1, "rng": 0}
SQUARE = [(0, 1), (0, 1)]
RING = shapely.Point(0.5, 0.5).buffer(0.5) - shapely.box(0.3, 0.4, 0.6, 0.7)
ISLANDS = shapely.Polygon([(0, 0), (0.5, 0.1), (0.1, 0.6)]) | shapely.box(0.7, 0.6, 1, 1)
CENTRES = (np.arange(20) + 0.5) / 20


def pattern(rng, rate, window=None, slope=0.0):
    """A Poisson pattern of intensity rate · exp(slope (x − 1))."""
    x = rng.random((rng.poisson(rate), 2))
    x = x[rng.random(len(x)) < np.exp(slope * (x[:, 0] - 1))]
    return x if window is None else x[shapely.contains_xy(window, *x.T)]


@pytest.mark.parametrize("window", [RING, ISLANDS])
def test_areas_match_shapely(window, rng):
    fit = hs.fit_intensity(pattern(rng, 500, window), window, field=False, **FEW)
    rate, region = fit.intensity.draws([0.2, 0.2]), shapely.Point(0.4, 0.4).buffer(0.45)
    np.testing.assert_allclose(fit.expected_count() / rate, window.area, rtol=1e-4)
    np.testing.assert_allclose(fit.expected_count(region) / rate, (region & window).area, rtol=1e-4)
    assert not fit.expected_count(shapely.box(5, 5, 6, 6)).any()


@pytest.mark.parametrize(
    ("options", "effort"),
    [
        ({"exposure": 4}, 4),
        ({"replicates": 5, "exposure": 2}, 10),
        ({"exposure": lambda x, y: 1 + 4 * x}, 3),
        ({"exposure": hs.Raster(1 + 4.0 * (CENTRES > 0.5), [CENTRES])}, 3),
    ],
)
def test_exposure_divides_the_rate(options, effort, rng):
    fit = hs.fit_intensity(rng.random((900, 2)), SQUARE, field=False, **options, **FEW)
    assert fit.intensity.mean([0.5, 0.5]) == pytest.approx(900 / effort, rel=0.01)
    total = fit.expected_count().mean() * options.get("replicates", 1)
    assert total == pytest.approx(900, rel=0.01)
    np.testing.assert_allclose(fit.expected_count(SQUARE), fit.expected_count(), rtol=1e-3)


@pytest.mark.parametrize("form", ["points", "falling", "grid"])
def test_without_a_field_it_is_a_poisson_regression(form, rng):
    height, soil = rng.normal(100, 20, (20, 20)), rng.choice(["clay", "loam", "sand"], (20, 20))
    design = np.stack([height * 0 + 1, height / 100, soil == "loam", soil == "sand"], -1)
    counts = rng.poisson(np.exp(design @ [6, 1, 0.5, -0.5]) / 400)
    design = design.reshape(400, 4)
    best = optimize.root(
        lambda b: design.T @ (counts.ravel() - np.exp(design @ b) / 400), [6, 1, 0, 0]
    ).x
    errors = np.sqrt(np.linalg.inv(design.T * np.exp(design @ best) / 400 @ design).diagonal())
    cells = np.repeat(np.argwhere(counts >= 0), counts.ravel(), axis=0)
    points, step = (cells + rng.random(cells.shape)) / 20, -1 if form == "falling" else 1
    if form == "grid":
        points = hs.Raster(counts, [CENTRES] * 2)
    covariates = {
        name: hs.Raster(values[:, ::step], [CENTRES, CENTRES[::step]])
        for name, values in {"height": height, "soil": soil}.items()
    }
    fit = hs.fit_intensity(points, SQUARE, covariates=covariates, field=False, threads=1, rng=0)
    assert list(fit.effects) == ["intercept", "height", "soil[loam]", "soil[sand]"]
    draws = np.transpose(list(fit.effects.values())) * [1, 100, 1, 1]
    np.testing.assert_allclose((draws.mean(0) - best) / errors, 0, atol=0.2)
    np.testing.assert_allclose(draws.std(0), errors, rtol=0.1)


def test_blank_counts_are_unobserved(rng):
    counts = rng.poisson(5, (20, 20)).astype(float)
    counts[5:12, 3:15] = np.nan
    fit = hs.fit_intensity(hs.Raster(counts, [CENTRES] * 2), **FEW)
    assert fit.intensity.mean([0.4, 0.4]) == pytest.approx(400 * np.nanmean(counts), rel=0.05)


def test_simulation_residuals_and_evidence(rng):
    points = pattern(rng, 2000, RING, slope=3)
    flat, right, field = (
        hs.fit_intensity(points, RING, **options, **FEW)
        for options in ({"field": False}, {"field": False, "covariates": {"x": lambda x, y: x}}, {})
    )
    assert right.log_evidence > field.log_evidence > flat.log_evidence + 20
    assert flat.residuals(points).p_value < 0.01 < right.residuals(points).p_value
    assert field.residuals(points).expected.sum() == pytest.approx(len(points), rel=0.02)
    assert field.intensity.exceedance([[0.1, 0.5], [0.9, 0.5]], 500).tolist() == [0, 1]
    for fit in (right, field):
        x = np.vstack(fit.simulate(50, rng=0))
        assert shapely.contains_xy(RING, *x.T).all()
        left = fit.expected_count([(0, 0.5), (0, 1)]).mean()
        assert np.sum(x[:, 0] < 0.5) / 50 == pytest.approx(left, rel=0.08)


def test_rates_over_dates_are_per_time_unit(rng):
    dates = np.datetime64("2020-01-01") + rng.integers(0, 70 * 86400, 700).astype("m8[s]")
    for unit, rate in {"day": 10, "week": 70}.items():
        fit = hs.fit_intensity(dates, ("2020-01-01", "2020-03-11"), time_unit=unit, **FEW)
        assert fit.intensity.mean("2020-02-01") == pytest.approx(rate, rel=0.1)
        assert fit.expected_count(("2020-01-01", "2020-01-29")).mean() == pytest.approx(
            280, rel=0.1
        )
        assert fit.simulate(rng=0).dtype.kind == "M"


def test_polygon_times_interval(rng):
    points = pd.DataFrame(pattern(rng, 800, RING), columns=["x", "y"])
    points["when"] = pd.Timestamp("2020") + pd.to_timedelta(10 * rng.random(len(points)), "D")
    fit = hs.fit_intensity(points, (RING, ("2020-01-01", "2020-01-11")), **FEW)
    rate = len(points) / RING.area / 10
    assert fit.intensity.mean(points).mean() == pytest.approx(rate, rel=0.03)
    half = shapely.box(0, 0, 0.5, 1)
    assert fit.expected_count(half).mean() == pytest.approx(
        10 * rate * (half & RING).area, rel=0.07
    )
    assert fit.residuals(fit.simulate(rng=0)).p_value > 0.001


@pytest.mark.parametrize(("window", "x"), [((0, 1), 0.5), (SQUARE, [0.2, 0.2]), (RING, [0.2, 0.2])])
def test_no_points(window, x):
    fit = hs.fit_intensity([], window, **FEW)
    assert 0 < np.median(fit.expected_count()) < 1
    assert 0 < fit.intensity.band(x)[1] < 10
    assert fit.residuals([]).p_value > 0.05


def test_calibration_on_a_polygon_with_a_covariate(rng):
    x, hits = np.array([[0.2, 0.3], [0.5, 0.2], [0.8, 0.6]]), []
    for _ in range(24):
        points = pattern(rng, 600, RING, slope=2)
        fit = hs.fit_intensity(points, RING, covariates={"x": lambda x, y: x}, **FEW)
        draws = np.column_stack([fit.effects["x"], fit.intensity.draws(x)])
        lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
        truth = np.r_[2, 600 * np.exp(2 * (x[:, 0] - 1))]
        hits.append((lower < truth) & (truth < upper))
    assert (np.mean(hits, axis=0) >= 0.75).all()


def test_expected_count_across_the_seam(rng):
    fit = hs.fit_intensity(rng.normal(0, 3, 300) % 24, (0, 24), periodic=True, **FEW)
    halves = fit.expected_count((22, None)) + fit.expected_count((0, 2))
    for night in [(22, 26), (-2, 2)]:
        np.testing.assert_allclose(fit.expected_count(night), halves)


def test_counts_on_a_grid_in_a_polygon(rng):
    counts = np.histogram2d(*pattern(rng, 20_000, RING).T, 20, SQUARE)[0]
    fit = hs.fit_intensity(hs.Raster(counts, [CENTRES] * 2), RING, **FEW)
    np.testing.assert_allclose(fit.intensity.mean([[0.02, 0.5], [0.7, 0.5]]), 20_000, rtol=0.04)
    with pytest.raises(ValueError, match="outside the window"):
        hs.fit_intensity(hs.Raster(counts + 1, [CENTRES] * 2), RING, **FEW)


def test_no_points_in_a_window_of_dates():
    for window in [("2020", "2021"), (RING, (pd.Timestamp("2020"), pd.Timestamp("2021")))]:
        assert hs.fit_intensity([], window, field=False, **FEW).time_unit == "day"


def test_all_points_at_one_place():
    lower, upper = np.quantile(
        hs.fit_intensity([0.5] * 50, (0, 1), **FEW).expected_count(), [0.1, 0.9]
    )
    assert lower < 50 < upper


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("stepped", [False, True])
def test_each_finer_rule_has_more_nodes_on_every_axis(d, stepped, rng, monkeypatch):
    def check(candidates, *_):
        (candidate,) = candidates
        for _ in range(3):
            nodes, candidate = candidate.model.likelihood.quadrature.grid.nodes, candidate.finer
            assert np.all(np.greater(candidate.model.likelihood.quadrature.grid.nodes, nodes))
        raise StopIteration

    monkeypatch.setattr("hscale.fits.pipeline.run", check)
    steps = hs.Raster(rng.random((5,) * d), [np.linspace(0.1, 0.9, 5)] * d)
    with pytest.raises(StopIteration):
        hs.fit_intensity(
            rng.random((700, d)), [(0, 1)] * d, covariates={"z": steps} if stepped else None
        )


def test_a_line_with_hundreds_of_informed_modes(rng):
    x = rng.random(400_000)
    x = x[2 * rng.random(len(x)) < 1 + 0.8 * np.sin(350 * x)]
    fit, at = hs.fit_intensity(x, (0, 1), alpha=1, **FEW), np.linspace(0.1, 0.9, 200)
    error = fit.intensity.mean(at) / (200_000 * (1 + 0.8 * np.sin(350 * at))) - 1
    assert error.std() < 0.1


@pytest.mark.parametrize(
    ("cycles", "options"),
    [((21,), {}), ((12.4,), {"basis": "wavelet"}), ((365,), {}), ((0, 20), {})],
)
def test_a_cycle_is_not_taken_for_noise(cycles, options, rng):
    def shape(x):
        return 2 * np.exp(np.sin(2 * np.pi * x @ cycles + 1) - 1)

    x, at = rng.random((30_000, len(cycles))), rng.random((300, len(cycles)))
    x = x[2 * rng.random(len(x)) < shape(x)]
    fit = hs.fit_intensity(x, [(0, 1)] * len(cycles), **options, **FEW)
    lower, upper = fit.intensity.band(at)
    assert np.mean((lower < 15_000 * shape(at)) & (15_000 * shape(at) < upper)) > 0.85
    assert np.corrcoef(fit.intensity.mean(at), shape(at))[0, 1] > 0.8
