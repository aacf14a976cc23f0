"""python -m hscale.benchmark, and the NumPy that it compares with. Nothing here looks at a time."""

import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hscale as hs
from hscale import kernels, reference
from hscale.benchmark.__main__ import main


def test_it_runs_from_any_folder_and_prints_only_json(tmp_path):
    command = [sys.executable, "-W", "error", "-m", "hscale.benchmark", "--json", "--quick"]
    rows = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert len({row["name"] for row in rows}) == len(rows) > 15
    for row in rows:
        assert row.keys() >= {"name", "size", "seconds", "numpy_seconds", "error"}
        assert row["error"] < 1e-6
    assert not list(tmp_path.iterdir())


def test_a_wrong_kernel_is_reported(monkeypatch, capsys):
    right = kernels.wavelet_transform
    monkeypatch.setattr(kernels, "wavelet_transform", lambda x: right(x) * (1 + 1e-9))
    assert main(["--quick"]) == 1
    out, err = capsys.readouterr()
    assert kernels.instruction_set in out
    assert err == "wavelet transform, 1024 differs from NumPy by 1.0e-09\n"


@pytest.mark.parametrize("kind", [hs.CosineScale, hs.FourierScale])
@pytest.mark.parametrize("shape", [(1,), (37,), (6, 9), (3, 4, 5)])
def test_the_nonuniform_fft_is_the_direct_sum(kind, shape, rng):
    scale, x, c = kind(shape), rng.random((200, len(shape))), rng.normal(size=shape)
    x[:2] = [[0], [1]]
    plan = reference.ScatteredTransform(scale)
    assert_allclose(plan.statistic(x), reference.statistic(scale, x), atol=200e-7)
    assert_allclose(
        plan.evaluate(c, x), reference.evaluate(scale, c, x), atol=1e-7 * np.abs(c).sum()
    )
