from hscale._core.chains cimport Chains
from hscale._core.roots cimport Root

ctypedef int (*Callback)(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil

cdef class Target:
    cdef Callback callback
    cdef void* context
    cdef readonly tuple shape
    cdef Py_ssize_t size
    cdef readonly Py_ssize_t calls
    cdef object function, error
    cdef int raise_failure(self) except -1

cdef class CallbackChain(Chains):
    cdef Target likelihood
    cdef bint failed
    cdef readonly Py_ssize_t walls
    cdef const Py_ssize_t* steps
    cdef const double* angles
    cdef Py_ssize_t scheduled, turn
    cdef int raise_pending(self) except -1
    cdef double step(self, Py_ssize_t steps, double angle, double* position) noexcept nogil

cdef Target compiled(Callback callback, void* context, Py_ssize_t size)
