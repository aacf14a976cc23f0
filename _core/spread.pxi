# Between scattered points and a regular grid, through a short stencil on each axis.
# Cells are clamped, so no input leaves the grid.

cdef enum:
    DIGIT_GROUPS = 7  # of 8 binary digits each: all that a double has
    LARGE_GRID = 65536  # nodes; beyond the second cache it pays to order the points


cdef inline Py_ssize_t cell_of(const Stencil* stencil, double x) noexcept nogil:
    cdef Py_ssize_t half, cell = 0, remaining = stencil.cells
    if stencil.edges == NULL:
        return <Py_ssize_t>min(x * stencil.cells, stencil.cells - 1.0) if x > 0 else 0
    while remaining > 1:  # a binary search with no branch on the data
        half = remaining >> 1
        cell += half * (stencil.edges[cell + half] <= x)
        remaining -= half
    return cell


cdef inline void polynomial_weights(
    const Stencil* stencil, int width, const double* offsets, Py_ssize_t count, double* weights
) noexcept nogil:
    """Horner's rule in 2 offset - 1, for as many points at once as fill eight registers."""
    cdef int together = 8 * LANES // PAD, parts = PAD // LANES, q, r, v, part
    cdef const vec* table
    cdef vec sums[8]
    cdef double t[8]
    cdef Py_ssize_t i = 0
    while i < count:
        for r in range(together):
            t[r] = 2 * offsets[min(i + r, count - 1)] - 1
        for part from 0 <= part < width by PAD:
            table = <const vec*>(stencil.table + part)
            for r in range(together):
                for v in range(parts):
                    sums[r * parts + v] = table[v]
            for q in range(stencil.degree):
                table += width // LANES
                for r in range(together):
                    for v in range(parts):
                        sums[r * parts + v] = sums[r * parts + v] * t[r] + table[v]
            for r in range(together):
                for v in range(parts):
                    (<vec*>(weights + (i + r) * width + part))[v] = sums[r * parts + v]
        i += together


cdef inline void cascade_weights(
    const Stencil* stencil, int width, double offset, double* weights
) noexcept nogil:
    """Translates of a refinable function, as a product of one matrix per 8 binary digits.

    The table holds [digits][column][row] for the 256 matrices, then [digits][row] for the values
    at multiples of 1/256, with a last row for the offset 1.
    """
    cdef const double* values = stencil.table + 256 * width * width
    cdef const vec* column
    cdef vec sums[MAX_WIDTH]
    cdef uint64_t digits
    cdef int group = DIGIT_GROUPS - 1, k, v
    if not 0 <= offset < 1:
        memcpy(weights, values + (256 * width if offset >= 1 else 0), width * sizeof(double))
        return
    digits = <uint64_t>(offset * 72057594037927936.0)  # 2**56
    while group and not digits & 255:
        digits >>= 8
        group -= 1
    memcpy(weights, values + (digits & 255) * width, width * sizeof(double))
    for _ in range(group):
        digits >>= 8
        column = <const vec*>(stencil.table + (digits & 255) * width * width)
        for v in range(width // LANES):
            sums[v] = splat(0)
        for k in range(width):
            for v in range(width // LANES):
                sums[v] += column[k * (width // LANES) + v] * weights[k]
        memcpy(weights, sums, width * sizeof(double))


cdef void stencils(
    const Stencil* stencil, const double* x, Py_ssize_t stride, Py_ssize_t count,
    Py_ssize_t* cells, double* weights,
) noexcept nogil:
    """The first nodes and the weights of up to BATCH points; `weights` has room for BATCH."""
    cdef double offsets[BATCH]
    cdef Stencil axis = stencil[0]
    cdef Py_ssize_t i, cell
    for i in range(count):
        cell = cell_of(&axis, x[i * stride])
        if axis.edges == NULL:
            cells[i], offsets[i] = cell, x[i * stride] * axis.cells - cell
        else:
            cells[i], offsets[i] = cell * axis.width, x[i * stride] - axis.edges[cell]
            offsets[i] /= axis.edges[cell + 1] - axis.edges[cell]
    if stencil.degree >= 0:
        if stencil.width == 8:
            polynomial_weights(stencil, 8, offsets, count, weights)
        else:
            polynomial_weights(stencil, stencil.width, offsets, count, weights)
        return
    for i in range(count):
        if stencil.width == 8:
            cascade_weights(stencil, 8, offsets[i], weights + 8 * i)
        elif stencil.width == 16:
            cascade_weights(stencil, 16, offsets[i], weights + 16 * i)
        else:
            cascade_weights(stencil, 24, offsets[i], weights + 24 * i)


cdef struct Patches:
    # For each point of a batch, its corner in the grid and its weights, on three axes of which
    # the leading ones may be absent.
    Py_ssize_t corner[BATCH]
    Py_ssize_t stride[3]
    int width[3]
    double weights[3][BATCH * MAX_WIDTH]


cdef void find_patches(
    const Stencil* axes, int d, const double* points, Py_ssize_t count, Patches* patches
) noexcept nogil:
    cdef Py_ssize_t cells[BATCH]
    cdef Py_ssize_t i, stride = 1
    cdef int a, k
    memset(patches.corner, 0, sizeof(patches.corner))
    for a in range(2, -1, -1):
        k = a + d - 3
        patches.stride[a] = stride
        patches.width[a] = axes[k].width if k >= 0 else 1
        if k >= 0:
            stencils(axes + k, points + k, d, count, cells, patches.weights[a])
            for i in range(count):
                patches.corner[i] += cells[i] * stride
            stride *= axes[k].nodes
        else:
            for i in range(count):
                patches.weights[a][i] = 1


cdef inline void deposit(
    const Patches* patches, int layers, int rows, int width, const double* masses,
    Py_ssize_t count, double* grid,
) noexcept nogil:
    cdef Py_ssize_t i, layer_stride = patches.stride[0], row_stride = patches.stride[1]
    cdef vec along[MAX_WIDTH]
    cdef vec* row
    cdef double* corner
    cdef double mass, weight
    cdef int a, b, v
    for i in range(count):
        corner = grid + patches.corner[i]
        mass = masses[i] if masses != NULL else 1
        for v in range(width // LANES):
            along[v] = (<const vec*>&patches.weights[2][i * width])[v] * mass
        for a in range(layers):
            for b in range(rows):
                weight = patches.weights[1][i * rows + b] if rows > 1 else 1
                if layers > 1:
                    weight *= patches.weights[0][i * layers + a]
                row = <vec*>(corner + a * layer_stride + b * row_stride)
                for v in range(width // LANES):
                    row[v] += along[v] * weight


cdef inline void collect(
    const Patches* patches, int width, Py_ssize_t count, const double* grid, double* values
) noexcept nogil:
    cdef int a, b, v, layers = patches.width[0], rows = patches.width[1]
    cdef vec sums[MAX_WIDTH]
    cdef const vec* row
    cdef double weight
    cdef Py_ssize_t i
    for i in range(count):
        for v in range(width // LANES):
            sums[v] = splat(0)
        for a in range(layers):
            for b in range(rows):
                weight = patches.weights[0][i * layers + a] * patches.weights[1][i * rows + b]
                row = <const vec*>(
                    grid + patches.corner[i] + a * patches.stride[0] + b * patches.stride[1]
                )
                for v in range(width // LANES):
                    sums[v] += row[v] * weight
        values[i] = lane_sum(dot(sums, <const vec*>&patches.weights[2][i * width], width // LANES))


cdef void spread_in_order(
    const Stencil* axes, int d, const double* points, const double* masses, Py_ssize_t count,
    double* grid,
) noexcept nogil:
    cdef Patches patches
    cdef const double* some
    cdef Py_ssize_t i, n
    for i from 0 <= i < count by BATCH:
        n = min(BATCH, count - i)
        some = masses + i if masses != NULL else NULL
        find_patches(axes, d, points + i * d, n, &patches)
        # Literal widths for the common cases keep a point's weights in registers.
        if d == 1 and patches.width[2] == 8:
            deposit(&patches, 1, 1, 8, some, n, grid)
        elif d == 2 and patches.width[1] == patches.width[2] == 8:
            deposit(&patches, 1, 8, 8, some, n, grid)
        elif patches.width[2] == 8:
            deposit(&patches, patches.width[0], patches.width[1], 8, some, n, grid)
        elif patches.width[2] == 16:
            deposit(&patches, patches.width[0], patches.width[1], 16, some, n, grid)
        else:
            deposit(&patches, patches.width[0], patches.width[1], 24, some, n, grid)


cdef void order_by_tile(
    const Stencil* axes, int d, const double* points, Py_ssize_t count, int* place
) noexcept nogil:
    """place[i] becomes point i's rank in a counting sort by tile of the grid."""
    cdef int starts[SORT_TILES + 1]
    cdef int shifts[3]
    cdef int a, tile, per_axis = 32 if d == 2 else 16
    cdef Py_ssize_t i, cell
    memset(starts, 0, sizeof(starts))
    for a in range(d):
        shifts[a] = 0
        while (axes[a].cells - 1) >> shifts[a] >= per_axis:
            shifts[a] += 1
    for i in range(count):
        tile = 0
        for a in range(d):
            cell = cell_of(axes + a, points[i * d + a])
            tile = tile * per_axis + <int>(cell >> shifts[a])
        place[i] = tile
        starts[tile + 1] += 1
    for tile in range(SORT_TILES):
        starts[tile + 1] += starts[tile]
    for i in range(count):
        tile = place[i]
        place[i] = starts[tile]
        starts[tile] += 1


cdef void spread(
    const Stencil* axes, int d, const double* points, const double* masses, Py_ssize_t count,
    double* grid, double* work,
) noexcept nogil:
    """Add each point's mass (1 if `masses` is NULL) to the grid.

    `work` holds (d + 2) min(count, SORT_CHUNK) doubles.
    """
    cdef Py_ssize_t first, i, n, nodes = 1, room = min(count, SORT_CHUNK)
    cdef double* ordered_masses = work + d * room if masses != NULL else NULL
    cdef int* place = <int*>(work + (d + 1) * room)
    cdef int a
    for a in range(d):
        nodes *= axes[a].nodes
    if d == 1 or nodes < LARGE_GRID:
        spread_in_order(axes, d, points, masses, count, grid)
        return
    for first from 0 <= first < count by SORT_CHUNK:
        n = min(SORT_CHUNK, count - first)
        order_by_tile(axes, d, points + first * d, n, place)
        for i in range(n):
            for a in range(d):
                work[place[i] * d + a] = points[(first + i) * d + a]
            if masses != NULL:
                ordered_masses[place[i]] = masses[first + i]
        spread_in_order(axes, d, work, ordered_masses, n, grid)


cdef void interpolate(
    const Stencil* axes, int d, const double* points, Py_ssize_t count, const double* grid,
    double* values,
) noexcept nogil:
    """The adjoint of `spread`."""
    cdef Patches patches
    cdef Py_ssize_t i, n
    for i from 0 <= i < count by BATCH:
        n = min(BATCH, count - i)
        find_patches(axes, d, points + i * d, n, &patches)
        if patches.width[2] == 8:
            collect(&patches, 8, n, grid, values + i)
        elif patches.width[2] == 16:
            collect(&patches, 16, n, grid, values + i)
        else:
            collect(&patches, 24, n, grid, values + i)
