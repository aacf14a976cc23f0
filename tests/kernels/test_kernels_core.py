"""The parts of the core that hscale.kernels does not expose."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import hscale as hs
from hscale import reference
from hscale._core import chains
from hscale._core.draws import row_quantiles
from hscale._core.integrals import Expansion, exponentiate
from hscale._core.plans import GridPlan
from hscale._core.roots import Root
from hscale.quadrature.tensor import Quadrature


def seeds(rng, *stack):
    return rng.integers(2**64, size=(*stack, chains.SEED_WORDS), dtype=np.uint64)


def test_exponential_is_within_three_ulp_over_the_whole_range(rng):
    x = np.r_[rng.uniform(-689, 689, 20000), rng.normal(size=20001), -800, -745, -700, 700, 709.7]
    values = x.copy()
    exponentiate(values)
    np.testing.assert_array_max_ulp(values, np.exp(x), 3)
    values = np.array([np.nan, np.inf, -np.inf, 710] * 3)
    exponentiate(values)
    assert_array_equal(values, [np.nan, np.inf, 0, np.inf] * 3)


def test_normals_are_standard_and_independent(rng):
    z = np.full(400_003, np.nan)
    chains.standard_normals(seeds(rng), z)
    root = len(z) ** 0.5
    assert np.abs(special.ndtr(np.sort(z)) - np.linspace(0, 1, len(z))).max() < 2 / root
    tail = 2 * special.ndtr(-3.5) * len(z)
    assert abs(np.sum(np.abs(z) > 3.5) - tail) < 4.5 * tail**0.5
    for values in (z, (z**2 - 1) / 2**0.5):
        assert abs(values.mean()) < 4.5 / root
        for lag in range(1, 17):
            assert abs(np.mean(values[lag:] * values[:-lag])) < 4.5 / root


@pytest.mark.parametrize("count", [1, 2, 3, 17, 1000, 4001])
def test_row_quantiles_match_numpy(count, rng):
    x = rng.normal(size=count)
    rows = np.array([x, np.sort(x), -np.sort(x), x.round(), 0 * x, np.arange(count) % 8])
    levels = np.array([0, 0.001, 0.025, 0.3, 0.5, 0.9, 0.975, 1])
    assert_allclose(row_quantiles(rows, levels), np.quantile(rows, levels, axis=1).T, atol=1e-12)


@pytest.mark.parametrize("shape", [(7,), (5, 6), (3, 4, 5)])
def test_integral_with_a_mask_and_covariates(shape, rng):
    scale = hs.CosineScale(shape)
    plain = reference.Transform(scale, 2)
    field, *covariates = rng.normal(size=(3, *plain.grid_shape))
    field[:3] = -np.inf
    functions = plain.synthesize(np.eye(scale.size).reshape(-1, *shape))
    functions = np.concatenate([functions, covariates]).reshape(scale.size + 2, -1)
    c, v = rng.normal(size=len(functions)) / 4, rng.normal(size=(5, len(functions)))
    masses = np.exp(c @ functions + field.ravel()) / field.size
    shares = masses / masses.sum()

    axes = [basis.quadrature(2) for basis in scale.bases]
    expansion = Expansion(Quadrature(axes, field, covariates).plan, c)
    assert_allclose(expansion.log_mass, np.log(masses.sum()), atol=1e-13)
    assert_allclose(expansion.shares().ravel(), shares, atol=1e-14)
    assert_allclose(expansion.mean, functions @ shares, atol=1e-13)
    assert_allclose(expansion.second_moment(v), v @ (functions * shares) @ functions.T, atol=1e-12)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("heads", [0, 1, 7, 8, 19])
def test_dense_root_is_its_matrix(batched, heads, rng):
    diagonal, head = rng.random(21) + 1, rng.permutation(21)[:heads]
    # A single chain keeps the triangle in single precision.
    triangle = np.triu(rng.normal(size=(heads, heads))).astype(np.float32).astype(float)
    directions, stretch = np.linalg.qr(rng.normal(size=(21, 2)))[0].T, np.array([0.5, -0.3])
    middle = np.eye(21)
    middle[np.ix_(head, head)] = triangle
    matrix = (diagonal[:, None] * middle) @ (np.eye(21) + directions.T * stretch @ directions)
    inner = Root(1 / diagonal, batched)
    root = Root(diagonal, batched, head, triangle, None, directions, stretch, inner)
    assert_allclose(root.apply(np.eye(21)).T, matrix / diagonal, atol=1e-13)
    assert_allclose(root.apply(np.eye(21), True), matrix / diagonal, atol=1e-13)


@pytest.mark.parametrize("shape", [(10,), (6, 4), (2, 4, 6)])
def test_symbol_root_is_its_matrix(shape, rng):
    scale = hs.CosineScale(shape)
    size, grid = scale.size, GridPlan([basis.quadrature(1).plan for basis in scale.bases])
    gains, fields = rng.normal(size=(3, size)), rng.normal(size=(3, *shape))
    table = reference.Transform(scale, 1).synthesize(np.eye(size).reshape(-1, *shape))
    table = table.reshape(size, -1)
    matrix = np.eye(size) + np.einsum("jk,kx,jx,lx->kl", gains, table, fields.reshape(3, -1), table)
    root = Root(np.ones(size), scale.d == 1, np.arange(size), symbol=(grid, gains, fields))
    assert_allclose(root.apply(np.eye(size)).T, matrix, atol=1e-12)
    assert_allclose(root.apply(np.eye(size), True), matrix, atol=1e-12)


@pytest.mark.parametrize("shape", [(9,), (5, 3)])
@pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel])
def test_the_sampler_reports_the_log_posterior_of_each_draw(shape, kind, rng):
    model = kind(hs.CosineScale(shape), oversampling=2)
    prior = hs.GaussianPrior(model.scale, 1, length=0.3)
    statistic = model.statistic(rng.random((40, len(shape))) ** 2)
    posterior = hs.sample(model, prior, statistic, draws=30, chains=5, threads=1, rng=0)
    c = posterior.coefficients
    terms = (c * statistic.sums - (c / prior.sd) ** 2 / 2).reshape(5, 30, -1).sum(axis=2)
    expected = terms - statistic.n * reference.LogPartition(model).value(c)
    assert_allclose(posterior.sample_stats["lp"], expected, atol=1e-10)
    assert posterior.sample_stats["acceptance_rate"].mean() > 0.6
