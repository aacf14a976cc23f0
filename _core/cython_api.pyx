"""hscale's kernels for compiled callers. They are declared and described in cython_api.pxd."""

# A handle is an owned reference to an object. hscale.kernels builds and validates its contents.

import numpy as np

from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.math cimport M_PI
from libc.stdio cimport snprintf
from libc.string cimport memcpy

from hscale._core cimport kernels as core
from hscale._core.arrays cimport all_finite
from hscale._core.callbacks cimport CallbackChain, compiled
from hscale._core.integrals cimport IntegralPlan
from hscale._core.memory cimport Memory
from hscale._core.plans cimport GridPlan, WaveletFilters
from hscale._core.structs cimport PAD

from hscale import kernels, scales
from hscale._core.callbacks import CallbackError, NotFiniteError
from hscale.scales import daubechies

cdef extern from *:
    """
    static _Thread_local int latest_status;
    static _Thread_local char latest_message[400];
    """
    int latest_status
    char latest_message[400]

VERSION = built_for_version_1_of_the_interface = 1


cdef class PlanObject(Memory):
    cdef IntegralPlan integral
    cdef int d
    cdef Py_ssize_t work
    cdef Py_ssize_t counts[3]
    cdef double* nodes[3]
    cdef double* weights[3]


cdef class WaveletObject:
    cdef WaveletFilters filters
    cdef int d
    cdef Py_ssize_t shape[3]


cdef const char* status_message(Status status) noexcept nogil:
    if status == OK:
        return "no error"
    if <int>status == latest_status:
        return latest_message
    if status == BAD_ARGUMENT:
        return "a pointer is NULL, or a size or option is out of range"
    if status == NO_MEMORY:
        return "out of memory"
    if status == NOT_FINITE:
        return "an input is NaN or infinite, or a result overflows"
    if status == CALLBACK_FAILED:
        return "the log-likelihood reported an error"
    return "an unexpected error or an interrupt"


cdef Status fail(Status status, const char* subject, const char* fault) noexcept nogil:
    global latest_status
    latest_status = status
    snprintf(latest_message, sizeof(latest_message), "%s%s", subject, fault)
    return status


cdef bint missing(const void* pointer, const char* name) noexcept nogil:
    return pointer == NULL and fail(BAD_ARGUMENT, name, " must not be NULL")


cdef bint unless(bint holds, const char* message) noexcept nogil:
    return not holds and fail(BAD_ARGUMENT, message, "")


cdef bint bad_shape(int d, const Py_ssize_t* shape) noexcept nogil:
    return unless(1 <= d <= 3, "d must be 1, 2 or 3") or missing(shape, "shape")


cdef Status status_of(error) noexcept:
    cdef Status status = FAILED
    if isinstance(error, MemoryError):
        status = NO_MEMORY
    elif isinstance(error, CallbackError):
        status = CALLBACK_FAILED
    elif isinstance(error, NotFiniteError):
        status = NOT_FINITE
    elif isinstance(error, (TypeError, ValueError)):
        status = BAD_ARGUMENT
    message = (str(error) or type(error).__name__).encode("ascii", "replace")
    return fail(status, message, "")


cdef void* retain(owner) noexcept:
    Py_INCREF(owner)
    return <void*>owner


cdef void release(void* handle) noexcept with gil:
    if handle != NULL:
        Py_DECREF(<object>handle)


cdef object borrowed(const double* data, Py_ssize_t size):
    return None if data == NULL else np.asarray(<double[:size]><double*>data)


cdef PlanObject new_plan(Basis basis, int d, const Py_ssize_t* shape, moments, oversampling):
    cdef PlanObject plan = PlanObject()
    sizes = [shape[a] for a in range(d)]
    if basis == COSINE or basis == FOURIER:
        scale = (scales.CosineScale if basis == COSINE else scales.FourierScale)(sizes)
    else:
        scale = scales.WaveletScale(sizes, moments, basis == PERIODIC_WAVELET)
    transform = kernels.Transform(scale, oversampling)
    cdef GridPlan grid = transform._grid
    plan.integral, plan.d = IntegralPlan(grid, [np.log(w) for w in transform.weights]), d
    for count in (1, PAD):  # alone, and in lanes
        plan.work = max(plan.work, plan.integral.rows_work(count), grid.prepare(count))
    for a in range(d):
        plan.counts[a] = len(transform.nodes[a])
        plan.nodes[a] = <double*>plan.copy(transform.nodes[a], float)
        plan.weights[a] = <double*>plan.copy(transform.weights[a], float)
    return plan


cdef Status plan_create(
    Basis basis, int d, const Py_ssize_t* shape, int moments, int oversampling, Plan** plan
) noexcept nogil:
    if missing(plan, "plan"):
        return BAD_ARGUMENT
    plan[0] = NULL
    if bad_shape(d, shape) or unless(
        0 <= <int>basis <= <int>PERIODIC_WAVELET,
        "basis must be COSINE, FOURIER, WAVELET or PERIODIC_WAVELET",
    ):
        return BAD_ARGUMENT
    cdef Status status = OK
    with gil:
        try:
            plan[0] = <Plan*>retain(new_plan(basis, d, shape, moments, oversampling))
        except BaseException as error:
            status = status_of(error)
    return status


cdef void plan_destroy(Plan* plan) noexcept nogil:
    release(plan)


cdef Py_ssize_t plan_size(const Plan* plan) noexcept nogil:
    return -1 if plan == NULL else (<PlanObject>plan).integral.size


cdef Py_ssize_t plan_nodes(const Plan* plan) noexcept nogil:
    return -1 if plan == NULL else (<PlanObject>plan).integral.grid.node_count


cdef Py_ssize_t plan_axis_nodes(const Plan* plan, int axis) noexcept nogil:
    if plan == NULL or not 0 <= axis < (<PlanObject>plan).d:
        return -1
    return (<PlanObject>plan).counts[axis]


cdef Py_ssize_t plan_work(const Plan* plan) noexcept nogil:
    if plan == NULL:
        return -1
    return (<PlanObject>plan).work


cdef Status plan_rule(const Plan* plan, int axis, double* nodes, double* weights) noexcept nogil:
    cdef Py_ssize_t count = plan_axis_nodes(plan, axis)
    if (
        missing(plan, "plan") or unless(count >= 0, "axis must be from 0 to d - 1")
        or missing(nodes, "nodes") or missing(weights, "weights")
    ):
        return BAD_ARGUMENT
    memcpy(nodes, (<PlanObject>plan).nodes[axis], count * sizeof(double))
    memcpy(weights, (<PlanObject>plan).weights[axis], count * sizeof(double))
    return OK


cdef inline bint unusable(
    const Plan* plan, Py_ssize_t count, const double* c, const double* values, double* work
) noexcept nogil:
    return (
        missing(plan, "plan") or unless(count >= 0, "count must not be negative")
        or missing(c, "c") or missing(values, "values") or missing(work, "work")
    )


cdef Status synthesize(
    const Plan* plan, Py_ssize_t count, const double* c, double* values, double* work
) noexcept nogil:
    if unusable(plan, count, c, values, work):
        return BAD_ARGUMENT
    (<PlanObject>plan).integral.grid.apply_rows(False, count, c, values, work)
    return OK


cdef Status adjoint(
    const Plan* plan, Py_ssize_t count, const double* values, double* c, double* work
) noexcept nogil:
    if unusable(plan, count, c, values, work):
        return BAD_ARGUMENT
    (<PlanObject>plan).integral.grid.apply_rows(True, count, values, c, work)
    return OK


cdef Status log_partition(
    const Plan* plan, Model model, Py_ssize_t count, const double* c, double* values,
    double* gradient, double* work,
) noexcept nogil:
    if unusable(plan, count, c, values, work) or unless(
        model == DENSITY or model == POISSON, "model must be DENSITY or POISSON"
    ):
        return BAD_ARGUMENT
    if core.partition_rows(
        (<PlanObject>plan).integral, model == DENSITY, count, c, values, gradient, work
    ):
        return OK
    if all_finite(c, count * plan_size(plan)):
        return fail(NOT_FINITE, "c", " is too large: the log-partition function overflows")
    return fail(NOT_FINITE, "c", " must be finite")


cdef WaveletObject new_wavelet(int d, const Py_ssize_t* shape, moments, periodic):
    cdef WaveletObject wavelet = WaveletObject()
    wavelet.filters, wavelet.d = daubechies.filters(daubechies.check_moments(moments), periodic), d
    for a in range(d):
        wavelet.filters.check_length(shape[a], "shape")
        wavelet.shape[a] = shape[a]
    return wavelet


cdef Status wavelet_create(
    int d, const Py_ssize_t* shape, int moments, bint periodic, Wavelet** wavelet
) noexcept nogil:
    if missing(wavelet, "wavelet"):
        return BAD_ARGUMENT
    wavelet[0] = NULL
    if bad_shape(d, shape):
        return BAD_ARGUMENT
    cdef Status status = OK
    with gil:
        try:
            wavelet[0] = <Wavelet*>retain(new_wavelet(d, shape, moments, periodic))
        except BaseException as error:
            status = status_of(error)
    return status


cdef void wavelet_destroy(Wavelet* wavelet) noexcept nogil:
    release(wavelet)


cdef Py_ssize_t wavelet_work(const Wavelet* wavelet) noexcept nogil:
    if wavelet == NULL:
        return -1
    # Any batch needs as much as one that fills the lanes.
    return core.wavelet_work(PAD, (<WaveletObject>wavelet).d, (<WaveletObject>wavelet).shape)


cdef Status wavelet_transform(
    const Wavelet* wavelet, bint inverse, Py_ssize_t count, const double* source, double* target,
    double* work,
) noexcept nogil:
    if (
        missing(wavelet, "wavelet") or unless(count >= 0, "count must not be negative")
        or missing(source, "source") or missing(target, "target") or missing(work, "work")
    ):
        return BAD_ARGUMENT
    core.wavelet_rows(
        &(<WaveletObject>wavelet).filters.filters, inverse, count, (<WaveletObject>wavelet).d,
        (<WaveletObject>wavelet).shape, source, target, work,
    )
    return OK


cdef Status open_chain(
    Py_ssize_t size, LogLikelihood log_likelihood, void* context, const double* sd,
    const double* start, const double* centre, const double* covariance, bint dense,
    unsigned long long seed, Chain** handle,
) noexcept nogil:
    if missing(handle, "chain"):
        return BAD_ARGUMENT
    handle[0] = NULL
    if (
        unless(size >= 1, "size must be at least 1")
        or missing(<void*>log_likelihood, "log_likelihood") or missing(sd, "sd")
        or dense and missing(covariance, "a dense covariance")
    ):
        return BAD_ARGUMENT
    cdef Status status = OK
    with gil:
        try:
            spread = borrowed(covariance, size * size if dense else size)
            chain = kernels.Chain(
                compiled(log_likelihood, context, size), borrowed(sd, size), borrowed(centre, size),
                spread.reshape(size, size) if dense else spread, seed, start=borrowed(start, size),
            )
            chain._tuned()
            handle[0] = <Chain*>retain(chain._started().state)
        except BaseException as error:
            status = status_of(error)
    return status


cdef Status chain_find(
    Py_ssize_t size, LogLikelihood log_likelihood, void* context, const double* sd,
    const double* start, unsigned long long seed, Chain** chain,
) noexcept nogil:
    return open_chain(size, log_likelihood, context, sd, start, NULL, NULL, False, seed, chain)


cdef Status chain_create(
    Py_ssize_t size, LogLikelihood log_likelihood, void* context, const double* sd,
    const double* centre, const double* covariance, bint dense, unsigned long long seed,
    Chain** chain,
) noexcept nogil:
    return open_chain(
        size, log_likelihood, context, sd, NULL, centre, covariance, dense, seed, chain
    )


cdef void chain_destroy(Chain* chain) noexcept nogil:
    release(chain)


cdef Status advance(
    Chain* chain, Py_ssize_t steps, double angle, double* position, double* log_posterior,
    double* acceptance,
) noexcept nogil:
    if missing(chain, "chain") or missing(position, "position"):
        return BAD_ARGUMENT
    cdef double probability = (<CallbackChain>chain).step(steps, angle, position)
    if log_posterior != NULL:
        log_posterior[0] = -(<CallbackChain>chain).chain.current.energy[0]
    if acceptance != NULL:
        acceptance[0] = probability
    if (<CallbackChain>chain).failed:
        return fail(CALLBACK_FAILED, "log_likelihood", " reported an error")
    return OK


cdef Status chain_draw(
    Chain* chain, double* position, double* log_posterior, double* acceptance
) noexcept nogil:
    return advance(chain, 0, 0, position, log_posterior, acceptance)


cdef Status chain_step(
    Chain* chain, Py_ssize_t steps, double angle, double* position, double* log_posterior,
    double* acceptance,
) noexcept nogil:
    if unless(steps >= 1, "steps must be at least 1") or unless(
        0 < angle < M_PI, "angle must lie strictly between 0 and pi"
    ):
        return BAD_ARGUMENT
    return advance(chain, steps, angle, position, log_posterior, acceptance)
