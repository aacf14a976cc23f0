"""Callers' arrays as checked pointers, for a fraction of the cost of typed memoryviews."""

import numpy as np

from cpython.buffer cimport (
    PyBUF_RECORDS_RO, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, strcmp

from hscale._core.memory cimport check_shape

from hscale import checks

cdef object ndarray = np.ndarray, empty = np.empty, double_type = np.dtype(float)


cdef class Stack:
    """`count` contiguous float64 arrays of one shape, which stay in place while this lives."""

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef bint acquire(self, array) except -1:
        """Whether the loops can use this array as it is."""
        PyBuffer_Release(&self.view)
        if array.dtype is not double_type and array.dtype != double_type:
            return False
        PyObject_GetBuffer(array, &self.view, PyBUF_RECORDS_RO)
        self.array, self.data = array, <double*>self.view.buf
        return strcmp(self.view.format, b"d") == 0 and PyBuffer_IsContiguous(&self.view, b"C")

    cdef int split(self, str name, tuple shape) except -1:
        cdef Py_ssize_t i, extra = self.view.ndim - len(shape)
        cdef bint fits = extra >= 0
        for i in range(len(shape)):
            fits = fits and self.view.shape[extra + i] == <Py_ssize_t>shape[i]
        if not fits:
            raise ValueError(
                f"{name} must have shape {shape}, or end in it, not {self.array.shape}"
            )
        self.count, self.leading = 1, ()
        for i in range(extra):
            self.count *= self.view.shape[i]
            self.leading += (self.view.shape[i],)
        return 0

    cdef int apart(self, str name, Stack other) except -1:
        cdef size_t a = <size_t>self.data, b = <size_t>other.data
        if max(a, b) < min(a + self.view.len, b + other.view.len):
            raise ValueError(f"{name} must not share memory with another argument")
        return 0


cdef Stack readable(str name, array, tuple shape):
    """An input whose last axes have this shape. It is copied only if it has to be."""
    cdef Stack stack = Stack.__new__(Stack)
    if type(array) is not ndarray or not stack.acquire(array):
        stack.acquire(np.asarray(checks.floats(name, array), order="C"))
    stack.split(name, shape)
    return stack


cdef Stack writable(str name, array, tuple leading, tuple shape, Stack source):
    """An output, which is new if `array` is None. A copy would not reach the caller."""
    cdef Stack stack = Stack.__new__(Stack)
    if array is None:
        stack.acquire(empty(leading + shape))
        return stack
    if type(array) is not ndarray and type(array) is not np.memmap:
        raise TypeError(f"{name} must be a plain NumPy array, not {type(array).__name__}")
    if not stack.acquire(array):
        if array.dtype != double_type:
            raise TypeError(f"{name} must have dtype float64, not {array.dtype}")
        raise ValueError(f"{name} must be C-contiguous and aligned")
    if stack.view.readonly:
        raise ValueError(f"{name} must be writable")
    check_shape(name, array.shape, leading + shape)
    if source is not None:
        stack.apart(name, source)
    return stack


cdef bint all_finite(const double* values, Py_ssize_t count) noexcept nogil:
    cdef uint64_t word, carries = 0
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(&word, values + i, sizeof(word))
        # Only an exponent of all ones carries into the sign.
        carries |= (word & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    return not carries >> 63


def output(out, tuple shape):
    """A checked `out` argument of this shape, or a new array if it is None."""
    return writable("out", out, (), shape, None).array
