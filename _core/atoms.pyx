"""Local features. With u = (x − location) / width, their shapes are:

JUMP   1 for u > 0          KINK  max(u, 0)      RAMP   Φ(u)
DECAY  exp(−u) for u > 0    BUMP  exp(−u² / 2)   CUSP   exp(−|u|)
BURST  exp(−u² / 2) cos(pitch · u + phase)       SPIKE  a bump so narrow that it holds one sample
"""

import numpy as np

from libc.math cimport M_PI, M_SQRT1_2, cos, erfc, fabs, sin, sqrt

from hscale._core.dispatch cimport loops
from hscale._core.memory cimport check_shape

cdef double NORMAL_REACH = 5.5, EXPONENTIAL_REACH = 14  # where each has fallen below 1e-6


cdef inline Py_ssize_t rank(const double* x, Py_ssize_t count, double value) noexcept nogil:
    """How many of the sorted x are at most this value."""
    cdef Py_ssize_t low = 0, middle
    while low < count:
        middle = (low + count) // 2
        if x[middle] <= value:
            low = middle + 1
        else:
            count = middle
    return low


cdef inline double packet(double u, double pitch, double phase, int order) noexcept nogil:
    """A derivative of exp(−u² / 2) cos(pitch · u + phase) over its envelope, as for Hermite."""
    cdef double real = 1, imaginary = 0, last_real = 0, last_imaginary = 0
    cdef int k
    if pitch:
        if order:
            imaginary = real * sin(pitch * u + phase)
        real *= cos(pitch * u + phase)
    for k in range(order):
        real, imaginary, last_real, last_imaginary = (
            -u * real - pitch * imaginary - k * last_real,
            pitch * real - u * imaginary - k * last_imaginary,
            real,
            imaginary,
        )
    return real


cdef (Py_ssize_t, Py_ssize_t, Py_ssize_t) tabulate(
    const Atom* atom, const double* x, Py_ssize_t count, int order, double* out
) noexcept nogil:
    """Write a derivative in u at sorted x, and return (first, straight, stop).

    It is 0, and not written, outside [first, stop). From `straight` on it is a line.
    """
    cdef int kind = atom.kind
    cdef double before = NORMAL_REACH, after = NORMAL_REACH, u, scale = 1 / atom.width
    cdef double sign = -1 if order % 2 else 1
    if kind == JUMP or kind == KINK:
        before = after = 0
    elif kind == DECAY or kind == CUSP:
        before, after = EXPONENTIAL_REACH * (kind == CUSP), EXPONENTIAL_REACH
    cdef Py_ssize_t i, first = rank(x, count, atom.location - before * atom.width)
    cdef Py_ssize_t straight = rank(x, count, atom.location + after * atom.width)
    cdef bint pointed = kind == DECAY or kind == CUSP
    # All the envelopes at once, since exponentials are most of a chain's work.
    for i in range(first, straight):
        u = (x[i] - atom.location) * scale
        out[i] = -fabs(u) if pointed else -u * u / 2
    loops.exponentiate(out + first, straight - first)
    for i in range(first, straight if order or kind == RAMP or atom.pitch else first):
        u = (x[i] - atom.location) * scale
        if pointed:
            out[i] *= sign if u > 0 else 1
        elif kind != RAMP:
            out[i] *= packet(u, atom.pitch, atom.phase, order)
        elif order:
            out[i] *= packet(u, 0, 0, order - 1) / sqrt(2 * M_PI)
        else:
            out[i] = erfc(-u * M_SQRT1_2) / 2
    if kind > RAMP or order > (kind == KINK):
        return first, straight, straight
    if kind == KINK and not order:
        for i in range(straight, count):
            out[i] = (x[i] - atom.location) * scale
    else:
        for i in range(straight, count):
            out[i] = 1
    return first, straight, count


def add_atoms(
    const double[::1] x,
    const double[:, ::1] atoms,
    const double[::1] heights,
    const Py_ssize_t[::1] owners,
    int order,
    double[:, ::1] out,
):
    """Add height × a derivative of each atom, at sorted x, to its owner's row of `out`.

    An atom is a row (kind, location, width, pitch, phase).
    """
    cdef Py_ssize_t i, j, first, _straight, stop, count = x.shape[0]
    check_shape("atoms", (atoms.shape[0], atoms.shape[1]), (heights.shape[0], 5))
    check_shape("owners", (owners.shape[0],), (heights.shape[0],))
    check_shape("out", (out.shape[1],), (count,))
    if not count or not owners.shape[0]:
        return
    if np.min(owners) < 0 or np.max(owners) >= out.shape[0] or order < 0:
        raise ValueError("owners must be rows of out, and order must not be negative")
    cdef double[::1] values = np.empty(count)
    cdef double height
    cdef Atom atom
    with nogil:
        for j in range(atoms.shape[0]):
            atom.kind, atom.location, atom.width = <int>atoms[j, 0], atoms[j, 1], atoms[j, 2]
            atom.pitch, atom.phase, height = atoms[j, 3], atoms[j, 4], heights[j]
            height /= atom.width ** order
            first, _straight, stop = tabulate(&atom, &x[0], count, order, &values[0])
            for i in range(first, stop):
                out[owners[j], i] += height * values[i]
