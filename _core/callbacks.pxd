from hscale._core.chains cimport Chains
from hscale._core.roots cimport Root

ctypedef int (*Callback)(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil

cdef class CallbackChain(Chains):
    cdef Callback callback
    cdef void* context
    cdef bint failed
    cdef int attach(
        self, Callback callback, void* context, Root root, centre, precision, seeds
    ) except -1
    cdef bint started(self) noexcept nogil
    cdef double step(self, Py_ssize_t steps, double angle, double* position) noexcept nogil
