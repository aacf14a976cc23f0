"""The time of a default signal fit with a band. Usage: python benchmarks/signals_speed.py

mgcv's adaptive spline is timed with its default of 40 functions, and with the 120 that rough
signals need.
"""

import tempfile
import timeit
from pathlib import Path

import numpy as np
from common import QUICK
from r_peers import ask
from signals import FUNCTIONS
from signals_rough import ROUGH

import hscale as hs

CASES = {name: FUNCTIONS[name] for name in ("sine", "bump on a slope", "logarithm", "chirp")}
CASES |= {name: ROUGH[name] for name in ("blocks", "bumps", "heavisine", "doppler")}


def seconds(t, y):
    def once():
        hs.fit_signal(t, y, rng=0, progress=False).signal.band(np.linspace(0, 1, 512))

    return min(timeit.repeat(once, number=1, repeat=3))


def samples(f, n):
    t = np.linspace(0, 1, n)
    return t, f(t) + f(t).std() / 5 * np.random.default_rng(0).normal(size=n)


def main():
    n = 10**4 if QUICK else 10**6
    print(f"{n:,} smooth samples: {seconds(*samples(FUNCTIONS['Runge'], n)):.2f} s")
    if QUICK:
        return
    print(f"{'':16}  seconds  mgcv's over that, k = 40 and 120")
    for name, f in CASES.items():
        ours = seconds(*(data := samples(f, 1000)))
        with tempfile.TemporaryDirectory() as folder:
            answers = ask("adaptive", [np.concatenate(data)], ("mgcv40", "mgcv120"), Path(folder))
        print(f"{name:16} {ours:8.3f}", *(f"{a / ours:8.1f}" for (a,) in answers.values()))


if __name__ == "__main__":
    main()
