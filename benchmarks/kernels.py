"""The log-partition function and the statistic, beside the best libraries, on one core.

Usage: python benchmarks/kernels.py [--quick]
"""

import math
from functools import partial

import numpy as np
import workloads
from common import QUICK, installed, problem, seconds

import hscale as hs
from hscale.benchmark import one_core
from hscale.runtime import serial_blas


def jax_in_a_loop(work, u):
    """Seconds for one u, or for each of a stack."""
    import jax
    from jax_posterior import log_posterior

    both = jax.value_and_grad(log_posterior(work))
    rows, count = u.reshape(-1, work.sd.size), max(10, 2**18 // u.size)
    both, start = (jax.vmap(both), rows) if len(rows) > 1 else (both, rows[0])

    def step(u, _):
        value, gradient = both(u)
        return u + 1e-300 * gradient, value

    loop = jax.jit(lambda u: jax.lax.scan(step, u, length=count))
    return seconds(lambda: jax.block_until_ready(loop(start))) / count / len(rows)


def with_fftw(stack):
    """Planned cosine transforms. The constant factors of the basis are left out, in its favour."""
    import pyfftw

    shape = (len(stack), *(2 * size for size in stack.shape[1:]))
    padded, grid, back = (pyfftw.zeros_aligned(shape) for _ in range(3))
    axes, corner = range(1, stack.ndim), tuple(map(slice, stack.shape))
    forward = pyfftw.FFTW(padded, grid, axes, ["FFTW_REDFT01"] * len(axes))
    backward = pyfftw.FFTW(grid, back, axes, ["FFTW_REDFT10"] * len(axes))
    padded[:] = 0

    def evaluate():
        padded[corner] = stack
        forward.execute()
        np.exp(grid, out=grid)
        backward.execute()
        return back[corner] / back.flat[0]

    return seconds(evaluate) / len(stack)


def peak_flops():
    """What the faster of BLAS and JAX reaches on a large product, as the arithmetic limit."""
    matrix = np.ones((1000, 1000))
    products = [lambda: matrix @ matrix]
    if installed("jax"):
        from jax_posterior import jnp

        device = jnp.ones((1000, 1000))
        products.append(lambda: (device @ device).block_until_ready())
    with serial_blas:
        return 2e9 / min(map(seconds, products))


def operations(shape):
    """2.5 N log₂ N for each real transform that zero padding leaves, and 28 for each exp."""
    nodes = 2 * shape[0]
    lines = 1 if len(shape) == 1 else shape[0] + nodes
    return 2 * lines * 2.5 * nodes * math.log2(nodes) + 28 * nodes ** len(shape)


def log_partition():
    limit = peak_flops()
    for name in workloads.NAMES[: 1 if QUICK else None]:
        work = workloads.make(name)
        model, prior, _ = problem(work)
        c = prior.sample(rng=0)
        plan, plain = hs.kernels.LogPartition(model), hs.reference.LogPartition(model)
        # In one dimension the lanes of a vector hold separate series, as they do for chains.
        for count in (4, 1) if c.ndim == 1 else (1,):
            stack = np.array([c] * count)
            libraries = [jax_in_a_loop(work, stack / prior.sd)] if installed("jax") else []
            libraries += [with_fftw(stack)] if installed("pyfftw") else []
            given = stack if count > 1 else c
            numpy = seconds(partial(plain.value_and_gradient, given)) / count
            own = seconds(partial(plan.value_and_gradient, given, np.empty_like(given))) / count
            best = f"best library {min(libraries) / own:.1f}, " if libraries else ""
            print(
                f"log-partition, {name}, {count} at a time: {1e6 * own:.1f} µs; "
                f"{best}NumPy {numpy / own:.1f}; "
                f"{operations(work.shape) / own / limit:.0%} of the arithmetic limit",
                flush=True,
            )


def statistic(n=10**4 if QUICK else 10**7):
    """The peers sum complex exponentials at the same frequencies, to the error that hscale has."""
    for shape in [(512,), (256, 256)]:
        points, ones = np.random.default_rng(0).random((n, len(shape))), np.ones(n, complex)
        scale, modes, angles = hs.CosineScale(shape), [2 * size for size in shape], np.pi * points
        columns, out = np.ascontiguousarray(angles.T), np.empty(modes, complex)
        exact = hs.reference.statistic(scale, points[:2000])
        repeated = hs.kernels.statistic(scale, np.repeat(points[:2000], 500, 0)) / 500
        error = np.linalg.norm(repeated - exact) / np.linalg.norm(exact)
        own, peers = seconds(partial(hs.kernels.statistic, scale, points), 3), {}
        if installed("finufft"):
            import finufft

            plan = finufft.Plan(1, tuple(modes), eps=error, nthreads=1)
            peers["FINUFFT"] = seconds(
                lambda p=plan, x=columns, w=ones: (p.setpts(*x), p.execute(w)), 2
            )
        if installed("ducc0"):
            import ducc0

            options = {"points": ones, "coord": angles, "out": out, "epsilon": error}
            peers["ducc0"] = seconds(partial(ducc0.nufft.nu2u, forward=True, **options), 2)
        ratios = "".join(f"; {name} {value / own:.1f}" for name, value in peers.items())
        print(
            f"statistic, {shape}: {1e9 * own / n:.1f} ns a point, relative error "
            f"{error:.0e}{ratios}",
            flush=True,
        )


def main():
    with one_core():
        log_partition()
        statistic()


if __name__ == "__main__":
    main()
