"""Rough signals, beside adaptive splines and wavelets. Usage: python benchmarks/signals_rough.py

Each ratio is the mean squared error of whichever peer is best for that signal, over hscale's.
"""

from itertools import product

import numpy as np
from common import ARGUMENTS, QUICK
from r_peers import ask

import hscale as hs

N, RATIOS, REPEATS = 1024, (2, 6), 1 if QUICK else 3
T = (np.arange(N) + 0.5) / N
_PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
_JUMPS = [4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2]
_HEIGHTS = [4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2]
_WIDTHS = np.array([5, 5, 6, 10, 10, 30, 10, 10, 5, 8, 5]) / 1000


def lines(t, places, widths, heights):
    return (1 / (1 + ((t[:, None] - places) / widths) ** 2)) @ heights


# The first four are Donoho and Johnstone's.
ROUGH = {
    "blocks": lambda t: (t[:, None] > _PLACES) @ _JUMPS,
    "bumps": lambda t: (1 + np.abs(t[:, None] - _PLACES) / _WIDTHS) ** -4 @ _HEIGHTS,
    "heavisine": lambda t: 4 * np.sin(4 * np.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t),
    "doppler": lambda t: np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05)),
    "spectrum": lambda t: (
        t + lines(t, [0.2, 0.47, 0.5, 0.8], [0.004, 0.01, 0.003, 0.02], [3, 2, 4, 1])
    ),
    "ringing": lambda t: (t > 0.3) * np.exp(-12 * (t - 0.3)) * np.sin(120 * (t - 0.3)),
    "corners": lambda t: np.interp(t, [0, 0.2, 0.3, 0.55, 0.6, 0.85, 1], [0, 1, -1, 0, 2, 1.5, 0]),
    "root cusp": lambda t: np.sqrt(np.abs(t - 0.37)),
    "pieces": lambda t: np.select(
        [t < 0.3, t < 0.5, t < 0.8], [10 * t**2, np.sin(30 * t), 2 - 3 * t], np.exp(8 * (t - 1))
    ),
    "chirp": lambda t: np.sin(120 * t**3),
}


def main(names):
    ratios, coverage = [], []
    print(f"{'':10} ratio  best peer  its error over hscale's  coverage")
    for (i, (name, f)), ratio in product(enumerate(ROUGH.items()), RATIOS):
        if names and name not in names:
            continue
        truth = f(T) * ratio / f(T).std()
        samples = truth + np.random.default_rng([i, ratio]).normal(size=(REPEATS, N))
        signals = [hs.fit_signal(T, y, rng=0, progress=False).signal for y in samples]
        ours = np.mean([(signal.mean(T) - truth) ** 2 for signal in signals])
        lower, upper = np.transpose([signal.band(T) for signal in signals], (1, 0, 2))
        coverage.append(np.mean((lower <= truth) & (truth <= upper)))
        answers = ask("rough", list(samples), ("mgcv", "haar", "symlet"))
        errors = {peer: np.mean([(a - truth) ** 2 for a in some]) for peer, some in answers.items()}
        best = min(errors, key=lambda peer: np.nan_to_num(errors[peer], nan=np.inf), default="")
        ratios.append(errors.get(best, np.nan) / ours)
        print(f"{name:10} {ratio:5}  {best:9}  {ratios[-1]:23.2f}  {coverage[-1]:8.2f}", flush=True)
    print(f"{'overall':27}  {np.exp(np.mean(np.log(ratios))):23.2f}  {np.mean(coverage):8.2f}")


if __name__ == "__main__":
    main(["blocks"] if QUICK else ARGUMENTS)
