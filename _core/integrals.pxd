from hscale._core.memory cimport Memory
from hscale._core.plans cimport GridPlan
from hscale._core.structs cimport Axis, Integral

cdef class IntegralPlan(Memory):
    cdef Integral integral
    cdef Integral single  # the quickest for one series
    cdef readonly GridPlan grid
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t work
    cdef double* by_slot(self, const Axis* axis, log_weights) except NULL
    cdef const Integral* layout(self, Py_ssize_t count) noexcept nogil
    cdef Py_ssize_t rows_work(self, Py_ssize_t count) noexcept nogil
    cdef void evaluate_rows(
        self, Py_ssize_t count, const double* c, double* log_mass, double* mean, double* work
    ) noexcept nogil
