# Tensor products of axes. An array is transformed one axis at a time. The integrals use a sweep
# instead, which never stores the values at the nodes.

cdef void size_sweep(Grid* grid) noexcept:
    cdef Py_ssize_t work = 0, rows = 1 if grid.middle == NULL else grid.middle.nodes
    cdef const Axis* axes[3]
    cdef const Axis* axis
    axes[:] = [grid.outer, grid.middle, grid.inner]
    grid.panel = grid.room = 0
    for axis in axes:
        if axis != NULL:
            grid.room, work = max(grid.room, axis.room), max(work, axis.work)
            if axis != grid.inner or grid.outer != NULL:
                grid.panel = max(grid.panel, axis.modes)
    grid.lines = grid.planes * rows
    grid.work = padded(work + loops.lanes * (
        grid.panel + grid.room + grid.planes * grid.plane_stride
        + (0 if grid.middle == NULL else rows * grid.inner.modes)
    ))


cdef class GridPlan(Memory):
    """The tensor product of one to three axes. Arrays have one flattened series in each row."""

    def __cinit__(self, axes):
        self.axes = tuple(axes)
        self.d = len(self.axes)
        if not 1 <= self.d <= 3:
            raise ValueError(f"a grid has 1 to 3 axes, not {self.d}")
        cdef Grid* grid = &self.grid
        cdef AxisPlan plan
        for i, plan in enumerate(self.axes):
            if plan is None or plan.lock is None:
                raise TypeError("axes must be TrigPlan or MatrixPlan objects")
            if i == self.d - 1:
                grid.inner = &plan.axis
            elif i == 0:
                grid.outer = &plan.axis
            else:
                grid.middle = &plan.axis
        self.shape = tuple([plan.modes for plan in self.axes])
        self.nodes = tuple([plan.nodes for plan in self.axes])
        self.node_count = math.prod(self.nodes)
        grid.size = math.prod(self.shape)
        grid.batch, grid.planes = loops.lanes, 1
        if self.d > 1:
            grid.batch, grid.rest = 1, grid.size // grid.outer.modes
            grid.planes = (grid.outer.nodes + loops.lanes - 1) // loops.lanes
            # The slack keeps the planes off a power-of-two stride, where they would share a
            # few sets of the cache.
            grid.plane_stride = padded(grid.rest) + 2
        size_sweep(grid)
        self.single = self.grid
        if self.d == 1 and plan.prefers_single(1, 1):
            self.single.inner, self.single.batch = &plan.single, 1
            size_sweep(&self.single)
        self.order_passes()

    cdef int order_passes(self) except -1:
        """Long axes go first, while the array is small. The rest go in order, to end on rows."""
        cdef AxisPlan plan
        cdef Py_ssize_t i
        lengths = list(self.shape)
        order = sorted([(self.nodes[i] ** 2 <= 16 * self.node_count, i) for i in range(self.d)])
        for i, (_, a) in enumerate(order):
            plan = self.axes[a]
            self.passes[i] = Pass(<void*>plan, math.prod(lengths[:a]), math.prod(lengths[a + 1:]))
            lengths[a] = plan.nodes
            if i < self.d - 1:
                self.stages[i] = padded(math.prod(lengths))
        return 0

    cdef int build_sweeps(self) except -1:
        cdef AxisPlan plan
        for plan in self.axes:
            plan.build(False)
            if self.single.inner.single:
                plan.build(True)
        return 0

    cdef Py_ssize_t packed_size(self) noexcept:
        return self.grid.lines * self.grid.inner.slots * loops.lanes

    cdef double* pack_all(self, arrays, Memory owner) except NULL:
        cdef double* packed = owner.zeros(len(arrays) * self.packed_size())
        cdef const double[::1] values
        cdef Py_ssize_t i
        self.build_sweeps()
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
        self.transform(adjoint, count, &source[0, 0], &out[0, 0])
        return out.base

    cdef int transform(
        self, bint adjoint, Py_ssize_t count, const double* source, double* out
    ) except -1:
        cdef Scratch work = Scratch(self.prepare(count))
        with nogil:
            self.apply_rows(adjoint, count, source, out, work.data)
        return 0

    cdef Py_ssize_t prepare(self, Py_ssize_t count) except -1:
        """Build what `apply_rows` needs for this many rows, and return the size of its work."""
        cdef Py_ssize_t i, size, work = 0
        cdef const Axis* axis
        cdef Pass turn
        for i in range(self.d):
            turn = self.passes[i]
            axis = axis_for(&turn, count if self.d == 1 else 1)
            (<AxisPlan>turn.plan).build(axis.single)
            if not axis.single:
                size = (axis.modes + axis.room) * loops.lanes
            else:
                size = 0 if turn.after == 1 else padded(axis.modes) + padded(axis.nodes)
            work = max(work, size + axis.work)
        return self.stages[0] + self.stages[1] + work

    cdef void apply_rows(
        self, bint adjoint, Py_ssize_t count, const double* source, double* out, double* work
    ) noexcept nogil:
        cdef double* arrays[4]  # before and after each pass of a synthesis
        cdef Py_ssize_t row, step, i, together = count if self.d == 1 else 1
        cdef const Pass* turn
        arrays[1], arrays[2] = work, work + self.stages[0]
        work = arrays[2] + self.stages[1]
        for row in range(count // together if count else 0):
            arrays[0] = (out if adjoint else <double*>source) + row * self.grid.size
            arrays[self.d] = (<double*>source if adjoint else out) + row * self.node_count
            for step in range(self.d):
                i = self.d - 1 - step if adjoint else step
                turn = &self.passes[i]
                loops.transform_axis(
                    axis_for(turn, together), adjoint, arrays[i + adjoint],
                    arrays[i + (not adjoint)], together * turn.before, turn.after, work,
                )


cdef inline const Axis* axis_for(const Pass* turn, Py_ssize_t count) noexcept nogil:
    if (<AxisPlan>turn.plan).prefers_single(count * turn.before, turn.after):
        return &(<AxisPlan>turn.plan).single
    return &(<AxisPlan>turn.plan).axis
