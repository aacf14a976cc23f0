"""Default fits beside gaussian_kde and mgcv, and how costs grow.

Usage: python benchmarks/fits.py
"""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from r_peers import ask
from scipy import stats
from shapes import HELD_OUT, TUNING
from timing import one_core, seconds

import hscale as hs


def fit_with_band(x, bounds, at):
    return hs.fit_density(x, bounds, rng=0, threads=1, progress=False).density.band(at)


def against_peers():
    for n in (2000, 20_000, 10**6):
        ours, theirs = [], []
        for shape in (TUNING | HELD_OUT).values():
            x = shape.sample(n, np.random.default_rng(0))
            at = np.linspace(x.min(), x.max(), 512)
            ours.append(seconds(partial(fit_with_band, x, shape.bounds, at), 3))
            if n == 2000:
                with tempfile.TemporaryDirectory() as folder:
                    theirs += ask("timing", [x], ["mgcv"], Path(folder)).get("mgcv", [np.nan])
            else:  # its time hardly depends on the shape, and is seconds for the largest sample
                known = n == 10**6 and theirs
                kde = partial(lambda x, at: stats.gaussian_kde(x)(at), x, at)
                theirs.append(theirs[0] if known else seconds(kde, 2))
        ratios = np.divide(theirs, ours)
        print(
            f"fit and band, n = {n}: {1e3 * np.mean(ours):.0f} ms; "
            f"{'mgcv' if n == 2000 else 'gaussian_kde'} {np.mean(theirs) / np.mean(ours):.1f} "
            f"({ratios.min():.1f} to {ratios.max():.1f} by shape, median {np.median(ratios):.1f})",
            flush=True,
        )


def cost(function):
    """Seconds, and the peak of allocated bytes."""
    start = time.perf_counter()
    function()
    elapsed = time.perf_counter() - start
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([elapsed, peak])


def sampler(shape, n=10**5):
    model = hs.PoissonModel(hs.CosineScale(shape), oversampling=2)
    prior = hs.GaussianPrior(model.scale, 1.5, amplitude=0.3, length=0.08)
    statistic = model.simulate_statistic(prior.sample(rng=0), n, rng=0)
    return partial(hs.sample, model, prior, statistic, rng=0, progress=False)


def growth():
    rng, quiet = np.random.default_rng(0), {"rng": 0, "threads": 1, "progress": False}
    line, square = rng.gamma(3, size=10**7), rng.beta(2, 3, (2 * 10**6, 2))
    curve = hs.fit_density(line[:2000], **quiet).density
    surface = hs.fit_intensity(square[:3000], [(0, 1)] * 2, **quiet).intensity
    wave = np.sin(line[: 10**6]) + rng.normal(size=10**6)
    cases = {
        "points, 1-D density": lambda k: partial(hs.fit_density, line[: k * 10**6], **quiet),
        "points, 2-D density": lambda k: partial(hs.fit_density, square[: k * 200_000], **quiet),
        "samples, signal": lambda k: partial(
            hs.fit_signal, line[: k * 10**5], wave[: k * 10**5], **quiet
        ),
        "modes, 2-D sampler": lambda k: partial(
            sampler((64, 64) if k == 1 else (160, 256)), 250, threads=1
        ),
        "band points, 1-D": lambda k: partial(curve.band, line[: k * 10**4]),
        "band points, 2-D": lambda k: partial(surface.band, square[: k * 10**4]),
    }
    for name, case in cases.items():
        small, large = cost(case(1)), cost(case(10))
        time_ratio, memory_ratio = large / small
        print(
            f"ten times the {name}: {large[0]:.2f} s; time × {time_ratio:.1f}, "
            f"memory × {memory_ratio:.1f}",
            flush=True,
        )


def large():
    for shape in [(1024, 1024), (96, 96, 96)]:
        tracemalloc.start()
        start = time.perf_counter()
        sampler(shape)(draws=25, thin=2)
        print(
            f"{shape} unknowns, 100 draws thinned by 2: {time.perf_counter() - start:.0f} s, "
            f"{1e-9 * tracemalloc.get_traced_memory()[1]:.1f} GB",
            flush=True,
        )
        tracemalloc.stop()


def main():
    with one_core():
        against_peers()
        growth()
    large()


if __name__ == "__main__":
    main()
