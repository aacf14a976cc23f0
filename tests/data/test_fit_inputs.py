"""Data as users hold it, bad input, seeds, progress and interruption."""

import copy
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import hscale as hs

FEW = {"draws": 40, "threads": 1, "rng": 0}
X = np.random.default_rng(0).binomial(100, 0.5, 80).astype(float)
XY, SQUARE = np.random.default_rng(0).random((50, 2)), [(0, 1), (0, 1)]
FUNCTIONS = {
    "density": lambda x, **k: hs.fit_density(x, **FEW | k).density,
    "intensity": lambda x, **k: hs.fit_intensity(x, (0, 100), **FEW | k).intensity,
    "signal of": lambda x, **k: hs.fit_signal(x, np.sin(X), **FEW | k).signal,
    "signal": lambda x, **k: hs.fit_signal(np.arange(80), x, **FEW | k).signal,
}
HOLDERS = [
    list,
    lambda x: x.astype(np.uint8),
    lambda x: x.astype(">f4"),
    lambda x: x.astype(object),
    lambda x: x.repeat(2)[::2],
    lambda x: np.broadcast_to(x, x.shape),
    lambda x: x[:, None],
    np.ma.array,
    lambda x: pd.Series(x, np.arange(80)[::-1], "Int64"),
    lambda x: pd.DataFrame({"a": x}, dtype="Float32"),
    pl.Series,
    lambda x: pl.DataFrame({"a": x}),
]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_containers_do_not_matter(name):
    expected = FUNCTIONS[name](X.copy()).draws([45, 50])
    for hold in HOLDERS:
        held = hold(X.copy())
        before = copy.deepcopy(held)
        assert np.array_equal(FUNCTIONS[name](held).draws([45, 50]), expected)
        assert np.array_equal(held, before)


def test_a_signal_takes_the_name_of_its_series():
    for y in (pd.Series(X, name="depth"), pl.Series("depth", X)):
        assert FUNCTIONS["signal"](y).name == "depth"
    assert FUNCTIONS["signal"](pl.Series(X)).name == "signal"


def test_gaps_however_marked():
    y = np.where(X > 55, np.nan, X)
    expected = FUNCTIONS["signal"](y).draws(40)
    listed = [None if value > 55 else value for value in X]
    nullable = pd.Series(listed, dtype="Int64")
    for held in (
        np.ma.array(X, mask=X > 55),
        listed,
        nullable,
        nullable.to_frame(),
        pl.Series(listed),
    ):
        assert np.array_equal(FUNCTIONS["signal"](held).draws(40), expected)


def test_dates_however_held():
    dates = np.datetime64("2020-03-01", "s") + (X * 86400).astype("m8[s]")
    expected = FUNCTIONS["density"](dates).draws(dates[:3])
    zoned = pd.Series(dates).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    text = pd.Series(dates[:3].astype(str))
    assert np.array_equal(FUNCTIONS["density"](dates).draws(text), expected)
    days = dates.astype("M8[D]")
    for held in (
        days,
        days.tolist(),
        dates.astype("M8[ns]"),
        zoned,
        list(zoned),
        zoned.to_frame(),
        pl.Series(days),
        pl.Series(list(zoned)),
    ):
        np.testing.assert_allclose(FUNCTIONS["density"](held).draws(held[:3]), expected, rtol=1e-6)


MONTHS = pd.period_range("2020-01", periods=80, freq="M")
BAD = [
    (lambda: hs.fit_density([1, np.inf, 2]), "x.*infinite"),
    (lambda: hs.fit_density(np.ma.array(X, mask=X > 0)), "x.*missing.*every row"),
    (lambda: hs.fit_density([]), "x.*(empty|no )"),
    (lambda: hs.fit_density([3, 3, 3]), "x.*spread"),
    (lambda: hs.fit_density(XY.T), "x.*transpose"),
    (lambda: hs.fit_density(["a", "b"]), "x.*text"),
    (lambda: hs.fit_density(shapely.points(XY)), r"x .*Shapely.*get_coordinates\(x\)"),
    (lambda: hs.fit_density(shapely.multipoints(XY)), "x .*Shapely"),
    (lambda: hs.fit_intensity(list(shapely.points(XY)), SQUARE), "points .*Shapely"),
    (lambda: hs.fit_density(MONTHS), "x .*Periods.*to_timestamp"),
    (lambda: hs.fit_density([pd.NaT, *MONTHS]), "x .*Periods"),
    (lambda: hs.fit_intensity(pd.DataFrame({"a": MONTHS}), (0, 1)), "points .*Periods"),
    (lambda: hs.fit_signal(pd.Series(MONTHS), X), "t .*Periods"),
    (lambda: hs.fit_density(X, (0, 50)), "x.*outside"),
    (lambda: hs.fit_density(X, (5, 5)), "bounds"),
    (lambda: hs.fit_density(X, periodic=True), "bounds.*periodic"),
    (lambda: hs.fit_density(X, alpha=0), "alpha.*positive"),
    (lambda: hs.fit_density(X, draws=10**12), "draws.*memory"),
    (lambda: hs.fit_density(X, weights=-X), "weights.*negative"),
    (lambda: hs.fit_density(X, counts=X[1:]), "counts"),
    (lambda: hs.fit_density(X, time_unit=["day"]), "time_unit"),
    (lambda: hs.fit_density(histogram=([1, 2], [0, 1])), "histogram"),
    (lambda: hs.fit_density(histogram=(3, 4)), "histogram"),
    (lambda: hs.fit_density(histogram=np.histogram(X, density=True)), "histogram.*whole"),
    (lambda: hs.fit_density(histogram=([0, 9, 0], [0, 1, 2, 3])), "histogram.*spread"),
    (lambda: hs.fit_intensity(XY), "window"),
    (lambda: hs.fit_intensity(XY, [(0, 1), (0, np.inf)]), "window"),
    (lambda: hs.fit_intensity(XY, shapely.box(0, 0, 0.5, 1)), r"points.*\d+.*outside"),
    (
        lambda: hs.fit_intensity(XY, shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])),
        "window.*valid",
    ),
    (
        lambda: hs.fit_intensity(XY, SQUARE, exposure=lambda x, y: 1.0 * (x < 0.5)),
        "exposure is zero",
    ),
    (lambda: hs.fit_intensity(XY, SQUARE, exposure=np.ones(50)), "exposure"),
    (lambda: hs.fit_intensity(XY, SQUARE, covariates={"a": XY[:, 0]}), "covariate.*Raster"),
    (lambda: hs.fit_intensity(XY, SQUARE, covariates={"intercept": lambda x, y: x}), "intercept"),
    (lambda: hs.fit_intensity(XY, SQUARE, covariates={"a": lambda x, y: 0 * x}), "constant"),
    (lambda: hs.fit_signal(X, X[1:]), "y.*80"),
    (lambda: hs.fit_signal(X, None), "y "),
    (lambda: hs.fit_signal(X, X * np.nan), "y.*NaN"),
    (lambda: hs.fit_signal(X, X, noise=0), "noise.*positive"),
    (lambda: hs.fit_signal([1, 2], [[1, 2], [3]]), "y.*rectangular"),
    (lambda: hs.fit_signal(None, XY), "t must list"),
    (lambda: hs.fit_signal(pd.DataFrame(XY), XY), "y must have shape"),
    (lambda: hs.fit_signal([X, [0, 1]], np.ones((80, 2)), noise=np.ones((2, 80))), "noise.*shape"),
    (lambda: hs.fit_intensity(X, (-1e6, 1e6)), "window is .* times as wide"),
]


@pytest.mark.parametrize(("call", "message"), BAD)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("name", ["density", "intensity", "signal"])
@settings(max_examples=30, derandomize=True, database=None, deadline=None)
@given(
    x=hnp.arrays(
        st.sampled_from(["f8", "f4", "f2", "i8", "u1", "?"]),
        st.sampled_from([(0,), (1,), (2,), (3,), (9,), (5, 1), (2, 0), (2, 2, 2)]),
    )
)
def test_odd_arrays_are_fitted_or_refused(name, x):
    try:
        if name == "signal":
            f, at = hs.fit_signal(np.arange(len(x)), x, **FEW).signal, 0
        else:
            f, at = FUNCTIONS[name](x), x if name == "density" else 50
    except (TypeError, ValueError) as error:
        refusal = str(error)
    else:
        refusal = None
        assert np.isfinite(f.band(at)).all()
    assert refusal is None or refusal.startswith(("x", "points", "t ", "y "))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_threads_do_not_change_the_draws(name):
    assert np.array_equal(*(FUNCTIONS[name](X, threads=k).draws([45, 50]) for k in (1, 3)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_progress(name, capsys):
    for shown in (True, False):
        FUNCTIONS[name](X, progress=shown)
        assert bool(capsys.readouterr().err) == shown


def test_a_long_fit_stops_on_interrupt():
    code = (
        "import signal, numpy as np, hscale as hs;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "x = np.random.default_rng(0).gamma(2, size=500);"
        "hs.fit_density(x, draws=400_000, threads=1, progress=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        try:
            seen = b""
            while b"sampling" not in seen and (more := process.stderr.read1()):
                seen += more
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
