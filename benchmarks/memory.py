"""Memory of a very large fit and of many small ones, and the cost of the import. Linux only.

Run `python benchmarks/memory.py [--quick]`. It needs 800 MB of temporary disk.
"""

import argparse
import compileall
import gc
import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
from common import ARGUMENTS, QUICK

import hscale as hs

_IMPORT = """
import time, numpy, scipy.linalg, scipy.sparse
start = time.process_time()
import hscale
print(time.process_time() - start)
"""


def working_memory() -> float:
    """The process' own resident MB, without a mapped file's pages, which are only a cache."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"RssAnon:\s+(\d+)", status)[0]) * 1024 / 1e6


def write_normals(path: Path, n: int, dtype: str) -> None:
    """A file of n standard normal values."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for first in range(0, n, 10**6):
            rng.standard_normal(min(10**6, n - first)).astype(dtype).tofile(file)


def large_fit(path: Path, dtype: str) -> str:
    """Fit a mapped file, while looking at the memory every millisecond."""
    x, start, peak = np.memmap(path, dtype, "r"), time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(hs.fit_density, x, rng=0, progress=False)
        while not wait([running], 0.001).done:
            peak = max(peak, working_memory())
    seconds, grid = time.perf_counter() - start, np.linspace(-3, 3, 61)
    error = np.abs(
        running.result().density.mean(grid) - np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi)
    )
    return (
        f"{len(x):,} {dtype} points: peak {peak:.0f} MB (target 500), {seconds:.1f} s, "
        f"largest error of the density {error.max():.1e}"
    )


def many_fits(count: int) -> str:
    """Densities and intensities in turn, each of new data, with the memory after each fifth."""
    rng, marks = np.random.default_rng(0), []
    for done in range(1, count + 1):
        x = rng.beta(2, 3, rng.integers(50, 300))
        if done % 2:
            hs.fit_density(x, draws=100, progress=False, rng=rng).cdf.band(0.5)
        else:
            hs.fit_intensity(x, (0, 1), draws=100, progress=False, rng=rng).intensity.band(0.5)
        if done % max(count // 5, 1) == 0:
            gc.collect()
            marks.append(f"{working_memory():.1f} MB after {done}")
    return "small fits: " + ", ".join(marks)


def import_cost() -> str:
    """CPU time beyond the parts of NumPy and SciPy that hscale needs, as the median of five."""
    compileall.compile_dir(Path(hs.__file__).parent, quiet=1)  # as an installer does
    runs = [float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(5)]
    return f"import: {statistics.median(runs):.3f} s (target 0.15)"


def _report(measure: Callable[..., str], *arguments: object) -> None:
    """Measure in a new process, whose heap owes nothing to earlier work."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(pool.submit(measure, *arguments).result(), flush=True)


def main(points: int = 10**8, fits: int = 1000) -> None:
    """Print each measurement."""
    print(import_cost(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for dtype in ("float64", "float32"):
            write_normals(path := Path(folder, "points"), points, dtype)
            _report(large_fit, path, dtype)
    _report(many_fits, fits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10**5 if QUICK else 10**8)
    parser.add_argument("--fits", type=int, default=5 if QUICK else 1000)
    main(**vars(parser.parse_args(ARGUMENTS)))
