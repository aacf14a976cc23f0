"""Transforms of random shapes beside SciPy's and PyWavelets', in time and memory, on one core.

Usage: python benchmarks/transforms.py [--quick] [SHAPES [SEED]]
A ratio is the peer's time over hscale's, for the worse of the two directions. Memory is the peak
of hscale's plan, work and result over the grid's size, for grids of 2¹⁶ nodes and more.
"""

import math
import tracemalloc
import warnings
from functools import partial

import numpy as np
from common import ARGUMENTS, QUICK, installed
from scipy import fft

import hscale as hs
from hscale.benchmark import describe_machine, one_core, seconds


def next_prime(n):
    return next(
        m for m in range(max(n, 2), 2 * n + 3) if all(m % p for p in range(2, math.isqrt(m) + 1))
    )


def random_shape(rng, most, dyadic):
    """The size is log-uniform and split among the axes at random. A third of them are prime."""
    while True:
        logs = rng.dirichlet(np.ones(rng.integers(1, 4))) * rng.uniform(4, math.log2(most))
        sizes = [2 ** max(round(x), 4) if dyadic else round(2**x) for x in logs]
        shape = tuple(next_prime(n) if not dyadic and rng.random() < 1 / 3 else n for n in sizes)
        if 16 <= math.prod(shape) <= most:
            return shape


def harmonic(kind, shape, rng):
    """SciPy gets the quicker of a whole transform, and one that skips the lines of padding."""
    scale, c = kind(shape), rng.normal(size=shape)
    plain = hs.reference.Transform(scale)
    grid, values = plain.grid_shape, rng.normal(size=plain.grid_shape)
    if kind is hs.CosineScale:
        whole = partial(fft.idctn, c, s=grid, norm="ortho"), partial(fft.dctn, values, norm="ortho")
    else:
        whole = partial(fft.irfftn, fft.rfftn(values), grid), partial(fft.rfftn, values)
    pruned = partial(plain.synthesize, c), partial(plain.adjoint, values)
    return partial(on_grid, scale, c, values), list(zip(whole, pruned, strict=True)), values.size


def on_grid(scale, c, values):
    plan = hs.kernels.Transform(scale)
    return partial(plan.synthesize, c), partial(plan.adjoint, values)


def pywavelets(x):
    """It goes to its default depth, which is less than hscale's, but no less than one level."""
    import pywt

    level = max(pywt.dwtn_max_level(x.shape, "sym8"), 1)
    down = partial(
        pywt.wavedec if x.ndim == 1 else pywt.wavedecn, x, "sym8", "periodization", level
    )
    up = partial(pywt.waverec if x.ndim == 1 else pywt.waverecn, down(), "sym8", "periodization")
    return [up], [down]


def wavelets(shape, rng):
    x = rng.normal(size=shape)
    ours = hs.kernels.inverse_wavelet_transform, hs.kernels.wavelet_transform
    return lambda: [partial(f, x, periodic=True) for f in ours], pywavelets(x), x.size


def wavelets_on_grid(shape, rng):
    scale, c = hs.WaveletScale(shape), rng.normal(size=shape)
    values = rng.normal(size=[2 * n + 1 for n in shape])
    return (
        partial(on_grid, scale, c, values),
        pywavelets(np.ones([2 * n for n in shape])),
        values.size,
    )


def compare(name, make, shapes, rng):
    time = partial(seconds, repeat=1 if QUICK else 3, least=0.002)
    ratios, memory = {}, {}
    for shape in shapes:
        plan, peers, nodes = make(shape, rng)
        if nodes >= 2**16:
            tracemalloc.start()
            for call in plan():
                call()
            memory[shape] = tracemalloc.get_traced_memory()[1] / (8 * nodes)
            tracemalloc.stop()
        ratios[shape] = [
            min(map(time, p)) / time(own) for own, p in zip(plan(), peers, strict=True)
        ]
    worst = sorted(ratios, key=lambda shape: min(ratios[shape]))[:4]
    print(f"{name}: geometric mean {np.exp(np.log(list(ratios.values())).mean()):.2f}")
    print("  worst:", "; ".join(f"{min(ratios[shape]):.2f} at {shape}" for shape in worst))
    if memory:
        print(f"  most memory: {max(memory.values()):.1f} grids at {max(memory, key=memory.get)}")


def main(count=4 if QUICK else 200, seed=0):
    rng, most = np.random.default_rng(seed), 2**16 if QUICK else 2**20
    print(describe_machine(), flush=True)
    shapes = [random_shape(rng, most, False) for _ in range(count)]
    dyadic = sorted({random_shape(rng, most, True) for _ in range(count // 4)})
    with one_core(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Level value")
        compare("cosines", partial(harmonic, hs.CosineScale), shapes, rng)
        compare("Fourier", partial(harmonic, hs.FourierScale), shapes[::2], rng)
        if installed("pywt"):
            compare("wavelet_transform", wavelets, dyadic, rng)
            compare("wavelets on their grid", wavelets_on_grid, dyadic, rng)


if __name__ == "__main__":
    main(*map(int, ARGUMENTS))
