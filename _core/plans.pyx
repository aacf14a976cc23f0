"""Plans: linear maps from coefficients to values at nodes, one axis at a time."""

import math

import numpy as np

from hscale._core.dispatch cimport loops
from hscale._core.memory cimport Scratch, check_shape, load_rows, store_rows
from hscale._core.structs cimport FILTER_WORK, MOST_MOMENTS, PAD, padded


cdef int pack_banded(Memory owner, Banded* packed, matrix) except -1:
    """Build a Banded matrix from a NumPy array, or from a SciPy sparse one in COO format."""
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
    packed[0] = Banded(blocks, first, count, values)
    return 0


def fft_radices(Py_ssize_t period):
    """The stages of a real transform of this length, or None if there is no such plan."""
    if period < 2 or period % 2:
        return None
    cdef Py_ssize_t points = period // 2
    radices = []
    for radix in (4, 2, 3, 5):
        while points % radix == 0:
            radices.append(radix)
            points //= radix
    # The last stage has no twiddles, which saves most where the radix is 4.
    return radices[::-1] if points == 1 else None


cdef class AxisPlan(Memory):
    """A linear map from `modes` coefficients to values at `nodes` nodes."""

    cdef int place(self, slot, Py_ssize_t modes, Py_ssize_t slots) except -1:
        if modes < 1 or len(slot) < 1:
            raise ValueError("a plan needs at least one coefficient and one node")
        self.axis.modes, self.axis.nodes, self.axis.slots = modes, len(slot), slots
        self.axis.slot = <Py_ssize_t*>self.copy(np.append(slot, [slots] * PAD), np.intp)
        return 0

    @property
    def modes(self):
        return self.axis.modes

    @property
    def nodes(self):
        return self.axis.nodes


cdef class TrigPlan(AxisPlan):
    """values[j] = Re sum_k gains[k] c[k] exp(2 pi i frequencies[k] positions[j] / period)."""

    def __cinit__(self, Py_ssize_t period, frequencies, gains, positions):
        if fft_radices(period) is None:
            raise ValueError(f"period must be twice a product of 2, 3 and 5, not {period}")
        check_shape("gains", np.shape(gains), (len(frequencies),))
        cdef Py_ssize_t points = period // 2
        self.trig.points = points

        # Even and odd positions are the real and imaginary parts of one complex transform, to
        # which each coefficient contributes at plus and minus its frequency.
        signed = np.multiply.outer(frequencies, [1, -1])
        shares = np.column_stack([gains, np.conj(gains)]) / 2
        shares = shares * (1 + 1j * np.exp(2j * np.pi / period * signed))
        bins = signed % points
        shares = np.where(bins[:, :1] > bins[:, 1:], shares[:, ::-1], shares)
        alone = bins[:, 0] == bins[:, 1]
        shares[alone] = shares[alone].sum(axis=1, keepdims=True) * [1, 0]
        lower = bins.min(axis=1)
        order = np.argsort(lower, kind="stable")
        starts = np.searchsorted(lower[order], np.arange(points // 2 + 2))
        self.trig.starts = <int*>self.copy(starts, np.intc)
        self.trig.sources = <int*>self.copy(order, np.intc)
        self.trig.gains = <double*>self.copy(shares[order], complex)

        self.single_trig = self.trig

        outputs, part = np.divmod(np.mod(positions, period), 2)
        rows = self.add_stages(&self.trig, points)
        self.axis.trig = &self.trig
        self.place(2 * rows[outputs] + part, len(frequencies), period)
        if points % (loops.lanes * loops.lanes) == 0:
            self.split(outputs, part)

    cdef add_stages(self, Trig* trig, Py_ssize_t length):
        """Append a complex FFT of this length, and return the row where each output ends up."""
        rows = np.zeros(1, np.intp)
        for radix in fft_radices(2 * length):
            turns = np.outer(np.arange(length // radix), np.arange(1, radix)) / length
            length //= radix
            trig.radix[trig.stages], trig.gap[trig.stages] = radix, length
            trig.twiddles[trig.stages] = <double*>self.copy(np.exp(2j * np.pi * turns), complex)
            trig.stages += 1
            rows = np.add.outer(length * np.arange(radix), rows).ravel()
        return rows

    cdef int split(self, outputs, part) except -1:
        """Plan for a single series: a transform within each lane, and then one across them."""
        cdef Trig* trig = &self.single_trig
        cdef Py_ssize_t lanes = loops.lanes, rows = trig.points // lanes
        within = self.add_stages(trig, rows)
        trig.turn = trig.stages
        across = self.add_stages(trig, lanes)
        phases = np.exp(2j * np.pi / trig.points * np.outer(np.argsort(within), np.arange(lanes)))
        trig.phases = <double*>self.copy(np.stack([phases.real, phases.imag], axis=1), float)
        tile, lane = np.divmod(within[outputs % rows], lanes)
        slot = (2 * (lanes * tile + across[outputs // rows]) + part) * lanes + lane
        self.single = self.axis
        self.single.trig, self.single.slots = trig, 2 * rows
        self.single.slot = <Py_ssize_t*>self.copy(slot, np.intp)
        return 0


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

    With `wavelet`, it applies to the inverse transform of the first `modes` coefficients.
    """

    def __cinit__(self, matrix, WaveletFilters wavelet=None, modes=None):
        nodes, length = matrix.shape
        self.place(np.arange(nodes), length if wavelet is None else modes, padded(nodes))
        pack_banded(self, &self.axis.matrix, matrix)
        pack_banded(self, &self.axis.transpose, matrix.T)
        self.axis.length = length
        if wavelet is not None:
            wavelet.check_length(length)
            if modes > length:
                raise ValueError(f"{modes} modes do not fit a transform of length {length}")
            self.wavelet, self.axis.filters = wavelet, &wavelet.filters


cdef class GridPlan(Memory):
    """The tensor product of one to three axes. Arrays have one flattened series in each row."""

    def __cinit__(self, axes):
        self.axes = tuple(axes)
        if not 1 <= len(self.axes) <= 3:
            raise ValueError(f"a grid has 1 to 3 axes, not {len(self.axes)}")
        cdef Grid* grid = &self.grid
        cdef AxisPlan plan
        cdef Py_ssize_t rows = 1, d = len(self.axes)
        for i, plan in enumerate(self.axes):
            if plan is None or plan.axis.slot == NULL:
                raise TypeError("axes must be TrigPlan or MatrixPlan objects")
            grid.longest = max(
                grid.longest, padded(max(plan.axis.slots + 1, plan.axis.modes, plan.axis.length))
            )
            if i == d - 1:
                grid.inner = &plan.axis
            elif i == 0:
                grid.outer = &plan.axis
            else:
                grid.middle, rows = &plan.axis, plan.axis.nodes
        self.shape = tuple([plan.modes for plan in self.axes])
        self.nodes = tuple([plan.nodes for plan in self.axes])
        self.node_count = math.prod(self.nodes)
        grid.size = math.prod(self.shape)
        grid.batch, grid.planes = loops.lanes, 1
        if d > 1:
            grid.batch, grid.rest = 1, grid.size // grid.outer.modes
            grid.planes = (grid.outer.nodes + loops.lanes - 1) // loops.lanes
            # The slack keeps the planes off a power-of-two stride, where they would share a
            # few sets of the cache.
            grid.plane_stride = padded(grid.rest) + 2
        grid.lines = grid.planes * rows
        grid.work = padded(FILTER_WORK + loops.lanes * (
            4 * grid.longest + grid.planes * grid.plane_stride + rows * grid.inner.modes
        ))
        self.single = self.grid
        if d == 1 and plan.single.trig != NULL:
            self.single.inner, self.single.batch = &plan.single, 1

    cdef Py_ssize_t packed_size(self) noexcept:
        return self.grid.lines * self.grid.inner.slots * loops.lanes

    cdef double* pack_all(self, arrays, Memory owner) except NULL:
        cdef double* packed = owner.zeros(len(arrays) * self.packed_size())
        cdef const double[::1] values
        cdef Py_ssize_t i
        for i in range(len(arrays)):
            check_shape("values at the nodes", np.shape(arrays[i]), self.nodes)
            values = np.ascontiguousarray(arrays[i], float).ravel()
            loops.pack(&self.grid, &values[0], packed + i * self.packed_size())
        return packed

    def synthesize(self, const double[:, ::1] c, double[:, ::1] out=None):
        """The values at the nodes."""
        return self.apply(c, out, False)

    def adjoint(self, const double[:, ::1] values, double[:, ::1] out=None):
        """The transpose of `synthesize`."""
        return self.apply(values, out, True)

    def apply(self, const double[:, ::1] source, double[:, ::1] out, bint adjoint):
        cdef Py_ssize_t count = source.shape[0], size = self.grid.size
        widths = [self.node_count, size] if adjoint else [size, self.node_count]
        if out is None:
            out = np.empty((count, widths[1]))
        check_shape("the input", (count, source.shape[1]), (count, widths[0]))
        check_shape("out", (out.shape[0], out.shape[1]), (count, widths[1]))
        cdef Scratch work = Scratch(self.rows_work())
        with nogil:
            self.apply_rows(adjoint, count, &source[0, 0], &out[0, 0], work.data)
        return out.base

    cdef Py_ssize_t rows_work(self) noexcept nogil:
        return self.grid.work + padded(self.grid.size * self.grid.batch)

    cdef void apply_rows(
        self, bint adjoint, Py_ssize_t count, const double* source, double* out, double* work
    ) noexcept nogil:
        cdef const Grid* grid = &self.single if count == 1 else &self.grid
        cdef Py_ssize_t i = 0, used
        cdef double* c = work + grid.work
        while i < count:
            used = min(grid.batch, count - i)
            if adjoint:
                loops.adjoint(grid, source + i * self.node_count, c, used, work)
                store_rows(c, used, grid.size, grid.batch, out + i * grid.size)
            else:
                load_rows(source + i * grid.size, used, grid.size, grid.batch, c)
                loops.synthesize(grid, c, out + i * self.node_count, used, work)
            i += used
