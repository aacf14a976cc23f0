"""GeoPandas' points and polygons, and xarray's rasters, with their coordinate systems."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rioxarray
import shapely
import xarray as xr

import hscale as hs

LOW, HIGH, UTM = np.array([4e5, 5e6]), np.array([4.4e5, 5.03e6]), 32632
WINDOW = gpd.GeoSeries([shapely.box(*LOW, *HIGH)], crs=UTM)


def fit(*args, **options):
    return hs.fit_intensity(*args, rng=0, progress=False, draws=400, **options)


def height(x, y):
    return np.sin(y / 3e3) + (x - 4e5) / 2e4


@pytest.fixture(scope="module")
def points():
    rng = np.random.default_rng(1)
    x = rng.uniform(LOW, HIGH, (4000, 2))
    x = x[rng.random(4000) < np.exp(0.7 * (height(*x.T) - 3))]
    return gpd.GeoDataFrame(
        {"note": "a"}, range(len(x)), geometry=gpd.points_from_xy(*x.T), crs=UTM
    )


@pytest.fixture(scope="module")
def raster():
    x, y = np.linspace(3.95e5, 4.45e5, 80), np.linspace(5.035e6, 4.995e6, 80)
    return xr.DataArray(height(x, y[:, None]), {"y": y, "x": x}).rio.write_crs(UTM)


@pytest.mark.parametrize("crs", [4326, 3857])
def test_any_system_gives_the_same_rates_per_true_area(crs, points, raster, tmp_path):
    first, second = (fit(p, WINDOW, covariates={"z": raster}) for p in (points, points.to_crs(crs)))
    assert second.effects["z"].mean() == pytest.approx(first.effects["z"].mean(), abs=0.01)
    assert first.effects["z"].mean() == pytest.approx(0.7, abs=0.1)
    ratios = second.intensity.mean(points[:50]) / first.intensity.mean(points[:50])
    assert np.median(np.abs(ratios - 1)) < 0.02
    west = gpd.GeoSeries([shapely.box(*LOW, 4.2e5, HIGH[1])], crs=UTM)
    second.save(tmp_path / "fit")
    counts = [some.expected_count(west).mean() for some in (first, hs.load(tmp_path / "fit"))]
    assert counts[1] == pytest.approx(counts[0], rel=0.01)


def test_points_that_are_even_on_the_globe(rng):
    latitudes = np.degrees(np.arcsin(rng.uniform(0, np.sin(np.radians(80)), 3000)))
    points = gpd.GeoSeries.from_xy(rng.uniform(0, 90, 3000), latitudes, crs=4326)
    area = np.pi / 2 * 6371e3**2 * np.sin(np.radians(80))
    means = fit(points, [(0, 90), (0, 80)]).intensity.mean([(45, 3), (45, 75)])
    np.testing.assert_allclose(means, 3000 / area, rtol=0.06)


def test_a_map_is_written_where_it_belongs(points, tmp_path):
    intensity = fit(points.geometry, WINDOW).intensity
    intensity.to_xarray(40, threshold=1e-6).rio.to_raster(tmp_path / "map.tif")
    with rioxarray.open_rasterio(tmp_path / "map.tif") as image:
        assert image.rio.crs.to_epsg() == UTM
        pixel = image.isel(x=7, y=30)
        x = [pixel.x.item(), pixel.y.item()]
        np.testing.assert_allclose(
            pixel[[0, 4]], [intensity.mean(x), intensity.exceedance(x, 1e-6)]
        )


def test_a_window_that_was_converted_by_its_corners_holds_its_points(points):
    rim = gpd.GeoSeries.from_xy([4.2e5, 4.2e5], [LOW[1] + 1, HIGH[1] - 1], crs=UTM)
    assert fit(pd.concat([points.geometry[:50], rim]), WINDOW.to_crs(4326)).count == 52


def test_times_beside_the_geometry(points, rng):
    dated = points[:200].assign(
        when=pd.Timestamp("2020") + pd.to_timedelta(rng.random(200) * 366, "D")
    )
    result = fit(dated, (WINDOW, ("2020-01-01", "2021-01-01")), field=False)
    np.testing.assert_allclose(result.intensity.mean(dated[:3]), 200 / 366 / 1.2e9, rtol=0.03)
    with pytest.raises(ValueError, match="one column of times"):
        fit(dated.assign(then=dated.when), (WINDOW, ("2020-01-01", "2021-01-01")))


def test_districts_in_degrees_by_the_names_of_columns():
    bands = [shapely.box(0, 10 * i, 10, 10 * i + 10) for i in range(8)]
    table = gpd.GeoDataFrame({"cases": [500] * 8, "people": 1e5}, geometry=bands, crs=4326)
    result = fit(areas=(table, "cases"), exposure="people")
    np.testing.assert_allclose(result.intensity.mean([(5, 5), (5, 75)]), 0.005, rtol=0.03)
    assert result.expected_count(table[7:]).mean() == pytest.approx(500, rel=0.03)


def test_what_cannot_be_matched_is_refused(points, raster):
    with pytest.raises(ValueError, match="no longitudes and latitudes"):
        fit(points.set_crs(4326, allow_override=True), WINDOW.item())
    with pytest.raises(ValueError, match="different coordinate systems"):
        fit(
            points.get_coordinates(),
            WINDOW.item(),
            covariates={"z": raster},
            exposure=raster.rio.write_crs(3857),
        )
    with pytest.raises(ValueError, match="does not cover"):
        fit(points, WINDOW, covariates={"z": raster.rio.write_crs(32633)})
    with pytest.raises(ValueError, match="does not cover"):
        fit(
            points,
            WINDOW,
            covariates={"z": raster.where(raster < 1, -9999).rio.write_nodata(-9999)},
        )
    with pytest.raises(TypeError, match="areas="):
        fit(WINDOW, WINDOW)
