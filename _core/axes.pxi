# The map of one axis: on a line of vectors, on a single series, and along an axis of an array.

cdef void single_synthesize(
    const Axis* axis, const double* c, double* values, double* work
) noexcept nogil:
    if axis.series != NULL:
        series_synthesize(axis, c, values, work)
        return
    if axis.filters != NULL:
        if axis.modes < axis.length:
            memcpy(work + axis.length, c, axis.modes * sizeof(double))
            memset(work + axis.length + axis.modes, 0, (axis.length - axis.modes) * sizeof(double))
            c = work + axis.length
        cascade_single(axis.filters, True, c, work, axis.length, work + 2 * axis.length)
        c = work
    banded_single(&axis.matrix, c, axis.nodes, values)


cdef void single_adjoint(
    const Axis* axis, const double* values, double* c, double* work
) noexcept nogil:
    cdef double* whole = c if axis.modes == axis.length else work + axis.length
    if axis.series != NULL:
        series_adjoint(axis, values, c, work)
    elif axis.filters == NULL:
        banded_single(&axis.transpose, values, axis.modes, c)
    else:
        banded_single(&axis.transpose, values, axis.length, work)
        cascade_single(axis.filters, False, work, whole, axis.length, work + 2 * axis.length)
        if whole != c:
            memcpy(c, whole, axis.modes * sizeof(double))


cdef void axis_synthesize(const Axis* axis, const vec* c, vec* line, vec* work) noexcept nogil:
    if axis.single:
        clear(line + axis.slots - 2, 2)
        single_synthesize(axis, <const double*>c, <double*>line, <double*>work)
    elif axis.trig != NULL:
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
    if axis.single:
        single_adjoint(axis, <double*>line, <double*>c, <double*>work)
    elif axis.trig != NULL:
        trig_adjoint(axis.trig, line, c)
    else:
        banded_product(&axis.transpose, line, work)
        if axis.filters != NULL:
            cascade_lanes(axis.filters, False, work, line, axis.length, work + padded(axis.length))
            work = line
        memcpy(c, work, axis.modes * sizeof(vec))


cdef struct Lines:
    # LANES lines of an array [before][length][after]. Spare lanes repeat the last line.
    double* start[LANES]
    Py_ssize_t length, step
    bint adjacent  # whether the lanes lie side by side


cdef inline Lines lines_from(
    const double* array, Py_ssize_t first, Py_ssize_t used, Py_ssize_t length, Py_ssize_t after
) noexcept nogil:
    cdef Lines lines
    cdef Py_ssize_t column = first % after
    cdef double* start = <double*>array + (first - column) * length
    cdef int r
    lines.length, lines.step = length, after
    lines.adjacent = used == LANES and column + LANES <= after
    for r in range(LANES):
        lines.start[r] = start + column
        column += r + 1 < used
        if column == after:
            start, column = start + length * after, 0
    return lines


cdef inline void settle(vec* panel, const int* slot, Py_ssize_t k, vec value) noexcept nogil:
    """Nodes that share a slot add up."""
    if slot == NULL:
        panel[k] = value
    else:
        panel[slot[k]] += value


cdef inline void read_lines(const Lines* lines, const int* slot, vec* panel) noexcept nogil:
    cdef vec tile[LANES]
    cdef Py_ssize_t k, step = lines.step, length = lines.length
    cdef Py_ssize_t whole = length - length % LANES if step == 1 else 0
    cdef int r
    if lines.adjacent:
        for k in range(length):
            prefetch(lines.start[0] + k * step + 2 * LANES - 1)
            settle(panel, slot, k, load(lines.start[0] + k * step))
        return
    for k from 0 <= k < whole by LANES:
        for r in range(LANES):
            tile[r] = load(lines.start[r] + k)
        transpose(tile)
        for r in range(LANES):
            settle(panel, slot, k + r, tile[r])
    for k in range(whole, length):
        settle(panel, slot, k, gather(lines.start, k * step))


cdef inline void write_lines(const vec* panel, const int* slot, const Lines* lines) noexcept nogil:
    cdef vec tile[LANES]
    cdef Py_ssize_t k, step = lines.step, length = lines.length
    cdef Py_ssize_t whole = length - length % LANES if step == 1 else 0
    cdef int r
    if lines.adjacent:
        for k in range(length):
            prefetch(lines.start[0] + k * step + 2 * LANES - 1)
            store(lines.start[0] + k * step, panel[k if slot == NULL else slot[k]])
        return
    for k from 0 <= k < whole by LANES:
        for r in range(LANES):
            tile[r] = panel[k + r if slot == NULL else slot[k + r]]
        transpose(tile)
        for r in range(LANES):
            store(lines.start[r] + k, tile[r])
    for k in range(whole, length):
        for r in range(LANES):
            lines.start[r][k * step] = lane(panel[k if slot == NULL else slot[k]], r)


cdef void transform_in_lanes(
    const Axis* axis, bint adjoint, const double* source, double* target, Py_ssize_t count,
    Py_ssize_t after, vec* panel,
) noexcept nogil:
    cdef vec* line = panel + axis.modes
    cdef Lines modes, nodes
    cdef Py_ssize_t first, used
    for first from 0 <= first < count by LANES:
        used = min(LANES, count - first)
        modes = lines_from(target if adjoint else <double*>source, first, used, axis.modes, after)
        nodes = lines_from(<double*>source if adjoint else target, first, used, axis.nodes, after)
        if adjoint:
            clear(line, axis.slots)
            read_lines(&nodes, axis.slot, line)
            axis_adjoint(axis, line, panel, line + axis.room)
            write_lines(panel, NULL, &modes)
        else:
            read_lines(&modes, NULL, panel)
            axis_synthesize(axis, panel, line, line + axis.room)
            write_lines(line, axis.slot, &nodes)


cdef void transform_axis(
    const Axis* axis, bint adjoint, const double* source, double* target, Py_ssize_t before,
    Py_ssize_t after, double* work,
) noexcept nogil:
    """Synthesis, or its adjoint, along the middle axis of [before][length][after].

    Besides the axis' own work, there has to be room for its modes and for a line: as vectors for
    lanes, and as doubles for a single series unless `after` is 1.
    """
    cdef Py_ssize_t given = axis.nodes if adjoint else axis.modes
    cdef Py_ssize_t wanted = axis.modes if adjoint else axis.nodes
    cdef Py_ssize_t row, column, k
    cdef double* x = work + axis.work
    cdef double* y = x + padded(given)
    if not axis.single:
        transform_in_lanes(axis, adjoint, source, target, before * after, after, <vec*>work)
        return
    for row in range(before):
        for column in range(after):
            if after == 1:
                x = <double*>source
                y = target
            else:
                for k in range(given):
                    x[k] = source[k * after + column]
            if adjoint:
                single_adjoint(axis, x, y, work)
            else:
                single_synthesize(axis, x, y, work)
            if after > 1:
                for k in range(wanted):
                    target[k * after + column] = y[k]
        source += given * after
        target += wanted * after
