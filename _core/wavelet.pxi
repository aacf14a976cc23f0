# Orthogonal wavelet transforms of rows of `width` doubles. A width of 1 is one signal, vectorised
# along itself; a width of LANES is a batch. Coefficients run from the coarse block to the finest
# level. Every level is filtered as if periodic, and the interval's edge rows are then put right.

cdef enum:
    BLOCK = 512  # doubles filtered at a time, so that the buffers stay in the first cache
    BUFFER = FILTER_WORK // 4


cdef inline void filter_pair(
    const double* taps, int moments, Py_ssize_t width, Py_ssize_t count, double* buffers
) noexcept nogil:
    """Buffers 2 and 3 become the 2 x 2 polyphase filter of buffers 0 and 1."""
    cdef vec first[4]
    cdef vec second[4]
    cdef const vec* a
    cdef const vec* b
    cdef Py_ssize_t i
    cdef int s, r
    for i from 0 <= i < count by 4 * LANES:
        for r in range(4):
            first[r] = second[r] = splat(0)
        for s in range(moments):
            a = <vec*>(buffers + i + s * width)
            b = <vec*>(buffers + BUFFER + i + s * width)
            for r in range(4):
                first[r] = first[r] + a[r] * taps[4 * s] + b[r] * taps[4 * s + 1]
                second[r] = second[r] + a[r] * taps[4 * s + 2] + b[r] * taps[4 * s + 3]
        for r in range(4):
            (<vec*>(buffers + 2 * BUFFER + i))[r] = first[r]
            (<vec*>(buffers + 3 * BUFFER + i))[r] = second[r]


cdef inline void copy_row(const double* source, double* target, Py_ssize_t width) noexcept nogil:
    memcpy(target, source, width * sizeof(double))


cdef inline void combine_rows(
    const double* weights, Py_ssize_t step, Py_ssize_t count, const double* rows, double* out,
    Py_ssize_t width,
) noexcept nogil:
    """Add sum_k weights[k step] rows[k] to the row `out`."""
    cdef Py_ssize_t k
    cdef double scalar = 0
    cdef vec vector = splat(0)
    if width == 1:
        for k in range(count):
            scalar += weights[k * step] * rows[k]
        out[0] += scalar
    else:
        for k in range(count):
            vector += (<const vec*>rows)[k] * weights[k * step]
        (<vec*>out)[0] += vector


cdef inline void analyse_level(
    const Filters* f, const double* x, double* low, double* high, Py_ssize_t n, Py_ssize_t width,
    double* buffers,
) noexcept nogil:
    cdef int moments = f.moments, span = 3 * moments - 1, side, band, k
    cdef Py_ssize_t half = n // 2, start = 0, rows, i, j
    cdef double* row
    while start < half:
        rows = min(BLOCK // width, half - start)
        j = 2 * start - moments + 1
        if j >= 0 and j + 2 * (rows + moments) <= n:
            for i in range(rows + moments - 1):
                copy_row(x + (j + 2 * i) * width, buffers + i * width, width)
                copy_row(x + (j + 2 * i + 1) * width, buffers + BUFFER + i * width, width)
        else:
            for i in range(rows + moments - 1):
                copy_row(x + ((j + 2 * i) & (n - 1)) * width, buffers + i * width, width)
                copy_row(
                    x + ((j + 2 * i + 1) & (n - 1)) * width, buffers + BUFFER + i * width, width
                )
        filter_pair(f.analysis, moments, width, rows * width, buffers)
        copy_row(buffers + 2 * BUFFER, low + start * width, rows * width)
        copy_row(buffers + 3 * BUFFER, high + start * width, rows * width)
        start += rows
    if f.edges == NULL:
        return
    for side in range(2):
        for band in range(2):
            row = (high if band else low) + side * (half - moments) * width
            memset(row, 0, moments * width * sizeof(double))
            for k in range(moments):
                combine_rows(
                    f.edges + ((2 * side + band) * moments + k) * span, 1, span,
                    x + side * (n - span) * width, row + k * width, width,
                )


cdef inline void synthesize_level(
    const Filters* f, const double* low, const double* high, double* x, Py_ssize_t n,
    Py_ssize_t width, double* buffers,
) noexcept nogil:
    cdef int moments = f.moments, span = 3 * moments - 1, side, band, k
    cdef Py_ssize_t half = n // 2, start = 0, rows, i, j
    cdef bint inside
    while start < half:
        rows = min(BLOCK // width, half - start)
        j = start - moments + 1
        inside = j >= moments and start + rows <= half - moments
        if inside:
            copy_row(low + j * width, buffers, (rows + moments - 1) * width)
            copy_row(high + j * width, buffers + BUFFER, (rows + moments - 1) * width)
        else:
            for i in range(rows + moments - 1):
                j = (start - moments + 1 + i) & (half - 1)
                if f.edges == NULL or moments <= j < half - moments:
                    copy_row(low + j * width, buffers + i * width, width)
                    copy_row(high + j * width, buffers + BUFFER + i * width, width)
                else:
                    memset(buffers + i * width, 0, width * sizeof(double))
                    memset(buffers + BUFFER + i * width, 0, width * sizeof(double))
        filter_pair(f.synthesis, moments, width, rows * width, buffers)
        j = 2 * start - moments + 1
        if inside:
            for i in range(rows):
                copy_row(buffers + 2 * BUFFER + i * width, x + (j + 2 * i) * width, width)
                copy_row(buffers + 3 * BUFFER + i * width, x + (j + 2 * i + 1) * width, width)
        else:
            for i in range(rows):
                copy_row(
                    buffers + 2 * BUFFER + i * width, x + ((j + 2 * i) & (n - 1)) * width, width
                )
                copy_row(
                    buffers + 3 * BUFFER + i * width, x + ((j + 2 * i + 1) & (n - 1)) * width,
                    width,
                )
        start += rows
    if f.edges == NULL:
        return
    for side in range(2):
        for band in range(2):
            for k in range(span):
                combine_rows(
                    f.edges + (2 * side + band) * moments * span + k, span, moments,
                    (high if band else low) + side * (half - moments) * width,
                    x + (side * (n - span) + k) * width, width,
                )


cdef inline void cascade(
    const Filters* f, bint inverse, const double* source, double* target, Py_ssize_t length,
    Py_ssize_t width, double* work,
) noexcept nogil:
    """All levels. `work` holds FILTER_WORK + length * width doubles; source is not target."""
    cdef double* smooth = work + FILTER_WORK  # the level with n rows starts at row n
    cdef const double* x = source
    cdef double* out
    cdef Py_ssize_t n, k, coarse = f.coarse
    if inverse:
        out = target if length == coarse else smooth + coarse * width
        memset(out, 0, coarse * width * sizeof(double))
        for k in range(coarse):
            combine_rows(f.rotation + k * coarse, 1, coarse, source, out + k * width, width)
        n = coarse
        while n < length:
            x, out = out, target if 2 * n == length else smooth + 2 * n * width
            synthesize_level(f, x, source + n * width, out, 2 * n, width, work)
            n *= 2
    else:
        n = length // 2
        while n >= coarse:
            analyse_level(f, x, smooth + n * width, target + n * width, 2 * n, width, work)
            x = smooth + n * width
            n //= 2
        memset(target, 0, coarse * width * sizeof(double))
        for k in range(coarse):
            combine_rows(f.rotation + k, coarse, coarse, x, target + k * width, width)


cdef void cascade_lanes(
    const Filters* f, bint inverse, const vec* source, vec* target, Py_ssize_t length, vec* work
) noexcept nogil:
    cascade(f, inverse, <const double*>source, <double*>target, length, LANES, <double*>work)


cdef void wavelet_transform(
    const Filters* f, bint inverse, const double* source, double* target, Py_ssize_t before,
    Py_ssize_t length, Py_ssize_t after, double* work,
) noexcept nogil:
    """Transform the middle axis of [before][length][after]. In place is allowed unless
    `before` and `after` are 1. `work` holds FILTER_WORK + 3 length LANES doubles, or
    FILTER_WORK + length if `before` and `after` are 1.
    """
    cdef vec* panel = <vec*>work
    cdef vec* result = panel + length
    cdef Py_ssize_t row, column, k, used
    if before == 1 and after == 1:
        cascade(f, inverse, source, target, length, 1, work)
    elif after == 1:
        for row from 0 <= row < before by LANES:
            used = min(LANES, before - row)
            rows_to_lanes(source + row * length, used, length, <double*>panel)
            cascade_lanes(f, inverse, panel, result, length, result + length)
            lanes_to_rows(<double*>result, used, length, target + row * length)
    else:
        for row in range(before):
            for column from 0 <= column < after by LANES:
                used = min(LANES, after - column)
                k = row * length * after + column
                columns_to_lanes(source + k, used, length, after, panel)
                cascade_lanes(f, inverse, panel, result, length, result + length)
                lanes_to_columns(result, used, length, after, target + k)
