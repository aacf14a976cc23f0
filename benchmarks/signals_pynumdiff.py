"""Derivatives on PyNumDiff's own problems. Usage: python benchmarks/signals_pynumdiff.py

Each ratio is the squared error of the best of its RTS, Savitzky–Golay and spline methods over
hscale's. Their settings are searched, for each data set, against the true derivative.
"""

import warnings
from itertools import product

import numpy as np
from common import QUICK, installed
from r_peers import HERE

import hscale as hs

PROBLEMS = ("sine", "triangle", "pop_dyn", "linear_autonomous", "pi_cruise_control", "lorenz_x")
STEP, NOISE, REPEATS = 0.01, 0.1, 3
if QUICK:
    PROBLEMS, REPEATS = PROBLEMS[:1], 1
WINDOWS = np.unique(np.geomspace(3, 301, 14).astype(int) | 1).tolist()
SETTINGS = {
    "rtsdiff": list(product((1, 2, 3), np.arange(-2, 14, 0.5), (False, True))),
    "savgoldiff": [s for s in product((2, 3, 5, 7, 10), WINDOWS, WINDOWS) if s[0] < s[1]],
    "splinediff": list(product((3, 4, 5), np.r_[np.arange(0.7, 1.5, 0.04), 2, 3, 5, 10])),
}


def problem(name, outliers, seed):
    """The samples, the true derivative, and the least error of any method at any setting."""
    file = HERE.parent / f"build/peers/pynumdiff-{name}-{outliers}-{seed}.npz"
    if not file.exists():
        with warnings.catch_warnings(action="ignore"):  # of methods that need a convex solver
            import pynumdiff
            from pynumdiff.utils import simulate

            options = {"noise_parameters": (0, NOISE), "outliers": outliers, "random_seed": seed}
            y, _, slope = (np.ravel(a) for a in getattr(simulate, name)(dt=STEP, **options))
            calls = [(getattr(pynumdiff, m), s) for m, some in SETTINGS.items() for s in some]
            errors = [np.mean((method(y, STEP, *s)[1] - slope) ** 2) for method, s in calls]
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, y, slope, np.nanmin(errors))
    return np.load(file).values()


def main():
    ratios = np.empty((len(PROBLEMS), 2))
    print(f"{'':18}  clean  with outliers")
    for name, row in zip(PROBLEMS, ratios, strict=True):
        for outliers in (False, True):
            errors = []
            for seed in range(1, REPEATS + 1):
                y, slope, theirs = problem(name, outliers, seed)
                t = STEP * np.arange(len(y))
                ours = hs.fit_signal(t, y, rng=0, progress=False).signal.derivative().mean(t)
                errors.append([theirs, np.mean((ours - slope) ** 2)])
            row[int(outliers)] = np.divide(*np.mean(errors, axis=0))
        print(f"{name:18} {row[0]:6.2f} {row[1]:14.2f}", flush=True)
    overall = np.exp(np.log(ratios).mean(axis=0))
    print(f"{'geometric mean':18} {overall[0]:6.2f} {overall[1]:14.2f}")


if __name__ == "__main__" and installed("pynumdiff"):
    main()
