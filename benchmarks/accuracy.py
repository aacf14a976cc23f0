"""The accuracy and coverage of default density fits.

Usage: python benchmarks/accuracy.py [--quick] [REPEATS]
Each ratio is a peer's mean error over hscale's, as a geometric mean over sample sizes.
"""

import itertools

import numpy as np
from common import ARGUMENTS, QUICK, installed
from r_peers import ask
from scipy import signal, stats
from shapes import HELD_OUT, SIZES, TUNING, errors

import hscale as hs


def reflected(estimate, bounds, at):
    """A kernel estimate, reflected at a bound, with its slope and score."""
    mirrors = [bound for bound in bounds if bound is not None]
    step = 1e-4 * np.diff(at).mean()
    low, mid, high = (
        estimate(x) + sum(estimate(2 * bound - x) for bound in mirrors)
        for x in (at - step, at, at + step)
    )
    slope = (high - low) / (2 * step)
    return mid, slope, slope / np.maximum(mid, 1e-12)


def tabulated(grid, values):
    return lambda x: np.interp(x, grid, values, 0, 0)


def python_peers(shape, x, at):
    """Each peer's better result, with reflection or without."""
    margin = np.ptp(x) / 2
    grid = np.linspace(x.min() - margin, x.max() + margin, 2**15)
    # gaussian_kde's own sums would take minutes, so its estimate is binned on the fine grid.
    step, scott = grid[1] - grid[0], float(np.sqrt(stats.gaussian_kde(x).covariance[0, 0]))
    counts = np.bincount(np.rint((x - grid[0]) / step).astype(int), minlength=len(grid))
    kernel = stats.norm.pdf(step * np.arange(1 - len(grid), len(grid)), scale=scott)
    found = {"gaussian_kde": signal.fftconvolve(counts / len(x), kernel, "same")}
    if installed("KDEpy"):
        from KDEpy import FFTKDE

        found["KDEpy"] = FFTKDE(bw="ISJ").fit(x).evaluate(grid)
    for name, values in found.items():
        estimate = tabulated(grid, values)
        options = [errors(shape, at, *reflected(estimate, b, at)) for b in ((), shape.bounds)]
        yield name, min(options, key=lambda error: error[0])


def coverage(shape, density):
    """For f and f′ over the central 98%: the share covered pointwise, and whether all of it is."""
    at = np.linspace(*shape.quantile([0.01, 0.99]), 100)
    found = []
    for simultaneous in (False, True):
        for f, truth in ((density, shape.pdf(at)), (density.derivative(1), shape.slope(at))):
            lower, upper = f.band(at, simultaneous=simultaneous)
            covered = (lower <= truth) & (truth <= upper)
            found.append(covered.all() if simultaneous else covered.mean())
    return found


def compare(shapes, first_seed, repeats):
    """Errors by peer, as (shape, size, measure), and coverage, as (shape, 4)."""
    cases, inputs = [], []
    for index, shape in enumerate(shapes.values(), first_seed):
        at = shape.grid()
        limits = np.where(np.equal(shape.bounds, None), [-np.inf, np.inf], shape.bounds)
        for n, repeat in itertools.product(SIZES, range(repeats)):
            x = shape.sample(n, np.random.default_rng([index, n, repeat]))
            cases.append((shape, x, at))
            inputs.append(np.r_[limits.astype(float), len(at), at, x])
    found = {
        peer: [
            errors(shape, at, *np.reshape(answer, (3, -1))) if answer.ndim else np.full(3, np.nan)
            for (shape, _, at), answer in zip(cases, answers, strict=True)
        ]
        for peer, answers in ask("density", inputs, ("mgcv", "logspline", "ks")).items()
    }
    covered = []
    for shape, x, at in cases:
        fit = hs.fit_density(x, bounds=shape.bounds, rng=0, threads=1, progress=False)
        means = [f.mean(at) for f in (fit.density, fit.density.derivative(1), fit.score)]
        for name, error in [("hscale", errors(shape, at, *means)), *python_peers(shape, x, at)]:
            found.setdefault(name, []).append(error)
        covered.append(coverage(shape, fit.density))
    layout = (len(shapes), len(SIZES), repeats, 3)
    # A peer's failures are left out of its mean.
    means = {name: np.nanmean(np.reshape(error, layout), axis=2) for name, error in found.items()}
    return means, np.reshape(covered, (len(shapes), -1, 4)).mean(axis=1)


def main(repeats=1 if QUICK else 4):
    for title, shapes, first_seed in (("Tuning", TUNING, 0), ("Held-out", HELD_OUT, 100)):
        shapes = dict(itertools.islice(shapes.items(), 1 if QUICK else None))
        found, covered = compare(shapes, first_seed, repeats)
        ours = found.pop("hscale")
        logs = {name: np.log(error / ours).mean(axis=1) for name, error in found.items()}
        rival = next(iter(logs))
        print(
            f"\n{title} shapes: {rival}'s error over hscale's (f, f′, score); coverage of f and f′,"
        )
        print("pointwise and simultaneous")
        for name, ratios, shares in zip(shapes, np.exp(logs[rival]), covered, strict=True):
            print(
                f"  {name:26}", *(f"{r:6.2f}" for r in ratios), "  ", *(f"{s:5.2f}" for s in shares)
            )
        for name, values in logs.items():
            print(f"  all, against {name:13}", *(f"{r:6.2f}" for r in np.exp(values.mean(axis=0))))
        print(f"  {'all, coverage':49}", *(f"{s:5.3f}" for s in covered.mean(axis=0)), flush=True)


if __name__ == "__main__":
    main(*map(int, ARGUMENTS))
