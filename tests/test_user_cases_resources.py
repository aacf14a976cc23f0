"""hscale as a guest: of its host's memory, processors, files, streams and libraries."""

import io
import os
import stat
import subprocess
import sys

import numpy as np
import pytest
import pywt
import tqdm.std
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

import hscale as hs
from hscale import checks, machine
from hscale.runtime import thread_count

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
