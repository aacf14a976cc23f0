"""The evidence's derivatives against differences, and the conjugate solver against a dense one."""

import numpy as np
import pytest
from scipy import stats

import hscale as hs
from hscale.inference import conjugate
from hscale.inference.conjugate import approximate
from hscale.inference.laplace import Laplace
from hscale.inference.mode import find_mode

RNG = np.random.default_rng(0)
T = RNG.random(300)
Y = np.sin(9 * T) + RNG.normal(0, 0.3, 300)
PLANE = RNG.beta(2, 3, (400, 2))
CALLS = {
    "density": lambda: hs.fit_density(np.r_[T, T[:150] / 3], (0, 1), periodic=True),
    "centred density": lambda: hs.fit_density(RNG.gamma(3, size=500)),
    "intensity": lambda: hs.fit_intensity(T**2, (0, 1)),
    "fixed alpha": lambda: hs.fit_intensity(T**2, (0, 1), alpha=2),
    "covariate": lambda: hs.fit_intensity(T**2, (0, 1), covariates={"z": np.cos}),
    "signal": lambda: hs.fit_signal(T, Y),
    "known noise": lambda: hs.fit_signal(T, Y, noise=0.3),
    "surface": lambda: hs.fit_signal(PLANE, np.sin(6 * PLANE[:, 0]) + RNG.normal(0, 0.3, 400)),
}


def first_model(call, monkeypatch):
    def stop(candidates, *_, **__):
        raise StopIteration(candidates[0].model)

    monkeypatch.setattr("hscale.fits.pipeline.run", stop)
    with pytest.raises(StopIteration) as caught:
        call()
    return caught.value.value


def exactly(model, phi):
    point = approximate(model, phi)
    if type(point) is not Laplace:
        return point
    return Laplace(model, phi, find_mode(model.likelihood, model.sd(phi), point.mode))


@pytest.mark.parametrize("name", CALLS)
def test_the_gradient_is_that_of_the_value(name, monkeypatch):
    model = first_model(CALLS[name], monkeypatch)
    phi = model.mean + 0.3 * np.cos(np.arange(len(model.mean)))
    steps = 1e-4 * np.eye(len(phi))
    slopes = [(exactly(model, phi + s).value - exactly(model, phi - s).value) / 2e-4 for s in steps]
    gradient, information = exactly(model, phi).derivatives
    np.testing.assert_allclose(gradient, slopes, rtol=1e-4, atol=1e-4)
    assert np.linalg.eigvalsh(information)[0] > 0


@pytest.mark.parametrize("head", [1300, 20], ids=["factor", "iterations"])
def test_the_conjugate_posterior_is_the_dense_one(head, monkeypatch):
    model = first_model(CALLS["signal"], monkeypatch)
    monkeypatch.setattr(conjugate, "_SEARCH_HEAD", head)
    (axis,), phi = model.predictor.axes, model.mean
    (series,), _ = axis.expand((T - T.min()) / np.ptp(T))
    design = np.column_stack([series, *model.predictor.extras.standardised([T])]) * model.sd(phi)
    residual = Y - np.polyval(np.polyfit(T, Y, 1), T)
    y, noise = residual / residual.std(), model.values(phi)[-1]
    covariance = np.linalg.inv(np.eye(design.shape[1]) + design.T @ design / noise**2)
    sd = np.sqrt(covariance.diagonal())

    point = approximate(model, phi)
    assert np.abs((point.mode.u - covariance @ design.T @ y / noise**2) / sd).max() < 0.01
    marginal = stats.multivariate_normal(cov=design @ design.T + noise**2 * np.eye(300)).logpdf(y)
    expected = marginal - 300 * np.log(residual.std())
    assert point.log_evidence + model.constant == pytest.approx(expected, abs=0.01)

    class Bar:
        update = staticmethod(lambda _: None)

    point.fill(out := np.empty((len(sd), 20_000)), np.random.default_rng(0), map, Bar)
    expected = design @ covariance @ design.T
    found = np.cov(np.column_stack([series, *model.predictor.extras.standardised([T])]) @ out)
    assert np.abs(found - expected).max() < 0.04 * expected.max()
    np.testing.assert_allclose(found.diagonal(), expected.diagonal(), rtol=0.04)
