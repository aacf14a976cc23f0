"""Seconds for everything that a user calls, on small and large inputs, with default threads.

Usage: python benchmarks/features.py [--quick] [WORD ...]
With words, it runs only the jobs whose names have them all.
"""

import io
import itertools
import pickle
import tempfile
import time
from pathlib import Path

import numpy as np
from common import ARGUMENTS, QUICK, installed

import hscale as hs
from hscale.tensors import mesh

QUIET = {"rng": 0, "progress": False}
DIMENSIONS = (1,) if QUICK else (1, 2, 3)
SCALES = (hs.CosineScale, hs.FourierScale, hs.WaveletScale)


def points(n, d):
    """Two overlapping clusters in the unit cube."""
    rng = np.random.default_rng(n + d)
    return np.where(rng.random((n, 1)) < 0.6, rng.beta(4, 7, (n, d)), rng.beta(9, 4, (n, d)))


def fit(kind, n, d, basis="cosine"):
    x = points(n, d)
    if kind == "density":
        return hs.fit_density(x, basis=basis, **QUIET)
    if kind == "intensity":
        return hs.fit_intensity(x, [(0, 1)] * d, basis=basis, **QUIET)
    y = np.sin(6 * x).prod(axis=1) + 0.3 * np.random.default_rng(0).normal(size=n)
    return hs.fit_signal(x, y, basis=basis, **QUIET)


def fits():
    for kind, d in itertools.product(("density", "intensity", "signal"), DIMENSIONS):
        for n, basis in ((300, "cosine"), (300_000, "cosine"), (3000, "wavelet")):
            yield f"fit {kind} {d}-D {basis} n={n}", lambda a=(kind, n, d, basis): fit(*a)


def after_a_fit(kind, d):
    result = fit(kind, 3000, d)
    f, first = getattr(result, kind), (1,) + (0,) * (d - 1)
    side = 1000 if QUICK else (10**5, 512, 48)[d - 1]
    grid, scattered = mesh([np.linspace(0.2, 0.8, side)] * d), 0.2 + 0.6 * points(10**4, d)

    def save_and_load():
        with tempfile.TemporaryDirectory() as folder:
            result.save(path := Path(folder, "fit"))
            hs.load(path)

    yield f"mean on {side}^{d}", lambda: f.mean(grid)
    yield f"band on {side}^{d}", lambda: f.band(grid)
    yield f"simultaneous band on {side}^{d}", lambda: f.band(grid, simultaneous=True)
    yield "band at 10^4 points", lambda: f.band(scattered)
    yield "derivative's band at 10^4 points", lambda: f.derivative(first).band(scattered)
    if installed("matplotlib"):
        import matplotlib.pyplot as plt

        plt.switch_backend("agg")
        yield "plot", lambda: (result.plot().savefig(io.BytesIO()), plt.close("all"))
    yield "summary", result.summary
    yield "save and load", save_and_load
    yield "pickle", lambda: pickle.loads(pickle.dumps(result))
    if installed("arviz_base"):
        yield "to_arviz", result.to_arviz
    if kind == "density":
        yield "modes", result.modes
        yield "sample 10^5", lambda: result.sample(10**5, rng=0)
        yield "entropy", result.entropy
        yield "probability", lambda: result.probability([(0.2, 0.5)] * d)
        yield "highest-density region", lambda: result.highest_density_region(0.9)
        if d == 1:
            yield "cdf's band at 10^4 points", lambda: result.cdf.band(scattered)
            yield "quantile's band at 10^3 levels", lambda: result.quantile.band(scattered[:1000])
        else:
            yield "marginal's band", lambda: result.marginal(0).band(np.linspace(0, 1, 512))
    if kind == "intensity":
        yield "expected count", lambda: result.expected_count([(0.2, 0.5)] * d)
        yield "simulate", lambda: result.simulate(10, rng=0)
        yield "residuals", lambda: result.residuals(points(3000, d), rng=0)


def model_layer(scale):
    model, length = hs.PoissonModel(scale), 0.3 if isinstance(scale, hs.WaveletScale) else 0.1
    prior, x = hs.GaussianPrior(scale, 2, amplitude=0.3, length=length), points(10**6, scale.d)
    statistic, c = model.statistic(x[:5000], exposure=5000), prior.sample(rng=0)
    plan = hs.kernels.LogPartition(hs.PoissonModel(scale, oversampling=2))
    yield "statistic of 10^6 points", lambda: model.statistic(x)
    yield "evaluate at 10^6 points", lambda: scale.evaluate(c, x)
    yield "project", lambda: scale.project(lambda x: np.exp(x.reshape(len(x), -1).sum(axis=1)))
    yield "log_partition", lambda: model.log_partition(c)
    yield "kernel's gradient", lambda: plan.value_and_gradient(c)
    yield "simulate 10^5", lambda: model.simulate(c, 10**5 / (1 + model.log_partition(c)), rng=0)
    yield "laplace", lambda: hs.laplace(model, prior, statistic).log_evidence
    yield "sample", lambda: hs.sample(model, prior, statistic, 250, **QUIET).diagnostics


def main(words):
    def run(prefix, jobs):
        for name, job in jobs:
            if all(word in prefix + name for word in words):
                start = time.perf_counter()
                job()
                print(f"{time.perf_counter() - start:8.3f}  {prefix}{name}", flush=True)

    run("", fits())
    for kind, d in itertools.product(("density", "intensity", "signal"), DIMENSIONS):
        run(f"after {kind} {d}-D: ", after_a_fit(kind, d))
    for scale, shape in itertools.product(
        SCALES, [64] if QUICK else [64, 4096, (64, 64), (16, 16, 16)]
    ):
        run(f"{scale(shape)}: ", model_layer(scale(shape)))


if __name__ == "__main__":
    main(ARGUMENTS)
