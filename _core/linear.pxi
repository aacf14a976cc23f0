from hscale._core.structs cimport padded


cdef inline void add_linear(
    const double* sums, const double* c, Py_ssize_t size, Py_ssize_t batch, double* value,
    double* gradient,
) noexcept nogil:
    """Add sums . c, the part of a log-likelihood that comes of exact points."""
    cdef Py_ssize_t k, r
    for k in range(size):
        for r in range(batch):
            value[r] += sums[k] * c[k * batch + r]
            gradient[k * batch + r] += sums[k]
    # Padding must not carry a NaN from a rejected proposal into the next one.
    for k in range(size * batch, padded(size * batch)):
        gradient[k] = 0
