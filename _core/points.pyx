"""Series at scattered points: stencils on a regular grid, and tables of waves."""

import math

import numpy as np

from hscale._core.dispatch cimport loops
from hscale._core.memory cimport Memory, Scratch, check_shape
from hscale._core.structs cimport BATCH, MAX_WIDTH, PAD, SORT_CHUNK, Stencil, padded


cdef class StencilTable(Memory):
    """The weights that a point gives to `width` nodes, as functions of its offset in its cell.

    Either `polynomials`, of shape (degree + 1, width), in 2 offset - 1 with the highest power
    first; or, for a refinable function, the `products` (256, width, width) of its matrices for
    eight binary digits and its `values` (257, width) at multiples of 1/256.
    """

    cdef Stencil stencil

    def __cinit__(self, polynomials=None, products=None, values=None):
        rows, width = np.shape(values if polynomials is None else polynomials)
        if width % PAD or not (0 < width <= MAX_WIDTH and rows):
            raise ValueError(f"width must be 8, 16 or 24, not {width}")
        self.stencil.width, self.stencil.degree = width, -1
        if polynomials is not None:
            self.stencil.degree, table = rows - 1, polynomials
        else:
            check_shape("products", np.shape(products), (256, width, width))
            check_shape("values", (rows, width), (257, width))
            table = np.append(np.transpose(products, (0, 2, 1)), values)
        self.stencil.table = <double*>self.copy(table, float)

    @property
    def width(self):
        return self.stencil.width


cdef class Lattice(Memory):
    """A grid in one to three dimensions. Each axis is (table, cells) or (table, edges).

    Equal `cells` divide [0, 1], and a point touches `table.width` nodes from its cell's index on.
    Between `edges` lie unequal panels, each with `table.width` nodes of its own.
    """

    cdef Stencil stencils[3]
    cdef int d
    cdef readonly tuple nodes

    def __cinit__(self, axes):
        cdef StencilTable table
        cdef Stencil* stencil
        if not 1 <= len(axes) <= 3:
            raise ValueError(f"a lattice has 1 to 3 axes, not {len(axes)}")
        self.d, self.nodes = len(axes), ()
        for a, (table, cells) in enumerate(axes):
            if table is None:
                raise TypeError("each axis needs a StencilTable")
            self.blocks.append(table)
            stencil = &self.stencils[a]
            stencil[0] = table.stencil
            if np.ndim(cells):
                stencil.cells, stencil.edges = len(cells) - 1, <double*>self.copy(cells, float)
                stencil.nodes = stencil.cells * stencil.width
            else:
                stencil.cells, stencil.nodes = cells, cells + stencil.width - 1
            if stencil.cells < 1:
                raise ValueError("each axis needs at least one cell")
            self.nodes += (stencil.nodes,)

    def spread(self, const double[:, ::1] points, const double[::1] masses, double[::1] grid):
        """Add each point's mass, or 1 if `masses` is None, to the flattened grid."""
        cdef Py_ssize_t count = points.shape[0]
        check_shape("points", (count, points.shape[1]), (count, self.d))
        check_shape("grid", (grid.shape[0],), (math.prod(self.nodes),))
        if masses is not None:
            check_shape("masses", (masses.shape[0],), (count,))
        if count == 0:
            return
        cdef const double* weights = &masses[0] if masses is not None else NULL
        cdef Scratch work = Scratch((self.d + 2) * min(count, SORT_CHUNK))
        with nogil:
            loops.spread(self.stencils, self.d, &points[0, 0], weights, count, &grid[0], work.data)

    def interpolate(self, const double[:, ::1] points, const double[::1] grid, double[::1] out):
        """The adjoint of `spread`, into `out`."""
        cdef Py_ssize_t count = out.shape[0]
        check_shape("points", (points.shape[0], points.shape[1]), (count, self.d))
        check_shape("grid", (grid.shape[0],), (math.prod(self.nodes),))
        if count:
            with nogil:
                loops.interpolate(self.stencils, self.d, &points[0, 0], count, &grid[0], &out[0])

    def weights(self, const double[::1] x):
        """Each point's first node on the first axis, and its weights from there on."""
        cdef Py_ssize_t i, count = x.shape[0]
        cells, weights = np.empty(count, np.intp), np.empty((count + BATCH, self.stencils[0].width))
        cdef Py_ssize_t[::1] first = cells
        cdef double[:, ::1] out = weights
        with nogil:
            for i from 0 <= i < count by BATCH:
                loops.stencils(
                    self.stencils, &x[i], 1, min(BATCH, count - i), &first[i], &out[i, 0]
                )
        return cells, weights[:count]


def waves(turns, const Py_ssize_t[::1] harmonics, const double complex[::1] gains):
    """Re gain exp(2 pi i harmonic turn), of shape (harmonics, turns), for rising harmonics."""
    cdef Py_ssize_t count = len(turns), room = 2 * padded((count + 1) // 2)
    check_shape("gains", (gains.shape[0],), (harmonics.shape[0],))
    points, table = np.zeros(room), np.empty((harmonics.shape[0], room))
    points[:count] = turns
    cdef double[::1] x = points
    cdef double[:, ::1] out = table
    with nogil:
        loops.waves(&x[0], room, &harmonics[0], <double*>&gains[0], out.shape[0], &out[0, 0])
    return table[:, :count]
