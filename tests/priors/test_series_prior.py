"""Series priors, and the exact sampler against closed forms and brute-force quadrature."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import hscale as hs

DRAWS = 20_000


class SpikeAndSlab(stats.rv_continuous):
    """A user's own law, with a narrow second peak and no log density of its own."""

    def _pdf(self, x):
        return 0.1 * stats.norm.pdf(x, -2, 0.02) + 0.9 * stats.norm.pdf(x, 1, 1)

    def _cdf(self, x):
        return 0.1 * stats.norm.cdf(x, -2, 0.02) + 0.9 * stats.norm.cdf(x, 1, 1)


def posterior_draws(law, observations, tau, draws=DRAWS):
    """Draws of g given each y = g + tau Z, through the public interface."""
    scale = hs.CosineScale(len(observations))  # up to three functions share one weight
    model, prior = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 0.5, law)
    statistic = model.statistic(np.array(observations) / 2, n=(2 / tau) ** 2)
    return 2 * hs.sample(model, prior, statistic, draws, chains=1, rng=0).pooled.T


def assert_follows(draws, cdf):
    assert stats.kstest(draws, cdf).pvalue > 1e-4


def test_weights_follow_the_levels():
    weights = hs.SeriesPrior(hs.WaveletScale(64), gamma=1.5).weights
    np.testing.assert_allclose(weights, np.repeat([8.0, 16, 32], [16, 16, 32]) ** -2)
    weights = hs.SeriesPrior(hs.FourierScale(9), gamma=0.5).weights
    np.testing.assert_allclose(1 / weights, [2, 2, 2, 2, 2, 3, 3, 4, 4])
    assert hs.SeriesPrior(hs.CosineScale((4, 6)), gamma=1).weights[3, 5] == pytest.approx(1 / 25)


def test_prior_draws_have_the_law_and_survive_pickling():
    prior = hs.SeriesPrior(hs.FourierScale(9), 1, stats.laplace(scale=3))
    draws = pickle.loads(pickle.dumps(prior)).sample(4000, rng=0)
    assert_follows((draws / prior.weights).ravel(), stats.laplace(scale=3).cdf)
    np.testing.assert_allclose(draws.std(axis=0), prior.sd, rtol=0.08)


@pytest.mark.parametrize(
    "law",
    [
        stats.uniform(-1, 2),
        stats.laplace(),
        stats.t(3),
        stats.cauchy(),
        stats.triang(0.3, -2, 4),
        stats.gamma(0.5),
        SpikeAndSlab()(),
        stats.rv_histogram((np.arange(40) * 7 % 5, np.linspace(-3, 3, 41)), density=False),
    ],
    ids=["uniform", "laplace", "t", "cauchy", "triangle", "pole", "own", "histogram"],
)
@pytest.mark.parametrize("tau", [0.3, 3])
def test_draws_match_quadrature(law, tau):
    observations = [-1.9, 0.2, 5.0]
    edges = np.sinh(np.linspace(-4, 4, 200_001))
    middles, prior_masses = (edges[1:] + edges[:-1]) / 2, np.diff(law.cdf(edges))
    for y, draws in zip(observations, posterior_draws(law, observations, tau), strict=True):
        masses = np.r_[0, np.cumsum(prior_masses * np.exp(-((middles - y) ** 2) / (2 * tau**2)))]
        assert_follows(np.interp(draws, edges, masses / masses[-1]), "uniform")


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(-1e5, 1e5), st.floats(-6, 6))
def test_normal_law_is_conjugate_wherever_the_observation_lies(y, log_tau):
    tau = 10**log_tau
    (draws,) = posterior_draws(stats.norm(), [y], tau, 4000)
    assert_follows(draws, stats.norm(y / (1 + tau**2), tau / np.hypot(1, tau)).cdf)


def test_observation_far_beyond_a_uniform_law():
    below, above = posterior_draws(stats.uniform(-1, 2), [-1e4, 1e6], 0.5)
    assert_follows(below + 1, stats.expon(scale=0.25 / (1e4 - 1)).cdf)
    assert_follows(1 - above, stats.expon(scale=0.25 / (1e6 - 1)).cdf)


def test_observation_where_the_laplace_density_underflows():
    below, above = posterior_draws(stats.laplace(), [-5e3, 1e7], 10)
    assert_follows(below, stats.norm(-5e3 + 100, 10).cdf)
    assert_follows(above, stats.norm(1e7 - 100, 10).cdf)


def test_student_posterior_with_two_distant_peaks():
    law, y, tau = stats.t(5), 1000, 126
    (draws,) = posterior_draws(law, [y], tau)
    g = np.linspace(-500, 2000, 250_001)
    density = np.exp(law.logpdf(g) - (g - y) ** 2 / (2 * tau**2))
    assert 0.1 < density[g > 100].sum() / density.sum() < 0.9
    assert_follows(np.interp(draws, g, np.cumsum(density) / density.sum()), "uniform")


def test_many_coefficients_are_independent_and_each_has_its_own_posterior():
    scale = hs.CosineScale((30, 30))
    model, prior = hs.WhiteNoiseModel(scale), hs.SeriesPrior(scale, 1)
    statistic = model.simulate_statistic(prior.sample(rng=0), 1e4, rng=1)
    posterior = hs.sample(model, prior, statistic, draws=100, rng=2)
    assert posterior.coefficients.shape == (4, 100, 30, 30)
    precision = 1e4 + prior.weights**-2
    z = ((posterior.pooled - statistic.sums / precision) * np.sqrt(precision)).reshape(400, -1)
    assert_follows(z.ravel(), "norm")
    assert_follows(z.mean(axis=0) * 20, "norm")
    assert_follows(z.mean(axis=1) * 30, "norm")


@pytest.mark.parametrize("law", ["laplace", stats.t, stats.poisson(2), stats.norm([0, 1])])
def test_what_is_not_one_continuous_law_is_refused(law):
    with pytest.raises(TypeError, match="law must be one frozen continuous"):
        hs.SeriesPrior(hs.CosineScale(4), 1, law)


def test_other_combinations_are_refused():
    scale = hs.CosineScale(4)
    prior = hs.SeriesPrior(scale, 1, stats.laplace())
    model = hs.WhiteNoiseModel(scale)
    with pytest.raises(ValueError, match="not Gaussian"):
        hs.laplace(model, prior, model.statistic(np.zeros(4), 1))
    with pytest.raises(OverflowError, match="too far from the prior"):
        hs.sample(model, prior, model.statistic(np.full(4, 1e200), 1))
    with pytest.raises(ValueError, match="law has no density"):
        hs.SeriesPrior(scale, 1, stats.t(-1))
