# Matrix products: banded matrices on a batch or a single vector, and a triangle on a single one.

cdef inline Py_ssize_t first_column(const Banded* matrix, Py_ssize_t block) noexcept nogil:
    return matrix.first[block] + (matrix.columns if matrix.first[block] < 0 else 0)


cdef inline void add_columns(
    vec* sums, const double* values, const vec* x, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t k
    cdef int r
    for k in range(count):
        for r in range(PAD):
            sums[r] += x[k] * values[k * PAD + r]


cdef void banded_product(const Banded* matrix, const vec* x, vec* out) noexcept nogil:
    cdef const double* values
    cdef vec sums[PAD]
    cdef Py_ssize_t block, first, count
    cdef int r
    for block in range(matrix.blocks):
        first, values = first_column(matrix, block), matrix.values + PAD * matrix.start[block]
        count = min(matrix.count[block], matrix.columns - first)
        for r in range(PAD):
            sums[r] = splat(0)
        add_columns(sums, values, x + first, count)
        add_columns(sums, values + count * PAD, x, matrix.count[block] - count)
        for r in range(PAD):
            out[block * PAD + r] = sums[r]


cdef void banded_single(
    const Banded* matrix, const double* x, Py_ssize_t rows, double* out
) noexcept nogil:
    """The first `rows` of the product with one vector."""
    cdef const vec* values
    cdef vec sums[4][PAD_VECTORS]  # several, so that no addition waits for the one before
    cdef vec result[PAD_VECTORS]
    cdef Py_ssize_t block, k, first, count, left
    cdef int r, s
    for block in range(padded(rows) // PAD):
        first, left = first_column(matrix, block), matrix.count[block]
        values = <const vec*>(matrix.values + PAD * matrix.start[block])
        for s in range(4):
            for r in range(PAD_VECTORS):
                sums[s][r] = splat(0)
        while left:
            count = min(left, matrix.columns - first)
            for k from first <= k < first + count - 3 by 4:
                for s in range(4):
                    for r in range(PAD_VECTORS):
                        sums[s][r] += values[r] * x[k + s]
                    values += PAD_VECTORS
            for k in range(first + (count & -4), first + count):
                for r in range(PAD_VECTORS):
                    sums[0][r] += values[r] * x[k]
                values += PAD_VECTORS
            first, left = 0, left - count
        for r in range(PAD_VECTORS):
            result[r] = (sums[0][r] + sums[1][r]) + (sums[2][r] + sums[3][r])
        if (block + 1) * PAD <= rows:
            memcpy(out + block * PAD, result, sizeof(result))
        else:
            memcpy(out + block * PAD, result, rows % PAD * sizeof(double))


# The triangle is upper, in blocks of PAD columns laid out [row / LANES][column][row % LANES].
# Memory traffic limits these two, so its entries are floats. The arithmetic is in doubles, so
# they are one linear map and its transpose to full precision, and the chain stays exact.

cdef void triangle_product(
    const float* entries, Py_ssize_t order, const double* x, vec* out
) noexcept nogil:
    cdef vec factors[PAD]
    cdef vec even, odd
    cdef Py_ssize_t block, i
    cdef int r
    clear(out, order // LANES)
    for block from 0 <= block < order by PAD:
        for r in range(PAD):
            factors[r] = splat(x[block + r])
        for i in range((block + PAD) // LANES):
            even, odd = out[i], splat(0)
            for r in range(0, PAD, 2):
                even += widen(entries + r * LANES) * factors[r]
                odd += widen(entries + (r + 1) * LANES) * factors[r + 1]
            out[i] = even + odd
            entries += PAD * LANES


cdef void triangle_transpose_product(
    const float* entries, Py_ssize_t order, const vec* x, double* out
) noexcept nogil:
    cdef vec sums[PAD]
    cdef const float* column
    cdef Py_ssize_t block, i
    cdef int r
    # From the last block, so that each product starts on what the other has left in the cache.
    for block from order - PAD >= block >= 0 by PAD:
        column = entries + block * (block + PAD) // 2
        for r in range(PAD):
            sums[r] = splat(0)
        for i in range((block + PAD) // LANES):
            for r in range(PAD):
                sums[r] += widen(column + r * LANES) * x[i]
            column += PAD * LANES
        for r in range(PAD):
            out[block + r] = lane_sum(sums[r])
