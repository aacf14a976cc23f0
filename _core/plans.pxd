from hscale._core.memory cimport Memory
from hscale._core.structs cimport Axis, Banded, Filters, Grid, Series, Trig

cdef class WaveletFilters(Memory):
    cdef Filters filters

cdef class AxisPlan(Memory):
    cdef Axis axis  # a series in each lane
    cdef Axis single  # one series at a time
    cdef bint built[2]
    cdef object lock
    cdef int measure(self, Py_ssize_t modes, Py_ssize_t nodes, Py_ssize_t slots) except -1
    cdef int place(self, slot) except -1
    cdef int build(self, bint single) except -1
    cdef int build_tables(self, bint single) except -1
    cdef bint prefers_single(self, Py_ssize_t before, Py_ssize_t after) noexcept nogil

cdef class TrigPlan(AxisPlan):
    cdef Trig trig
    cdef Series series
    cdef int shift, quarters
    cdef object scales, positions
    cdef int build_single(self) except -1
    cdef int build_lanes(self) except -1

cdef class MatrixPlan(AxisPlan):
    cdef WaveletFilters wavelet

cdef struct Pass:
    # One axis' turn in a transform, for each array of a stack.
    void* plan
    Py_ssize_t before, after

cdef class GridPlan(Memory):
    cdef Grid grid  # call `build_sweeps` before a sweep of this or of `single`
    cdef Grid single  # the quickest for one series
    cdef Pass passes[3]
    cdef int d
    cdef Py_ssize_t stages[2]  # doubles in the arrays between passes
    cdef readonly tuple axes, shape, nodes
    cdef readonly Py_ssize_t node_count
    cdef int order_passes(self) except -1
    cdef int build_sweeps(self) except -1
    cdef Py_ssize_t packed_size(self) noexcept
    cdef double* pack_all(self, arrays, Memory owner) except NULL
    cdef Py_ssize_t prepare(self, Py_ssize_t count) except -1
    cdef int transform(
        self, bint adjoint, Py_ssize_t count, const double* source, double* out
    ) except -1
    cdef void apply_rows(
        self, bint adjoint, Py_ssize_t count, const double* source, double* out, double* work
    ) noexcept nogil

cdef int pack_banded(Memory owner, Banded* packed, matrix, bint circular=*) except -1
