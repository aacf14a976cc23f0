"""Plans: linear maps from coefficients to values at nodes, one axis at a time."""

import math
import threading

import numpy as np

from libc.math cimport INFINITY, M_PI, M_SQRT2, cos, log2, sin

from hscale._core.dispatch cimport loops
from hscale._core.memory cimport Scratch, check_shape
from hscale._core.structs cimport (
    FILTER_WORK, FINE, MAX_RADIX, MAX_STAGES, MOST_MOMENTS, PAD, Fft, Phases, Split, padded,
)

cdef enum:
    SHORT = 64  # nodes, below which one series is as quick in a lane as split over them all
    CACHED = 65536  # doubles in a line that the second cache holds with ease


cdef int pack_banded(Memory owner, Banded* packed, matrix, bint circular=False) except -1:
    """Build a Banded matrix from a NumPy array, or from a SciPy sparse one in COO format.

    If a sparse one is `circular`, entries in its far corners belong to the band.
    """
    cdef Py_ssize_t height = matrix.shape[0], width = matrix.shape[1]
    cdef Py_ssize_t i, b, k, size = 0, blocks = padded(height) // PAD
    cdef Py_ssize_t* first = <Py_ssize_t*>owner.zeros(3 * blocks)
    cdef Py_ssize_t* count = first + blocks
    cdef Py_ssize_t* start = count + blocks
    cdef bint sparse = not isinstance(matrix, np.ndarray)
    cdef const double[:, :] dense
    cdef const Py_ssize_t[:] row, column
    cdef const double[:] value
    for b in range(blocks):
        first[b] = width
    # At first, `count` is where each block's columns end.
    if sparse:
        row, column = np.asarray(matrix.coords, np.intp)
        if circular:
            laps = np.rint(np.divide(row, height) - np.divide(column, width)).astype(np.intp)
            column = np.add(column, laps * width)
        value = matrix.data
        for i in range(value.shape[0]):
            b = row[i] // PAD
            first[b], count[b] = min(first[b], column[i]), max(count[b], column[i] + 1)
    else:
        dense = matrix
        for i in range(height):
            b = i // PAD
            for k in range(first[b]):
                if dense[i, k] != 0:
                    first[b] = k
                    break
            for k in range(width, count[b], -1):
                if dense[i, k - 1] != 0:
                    count[b] = k
                    break
    for b in range(blocks):
        count[b] = max(count[b] - first[b], 0)
        start[b] = size - first[b]
        size += count[b]
    cdef double* values = owner.zeros(size * PAD)
    if sparse:
        for i in range(value.shape[0]):
            values[(start[row[i] // PAD] + column[i]) * PAD + row[i] % PAD] += value[i]
    else:
        for i in range(height):
            b = i // PAD
            for k in range(first[b], first[b] + count[b]):
                values[(start[b] + k) * PAD + i % PAD] = dense[i, k]
    for b in range(blocks):
        start[b] += first[b]
    packed[0] = Banded(height, width, blocks, first, count, start, values)
    return 0


cdef int lengthen(
    Memory owner, Banded* matrix, Py_ssize_t blocks, Py_ssize_t columns, Py_ssize_t copies
) except -1:
    """Repeat the `blocks` that follow the middle row, each time moved on by `columns`."""
    cdef Py_ssize_t b, old, repeat, middle = matrix.rows // 2 // PAD
    cdef Py_ssize_t total = matrix.blocks + copies * blocks
    cdef Py_ssize_t* first = <Py_ssize_t*>owner.zeros(3 * total)
    cdef Py_ssize_t* count = first + total
    cdef Py_ssize_t* start = count + total
    for b in range(total):
        repeat = min(max(b - middle, 0) // blocks, copies)
        old = b - repeat * blocks
        first[b] = matrix.first[old] + repeat * columns
        count[b], start[b] = matrix.count[old], matrix.start[old]
    matrix[0] = Banded(
        matrix.rows + copies * blocks * PAD, matrix.columns + copies * columns, total, first, count,
        start, matrix.values,
    )
    return 0


cdef class AxisPlan(Memory):
    """A linear map from `modes` coefficients to values at `nodes` nodes.

    It has a form for a series in each lane, and one for a single series. The tables of each are
    built when they are first needed, since those of a long axis take several times its memory.
    """

    cdef int measure(self, Py_ssize_t modes, Py_ssize_t nodes, Py_ssize_t slots) except -1:
        if modes < 1 or nodes < 1:
            raise ValueError("a plan needs at least one coefficient and one node")
        if max(modes, slots) > 2**30:
            raise ValueError(f"an axis may have a length of 2**30, not {max(modes, slots)}")
        self.lock = threading.Lock()
        self.axis.modes, self.axis.nodes, self.axis.slots = modes, nodes, slots
        self.axis.room = max(slots + 1, self.axis.room)
        self.single = self.axis
        self.single.single = True
        self.single.slots = self.single.room = 2 * ((nodes - 1) // (2 * loops.lanes) + 1)
        return 0

    cdef int place(self, slot) except -1:
        self.axis.slot = <int*>self.copy(np.append(slot, [self.axis.slots] * PAD), np.intc)
        return 0

    cdef int build(self, bint single) except -1:
        with self.lock:
            if not self.built[single]:
                self.build_tables(single)
                self.built[single] = True
        return 0

    cdef int build_tables(self, bint single) except -1:
        return 0 if single else self.place(np.arange(self.axis.nodes))

    cdef bint prefers_single(self, Py_ssize_t before, Py_ssize_t after) noexcept nogil:
        """Whether to take the lines along the middle of [before][nodes][after] one at a time."""
        if self.axis.room * loops.lanes > CACHED:
            return after == 1 or before * after < loops.lanes
        return self.axis.nodes >= SHORT and 2 * before * after <= loops.lanes

    @property
    def modes(self):
        return self.axis.modes

    @property
    def nodes(self):
        return self.axis.nodes


include "fft_plans.pxi"
include "trig_plans.pxi"


cdef class WaveletFilters(Memory):
    """The filters of an orthogonal wavelet transform with N moments, and those of its inverse.

    Each of the `lattices` has the tangents of N rotations, and then two gains. The first of the
    `seams` gives the 4 N coefficients around the ends, low and high in turn, from the samples
    around them. The second gives what these add to the samples, besides their part in the lattice.
    `rotation` maps the coarse block's coefficients to scaling coefficients.
    """

    def __cinit__(self, lattices, seams, rotation):
        cdef int moments = len(lattices[0]) - 2
        cdef Py_ssize_t coarse = len(rotation), reach = padded(3 * moments - 1)
        if not 2 <= moments <= MOST_MOMENTS or coarse != 1 << (2 * moments - 1).bit_length():
            raise ValueError(f"no transform has {moments} moments and {coarse} coarse functions")
        check_shape("lattices", np.shape(lattices), (2, moments + 2))
        check_shape("seams", np.shape(seams), (2, 4 * moments, 6 * moments - 2))
        check_shape("rotation", np.shape(rotation), (coarse, coarse))
        self.filters.moments, self.filters.coarse, self.filters.reach = moments, coarse, reach
        # The ends share no column, so no block of rows should straddle them.
        seams = np.pad(seams, [(0, 0), (0, 0), (reach - 3 * moments + 1,) * 2])
        for inverse in range(2):
            self.filters.lattice[inverse] = <double*>self.copy(lattices[inverse], float)
            pack_banded(self, &self.filters.seam[inverse], seams[1].T if inverse else seams[0])
            pack_banded(self, &self.filters.rotation[inverse], rotation if inverse else rotation.T)

    def check_length(self, Py_ssize_t length, name="the input"):
        if length < self.filters.coarse or length & (length - 1):
            raise ValueError(
                f"{name} must have lengths that are powers of two, and at least "
                f"{self.filters.coarse} for {self.filters.moments} moments, not {length}"
            )


cdef class MatrixPlan(AxisPlan):
    """A banded or dense matrix, as a NumPy array or a SciPy sparse one in COO format.

    With `wavelet`, it applies to the inverse transform of the first `modes` coefficients. With
    `length`, it stands for a wider matrix of that many columns, in which its middle PAD columns
    and the rows that lie over them repeat.
    """

    def __cinit__(self, matrix, WaveletFilters wavelet=None, modes=None, length=None):
        cdef Axis* axis = &self.axis
        height, width = matrix.shape
        repeats = length is not None and length != width
        pack_banded(self, &axis.matrix, matrix, repeats)
        pack_banded(self, &axis.transpose, matrix.T, repeats)
        if repeats:
            if length < width or length % PAD or width % (2 * PAD) or height % width > 1:
                raise ValueError(f"a matrix of shape {matrix.shape} cannot repeat to {length}")
            lengthen(self, &axis.matrix, height // width, PAD, (length - width) // PAD)
            lengthen(self, &axis.transpose, 1, height // width * PAD, (length - width) // PAD)
        axis.length = axis.room = axis.transpose.rows
        axis.work = padded(axis.length) * loops.lanes
        if wavelet is not None:
            wavelet.check_length(axis.length)
            if modes > axis.length:
                raise ValueError(f"{modes} modes do not fit a transform of length {axis.length}")
            self.wavelet, axis.filters = wavelet, &wavelet.filters
            axis.work = 2 * axis.work + FILTER_WORK
        self.measure(
            axis.length if wavelet is None else modes, axis.matrix.rows, padded(axis.matrix.rows)
        )
        self.single.work = 0 if wavelet is None else padded(3 * axis.length) + FILTER_WORK


include "grid_plans.pxi"
