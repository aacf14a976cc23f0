# Orthogonal wavelet transforms of rows of `width` doubles. A width of 1 is one signal, whose
# lanes are stretches of itself; a width of LANES is a batch. Coefficients run from the coarse
# block to the finest level.
#
# Away from the ends the filter is a lattice of plane rotations, which takes half the arithmetic
# of a convolution. A small matrix does the "seam" where the last rows meet the first.

cdef enum:
    BLOCK = 64  # pairs of each stretch that are filtered at a time


cdef inline void rotate_pairs(
    const double* lattice, int moments, const vec* x0, const vec* x1, Py_ssize_t x_step, vec* y0,
    vec* y1, Py_ssize_t y_step, Py_ssize_t count,
) noexcept nogil:
    """From count + moments - 1 pairs x to count pairs y."""
    cdef vec factors[MOST_MOMENTS + 2]
    cdef vec held[MOST_MOMENTS]
    cdef vec a, b
    cdef Py_ssize_t i
    cdef int s
    for s in range(moments + 2):
        factors[s] = splat(lattice[s])
    for s in range(moments):
        held[s] = splat(0)
    for i in range(1 - moments, count):
        a, b = x0[0], x1[0]
        for s in range(moments):
            if s:
                a, b, held[s] = held[s], a, b
            a, b = a + factors[s] * b, b - factors[s] * a
        x0 += x_step
        x1 += x_step
        if i >= 0:
            y0[i * y_step], y1[i * y_step] = a * factors[moments], b * factors[moments + 1]


cdef void filter_lanes(
    const Filters* f, bint inverse, vec* x, vec* low, vec* high, Py_ssize_t count
) noexcept nogil:
    """Make `count` pairs of coefficients from samples x, or of samples from coefficients."""
    cdef const double* lattice = f.lattice[inverse]
    cdef vec* x0 = low if inverse else x
    cdef vec* x1 = high if inverse else x + 1
    cdef vec* y0 = x if inverse else low
    cdef vec* y1 = x + 1 if inverse else high
    cdef Py_ssize_t x_step = 2 - inverse, y_step = 1 + inverse
    # A literal length keeps the lattice in registers.
    if f.moments == 2:
        rotate_pairs(lattice, 2, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 3:
        rotate_pairs(lattice, 3, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 4:
        rotate_pairs(lattice, 4, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 5:
        rotate_pairs(lattice, 5, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 6:
        rotate_pairs(lattice, 6, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 7:
        rotate_pairs(lattice, 7, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 8:
        rotate_pairs(lattice, 8, x0, x1, x_step, y0, y1, y_step, count)
    elif f.moments == 9:
        rotate_pairs(lattice, 9, x0, x1, x_step, y0, y1, y_step, count)
    else:
        rotate_pairs(lattice, 10, x0, x1, x_step, y0, y1, y_step, count)


cdef void filter_signal(
    const Filters* f, bint inverse, double* x, double* low, double* high, Py_ssize_t count,
    vec* buffers,
) noexcept nogil:
    """The same for one signal."""
    cdef vec* lows = buffers
    cdef vec* highs = lows + BLOCK + MOST_MOMENTS
    cdef vec* samples = highs + BLOCK + MOST_MOMENTS
    cdef Py_ssize_t i, each, used, read, stretch, start = 0
    while start < count:  # later rounds do the few pairs that are left over
        stretch, used = max((count - start) // LANES, 1), min(count - start, LANES)
        if stretch > BLOCK:
            stretch -= stretch % LANES  # so that all lanes are aligned alike
        for i from start <= i < start + stretch by BLOCK:
            each = min(BLOCK, start + stretch - i)
            read = each + f.moments - 1
            if inverse:
                rows_to_lanes(low + i, used, read, stretch, lows)
                rows_to_lanes(high + i, used, read, stretch, highs)
                filter_lanes(f, True, samples, lows, highs, each)
                lanes_to_rows(samples, used, 2 * each, 2 * stretch, x + 2 * i)
            else:
                rows_to_lanes(x + 2 * i, used, 2 * read, 2 * stretch, samples)
                filter_lanes(f, False, samples, lows, highs, each)
                lanes_to_rows(lows, used, each, stretch, low + i)
                lanes_to_rows(highs, used, each, stretch, high + i)
        start += used * stretch


cdef inline void filter_rows(
    const Filters* f, bint inverse, const double* x, const double* low, const double* high,
    Py_ssize_t count, Py_ssize_t width, vec* buffers,
) noexcept nogil:
    if width == 1:
        filter_signal(f, inverse, <double*>x, <double*>low, <double*>high, count, buffers)
    elif count:
        filter_lanes(f, inverse, <vec*>x, <vec*>low, <vec*>high, count)


cdef inline vec get_row(const double* x, Py_ssize_t i, Py_ssize_t width) noexcept nogil:
    return splat(x[i]) if width == 1 else (<const vec*>x)[i]


cdef inline void set_row(double* x, Py_ssize_t i, Py_ssize_t width, vec row) noexcept nogil:
    if width == 1:
        x[i] = lane(row, 0)
    else:
        (<vec*>x)[i] = row


cdef inline void analyse_level(
    const Filters* f, const double* x, double* low, double* high, Py_ssize_t n, Py_ssize_t width,
    vec* buffers,
) noexcept nogil:
    cdef Py_ssize_t i, moments = f.moments, reach = f.reach, half = n // 2
    cdef vec* seam = buffers + 2 * reach
    filter_rows(
        f, False, x + (moments + 1) * width, low + moments * width, high + moments * width,
        half - 2 * moments, width, buffers,
    )
    for i in range(2 * reach):
        buffers[i] = get_row(x, (i - reach) & (n - 1), width)
    banded_product(&f.seam[False], buffers, seam)
    for i in range(2 * moments):
        set_row(low, (i - moments) & (half - 1), width, seam[2 * i])
        set_row(high, (i - moments) & (half - 1), width, seam[2 * i + 1])


cdef inline void synthesize_level(
    const Filters* f, const double* low, const double* high, double* x, Py_ssize_t n,
    Py_ssize_t width, vec* buffers,
) noexcept nogil:
    cdef Py_ssize_t i, j, moments = f.moments, reach = f.reach, half = n // 2
    cdef vec* seam = buffers + 4 * moments
    filter_rows(f, True, x + (moments - 1) * width, low, high, half - moments + 1, width, buffers)
    for i in range(1 - moments, moments - 1):
        set_row(x, i & (n - 1), width, splat(0))
    for i in range(2 * moments):
        buffers[2 * i] = get_row(low, (i - moments) & (half - 1), width)
        buffers[2 * i + 1] = get_row(high, (i - moments) & (half - 1), width)
    banded_product(&f.seam[True], buffers, seam)
    for i in range(2 * reach):
        j = (i - reach) & (n - 1)
        set_row(x, j, width, get_row(x, j, width) + seam[i])


cdef inline void rotate_coarse(
    const Filters* f, bint inverse, const double* x, double* out, Py_ssize_t width, vec* buffers
) noexcept nogil:
    cdef Py_ssize_t i, coarse = f.coarse
    for i in range(coarse):
        buffers[i] = get_row(x, i, width)
    banded_product(&f.rotation[inverse], buffers, buffers + coarse)
    for i in range(coarse):
        set_row(out, i, width, buffers[coarse + i])


cdef inline void cascade(
    const Filters* f, bint inverse, const double* source, double* target, Py_ssize_t length,
    Py_ssize_t width, double* work,
) noexcept nogil:
    """All levels. `work` holds FILTER_WORK + length * width doubles; source is not target."""
    cdef double* smooth = work + FILTER_WORK  # the level with n rows starts at row n
    cdef const double* x = source
    cdef double* out
    cdef Py_ssize_t n, coarse = f.coarse
    if inverse:
        out = target if length == coarse else smooth + coarse * width
        rotate_coarse(f, True, source, out, width, <vec*>work)
        n = coarse
        while n < length:
            x, out = out, target if 2 * n == length else smooth + 2 * n * width
            synthesize_level(f, x, source + n * width, out, 2 * n, width, <vec*>work)
            n *= 2
    else:
        n = length // 2
        while n >= coarse:
            analyse_level(f, x, smooth + n * width, target + n * width, 2 * n, width, <vec*>work)
            x = smooth + n * width
            n //= 2
        rotate_coarse(f, False, x, target, width, <vec*>work)


cdef void cascade_lanes(
    const Filters* f, bint inverse, const vec* source, vec* target, Py_ssize_t length, vec* work
) noexcept nogil:
    cascade(f, inverse, <const double*>source, <double*>target, length, LANES, <double*>work)


cdef void cascade_single(
    const Filters* f, bint inverse, const double* source, double* target, Py_ssize_t length,
    double* work,
) noexcept nogil:
    cascade(f, inverse, source, target, length, 1, work)


cdef void transform_columns(
    const Filters* f, bint inverse, const double* source, double* target, Py_ssize_t length,
    Py_ssize_t width, vec* work,
) noexcept nogil:
    """Columns go a strip at a time, so that whole cache lines of a tall matrix are used."""
    cdef Py_ssize_t column = 0, k, used
    cdef int r, panels = STRIP // LANES
    cdef vec* results = work + panels * length
    while column + STRIP <= width:
        for k in range(length):
            prefetch(source + min(k + 8, length - 1) * width + column)
            prefetch(source + min(k + 8, length - 1) * width + column + STRIP - 1)
            for r in range(panels):
                work[r * length + k] = (<const vec*>(source + k * width + column))[r]
        for r in range(panels):
            k = r * length
            cascade_lanes(f, inverse, work + k, results + k, length, results + panels * length)
        for k in range(length):
            for r in range(panels):
                (<vec*>(target + k * width + column))[r] = results[r * length + k]
        column += STRIP
    results = work + length
    while column < width:
        used = min(LANES, width - column)
        columns_to_lanes(source + column, used, length, width, work)
        cascade_lanes(f, inverse, work, results, length, results + length)
        lanes_to_columns(results, used, length, width, target + column)
        column += used


cdef void wavelet_transform(
    const Filters* f, bint inverse, const double* source, double* target, Py_ssize_t before,
    Py_ssize_t length, Py_ssize_t after, double* work,
) noexcept nogil:
    """Transform the middle axis of [before][length][after], in place unless `after` is 1.

    `work` holds FILTER_WORK + wavelet_lines(before, length, after) * length doubles.
    """
    cdef vec* panel = <vec*>work
    cdef vec* result = panel + length
    cdef Py_ssize_t row, k, used
    if wavelet_lines(before, length, after) == 1:
        for row in range(before):
            cascade_single(f, inverse, source + row * length, target + row * length, length, work)
    elif after == 1:
        for row from 0 <= row < before by LANES:
            used = min(LANES, before - row)
            rows_to_lanes(source + row * length, used, length, length, panel)
            cascade_lanes(f, inverse, panel, result, length, result + length)
            lanes_to_rows(result, used, length, length, target + row * length)
    else:
        for row in range(before):
            k = row * length * after
            transform_columns(f, inverse, source + k, target + k, length, after, panel)
