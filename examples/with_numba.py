"""hscale's kernels from Numba, without the GIL: the posterior of a density on cosines."""

from ctypes import CFUNCTYPE, c_char_p, c_int, c_ssize_t, c_uint64, c_void_p

import numba
import numpy as np
from numba import types
from numba.extending import get_cython_function_address

import hscale as hs
from hscale import cython_api

assert cython_api.VERSION == 1, "the signatures below are those of version 1"
OK = COSINE = DENSITY = 0


def bind(name, result, *parameters):
    """A function of hscale.h. Handles are addresses, and so are held as integers."""
    return CFUNCTYPE(result, *parameters)(get_cython_function_address("hscale.cython_api", name))


handle, size_t, array = c_ssize_t, c_ssize_t, c_void_p
status_message = bind("status_message", c_char_p, c_int)
plan_create = bind("plan_create", c_int, c_int, c_int, array, c_int, c_int, array)
plan_work, plan_destroy = bind("plan_work", size_t, handle), bind("plan_destroy", None, handle)
synthesize = bind("synthesize", c_int, handle, size_t, array, array, array)
adjoint = bind("adjoint", c_int, handle, size_t, array, array, array)
log_partition = bind("log_partition", c_int, handle, c_int, size_t, array, array, array, array)
chain_find = bind("chain_find", c_int, size_t, handle, array, array, array, c_uint64, array)
chain_draw = bind("chain_draw", c_int, handle, array, array, array)
chain_destroy = bind("chain_destroy", None, handle)

doubles = types.CPointer(types.float64)


@numba.cfunc(types.intc(doubles, doubles, doubles, doubles))
def log_likelihood(context, c, value, gradient):
    """sums · c − n M(c). The context holds the plan and the size, then the sums, then the work."""
    plan, size = numba.carray(context, 2).view(np.intp)
    c, value, gradient = numba.carray(c, size), numba.carray(value, 1), numba.carray(gradient, size)
    data = numba.carray(context, 3 + size)
    sums, n, work = data[2:-1], data[2], data[-1:].ctypes
    status = log_partition(plan, DENSITY, 1, c.ctypes, value.ctypes, gradient.ctypes, work)
    value[0] = (sums * c).sum() - n * value[0]
    gradient[:] = sums - n * gradient
    return status


@numba.njit(nogil=True)
def sample(callback, counts, sd, curves):
    """Fill `curves` with draws of θ in each of the 2 len(sd) cells, and return a status."""
    size, handles, c = len(sd), np.zeros(2, np.intp), np.empty(len(sd))
    shape = np.full(1, size, np.intp)
    status = plan_create(COSINE, 1, shape.ctypes, 0, 2, handles.ctypes)
    if status != OK:
        return status
    plan = handles[0]
    context = np.empty(2 + size + plan_work(plan))
    context[:2].view(np.intp)[:] = plan, size
    work = context[2 + size :]
    status = adjoint(plan, 1, counts.ctypes, context[2:].ctypes, work.ctypes)
    status = status or chain_find(
        size, callback, context.ctypes, sd.ctypes, 0, 0, handles[1:].ctypes
    )
    for curve in curves:
        status = status or chain_draw(handles[1], c.ctypes, 0, 0)
        status = status or synthesize(plan, 1, c.ctypes, curve.ctypes, work.ctypes)
    chain_destroy(handles[1])
    plan_destroy(plan)
    return status


if __name__ == "__main__":
    counts, sd = np.array([4.0, 2, 3, 0, 1, 0]), np.array([0.1, 0.5, 0.3])
    curves = np.empty((50_000, 6))
    if (status := sample(log_likelihood.address, counts, sd, curves)) != OK:
        raise RuntimeError(status_message(status).decode())

    # The same posterior in NumPy, as weighted draws from the prior.
    transform = hs.reference.Transform(hs.CosineScale(3))
    theta = transform.synthesize(np.random.default_rng(0).normal(0, sd, (10**6, 3)))
    weights = np.exp(theta @ counts - counts.sum() * np.log(np.exp(theta).mean(axis=1)))
    for power in (1, 2):
        sampled, weighted = (curves**power).mean(axis=0), np.average(theta**power, 0, weights)
        print(f"moment {power}: Numba {sampled.round(2)}, NumPy {weighted.round(2)}")
        np.testing.assert_allclose(sampled, weighted, atol=0.02)
