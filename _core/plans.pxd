from hscale._core.memory cimport Memory
from hscale._core.structs cimport Axis, Banded, Filters, Grid, Trig

cdef class WaveletFilters(Memory):
    cdef Filters filters

cdef class AxisPlan(Memory):
    cdef Axis axis
    cdef Axis single  # the same for one series at a time, unless its `trig` is NULL
    cdef int place(self, slot, Py_ssize_t modes, Py_ssize_t slots) except -1

cdef class TrigPlan(AxisPlan):
    cdef Trig trig, single_trig
    cdef add_stages(self, Trig* trig, Py_ssize_t length)
    cdef int split(self, outputs, part) except -1

cdef class MatrixPlan(AxisPlan):
    cdef WaveletFilters wavelet

cdef class GridPlan(Memory):
    cdef Grid grid
    cdef Grid single  # the quickest for one series
    cdef readonly tuple axes, shape, nodes
    cdef readonly Py_ssize_t node_count
    cdef Py_ssize_t packed_size(self) noexcept
    cdef double* pack_all(self, arrays, Memory owner) except NULL
    cdef Py_ssize_t rows_work(self) noexcept nogil
    cdef void apply_rows(
        self, bint adjoint, Py_ssize_t count, const double* source, double* out, double* work
    ) noexcept nogil

cdef int pack_banded(Memory owner, Banded* packed, matrix) except -1
