# Matrix products: banded matrices on a batch, and a triangle on a single vector.

cdef void banded_product(const Banded* matrix, const vec* x, vec* out) noexcept nogil:
    cdef const double* values = matrix.values
    cdef const vec* column
    cdef vec sums[PAD]
    cdef Py_ssize_t block, k
    cdef int r
    for block in range(matrix.blocks):
        column = x + matrix.first[block]
        for r in range(PAD):
            sums[r] = splat(0)
        for k in range(matrix.count[block]):
            for r in range(PAD):
                sums[r] += column[k] * values[r]
            values += PAD
        for r in range(PAD):
            out[block * PAD + r] = sums[r]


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
