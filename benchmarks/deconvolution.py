"""Densities beneath errors. Usage: python benchmarks/deconvolution.py [tuning]

The errors have half the sd of the true values. The peer is the deconvolving kernel estimate of
Stefanski and Carroll (1990), with the usual kernel or the sinc, each at the bandwidth that does
best against the truth. Defaults were adjusted with the TUNING shapes in view, and not the HELD_OUT.
"""

import itertools

import numpy as np
from common import ARGUMENTS, QUICK
from scipy import stats

import hscale as hs

N = stats.norm
TUNING = {
    "normal": [(1, N())],
    "two modes": [(0.5, N(-1, 0.5)), (0.5, N(1, 0.5))],
    "gamma": [(1, stats.gamma(4))],
    "Student's t": [(1, stats.t(5))],
    "skewed pair": [(0.75, N(0, 1)), (0.25, N(2.5, 0.5))],
    "beta": [(1, stats.beta(3, 3))],
}
HELD_OUT = {
    "logistic": [(1, stats.logistic())],
    "Gumbel": [(1, stats.gumbel_r())],
    "lognormal": [(1, stats.lognorm(0.4))],
    "Weibull": [(1, stats.weibull_min(2.5))],
    "separate modes": [(0.6, N(-2, 0.8)), (0.4, N(2, 1))],
    "shoulder": [(0.6, N(0, 0.7)), (0.4, N(1.8, 1))],
    "two gammas": [(0.5, stats.gamma(5)), (0.5, stats.gamma(16))],
    "Laplace": [(1, stats.laplace())],
}
# The kernels' Fourier transforms on [0, 1]: the usual second-order one, and the sinc's.
KERNELS = (lambda u: (1 - u**2) ** 3, np.ones_like)


def kernel_errors(measured, sd, x, truth):
    """The squared error at every bandwidth, with each kernel. Negative values are set to 0."""
    omega = (np.arange(400) + 0.5) * (step := 6 / sd / 400)
    transform = np.exp(1j * np.outer(omega, measured)).mean(axis=1) * np.exp((sd * omega) ** 2 / 2)
    waves = (transform[:, None] * np.exp(-1j * np.outer(omega, x))).real * step / np.pi
    u = np.outer(sd * np.geomspace(1 / 6, 3, 60), omega)
    estimates = np.vstack([np.where(u < 1, kernel(u), 0) @ waves for kernel in KERNELS])
    return np.mean((np.maximum(estimates, 0) - truth) ** 2, axis=1)


def main(shapes):
    ratios, covered = [], []
    print(f"{'':16}     n  the kernel's error over ours: usual   sinc  coverage")
    for (k, (name, parts)), n in itertools.product(enumerate(shapes.items()), (250, 2000)):
        rng, ours, theirs, repeats = np.random.default_rng([k, n]), [], [], 1 if QUICK else 20

        def sample(size, parts=parts, rng=rng):
            sizes = rng.multinomial(size, [share for share, _ in parts])
            return np.concatenate([p[1].rvs(m, rng) for p, m in zip(parts, sizes, strict=True)])

        many = sample(10**5)
        sd, x = many.std() / 2, np.linspace(*np.quantile(many, [0.002, 0.998]), 200)
        truth = sum(share * law.pdf(x) for share, law in parts)
        for _ in range(repeats):
            measured = sample(n) + sd * rng.standard_normal(n)
            density = hs.fit_density(measured, errors=sd, rng=0).density
            ours.append(np.mean((density.mean(x) - truth) ** 2))
            theirs.append(kernel_errors(measured, sd, x, truth))
            lower, upper = density.band(x)
            covered.append(np.mean((lower <= truth) & (truth <= upper)))
        best = np.mean(theirs, axis=0).reshape(2, -1).min(axis=1)
        ratios.append(np.divide(best, np.mean(ours)))
        row = *ratios[-1], np.mean(covered[-repeats:])
        print(f"{name:16} {n:5}", "{:36.2f} {:6.2f} {:9.2f}".format(*row), flush=True)
    means = *stats.gmean(ratios), np.mean(covered)
    print(f"{'overall':22}", "{:36.2f} {:6.2f} {:9.3f}".format(*means))


if __name__ == "__main__":
    main({"normal": TUNING["normal"]} if QUICK else TUNING if "tuning" in ARGUMENTS else HELD_OUT)
