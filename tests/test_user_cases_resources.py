"""hscale as a guest: of its host's memory, processors, files, streams and libraries."""

import io
import os
import pickle
import stat
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import pywt
import tqdm.std
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import hscale as hs
from hscale import checks, machine
from hscale.functions import counts
from hscale.inference import sampler
from hscale.quadrature.nodal import NodalBasis
from hscale.runtime import thread_count
from hscale.tensors import mesh

X = np.random.default_rng(0).normal(size=(300, 1))
linux = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


def python(script):
    command = [sys.executable, "-W", "error", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def fit():
    return hs.fit_density(X[:, 0], draws=100, rng=0)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_saving_over_a_file_keeps_its_mode(fit, mode, tmp_path):
    (path := tmp_path / "fit").touch()
    path.chmod(mode)
    (link := tmp_path / "link").symlink_to(path)
    fit.save(link)
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert_array_equal(hs.load(path).density.mean(0.0), fit.density.mean(0.0))


@pytest.mark.parametrize("ending", ["/", "/."])
def test_saving_to_a_folder_is_refused(fit, ending, tmp_path):
    with pytest.raises(IsADirectoryError, match="names a folder"):
        fit.save(f"{tmp_path}/folder{ending}")
    assert not list(tmp_path.iterdir())


@linux
@pytest.mark.parametrize("limit", ["AS", "DATA"])
def test_a_request_beyond_ulimit_is_refused(limit):
    message = python(f"""
import resource, hscale as hs
resource.setrlimit(resource.RLIMIT_{limit}, (3 * 10**9, 3 * 10**9))
try:
    hs.GaussianPrior(hs.CosineScale(1000), 1).sample(size=437_500)
except MemoryError as error:
    print(error)
""")
    assert "size=437500 would take 3.50 GB, more than" in message
    assert "the 3 GB of memory that ulimit" in message


GROUPS = {
    "version 2, limited by a parent": (
        "0::/pods/mine",
        {
            **{"pods/memory.max": "200000000", "pods/mine/memory.max": "max"},
            **{"pods/cpu.max": "50000 100000", "pods/mine/cpu.max": "max 100000"},
        },
    ),
    "version 1, mounted at its own group": (
        "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n1:name=systemd:/",
        {
            "memory/memory.limit_in_bytes": "200000000",
            "cpu,cpuacct/cpu.cfs_quota_us": "100000",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ),
}


@pytest.mark.parametrize("kind", GROUPS)
def test_a_containers_limits_are_kept(kind, tmp_path, monkeypatch):
    membership, files = GROUPS[kind]
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    for name in ("_PROCESS", "_GROUPS"):
        monkeypatch.setattr(machine, name, tmp_path)
    for name in ("_container_memory", "_container_processors"):
        monkeypatch.setattr(machine, name, getattr(machine, name).__wrapped__)
    assert thread_count(None) == 1
    checks.check_memory(12e6, "this", "")
    with pytest.raises(MemoryError, match=r"half of this container's 0\.2 GB"):
        checks.check_memory(13e6, "this", "")


@linux
def test_only_the_allowed_processors_are_used():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("kind", ["terminal", "file", "closed", "absent"])
def test_a_slow_fit_shows_a_bar_only_on_a_terminal(kind, monkeypatch):
    stream = Terminal() if kind == "terminal" else io.StringIO()
    if kind == "closed":
        stream.close()
    clock = iter(range(0, 10**9, 3))  # three seconds pass between any two looks at it
    monkeypatch.setattr(tqdm.std, "time", lambda: next(clock))
    monkeypatch.setattr(sys, "stderr", None if kind == "absent" else stream)
    assert hs.fit_density(X[:, 0], draws=100, rng=0).density.mean(0.0) > 0.3
    assert kind == "closed" or bool(stream.getvalue()) == (kind == "terminal")


def test_an_estimator_follows_numpys_global_seed():
    def sample(seed):
        np.random.seed(seed)  # noqa: NPY002
        return hs.sklearn.BayesianDensity(draws=100).fit(X).sample(3)

    assert_array_equal(sample(1), sample(1))
    assert (sample(1) != sample(2)).all()


def test_a_scalar_weight_changes_nothing():
    estimator = hs.sklearn.BayesianDensity(draws=100, random_state=0)
    assert_allclose(estimator.fit(X, sample_weight=2.5).score(X), estimator.fit(X).score(X), 1e-3)


def test_a_failed_fit_leaves_the_estimator_unfitted():
    estimator = hs.sklearn.BayesianDensity(draws=100, random_state=0)
    for _ in range(2):  # when it is new, and after a success
        with pytest.raises(ValueError, match="1 to 3 features"):
            estimator.fit(np.tile(X, 4))
        with pytest.raises(NotFittedError):
            check_is_fitted(estimator)
        check_is_fitted(estimator.fit(X))


@pytest.mark.parametrize("moments", range(2, 11))
def test_the_wavelets_are_symlets(moments, rng):
    x = rng.normal(size=1024)
    details = np.concatenate(pywt.wavedec(x, f"sym{moments}", "periodization", 5)[1:])
    ours = hs.kernels.wavelet_transform(x, moments, periodic=True)[32:]
    assert_allclose(ours, details if moments % 2 else -details, atol=1e-9)


def traced(function):
    """The result, and the most bytes that it held on the way."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_quantiles_of_many_draws_take_little_memory():
    fit = hs.fit_density(X[:, 0], draws=60_000, rng=0)
    medians, peak = traced(lambda: fit.quantile(0.5))
    assert peak < 40e6
    # Each draw's own distribution function is a half there, in the first block and in the last.
    some = [0, 30_000, 59_999]
    assert_allclose(fit.cdf(medians[some])[some, range(3)], 0.5, atol=1e-9)


def test_the_count_on_a_fine_raster_takes_few_exponentials(rng, monkeypatch):
    axis = (np.arange(600) + 0.5) / 600
    elevation = np.sin(7 * axis)[:, None] * np.cos(5 * axis) + 0.3 * rng.normal(size=(600, 600))
    road = np.zeros((600, 600))
    road[101:103] = 1
    points = np.r_[rng.beta(2, 2, (400, 2)), np.c_[np.full(6, 0.17), rng.random(6)]]
    rasters = {"elevation": elevation, "road": road}
    covariates = {name: hs.Raster(values, (axis, axis)) for name, values in rasters.items()}
    fit = hs.fit_intensity(points, [(0, 1)] * 2, covariates=covariates, draws=24, rng=0)
    exponentiate, sizes = counts.exp_in_place, []
    monkeypatch.setattr(counts, "exp_in_place", lambda x: sizes.append(x.size) or exponentiate(x))
    half = fit.expected_count([(0, 0.5), (0, 1)])
    assert sum(sizes) < 180_000 * (1 + 24 / 2)  # each pixel once, for the mean, and then groups
    direct = fit.intensity.draws(mesh([axis[:300], axis])).sum(axis=1) / 600**2
    assert_allclose(half, direct, rtol=5e-4)


def test_a_statistic_on_many_wavelets_takes_a_few_grids():
    model = hs.DensityModel(hs.WaveletScale(2**17))
    c = hs.GaussianPrior(model.scale, 1.5).sample(rng=0)
    statistic, peak = traced(lambda: model.simulate_statistic(c, 1e12, rng=0))
    assert peak < 16 * 8 * 2**20  # its finest rule has 2²⁰ nodes
    assert_allclose(statistic.sums / 1e12, model.mean_map(c), atol=1e-5)


@pytest.mark.parametrize("size", [1100, 4096])
@pytest.mark.parametrize(
    "kind",
    [hs.CosineScale, hs.FourierScale, hs.WaveletScale, lambda n: hs.WaveletScale(n, 10, True)],
)
def test_the_distance_on_a_long_axis_takes_no_transform_for_each_function(
    kind, size, rng, monkeypatch
):
    model = hs.DensityModel(kind(size), 2)
    quadrature, head = next(model.quadratures()), np.sort(rng.permutation(1100)[:700])
    masses, rows = rng.random(quadrature.grid.nodes), quadrature.axes[0].rows(head)
    assert_allclose(
        quadrature.gram(masses, head), rows * masses @ rows.T, atol=1e-13 * masses.sum()
    )

    prior, zero = hs.GaussianPrior(model.scale, 1), np.zeros(size)
    posterior = hs.laplace(model, prior, model.simulate_statistic(zero, 1e9, rng=0))
    monkeypatch.setattr(NodalBasis, "rows", None)
    # With a flat truth and this much data, each coefficient has the variance of white noise.
    variance = np.sum(1 / (1e9 + prior.sd[1:] ** -2))
    squared = hs.wasserstein(posterior, zero, tail=False) ** 2
    assert squared == pytest.approx(variance + posterior.mode @ posterior.mode, rel=0.02)


def test_numpys_settings_change_no_answer():
    script = """
import numpy as np, hscale as hs
rng = np.random.default_rng(0)
x, t = rng.normal(size=(300, 2)), rng.random(300)
far, few = np.array([-1e3, -40, 0, 40]), {"draws": 40, "rng": 0}
model = hs.DensityModel(hs.WaveletScale(64))
np.seterr(all="%s")
before, density = np.geterr(), hs.fit_density(x[:, 0], **few)
prior = hs.GaussianPrior(model.scale, 200)
posterior = hs.sample(model, prior, model.statistic(t), 20, rng=0)
print(
    density, density.density.band(far), density.cdf.mean(far), density.score.sd(far),
    density.modes(), density.entropy(), (density.density**9).integral(), density.sample(3, rng=0),
    hs.fit_density(x, **few).marginal(0).mean(far), hs.fit_intensity(t**4, (0, 1), **few),
    hs.fit_signal(t, np.sin(6 * t) + x[:, 0] / 10, **few), hs.wasserstein(posterior, 0 * prior.sd),
    hs.sklearn.BayesianDensity(draws=40, random_state=0).fit(x[:, :1]).score_samples(far[:, None]),
    hs.kernels.Transform(hs.WaveletScale(32, 10), 3).synthesize(np.ones(32)), np.geterr() == before,
)
"""
    assert python(script.replace('all="%s"', "")) == python(script % "raise")


def test_shielded_functions_still_pickle_and_warn_at_their_caller():
    assert pickle.loads(pickle.dumps(hs.fit_density)) is hs.fit_density
    with pytest.warns(UserWarning, match="NaN") as caught:
        hs.fit_intensity(np.linspace(0.1, 0.9, 30), (0, 1), draws=40, rng=0).intensity.mean(5.0)
    assert caught[0].filename == __file__


def test_no_array_is_asked_for_by_flag_strings():
    """NumPy 2.6 deprecates them."""
    package = Path(hs.__file__).parent
    assert not [path for path in package.rglob("*.py") if "np.require(" in path.read_text()]


@pytest.mark.parametrize(
    ("module", "method", "extra"),
    [("arviz_base", "to_arviz", "arviz"), ("matplotlib.pyplot", "plot", "plot")],
)
def test_a_missing_extra_is_named(fit, module, method, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install 'hscale\[{extra}\]'"):
        getattr(fit, method)()


def test_arviz_counts_the_divergences_that_the_fit_reports(monkeypatch):
    monkeypatch.setattr(sampler, "DIVERGENCE", 0.0)  # which about half of all trajectories exceed
    with pytest.warns(UserWarning, match="diverged"):
        fit = hs.fit_intensity(np.linspace(0.1, 0.9, 30) ** 2, (0, 1), draws=103, rng=0)
    assert fit.to_arviz().sample_stats["diverging"].sum() == fit.diagnostics.divergences > 20
