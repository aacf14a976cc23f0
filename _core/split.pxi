# One complex FFT that is split over the lanes, in natural order at both ends.
#
# The sequence is read as a matrix. Its columns are transformed LANES at a time, twiddled and
# transposed into tiles of LANES rows, and then each tile is transformed. Whole vectors are read and
# written, so the sequence has PAD spare doubles at its end.

cdef inline void apply_phase(const Phases* phases, size_t v, vec* re, vec* im) noexcept nogil:
    """Multiply by vector v of the phases. Swapping re and im multiplies by the conjugate."""
    cdef size_t block = v // PAD_VECTORS, part = v % PAD_VECTORS
    cdef const vec* coarse = <const vec*>phases.coarse + block // FINE * 2 * PAD_VECTORS + part
    cdef const vec* fine = <const vec*>phases.fine + block % FINE * 2 * PAD_VECTORS + part
    multiply(re, im, splat(phases.first[2 * block]), splat(phases.first[2 * block + 1]))
    multiply(re, im, fine[0], fine[PAD_VECTORS])
    if phases.coarse != NULL:
        multiply(re, im, coarse[0], coarse[PAD_VECTORS])


cdef inline Py_ssize_t whole_vectors(Py_ssize_t count) noexcept nogil:
    return (count + LANES - 1) // LANES


cdef inline void twiddle_row(
    const Split* plan, size_t panel, Py_ssize_t row, vec* re, vec* im
) noexcept nogil:
    cdef size_t block = panel // PAD_VECTORS, part = panel % PAD_VECTORS
    cdef const double* turn = plan.turns + 2 * (block * padded(plan.columns.points) + row)
    cdef const vec* step = <const vec*>plan.steps + row * 2 * PAD_VECTORS + part
    multiply(re, im, splat(turn[0]), splat(turn[1]))
    multiply(re, im, step[0], step[PAD_VECTORS])


cdef inline vec* tile_at(const Split* plan, vec* tiles, Py_ssize_t tile) noexcept nogil:
    # The slack keeps the tiles off a power-of-two stride, where they would share cache sets.
    return tiles + 2 * tile * (padded(plan.rows.points) + 1)


cdef void columns_to_tiles(
    const Split* plan, Py_ssize_t panel, vec* z, vec* tiles
) noexcept nogil:
    cdef vec re[LANES]
    cdef vec im[LANES]
    cdef vec* out
    cdef Py_ssize_t tile, at
    cdef int r
    fft(&plan.columns, z, False)
    for tile in range(whole_vectors(plan.columns.points)):
        for r in range(LANES):
            at = plan.columns.order[tile * LANES + r]
            re[r], im[r] = z[2 * at], z[2 * at + 1]
            twiddle_row(plan, panel, tile * LANES + r, re + r, im + r)
        transpose(re)
        transpose(im)
        out = tile_at(plan, tiles, tile) + 2 * LANES * panel
        for r in range(LANES):
            out[2 * r], out[2 * r + 1] = re[r], im[r]


cdef void tiles_to_columns(
    const Split* plan, Py_ssize_t panel, vec* tiles, vec* z
) noexcept nogil:
    """The adjoint of `columns_to_tiles`, for a matrix of whole tiles."""
    cdef vec re[LANES]
    cdef vec im[LANES]
    cdef const vec* source
    cdef Py_ssize_t tile, at
    cdef int r
    for tile in range(plan.columns.points // LANES):
        source = tile_at(plan, tiles, tile) + 2 * LANES * panel
        for r in range(LANES):
            re[r], im[r] = source[2 * r], source[2 * r + 1]
        transpose(re)
        transpose(im)
        for r in range(LANES):
            twiddle_row(plan, panel, tile * LANES + r, im + r, re + r)
            at = plan.columns.order[tile * LANES + r]
            z[2 * at], z[2 * at + 1] = re[r], im[r]
    fft(&plan.columns, z, True)


cdef void split_spectrum(
    const Split* plan, const double* re, const double* im, double* tiles, double* work
) noexcept nogil:
    """The transform of the whole matrix, left in its tiles. `work` holds a panel of columns."""
    cdef vec* z = <vec*>work
    cdef Py_ssize_t panel, i, width = plan.rows.points
    for panel in range(whole_vectors(width)):
        for i in range(plan.columns.points):
            z[2 * i] = load(re + i * width + panel * LANES)
            z[2 * i + 1] = load(im + i * width + panel * LANES)
        columns_to_tiles(plan, panel, z, <vec*>tiles)
    for i in range(whole_vectors(plan.columns.points)):
        fft(&plan.rows, tile_at(plan, <vec*>tiles, i), False)


cdef void split_transform(
    const Split* plan, double* re, double* im, vec* z, vec* tiles
) noexcept nogil:
    cdef Py_ssize_t tile, j, height = plan.columns.points
    cdef const int* order = plan.rows.order
    cdef const vec* row
    split_spectrum(plan, re, im, <double*>tiles, <double*>z)
    # From the last tile, whose spare lanes land on outputs that are still to be written.
    for tile in range(whole_vectors(height) - 1, -1, -1):
        row = tile_at(plan, tiles, tile)
        for j in range(plan.rows.points):
            store(re + j * height + tile * LANES, row[2 * order[j]])
            store(im + j * height + tile * LANES, row[2 * order[j] + 1])


cdef inline void split_convolve(
    const Split* plan, double* re, double* im, vec* z, vec* tiles, bint adjoint
) noexcept nogil:
    """Bluestein's algorithm: jk = (j^2 + k^2 - (j - k)^2) / 2 makes the transform a convolution.

    Imaginary parts beyond `inputs` are neither read nor written.
    """
    cdef Py_ssize_t panel, i, k, tile, height = plan.columns.points, width = plan.rows.points
    cdef Py_ssize_t given = plan.points if adjoint else plan.inputs
    cdef Py_ssize_t wanted = plan.inputs if adjoint else plan.points
    cdef Phases chirp = plan.chirp
    cdef const vec* kernel
    cdef vec* row
    cdef vec x[2]
    store(re + given, splat(0))
    store(im + plan.inputs, splat(0))
    for panel in range(width // LANES):
        i = 0
        for k from panel * LANES <= k < given by width:
            x[0], x[1] = load(re + k), load(im + k) if k < plan.inputs else splat(0)
            apply_phase(&chirp, k // LANES, x + adjoint, x + (not adjoint))
            z[2 * i], z[2 * i + 1] = x[0], x[1]
            i += 1
        clear(z + 2 * i, 2 * (height - i))
        columns_to_tiles(plan, panel, z, tiles)
    for tile in range(height // LANES):
        row, kernel = tile_at(plan, tiles, tile), tile_at(plan, <vec*>plan.kernel, tile)
        fft(&plan.rows, row, False)
        for i from 0 <= i < 2 * width by 2:
            multiply(row + i + adjoint, row + i + (not adjoint), kernel[i], kernel[i + 1])
        fft(&plan.rows, row, True)
    for panel in range(width // LANES):
        tiles_to_columns(plan, panel, tiles, z)
        i = 0
        for k from panel * LANES <= k < wanted by width:
            x[0], x[1] = z[2 * i], z[2 * i + 1]
            apply_phase(&chirp, k // LANES, x + adjoint, x + (not adjoint))
            store(re + k, x[0])
            if k < plan.inputs:
                store(im + k, x[1])
            i += 1


cdef void split_fft(
    const Split* plan, bint adjoint, double* re, double* im, double* work
) noexcept nogil:
    """y_j = sum_k x_k exp(2 pi i j k / points), or its adjoint, in place.

    If there are fewer `inputs` than points, only the real part of y counts.
    """
    cdef vec* z = <vec*>work
    cdef vec* tiles = z + 2 * plan.columns.points
    cdef size_t spare = (plan.points - plan.inputs) * sizeof(double)
    if plan.kernel != NULL:
        if adjoint:
            split_convolve(plan, re, im, z, tiles, True)
        else:
            split_convolve(plan, re, im, z, tiles, False)
        return
    memset(im + plan.inputs, 0, spare)
    if adjoint:
        split_transform(plan, im, re, z, tiles)
    else:
        memset(re + plan.inputs, 0, spare)
        split_transform(plan, re, im, z, tiles)
