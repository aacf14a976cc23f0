"""Signals' coverage in real kinds of noise. Usage: python benchmarks/signals_noise.py

Each row pools the smooth functions of `signals.py`, in noise of a fifth of their own sd.
"""

from itertools import product

import numpy as np
from common import ARGUMENTS, QUICK
from scipy.signal import lfilter
from signals import FUNCTIONS

import hscale as hs

REPEATS = {400: 1} if QUICK else {400: 3, 4000: 1}


def autoregression(rng, n, correlation):
    shocks = np.sqrt(1 - correlation**2) * rng.normal(size=n + 200)
    return lfilter([1], [1, -correlation], shocks)[200:]


NOISES = {
    "white": lambda rng, n: rng.normal(size=n),
    "AR(0.3)": lambda rng, n: autoregression(rng, n, 0.3),
    "AR(0.5)": lambda rng, n: autoregression(rng, n, 0.5),
    "AR(0.8)": lambda rng, n: autoregression(rng, n, 0.8),
    "MA(5)": lambda rng, n: np.convolve(rng.normal(size=n + 4), np.full(5, 5**-0.5), "valid"),
    "t(3)": lambda rng, n: rng.standard_t(3, n) / np.sqrt(3),
    "changing": lambda rng, n: rng.normal(0, np.linspace(0.1, 1.7, n)),
    "contaminated": lambda rng, n: rng.normal(0, np.where(rng.random(n) < 0.02, 10, 1)),
}


def main(names):
    at, step = np.linspace(0, 1, 200), 1e-6
    print(f"{'':12}     n  coverage of f, f′  relative squared error of f, f′")
    for (i, (name, noise)), n in product(enumerate(NOISES.items()), REPEATS):
        if names and not {name, f"{name}:{n}"} & set(names):
            continue
        t, rows = np.linspace(0, 1, n), []
        for (j, f), seed in product(enumerate(FUNCTIONS.values()), range(REPEATS[n])):
            y = f(t) + 0.2 * f(t).std() * noise(np.random.default_rng([i, j, n, seed]), n)
            signal = hs.fit_signal(t, y, rng=0, progress=False).signal
            slope = (f(at + step) - f(at - step)) / (2 * step)
            for g, truth in ((signal, f(at)), (signal.derivative(), slope)):
                lower, upper = g.band(at)
                error = np.mean((g.mean(at) - truth) ** 2) / truth.var()
                rows.append([np.mean((lower <= truth) & (truth <= upper)), np.log(error)])
        covered, logs = np.reshape(rows, (-1, 2, 2)).mean(axis=0).T
        figures = [f"{c:8.3f}" for c in covered] + [f"{e:15.2e}" for e in np.exp(logs)]
        print(f"{name:12} {n:5}", *figures, flush=True)


if __name__ == "__main__":
    main(["white"] if QUICK else ARGUMENTS)
