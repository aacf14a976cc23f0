# Moving rows or columns of a matrix into the lanes of a panel of vectors, and back.

cdef inline void columns_to_lanes(
    const double* matrix, Py_ssize_t used, Py_ssize_t length, Py_ssize_t stride, vec* panel
) noexcept nogil:
    cdef Py_ssize_t k
    if used == LANES:
        for k in range(length):
            panel[k] = (<const vec*>(matrix + k * stride))[0]
    else:
        clear(panel, length)
        for k in range(length):
            memcpy(panel + k, matrix + k * stride, used * sizeof(double))


cdef inline void lanes_to_columns(
    const vec* panel, Py_ssize_t used, Py_ssize_t length, Py_ssize_t stride, double* matrix
) noexcept nogil:
    cdef Py_ssize_t k
    if used == LANES:
        for k in range(length):
            (<vec*>(matrix + k * stride))[0] = panel[k]
    else:
        for k in range(length):
            memcpy(matrix + k * stride, panel + k, used * sizeof(double))


cdef void rows_to_lanes(
    const double* matrix, Py_ssize_t used, Py_ssize_t length, Py_ssize_t stride, void* lanes
) noexcept nogil:
    """Lanes beyond `used` repeat the last row."""
    cdef vec* panel = <vec*>lanes
    cdef vec tile[LANES]
    cdef Py_ssize_t k, whole = length - length % LANES
    cdef int r
    for k from 0 <= k < whole by LANES:
        for r in range(LANES):
            tile[r] = (<const vec*>(matrix + min(r, used - 1) * stride + k))[0]
        transpose(tile)
        for r in range(LANES):
            panel[k + r] = tile[r]
    for k in range(whole, length):
        for r in range(LANES):
            (<double*>(panel + k))[r] = matrix[min(r, used - 1) * stride + k]


cdef void lanes_to_rows(
    const void* lanes, Py_ssize_t used, Py_ssize_t length, Py_ssize_t stride, double* matrix
) noexcept nogil:
    cdef const vec* panel = <const vec*>lanes
    cdef vec tile[LANES]
    # A store that straddles two vectors' worth of memory costs double.
    cdef Py_ssize_t k, first = min(<Py_ssize_t>(-<size_t>matrix // 8 % LANES), length)
    cdef Py_ssize_t whole = length - (length - first) % LANES
    cdef int r
    for k in range(first):
        for r in range(used):
            matrix[r * stride + k] = lane(panel[k], r)
    for k from first <= k < whole by LANES:
        for r in range(LANES):
            tile[r] = panel[k + r]
        transpose(tile)
        for r in range(LANES):
            if r < used:
                (<vec*>(matrix + r * stride + k))[0] = tile[r]
    for k in range(whole, length):
        for r in range(used):
            matrix[r * stride + k] = lane(panel[k], r)
