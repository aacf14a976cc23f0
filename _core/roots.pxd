from hscale._core.memory cimport Memory
from hscale._core.plans cimport GridPlan
from hscale._core.structs cimport Preconditioner

cdef class Root(Memory):
    cdef Preconditioner root
    cdef GridPlan grid
    cdef readonly Py_ssize_t size
    cdef int set_triangle(self, triangle) except -1
    cdef int set_symbol(self, GridPlan grid, gains, fields) except -1
