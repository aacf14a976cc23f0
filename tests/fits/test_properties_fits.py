"""Odd arguments to the fits and their methods: an answer without NaN, or an error naming one."""

from functools import cache, partial

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import strategies as st
from strategies import assert_withstands_odd_arguments

import hscale as hs

FEW = {"draws": 40, "threads": 1, "rng": 0}
X = np.random.default_rng(0).beta(3, 4, (60, 2))
SQUARE = np.array([(0.0, 1.0), (0.0, 1.0)])


@cache
def fitted(kind, d):
    if kind == "density":
        return hs.fit_density(X[:, :d], **FEW)
    if kind == "intensity":
        return hs.fit_intensity(X[:, :d], SQUARE[:d], **FEW)
    if kind == "estimator":
        return hs.sklearn.BayesianDensity(draws=40, threads=1, random_state=0).fit(X[:, :d])
    return hs.fit_signal(X[:, :d], np.sin(3 * X[:, 0]) + X[::-1, 1] / 9, **FEW)


class Problem:
    """One of the fits, with points and a box that suit it."""

    def __init__(self, draw):
        self.pick = lambda options: draw(st.sampled_from(options))

    def fit(self, kind=None, d=None):
        self.kind = kind or self.pick(["density", "intensity", "signal"])
        d = d or self.pick([1, 2])
        self.x, self.box = X[:3, :d], SQUARE[:d] / 2
        return fitted(self.kind, d)

    def function(self, d=None):
        fit = self.fit(d=d)
        names = {"density": ["log_density", "score"], "intensity": ["log_intensity"], "signal": []}
        f = getattr(fit, self.pick([self.kind, *names[self.kind]]))
        return f.derivative((1,) * f.d) if self.pick([False, True]) else f


def expectation(function):
    """Of the function that has this value everywhere."""
    return fitted("density", 1).expectation(lambda x: [function] * len(x))


def functional(function):
    return fitted("density", 1).functional(lambda *_: function)


def with_raster(values, axes):
    covariates = {"values": hs.Raster(values, axes)}
    return hs.fit_intensity(X[:, 0], (0, 1), covariates=covariates, **FEW).effects


def estimate(X, sample_weight):
    estimator = hs.sklearn.BayesianDensity(draws=40, threads=1, random_state=0)
    return estimator.fit(X, sample_weight=sample_weight).sample(2, 0)


def density(**arguments):
    return hs.fit_density(X[:20, 0], **FEW | arguments).density.band(0.4)


def intensity(**arguments):
    return hs.fit_intensity(X[:20, 0], **FEW | arguments).intensity.band(0.4)


def drawn(method, **arguments):
    plt.switch_backend("agg")
    try:
        return method(**arguments)
    finally:
        plt.close("all")


def signal(**arguments):
    fit = hs.fit_signal(**arguments, **FEW)
    return fit.noise, fit.log_evidence


SLOW = {
    "fit_density",
    "fit_intensity",
    "plot",
    "plot(data)",
    "plot(points)",
    "to_arviz",
    "estimator.fit",
    "estimator.sample",
}
CASES = {
    "fit_density": lambda p: (
        density,
        {"bounds": SQUARE[0], "weights": X[:20, 1], "alpha": 2.0, "draws": 40},
        "x",
    ),
    "fit_intensity": lambda p: (
        intensity,
        {"window": np.array([-1.0, 10.0]), "exposure": 2.0, "counts": np.ones(20), "alpha": 2.0},
        "points",
    ),
    "plot": lambda p: (partial(drawn, p.pick([p.fit(d=1), p.function(d=1)]).plot), {"level": 0.8}),
    "plot(data)": lambda p: (partial(drawn, p.fit("signal", 1).plot), {"data": X[:4].T}),
    "plot(points)": lambda p: (partial(drawn, p.fit("intensity", 1).plot), {"points": p.x}),
    "draws, mean, sd": lambda p: (
        getattr(p.function(), p.pick(["draws", "mean", "sd"])),
        {"x": p.x},
    ),
    "band, sign": lambda p: (
        partial(
            getattr(p.function(), p.pick(["band", "sign"])), simultaneous=p.pick([False, True])
        ),
        {"x": p.x, "level": 0.8},
    ),
    "exceedance": lambda p: (p.function().exceedance, {"x": p.x, "threshold": 0.5}),
    "derivative": lambda p: (
        partial(lambda f, derivative: f.derivative(derivative).mean(p.x), p.function()),
        {"derivative": 0},
    ),
    "regions": lambda p: (p.function(d=1).regions, {"level": 0.8}),
    "cdf, quantile": lambda p: (
        getattr(p.fit("density", 1), p.pick(["cdf", "quantile"])).band,
        {"x": p.x, "level": 0.8},
        "p",
    ),
    "marginal": lambda p: (
        lambda axes: fitted("density", 2).marginal(axes).mean(X[:2, 0]),
        {"axes": 0},
    ),
    "sample": lambda p: (p.fit("density").sample, {"size": 2, "rng": 0}),
    "probability": lambda p: (p.fit("density", 1).probability, {"box": p.box}),
    "expectation": lambda p: (expectation, {"function": 1.0}),
    "functional": lambda p: (functional, {"function": 1.0}),
    "modes": lambda p: (p.fit("density", 1).modes, {"level": 0.8, "probability": 0.5}),
    "highest_density_region": lambda p: (
        partial(
            lambda fit, level, x: fit.highest_density_region(level).contains(x), p.fit("density", 1)
        ),
        {"level": 0.8, "x": p.x},
    ),
    "effects_table": lambda p: (p.fit("intensity").effects_table, {"level": 0.8}),
    "expected_count": lambda p: (p.fit("intensity").expected_count, {"region": p.box}),
    "simulate": lambda p: (p.fit("intensity").simulate, {"size": 2, "rng": 0}),
    "residuals": lambda p: (p.fit("intensity").residuals, {"points": p.x, "bins": 3, "rng": 0}),
    "to_arviz": lambda p: (
        partial(lambda fit, points: fit.to_arviz(points).posterior[p.kind].values, p.fit()),
        {"points": p.x},
    ),
    "Raster": lambda p: (with_raster, {"values": X[:4, 1], "axes": np.linspace(0, 1, 4)}),
    "fit_signal": lambda p: (signal, {"t": X[:9, 0], "y": X[:9, 1], "alpha": 2.0}),
    "noise": lambda p: (
        partial(signal, t=X[:9, 0], alpha=2.0),
        {"y": X[:9, 1], "noise": p.pick([0.1, X[:9, 0]])},
    ),
    "estimator.sample": lambda p: (
        p.fit("estimator").sample,
        {"n_samples": 2, "random_state": 0},
        "size",
    ),
    "estimator.score": lambda p: (
        getattr(p.fit("estimator"), p.pick(["score", "score_samples"])),
        {"X": p.x},
    ),
    "estimator.fit": lambda p: (estimate, {"X": X[:9, :1], "sample_weight": X[:9, 1]}, "x weights"),
}


@pytest.mark.parametrize("name", CASES)
def test_odd_arguments_are_answered_or_named(name):
    examples = 30 if name in SLOW else 70
    assert_withstands_odd_arguments(lambda draw: CASES[name](Problem(draw)), examples)
