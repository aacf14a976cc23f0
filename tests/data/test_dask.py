"""Fits of Dask collections agree with those in memory, also on a cluster that loses a worker."""

import os
import pickle
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import shapely
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import hscale as hs
from hscale.data.observations import open_table

RNG = np.random.default_rng(0)
N = 40_000  # more distinct rows than an overview keeps
FRAME = pd.DataFrame(
    {
        "x": RNG.beta(2, 3, N),
        "y": RNG.uniform(size=N),
        "when": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(RNG.beta(2, 2, N) * 99, "D"),
        "count": RNG.integers(0, 4, N),
        "weight": RNG.uniform(0.5, 2, N),
    }
)
X = FRAME["x"].to_numpy()
FEW = {"draws": 100, "rng": 0, "progress": False}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    options["scheduler_kwargs"] = {"dashboard": False}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=cluster):
        yield cluster


def assert_agree(fit, expected):
    """Only the order of summation differs, so the draws do by far less than their spread."""
    assert (fit.names, fit.count) == (expected.names, expected.count)
    assert fit.log_evidence == pytest.approx(expected.log_evidence, abs=1e-3)
    theirs = expected.to_arviz().posterior[expected._exported().name]
    ours = fit.to_arviz().posterior[expected._exported().name]
    assert (abs(ours - theirs) < 0.01 * theirs.std(["chain", "draw"])).all()


def filtered():
    """Rows of unknown number, in partitions of which the first and last are empty."""
    frame = dd.from_pandas(FRAME.assign(row=np.arange(N)), npartitions=8)
    return frame[frame.row.between(6000, 33_000)], FRAME.iloc[6000:33_001]


CASES = {
    "series": lambda f: hs.fit_density(f["x"], (0, 1), **FEW),
    "values": lambda f: hs.fit_density(f[["x"]].values, counts=f["count"].values, **FEW),
    "dates": lambda f: hs.fit_density(f["when"], weights=f["weight"], **FEW),
    "rounded": lambda f: hs.fit_density(f["x"].round(2), **FEW),
    "rate": lambda f: hs.fit_intensity(
        f[["when"]], ("2020-01-01", "2020-05-01"), counts=f["count"], weights=f["weight"], **FEW
    ),
    "signal": lambda f: hs.fit_signal(f["x"], f["x"] ** 2 + f["y"], **FEW),
    "polygon": lambda f: hs.fit_intensity(
        f[f["x"] + f["y"] < 1][["x", "y"]],
        shapely.Polygon([(0, 0), (1, 0), (0, 1)]),
        covariates={"east": lambda x, y: x},
        exposure=lambda x, y: 1 + y,
        field=False,
        **FEW,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_frames_on_a_cluster(client, case):
    assert_agree(*map(CASES[case], filtered()))


def test_an_array_chunked_on_both_axes(client):
    points = FRAME[["x", "y"]].to_numpy()[:300]
    chunked = da.from_array(points, chunks=((100, 0, 200), 1))
    assert_agree(hs.fit_density(chunked, **FEW), hs.fit_density(points, **FEW))


def test_no_points_at_all(client):
    x = da.from_array(X, chunks=N // 2)
    assert_agree(hs.fit_intensity(x[x > 2], (0, 1), **FEW), hs.fit_intensity([], (0, 1), **FEW))


def test_the_points_stay_on_the_workers(client, monkeypatch):
    gathered, gather = [], client.gather

    def watch(*arguments, **options):
        gathered.append(gather(*arguments, **options))
        return gathered[-1]

    monkeypatch.setattr(client, "gather", watch)
    x = da.random.default_rng(0).normal(size=2_000_000, chunks=250_000)
    assert hs.fit_density(x, **FEW).count == x.size
    assert len(gathered) == 3
    assert len(pickle.dumps(gathered)) < x.nbytes / 10


def test_a_statistic_of_a_dask_array(client):
    model, x = hs.DensityModel(hs.CosineScale(8)), da.from_array(X, chunks=N // 3)
    statistic = model.statistic(x[x > 0.1])
    assert statistic.n == np.count_nonzero(X > 0.1)
    np.testing.assert_allclose(statistic.sums, model.statistic(X[X > 0.1]).sums, atol=1e-6 * N**0.5)


def test_studies_on_the_clients_executor(client):
    scale = hs.CosineScale(8)
    prior, truth, sizes = hs.GaussianPrior(scale, 1.5), 0.5 / scale.eigenvalues**2, [100, 1000]
    for study, model, answer in [
        (hs.contraction_study, hs.PoissonModel(scale), "slopes"),
        (hs.coverage_study, hs.WhiteNoiseModel(scale), "__dict__"),
    ]:
        here, there = (
            study(model, prior, truth, sizes, repeats=3, draws=40, rng=0, executor=executor)
            for executor in (None, client.get_executor())
        )
        np.testing.assert_equal(getattr(there, answer), getattr(here, answer))


def test_a_worker_killed_part_way(client, tmp_path):
    marker, parent = tmp_path / "killed", os.getpid()

    def fatal_once(block, block_id=None):
        if block_id == (5,) and not marker.exists() and os.getpid() != parent:
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    x = da.from_array(X, chunks=N // 8).map_blocks(fatal_once, meta=X[:0])
    assert_agree(hs.fit_density(x, **FEW), hs.fit_density(X, **FEW))
    assert marker.exists()


def weighted_sum(chunk):
    return chunk.points[:, 0] @ chunk.masses


cuts = st.lists(st.integers(0, 30), max_size=4).map(lambda c: tuple(np.diff([0, *sorted(c), 30])))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(cuts, st.none() | cuts)
def test_weights_follow_their_rows_however_either_is_cut(rows, others):
    weights = X[30:60] if others is None else da.from_array(X[30:60], chunks=(others,))
    table = open_table("x", da.from_array(X[:30], chunks=(rows,)), "day", weights=weights)
    assert table.reduce(weighted_sum) == pytest.approx(X[:30] @ X[30:60], rel=1e-12)


def test_weights_follow_their_rows_through_a_shuffle(client):
    frame = dd.from_pandas(FRAME, npartitions=6).shuffle("count", npartitions=2)
    total = open_table("x", frame["x"], "day", weights=frame["weight"]).reduce(weighted_sum)
    assert total == pytest.approx(X @ FRAME["weight"], rel=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: hs.fit_density(x, weights=x[1:]), "weights must have one value for each of"),
        (lambda x: hs.fit_density(x, counts=2), "counts must have one value for each of"),
        (lambda x: hs.fit_density(x, counts=x), "counts must be whole numbers"),
        (lambda x: hs.fit_density(da.where(x == X[-1], np.inf, x)), "partition 1 of x must be fin"),
        (lambda x: hs.fit_density(x.reshape(2, -1)), rf"d at most 3, not \(2, {N // 2}\)"),
        (lambda x: hs.fit_density(x.sum()), "x must have shape"),
        (lambda x: hs.fit_density(x[x > 2]), "x is empty"),
        (lambda x: hs.fit_intensity(x, (0, 0.5)), rf"has {(X > 0.5).sum()} point\(s\) outside"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(da.from_array(X, chunks=N // 2))
