"""Default fits beside gaussian_kde and mgcv, and how costs grow.

Usage: python benchmarks/fits.py [--quick]
"""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from common import QUICK, seconds
from r_peers import ask
from scipy import stats
from shapes import HELD_OUT, TUNING

import hscale as hs
from hscale.benchmark import one_core


def fit_with_band(x, bounds, at):
    return hs.fit_density(x, bounds, rng=0, threads=1, progress=False).density.band(at)


def against_peers():
    for n in (2000, 20_000, 10**6)[: 2 if QUICK else 3]:
        ours, theirs = [], []
        for shape in list((TUNING | HELD_OUT).values())[: 1 if QUICK else None]:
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
        line, ratios = (
            f"fit and band, n = {n}: {1e3 * np.mean(ours):.0f} ms",
            np.divide(theirs, ours),
        )
        if np.isfinite(ratios).all():
            line += (
                f"; {'mgcv' if n == 2000 else 'gaussian_kde'} "
                f"{np.mean(theirs) / np.mean(ours):.1f} ({ratios.min():.1f} to {ratios.max():.1f} "
                f"by shape, median {np.median(ratios):.1f})"
            )
        print(line, flush=True)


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
    unit = 30 if QUICK else 10**4
    line, square = rng.gamma(3, size=1000 * unit), rng.beta(2, 3, (200 * unit, 2))
    curve = hs.fit_density(line[:2000], **quiet).density
    surface = hs.fit_intensity(square[:3000], [(0, 1)] * 2, **quiet).intensity
    wave = np.sin(line[: 100 * unit]) + rng.normal(size=100 * unit)
    cases = {
        "points, 1-D density": lambda k: partial(hs.fit_density, line[: k * 100 * unit], **quiet),
        "points, 2-D density": lambda k: partial(hs.fit_density, square[: k * 20 * unit], **quiet),
        "samples, signal": lambda k: partial(
            hs.fit_signal, line[: k * 10 * unit], wave[: k * 10 * unit], **quiet
        ),
        "modes, 2-D sampler": lambda k: partial(
            sampler((8, k) if QUICK else (64, 64) if k == 1 else (160, 256)), 250, threads=1
        ),
        "band points, 1-D": lambda k: partial(curve.band, line[: k * unit]),
        "band points, 2-D": lambda k: partial(surface.band, square[: k * unit]),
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
    for shape in [(32, 32)] if QUICK else [(1024, 1024), (96, 96, 96)]:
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
