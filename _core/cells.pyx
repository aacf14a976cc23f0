"""Chains for the likelihood of counts in cells, beside any exact points."""

import numpy as np

from libc.math cimport exp, log

from hscale._core.chains cimport Chains
from hscale._core.dispatch cimport loops
from hscale._core.integrals cimport IntegralPlan
from hscale._core.memory cimport check_shape
from hscale._core.roots cimport Root
from hscale._core.structs cimport PAD, Integral

include "linear.pxi"


cdef struct Cells:
    # sums . c + sum_i counts_i log (A exp(theta))_i - n M(c), with A in compressed rows.
    const Integral* integral
    bint normalised
    double n
    Py_ssize_t rows, size, packed, chains
    const double* sums
    const double* counts
    const Py_ssize_t* starts
    const Py_ssize_t* places  # of each entry's node, among the packed values
    const double* entries
    const double* one  # the coefficients of the constant function
    double* shares
    double* pulls
    double* work


cdef void log_likelihood(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil:
    cdef const Cells* cells = <Cells*>context
    cdef Py_ssize_t i, k, r, batch = cells.integral.grid.batch, used = cells.chains
    cdef double log_mass[PAD]
    cdef double expected[PAD]
    cdef double share[PAD]
    loops.integrate(cells.integral, c, log_mass, NULL, cells.shares, cells.work)
    for r in range(batch):
        expected[r] = cells.n if cells.normalised else cells.n * exp(log_mass[r])
        value[r] = -cells.n * log_mass[r] if cells.normalised else -expected[r]
    for i in range(cells.packed // batch):
        for r in range(batch):
            cells.pulls[i * batch + r] = -expected[r]
    for i in range(cells.rows):
        for r in range(used):
            share[r] = 0
        for k in range(cells.starts[i], cells.starts[i + 1]):
            for r in range(used):
                share[r] += cells.entries[k] * cells.shares[cells.places[k] + r]
        for r in range(used):
            value[r] += cells.counts[i] * (log(share[r]) + log_mass[r])
            share[r] = cells.counts[i] / share[r]
        for k in range(cells.starts[i], cells.starts[i + 1]):
            for r in range(used):
                cells.pulls[cells.places[k] + r] += cells.entries[k] * share[r]
    for i in range(cells.packed):
        cells.pulls[i] *= cells.shares[i]
    loops.second_moment(cells.integral, cells.pulls, cells.one, gradient, cells.work)
    add_linear(cells.sums, c, cells.size, batch, value, gradient)


cdef class CellChains(Chains):
    """As `FamilyChains`, with `counts` in the cells that are the rows of a sparse `matrix`."""

    cdef Cells cells
    cdef object integral

    def __init__(
        self, IntegralPlan integral not None, bint normalised, double n, sums, matrix, counts,
        Root root not None, centre, precision, seeds,
    ):
        cdef Py_ssize_t batch = root.root.batch, nodes = integral.grid.node_count
        if root.size != integral.size or batch != integral.integral.grid.batch:
            raise ValueError("root and integral must have the same size and layout")
        check_shape("sums", np.shape(sums), (integral.size,))
        check_shape("matrix", matrix.shape, (len(counts), nodes))
        matrix.check_format()
        cdef Py_ssize_t packed = integral.grid.packed_size()
        cdef double[::1] numbers = np.arange(packed, dtype=float), places = np.empty(nodes)
        cdef double* aligned = <double*>self.copy(numbers, float)
        loops.unpack(integral.integral.grid, aligned, &places[0])
        self.integral = integral
        self.cells = Cells(
            &integral.integral, normalised, n, len(counts), integral.size, packed,
            min(len(seeds), batch), <double*>self.copy(sums, float),
            <double*>self.copy(counts, float), <Py_ssize_t*>self.copy(matrix.indptr, np.intp),
            <Py_ssize_t*>self.copy(np.asarray(places)[matrix.indices], np.intp),
            <double*>self.copy(matrix.data, float),
            self.replicate(np.eye(1, integral.size)[0], batch), self.zeros(packed),
            self.zeros(packed), self.zeros(integral.work),
        )
        self.prepare(log_likelihood, &self.cells, root, centre, precision, seeds)
