# Orthogonal wavelet transforms of rows of `width` doubles. A width of 1 is one signal, vectorised
# along itself; a width of LANES is a batch. Coefficients run from the coarse block to the finest
# level. Away from the ends, the periodic basis and the interval's have the same filter.

cdef enum:
    BLOCK = 512  # doubles filtered at a time, so that the buffers stay in the first cache
    BUFFER = FILTER_WORK // 4


cdef inline void filter_pair(
    const double* taps, int moments, Py_ssize_t width, Py_ssize_t count, const double* x0,
    const double* x1, int x_step, double* y0, double* y1, int y_step,
) noexcept nogil:
    """The 2 x 2 polyphase filter, for `count` doubles rounded up to four vectors.

    A step of 2 takes every other vector, which for a batch is every other row.
    """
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
            a = <const vec*>(x0 + (i + s * width) * x_step)
            b = <const vec*>(x1 + (i + s * width) * x_step)
            for r in range(4):
                first[r] += a[r * x_step] * taps[4 * s]
                second[r] += a[r * x_step] * taps[4 * s + 2]
            for r in range(4):
                first[r] += b[r * x_step] * taps[4 * s + 1]
                second[r] += b[r * x_step] * taps[4 * s + 3]
        for r in range(4):
            (<vec*>(y0 + i * y_step))[r * y_step] = first[r]
            (<vec*>(y1 + i * y_step))[r * y_step] = second[r]


cdef inline Py_ssize_t whole_rows(Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
    """Round up to what `filter_pair` does at a time."""
    return (rows + 4 * LANES // width - 1) & -(4 * LANES // width)


cdef inline Py_ssize_t next_block(
    Py_ssize_t start, Py_ssize_t first, Py_ssize_t last, Py_ssize_t half, Py_ssize_t width
) noexcept nogil:
    """The rows in the block from `start`, which straddles neither `first` nor `last`."""
    if first >= last or start >= last:
        return half - start
    return first - start if start < first else min(BLOCK // width, last - start)


cdef inline void copy_row(const double* source, double* target, Py_ssize_t width) noexcept nogil:
    memcpy(target, source, width * sizeof(double))


cdef inline void small_product(
    const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* x, double* out,
    Py_ssize_t width,
) noexcept nogil:
    """Fill padded(rows) rows of `out`: vectors run down the matrix, or else across the batch."""
    cdef vec sums[PAD]
    cdef Py_ssize_t i, k, height = padded(rows)
    cdef int r, count = PAD // LANES if width == 1 else PAD
    for i from 0 <= i < rows by PAD:
        for r in range(count):
            sums[r] = splat(0)
        for k in range(columns):
            for r in range(count):
                if width == 1:
                    sums[r] += (<const vec*>(matrix + k * height + i))[r] * x[k]
                else:
                    sums[r] += (<const vec*>x)[k] * matrix[k * height + i + r]
        for r in range(count):
            (<vec*>(out + i * width))[r] = sums[r]


cdef inline void analyse_level(
    const Filters* f, const double* x, double* low, double* high, Py_ssize_t n, Py_ssize_t width,
    double* buffers,
) noexcept nogil:
    cdef int moments = f.moments, span = 3 * moments - 1, side
    cdef Py_ssize_t half = n // 2, start = 0, rows, i, j, rim = whole_rows(moments, width)
    cdef double* even = buffers
    cdef double* odd = buffers + BUFFER
    cdef bint inner, periodic = f.edges[0][0] == NULL
    while start < half:
        rows = next_block(start, rim, half - rim, half, width)
        inner, j = rim <= start < half - rim, 2 * start - moments + 1
        if inner and width > 1:
            filter_pair(
                f.analysis, moments, width, rows * width, x + j * width, x + (j + 1) * width, 2,
                low + start * width, high + start * width, 1,
            )
        elif inner:
            for i in range(rows + moments - 1):
                even[i], odd[i] = x[j + 2 * i], x[j + 2 * i + 1]
            filter_pair(f.analysis, moments, 1, rows, even, odd, 1, low + start, high + start, 1)
        elif periodic or rim > moments:
            for i in range(rows + moments - 1):
                copy_row(x + ((j + 2 * i) & (n - 1)) * width, even + i * width, width)
                copy_row(x + ((j + 2 * i + 1) & (n - 1)) * width, odd + i * width, width)
            filter_pair(
                f.analysis, moments, width, rows * width, even, odd, 1, even + 2 * BUFFER,
                odd + 2 * BUFFER, 1,
            )
            copy_row(even + 2 * BUFFER, low + start * width, rows * width)
            copy_row(odd + 2 * BUFFER, high + start * width, rows * width)
        start += rows
    for side in range(0 if periodic else 2):
        small_product(
            f.edges[0][side], 2 * moments, span, x + side * (n - span) * width, buffers, width
        )
        j = side * (half - moments) * width
        copy_row(buffers, low + j, moments * width)
        copy_row(buffers + moments * width, high + j, moments * width)


cdef inline void synthesize_level(
    const Filters* f, const double* low, const double* high, double* x, Py_ssize_t n,
    Py_ssize_t width, double* buffers,
) noexcept nogil:
    cdef int moments = f.moments, span = 3 * moments - 1, side
    cdef bint periodic = f.edges[0][0] == NULL
    cdef Py_ssize_t half = n // 2, start = 0, rows, i, j, k, skip = 0 if periodic else moments
    cdef Py_ssize_t first = whole_rows(moments + skip, width), last = half - whole_rows(skip, width)
    cdef double* even = buffers + 2 * BUFFER
    cdef double* odd = buffers + 3 * BUFFER
    if not periodic:  # the first rows would filter nothing but edge coefficients
        start = moments & -whole_rows(1, width)
        if start:
            memset(x, 0, (2 * start - moments + 1) * width * sizeof(double))
            memset(x + (n - moments + 1) * width, 0, (moments - 1) * width * sizeof(double))
    while start < half:
        rows = next_block(start, first, last, half, width)
        j, k = 2 * start - moments + 1, start - moments + 1
        if first <= start < last and width > 1:
            filter_pair(
                f.synthesis, moments, width, rows * width, low + k * width, high + k * width, 1,
                x + j * width, x + (j + 1) * width, 2,
            )
        elif first <= start < last:
            filter_pair(f.synthesis, moments, 1, rows, low + k, high + k, 1, even, odd, 1)
            for i in range(rows):
                x[j + 2 * i], x[j + 2 * i + 1] = even[i], odd[i]
        else:
            for i in range(rows + moments - 1):
                if skip <= (k + i) & (half - 1) < half - skip:
                    copy_row(low + ((k + i) & (half - 1)) * width, buffers + i * width, width)
                    copy_row(
                        high + ((k + i) & (half - 1)) * width, buffers + BUFFER + i * width, width
                    )
                else:
                    memset(buffers + i * width, 0, width * sizeof(double))
                    memset(buffers + BUFFER + i * width, 0, width * sizeof(double))
            filter_pair(
                f.synthesis, moments, width, rows * width, buffers, buffers + BUFFER, 1, even, odd,
                1,
            )
            for i in range(rows):
                copy_row(even + i * width, x + ((j + 2 * i) & (n - 1)) * width, width)
                copy_row(odd + i * width, x + ((j + 2 * i + 1) & (n - 1)) * width, width)
        start += rows
    for side in range(0 if periodic else 2):
        j = side * (half - moments) * width
        copy_row(low + j, buffers, moments * width)
        copy_row(high + j, buffers + moments * width, moments * width)
        small_product(f.edges[1][side], span, 2 * moments, buffers, buffers + BUFFER, width)
        for i in range(span * width):
            x[side * (n - span) * width + i] += buffers[BUFFER + i]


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
        small_product(f.rotation[1], coarse, coarse, source, work, width)
        copy_row(work, out, coarse * width)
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
        small_product(f.rotation[0], coarse, coarse, x, work, width)
        copy_row(work, target, coarse * width)


cdef void cascade_lanes(
    const Filters* f, bint inverse, const vec* source, vec* target, Py_ssize_t length, vec* work
) noexcept nogil:
    cascade(f, inverse, <const double*>source, <double*>target, length, LANES, <double*>work)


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
    """Transform the middle axis of [before][length][after]. In place is allowed unless
    `before` and `after` are 1. `work` holds FILTER_WORK + (2 STRIP + LANES) length doubles, or
    FILTER_WORK + length if `before` and `after` are 1.
    """
    cdef vec* panel = <vec*>work
    cdef vec* result = panel + length
    cdef Py_ssize_t row, k, used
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
            k = row * length * after
            transform_columns(f, inverse, source + k, target + k, length, after, panel)
