"""A set of atoms in Gaussian noise, with their heights and a Gaussian series integrated out.

The samples' precision is R (I − G Gᵀ) R, for R = diag(roots) and G = smooth. An atom is given by a
code: its kind, and five numbers that are uniform on [0, 1] under the prior.
"""

import numpy as np
from scipy.linalg import cython_blas

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport INFINITY, M_PI, exp, log, log1p, pow, sqrt
from libc.string cimport memcpy

from hscale._core.atoms cimport BURST, JUMP, KINK, SPIKE, tabulate
from hscale._core.memory cimport check_shape

# An atom that the others span to within this share of its norm is refused: rounding would decide.
cdef double DISTINCT = 1e-10

ctypedef double (*Dot)(int*, double*, int*, double*, int*) noexcept nogil
ctypedef void (*Product)(
    char*, int*, int*, double*, double*, int*, double*, int*, double*, double*, int*
) noexcept nogil


cdef void* routine(str name) except NULL:
    """One of SciPy's BLAS, which a cimport would need at build time."""
    capsule = cython_blas.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef Dot ddot = <Dot>routine("ddot")
cdef Product dgemv = <Product>routine("dgemv")


cdef inline double dot(Py_ssize_t count, const double* a, const double* b) noexcept nogil:
    cdef int n = <int>count, one = 1
    return ddot(&n, <double*>a, &one, <double*>b, &one) if count > 0 else 0


cdef class AtomSet:
    """The atoms so far, and one more that is on trial in the row after them.

    `residuals` is (I − G Gᵀ) R y, and `total` is yᵀ R times that. If `freedom` is not 0, a common
    factor on all variances is integrated out too, with that many degrees of freedom. Widths run
    from `narrowest`, at each x, to `widest`. `sizes` has for each kind the centre and the logistic
    scale of the log of its height's standard deviation.
    """

    def __init__(
        self, x, *, narrowest, widest, sizes, roots, smooth, residuals, total, freedom, room
    ):
        self.x, self.narrowest, self.widest, self.sizes = x, narrowest, widest, sizes
        self.roots, self.smooth, self.residuals = roots, smooth, residuals
        self.n, self.rank, self.room = len(x), smooth.shape[1], room
        check_shape("rows", (*map(len, (narrowest, roots, smooth, residuals)),), (self.n,) * 4)
        check_shape("sizes", sizes.shape, (SPIKE + 1, 2))
        if self.n < 2 or self.rank < 1 or room < 1:
            raise ValueError("there must be two points, a function and room for an atom")
        self.misfit = self.total = total
        self.freedom, self.count = freedom, 0
        self.level_tails, self.line_tails = [
            np.cumsum((smooth * weights[:, None])[::-1], axis=0)[::-1].copy()
            for weights in (roots, roots * x)
        ]
        self.members, self.values, self.projections, self.gram, self.inverse = [
            np.zeros((room + 1, size)) for size in (ENTRIES, self.n, self.rank, room + 1, room + 1)
        ]
        self.targets, self.means, self.solved = np.zeros((3, room + 1))
        self.supports = np.zeros((room + 1, 2), np.intp)

    cdef Atom decode(self, const double* code) noexcept nogil:
        """Locations are uniform in the ranks of x, and widths in their logs."""
        cdef Atom atom
        cdef double place = code[PLACE] * (self.n - 1), cycles
        cdef Py_ssize_t i = min(<Py_ssize_t>place, self.n - 2)
        place -= i
        atom.kind, atom.pitch, atom.phase = <int>code[KIND], 0, 0
        atom.location = self.x[i] + place * (self.x[i + 1] - self.x[i])
        atom.width = self.narrowest[i] + place * (self.narrowest[i + 1] - self.narrowest[i])
        if atom.kind == JUMP or atom.kind == KINK:
            atom.width = 1
        elif atom.kind == SPIKE:
            atom.location, atom.width = self.x[i + (place > 0.5)], 1e-3 * atom.width
        else:
            atom.width *= pow(self.widest / atom.width, code[BREADTH])
        if atom.kind == BURST:
            cycles = pow(8, code[CYCLES])
            atom.width, atom.pitch, atom.phase = atom.width * cycles, cycles, M_PI * code[TURN]
        return atom

    cdef double variance(self, const double* code) noexcept nogil:
        cdef int kind = <int>code[KIND]
        cdef double odds = (code[SIZE] + 1e-9) / (1 + 1e-9 - code[SIZE])
        return exp(2 * (self.sizes[kind, 0] + self.sizes[kind, 1] * log(odds)))

    cdef double worth(self, double misfit, double fall, double ratio) noexcept nogil:
        """The log Bayes factor for a height whose precision the data raise by this ratio."""
        if not self.freedom:
            return (fall - log(ratio)) / 2
        return -(self.freedom * log1p(-min(fall / misfit, 1 - DISTINCT)) + log(ratio)) / 2

    cdef double loss(self, Py_ssize_t j) noexcept nogil:
        """The log Bayes factor for member j, given the others."""
        cdef double fall = self.means[j] * self.means[j] / self.inverse[j, j]
        cdef double ratio = self.variance(&self.members[j, 0]) / self.inverse[j, j]
        return self.worth(self.misfit + fall, fall, ratio)

    cdef double gain(self, const double* code, Py_ssize_t without) noexcept nogil:
        """Put an atom on trial. Its log Bayes factor is given all members but one, or all if −1."""
        cdef Py_ssize_t i, j, first, straight, stop, low, m = self.count
        cdef Atom atom = self.decode(code)
        cdef double* a = &self.values[m, 0]
        cdef double* g = &self.projections[m, 0]
        cdef double* products = &self.gram[m, 0]
        memcpy(&self.members[m, 0], code, ENTRIES * sizeof(double))
        first, straight, stop = tabulate(&atom, &self.x[0], self.n, 0, a)
        self.supports[m, 0], self.supports[m, 1] = first, stop
        for i in range(first, stop):
            a[i] *= self.roots[i]
        for j in range(self.rank):
            g[j] = self.level_tails[straight, j] if straight < stop else 0
            if straight < stop and atom.kind == KINK:
                g[j] = self.line_tails[straight, j] - atom.location * g[j]
        cdef int rows = <int>self.rank, columns = <int>(straight - first), step = 1
        cdef double one = 1
        if columns:
            dgemv(
                "N", &rows, &columns, &one, <double*>&self.smooth[first, 0], &rows,
                a + first, &step, &one, g, &step,
            )
        for j in range(m + 1):
            low = max(first, self.supports[j, 0])
            products[j] = dot(min(stop, self.supports[j, 1]) - low, a + low, &self.values[j, low])
            products[j] -= dot(self.rank, g, &self.projections[j, 0])
        cdef double variance = self.variance(code), misfit = self.misfit
        products[m] += 1 / variance
        self.targets[m] = dot(stop - first, a + first, &self.residuals[first])
        for j in range(m):
            self.solved[j] = dot(m, &self.inverse[j, 0], products)
        cdef double precision = products[m] - dot(m, products, &self.solved[0])
        cdef double pull = self.targets[m] - dot(m, products, &self.means[0])
        if without >= 0:
            j = without
            precision += self.solved[j] * self.solved[j] / self.inverse[j, j]
            pull += self.solved[j] * self.means[j] / self.inverse[j, j]
            misfit += self.means[j] * self.means[j] / self.inverse[j, j]
        if not precision > DISTINCT * (products[m] + dot(self.rank, g, g)):
            return -INFINITY
        return self.worth(misfit, pull * pull / precision, precision * variance)

    cdef void accept(self, Py_ssize_t without) noexcept nogil:
        """Make the atom on trial a member, in place of another unless that is −1."""
        cdef Py_ssize_t i, j, m = self.count
        for j in range(m):
            self.gram[j, m] = self.gram[m, j]
        if without >= 0:
            self.remove(without)
            self.move(m, m - 1)
            m -= 1
        for j in range(m):
            self.solved[j] = dot(m, &self.inverse[j, 0], &self.gram[m, 0])
        cdef double precision = self.gram[m, m] - dot(m, &self.gram[m, 0], &self.solved[0])
        cdef double mean = (self.targets[m] - dot(m, &self.gram[m, 0], &self.means[0])) / precision
        cdef double factor
        self.solved[m], self.means[m] = -1, 0
        for i in range(m + 1):
            self.inverse[i, m] = self.inverse[m, i] = 0
        for i in range(m + 1):
            self.means[i] -= mean * self.solved[i]
            factor = self.solved[i] / precision
            for j in range(m + 1):
                self.inverse[i, j] += factor * self.solved[j]
        self.misfit = max(self.misfit - mean * mean * precision, DISTINCT * self.total)
        self.count = m + 1

    cdef void remove(self, Py_ssize_t j) noexcept nogil:
        """The last member takes its place."""
        cdef Py_ssize_t i, k, m = self.count
        cdef double factor, mean = self.means[j], pivot = self.inverse[j, j]
        memcpy(&self.solved[0], &self.inverse[j, 0], m * sizeof(double))
        self.misfit += mean * mean / pivot
        for i in range(m):
            factor = self.solved[i] / pivot
            self.means[i] -= factor * mean
            for k in range(m):
                self.inverse[i, k] -= factor * self.solved[k]
        self.move(m - 1, j)
        self.count = m - 1

    cdef void move(self, Py_ssize_t source, Py_ssize_t target) noexcept nogil:
        cdef Py_ssize_t i, first = self.supports[source, 0], stop = self.supports[source, 1]
        if source == target:
            return
        memcpy(&self.members[target, 0], &self.members[source, 0], ENTRIES * sizeof(double))
        memcpy(&self.values[target, first], &self.values[source, first], (stop - first) * 8)
        memcpy(&self.projections[target, 0], &self.projections[source, 0], self.rank * 8)
        self.supports[target, 0], self.supports[target, 1] = first, stop
        self.targets[target], self.means[target] = self.targets[source], self.means[source]
        cdef double own = self.gram[source, source], own_inverse = self.inverse[source, source]
        for i in range(min(source + 2, self.room + 1)):
            self.gram[target, i] = self.gram[i, target] = self.gram[source, i]
            self.inverse[target, i] = self.inverse[i, target] = self.inverse[source, i]
        self.gram[target, target], self.inverse[target, target] = own, own_inverse

    cdef bint refresh(self, double* factor) noexcept nogil:
        """Clear the rounding that updates leave. `factor` gets F, with Fᵀ F the `inverse`."""
        cdef Py_ssize_t i, j, k, m = self.count
        cdef double total
        # Gram–Schmidt: row i of F is member i, less its parts along those before it.
        for i in range(m):
            for j in range(i):
                self.solved[j] = dot(j + 1, factor + j * m, &self.gram[i, 0])
            total = self.gram[i, i] - dot(i, &self.solved[0], &self.solved[0])
            if not total > 0:
                return False
            for k in range(m):
                factor[i * m + k] = k == i
            for j in range(i):
                for k in range(j + 1):
                    factor[i * m + k] -= self.solved[j] * factor[j * m + k]
            total = 1 / sqrt(total)
            for k in range(i + 1):
                factor[i * m + k] *= total
        for i in range(m):
            for j in range(i + 1):
                total = 0
                for k in range(i, m):
                    total += factor[k * m + i] * factor[k * m + j]
                self.inverse[i, j] = self.inverse[j, i] = total
        for i in range(m):
            self.means[i] = dot(m, &self.inverse[i, 0], &self.targets[0])
        total = self.total - dot(m, &self.means[0], &self.targets[0])
        self.misfit = max(total, DISTINCT * self.total)
        return True

    @property
    def codes(self):
        """The members'."""
        return np.array(self.members[:self.count])

    @property
    def losses(self):
        """Each member's log Bayes factor, given the others."""
        return np.array([self.loss(j) for j in range(self.count)])

    def gains(self, codes, Py_ssize_t without=-1):
        """The log Bayes factor for each of these atoms, given all the members but one."""
        cdef const double[:, ::1] rows = checked(codes)
        cdef double[::1] gains = np.empty(rows.shape[0])
        cdef Py_ssize_t i
        if not -1 <= without < self.count:
            raise IndexError(f"without must be a member or -1, not {without}")
        with nogil:
            for i in range(rows.shape[0]):
                gains[i] = self.gain(&rows[i, 0], without)
        return np.asarray(gains)

    def add(self, codes, double least=-INFINITY):
        """Add each atom in turn, if there is room and its log Bayes factor is above `least`."""
        cdef const double[:, ::1] rows = checked(codes)
        for i in range(rows.shape[0]):
            if self.count < self.room and self.gain(&rows[i, 0], -1) > least:
                self.accept(-1)

    def atoms(self, codes):
        """Rows (kind, location, width, pitch, phase), and the sd of each one's height."""
        cdef const double[:, ::1] rows = checked(codes)
        cdef double[:, ::1] out = np.empty((rows.shape[0], 6))
        cdef Atom atom
        cdef Py_ssize_t i
        for i in range(rows.shape[0]):
            atom = self.decode(&rows[i, 0])
            out[i, 0], out[i, 1], out[i, 2] = atom.kind, atom.location, atom.width
            out[i, 3], out[i, 4] = atom.pitch, atom.phase
            out[i, 5] = sqrt(self.variance(&rows[i, 0]))
        return np.array(out[:, :5]), np.array(out[:, 5])


cdef checked(codes):
    codes = np.ascontiguousarray(codes, float).reshape(-1, ENTRIES)
    if not ((codes >= 0) & (codes <= [SPIKE, 1, 1, 1, 1, 1])).all():
        raise ValueError("codes must have a kind and five numbers from 0 to 1")
    return codes
