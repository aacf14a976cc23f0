"""Chains for a hazard whose events are known to lie in intervals, beside any exact ones."""

import numpy as np

from libc.math cimport exp, expm1, log

from hscale._core.chains cimport Chains
from hscale._core.dispatch cimport loops
from hscale._core.integrals cimport IntegralPlan
from hscale._core.memory cimport check_shape
from hscale._core.roots cimport Root
from hscale._core.structs cimport PAD, Integral

include "linear.pxi"


cdef struct Intervals:
    # sums . c - M + sum_i counts_i log(1 - exp(-(H(stop_i) - H(start_i)))). M sums exp(theta) over
    # the time at risk, and H over time itself. An end is a node, and a share of that node's cell.
    const Integral* integral
    Py_ssize_t rows, size, nodes, chains
    const double* sums
    const double* counts
    const Py_ssize_t* cells  # the start's and the stop's, for each row
    const double* shares
    const double* per_risk  # 1 over the number at risk at each node
    const double* one  # the coefficients of the constant function
    double* masses
    double* cumulative
    double* pulls
    double* work


cdef void log_likelihood(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil:
    cdef const Intervals* data = <Intervals*>context
    cdef Py_ssize_t i, j, k, r, batch = data.integral.grid.batch
    cdef double* H = data.cumulative
    cdef double* pulls = data.pulls
    cdef double total[PAD]
    cdef double a, b, chance, pull
    loops.integrate(data.integral, c, total, NULL, data.masses, data.work)
    for r in range(batch):
        total[r] = exp(total[r])
        value[r] = -total[r]
    for j in range(data.nodes):
        for r in range(batch):
            k = j * batch + r
            H[k + batch] = H[k] + total[r] * data.masses[k] * data.per_risk[j]
    for k in range((data.nodes + 1) * batch):
        pulls[k] = 0
    for i in range(data.rows):
        a, b = data.shares[2 * i], data.shares[2 * i + 1]
        for r in range(data.chains):
            j, k = data.cells[2 * i] * batch + r, data.cells[2 * i + 1] * batch + r
            chance = -expm1(H[j] - H[k] + a * (H[j + batch] - H[j]) - b * (H[k + batch] - H[k]))
            value[r] += data.counts[i] * log(chance)
            pull = data.counts[i] * (1 / chance - 1)
            pulls[j] -= (1 - a) * pull
            pulls[j + batch] -= a * pull
            pulls[k] += (1 - b) * pull
            pulls[k + batch] += b * pull
    for j in range(data.nodes - 1, -1, -1):
        for r in range(batch):
            k = j * batch + r
            data.masses[k] *= total[r] * (pulls[k + batch] * data.per_risk[j] - 1)
            pulls[k] += pulls[k + batch]
    loops.second_moment(data.integral, data.masses, data.one, gradient, data.work)
    add_linear(data.sums, c, data.size, batch, value, gradient)


cdef class IntervalChains(Chains):
    """On one axis. `ends` has each interval's start and stop, as numbers of nodes' cells."""

    cdef Intervals data
    cdef object integral

    def __init__(
        self, IntegralPlan integral not None, sums, risk, ends, counts, Root root not None, centre,
        precision, seeds,
    ):
        cdef Py_ssize_t batch = root.root.batch, nodes = integral.grid.node_count
        cdef Py_ssize_t packed = integral.grid.packed_size()
        if root.size != integral.size or not 1 < batch == integral.integral.grid.batch:
            raise ValueError("root and integral must have the same size, and one axis")
        check_shape("sums", np.shape(sums), (integral.size,))
        check_shape("risk", np.shape(risk), (nodes,))
        check_shape("ends", np.shape(ends), (len(counts), 2))
        cells = np.clip(np.nan_to_num(ends), 0, nodes - 1).astype(np.intp)
        self.integral = integral
        self.data = Intervals(
            &integral.integral, len(counts), integral.size, nodes, min(len(seeds), batch),
            <double*>self.copy(sums, float), <double*>self.copy(counts, float),
            <Py_ssize_t*>self.copy(cells, np.intp), <double*>self.copy(ends - cells, float),
            <double*>self.copy(1 / risk, float),
            self.replicate(np.eye(1, integral.size)[0], batch), self.zeros(packed),
            self.zeros(packed + batch), self.zeros(packed + batch), self.zeros(integral.work),
        )
        self.prepare(log_likelihood, &self.data, root, centre, precision, seeds)
