# Tensor-product synthesis and its adjoint, as one sweep over the lines of the grid.
#
# Each line is synthesised, visited and analysed while it is in the first cache, so the values at
# the nodes are never stored unless the visitor stores them.

ctypedef void (*Visitor)(void* context, vec* line, Py_ssize_t index) noexcept nogil


cdef struct Scratch:
    vec* panel
    vec* line
    vec* planes  # [plane][other axes' coefficients], lanes over the first axis' nodes
    vec* slab  # [middle node][inner coefficient]
    vec* work


cdef void synthesize_outer(const Grid* grid, const double* c, const Scratch* s) noexcept nogil:
    cdef const Axis* axis = grid.outer
    cdef const int* slot = axis.slot
    cdef vec* line = s.line
    cdef vec* out
    cdef vec tile[LANES]
    cdef Py_ssize_t column, plane, stride = grid.plane_stride
    cdef int r
    for column from 0 <= column < grid.rest by LANES:
        columns_to_lanes(c + column, min(LANES, grid.rest - column), axis.modes, grid.rest, s.panel)
        axis_synthesize(axis, s.panel, line, s.work)
        line[axis.slots] = splat(0)
        out = s.planes + column
        for plane in range(grid.planes):
            for r in range(LANES):
                tile[r] = line[slot[plane * LANES + r]]
            transpose(tile)
            for r in range(LANES):
                out[plane * stride + r] = tile[r]


cdef void adjoint_outer(const Grid* grid, double* c, const Scratch* s) noexcept nogil:
    cdef const Axis* axis = grid.outer
    cdef const int* slot = axis.slot
    cdef vec* line = s.line
    cdef const vec* source
    cdef vec tile[LANES]
    cdef Py_ssize_t column, plane, stride = grid.plane_stride
    cdef int r
    for column from 0 <= column < grid.rest by LANES:
        clear(line, axis.slots + 1)
        source = s.planes + column
        for plane in range(grid.planes):
            for r in range(LANES):
                tile[r] = source[plane * stride + r]
            transpose(tile)
            for r in range(LANES):
                line[slot[plane * LANES + r]] += tile[r]
        axis_adjoint(axis, line, s.panel, s.work)
        lanes_to_columns(s.panel, min(LANES, grid.rest - column), axis.modes, grid.rest, c + column)


cdef void synthesize_middle(const Grid* grid, const vec* c, const Scratch* s) noexcept nogil:
    cdef const Axis* axis = grid.middle
    cdef Py_ssize_t i, k, columns = grid.inner.modes
    for k in range(columns):
        for i in range(axis.modes):
            s.panel[i] = c[i * columns + k]
        axis_synthesize(axis, s.panel, s.line, s.work)
        for i in range(axis.nodes):
            s.slab[i * columns + k] = s.line[axis.slot[i]]


cdef void adjoint_middle(const Grid* grid, vec* c, const Scratch* s) noexcept nogil:
    cdef const Axis* axis = grid.middle
    cdef Py_ssize_t i, k, columns = grid.inner.modes
    for k in range(columns):
        clear(s.line, axis.slots)
        for i in range(axis.nodes):
            s.line[axis.slot[i]] += s.slab[i * columns + k]
        axis_adjoint(axis, s.line, s.panel, s.work)
        for i in range(axis.modes):
            c[i * columns + k] = s.panel[i]


cdef void sweep(
    const Grid* grid, const double* source, double* target, Visitor visit, void* context,
    double* work, const unsigned char* empty,
) noexcept nogil:
    """target = adjoint(visit(synthesis(source))). Either end may be NULL.

    Unless `empty` is NULL, the lines that it marks count as zero and are skipped.
    """
    cdef Scratch s
    cdef Py_ssize_t plane, i, columns = grid.inner.modes, rows = grid.lines // grid.planes
    cdef vec* sheet
    cdef vec* c
    s.panel = <vec*>work
    s.line = s.panel + grid.panel
    s.planes = s.line + grid.room
    s.slab = s.planes + grid.planes * grid.plane_stride
    s.work = s.slab + (rows * columns if grid.middle != NULL else 0)
    if grid.outer != NULL and source != NULL:
        synthesize_outer(grid, source, &s)
    for plane in range(grid.planes):
        sheet = s.planes + plane * grid.plane_stride
        if grid.middle != NULL and source != NULL:
            synthesize_middle(grid, sheet, &s)
        for i in range(rows):
            c = sheet if grid.middle == NULL else s.slab + i * columns
            if empty != NULL and empty[plane * rows + i]:
                clear(c, columns)
                continue
            if source != NULL:
                axis_synthesize(
                    grid.inner, <vec*>source if grid.outer == NULL else c, s.line, s.work
                )
            visit(context, s.line, plane * rows + i)
            if target != NULL:
                axis_adjoint(grid.inner, s.line, <vec*>target if grid.outer == NULL else c, s.work)
        if grid.outer != NULL and target != NULL:
            if grid.middle != NULL:
                adjoint_middle(grid, sheet, &s)
            clear(sheet + grid.rest, grid.plane_stride - grid.rest)
    if grid.outer != NULL and target != NULL:
        adjoint_outer(grid, target, &s)


cdef inline Lines natural_lines(
    const Grid* grid, const double* values, Py_ssize_t index
) noexcept nogil:
    """Where a packed line is in an array [node][node]... A batch has it in every lane."""
    cdef Py_ssize_t per_plane = grid.lines // grid.planes, length = grid.inner.nodes
    cdef Py_ssize_t row, rows = 1 if grid.outer == NULL else grid.outer.nodes
    cdef Lines lines
    cdef int r
    lines.length, lines.step, lines.adjacent = length, 1, False
    for r in range(LANES):
        row = min(index // per_plane * LANES + r, rows - 1)
        lines.start[r] = <double*>values + (row * per_plane + index % per_plane) * length
    return lines


cdef inline int spare_lanes(const Grid* grid, Py_ssize_t index) noexcept nogil:
    if grid.outer == NULL or index < grid.lines - grid.lines // grid.planes:
        return 0
    return grid.planes * LANES - grid.outer.nodes


cdef void pack(const Grid* grid, const double* values, double* packed) noexcept nogil:
    """One array of values at the nodes, packed."""
    cdef Py_ssize_t i, k, slots = grid.inner.slots
    cdef Lines lines
    cdef int r
    clear(<vec*>packed, grid.lines * slots)
    for i in range(grid.lines):
        lines = natural_lines(grid, values, i)
        read_lines(&lines, grid.inner.slot, <vec*>packed + i * slots)
        for r in range(LANES - spare_lanes(grid, i), LANES):
            for k in range(i * slots, (i + 1) * slots):
                packed[k * LANES + r] = 0


cdef void unpack(const Grid* grid, const double* packed, double* values) noexcept nogil:
    """The inverse of `pack`. Of a batch, it takes the first series."""
    cdef const Axis* axis = grid.inner
    cdef Py_ssize_t i, k
    cdef Lines lines
    cdef int r
    if axis.single:
        memcpy(values, packed, axis.nodes * sizeof(double))
        return
    for i in range(grid.lines):
        lines = natural_lines(grid, values, i)
        for r in range(1 if grid.outer == NULL else LANES - spare_lanes(grid, i)):
            for k in range(axis.nodes):
                lines.start[r][k] = packed[(i * axis.slots + axis.slot[k]) * LANES + r]
