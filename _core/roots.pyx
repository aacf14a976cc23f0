"""Preconditioners: maps R for which R R' is close to the posterior covariance."""

import numpy as np

from hscale._core.dispatch cimport loops
from hscale._core.memory cimport check_shape, load_rows, store_rows
from hscale._core.plans cimport pack_banded
from hscale._core.structs cimport PAD, padded


cdef class Root(Memory):
    """R = diagonal . T . (I + directions' stretch directions) . inner.

    T acts on z[head] only. It is the upper `triangle`, or, for `symbol` = (grid, gains, fields),
    I + sum_j gains[j] . grid.adjoint . fields[j] . grid.synthesize. The rows of `directions` are
    orthonormal. `batched` gives the layout of a one-dimensional grid, with a chain in each lane.
    """

    def __cinit__(
        self, diagonal, bint batched, head=(), triangle=None, symbol=None, directions=(),
        stretch=(), Root inner=None,
    ):
        cdef Preconditioner* root = &self.root
        self.size = len(diagonal)
        check_shape("diagonal", np.shape(diagonal), (max(self.size, 1),))
        head = np.asarray(head, np.intp)
        if head.ndim != 1 or len(head) and not 0 <= head.min() <= head.max() < self.size:
            raise ValueError(f"head must list indices below {self.size}")
        root.batch = loops.lanes if batched else 1
        root.length = padded(self.size * root.batch)
        root.diagonal = self.replicate(diagonal, root.batch)
        root.heads, root.head = len(head), <Py_ssize_t*>self.copy(head, np.intp)
        root.work = 2 * padded(root.heads) * root.batch
        if symbol is not None:
            self.set_symbol(symbol[0], symbol[1], symbol[2])
        elif root.heads:
            self.set_triangle(triangle)
        if inner is not None:
            if inner.size != self.size or inner.root.batch != root.batch:
                raise ValueError("inner must have the same size and layout")
            self.blocks.append(inner)
            root.inner, root.work = &inner.root, max(root.work, inner.root.work)
        root.rank = len(stretch)
        if root.rank:
            check_shape("directions", np.shape(directions), (root.rank, self.size))
            rows = np.zeros((root.rank, root.length))
            rows[:, :self.size * root.batch] = np.repeat(directions, root.batch, axis=1)
            root.directions = <double*>self.copy(rows, float)
            root.stretch = <double*>self.copy(stretch, float)

    cdef int set_triangle(self, triangle) except -1:
        cdef Py_ssize_t row, column, heads = self.root.heads, order = padded(heads)
        cdef Py_ssize_t lanes = loops.lanes
        check_shape("triangle", np.shape(triangle), (heads, heads))
        if self.root.batch > 1:
            pack_banded(self, &self.root.upper, triangle)
            pack_banded(self, &self.root.lower, triangle.T)
            return 0
        cdef const double[:, :] entries = triangle
        cdef float* packed = <float*>self.zeros(order * (order + PAD) // 4)
        cdef float* block
        with nogil:
            for column in range(heads):
                row = column - column % PAD
                block = packed + row * (row + PAD) // 2 + column % PAD * lanes
                for row in range(column + 1):
                    block[(row & -lanes) * PAD + (row & (lanes - 1))] = <float>entries[row, column]
        self.root.triangle = packed
        return 0

    cdef int set_symbol(self, GridPlan grid, gains, fields) except -1:
        cdef Preconditioner* root = &self.root
        if grid is None or grid.grid.size != root.heads or grid.grid.batch != root.batch:
            raise ValueError("the symbol's grid must have one coefficient for each head index")
        root.terms = len(fields)
        check_shape("gains", np.shape(gains), (root.terms, root.heads))
        rows = np.zeros((root.terms, padded(root.heads)))
        rows[:, :root.heads] = gains
        self.grid, root.grid = grid, &grid.grid
        root.gains = self.replicate(rows, root.batch)
        root.fields = grid.pack_all(fields, self)
        root.work += padded(root.heads) * root.batch + grid.packed_size() + grid.grid.work
        return 0

    def apply(self, const double[:, ::1] rows, bint transposed=False):
        """R, or its transpose, times each row."""
        cdef const Preconditioner* root = &self.root
        cdef Py_ssize_t i = 0, used, count = rows.shape[0]
        check_shape("rows", (count, rows.shape[1]), (count, self.size))
        result = np.empty((count, self.size))
        cdef double[:, ::1] out = result
        cdef Memory memory = Memory()
        cdef double* z = memory.zeros(2 * root.length + root.work)
        cdef double* c = z if transposed else z + root.length
        cdef double* work = z + 2 * root.length
        with nogil:
            while i < count:
                used = min(root.batch, count - i)
                load_rows(&rows[i, 0], used, self.size, root.batch, z)
                if transposed:
                    loops.precondition_transpose(root, z, work)
                else:
                    loops.precondition(root, z, NULL, c, work)
                store_rows(c, used, self.size, root.batch, &out[i, 0])
                i += used
        return result


def scale_block(double[:, ::1] block, const double[::1] weights, const double[::1] diagonal):
    """Make the lower triangle that of weights * block * weights' + diag(diagonal), in one pass."""
    cdef Py_ssize_t i, j, size = weights.shape[0]
    check_shape("block", (block.shape[0], block.shape[1], diagonal.shape[0]), (size, size, size))
    with nogil:
        for i in range(size):
            for j in range(i + 1):
                block[i, j] = block[i, j] * weights[j] * weights[i]
            block[i, i] += diagonal[i]
