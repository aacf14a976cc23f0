"""Timing on one core, and a description of where it was done."""

import os
import platform
import re
import timeit
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from hscale import kernels
from hscale.machine import processors


def seconds(function: Callable[[], object], repeat: int = 7, least: float = 0.03) -> float:
    """The time of one call, as the best of `repeat` runs that each last about `least` seconds."""
    timer = timeit.Timer(function)
    number = max(1, int(least / min(timer.repeat(min(repeat, 2), 1))))
    return min(timer.repeat(repeat, number)) / number


@contextmanager
def one_core() -> Iterator[None]:
    """Hold BLAS to one thread. On Linux, also pin this thread and those that it starts."""
    with ExitStack() as stack:
        if hasattr(os, "sched_setaffinity"):
            cores = os.sched_getaffinity(0)
            stack.callback(os.sched_setaffinity, 0, cores)
            os.sched_setaffinity(0, {min(cores)})
        stack.enter_context(threadpool_limits(1))
        yield


def describe_machine() -> str:
    """The processor, the kernels chosen for it, and the versions."""
    name, version = platform.processor() or platform.machine(), "from a checkout"
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version("hscale")
    return (
        f"Machine: {name}, {platform.system()} {platform.machine()}, one of {processors()} cores, "
        f"{kernels.instruction_set} kernels\n"
        f"hscale {version}, Python {platform.python_version()}, NumPy {np.__version__}, "
        f"SciPy {scipy.__version__}"
    )
