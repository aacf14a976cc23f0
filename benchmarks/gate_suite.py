"""The fixed cases of `gate.py`. It uses only names that every release has, and prints JSON.

Each case's row has the squared errors of f and of its first slope, the pointwise and simultaneous
coverage of both, and the seconds for the fit with one band.
"""

import json
import sys
import time
from itertools import product

import numpy as np
from scipy import stats
from shapes import HELD_OUT, TUNING
from signals import FUNCTIONS

import hscale as hs

QUIET = {"rng": 0, "progress": False}
LINE = np.linspace(0.01, 0.99, 100)
SQUARE = np.array(list(product(np.linspace(0.05, 0.95, 12), repeat=2)))
CUBE = np.array(list(product(np.linspace(0.1, 0.9, 5), repeat=3)))
CURVES = {
    "flat": lambda t: 0 * t,
    "trend": lambda t: 2 * t,
    "wave": lambda t: np.sin(12 * t),
    "bump": lambda t: 2 * np.exp(-(((t - 0.3) / 0.06) ** 2)),
}
SURFACES = {
    "tilt": lambda x: x[:, 0] - x[:, -1],
    "hill": lambda x: 2 * np.exp(-((x - 0.4) ** 2).sum(axis=1) / 0.05),
    "waves": lambda x: np.sin(9 * x[:, 0]) * np.cos(5 * x[:, 1]),
}


def densities():
    for i, (name, shape) in enumerate((TUNING | HELD_OUT).items()):
        at = np.linspace(*shape.quantile([0.01, 0.99]), 100)
        for n, seed in product((200, 2000, 20000), range(2)):
            x = shape.sample(n, np.random.default_rng([1, i, n, seed]))
            yield (name, n, seed), (hs.fit_density, "density", x, shape.bounds), shape.pdf, at


def joint_densities():
    laws = {
        "tilted": [stats.multivariate_normal([0.5, 0.5], [[0.04, 0.03], [0.03, 0.04]])],
        "two": [stats.multivariate_normal(m, 0.015) for m in ([0.3, 0.35], [0.7, 0.6])],
        "heavy": [stats.multivariate_t([0.5, 0.5], 0.04, 5)],
    }
    for (name, parts), n, seed in product(laws.items(), (400, 4000), range(2)):
        rng = np.random.default_rng([2, n, seed])
        counts = rng.multinomial(n, np.full(len(parts), 1 / len(parts)))
        x = np.vstack([p.rvs(m, random_state=rng) for p, m in zip(parts, counts, strict=True)])

        def pdf(x, parts=parts):
            return np.mean([part.pdf(x) for part in parts], axis=0)

        at = SQUARE[pdf(SQUARE) > 0.02 * pdf(SQUARE).max()]
        yield (name, n, seed), (hs.fit_density, "density", rng.permutation(x)), pdf, at


def intensities(logs, at, seeds):
    for (i, (name, log)), n, seed in product(enumerate(logs.items()), (200, 2000), range(seeds)):
        rng, roof = np.random.default_rng([3, i, n, seed]), 2.1
        x = rng.random((rng.poisson(n * np.exp(roof)), *at.shape[1:]))
        x = x[rng.random(len(x)) < np.exp(log(x) - roof)]
        call = hs.fit_intensity, "intensity", x, [(0, 1)] * at[0].size
        yield (name, n, seed), call, lambda x, n=n, log=log: n * np.exp(log(x)), at


def signals(functions, at, sizes, seeds):
    for (i, (name, f)), n, seed in product(enumerate(functions.items()), sizes, range(seeds)):
        rng = np.random.default_rng([4, i, n, seed])
        even = seed % 2 and at.ndim == 1
        t = np.linspace(0, 1, n) if even else rng.random((n, *at.shape[1:]))
        y = f(t) + 0.2 * f(t).std() * rng.normal(size=n)
        yield (name, n, seed), (hs.fit_signal, "signal", t, y), f, at


GROUPS = {
    "density 1-D": densities(),
    "density 2-D": joint_densities(),
    "intensity 1-D": intensities(CURVES, LINE, 8),
    "intensity 2-D": intensities(SURFACES, SQUARE, 3),
    "signal 1-D": signals(FUNCTIONS, LINE, (200, 2000), 6),
    "signal 2-D": signals(SURFACES, SQUARE, (300, 3000), 3),
    "signal 3-D": signals(SURFACES, CUBE, (1000,), 1),
}


def score(call, truth, at, timed):
    (fit, name, *arguments), seconds = call, []
    for _ in range(1 + timed):
        start = time.perf_counter()
        f = getattr(fit(*arguments, **QUIET), name)
        f.band(at)
        seconds.append(time.perf_counter() - start)
    first = np.eye(at[0].size, dtype=int)[0]
    step = 1e-6 * np.ptp(at) * first
    slope = (truth(at + step) - truth(at - step)) / (2 * step[0])
    pairs = (f, truth(at)), (f.derivative(tuple(first)), slope)
    # The floor keeps a fit that is exactly flat from having no error at all.
    errors = [np.mean((g.mean(at) - v) ** 2) + 1e-6 * np.mean(truth(at) ** 2) for g, v in pairs]
    covered = []
    for simultaneous in (False, True):
        bands = [(g.band(at, simultaneous=simultaneous), v) for g, v in pairs]
        inside = np.array([(lower <= v) & (v <= upper) for (lower, upper), v in bands])
        covered.append(np.mean(inside.all(axis=1) if simultaneous else inside))
    return [*errors, *covered, min(seconds) if timed else np.nan]


if __name__ == "__main__":
    timed = "--timed" in sys.argv
    rows = {
        group: {str(key): score(*case, timed) for key, *case in cases}
        for group, cases in GROUPS.items()
    }
    print(json.dumps(rows))
