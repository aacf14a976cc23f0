"""Studies and priors that once gave a wrong answer with no warning."""

import pickle

import numpy as np
import pytest
from scipy import stats

import hscale as hs


def step(x):
    return 1.0 * (x > 0.4)


@pytest.mark.parametrize("beta", [0.5, None])
def test_a_truth_of_your_own(beta):
    scale = hs.CosineScale(128)
    problem = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, 2)
    options = {"sizes": np.logspace(8, 12, 5), "repeats": 3, "rng": 0}
    study = hs.contraction_study(
        *problem, hs.Truth.from_function(scale, step), beta=beta, **options
    )
    assert study.slopes == pytest.approx([-0.1], abs=0.003)
    assert study.theory == pytest.approx([-0.1])
    with pytest.raises(ValueError, match=r"plain coefficients.*Truth\.from_function"):
        hs.contraction_study(*problem, scale.project(step), beta=0.5, **options)


def test_plain_coefficients_serve_while_their_tail_would_not_matter():
    scale = hs.CosineScale(2048)
    problem = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, 2), scale.project(step)
    study = hs.contraction_study(*problem, [1e8, 1e12], repeats=3, rng=0, beta=0.5)
    assert study.slopes == pytest.approx([-0.1], abs=0.005)


@pytest.mark.parametrize("kind", [hs.CosineScale, hs.FourierScale, hs.WaveletScale])
def test_projection(kind):
    assert kind(64).project(step)[0] == pytest.approx(0.6, abs=1e-6)
    assert kind(16).project(stats.norm(0.37, 0.002).pdf)[0] == pytest.approx(1, abs=1e-6)


def test_projection_matches_closed_forms():
    k = np.pi * np.arange(1, 64)
    exact = -np.sqrt(2) * np.sin(0.4 * k) / k
    np.testing.assert_allclose(hs.CosineScale(64).project(step)[1:], exact, atol=1e-10)
    disc = hs.CosineScale((4, 4)).project(lambda x: np.hypot(*(x - 0.5).T) < 0.3)
    assert disc[0, 0] == pytest.approx(0.09 * np.pi, abs=1e-6)


def test_a_scale_too_small():
    def distance(size, tail=True):
        scale = hs.WaveletScale(size, periodic=True)
        problem = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, 1.5), hs.Truth(scale, 1.5)
        return hs.coverage_study(*problem, [1e12], 2, 0, draws=40, tail=tail).distances[0]

    assert distance(64) > distance(4096, tail=False) > 0.2
    assert distance(64) == pytest.approx(distance(4096), rel=0.01)


@pytest.mark.parametrize("kind", [hs.WhiteNoiseModel, hs.DensityModel, hs.PoissonModel])
@pytest.mark.parametrize("method", ["log_partition", "mean_map", "fisher"])
def test_a_subclassed_model(kind, method):
    with pytest.raises(TypeError, match=rf"overrides {method}.*ExponentialFamily"):
        type("Mine", (kind,), {method: lambda self, c: c})


def test_the_wrong_model():
    model = hs.DensityModel(hs.FourierScale(5))
    posterior = hs.laplace(model, hs.GaussianPrior(model.scale, 1), model.statistic([0.2, 0.3]))
    with pytest.raises(ValueError, match="whose series is log f"):
        hs.convolution_band(posterior)


@pytest.mark.parametrize("law", [stats.vonmises(2), stats.vonmises(50, 1, 3), stats.vonmises(0.01)])
def test_a_circular_law(law):
    with pytest.raises(ValueError, match="vonmises_line"):
        hs.SeriesPrior(hs.CosineScale(4), 1, law)


@pytest.mark.parametrize(("kind", "name"), [(hs.GaussianPrior, "alpha"), (hs.SeriesPrior, "gamma")])
def test_an_edited_prior(kind, name):
    prior = pickle.loads(pickle.dumps(kind(hs.CosineScale(4), 1)))
    for edit in lambda: setattr(prior, name, 3), lambda: delattr(prior, name):
        with pytest.raises(AttributeError, match="immutable"):
            edit()
    with pytest.raises(ValueError, match="read-only"):
        prior.weights[0] = 2
    assert getattr(prior, name) == 1


def test_a_chain_that_has_not_mixed():
    model = hs.DensityModel(hs.CosineScale(32))
    problem = model, hs.GaussianPrior(model.scale, 1, 30), model.statistic([0.3, 0.31, 0.32])
    with pytest.warns(UserWarning, match="have not converged") as caught:
        posterior = hs.sample(*problem, draws=200, rng=0, steps=1)
    assert posterior.diagnostics.rhat > 1.05
    assert f"R-hat is {posterior.diagnostics.rhat:.3f}" in str(caught[0].message)
