"""The work that is timed. Both sides make their plans beforehand, and allocate their results."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hscale import kernels, reference
from hscale.benchmark.timing import seconds
from hscale.checks import Array
from hscale.priors import GaussianPrior
from hscale.scales import CosineScale, FourierScale, Scale, WaveletScale
from hscale.theory.models import DensityModel, PoissonModel
from hscale.theory.solve import sample

_EXACT, _SCATTERED = 1e-11, 1e-6  # errors allowed by rounding, and by a non-uniform FFT


class Row(NamedTuple):
    """`size` counts coefficients, and `error` is the largest one, relative to the largest value."""

    name: str
    size: int
    seconds: float
    numpy_seconds: float
    error: float
    tolerance: float


class _Case(NamedTuple):
    name: str
    shape: tuple[int, ...]
    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    tolerance: float = _EXACT
    expected: Callable[[Any], tuple[Array, Array]] | None = None  # for a result that is random


def measure(quick: bool = False) -> Iterator[Row]:
    """Check and time each case. If `quick`, only the small ones, and only roughly."""
    rng = np.random.default_rng(0)
    for cases in (_transforms, _partitions, _scattered, _wavelets, _samplers):
        for case in cases(rng, 2**12 if quick else math.inf):
            result = case.ours()
            pair = case.expected(result) if case.expected else (result, case.theirs())
            actual, wanted = (np.concatenate([np.ravel(a) for a in _parts(x)]) for x in pair)
            error = float(np.abs(actual - wanted).max() / np.abs(wanted).max())
            runs = (1, 0.001) if quick else (2, 0) if case.expected else (5, 0.04)
            times = seconds(case.ours, *runs), seconds(case.theirs, *runs)
            name = f"{case.name}, {' x '.join(map(str, case.shape))}"
            yield Row(name, math.prod(case.shape), *times, error, case.tolerance)


def _parts(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _scales(most: float, **shapes: list[Any]) -> Iterator[tuple[str, Scale]]:
    kinds = {"cosines": CosineScale, "Fourier": FourierScale, "wavelets": WaveletScale}
    for kind, chosen in shapes.items():
        yield from ((kind, kinds[kind](shape)) for shape in chosen if np.prod(shape) <= most)


def _both(name: str, scale: Scale, plans: tuple[Any, Any], method: str, *inputs: Array) -> _Case:
    ours, theirs = (partial(getattr(plan, method), *inputs) for plan in plans)
    return _Case(name, scale.shape, ours, theirs)


def _transforms(rng: np.random.Generator, most: float) -> Iterator[_Case]:
    cosines = [256, 1009, 65536, 100003, (64, 64), (509, 521), (61, 64, 67)]
    shapes: Any = {"Fourier": [1001, (255, 255)], "wavelets": [1024, (128, 128)]}
    for kind, scale in _scales(most, cosines=cosines, **shapes):
        plans = kernels.Transform(scale), reference.Transform(scale)
        c, values = rng.normal(size=scale.shape), rng.normal(size=plans[0].grid_shape)
        yield _both(f"synthesize, {kind}", scale, plans, "synthesize", c)
        yield _both(f"adjoint, {kind}", scale, plans, "adjoint", values)


def _partitions(rng: np.random.Generator, most: float) -> Iterator[_Case]:
    for kind, scale in _scales(most, cosines=[256, 10007, (64, 64), (256, 256)], wavelets=[1024]):
        model = DensityModel(scale, 2)
        plans = kernels.LogPartition(model), reference.LogPartition(model)
        c, v = rng.normal(size=(2, *scale.shape)) / scale.size**0.5
        yield _both(f"log-partition and gradient, {kind}", scale, plans, "value_and_gradient", c)
        if scale.d == 2:
            yield _both(f"Hessian product, {kind}", scale, plans, "hessian_product", c, v)


def _scattered(rng: np.random.Generator, most: float) -> Iterator[_Case]:
    for kind, scale in _scales(most, cosines=[512, (256, 256)]):
        n = int(min(10**6 if scale.d == 1 else 200_000, 4 * most))
        points, c = rng.random((n, scale.d)), rng.normal(size=scale.shape)
        plan = reference.ScatteredTransform(scale)
        for name, inputs in [("statistic", [points]), ("evaluate", [c, points])]:
            ours = partial(getattr(kernels, name), scale, *inputs)
            theirs = partial(getattr(plan, name), *inputs)
            yield _Case(f"{name} at {n:,} points, {kind}", scale.shape, ours, theirs, _SCATTERED)


def _wavelets(rng: np.random.Generator, most: float) -> Iterator[_Case]:
    for _, scale in _scales(most, wavelets=[2**10, 2**16, (512, 512)]):
        for method in ("wavelet_transform", "inverse_wavelet_transform"):
            x = rng.normal(size=scale.shape)
            yield _both(method.replace("_", " "), scale, (kernels, reference), method, x)


def _samplers(rng: np.random.Generator, most: float) -> Iterator[_Case]:
    for kind, scale in _scales(most / 8, cosines=[256, (64, 64)]):
        yield _sampler(f"4 x 250 posterior draws with set-up, {kind}", scale, rng)


def _sampler(name: str, scale: Scale, rng: np.random.Generator) -> _Case:
    """The check is on the log posterior that the compiled chains report for each of their draws."""
    model = PoissonModel(scale, 2)
    prior = GaussianPrior(scale, 1.5, amplitude=0.3, length=0.08)
    statistic = model.simulate_statistic(prior.sample(rng=rng), 5000, rng)

    def expected(posterior: Any) -> tuple[Array, Array]:
        c, reported = posterior.coefficients[0], posterior.sample_stats["lp"][0]
        terms = (c * statistic.sums - (c / prior.sd) ** 2 / 2).reshape(len(c), -1).sum(axis=1)
        return reported, terms - statistic.n * reference.LogPartition(model).value(c)

    problem = model, prior, statistic, 250, 4
    ours = partial(sample, *problem, threads=1, progress=False, rng=0)
    return _Case(name, scale.shape, ours, partial(reference.sample, *problem, 0), _EXACT, expected)
