"""Aligned memory for plans and workspaces, and the layout of vectors of coefficients."""

import numpy as np

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.string cimport memcpy, memset

from hscale._core.dispatch cimport loops
from hscale._core.structs cimport padded


cdef class Scratch:
    """`count` uninitialised doubles, starting on a cache line."""

    def __cinit__(self, Py_ssize_t count):
        self.block = PyMem_RawMalloc(count * sizeof(double) + 64)
        if self.block == NULL:
            raise MemoryError(f"cannot allocate {count * 8e-9:.3g} GB of workspace")
        self.data = <double*>((<size_t>self.block + 63) // 64 * 64)

    def __dealloc__(self):
        PyMem_RawFree(self.block)


cdef class Memory:
    """Keeps alive the arrays that a plan's struct points to."""

    def __cinit__(self):
        self.blocks = []

    cdef double* zeros(self, Py_ssize_t count) except NULL:
        cdef Scratch block = Scratch(padded(count))
        self.blocks.append(block)
        memset(block.data, 0, padded(count) * sizeof(double))
        return block.data

    cdef void* copy(self, array, dtype) except NULL:
        cdef const unsigned char[::1] raw = np.ascontiguousarray(array, dtype).ravel().view("u1")
        cdef double* data = self.zeros(raw.shape[0] // sizeof(double) + 1)
        if raw.shape[0]:
            memcpy(data, &raw[0], raw.shape[0])
        return data

    cdef double* replicate(self, array, Py_ssize_t batch) except NULL:
        """A vector of coefficients that is the same for each series of a batch."""
        return <double*>self.copy(np.repeat(array, batch) if batch > 1 else array, float)


cdef void load_rows(
    const double* rows, Py_ssize_t used, Py_ssize_t size, Py_ssize_t batch, double* vector
) noexcept nogil:
    memset(vector + size * batch, 0, (padded(size * batch) - size * batch) * sizeof(double))
    if batch > 1:
        loops.rows_to_lanes(rows, used, size, size, vector)
    else:
        memcpy(vector, rows, size * sizeof(double))


cdef void store_rows(
    const double* vector, Py_ssize_t used, Py_ssize_t size, Py_ssize_t batch, double* rows
) noexcept nogil:
    if batch > 1:
        loops.lanes_to_rows(vector, used, size, size, rows)
    else:
        memcpy(rows, vector, size * sizeof(double))


cdef int check_shape(str name, tuple actual, tuple expected) except -1:
    if actual != expected:
        raise ValueError(f"{name} must have shape {expected}, not {actual}")
    return 0
