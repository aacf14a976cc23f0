"""Odd shapes, strides, dtypes and extreme values: a clear error or a finite answer, and no more."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from strategies import REFUSALS, awkward, numbers, point_models, positives, scales, seeded, shapes

import hscale as hs
from hscale import kernels, reference


def assert_finite_or_refused(*calls):
    for call in calls:
        with suppress(*REFUSALS):
            result = call()
            for part in result if isinstance(result, tuple) else [result]:
                assert np.isfinite(part).all()


@seeded
@given(scales, st.integers(1, 3), st.data())
def test_transforms_take_any_layout(scale, oversampling, data):
    transform = kernels.Transform(scale, oversampling)
    c, values = data.draw(awkward(scale.shape)), data.draw(awkward(transform.grid_shape))
    assert_array_equal(
        transform.adjoint(values), transform.adjoint(np.array(values, float, order="C"))
    )
    expected = reference.Transform(scale, oversampling).synthesize(c.astype(float))
    assert_allclose(transform.synthesize(c), expected, atol=1e-10)


@seeded
@given(st.lists(st.sampled_from([8, 16, 32]), min_size=1, max_size=3), st.data())
def test_wavelet_transforms_invert_in_any_layout(shape, data):
    options = data.draw(st.integers(2, 4)), data.draw(st.booleans()), len(shape)
    values = data.draw(awkward(tuple(shape)))
    back = kernels.inverse_wavelet_transform(kernels.wavelet_transform(values, *options), *options)
    assert_allclose(back, values.astype(float), atol=1e-13)


@seeded
@given(scales, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=8), st.data())
def test_nothing_is_written_outside_out(scale, shape, data):
    transform, partition = kernels.Transform(scale), kernels.LogPartition(hs.DensityModel(scale, 2))
    source = data.draw(st.sampled_from([shape, scale.shape, transform.grid_shape]).flatmap(awkward))
    stack = source.shape[: -scale.d]
    shape = data.draw(st.sampled_from([shape, stack + scale.shape, stack + transform.grid_shape]))
    block = np.full(np.prod(shape, dtype=int) + 32, -7.0)
    out = block[16:-16].reshape(shape)
    assert_finite_or_refused(
        lambda: transform.synthesize(source, out),
        lambda: transform.adjoint(source, out),
        lambda: partition.value_and_gradient(source, out),
        lambda: partition.hessian_product(np.zeros(scale.shape), source, out),
        lambda: kernels.wavelet_transform(source, 2, out=out),
        lambda: kernels.statistic(scale, source, out),
    )
    assert_array_equal(np.r_[block[:16], block[-16:]], -7)


@seeded
@given(scales, point_models, st.data())
def test_extreme_coefficients_and_points_give_no_silent_nan(scale, kind, data):
    c = data.draw(awkward(scale.shape, extreme=True, stacks=[(), (), (3,)]))
    x = data.draw(awkward((scale.d,), data.draw(st.booleans()), [(0,), (1,), (40,)]))
    model, noise, zero = kind(scale, 2), hs.WhiteNoiseModel(scale), np.zeros(scale.shape)
    partition, s = kernels.LogPartition(model), data.draw(numbers)
    assert_finite_or_refused(
        lambda: partition.value_and_gradient(c),
        lambda: partition.hessian_product(c, zero + 1),
        lambda: partition.hessian_product(zero, c),
        lambda: kernels.evaluate(scale, c, x, (1,) * scale.d),
        lambda: kernels.statistic(scale, x),
        lambda: scale.norm(c, s),
        lambda: model.log_partition_and_mean(c),
        lambda: model.kl(c, zero),
        lambda: model.kl(zero, c),
        lambda: model.simulate_statistic(c, 10, rng=0).sums,
        lambda: noise.log_partition(c),
        lambda: noise.statistic(c, 1e10).sums,
    )


@pytest.mark.filterwarnings("ignore:.* trajectories diverged")  # as they should, after four steps
@seeded
@given(scales, point_models, positives, positives, positives, st.data())
def test_extreme_priors_give_no_silent_nan(scale, kind, alpha, amplitude, length, data):
    model, prior = kind(scale, 2), hs.GaussianPrior(scale, alpha, amplitude, length)
    assert np.isfinite(prior.sd).all()
    statistic = model.statistic(data.draw(awkward((scale.d,), stacks=[(1,), (30,)])))
    options = {"threads": 1, "rng": 0, "steps": 2, "warmup": 4, "progress": False}
    assert_finite_or_refused(
        lambda: hs.laplace(model, prior, statistic).log_evidence,
        lambda: hs.sample(model, prior, statistic, 4, 2, **options).coefficients,
    )


@seeded
@given(shapes, numbers, numbers, st.data())
def test_a_chain_stays_finite_whatever_its_callback_returns(shape, value, slope, data):
    sd, covariance = (data.draw(awkward(shape, data.draw(st.booleans()), [()])) for _ in range(2))

    def steps():
        answers = [(value, np.full(shape, slope))] * 2 + [(0.0, np.zeros(shape))]
        chain = kernels.Chain(
            lambda c: answers.pop() if answers else (0, c), sd, None, covariance, 0
        )
        return tuple(part for _ in range(3) for part in chain.step(1, 0.5))

    assert_finite_or_refused(steps)


@pytest.mark.filterwarnings("ignore:the chain accepts few")  # these gradients are wrong
@settings(seeded, max_examples=15)
@given(shapes, numbers, numbers, st.data())
def test_a_tuned_chain_stays_finite_too(shape, value, slope, data):
    sd = data.draw(awkward(shape, data.draw(st.booleans()), [()]))

    def steps():
        answers = [(value, np.full(shape, slope)), (0.0, np.zeros(shape))] * 5
        chain = kernels.Chain(lambda c: answers.pop() if answers else (0, 0 * c), sd, rng=0)
        return chain.step()

    assert_finite_or_refused(steps)
