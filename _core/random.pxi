# Random numbers: one xoshiro256++ stream in each lane, and normals by Box and Muller.

cdef inline bits rotate_left(bits x, int by) noexcept nogil:
    return (x << by) | (x >> (64 - by))


cdef inline bits next_bits(bits* state) noexcept nogil:
    cdef bits result = rotate_left(state[0] + state[3], 23) + state[0]
    cdef bits carried = state[1] << 17
    state[2] ^= state[0]
    state[3] ^= state[1]
    state[1] ^= state[2]
    state[0] ^= state[3]
    state[2] ^= carried
    state[3] = rotate_left(state[3], 45)
    return result


cdef inline vec uniform(bits word) noexcept nogil:
    """The top 52 bits as a number in (0, 1]."""
    return 2. - as_vec((word >> 12) | as_bits(splat(1)))


cdef void normals(uint64_t* random, double* values, Py_ssize_t length) noexcept nogil:
    """Fill `values`, whose length is a multiple of PAD, with standard normals."""
    cdef bits state[4]
    cdef bits word, swap
    cdef vec* out = <vec*>values
    cdef vec radius, sine, cosine
    cdef Py_ssize_t i, count = length // LANES
    memcpy(state, random, sizeof(state))
    for i in range(0, count, 2):
        radius = vsqrt(-2. * vlog(uniform(next_bits(state))))
        word = next_bits(state)
        # An angle in one quarter of the circle; two spare bits choose the quarter.
        sine = vsin((uniform(word) - 0.5) * M_PI_2)
        cosine = vsqrt(1. - sine * sine)
        radius = as_vec(as_bits(radius) ^ ((word >> 11) << 63))
        swap = ((word >> 10) & 1) - 1
        out[i] = radius * choose(swap, sine, cosine)
        if i + 1 < count:
            out[i + 1] = radius * choose(swap, cosine, sine)
    memcpy(random, state, sizeof(state))
