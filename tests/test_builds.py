"""What setup.py asks of the compiler, and what goes into the sdist."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

setuptools, cython = map(pytest.importorskip, ["setuptools", "Cython.Build"])
ROOT = Path(__file__).parents[1]
PROBE = """
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error fast math
#endif
double rounded(double x) { return x + 6755399441055744.0 - 6755399441055744.0; }
"""


@pytest.fixture
def extensions(tmp_path, monkeypatch):
    """A function that runs setup.py on a copy, as far as its list of modules."""
    for folder in ("_core", "hscale"):
        shutil.copytree(ROOT / folder, tmp_path / folder, True, shutil.ignore_patterns("*.so"))
    found = {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cython, "cythonize", lambda modules, **_: modules)
    monkeypatch.setattr(setuptools, "setup", found.update)

    def run():
        runpy.run_path(ROOT / "setup.py")
        return {module.name.split(".")[-1]: module for module in found["ext_modules"]}

    return run


@pytest.mark.parametrize("machine", ["x86_64", "amd64", "AMD64", "aarch64", "something new"])
def test_the_dispatcher_knows_which_variants_were_built(machine, extensions, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    modules = extensions()
    built = modules.keys() & {"baseline", "avx2", "avx512"}
    assert len(built) == (3 if machine.lower() in ("x86_64", "amd64") else 1)
    assert modules["dispatch"].define_macros == [("VARIANTS", len(built))]


@pytest.mark.parametrize("cflags", ["-ffast-math", "-Ofast", "-funsafe-math-optimizations"])
@pytest.mark.parametrize("name", ["baseline", "plans"])
def test_fast_math_is_undone(cflags, name, extensions):
    module, compiler = extensions()[name], [os.environ.get("CC", "cc"), cflags]
    Path("probe.c").write_text(PROBE)
    subprocess.run([*compiler, "-c", "-fPIC", "probe.c", *module.extra_compile_args], check=True)
    link = ["-shared", "probe.o", "-o", "probe.so", *module.extra_link_args]
    subprocess.run([*compiler, *link], check=True)
    script = """
from ctypes import CDLL, c_double
tiny, rounded = 1e-300, CDLL("./probe.so").rounded
rounded.restype = c_double
print(rounded(c_double(2.25)), tiny * 1e-10 > 0)  # loading it must leave subnormals alone
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2.0 True\n"


def test_the_sdist_has_what_the_tests_read():
    """.ci/run goes on to run all the tests from it."""
    lines = [line.split() for line in (ROOT / "MANIFEST.in").read_text().splitlines()]
    listed = {name for rule, *names in lines if rule in ("graft", "include") for name in names}
    assert listed >= {"_core", "benchmarks", "docs", "examples", "tests", "tools", "CHANGELOG.md"}
