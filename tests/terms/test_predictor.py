"""Sums of terms on shared coefficients."""

from dataclasses import replace

import numpy as np
import pytest

from hscale import defaults
from hscale.geometry.warps import Warp
from hscale.priors.matern import MaternPrior
from hscale.scales.cosine import CosineBasis
from hscale.terms.axes import Axis
from hscale.terms.fixed import level
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series

AXES = [Axis(CosineBasis(size), Warp()) for size in (5, 4)]
FREQUENCIES = [axis.basis.frequencies for axis in AXES]
SMOOTH = Series(AXES, MaternPrior(defaults.SIGNAL_SERIES, FREQUENCIES))
ROUGH = Series(AXES, MaternPrior(defaults.SIGNAL_SERIES, FREQUENCIES, 0.5, "noise "), noise=True)
BOTH = Predictor(AXES, [SMOOTH, ROUGH, level(2)])
VALUES = np.array([1.2, 0.3, 0.5, 3, 0.4, 0.05, 0.1])


def test_variances_add_and_their_derivatives_follow():
    variances = SMOOTH.sd(VALUES[:4]) ** 2 + ROUGH.sd(VALUES[4:]) ** 2
    np.testing.assert_allclose(BOTH.sd(VALUES) ** 2, np.append(4, variances))
    assert variances.sum() == pytest.approx(1.2**2 + 0.4**2)
    by_differences = Term.jacobian(BOTH, VALUES)
    np.testing.assert_allclose(BOTH.jacobian(VALUES), by_differences, atol=1e-7)


def test_taking_the_noise_out_of_prior_draws_leaves_the_answers_prior(rng):
    c = BOTH.sd(VALUES)[:, None] * rng.standard_normal((BOTH.size, 40_000))
    answer = BOTH.without_noise(c, VALUES, rng)
    np.testing.assert_allclose(answer.std(axis=1), np.append(2, SMOOTH.sd(VALUES[:4])), rtol=0.02)
    noise = (c - answer)[1:]
    np.testing.assert_allclose(noise.std(axis=1), ROUGH.sd(VALUES[4:]), rtol=0.02)


def test_one_name_is_one_hyperparameter():
    other = level(1)
    other.hyperparameters = (replace(SMOOTH.matern.amplitude, spread=9),)
    with pytest.raises(ValueError, match="two hyperparameters called 'amplitude'"):
        Predictor(AXES, [SMOOTH, other])
