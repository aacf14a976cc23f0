cdef class Stack:
    cdef Py_buffer view
    cdef readonly object array
    cdef readonly tuple leading
    cdef double* data
    cdef Py_ssize_t count
    cdef bint acquire(self, array) except -1
    cdef int split(self, str name, tuple shape) except -1
    cdef int apart(self, str name, Stack other) except -1

cdef Stack readable(str name, array, tuple shape)
cdef Stack writable(str name, array, tuple leading, tuple shape, Stack source)
cdef bint all_finite(const double* values, Py_ssize_t count) noexcept nogil
