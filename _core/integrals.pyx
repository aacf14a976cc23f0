"""The integral of exp(theta) over a grid, with its derivatives in the coefficients."""

import numpy as np

from libc.math cimport INFINITY

from hscale._core.dispatch cimport loops
from hscale._core.memory cimport Scratch, check_shape, load_rows, store_rows
from hscale._core.plans cimport AxisPlan
from hscale._core.structs cimport PAD, Grid, padded


cdef class IntegralPlan(Memory):
    """The sum over nodes of weight * exp(series + covariates . beta).

    A node's log weight is the sum of one term for each axis, and of `field` if it is given.
    A vector of coefficients holds the flattened series and then beta.
    """

    def __cinit__(self, GridPlan grid not None, log_weights, field=None, covariates=()):
        cdef const Axis* inner = grid.grid.inner
        check_shape("log_weights", tuple([len(w) for w in log_weights]), grid.nodes)
        grid.build_sweeps()
        self.grid, self.integral.grid = grid, &grid.grid
        self.integral.effects = len(covariates)
        self.size = grid.grid.size + self.integral.effects
        self.work = grid.grid.work + padded(self.integral.effects * loops.lanes)

        self.integral.along = self.by_slot(inner, log_weights[len(grid.axes) - 1])
        across = np.zeros(loops.lanes)
        if grid.grid.outer != NULL:
            middle = grid.nodes[1:len(grid.axes) - 1]
            across = np.full((grid.grid.planes * loops.lanes, *middle), -np.inf)
            across[:grid.nodes[0]] = sum(np.ix_(*log_weights[:len(grid.axes) - 1]))
            if field is not None and field.shape[field.ndim - 1] == 1:  # as for a polygon in time
                across[:grid.nodes[0]] += field[..., 0]
                field = None
            across = across.reshape(grid.grid.planes, loops.lanes, -1).transpose(0, 2, 1)
            empty = np.isneginf(across).all(axis=2)
            if empty.any():
                self.integral.empty = <unsigned char*>self.copy(empty, np.uint8)
        self.integral.across = <double*>self.copy(across, float)
        if field is not None:
            self.integral.field = grid.pack_all([np.broadcast_to(field, grid.nodes)], self)
        self.integral.covariates = grid.pack_all(covariates, self)

        self.single = self.integral
        if grid.single.inner.single and field is None and not len(covariates):
            # There the lanes hold different nodes, so their weights are a field.
            self.single.grid, self.single.along = &grid.single, self.zeros(grid.single.inner.slots)
            self.single.field = self.by_slot(grid.single.inner, log_weights[0])

    cdef double* by_slot(self, const Axis* axis, log_weights) except NULL:
        cdef Py_ssize_t i, count = axis.slots * (loops.lanes if axis.single else 1)
        cdef const double[:] given = np.asarray(log_weights, float)
        cdef double* placed = self.zeros(count)
        for i in range(count):
            placed[i] = -INFINITY
        for i in range(axis.nodes):
            placed[i if axis.single else axis.slot[i]] = given[i]
        return placed

    cdef const Integral* layout(self, Py_ssize_t count) noexcept nogil:
        """The quicker way to take this many series."""
        if (<AxisPlan>self.grid.passes[0].plan).prefers_single(count, 1):
            return &self.single
        return &self.integral

    def evaluate(self, const double[:, ::1] c, double[::1] log_mass, double[:, ::1] mean=None):
        """For each row, the log of the integral and, if asked for, its gradient."""
        cdef Py_ssize_t count = c.shape[0]
        if c.shape[1] != self.size or log_mass.shape[0] != count:
            raise ValueError(f"c must have shape {(log_mass.shape[0], self.size)}")
        if mean is not None and (mean.shape[0] != count or mean.shape[1] != self.size):
            raise ValueError(f"mean must have shape {(count, self.size)}")
        cdef double* means = &mean[0, 0] if mean is not None else NULL
        cdef Scratch work = Scratch(self.rows_work(count))
        with nogil:
            self.evaluate_rows(count, &c[0, 0], &log_mass[0], means, work.data)

    cdef Py_ssize_t rows_work(self, Py_ssize_t count) noexcept nogil:
        """Two vectors of coefficients, and then the work of the loops."""
        cdef const Grid* grid = self.layout(count).grid
        cdef Py_ssize_t moments = padded(self.integral.effects * loops.lanes)
        return 2 * padded(self.size * grid.batch) + grid.work + moments

    cdef void evaluate_rows(
        self, Py_ssize_t count, const double* c, double* log_mass, double* mean, double* work
    ) noexcept nogil:
        cdef const Integral* integral = self.layout(count)
        cdef Py_ssize_t i = 0, r, used, batch = integral.grid.batch
        cdef Py_ssize_t length = padded(self.size * batch)
        cdef double* vector = work
        cdef double* moments = vector + length if mean != NULL else NULL
        cdef double values[PAD]
        while i < count:
            used = min(batch, count - i)
            load_rows(c + i * self.size, used, self.size, batch, vector)
            loops.integrate(integral, vector, values, moments, NULL, work + 2 * length)
            if moments != NULL:
                store_rows(moments, used, self.size, batch, mean + i * self.size)
            for r in range(used):
                log_mass[i + r] = values[r]
            i += used


cdef class Expansion:
    """An integral at one vector of coefficients, kept for products with its second derivative.

    `mean` and `second_moment` are moments of the basis under the nodes' shares of the integral.
    """

    cdef IntegralPlan plan
    cdef const Integral* integral
    cdef Py_ssize_t together, length
    cdef Scratch packed
    cdef readonly double log_mass
    cdef readonly object mean

    def __cinit__(self, IntegralPlan plan not None, const double[::1] c):
        check_shape("c", (c.shape[0],), (plan.size,))
        self.plan, self.together = plan, loops.lanes  # products come many at a time
        self.integral = plan.layout(self.together)
        cdef const Grid* grid = self.integral.grid
        self.length = padded(plan.size * grid.batch)
        self.packed = Scratch(grid.lines * grid.inner.slots * loops.lanes)
        self.mean = np.empty(plan.size)
        cdef double[::1] mean = self.mean
        cdef Scratch work = Scratch(plan.rows_work(self.together))
        cdef double* moments = work.data + self.length
        cdef double values[PAD]
        with nogil:
            load_rows(&c[0], 1, plan.size, grid.batch, work.data)
            loops.integrate(
                self.integral, work.data, values, moments, self.packed.data, moments + self.length
            )
            store_rows(moments, 1, plan.size, grid.batch, &mean[0])
        self.log_mass = values[0]

    def shares(self):
        """Each node's share of the integral."""
        result = np.empty(self.plan.grid.node_count)
        cdef double[::1] out = result
        with nogil:
            loops.unpack(self.integral.grid, self.packed.data, &out[0])
        return result.reshape(self.plan.grid.nodes)

    def second_moment(self, const double[:, ::1] v):
        """Each row times the matrix sum_nodes share * e_k * e_l."""
        cdef Py_ssize_t i = 0, used, count = v.shape[0], size = self.plan.size
        cdef Py_ssize_t batch = self.integral.grid.batch
        check_shape("v", (count, v.shape[1]), (count, size))
        result = np.empty((count, size))
        cdef double[:, ::1] out = result
        cdef Scratch work = Scratch(self.plan.rows_work(self.together))
        cdef double* product = work.data + self.length
        with nogil:
            while i < count:
                used = min(batch, count - i)
                load_rows(&v[i, 0], used, size, batch, work.data)
                loops.second_moment(
                    self.integral, self.packed.data, work.data, product, product + self.length
                )
                store_rows(product, used, size, batch, &out[i, 0])
                i += used
        return result


def exponentiate(double[::1] values):
    """Replace values by their exponentials."""
    if values.shape[0]:
        with nogil:
            loops.exponentiate(&values[0], values.shape[0])
