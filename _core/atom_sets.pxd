from hscale._core.atoms cimport Atom

cdef enum:  # the entries of a code
    KIND, PLACE, BREADTH, CYCLES, TURN, SIZE, ENTRIES


cdef class AtomSet:
    cdef readonly Py_ssize_t count, room
    cdef readonly double misfit
    cdef Py_ssize_t n, rank
    cdef double freedom, total, widest
    cdef const double[::1] x, narrowest, roots, residuals
    cdef const double[:, ::1] smooth, sizes
    cdef double[:, ::1] level_tails, line_tails
    cdef double[:, ::1] members, values, projections, gram, inverse
    cdef double[::1] targets, means, solved
    cdef Py_ssize_t[:, ::1] supports

    cdef Atom decode(self, const double* code) noexcept nogil
    cdef double variance(self, const double* code) noexcept nogil
    cdef double worth(self, double misfit, double fall, double ratio) noexcept nogil
    cdef double loss(self, Py_ssize_t j) noexcept nogil
    cdef double gain(self, const double* code, Py_ssize_t without) noexcept nogil
    cdef void accept(self, Py_ssize_t without) noexcept nogil
    cdef void remove(self, Py_ssize_t j) noexcept nogil
    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil
    cdef bint refresh(self, double* factor) noexcept nogil
