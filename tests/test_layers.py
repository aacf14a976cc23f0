"""Each layer imports only from itself and those before it, and no modules import in a circle."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "hscale"
LAYERS = [
    *("_core", "machine", "checks", "defaults", "runtime", "pickling", "tensors"),
    *("data", "geometry", "quadrature", "scales", "priors", "terms", "likelihoods", "inference"),
    *("plotting", "functions", "io", "results", "fits", "theory", "kernels"),
    *("sklearn", "reference", "benchmark"),
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(path):
    """The modules of hscale that a file names, even inside a function or for annotations."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + alias.name for alias in node.names):
                if name.startswith("hscale."):
                    yield name if name in MODULES or not prefix else prefix[:-1]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_order(layer):
    own = [path for name, path in MODULES.items() if name.split(".")[1] == layer]
    assert own
    allowed = LAYERS[layer == "reference" : LAYERS.index(layer) + 1]  # the reference has no core
    for path in own:
        assert {name.split(".")[1] for name in imports(path)} <= set(allowed), path


def test_every_module_has_a_layer():
    assert {name.split(".")[1] for name in MODULES} <= set(LAYERS)


def test_there_is_no_circle():
    graph = {name: set(imports(path)) for name, path in MODULES.items()}
    assert set(TopologicalSorter(graph).static_order()) >= set(MODULES)
