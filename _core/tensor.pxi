# Tensor-product synthesis and its adjoint, as one sweep over the lines of the grid.
#
# Each line is synthesised, visited and analysed while it is in the first cache, so the values at
# the nodes are never stored unless the visitor stores them.

ctypedef void (*Visitor)(void* context, vec* line, Py_ssize_t index) noexcept nogil


cdef void axis_synthesize(const Axis* axis, const vec* c, vec* line, vec* work) noexcept nogil:
    if axis.trig != NULL:
        trig_synthesize(axis.trig, c, line)
    elif axis.filters == NULL:
        banded_product(&axis.matrix, c, line)
    else:
        memcpy(line, c, axis.modes * sizeof(vec))
        clear(line + axis.modes, axis.length - axis.modes)
        cascade_lanes(axis.filters, True, line, work, axis.length, work + axis.length)
        banded_product(&axis.matrix, work, line)


cdef void axis_adjoint(const Axis* axis, vec* line, vec* c, vec* work) noexcept nogil:
    """Overwrites `line`."""
    if axis.trig != NULL:
        trig_adjoint(axis.trig, line, c)
        return
    banded_product(&axis.transpose, line, work)
    if axis.filters != NULL:
        cascade_lanes(axis.filters, False, work, line, axis.length, work + padded(axis.length))
        work = line
    memcpy(c, work, axis.modes * sizeof(vec))


cdef struct Scratch:
    vec* panel
    vec* line
    vec* planes  # [plane][other axes' coefficients], lanes over the first axis' nodes
    vec* slab  # [middle node][inner coefficient]
    vec* work


cdef void synthesize_outer(const Grid* grid, const double* c, const Scratch* s) noexcept nogil:
    cdef const Axis* axis = grid.outer
    cdef const Py_ssize_t* slot = axis.slot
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
    cdef const Py_ssize_t* slot = axis.slot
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
    s.line = s.panel + grid.longest
    s.planes = s.line + grid.longest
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


# Arrays in the natural order: [series][node] in one dimension, else [node][node]...

cdef struct Natural:
    const Grid* grid
    double* values
    Py_ssize_t rows  # series in one dimension, else nodes of the first axis
    Py_ssize_t width  # doubles in a slot


cdef inline double* natural_row(const Natural* array, Py_ssize_t index, int r) noexcept nogil:
    cdef const Grid* grid = array.grid
    cdef Py_ssize_t per_plane = grid.lines // grid.planes
    cdef Py_ssize_t row = index // per_plane * LANES + r
    if row >= array.rows:
        return NULL
    return array.values + (row * per_plane + index % per_plane) * grid.inner.nodes


cdef void store_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef const Axis* axis = (<Natural*>context).grid.inner
    cdef const Py_ssize_t* slot = axis.slot
    cdef double* row
    cdef Py_ssize_t i, width = (<Natural*>context).width
    cdef int r
    for r in range(LANES):
        row = natural_row(<Natural*>context, index, r)
        if row != NULL:
            for i in range(axis.nodes):
                row[i] = (<double*>line)[slot[i] * width + r]


cdef void load_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    """Nodes that share a slot add up."""
    cdef const Axis* axis = (<Natural*>context).grid.inner
    cdef const Py_ssize_t* slot = axis.slot
    cdef const double* row
    cdef Py_ssize_t i, width = (<Natural*>context).width
    cdef int r
    clear(line, axis.slots)
    for r in range(LANES):
        row = natural_row(<Natural*>context, index, r)
        if row != NULL:
            for i in range(axis.nodes):
                (<double*>line)[slot[i] * width + r] += row[i]


cdef inline Natural natural(
    const Grid* grid, const double* values, Py_ssize_t series
) noexcept nogil:
    if grid.outer == NULL:
        return Natural(grid, <double*>values, series, grid.batch)
    return Natural(grid, <double*>values, grid.outer.nodes, LANES)


cdef void synthesize(
    const Grid* grid, const double* c, double* values, Py_ssize_t series, double* work
) noexcept nogil:
    cdef Natural array = natural(grid, values, series)
    sweep(grid, c, NULL, store_line, &array, work, NULL)


cdef void adjoint(
    const Grid* grid, const double* values, double* c, Py_ssize_t series, double* work
) noexcept nogil:
    cdef Natural array = natural(grid, values, series)
    sweep(grid, NULL, c, load_line, &array, work, NULL)


cdef void pack(const Grid* grid, const double* values, double* packed) noexcept nogil:
    """One array of values at the nodes, packed. A batch gets it in every lane."""
    cdef Natural array = natural(grid, values, 1)
    cdef vec* lines = <vec*>packed
    cdef Py_ssize_t i, slots = grid.inner.slots
    for i in range(grid.lines):
        load_line(&array, lines + i * slots, i)
    if grid.batch > 1:
        for i in range(slots):
            lines[i] = splat(lane(lines[i], 0))


cdef void unpack(const Grid* grid, const double* packed, double* values) noexcept nogil:
    cdef Natural array = natural(grid, values, 1)
    cdef Py_ssize_t i
    for i in range(grid.lines):
        store_line(&array, <vec*>packed + i * grid.inner.slots, i)
