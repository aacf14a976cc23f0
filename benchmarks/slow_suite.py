"""Fits that can be slow, for slow_fits.py. Usage: python benchmarks/slow_suite.py CASE

It prints the seconds, a loss in which less is better, and R-hat. Only what release 0.1 had is used.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats

import hscale as hs

QUIET = {"rng": 0, "progress": False}


def table(name, columns):
    path = Path(os.environ["HSCALE_DATA"], f"{name}.csv")
    rows = np.genfromtxt(path, delimiter=",", names=True, usecols=columns, deletechars="")
    return np.column_stack([rows[column] for column in columns])


def held_out(rows, fit, name):
    """A tenth of the rows are left out, and the loss is minus their mean log density or rate."""
    out = np.arange(len(rows)) % 10 == 3
    return lambda: fit(rows[~out]), lambda f: -np.log(getattr(f, name).mean(rows[out])).mean()


def against(truth, x, name):
    """The loss is the relative squared error."""
    return lambda fit: np.mean((getattr(fit, name).mean(x) - truth) ** 2) / np.mean(truth**2)


def quakes(rng):
    rows = table("quakes", ["long", "lat", "depth"])
    return held_out(rows, lambda x: hs.fit_density(x, **QUIET), "density")


def clmfires(rng):
    import shapely

    rows = table("clmfires", ["x", "y", "julian.date"])
    window = shapely.Polygon(table("clmfires_window", ["x", "y"])), (0, 3653)
    rows = rows[shapely.contains_xy(window[0], rows[:, :2])]
    return held_out(rows, lambda x: hs.fit_intensity(x, window, **QUIET), "intensity")


def wavelets_3d(rng):
    law, x = stats.beta([2, 3, 4], [4, 3, 2]), rng.random((500, 3))
    rows = law.rvs((3000, 3), rng)
    loss = against(3000 * law.pdf(x).prod(axis=1), x, "intensity")
    return lambda: hs.fit_intensity(rows, [(0, 1)] * 3, basis="wavelet", **QUIET), loss


def stripes(rng):
    def rate(x):
        return np.exp(np.sin(2 * np.pi * (x @ [14, 9])))

    rows, x = rng.random((40_000, 2)), rng.random((500, 2))
    rows = rows[np.e * rng.random(len(rows)) < rate(rows)]
    loss = against(40_000 / np.e * rate(x), x, "intensity")
    return lambda: hs.fit_intensity(rows, [(0, 1)] * 2, **QUIET), loss


def narrow_peak(rng):
    rows, x = rng.normal(1, 0.002, 2000), np.linspace(0.99, 1.01, 200)
    loss = against(stats.norm.pdf(x, 1, 0.002), x, "density")
    return lambda: hs.fit_density(rows, (0, 2 * np.pi), periodic=True, **QUIET), loss


def wavelet_signal(rng):
    t = np.linspace(0, 1, 8192)
    truth = np.sin(2 * np.pi * 420 * t**1.5) * np.exp(-t)
    y = truth + rng.normal(0, 0.1, len(t))
    loss = against(truth[::16], t[::16], "signal")
    return lambda: hs.fit_signal(t, y, basis="wavelet", **QUIET), loss


def histogram(rng):
    edges, law = np.linspace(0, 12, 201), stats.weibull_min(2.3, scale=4)
    shares, x = np.diff(law.cdf(edges)), np.linspace(0.5, 10, 200)
    counts = rng.multinomial(10**10, shares / shares.sum())
    loss = against(law.pdf(x) / shares.sum(), x, "density")
    return lambda: hs.fit_density(histogram=(counts, edges), **QUIET), loss


def band_3d(rng):
    def truth(x):
        return np.sin(9 * x[:, 0] + 5 * x[:, 1] * x[:, 2]) * np.cos(7 * x[:, 2])

    t, x = rng.random((20_000, 3)), rng.uniform(0.01, 0.99, (10**4, 3))
    fit = hs.fit_signal(t, truth(t) + rng.normal(0, 0.2, len(t)), **QUIET)
    return lambda: fit.signal.band(x) and fit, against(truth(x[:500]), x[:500], "signal")


REAL = [quakes, clmfires]
CASES = [*REAL, wavelets_3d, stripes, narrow_peak, wavelet_signal, histogram, band_3d]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    work, loss = {case.__name__: case for case in CASES}[sys.argv[1]](np.random.default_rng(0))
    start = time.perf_counter()
    fit = work()
    print(json.dumps([time.perf_counter() - start, loss(fit), fit.diagnostics.rhat]))
