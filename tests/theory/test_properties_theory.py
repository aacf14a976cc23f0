"""Odd arguments to the papers' objects: an answer without NaN, or an error that names one."""

from functools import cache, partial
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import stats
from strategies import assert_withstands_odd_arguments

import hscale as hs

PERIODIC = [hs.FourierScale(5), hs.WaveletScale(4, 4, True), hs.FourierScale((3, 2))]
SCALES = [hs.CosineScale(4), hs.WaveletScale(7, 4), hs.CosineScale((2, 1)), *PERIODIC]
NOISE = [hs.WhiteNoiseModel]
MODELS = [
    *NOISE,
    partial(hs.DensityModel, oversampling=4),
    partial(hs.PoissonModel, oversampling=4),
]
UNIFORM = stats.uniform(-2, 4)


@cache
def solved(kind, scale, n, amplitude):
    model, prior = kind(scale), hs.GaussianPrior(scale, 2, amplitude)
    return hs.laplace(model, prior, model.expected_statistic(hs.Truth(scale, 2), n))


@cache
def uniform_prior(scale):
    return hs.SeriesPrior(scale, 2, UNIFORM)


class Problem:
    """A small valid problem, on a scale and a model that are drawn."""

    def __init__(self, draw):
        self.pick = lambda options: draw(st.sampled_from(options))

    def on(self, kinds=MODELS, scales=SCALES):
        self.scale, self.n = self.pick(scales), self.pick([100.0, 1.0, 1e9])
        self.laplace = solved(
            self.pick(kinds), self.scale, self.n, self.pick([1, 1, 1e-130, 1e-200])
        )
        self.model, self.prior = self.laplace.model, self.laplace.prior
        self.statistic, self.c = self.laplace.statistic, np.array(hs.Truth(self.scale, 2, rng=0))
        return self

    def posterior(self):
        return self.laplace.sample(50, rng=0) if self.pick([False, True]) else self.laplace

    def study(self, **arguments):
        if isinstance(self.model, hs.WhiteNoiseModel) and self.pick([False, False, True]):
            self.prior = uniform_prior(self.scale)
        return {"model": self.model, "prior": self.prior, "truth": self.c, "rng": 0} | arguments


def reading(function, *attributes):
    """The function, giving these attributes of its result."""
    return lambda **arguments: attrgetter(*attributes)(function(**arguments))


def ball(p):
    return hs.credible_ball(p.on().posterior(), draws=50)


def band(p):
    return hs.convolution_band(p.on(NOISE, PERIODIC).posterior(), draws=50)


def target(p):
    return hs.LogPosterior(p.on().model, p.prior, p.statistic)


def pair(p):
    return {"model": p.on().model, "c": p.c / 2, "c0": p.c}


def points(p):
    return np.full((3, p.scale.d), 0.3)


SET = "radius", "bound", "diameter", "credibility"
SUMMARY = {"level": 0.9, "draws": 50, "rng": 0}
SLOW = {"contraction_study", "error_split", "fisher_divergence"}
CASES = {
    "contraction_rate": lambda p: (
        hs.contraction_rate,
        {"alpha": 2.0, "beta": 3.0, "s": 0.0, "d": 1},
    ),
    "single_geometry_rate": lambda p: (hs.single_geometry_rate, {"beta": 3.0, "s": 2.0, "d": 1}),
    "contraction_conditions": lambda p: (
        hs.contraction_conditions,
        {"model": p.on().model, "alpha": 4.0, "beta": 3.0},
    ),
    "contraction_study": lambda p: (
        reading(hs.contraction_study, "slopes", "standard_errors", "theory", "splits", "informed"),
        p.on().study(
            sizes=np.array([10, 1e4]), orders=np.array([0, 1.0]), repeats=1, draws=8, beta=2.0
        ),
    ),
    "error_split": lambda p: (hs.error_split, p.on().study(n=p.n, s=1.0, repeats=2, draws=8)),
    "coverage_study": lambda p: (
        hs.coverage_study,
        p.on(NOISE).study(sizes=np.array([p.n]), repeats=2, level=0.9, delta=1.0, draws=30),
    ),
    "stability": lambda p: (
        hs.stability,
        p.on().study(statistic=p.statistic, s=1.0, radius=20.0, p=1.5, draws=60),
        "order",
    ),
    "poincare_constant": lambda p: (
        hs.poincare_constant,
        {"model": p.on().model, "prior": p.prior, "n": p.n, "q": 1.0, "c0": 1.0},
    ),
    "link_constants": lambda p: (
        hs.link_constants,
        {"model": p.on().model, "truth": p.c, "radius": 0.5, "p": 1.5},
    ),
    "hellinger": lambda p: (hs.hellinger, pair(p)),
    "fisher_divergence": lambda p: (hs.fisher_divergence, pair(p)),
    "derivative_error": lambda p: (hs.derivative_error, pair(p) | {"derivative": 0}),
    "wasserstein": lambda p: (
        hs.wasserstein,
        {"posterior": p.on().posterior(), "truth": p.c, "s": 1.0},
        "order",
    ),
    "white_noise_distance": lambda p: (
        hs.white_noise_distance,
        {"posterior": p.on(NOISE).posterior(), "delta": 1.0},
    ),
    "goodness_of_fit": lambda p: (
        hs.goodness_of_fit,
        {"statistic": p.on(NOISE).statistic, "null": p.c / 2, "level": 0.9, "delta": 1.0},
    ),
    "credible_interval": lambda p: (
        hs.credible_interval,
        dict(posterior=p.on().posterior(), functional=p.c, **SUMMARY),
    ),
    "credible_ball": lambda p: (
        reading(hs.credible_ball, "centre", "radius", "diameter"),
        dict(posterior=p.on().posterior(), delta=1.0, centre="mean", **SUMMARY),
    ),
    "ball.distance": lambda p: (getattr(ball(p), p.pick(["distance", "contains"])), {"c": p.c}),
    "ball.intersect_holder": lambda p: (
        reading(ball(p).intersect_holder, *SET),
        {"bound": 2.0, "gamma": 1.0},
        "order",
    ),
    "ball.intersect_sobolev": lambda p: (
        reading(ball(p).intersect_sobolev, *SET),
        {"slack": 0.5, "gamma": 1.0},
        "order",
    ),
    "intersection.contains": lambda p: (
        ball(p).intersect_holder(1.0).contains,
        {"c": p.c},
    ),
    "convolution_band": lambda p: (
        reading(hs.convolution_band, "lower", "upper"),
        dict(posterior=p.on(NOISE, PERIODIC).posterior(), **SUMMARY),
    ),
    "band.convolve": lambda p: (
        getattr(band(p), p.pick(["convolve", "distance", "contains"])),
        {"c": p.c},
    ),
    "resolutions": lambda p: (hs.resolutions, {"scale": p.on().scale}),
    "holder_norm": lambda p: (
        hs.holder_norm,
        {"scale": p.on().scale, "c": p.c, "gamma": 1.0},
        "order",
    ),
    "log_sobolev_norm": lambda p: (
        hs.log_sobolev_norm,
        {"scale": p.on().scale, "c": p.c, "s": 1.0, "delta": 1.0},
    ),
    "Truth": lambda p: (
        reading(hs.Truth, "coefficients"),
        {"scale": p.on().scale, "beta": 2.0, "amplitude": 1.0, "rng": 0},
    ),
    "SeriesPrior": lambda p: (
        reading(hs.SeriesPrior, "sd", "bound"),
        {"scale": p.on().scale, "gamma": 1.0, "law": UNIFORM},
    ),
    "prior.sample": lambda p: (
        p.pick([uniform_prior(p.on().scale), p.prior]).sample,
        {"size": 2, "rng": 0},
    ),
    "WaveletScale": lambda p: (reading(hs.WaveletScale, "eigenvalues"), {"shape": 8, "moments": 2}),
    "scale.evaluate": lambda p: (
        p.on().scale.evaluate,
        {"c": p.c, "x": points(p), "derivative": 0},
        "order",
    ),
    "scale.synthesis": lambda p: (
        partial(lambda scale, **given: scale.synthesis(**given) @ p.c.ravel(), p.on().scale),
        {"x": points(p), "derivative": 0},
        "order",
    ),
    "scale.project": lambda p: (
        partial(lambda scale, function: scale.project(lambda x: function), p.on().scale),
        {"function": 1.0},
        "coefficients",
    ),
    "model.simulate": lambda p: (p.on().model.simulate, {"c": p.c, "n": 5, "rng": 0}),
    "model.expected_statistic": lambda p: (
        p.on().model.expected_statistic,
        {"c": p.c, "n": p.n},
    ),
    "model.fisher": lambda p: (
        partial(lambda model, c: model.fisher(c) @ p.c.ravel(), p.on().model),
        {"c": p.c},
    ),
    "LogPosterior": lambda p: (
        getattr(target(p), p.pick(["__call__", "negative", "coefficients"])),
        {"u": p.c.ravel()},
    ),
    "GaussianPosterior.sample": lambda p: (
        reading(p.on().laplace.sample, "mean", "sd"),
        {"draws": 3, "chains": 2, "rng": 0},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_odd_arguments_are_answered_or_named(name):
    examples = 40 if name in SLOW else 100
    assert_withstands_odd_arguments(lambda draw: CASES[name](Problem(draw)), examples)
