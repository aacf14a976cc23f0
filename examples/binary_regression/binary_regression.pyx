"""Binomial counts in equal cells of [0, 1], whose log odds are a cosine series."""

import numpy as np

from libc.math cimport exp, fabs, log1p

from hscale cimport cython_api as hs


cdef struct Data:
    hs.Plan* plan
    double trials
    const double* successes
    double* theta
    double* work


cdef int log_likelihood(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil:
    cdef Data* data = <Data*>context
    cdef Py_ssize_t j
    cdef double t
    if hs.synthesize(data.plan, 1, c, data.theta, data.work) != hs.OK:
        return 1
    value[0] = 0
    for j in range(hs.plan_nodes(data.plan)):
        t = data.theta[j]
        value[0] += data.successes[j] * t - data.trials * (max(t, 0) + log1p(exp(-fabs(t))))
        data.theta[j] = data.successes[j] - data.trials / (1 + exp(-t))
    return hs.adjoint(data.plan, 1, data.theta, gradient, data.work) != hs.OK


cdef int check(hs.Status status) except -1 nogil:
    if status != hs.OK:
        with gil:
            raise RuntimeError(hs.status_message(status).decode())
    return 0


def sample(const double[::1] successes, double trials, const double[::1] sd, draws, seed=0):
    """Draws of the coefficients, whose prior standard deviations are `sd`."""
    cdef Py_ssize_t i, size = len(sd), cells = len(successes)
    if not size or cells % size:
        raise ValueError("successes must have a whole number of cells for each coefficient")
    cdef double[::1] work, theta = np.empty(cells)
    cdef double[:, ::1] out = np.empty((draws, size))
    cdef Data data = Data(NULL, trials, &successes[0], &theta[0], NULL)
    cdef hs.Chain* chain = NULL
    try:
        check(hs.plan_create(hs.COSINE, 1, &size, 0, cells // size, &data.plan))
        work = np.empty(hs.plan_work(data.plan))
        data.work = &work[0]
        check(hs.chain_find(size, log_likelihood, &data, &sd[0], NULL, seed, &chain))
        with nogil:
            for i in range(out.shape[0]):
                check(hs.chain_draw(chain, &out[i, 0], NULL, NULL))
    finally:
        hs.chain_destroy(chain)
        hs.plan_destroy(data.plan)
    return np.asarray(out)
