"""Each kernel against the reference. test_instruction_sets.py repeats it on other variants."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hscale as hs
from hscale import kernels, reference

SCALES = [
    *map(hs.CosineScale, [1, 2, 7, 30, 64, 640, (1, 1), (5, 3), (16, 12), (3, 5, 4), (9, 1, 7)]),
    *map(hs.FourierScale, [1, 2, 9, 32, 45, 128, (4, 7), (15, 16), (3, 4, 5)]),
    hs.WaveletScale(1),
    hs.WaveletScale(64),
    hs.WaveletScale(37, 3),
    hs.WaveletScale(128, 10, periodic=True),
    hs.WaveletScale((9, 32), 6),
    hs.WaveletScale((16, 5), 3, periodic=True),
    hs.WaveletScale((4, 8, 3), 2),
]
every_scale = pytest.mark.parametrize("scale", SCALES, ids=str)
both_models = pytest.mark.parametrize("kind", [hs.DensityModel, hs.PoissonModel])


def assert_close(actual, expected, tolerance=1e-13):
    """Relative to the largest entry, as the rounding error of a transform is."""
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1))


def series(scale, rng, *stack):
    return rng.normal(size=stack + scale.shape) / scale.size**0.5


@every_scale
@pytest.mark.parametrize("oversampling", [1, 2, 3])
def test_transform_matches_the_reference_and_its_adjoint(scale, oversampling, rng):
    ours, theirs = kernels.Transform(scale, oversampling), reference.Transform(scale, oversampling)
    assert_close(np.concatenate(ours.nodes), np.concatenate(theirs.nodes))
    assert_close(np.concatenate(ours.weights), np.concatenate(theirs.weights), 1e-12)
    for stack in [(), (3,), (3, 3)]:
        c, values = series(scale, rng, *stack), rng.normal(size=stack + ours.grid_shape)
        assert_close(ours.synthesize(c), theirs.synthesize(c))
        assert_close(ours.adjoint(values), theirs.adjoint(values))
        assert_close(np.vdot(ours.synthesize(c), values), np.vdot(c, ours.adjoint(values)), 1e-12)


@every_scale
@both_models
def test_log_partition_matches_the_reference_and_finite_differences(scale, kind, rng):
    model = kind(scale, oversampling=2)
    ours, theirs = kernels.LogPartition(model), reference.LogPartition(model)
    for c in (series(scale, rng, 9), series(scale, rng)):
        value, gradient = ours.value_and_gradient(c)
        assert_close(value, theirs.value(c), 1e-12)
        assert_close(gradient, theirs.value_and_gradient(c)[1], 1e-12)
        assert_array_equal(ours.value(c), value)
    v, h = series(scale, rng, 5), 1e-6
    assert_close(ours.hessian_product(c, v), theirs.hessian_product(c, v), 1e-12)
    above, below = ours.value_and_gradient(c + h * v), ours.value_and_gradient(c - h * v)
    assert_close((above[0] - below[0]) / (2 * h), np.tensordot(v, gradient, scale.d), 1e-7)
    assert_close((above[1] - below[1]) / (2 * h), ours.hessian_product(c, v), 1e-7)


@every_scale
@pytest.mark.parametrize("n", [1, 33, 3000])
def test_statistic_matches_the_reference(scale, n, rng):
    points = rng.random((n, scale.d))
    points[1:3] = np.array([[0], [1]])[: n - 1]
    error = kernels.statistic(scale, points) - reference.statistic(scale, points)
    assert np.abs(error).max() < 1e-6 * n**0.5


def test_statistic_on_a_grid_so_large_that_points_are_sorted(rng):
    scale, points = hs.CosineScale((150, 140)), rng.random((3000, 2))
    assert_allclose(kernels.statistic(scale, points), reference.statistic(scale, points), atol=1e-9)


@every_scale
@pytest.mark.parametrize(("count", "m"), [(40, 5), (1, 1500)], ids=["few points", "many points"])
def test_evaluation_matches_the_reference(scale, count, m, rng):
    c, x = series(scale, rng, count), rng.random((m, scale.d))
    x[:2] = [[0], [1]]
    moments = getattr(scale, "moments", 10)
    for order in range(1 + (moments >= 3) + (moments >= 6)):
        derivative = (order, min(order, 1), 0)[: scale.d]
        expected = reference.evaluate(scale, c, x, derivative)
        assert_close(kernels.evaluate(scale, c, x, derivative), expected, 1e-10)


@every_scale
def test_synthesis_operator_and_its_transpose(scale, rng):
    x, masses = rng.random((50, scale.d)), rng.normal(size=(50, 2))
    units = np.eye(scale.size).reshape(-1, *scale.shape)
    matrix, operator = reference.evaluate(scale, units, x).T, scale.synthesis(x)
    c = series(scale, rng).ravel()
    assert_close(operator @ c, matrix @ c, 1e-10)
    assert_close(operator.T @ masses, matrix.T @ masses, 1e-10)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("moments", range(2, 11))
def test_wavelet_transforms_match_the_reference(moments, periodic, rng):
    cases = [(32,), (4096,), (7, 1024), (32, 64), (3, 64, 32), (32, 32, 32)]
    for shape, d in zip(cases, [None, 1, 1, None, 2, 3], strict=True):
        x, options = rng.normal(size=shape), (moments, periodic, d)
        for name in ("wavelet_transform", "inverse_wavelet_transform"):
            assert_close(getattr(kernels, name)(x, *options), getattr(reference, name)(x, *options))


@pytest.mark.parametrize("shape", [(12,), (6, 5)])
def test_a_density_survives_exponents_that_overflow(shape, rng):
    model = hs.DensityModel(hs.CosineScale(shape), oversampling=2)
    c = series(model.scale, rng, 5)
    c.reshape(5, -1)[:, 0] = [0, 5000, -5000, 299, 720]
    c[0] *= 2000
    value, gradient = kernels.LogPartition(model).value_and_gradient(c)
    expected = reference.LogPartition(model).value_and_gradient(c)
    assert_allclose(value, expected[0], rtol=1e-13)
    assert_close(gradient, expected[1], 1e-10)


def test_an_intensity_that_overflows_is_an_error():
    partition = kernels.LogPartition(hs.PoissonModel(hs.CosineScale(2), oversampling=2))
    assert_allclose(partition.value([700, 0]), np.exp(700), rtol=1e-12)
    assert partition.value([-5000, 0]) == -1
    with pytest.raises(OverflowError, match="c is too large"):
        partition.value([720, 0])
    with pytest.raises(ValueError, match="c must be finite"):
        partition.value([0, np.nan])


def test_out_is_filled_and_returned(rng):
    scale = hs.WaveletScale((8, 8), 2)
    transform, c, x = kernels.Transform(scale), series(scale, rng), rng.random((4, 2))
    partition = kernels.LogPartition(hs.DensityModel(scale, 2))
    for call in [
        lambda out: transform.synthesize(c, out),
        lambda out: transform.adjoint(np.ones(transform.grid_shape), out),
        lambda out: partition.value_and_gradient(c, out)[1],
        lambda out: partition.hessian_product(c, c, out),
        lambda out: kernels.statistic(scale, x, out),
        lambda out: kernels.evaluate(scale, c, x, out=out),
        lambda out: kernels.wavelet_transform(c, 2, out=out),
        lambda out: kernels.inverse_wavelet_transform(c, 2, out=out),
    ]:
        expected = call(None)
        out = np.full(expected.shape, np.nan)
        assert call(out) is out
        assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("out", "error", "cause"),
    [
        (np.empty(7), ValueError, r"have shape \(8,\)"),
        (np.empty((1, 8)), ValueError, r"have shape \(8,\)"),
        (np.empty(8, np.float32), TypeError, "have dtype float64"),
        (np.empty(8, np.dtype(float).newbyteorder()), TypeError, "have dtype float64"),
        (np.empty(16)[::2], ValueError, "be C-contiguous"),
        (np.empty(65, np.uint8)[1:].view(float), ValueError, "be C-contiguous and aligned"),
        (np.frombuffer(bytes(64)), ValueError, "be writable"),
        ([0.0] * 8, TypeError, "be a plain NumPy array"),
    ],
)
def test_a_bad_out_is_refused(out, error, cause):
    with pytest.raises(error, match="out must " + cause):
        kernels.Transform(hs.CosineScale(4)).synthesize(np.ones(4), out)


def test_out_may_touch_the_input_but_not_overlap_it():
    block, transform = np.ones(12), kernels.Transform(hs.CosineScale(4))
    transform.synthesize(block[:4], block[4:])
    with pytest.raises(ValueError, match="out must not share memory"):
        transform.synthesize(block[:4], block[3:11])
    with pytest.raises(ValueError, match="out must not share memory"):
        kernels.wavelet_transform(block[:8], 2, out=block[:8])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.Transform(hs.CosineScale(4)).synthesize([1.0]), "c must have shape"),
        (lambda: kernels.Transform(hs.CosineScale(4), 0), "oversampling must be"),
        (lambda: kernels.LogPartition(hs.DensityModel(hs.CosineScale(4))), "oversampling"),
        (lambda: kernels.wavelet_transform(np.ones(24)), "values must have lengths that are"),
        (lambda: kernels.inverse_wavelet_transform(np.ones(8)), "c must .* at least 16"),
        (lambda: kernels.wavelet_transform(np.ones(16), d=2), "d must count"),
        (lambda: kernels.wavelet_transform(1.0), "d must count"),
        (lambda: kernels.wavelet_transform(np.ones(64), 11), "moments must be from 2 to 10"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_plans_pickle(rng):
    scale = hs.FourierScale(5)
    plans = kernels.Transform(scale, 3), kernels.LogPartition(hs.PoissonModel(scale, 3))
    copies, c = pickle.loads(pickle.dumps(plans)), series(scale, rng)
    assert_array_equal(copies[0].synthesize(c), plans[0].synthesize(c))
    assert copies[1].value(c) == plans[1].value(c)
