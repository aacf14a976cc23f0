"""Transforms of every size and shape: their values, and the memory that they take."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hscale as hs
from hscale import kernels, reference
from hscale._core.plans import GridPlan, TrigPlan

HARMONIC = [hs.CosineScale, hs.FourierScale]


def periodised(shape):
    return hs.WaveletScale(shape, 10, periodic=True)


def assert_close(actual, expected, tolerance=2e-14):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def compare(scale, oversampling, stacks, rng, tolerance=2e-14):
    ours, theirs = kernels.Transform(scale, oversampling), reference.Transform(scale, oversampling)
    for stack in stacks:
        c, values = rng.normal(size=stack + scale.shape), rng.normal(size=stack + ours.grid_shape)
        values += 1  # so that no sum is small by chance
        assert_close(ours.synthesize(c), theirs.synthesize(c), tolerance)
        assert_close(ours.adjoint(values), theirs.adjoint(values), tolerance)


@pytest.mark.parametrize("kind", [*HARMONIC, hs.WaveletScale, periodised])
@pytest.mark.parametrize(("shape", "oversampling"), [((6,), 1), ((7,), 1), ((5, 4), 3), ((70,), 2)])
def test_the_reference_is_the_table_of_the_basis(kind, shape, oversampling, rng):
    transform = reference.Transform(kind(shape), oversampling)
    c, values = rng.normal(size=shape), rng.normal(size=transform.grid_shape)
    points = np.stack(np.meshgrid(*transform.nodes, indexing="ij"), -1)
    direct = reference.evaluate(transform.scale, c, points).reshape(values.shape)
    assert_close(transform.synthesize(c), direct, 1e-13)
    assert_allclose(np.vdot(transform.adjoint(values), c), np.vdot(values, direct), rtol=1e-11)


@pytest.mark.parametrize("kind", HARMONIC)
@pytest.mark.parametrize("oversampling", [1, 2, 3])
def test_every_small_size(kind, oversampling, rng):
    for size in range(1, 280):
        compare(kind(size), oversampling, [(), (9,)], rng)


@pytest.mark.parametrize("kind", HARMONIC)
@pytest.mark.parametrize("oversampling", [1, 2])
@pytest.mark.parametrize(
    "shape",
    [
        *(1009, 127 * 127, 131 * 128, 7 * 11 * 13 * 17, 2**15, 65537),
        *((2, 10007), (10007, 1), (10007, 3), (4099, 11), (131, 257), (5, 1031, 2), (37, 41, 43)),
    ],
    ids=str,
)
def test_large_and_thin_shapes(kind, shape, oversampling, rng):
    compare(kind(shape), oversampling, [(), (2,)], rng)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize(("moments", "oversampling"), [(2, 1), (8, 2), (10, 3), (5, 4)])
@pytest.mark.parametrize("shape", [129, 1024, 9000, (200, 5), (2, 256)], ids=str)
def test_wavelets_whose_middle_repeats(shape, moments, oversampling, periodic, rng):
    # Thirds of a cell are rounded, and a wavelet with few moments magnifies that.
    tolerance = 1e-11 if oversampling == 3 else 1e-13
    compare(hs.WaveletScale(shape, moments, periodic), oversampling, [(), (5,)], rng, tolerance)


@pytest.mark.parametrize("kind", [*HARMONIC, hs.WaveletScale])
@pytest.mark.parametrize("shape", [131, 10007, (131, 7), (3, 139, 2)], ids=str)
@pytest.mark.parametrize("oversampling", [1, 2])
def test_log_partition_at_prime_sizes(kind, shape, oversampling, rng):
    model = hs.DensityModel(kind(shape), oversampling)
    ours, theirs = kernels.LogPartition(model), reference.LogPartition(model)
    for count in (1, 3, 9):
        c = rng.normal(size=(count, *model.scale.shape)) / model.scale.size**0.5
        for result, wanted in zip(*(p.value_and_gradient(c) for p in (ours, theirs)), strict=True):
            assert_close(result, wanted, 1e-12)
    assert_close(ours.hessian_product(c[0], c), theirs.hessian_product(c[0], c), 1e-12)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 600), st.integers(1, 700), *[st.booleans()] * 2, *[st.integers(0, 3)] * 2)
def test_a_plan_is_its_formula_even_with_aliases(period, modes, paired, folded, shift, quarters):
    rng, k = np.random.default_rng(period), np.arange(modes)
    f = (k + 1) // 2 if paired else k
    positions, scales = rng.integers(-period, 2 * period, 70), rng.uniform(1, 2, f[-1] + 1)
    plan = GridPlan([TrigPlan(period, modes, paired, shift, folded, positions, scales, quarters)])
    order = np.column_stack([np.arange(period), np.arange(period)[::-1]]).ravel()
    p = order[positions % period] if folded else positions
    gains = np.where(k, np.sqrt(2) * (-1j) ** (paired & (k % 2 == 0)), 1) * scales[f] * 1j**quarters
    turns = np.outer(4 * p + shift, f) % (4 * period) / (4 * period)
    matrix = (gains * np.exp(2j * np.pi * turns)).real
    for count in (1, 9):
        c, values = rng.normal(size=(count, modes)), rng.normal(size=(count, 70))
        assert_allclose(plan.synthesize(c), c @ matrix.T, atol=1e-12)
        assert_allclose(plan.adjoint(values), values @ matrix, atol=1e-12)


def peak_doubles(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", [*HARMONIC, hs.WaveletScale, periodised])
@pytest.mark.parametrize("oversampling", [1, 2])
@pytest.mark.parametrize(
    "shape", [(200003,), (2**18,), (2, 100003), (50021, 5), (20011, 9)], ids=str
)
def test_a_plan_and_its_work_take_under_ten_grids(kind, shape, oversampling):
    scale, c = kind(shape), np.ones(shape)
    grid = kernels.Transform(scale, oversampling).synthesize(c)

    def both():
        transform = kernels.Transform(scale, oversampling)
        transform.synthesize(c)
        transform.adjoint(grid)

    assert peak_doubles(both) < 10 * grid.size


@pytest.mark.parametrize(
    "shape", [(2**18,), (4, 2**16), (2**16, 4), (8, 2**15), (2**14, 16)], ids=str
)
def test_a_wavelet_transform_takes_under_ten_arrays(shape):
    x = np.random.default_rng(0).normal(size=shape)
    assert_close(kernels.wavelet_transform(x, 2), reference.wavelet_transform(x, 2))
    assert peak_doubles(lambda: kernels.wavelet_transform(x, 2)) < 10 * x.size
