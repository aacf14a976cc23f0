"""What hscale.kernels and hscale.cython_api share, and the former's checked entry points."""

from libc.math cimport exp, expm1

from hscale._core.arrays cimport Stack, all_finite, readable, writable
from hscale._core.dispatch cimport loops
from hscale._core.memory cimport Scratch
from hscale._core.plans cimport GridPlan, WaveletFilters
from hscale._core.structs cimport FILTER_WORK, wavelet_lines

from hscale import checks


cdef bint partition_rows(
    IntegralPlan plan, bint normalised, Py_ssize_t count, const double* c, double* values,
    double* gradient, double* work,
) noexcept nogil:
    """M and, unless NULL, its gradient for each row of c. Returns whether all is finite."""
    cdef Py_ssize_t i, k, size = plan.size
    cdef double mass
    if not all_finite(c, count * size):
        return False
    plan.evaluate_rows(count, c, values, gradient, work)
    if not normalised:
        for i in range(count):
            mass, values[i] = exp(values[i]), expm1(values[i])
            if gradient != NULL:
                for k in range(i * size, (i + 1) * size):
                    gradient[k] *= mass
    return all_finite(values, count) and (gradient == NULL or all_finite(gradient, count * size))


cdef Py_ssize_t wavelet_work(Py_ssize_t count, int d, const Py_ssize_t* shape) noexcept nogil:
    cdef Py_ssize_t a, most = 0, before = count, after = 1
    for a in range(d):
        before *= shape[a]
    for a in range(d - 1, -1, -1):
        before //= shape[a]
        most = max(most, shape[a] * wavelet_lines(before, shape[a], after))
        after *= shape[a]
    return FILTER_WORK + most


cdef void wavelet_rows(
    const Filters* filters, bint inverse, Py_ssize_t count, int d, const Py_ssize_t* shape,
    const double* source, double* target, double* work,
) noexcept nogil:
    """Transform every axis of `count` arrays of this shape."""
    cdef Py_ssize_t a, before = count, after = 1
    for a in range(d):
        before *= shape[a]
    for a in range(d - 1, -1, -1):  # the last axis first, since it reads and writes in order
        before //= shape[a]
        loops.wavelet_transform(filters, inverse, source, target, before, shape[a], after, work)
        source = target
        after *= shape[a]


def apply_grid(GridPlan plan not None, bint adjoint, array, out):
    """Synthesis or its adjoint, on one array or a stack."""
    cdef Stack source = readable(
        "values" if adjoint else "c", array, plan.nodes if adjoint else plan.shape
    )
    cdef Stack target = writable(
        "out", out, source.leading, plan.shape if adjoint else plan.nodes, source
    )
    plan.transform(adjoint, source.count, source.data, target.data)
    return target.array


def log_partition(IntegralPlan plan not None, bint normalised, c, bint differentiate, out):
    """M, and its gradient in `out` if asked for, at one array of coefficients or a stack."""
    if plan.integral.effects:
        raise ValueError("plan must have no covariates")
    cdef Stack source = readable("c", c, plan.grid.shape), values = None, gradient = None
    cdef double single
    cdef double* value = &single
    cdef double* slopes = NULL
    cdef bint finite
    if source.leading:
        values = writable("values", None, source.leading, (), None)
        value = values.data
    if differentiate:
        gradient = writable("out", out, source.leading, plan.grid.shape, source)
        slopes = gradient.data
    cdef Scratch work = Scratch(plan.rows_work(source.count))
    with nogil:
        finite = partition_rows(
            plan, normalised, source.count, source.data, value, slopes, work.data
        )
    if not finite:
        checks.finite("c", source.array)
        raise OverflowError("c is too large: the log-partition function overflows")
    result = single if values is None else values.array
    return (result, gradient.array) if differentiate else result


def wavelet_transform(WaveletFilters filters not None, bint inverse, str name, array, d, out):
    """The transform of the last `d` axes, or of all of them if `d` is None."""
    cdef Stack source = readable(name, array, ())
    axes = source.view.ndim if d is None else checks.integer("d", d)
    if not 1 <= axes <= min(source.view.ndim, 3):
        raise ValueError(
            f"d must count the 1 to 3 last axes of {name} to transform, but it is {d} and "
            f"{name} has shape {source.leading}"
        )
    cdef int a, last = axes, first = source.view.ndim - last
    cdef Py_ssize_t count = source.count
    cdef const Py_ssize_t* shape = source.view.shape + first
    for a in range(last):
        filters.check_length(shape[a], name)
        count //= shape[a]
    cdef Stack target = writable("out", out, source.leading, (), source)
    cdef Scratch work = Scratch(wavelet_work(count, last, shape) if count else 0)
    if count:
        with nogil:
            wavelet_rows(
                &filters.filters, inverse, count, last, shape, source.data, target.data, work.data
            )
    return target.array
