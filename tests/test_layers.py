"""Each layer imports only from itself and those before it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "hscale"
LAYERS = [
    *("_core", "checks", "runtime", "blocks", "pickling", "plotting", "storage"),
    *("scales", "priors", "models", "kernels", "domains", "posterior", "inference"),
    *("fits", "theory", "sklearn", "reference"),
]
FILES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *rest = (prefix + alias.name).split(".")
                if package == "hscale":
                    yield rest[0]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_order(layer):
    own = [path for path in FILES if path.relative_to(PACKAGE).parts[0] in (layer, f"{layer}.py")]
    assert own
    allowed = LAYERS[layer == "reference" : LAYERS.index(layer) + 1]  # the reference has no core
    for path in own:
        assert set(imported_layers(path)) <= set(allowed), path


def test_every_module_has_a_layer():
    assert {Path(path.relative_to(PACKAGE).parts[0]).stem for path in FILES} <= set(LAYERS)
