"""The pieces of a point pattern's model, against differences and direct sums."""

import numpy as np
import pytest
from scipy import sparse

from hscale import defaults
from hscale.geometry.layers import Layer
from hscale.likelihoods.areas import AreaLikelihood
from hscale.likelihoods.plane_waves import MixedLikelihood, plane_waves
from hscale.likelihoods.points import PointLikelihood
from hscale.priors.maps import DirectionalPrior, IsotropicPrior
from hscale.quadrature.tensor import Quadrature
from hscale.scales.fourier import FourierBasis
from hscale.terms.bends import Bends
from hscale.terms.spots import Spots

BASES = FourierBasis(15), FourierBasis(11)
FREQUENCIES, SIDES = [basis.frequencies for basis in BASES], np.array([1.3, 0.9])


def slopes(function, x, step=1e-5):
    return np.array(
        [(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(x.shape[-1])]
    )


@pytest.mark.parametrize(
    ("prior", "values"),
    [
        (IsotropicPrior(defaults.MAP_SERIES, FREQUENCIES, None, SIDES), [0.7, 0.2, 1.5]),
        (
            DirectionalPrior(defaults.MAP_SERIES, FREQUENCIES, None, SIDES, 0.6),
            [0.7, 0.4, 0.1, 1.2, 1.5],
        ),
    ],
)
def test_priors_jacobians(prior, values):
    floors = np.array([h.floor for h in prior.hyperparameters])
    expected = slopes(lambda phi: np.log(prior.sd(floors + np.exp(phi))), np.log(values - floors))
    np.testing.assert_allclose(prior.jacobian(np.array(values)), expected, atol=1e-7)


def test_plane_waves_give_a_stationary_field_that_is_longest_along_its_direction():
    prior = DirectionalPrior(defaults.MAP_SERIES, FREQUENCIES, None, SIDES, 0.6)
    root = (
        plane_waves((15, 11), (15, 11), 165).toarray()
        * np.r_[0, prior.sd(np.array([1, 0.4, 0.1, 1, 2]))]
    )

    def covariance(x, angle):
        pair = np.array([x, x + 0.1 * np.array([np.cos(angle), np.sin(angle)]) / SIDES])
        first, second = (
            np.einsum("pi,pj->pij", *map(FourierBasis.design, BASES, pair.T)).reshape(2, -1) @ root
        )
        return first @ second

    angles = np.arange(0, np.pi, 0.05)
    here, there = ([covariance(x, angle) for angle in angles] for x in ([0.2, 0.3], [0.55, 0.1]))
    np.testing.assert_allclose(here, there, atol=1e-12)
    assert angles[np.argmax(here)] == pytest.approx(0.6, abs=0.06)


def quadrature(rng):
    return Quadrature(
        [basis.quadrature(2) for basis in BASES], covariates=[rng.normal(size=(30, 22))]
    )


def test_mixed_curvature_is_the_hessian(rng):
    inner = PointLikelihood(quadrature(rng), False, 50, rng.normal(size=166))
    likelihood, c = (
        MixedLikelihood(inner, plane_waves((15, 11), (15, 11), 166)),
        rng.normal(0, 0.05, 166),
    )
    curvature, hessian = likelihood.expand(c), -slopes(lambda c: likelihood.expand(c).gradient, c)
    np.testing.assert_allclose(curvature.product(np.eye(166)), hessian, atol=1e-6)
    head = np.sort(rng.permutation(166)[:40])
    np.testing.assert_allclose(curvature.block(head), hessian[np.ix_(head, head)], atol=1e-6)


def test_the_areas_likelihood(rng):
    shares = rng.dirichlet(np.full(7, 0.2), 660).T
    rule, counts, c = quadrature(rng), rng.poisson(9, 7) * 1.0, rng.normal(0, 0.05, 166)
    likelihood = AreaLikelihood(rule, 50, sparse.csr_array(shares), counts)

    def means(c):
        return shares @ np.exp(rule.values(c[None])[0]) * 50 / 660

    curvature, jacobian, rows = likelihood.expand(c), slopes(means, c), rng.normal(size=(2, 166))
    assert curvature.value == pytest.approx(counts @ np.log(means(c) / 50) - means(c).sum())
    np.testing.assert_allclose(curvature.gradient, jacobian @ (counts / means(c) - 1), atol=1e-6)
    np.testing.assert_allclose(
        curvature.block(np.arange(166)), jacobian / means(c) @ jacobian.T, atol=1e-6
    )
    skew = slopes(lambda c: np.vdot(rows, likelihood.expand(c).product(rows)), c)
    np.testing.assert_allclose(curvature.skew(rows), skew, atol=1e-4)


def test_derivatives_of_spots(rng):
    spots = Spots(np.array([[0.4, 0.5]]), np.array([[0.1, 0.2]]), np.array([2.0]))
    x = rng.random((9, 2))
    np.testing.assert_allclose(spots.design(x, (0, 0)).T, spots.columns(x.T), atol=1e-12)
    for order in np.array([(0, 0), (1, 0), (1, 1)]):
        exact = [spots.design(x, tuple(order + step)) for step in np.eye(2, dtype=int)]
        expected = slopes(lambda x, order=tuple(order): spots.design(x, order), x)
        np.testing.assert_allclose(exact, expected, rtol=1e-4, atol=1e-4)


def test_derivatives_of_bends(rng):
    t = np.linspace(0, 1, 4001)
    layer = Layer("z", np.exp(2 * t), (t,), smooth=True)
    bends, x = Bends.of(layer, layer.values, np.ones(len(t))), rng.uniform(0.1, 0.9, (9, 1))
    for k in (0, 1):
        (expected,) = slopes(lambda x, k=k: bends.design(x, (k,)), x, 1e-3)
        np.testing.assert_allclose(
            bends.design(x, (k + 1,)), expected, atol=0.005 * abs(expected).max()
        )
    np.testing.assert_allclose(bends.means[1:], np.mean(bends.columns([t]), axis=1), atol=1e-3)
