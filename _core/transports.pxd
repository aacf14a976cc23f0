from hscale._core.memory cimport Memory
from hscale._core.structs cimport Transport

cdef class TransportMap(Memory):
    cdef Transport transport
    cdef Py_ssize_t batch
    cdef object tables, parabolas, weights, log_density, error
    cdef int claim(self, Py_ssize_t size, Py_ssize_t batch) except -1
    cdef int raise_pending(self) except -1
