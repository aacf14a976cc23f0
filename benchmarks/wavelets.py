"""Wavelet transforms beside PyWavelets' periodised db8, and the cost of sampling on wavelets.

Usage: python benchmarks/wavelets.py [--quick]
"""

from functools import partial

import numpy as np
import workloads
from common import QUICK, installed, problem, seconds

import hscale as hs
from hscale.benchmark import one_core


def transforms():
    import pywt

    for shape in [(2**10,), (2**16,), (2**20,), (256, 256), (1024, 1024)][:: 3 if QUICK else 1]:
        x, out = np.random.default_rng(0).normal(size=shape), np.empty(shape)
        down, up = (pywt.wavedec, pywt.waverec) if x.ndim == 1 else (pywt.wavedec2, pywt.waverec2)
        theirs = [
            partial(down, x, "db8", "periodization"),
            partial(up, down(x, "db8", "periodization"), "db8", "periodization"),
        ]
        ours = [hs.kernels.wavelet_transform, hs.kernels.inverse_wavelet_transform]
        ratios = [
            seconds(peer) / seconds(partial(own, x, out=out))
            for peer, own in zip(theirs, ours, strict=True)
        ]
        print(f"wavelets, {shape}: forward {ratios[0]:.1f}, inverse {ratios[1]:.1f}", flush=True)


def sampling():
    for name in ("density1d", "poisson2d")[: 1 if QUICK else 2]:
        work = workloads.make(name)
        fit = hs.fit_density if work.exposure is None else hs.fit_intensity
        window = [(0, 1)] * len(work.shape)
        learned = fit(work.points, window, basis="wavelet", rng=0, progress=False).prior
        # A fit measures a wavelet's frequency as π times its index.
        lengths = np.pi * np.array(learned.length)
        prior = {"alpha": learned.alpha, "amplitude": learned.amplitude, "length": lengths}
        parts = problem(work, hs.WaveletScale(work.shape), prior)
        posterior = hs.sample(*parts, rng=0, progress=False)
        cost = posterior.gradients / posterior.diagnostics.ess
        print(f"wavelets, {name}: {cost:.1f} gradients for each effective draw", flush=True)


def main():
    if installed("pywt"):
        with one_core():
            transforms()
    sampling()


if __name__ == "__main__":
    main()
