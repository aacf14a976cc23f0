cpdef enum Kind:  # saved fits hold these numbers
    JUMP, KINK, RAMP, DECAY, BUMP, CUSP, BURST, SPIKE


cdef struct Atom:
    int kind
    double location, width, pitch, phase


cdef (Py_ssize_t, Py_ssize_t, Py_ssize_t) tabulate(
    const Atom* atom, const double* x, Py_ssize_t count, int order, double* out
) noexcept nogil
