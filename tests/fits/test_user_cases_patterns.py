"""Point patterns on which other tools have failed their users, with default settings."""

import numpy as np
import pandas as pd
import pytest
import shapely
from agreement import assert_near

import hscale as hs
from hscale.tensors import mesh

UNIT = [(0, 1), (0, 1)]
BEI = [(0, 1000), (0, 500)]


def fit(*args, **options):
    result = hs.fit_intensity(*args, rng=0, progress=False, **options)
    assert result.diagnostics.rhat < 1.01
    assert result.diagnostics.ess > 400
    return result


def centres(window, count):
    return mesh([low + (high - low) * (np.arange(count) + 0.5) / count for low, high in window])


def read_raster(path, column):
    table = pd.read_csv(path).pivot(index="x", columns="y", values=column)
    return hs.Raster(table, (table.index, table.columns))


def read_polygon(path):
    return shapely.Polygon(pd.read_csv(path)[["x", "y"]])


def test_simplest_case(rng):
    window = [(0, 2), (0, 2)]
    result = fit(rng.uniform(0, 2, (60, 2)), window)
    np.testing.assert_allclose(result.intensity.mean(centres(window, 8)), 15, rtol=0.2)
    np.testing.assert_allclose(
        np.quantile(result.expected_count(), [0.025, 0.975]), [46, 76], atol=2
    )


def test_round_clusters_in_a_long_window(rng):
    points = np.vstack([rng.normal((10, 10), 2, (400, 2)), rng.normal((110, 10), 2, (400, 2))])
    result = fit(points, [(0, 120), (0, 20)])
    around = centres([(-6, 6), (-6, 6)], 30)
    for centre in (10, 110):
        weights = result.intensity.mean(around + np.array([centre, 10]))
        sds = np.sqrt(np.diag(np.cov(around.T, aweights=weights)))
        np.testing.assert_allclose(sds, 2, rtol=0.12)


def test_empty_region(rng):
    window = [(0, 800), (0, 800)]
    intensity = fit(rng.uniform(0, 100, (30, 2)), window).intensity
    lower, upper = intensity.band(centres(window, 20))
    assert (lower > 0).all()
    assert np.isfinite(upper).all()
    assert intensity.mean([780, 780]) < 0.01 * intensity.mean([50, 50])


def test_large_coordinates(data):
    points = pd.read_csv(data / "gorillas.csv")[["x", "y"]].to_numpy()
    window, centre = read_polygon(data / "gorillas_window.csv"), points.mean(axis=0)
    metres = fit(points, window).intensity
    kilometres = fit(
        (points - centre) / 1e3, shapely.transform(window, lambda x: (x - centre) / 1e3)
    )
    at = points[::20]
    difference = kilometres.intensity.mean((at - centre) / 1e3) / 1e6 - metres.mean(at)
    assert (np.abs(difference) < np.maximum(0.03 * metres.mean(at), 0.2 * metres.sd(at))).all()


def test_the_output_grid_does_not_matter(rng):
    triangle, points = shapely.Polygon([(0, 0), (1, 0), (0, 1)]), rng.dirichlet([1, 1, 1], 200)
    result = fit(points[:, :2], triangle)
    coarse, fine = centres(UNIT, 37), centres(UNIT, 256)
    together = result.intensity.mean(np.vstack([fine, coarse]))
    np.testing.assert_allclose(together[len(fine) :], result.intensity.mean(coarse), rtol=1e-9)
    assert together[: len(fine)] @ (fine.sum(axis=1) < 1) / 256**2 == pytest.approx(200, rel=0.02)


def test_repeated_locations_make_no_spikes(rng):
    points = rng.random((150, 2))
    result = fit(np.vstack([points, points[:75]]), UNIT)
    np.testing.assert_allclose(result.intensity.mean(points), 225, rtol=0.25)


def test_repeated_addresses_make_no_spikes(data):
    points = pd.read_csv(data / "chorley.csv")[["x", "y"]]
    result = fit(points, read_polygon(data / "chorley_window.csv"))
    repeats = points[points.duplicated()].drop_duplicates().to_numpy()
    beside = [
        result.intensity.mean(repeats + 0.1 * np.array(s))
        for s in [(1, 0), (-1, 0), (0, 1), (0, -1)]
    ]
    assert (result.intensity.mean(repeats) < 1.2 * np.mean(beside, axis=0)).all()


def test_hole(rng):
    window, points = shapely.box(0, 0, 1, 1) - shapely.box(0.3, 0.3, 0.7, 0.7), rng.random((700, 2))
    result = fit(points[shapely.contains_xy(window, *points.T)][:420], window)
    assert_near(result.intensity, [(0.15, 0.5), (0.29, 0.5), (0.8, 0.8)], 500)


def test_missing_covariate(rng):
    axis, points = np.linspace(-0.495, 1.495, 200), rng.random((50, 2))
    values = rng.normal(size=(200, 200))
    values[:40] = np.nan
    fit(points, UNIT, covariates={"z": hs.Raster(values, (axis, axis))}, field=False)
    values[100:103] = np.nan
    with pytest.raises(ValueError, match=r"'z'.*area 0\.03 of 1"):
        fit(points, UNIT, covariates={"z": hs.Raster(values, (axis, axis))}, field=False)


def test_gorillas_with_a_ragged_rim_and_categories(data):
    covariates = {
        c: read_raster(data / "gorillas_rasters.csv", c) for c in ("elevation", "vegetation")
    }
    points = pd.read_csv(data / "gorillas.csv")[["x", "y"]]
    result = fit(points, read_polygon(data / "gorillas_window.csv"), covariates=covariates)
    assert len(result.effects) == 7
    assert np.mean(result.effects["elevation"] > 0) > 0.9
    assert result.expected_count().mean() == pytest.approx(647, rel=0.02)


def test_bei_against_the_published_regression(data):
    covariates = {c: read_raster(data / "bei_rasters.csv", c) for c in ("elev", "grad")}
    points = pd.read_csv(data / "bei.csv")
    plain = np.array(list(fit(points, BEI, covariates=covariates, field=False).effects.values()))
    # spatstat's ppm, in the solutions to its 2018 Melbourne course.
    np.testing.assert_allclose(plain.mean(axis=1), [-8.55862, 0.021410, 5.84104], rtol=0.01)
    np.testing.assert_allclose(plain.std(axis=1), [0.3411, 0.002288, 0.2559], rtol=0.05)
    latent = np.array(list(fit(points, BEI, covariates=covariates).effects.values()))
    assert (latent.std(axis=1) > 3 * plain.std(axis=1)).all()
