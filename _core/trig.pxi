# A trigonometric sum in each lane. The plan's slots say where each node ends up.

cdef inline void fill_spectrum(const Trig* plan, const vec* c, vec* z) noexcept nogil:
    cdef const int* starts = plan.starts
    cdef const int* sources = plan.sources
    cdef const double* gains = plan.gains
    cdef vec sums[4]
    cdef Py_ssize_t p, i, points = plan.points
    cdef int r
    for p in range(points // 2 + 1):
        for r in range(4):
            sums[r] = splat(0)
        for i in range(starts[p], starts[p + 1]):
            for r in range(4):
                sums[r] += c[sources[i]] * gains[4 * i + r]
        for r in range(2):  # the mirror first, since a bin may be its own
            z[2 * (points - p if p else 0) + r] = sums[2 + r]
            z[2 * p + r] = sums[r]


cdef inline void read_spectrum(const Trig* plan, const vec* z, vec* c) noexcept nogil:
    cdef const int* starts = plan.starts
    cdef const int* sources = plan.sources
    cdef const double* gain = plan.gains
    cdef vec a[2]
    cdef vec b[2]
    cdef Py_ssize_t p, i, points = plan.points
    cdef int r
    for p in range(points // 2 + 1):
        for r in range(2):
            a[r], b[r] = z[2 * p + r], z[2 * (points - p if p else 0) + r]
        for i in range(starts[p], starts[p + 1]):
            c[sources[i]] = a[0] * gain[0] + a[1] * gain[1] + b[0] * gain[2] + b[1] * gain[3]
            gain += 4


cdef void modulate(vec* z, const double* factors, Py_ssize_t count, bint conjugate) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        multiply(
            z + 2 * i + conjugate, z + 2 * i + (not conjugate), splat(factors[2 * i]),
            splat(factors[2 * i + 1]),
        )


cdef void convolve_lanes(const Trig* plan, vec* z, bint adjoint) noexcept nogil:
    """Bluestein's algorithm, but for its first chirp, which is part of the plan's gains."""
    clear(z + 2 * plan.points, 2 * (plan.fft.points - plan.points))
    if adjoint:
        modulate(z, plan.chirp, plan.points, True)
    fft(&plan.fft, z, False)
    modulate(z, plan.kernel, plan.fft.points, adjoint)
    fft(&plan.fft, z, True)
    if not adjoint:
        modulate(z, plan.chirp, plan.points, False)


cdef void trig_synthesize(const Trig* plan, const vec* c, vec* z) noexcept nogil:
    fill_spectrum(plan, c, z)
    if plan.chirp == NULL:
        fft(&plan.fft, z, False)
    else:
        convolve_lanes(plan, z, False)


cdef void trig_adjoint(const Trig* plan, vec* z, vec* c) noexcept nogil:
    if plan.chirp == NULL:
        fft(&plan.fft, z, True)
    else:
        convolve_lanes(plan, z, True)
    read_spectrum(plan, z, c)


cdef void waves(
    const double* turns, Py_ssize_t count, const Py_ssize_t* harmonics, const double* gains,
    Py_ssize_t functions, double* table,
) noexcept nogil:
    """table[k][i] = Re gains[k] exp(2 pi i harmonics[k] turns[i]), for rising harmonics.

    `count` is a multiple of 2 PAD, and `gains` are (re, im) pairs.
    """
    cdef vec cosine[2]
    cdef vec sine[2]
    cdef vec re[2]
    cdef vec im[2]
    cdef vec x
    cdef Py_ssize_t i, k, harmonic
    cdef int r
    for i from 0 <= i < count by 2 * LANES:
        for r in range(2):
            x = (<const vec*>(turns + i))[r]
            sine[r] = vsin((x - (x + ROUNDER - ROUNDER)) * M_PI_2)
            cosine[r] = vsqrt(1. - sine[r] * sine[r])
            for _ in range(2):  # from a quarter of the angle
                cosine[r], sine[r] = 1. - 2. * sine[r] * sine[r], 2. * sine[r] * cosine[r]
            re[r], im[r] = splat(1), splat(0)
        harmonic = 0
        for k in range(functions):
            while harmonic < harmonics[k]:
                for r in range(2):
                    re[r], im[r] = (
                        re[r] * cosine[r] - im[r] * sine[r], re[r] * sine[r] + im[r] * cosine[r]
                    )
                harmonic += 1
            for r in range(2):
                (<vec*>(table + k * count + i))[r] = re[r] * gains[2 * k] - im[r] * gains[2 * k + 1]
