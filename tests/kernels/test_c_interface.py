"""The functions of cython_api.pxd, called through the pointers that Cython's cimport uses."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_ssize_t, c_void_p, py_object
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hscale as hs
from hscale import cython_api, kernels, reference

OK, BAD_ARGUMENT, NO_MEMORY, NOT_FINITE, CALLBACK_FAILED, FAILED = range(6)
COSINE, FOURIER, WAVELET, PERIODIC_WAVELET = range(4)
MODELS = [hs.DensityModel, hs.PoissonModel]
TYPES = {
    "void": None,
    "int": c_int,
    "double": c_double,
    "Py_ssize_t": c_ssize_t,
    "unsigned PY_LONG_LONG": ctypes.c_ulonglong,
    "char const *": c_char_p,
}
LogLikelihood = ctypes.CFUNCTYPE(c_int, c_void_p, *[POINTER(c_double)] * 3)
_name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(name, *arguments):
    """A C function, without the GIL. Its capsule's name is its signature."""
    capsule = cython_api.__pyx_capi__[name]
    result, parameters = _name(capsule).decode().removesuffix(")").split("(")
    types = [
        c_int if text.startswith("enum") else TYPES.get(text.strip(), c_void_p)
        for text in [result, *parameters.split(", ")]
    ]
    function = ctypes.CFUNCTYPE(*types)(_address(capsule, _name(capsule)))
    return function(*[a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments])


def sizes(*shape):
    return np.array(shape, np.intp)


@contextmanager
def created(kind, *arguments):
    handle = c_void_p()
    assert call(f"{kind}_create", *arguments, byref(handle)) == OK
    try:
        yield handle
    finally:
        call(f"{kind}_destroy", handle)


@contextmanager
def workspace(size):
    """Dirty work of exactly the size asked for, whose surroundings have to stay as they are."""
    block = np.full(size + 128, np.nan)
    block[:64] = block[-64:] = -7
    yield block[64:-64]
    assert_array_equal(np.r_[block[:64], block[-64:]], -7)


@pytest.fixture(params=[(12,), (5, 8), (3, 4, 2)], ids=str)
def shape(request):
    return request.param


@pytest.fixture(params=[COSINE, FOURIER, WAVELET, PERIODIC_WAVELET])
def planned(request, shape):
    """A plan, and its scale."""
    basis = request.param
    if basis in (COSINE, FOURIER):
        scale = [hs.CosineScale, hs.FourierScale][basis](shape)
    else:
        scale = hs.WaveletScale(shape, 2, basis == PERIODIC_WAVELET)
    with created("plan", basis, len(shape), sizes(*shape), 2, 3) as plan:
        yield plan, scale


def test_rules_and_transforms(planned, rng):
    plan, scale = planned
    expected, transform = reference.Transform(scale, 3), kernels.Transform(scale, 3)
    assert call("plan_size", plan) == scale.size
    assert call("plan_nodes", plan) == np.prod(transform.grid_shape)
    for axis in range(scale.d):
        nodes, weights = np.empty((2, call("plan_axis_nodes", plan, axis)))
        assert call("plan_rule", plan, axis, nodes, weights) == OK
        assert_array_equal([nodes, weights], [transform.nodes[axis], transform.weights[axis]])
    c, values = rng.normal(size=(3, *scale.shape)), np.empty((3, *transform.grid_shape))
    with workspace(call("plan_work", plan)) as work:
        assert call("synthesize", plan, 3, c, values, work) == OK
        assert_allclose(values, expected.synthesize(c), atol=1e-10)
        assert call("adjoint", plan, 3, values, c, work) == OK
        assert_allclose(c, expected.adjoint(values), rtol=1e-10)


@pytest.mark.parametrize("model", [0, 1], ids=["density", "Poisson"])
def test_log_partition(planned, model, rng):
    plan, scale = planned
    expected = reference.LogPartition(MODELS[model](scale, 3))
    for count in (1, 11):  # alone, and in vector lanes with some left over
        c = rng.normal(0, 0.1, (count, *scale.shape))
        (values, alone), gradient = np.empty((2, count)), np.empty_like(c)
        with workspace(call("plan_work", plan)) as work:
            assert call("log_partition", plan, model, count, c, values, gradient, work) == OK
            assert call("log_partition", plan, model, count, c, alone, None, work) == OK
        wanted, slopes = zip(*map(expected.value_and_gradient, c), strict=True)
        assert_allclose([values, alone], [wanted, wanted], atol=1e-12)
        assert_allclose(gradient, slopes, atol=1e-12)


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("shape", [(64,), (16, 32), (16, 16, 16)], ids=str)
@pytest.mark.parametrize(("moments", "count"), [(2, 1), (4, 11)])
def test_wavelet_transform(shape, moments, periodic, count, rng):
    values = rng.normal(size=(count, *shape))
    c, back = np.empty((2, *values.shape))
    with (
        created("wavelet", len(shape), sizes(*shape), moments, periodic) as wavelet,
        workspace(call("wavelet_work", wavelet)) as work,
    ):
        assert call("wavelet_transform", wavelet, False, count, values, c, work) == OK
        assert call("wavelet_transform", wavelet, True, count, c, back, work) == OK
    expected = reference.wavelet_transform(values, moments, periodic, len(shape))
    assert_allclose(c, expected, atol=1e-12)
    assert_allclose(back, values, atol=1e-12)


def likelihood(value=0.0, failures=()):
    """A constant log-likelihood of one coefficient, which fails while `failures` has entries."""

    def callback(context, c, result, gradient):
        result[0], gradient[0] = value, 0
        return len(failures)

    return LogLikelihood(callback)


ONE = np.ones(1)
REFUSED = [
    ("plan", (4, 1, sizes(8), 2, 2), BAD_ARGUMENT, "basis must"),
    ("plan", (-1, 1, sizes(8), 2, 2), BAD_ARGUMENT, "basis must"),
    ("plan", (COSINE, 0, sizes(8), 2, 2), BAD_ARGUMENT, "d must"),
    ("plan", (COSINE, 4, sizes(2, 2, 2, 2), 2, 2), BAD_ARGUMENT, "d must"),
    ("plan", (COSINE, 1, None, 2, 2), BAD_ARGUMENT, "shape must not be NULL"),
    ("plan", (COSINE, 2, sizes(8, 0), 2, 2), BAD_ARGUMENT, "shape must"),
    ("plan", (COSINE, 1, sizes(8), 2, 0), BAD_ARGUMENT, "oversampling must"),
    ("plan", (WAVELET, 1, sizes(8), 99, 2), BAD_ARGUMENT, "moments must"),
    (
        "plan",
        (COSINE, 3, sizes(2**20, 2**20, 2**20), 2, 2),
        NO_MEMORY,
        "working on a scale of shape",
    ),
    ("wavelet", (0, sizes(16), 2, False), BAD_ARGUMENT, "d must"),
    ("wavelet", (1, None, 2, False), BAD_ARGUMENT, "shape must"),
    ("wavelet", (1, sizes(24), 2, False), BAD_ARGUMENT, "shape must"),
    ("wavelet", (2, sizes(16, -16), 2, True), BAD_ARGUMENT, "shape must"),
    ("wavelet", (1, sizes(16), 0, False), BAD_ARGUMENT, "moments must"),
    ("chain", (0, likelihood(), None, ONE, None, None, False, 0), BAD_ARGUMENT, "size must"),
    ("chain", (1, None, None, ONE, None, None, False, 0), BAD_ARGUMENT, "log_likelihood must"),
    ("chain", (1, likelihood(), None, -ONE, None, None, False, 0), BAD_ARGUMENT, "sd must"),
    ("chain", (1, likelihood(), None, ONE, None, -ONE, False, 0), BAD_ARGUMENT, "covariance must"),
    ("chain", (1, likelihood(), None, ONE, None, None, True, 0), BAD_ARGUMENT, "a dense covar"),
    ("chain", (1, likelihood(np.nan), None, ONE, None, None, False, 0), NOT_FINITE, "log_like"),
    ("chain", (1, likelihood(0, [1]), None, ONE, None, None, False, 0), CALLBACK_FAILED, "log_l"),
]


@pytest.mark.parametrize(("kind", "arguments", "status", "message"), REFUSED)
def test_a_refused_handle_is_null(kind, arguments, status, message):
    handle = c_void_p(1)
    assert call(f"{kind}_create", *arguments, byref(handle)) == status
    assert call("status_message", status).decode().startswith(message)
    assert handle.value is None
    call(f"{kind}_destroy", handle)
    assert call(f"{kind}_create", *arguments, None) == BAD_ARGUMENT
    assert call("status_message", BAD_ARGUMENT).decode() == f"{kind} must not be NULL"


def parameter(function, index):
    """Its name in the header."""
    header = Path(hs.get_include(), "hscale.h").read_text()
    return (
        re.search(rf"hscale_{function}\)\((.*?)\);", header, re.S)[1].split(",")[index].split()[-1]
    )


def test_each_bad_argument_of_a_kernel_is_refused():
    with (
        created("plan", COSINE, 1, sizes(4), 0, 2) as plan,
        created("wavelet", 1, sizes(16), 2, False) as wavelet,
    ):
        a, b = np.zeros((2, max(16, call("plan_nodes", plan))))
        work = np.empty(max(call("plan_work", plan), call("wavelet_work", wavelet)))
        for name, good, faults in [
            ("plan_rule", [plan, 0, a, b], [(1, 1), (1, -1)]),
            ("synthesize", [plan, 1, a, b, work], [(1, -1)]),
            ("adjoint", [plan, 1, a, b, work], [(1, -1)]),
            ("log_partition", [plan, 0, 1, a, b, None, work], [(1, 2), (2, -1)]),
            ("wavelet_transform", [wavelet, 0, 1, a, b, work], [(2, -1)]),
        ]:
            assert call(name, *good) == OK
            nulls = [(i, None) for i, x in enumerate(good) if not isinstance(x, int | None)]
            for i, value in nulls + faults:
                assert call(name, *good[:i], value, *good[i + 1 :]) == BAD_ARGUMENT, (name, i)
                assert call("status_message", BAD_ARGUMENT).decode().split()[0] == parameter(
                    name, i
                )
        assert call("plan_axis_nodes", plan, 1) == call("plan_axis_nodes", None, 0) == -1
    for name in ("plan_size", "plan_nodes", "plan_work", "wavelet_work"):
        assert call(name, None) == -1


@pytest.mark.parametrize("count", [1, 11])
@pytest.mark.parametrize(
    ("model", "value"),
    [(0, np.nan), (0, np.inf), (0, -np.inf), (1, np.nan), (1, -np.inf), (1, 800)],
)
def test_a_log_partition_that_is_not_finite_says_so(model, value, count):
    c, values = np.zeros((count, 4)), np.empty(count)
    c[-1, 0] = value
    with created("plan", COSINE, 1, sizes(4), 0, 2) as plan:
        work = np.empty(call("plan_work", plan))
        for gradient in (None, np.empty_like(c)):
            status = call("log_partition", plan, model, count, c, values, gradient, work)
            assert status == NOT_FINITE
            assert call("status_message", status).startswith(b"c is" if value == 800 else b"c must")


def test_a_chain_stays_put_when_its_callback_fails():
    failures, (before, after) = [], np.empty((2, 1))
    callback = likelihood(0, failures)
    with created("chain", 1, callback, None, ONE, None, None, False, 0) as chain:
        for steps, angle in [(0, 0.5), (1, 0), (1, np.pi), (1, np.nan)]:
            assert call("chain_step", chain, steps, angle, before, None, None) == BAD_ARGUMENT
        assert call("chain_step", chain, 1, 0.5, before, None, None) == OK
        failures.append(1)
        assert call("chain_step", chain, 10**15, 0.5, after, None, None) == CALLBACK_FAILED
        assert after == before != 0
        failures.clear()
        assert call("chain_step", chain, 1, 0.5, after, None, None) == OK
        assert after != before


def test_each_status_has_its_own_message():
    assert len({call("status_message", status) for status in range(FAILED + 1)}) == FAILED + 1


def test_a_message_belongs_to_its_thread():
    assert call("synthesize", None, 1, ONE, ONE, ONE) == BAD_ARGUMENT
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(call, "chain_draw", None, ONE, None, None).result() == BAD_ARGUMENT
    assert call("status_message", BAD_ARGUMENT) == b"plan must not be NULL"


def test_a_chain_finds_a_mode_far_from_its_start():
    @LogLikelihood
    def gamma(context, c, value, gradient):
        value[0] = 900 * np.log(c[0]) - 30 * c[0] if c[0] > 0 else -np.inf
        gradient[0] = 900 / c[0] - 30
        return 0

    chain, draws, rate = c_void_p(), np.empty((2000, 1)), np.empty(1)
    assert call("chain_find", 1, gamma, None, np.array([1e4]), ONE, 0, byref(chain)) == OK
    for draw in draws:
        assert call("chain_draw", chain, draw, None, rate) == OK
    call("chain_destroy", chain)
    assert_allclose([draws.mean(), draws.std()], [901 / 30, 901**0.5 / 30], atol=0.1)
