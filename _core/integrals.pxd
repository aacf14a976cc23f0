from hscale._core.memory cimport Memory
from hscale._core.plans cimport GridPlan
from hscale._core.structs cimport Integral

cdef class IntegralPlan(Memory):
    cdef Integral integral
    cdef readonly GridPlan grid
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t work, length
    cdef Py_ssize_t rows_work(self) noexcept nogil
    cdef void evaluate_rows(
        self, Py_ssize_t count, const double* c, double* log_mass, double* mean, double* work
    ) noexcept nogil
