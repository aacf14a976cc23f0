"""The code in the docstrings, the docs and the examples runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import hscale as hs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Importing a variant of the core that the processor lacks would kill the process.
MODULES = [m.name for m in pkgutil.walk_packages(hs.__path__, "hscale.") if "._core" not in m.name]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    plt.close("all")


def test_docstrings():
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"hs": hs, "np": np})
        for name in sorted(set(MODULES))
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text = page.read_text()
    for link in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / link).exists()
    if page.name != "api.md":
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {"__name__": "page"})


def test_quickstart_writes_a_picture():
    runpy.run_path(ROOT / "examples/quickstart.py")
    assert plt.imread("quickstart.png").std() > 0


def test_the_api_reference_is_current():
    tool = runpy.run_path(ROOT / "tools/api_reference.py")
    assert tool["reference"]() == (ROOT / "docs/api.md").read_text()
