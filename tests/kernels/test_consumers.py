"""Modules in C, C++, Cython and Numba that call the kernels."""

import os
import re
import runpy
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import hscale as hs
from hscale import cython_api

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/c_extension"
HEADER = Path(hs.get_include(), "hscale.h")


def python(folder, *arguments):
    paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-W", "error", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def build(source, folder, *flags):
    link = ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    command = [*shlex.split(os.environ.get("CC", "cc")), "-shared", "-fPIC", *link, *flags, source]
    includes = ["-I", hs.get_include(), "-isystem", sysconfig.get_path("include")]
    subprocess.run([*command, *includes, "-o", folder / f"{source.stem}.so"], check=True)


def test_the_header_is_current_and_has_every_function():
    text = HEADER.read_text()
    assert text == runpy.run_path(ROOT / "tools/c_header.py")["header"]()
    functions = {name for name in cython_api.__pyx_capi__ if "version" not in name}
    assert set(re.findall(r'table, "(\w+)", &hscale_\1\)', text)) == functions
    assert f"HSCALE_API_VERSION {cython_api.VERSION}\n" in text


@pytest.mark.parametrize("language", ["-std=c11", "-x c++ -std=c++11 -fno-exceptions"])
def test_a_module_in_c_matches_numpy(language, tmp_path):
    build(EXAMPLE / "poisson_counts.c", tmp_path, "-Wall", "-Wextra", "-Werror", *language.split())
    result = python(tmp_path, EXAMPLE / "check.py")
    assert result.returncode == 0, result.stderr
    script = "import numpy, poisson_counts as p; x = numpy.ones(4); p.sample(x, 1, -x[:2], x)"
    assert "RuntimeError: sd must" in python(tmp_path, "-c", script).stderr


def test_a_module_in_c_for_another_version_is_refused(tmp_path):
    build(EXAMPLE / "poisson_counts.c", tmp_path, "-DHSCALE_API_VERSION=99")
    message = python(tmp_path, "-c", "import poisson_counts").stderr
    assert "ImportError: this module was built for version 99 of hscale's C interface" in message


@pytest.mark.parametrize("version", [cython_api.VERSION, 99])
def test_a_module_in_cython_needs_the_same_version(version, tmp_path):
    pytest.importorskip("Cython")
    (package := tmp_path / "include/hscale").mkdir(parents=True)
    (package / "__init__.py").touch()
    text = (ROOT / "hscale/cython_api.pxd").read_text()
    (package / "cython_api.pxd").write_text(re.sub(r"version_\d+", f"version_{version}", text))
    (tmp_path / "guest.pyx").write_text(
        "# cython: freethreading_compatible=True\n"
        "from hscale cimport cython_api as hs\n"
        "print(hs.plan_size(NULL))\n"
    )
    command = [sys.executable, "-m", "cython", "-3", "-I", "include", "guest.pyx"]
    subprocess.run(command, cwd=tmp_path, check=True)
    build(tmp_path / "guest.c", tmp_path)
    result = python(tmp_path, "-c", "import guest")
    if version == 99:
        assert re.search("ImportError: .* built_for_version_99_of_the_interface", result.stderr)
    else:
        assert result.stdout == "-1\n", result.stderr


def test_numba_matches_numpy():
    pytest.importorskip("numba")
    runpy.run_path(ROOT / "examples/with_numba.py", run_name="__main__")
