"""The laws of noise and of counts, against SciPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hscale.likelihoods.counts import Binomial, Counts
from hscale.likelihoods.tails import NoiseLaw, fit_law

seeded = settings(derandomize=True, max_examples=30, deadline=None)
ANY_SCALE = (1e-9, np.inf)


@seeded
@given(st.sampled_from([3, 8, np.inf]), st.floats(0, 0.2), st.floats(3, 100))
def test_density_and_weights(degrees, outliers, breadth):
    law, z = NoiseLaw(degrees, outliers, breadth), np.linspace(0.1, 12, 40)
    wild = outliers * stats.t.pdf(z, 3, scale=breadth)
    density = (1 - outliers) * stats.t.pdf(z, degrees) + wild
    np.testing.assert_allclose(law.parts(z), [np.log(density), wild / density], atol=1e-9)
    score = (law.parts(z - 1e-6)[0] - law.parts(z + 1e-6)[0]) / 2e-6
    np.testing.assert_allclose(law.weights(z) * z, score, atol=1e-5)


@pytest.mark.parametrize("law", [NoiseLaw(skew=0.75), NoiseLaw(skew=-0.3, power=1.4)])
def test_a_bent_law_is_standardised_and_recovered(law, rng):
    z = np.linspace(-15, 15, 30001)
    masses = np.exp(law.parts(z)[0]) / 1000
    np.testing.assert_allclose(masses @ z[:, None] ** [0, 1, 2], [1, 0, 1], atol=1e-3)
    np.testing.assert_allclose(
        np.interp(law.quantiles(2), z, masses.cumsum()), [0.25, 0.75], atol=1e-3
    )
    assert fit_law(rng.choice(law.quantiles(10**5), 10**4), np.ones(10**4), ANY_SCALE)[0] == law


def test_students_rows_are_worth_their_fisher_information(rng):
    z = rng.standard_t(3, 10**5)
    assert NoiseLaw(3).worth(z, np.ones(len(z))) == pytest.approx(4 / 6, rel=0.03)


def test_laws_are_recovered(rng):
    ones = np.ones(5000)
    assert fit_law(rng.normal(size=5000), ones, ANY_SCALE)[0].is_normal
    law, scale = fit_law(2 * rng.standard_t(3, 5000), ones, ANY_SCALE)
    assert (law.degrees, scale) == (3, pytest.approx(2, rel=0.05))
    law, scale = fit_law(rng.normal(0, np.where(rng.random(5000) < 0.05, 50, 1)), ones, ANY_SCALE)
    assert (law.degrees, scale) == (np.inf, pytest.approx(1, rel=0.05))
    assert law.outliers == pytest.approx(0.05, abs=0.01)


@seeded
@given(st.floats(-8, 8), st.floats(1e-4, 5))
def test_counts(theta, dispersion):
    y, sizes, values = np.array([0.0, 3, 40]), np.array([2.0, 3, 90]), np.array([dispersion])
    means = sizes * np.exp(theta)
    laws = {
        Binomial(): stats.binom(sizes, 1 / (1 + np.exp(-theta))),
        Counts(): stats.nbinom(1 / dispersion, 1 / (1 + dispersion * means)),
    }
    for response, law in laws.items():
        sums, thetas = response.sized(y, sizes), np.full(3, theta)
        value, slope, information = response.evaluate(thetas, sums, values)
        np.testing.assert_allclose(value, law.logpmf(y), rtol=1e-7, atol=1e-8)
        above, below = (response.evaluate(thetas + h, sums, values)[0] for h in (1e-5, -1e-5))
        np.testing.assert_allclose(slope, (above - below) / 2e-5, rtol=1e-5, atol=1e-5)
        gain = response.evaluate(thetas, sums + np.eye(3, 1), values)[1] - slope
        np.testing.assert_allclose(information, gain**2 * law.var(), rtol=1e-6)
