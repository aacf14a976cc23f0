cdef class Memory:
    cdef list blocks
    cdef double* zeros(self, Py_ssize_t count) except NULL
    cdef void* copy(self, array, dtype) except NULL
    cdef double* replicate(self, array, Py_ssize_t batch) except NULL

cdef class Scratch:
    cdef void* block
    cdef double* data

cdef void load_rows(
    const double* rows, Py_ssize_t used, Py_ssize_t size, Py_ssize_t batch, double* vector
) noexcept nogil
cdef void store_rows(
    const double* vector, Py_ssize_t used, Py_ssize_t size, Py_ssize_t batch, double* rows
) noexcept nogil
cdef int check_shape(str name, tuple actual, tuple expected) except -1
