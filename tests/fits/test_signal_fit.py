"""Signal fits against known truths."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_near

import hscale as hs

FEW = {"draws": 400, "threads": 1, "rng": 0}
X = np.linspace(0.2, 5.8, 15)


@pytest.mark.parametrize("kind", ["learned", "given", "each", "weights", "wavelet"])
def test_bands_cover(kind, rng):
    hits = []
    for _ in range(12):
        t = rng.uniform(0, 6, 200)
        sd = 0.05 + 0.1 * t if kind in ("each", "weights") else 0.2
        options = {
            "learned": {},
            "weights": {"weights": 7 / sd**2},
            "wavelet": {"basis": "wavelet"},
        }.get(kind, {"noise": sd})
        f = hs.fit_signal(t, np.sin(2 * t) + rng.normal(0, sd, 200), **options, **FEW).signal
        for g, truth in ((f, np.sin(2 * X)), (f.derivative(), 2 * np.cos(2 * X))):
            hits.append(np.abs(g.mean(X) - truth) < 1.28 * g.sd(X))
    assert 0.72 < np.mean(hits) < 0.93  # of 80%


def test_counts_are_repeated_rows(rng):
    t, counts = np.linspace(0, 6, 60), rng.integers(0, 4, 60)
    y, counts[[0, -1]] = np.sin(t) + rng.normal(0, 0.2, 60), 1
    short = hs.fit_signal(t, y, counts=counts, noise=0.2, **FEW)
    long = hs.fit_signal(t.repeat(counts), y.repeat(counts), noise=0.2, **FEW)
    np.testing.assert_allclose(short.signal.band(X), long.signal.band(X), atol=0.02)
    assert short.log_evidence == pytest.approx(long.log_evidence, abs=0.05)


def test_slopes_over_dates(rng):
    t = pd.date_range("2020", periods=200, freq="D", tz="Europe/Paris")
    fit = hs.fit_signal(t, np.arange(200) + rng.normal(size=200), time_unit="week", **FEW)
    assert_near(fit.signal.derivative(), t[[0, 99, -1]], 7)


def test_periodic(rng):
    t = rng.uniform(-5, 12, 300)
    fit = hs.fit_signal(
        t, np.cos(t) + rng.normal(0, 0.1, 300), bounds=(0, 2 * np.pi), periodic=True, **FEW
    )
    np.testing.assert_allclose(fit.signal.draws(X), fit.signal.draws(X - 4 * np.pi), atol=1e-6)
    assert_near(fit.signal.derivative(), X, -np.sin(X), scale=1)


@pytest.mark.parametrize("shape", [(30, 41), (10, 12, 9)])
def test_grids(shape, rng):
    axes = [np.linspace(0, 2, size) for size in shape]
    t = np.meshgrid(*axes, indexing="ij")
    fit = hs.fit_signal(axes, np.sin(t[0]) * t[-1] + rng.normal(0, 0.02, shape), **FEW)
    x, mixed = rng.uniform(0.3, 1.7, (5, len(shape))), (1, *[0] * (len(shape) - 2), 1)
    assert_near(fit.signal, x, np.sin(x[:, 0]) * x[:, -1], scale=0.2)
    assert_near(fit.signal.derivative(mixed), x, np.cos(x[:, 0]), scale=1)
    assert fit.noise.mean() == pytest.approx(0.02, rel=0.08)
