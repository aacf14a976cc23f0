"""Data as users hold them: each kind of input that was once read wrongly."""

import datetime
import subprocess
import sys
from zoneinfo import ZoneInfo

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hscale as hs
from hscale.data.containers import read_values
from hscale.data.extents import describe

FEW = {"draws": 40, "threads": 1, "rng": 0, "progress": False}
RNG = np.random.default_rng(0)
K = np.arange(400)
Y = np.sin(K / 40) + RNG.normal(0, 0.1, 400)
X = RNG.normal(size=400)
DAYS = np.datetime64("2020-06-01") + np.round(30 * X).astype(int)
TOKYO = pd.Series(pd.Timestamp("2020-06-01", tz="Asia/Tokyo") + pd.to_timedelta(X, "D").round("s"))


def assert_same(fit, expected, x):
    """Up to the order of summation."""
    assert (fit.view.columns, fit.count) == (expected.view.columns, expected.count)
    ours, theirs = (each._exported().function for each in (fit, expected))
    assert (np.abs(ours.mean(x) - theirs.mean(x)) < 0.01 * theirs.sd(x)).all()


@pytest.mark.parametrize(
    "pair",
    [
        lambda s: (s.t.values, s.y.values),
        lambda s: (s.t, s.y),
        lambda s: (s.t, s.y.values),
        lambda s: ({"t": s.t}, s.y),
    ],
)
def test_rows_of_dask_columns_stay_paired_after_a_shuffle(pair, rng):
    t = rng.uniform(0, 10, 6000)
    frame = pd.DataFrame({"t": t, "y": np.sin(t) + rng.normal(0, 0.05, 6000), "key": t // 0.01})
    with dask.config.set(scheduler="threads", num_workers=4):
        fit = hs.fit_signal(*pair(dd.from_pandas(frame, npartitions=12).shuffle("key")), **FEW)
    assert_same(fit, hs.fit_signal(frame.t, frame.y, **FEW), [1, 5, 9])


def test_dask_reads_only_the_named_columns(tmp_path, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine as Engine

    frame = pd.DataFrame({"t": K / 2, "y": Y, "w": 1.0 + K % 2} | {f"c{i}": X for i in range(30)})
    dd.from_pandas(frame, npartitions=2).to_parquet(tmp_path, write_index=False)
    read, original = set(), Engine.read_partition.__func__

    def watched(cls, *arguments, **options):
        block = original(cls, *arguments, **options)
        read.update(block.columns)
        return block

    monkeypatch.setattr(Engine, "read_partition", classmethod(watched))
    stored = dd.read_parquet(tmp_path)
    fit = hs.fit_signal(stored.t, stored.y, weights=stored.w, **FEW)
    assert_same(fit, hs.fit_signal(frame.t, frame.y, weights=frame.w, **FEW), [50, 100])
    assert hs.fit_density(stored.y, counts=stored.w, **FEW).count == 600
    assert read == {"t", "y", "w"}


@pytest.mark.parametrize("backend", [{}, {"dtype_backend": "pyarrow"}])
@pytest.mark.parametrize("times", [DAYS, TOKYO])
def test_dask_dates(times, backend, tmp_path):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pa.table({"x": pa.array(times)}), path := tmp_path / "x.parquet")
    stored = dd.read_parquet(path, **backend).repartition(npartitions=3)
    assert_same(hs.fit_density(stored.x, **FEW), hs.fit_density(times, **FEW), times[:3])


def test_dask_finds_the_origin_that_memory_does():
    frame = pd.DataFrame({"t": 17 * 10**17 + 3 * K[::-1], "y": Y})
    parts = dd.from_pandas(frame, npartitions=3)
    expected = hs.fit_signal(frame.t, frame.y, **FEW)
    assert_same(hs.fit_signal(parts.t, parts.y, **FEW), expected, frame.t[:3])


AXIS = np.linspace(0, 1, 9)
EAST = xr.DataArray(np.tile(AXIS, (9, 1)), {"y": AXIS, "x": AXIS}, ("y", "x"))
POINTS = np.column_stack([RNG.beta(3, 1, 300), RNG.random(300)])


@pytest.mark.parametrize(
    "raster",
    [
        EAST,
        EAST.T,
        EAST[::-1].expand_dims(band=[1]),
        EAST.rename(x="lon", y="lat"),
        hs.Raster(EAST),
        hs.Raster(EAST, (EAST.x, EAST.y)),
        hs.Raster(EAST, (AXIS, AXIS)),
        EAST.isel(y=0),
    ],
)
def test_named_dimensions(raster):
    def effect(points, east):
        fit = hs.fit_intensity(points, [(0, 1)] * 2, covariates={"a": east}, field=False, **FEW)
        return fit.effects["a"]

    expected = effect(POINTS, hs.Raster(EAST.values.T, (AXIS, AXIS)))
    assert expected.mean() > 2
    x, y = POINTS.T
    for points in (POINTS, {"x": x, "y": y}, {"y": y, "x": x}):
        assert_allclose(effect(points, raster), expected, rtol=1e-5)


def test_dimensions_that_cannot_be_matched_are_refused():
    with pytest.raises(ValueError, match=r"covariates.*dimensions.*rename"):
        hs.fit_intensity({"a": X % 1, "b": Y % 1}, [(0, 1)] * 2, covariates={"c": EAST})


def test_named_dimensions_of_a_signal_and_of_counts(rng):
    y = EAST + rng.normal(0, 0.01, (9, 9))
    for t in ({"x": AXIS, "y": AXIS}, (y.x, y.y), (y.y, y.x)):
        slope = hs.fit_signal(t, y, **FEW).signal.mean({"x": [0.2, 0.8], "y": 0.5})
        assert_allclose(slope, [0.2, 0.8], atol=0.02)
    fit = hs.fit_intensity(hs.Raster((80 * EAST + 10).round()), **FEW)
    assert fit.names == ["x", "y"]
    assert fit.intensity.mean([0.9, 0.1]) > 3 * fit.intensity.mean([0.1, 0.9])


@pytest.fixture(scope="module")
def tokyo():
    return hs.fit_density(TOKYO, **FEW)


@pytest.mark.parametrize(
    "text",
    [
        *("20200601", "2020-06-01", "2020-06", "2020/06/01 07:30", "1 June 2020", "6/1/2020"),
        *("20200601T0730", "2020-06-01T03:00Z", "2020-06-01 03:00:00.5-04:00", "2020"),
    ],
)
def test_dates_as_text_are_read_as_pandas_reads_them(text, tokyo):
    moment = pd.Timestamp(text)
    zoned = moment if moment.tz else moment.tz_localize("Asia/Tokyo")
    expected = tokyo.log_density.mean(zoned.tz_convert("UTC"))
    for asked in (text, np.array([text], "T"), moment, moment.to_pydatetime(), pl.Series([text])):
        assert tokyo.log_density.mean(asked) == expected


def test_clock_times_that_name_no_single_moment_are_refused():
    fit = hs.fit_density(TOKYO.dt.tz_convert("Europe/Paris"), **FEW)
    for text in ("2020-03-29 02:30", "2020-10-25 02:30"):
        with pytest.raises(ValueError, match=r"x has .*Europe/Paris"):
            fit.density.mean(text)
    with pytest.raises(ValueError, match="x must hold dates"):
        fit.density.mean("soon")


def test_answers_are_dates_in_the_zone_of_the_data(tokyo, tmp_path):
    tokyo.save(tmp_path / "fit")
    for fit in (tokyo, hs.load(tmp_path / "fit")):
        for answer in (
            fit.quantile(0.5),
            fit.quantile([0.49, 0.51]),
            fit.quantile.mean(0.5),
            *fit.quantile.band([0.5], simultaneous=True),
            fit.mean(),
            fit.modes()[0].location,
            fit.highest_density_region(0.05).intervals,
        ):
            for moment in np.ravel(answer):
                assert str(moment.tzinfo) == "Asia/Tokyo"
                assert abs(moment - TOKYO.median()) < pd.Timedelta(12, "h")
    assert str(tokyo.sample(3).tz) == "Asia/Tokyo"
    assert np.timedelta64(20, "m") < tokyo.quantile.sd(0.5) < np.timedelta64(3, "h")
    assert tokyo.quantile.exceedance([0.1, 0.9], "2020-06-01").tolist() == [0, 1]
    assert_allclose(np.diag(tokyo.cdf.draws(tokyo.quantile(0.3))), 0.3, atol=1e-8)
    assert hs.fit_density(DAYS, **FEW).mean().dtype.kind == "M"
    assert hs.fit_density({"when": TOKYO, "y": Y}, **FEW).mean()["when"][0].tzinfo is not None


@pytest.mark.parametrize(
    "zone", ["dateutil/Europe/Paris", ZoneInfo("Europe/Paris"), "+02:00", "Etc/GMT-2"]
)
def test_zones_however_given(zone):
    times = TOKYO.dt.tz_convert(zone)
    index = pd.DatetimeIndex(times, name="t")
    for held in (times, list(times), index, times.array, xr.Dataset(coords={"t": index}).t):
        (column,) = describe("x", {"x": read_values("x", held)}, "day")
        assert column.numbers("x", "2020-06-01 02:00") == column.numbers("x", "2020-06-01T00:00Z")
        assert (column.natural(column.numbers("x", held)) == times).all()


def test_zoned_dates_need_no_pandas():
    code = """
import sys; sys.modules["pandas"] = None
import numpy as np, polars as pl, hscale as hs
x = pl.Series(np.arange(0, 10**12, 10**10).astype("M8[us]")).dt.replace_time_zone("Asia/Tokyo")
fit = hs.fit_density(x, draws=8, rng=0)
assert str(fit.mean()[0].tzinfo) == "Asia/Tokyo" and fit.density.mean("19700105") > 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "hold",
    [
        lambda ns: np.datetime64("2024-05-06T07:08:09.123456789") + ns,
        lambda ns: list(pd.Timestamp("2024-05-06 07:08:09.123456789", tz="Asia/Tokyo") + ns),
        lambda ns: pl.Series(np.datetime64("2024-05-06", "ns") + ns),
        lambda ns: [pd.Timedelta(each) for each in ns],
        lambda ns: ns + np.timedelta64(400, "D"),
    ],
)
def test_fine_times_are_exact(hold):
    t, plain = hold((3 * K).astype("m8[ns]")), hs.fit_signal(3 * K, Y, **FEW)
    fit = hs.fit_signal(t, Y, time_unit="second", **FEW)
    assert_allclose(fit.signal.mean(t), plain.signal.mean(3 * K), atol=1e-4)
    assert_allclose(
        fit.signal.gradient.mean(t[100:101]), 1e9 * plain.signal.gradient.mean(300), 1e-3
    )
    (column,) = fit.view.columns
    assert list(pd.Index(column.natural(column.numbers("t", t)))) == list(pd.Index(np.array(t)))


def test_containers():
    gaps = K % 7 == 0
    expected = hs.fit_density(DAYS[~gaps], **FEW).density.draws(DAYS[:3])
    objects = np.where(gaps, np.array(pd.NA), DAYS.astype(object))
    arrow = pa.array(DAYS, mask=gaps)
    for held in (np.ma.array(DAYS, mask=gaps), objects, arrow, pa.table({"x": arrow})):
        assert_array_equal(hs.fit_density(held, **FEW).density.draws(DAYS[:3]), expected)
    expected = hs.fit_density(X[~gaps], **FEW).density.draws(0)
    for held in (
        np.where(gaps, np.array(pd.NA), X),
        pa.table({"x": pa.array(X, mask=gaps)}),
        pl.LazyFrame({"x": np.where(gaps, np.nan, X)}),
        xr.Dataset({"x": ("row", np.where(gaps, np.nan, X))}),
    ):
        assert_array_equal(hs.fit_density(held, **FEW).density.draws(0), expected)
    text = np.array(["a", "b", None], np.dtypes.StringDType(na_object=None))
    assert hs.Raster(text, [0, 1, 2]).levels == ("a", "b")
    with pytest.raises(TypeError, match=r"x .*text"):
        hs.fit_density(text)


def test_empty_rows_are_left_out_and_counted(tmp_path):
    t, y, w = np.r_[K, np.nan, np.nan, 5], np.r_[Y, np.nan, 1, np.nan], np.r_[K + 1, [np.nan] * 3]
    on_dask = dd.from_pandas(pd.DataFrame({"x": np.r_[X, [np.nan] * 3]}), npartitions=2)
    for fit, expected, x in [
        (hs.fit_signal(t, y, weights=w, **FEW), hs.fit_signal(K, Y, weights=K + 1, **FEW), 9),
        (hs.fit_density([None, *X, np.nan, None], **FEW), hs.fit_density(X, **FEW), 0),
        (hs.fit_density(on_dask, **FEW), hs.fit_density(X, **FEW), 0),
        (hs.fit_intensity(on_dask, (-5, 5), **FEW), hs.fit_intensity(X, (-5, 5), **FEW), 0),
    ]:
        assert_same(fit, expected, x)
        fit.save(tmp_path / "fit")
        assert hs.load(tmp_path / "fit").missing == 3
        assert "3 row(s) with missing values" in fit.summary()
        assert "missing" not in expected.summary()
    with pytest.raises(ValueError, match="weights must be finite"):
        hs.fit_density(X, weights=np.r_[np.nan, K[1:]])


@pytest.mark.parametrize(
    ("start", "dtype"), [(17 * 10**17, "i8"), (-17 * 10**17, "i8"), (10**19, "u8")]
)
def test_large_integers(start, dtype):
    t, plain = np.array([start + 3 * int(k) for k in K], dtype), hs.fit_signal(3 * K, Y, **FEW)
    listed = [*t.tolist(), None]
    for fit in (
        hs.fit_signal(t, Y, **FEW),
        hs.fit_signal(listed, [*Y, 0], **FEW),
        hs.fit_signal(
            pd.Series(listed, dtype="UInt64" if dtype == "u8" else "Int64"), [*Y, 0], **FEW
        ),
    ):
        assert_allclose(fit.noise, plain.noise)
        assert_allclose(fit.signal.draws(t[:9]), plain.signal.draws(3 * K[:9]))
    assert abs(int(hs.fit_density(t, **FEW).quantile.mean(0.5)) - start - 600) < 50


@pytest.mark.parametrize("unit", ["Y", "D", "s"])
def test_dates_too_far_away_are_refused(unit):
    with pytest.raises(ValueError, match=r"t must hold dates within 285,000 years"):
        hs.fit_signal(np.datetime64("-300000", unit) + K, Y)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(-(2**62), 2**62), st.lists(st.integers(0, 10**8), min_size=2, max_size=5))
def test_narrow_columns_lose_nothing(start, offsets):
    whole = start + np.array([0, 1, *offsets])
    for values in (whole, whole.astype("M8[ns]"), whole.astype("m8[ns]")):
        (column,) = describe("x", {"x": read_values("x", values)}, "day")
        if abs(start) > 2**53:
            assert_array_equal(column.natural(column.numbers("x", values)), values)
        assert np.diff(column.numbers("x", values))[0] > 0


def test_a_fit_never_changes():
    axis, values = AXIS.copy(), np.add.outer(AXIS, AXIS**2)
    raster = hs.Raster(values, (axis, axis))
    fit = hs.fit_intensity(POINTS, [(0, 1)] * 2, covariates={"a": raster}, field=False, **FEW)
    before = fit.intensity.draws([0.7, 0.2]), fit.summary()
    for array in (axis, values, raster.values, *raster.axes, *fit.effects.values()):
        array *= 3
    assert_array_equal(fit.intensity.draws([0.7, 0.2]), before[0])
    assert fit.summary() == before[1]
    fit = hs.fit_signal(K, Y, **FEW)
    summary, noise = fit.summary(), fit.noise
    noise **= 2
    assert fit.summary() == summary


def test_numbers_as_names():
    for first, second in [(2019, 2020), (1, 0), (1, 2), (0.5, datetime.date(2020, 1, 1))]:
        fit = hs.fit_density(pd.DataFrame({first: X[:99] + 50, second: RNG.normal(size=99)}), **FEW)
        assert fit.marginal(first).mean(50) > 0.2 < fit.marginal(second).mean(0)
        assert fit.density.mean({second: 0, first: 50}) == fit.density.mean([50, 0])
