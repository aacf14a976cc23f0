from hscale._core.integrals cimport IntegralPlan
from hscale._core.structs cimport Filters

cdef bint partition_rows(
    IntegralPlan plan, bint normalised, Py_ssize_t count, const double* c, double* values,
    double* gradient, double* work,
) noexcept nogil
cdef Py_ssize_t wavelet_work(Py_ssize_t count, int d, const Py_ssize_t* shape) noexcept nogil
cdef void wavelet_rows(
    const Filters* filters, bint inverse, Py_ssize_t count, int d, const Py_ssize_t* shape,
    const double* source, double* target, double* work,
) noexcept nogil
