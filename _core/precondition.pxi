# The preconditioner R, with R R' close to the posterior covariance, and its transpose.

cdef struct Weighting:
    const vec* field
    vec* values
    Py_ssize_t slots


cdef void keep_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef Weighting* w = <Weighting*>context
    memcpy(w.values + index * w.slots, line, w.slots * sizeof(vec))


cdef void recall_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef Weighting* w = <Weighting*>context
    memcpy(line, w.values + index * w.slots, w.slots * sizeof(vec))


cdef void recall_weighted_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef Weighting w = (<Weighting*>context)[0]
    cdef Py_ssize_t i, start = index * w.slots
    for i in range(w.slots):
        line[i] = w.values[start + i] * w.field[start + i]


cdef void add_weighted_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef Weighting w = (<Weighting*>context)[0]
    cdef Py_ssize_t i, start = index * w.slots
    for i in range(w.slots):
        w.values[start + i] += line[i] * w.field[start + i]


cdef void symbol_product(
    const Preconditioner* root, bint transposed, const vec* x, vec* out, vec* work
) noexcept nogil:
    cdef const Grid* grid = root.grid
    cdef Py_ssize_t i, j, count = padded(root.heads) * root.batch // LANES
    cdef Py_ssize_t nodes = grid.lines * grid.inner.slots
    cdef Weighting w = Weighting(NULL, work + count, grid.inner.slots)
    cdef double* rest = <double*>(w.values + nodes)
    cdef const vec* gain
    memcpy(out, x, count * sizeof(vec))
    if transposed:
        clear(w.values, nodes)
    else:
        sweep(grid, <const double*>x, NULL, keep_line, &w, rest, NULL)
    for j in range(root.terms):
        w.field = <const vec*>root.fields + j * nodes
        gain = <const vec*>root.gains + j * count
        if transposed:
            for i in range(count):
                work[i] = gain[i] * x[i]
            sweep(grid, <double*>work, NULL, add_weighted_line, &w, rest, NULL)
        else:
            sweep(grid, NULL, <double*>work, recall_weighted_line, &w, rest, NULL)
            for i in range(count):
                out[i] += gain[i] * work[i]
    if transposed:
        sweep(grid, NULL, <double*>work, recall_line, &w, rest, NULL)
        for i in range(count):
            out[i] += work[i]


cdef double* head_product(
    const Preconditioner* root, bint transposed, const double* x, double* work
) noexcept nogil:
    """Apply the head's map to x[head], and return where in `work` the result is."""
    cdef Py_ssize_t i, heads = root.heads, length = padded(heads) * root.batch
    cdef const Py_ssize_t* head = root.head
    cdef double* out = work + length
    memset(work + heads * root.batch, 0, (length - heads * root.batch) * sizeof(double))
    if root.batch > 1:
        for i in range(heads):
            (<vec*>work)[i] = (<const vec*>x)[head[i]]
    else:
        for i in range(heads):
            work[i] = x[head[i]]
    if root.grid != NULL:
        symbol_product(root, transposed, <vec*>work, <vec*>out, <vec*>(out + length))
    elif root.batch > 1:
        banded_product(&root.lower if transposed else &root.upper, <vec*>work, <vec*>out)
    elif transposed:
        triangle_transpose_product(root.triangle, length, <vec*>work, out)
    else:
        triangle_product(root.triangle, length, work, <vec*>out)
    return out


cdef void stretch(const Preconditioner* root, vec* x) noexcept nogil:
    """x += V stretch V' x, one orthonormal direction at a time."""
    cdef Py_ssize_t i, j, count = root.length // LANES
    cdef const vec* direction
    cdef vec amount
    for j in range(root.rank):
        direction = <const vec*>root.directions + j * count
        amount = total(dot(direction, x, count), root.batch) * root.stretch[j]
        for i in range(count):
            x[i] += amount * direction[i]


cdef void precondition(
    const Preconditioner* root, const double* z, const double* centre, double* c, double* work
) noexcept nogil:
    """c = centre + R z, where a NULL centre is zero."""
    cdef const double* diagonal = root.diagonal
    cdef const Py_ssize_t* head = root.head
    cdef Py_ssize_t i, k
    if root.inner != NULL:
        precondition(root.inner, z, NULL, c, work)
        z = c
    if root.rank:
        if z != c:
            memcpy(c, z, root.length * sizeof(double))
        stretch(root, <vec*>c)
        z = c
    cdef const double* mapped = head_product(root, False, z, work)
    cdef bint shifted = centre != NULL
    cdef vec zero = splat(0)
    for i in range(root.length // LANES):
        (<vec*>c)[i] = (<const vec*>diagonal)[i] * (<const vec*>z)[i] + (
            (<const vec*>centre)[i] if shifted else zero
        )
    if root.batch > 1:
        for i in range(root.heads):
            k = head[i]
            (<vec*>c)[k] = (<const vec*>diagonal)[k] * (<vec*>mapped)[i] + (
                (<const vec*>centre)[k] if shifted else zero
            )
    else:
        for i in range(root.heads):
            k = head[i]
            c[k] = diagonal[k] * mapped[i] + (centre[k] if shifted else 0)


cdef void precondition_transpose(
    const Preconditioner* root, double* g, double* work
) noexcept nogil:
    """g = R' g."""
    cdef const vec* diagonal = <const vec*>root.diagonal
    cdef const Py_ssize_t* head = root.head
    cdef Py_ssize_t i
    for i in range(root.length // LANES):
        (<vec*>g)[i] *= diagonal[i]
    cdef const double* mapped = head_product(root, True, g, work)
    if root.batch > 1:
        for i in range(root.heads):
            (<vec*>g)[head[i]] = (<vec*>mapped)[i]
    else:
        for i in range(root.heads):
            g[head[i]] = mapped[i]
    stretch(root, <vec*>g)
    if root.inner != NULL:
        precondition_transpose(root.inner, g, work)
