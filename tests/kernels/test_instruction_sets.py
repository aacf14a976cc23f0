"""The kernels' tests again, on each compiled variant that is not the one in use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hscale import kernels


def python(variant, *arguments):
    environment = os.environ | {"HSCALE_INSTRUCTION_SET": variant}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("variant", [v for v in kernels.available if v != kernels.instruction_set])
def test_kernels_pass_on_another_instruction_set(variant):
    script = (
        f"import sys, pytest, hscale; assert hscale.kernels.instruction_set == {variant!r}; "
        "sys.exit(pytest.main(['-qx', '-p', 'no:cacheprovider', *sys.argv[1:]]))"
    )
    result = python(variant, "-c", script, *sorted(Path(__file__).parent.glob("test_kernels*.py")))
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_unknown_instruction_set_is_refused():
    assert "HSCALE_INSTRUCTION_SET is 'mmx'" in python("mmx", "-c", "import hscale").stderr


def test_kernels_and_reference_load_only_when_asked_for():
    script = (
        "import sys, hscale; assert not {'hscale.kernels', 'hscale.reference'} & set(sys.modules); "
        "hscale.kernels.Transform, hscale.reference.Transform"
    )
    result = python(kernels.instruction_set, "-c", script)
    assert result.returncode == 0, result.stderr
