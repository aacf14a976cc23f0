# Trigonometric sums. The FFT works in place on (re, im) pairs of vectors, and leaves its output
# in digit-reversed order: the plan's slots say where each node is.

cdef inline void small_dft(vec* re, vec* im, int radix) noexcept nogil:
    """y_q = sum_p x_p exp(2 pi i p q / radix), in place. Swapping re and im conjugates it."""
    cdef vec ar, ai, br, bi, cr, ci, dr, di, er, ei, fr, fi
    if radix == 2:
        re[0], re[1] = re[0] + re[1], re[0] - re[1]
        im[0], im[1] = im[0] + im[1], im[0] - im[1]
    elif radix == 3:
        ar, ai = re[1] + re[2], im[1] + im[2]
        br, bi = 0.8660254037844386 * (re[1] - re[2]), 0.8660254037844386 * (im[1] - im[2])
        cr, ci = re[0] - 0.5 * ar, im[0] - 0.5 * ai
        re[0], re[1], re[2] = re[0] + ar, cr - bi, cr + bi
        im[0], im[1], im[2] = im[0] + ai, ci + br, ci - br
    elif radix == 4:
        ar, ai, br, bi = re[0] + re[2], im[0] + im[2], re[0] - re[2], im[0] - im[2]
        cr, ci, dr, di = re[1] + re[3], im[1] + im[3], re[1] - re[3], im[1] - im[3]
        re[0], re[1], re[2], re[3] = ar + cr, br - di, ar - cr, br + di
        im[0], im[1], im[2], im[3] = ai + ci, bi + dr, ai - ci, bi - dr
    else:
        ar, ai, br, bi = re[1] + re[4], im[1] + im[4], re[1] - re[4], im[1] - im[4]
        cr, ci, dr, di = re[2] + re[3], im[2] + im[3], re[2] - re[3], im[2] - im[3]
        er = re[0] + 0.30901699437494745 * ar - 0.8090169943749475 * cr
        ei = im[0] + 0.30901699437494745 * ai - 0.8090169943749475 * ci
        fr = 0.9510565162951535 * br + 0.5877852522924731 * dr
        fi = 0.9510565162951535 * bi + 0.5877852522924731 * di
        re[1], im[1], re[4], im[4] = er - fi, ei + fr, er + fi, ei - fr
        er = re[0] - 0.8090169943749475 * ar + 0.30901699437494745 * cr
        ei = im[0] - 0.8090169943749475 * ai + 0.30901699437494745 * ci
        fr = 0.5877852522924731 * br - 0.9510565162951535 * dr
        fi = 0.5877852522924731 * bi - 0.9510565162951535 * di
        re[2], im[2], re[3], im[3] = er - fi, ei + fr, er + fi, ei - fr
        re[0], im[0] = re[0] + ar + cr, im[0] + ai + ci


cdef inline void twiddle(vec* re, vec* im, int radix, const double* w) noexcept nogil:
    cdef int q
    for q in range(1, radix):
        re[q], im[q] = (
            re[q] * w[2 * q - 2] - im[q] * w[2 * q - 1],
            re[q] * w[2 * q - 1] + im[q] * w[2 * q - 2],
        )


cdef inline void butterfly(
    vec* z, Py_ssize_t gap, int radix, const double* w, bint twiddled, bint backward
) noexcept nogil:
    cdef vec re[5]
    cdef vec im[5]
    cdef int q
    for q in range(radix):
        re[q], im[q] = z[2 * q * gap], z[2 * q * gap + 1]
    if backward:
        if twiddled:
            twiddle(im, re, radix, w)
        small_dft(im, re, radix)
    else:
        small_dft(re, im, radix)
        if twiddled:
            twiddle(re, im, radix, w)
    for q in range(radix):
        z[2 * q * gap], z[2 * q * gap + 1] = re[q], im[q]


cdef inline void butterflies(
    vec* z, Py_ssize_t points, Py_ssize_t gap, int radix, const double* w, bint backward
) noexcept nogil:
    cdef vec* end = z + 2 * points
    cdef Py_ssize_t j
    while z < end:
        butterfly(z, gap, radix, w, False, backward)
        for j in range(1, gap):
            butterfly(z + 2 * j, gap, radix, w + 2 * (radix - 1) * j, True, backward)
        z += 2 * radix * gap


cdef inline void fft_stage(
    const Trig* plan, int stage, vec* z, Py_ssize_t gap, bint backward
) noexcept nogil:
    # Literal radices let the compiler keep each butterfly in registers.
    cdef const double* w = plan.twiddles[stage]
    if plan.radix[stage] == 4:
        butterflies(z, plan.points, gap, 4, w, backward)
    elif plan.radix[stage] == 2:
        butterflies(z, plan.points, gap, 2, w, backward)
    elif plan.radix[stage] == 3:
        butterflies(z, plan.points, gap, 3, w, backward)
    else:
        butterflies(z, plan.points, gap, 5, w, backward)


cdef inline void fill_spectrum(const Trig* plan, int terms, const vec* c, vec* z) noexcept nogil:
    cdef const int* source = plan.sources
    cdef const double* gain = plan.gains
    cdef vec re, im
    cdef Py_ssize_t k
    cdef int t
    for k in range(plan.points):
        re, im = c[source[0]] * gain[0], c[source[0]] * gain[1]
        for t in range(1, terms):
            re += c[source[t]] * gain[2 * t]
            im += c[source[t]] * gain[2 * t + 1]
        z[2 * k], z[2 * k + 1] = re, im
        source += terms
        gain += 2 * terms


cdef void trig_synthesize(const Trig* plan, const vec* c, vec* z) noexcept nogil:
    cdef Py_ssize_t gap = plan.points
    cdef int stage
    if plan.terms == 2:
        fill_spectrum(plan, 2, c, z)
    elif plan.terms == 4:
        fill_spectrum(plan, 4, c, z)
    else:
        fill_spectrum(plan, plan.terms, c, z)
    for stage in range(plan.stages):
        gap //= plan.radix[stage]
        fft_stage(plan, stage, z, gap, False)


cdef void trig_adjoint(const Trig* plan, vec* z, vec* c, Py_ssize_t modes) noexcept nogil:
    cdef const int* bins = plan.bins
    cdef const double* gain = plan.bin_gains
    cdef const vec* a
    cdef const vec* b
    cdef Py_ssize_t k, gap = 1
    cdef int stage
    for stage in range(plan.stages - 1, -1, -1):
        fft_stage(plan, stage, z, gap, True)
        gap *= plan.radix[stage]
    for k in range(modes):
        a, b = z + 2 * bins[2 * k], z + 2 * bins[2 * k + 1]
        c[k] = a[0] * gain[0] + a[1] * gain[1] + b[0] * gain[2] + b[1] * gain[3]
        gain += 4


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
