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
    const Trig* plan, int stage, vec* z, Py_ssize_t rows, bint backward
) noexcept nogil:
    # Literal radices let the compiler keep each butterfly in registers.
    cdef const double* w = plan.twiddles[stage]
    if plan.radix[stage] == 4:
        butterflies(z, rows, plan.gap[stage], 4, w, backward)
    elif plan.radix[stage] == 2:
        butterflies(z, rows, plan.gap[stage], 2, w, backward)
    elif plan.radix[stage] == 3:
        butterflies(z, rows, plan.gap[stage], 3, w, backward)
    else:
        butterflies(z, rows, plan.gap[stage], 5, w, backward)


cdef void fft_stages(const Trig* plan, int first, int last, vec* z, bint backward) noexcept nogil:
    cdef Py_ssize_t rows = plan.points if plan.phases == NULL else plan.points // LANES
    cdef int stage
    if backward:
        for stage in range(last - 1, first - 1, -1):
            fft_stage(plan, stage, z, rows, True)
    else:
        for stage in range(first, last):
            fft_stage(plan, stage, z, rows, False)


cdef inline void turn_lanes(const Trig* plan, vec* z, bint backward) noexcept nogil:
    """Between the transforms within the lanes and across them: twiddle, and transpose tiles."""
    cdef const vec* w = <const vec*>plan.phases
    cdef vec re[LANES]
    cdef vec im[LANES]
    cdef vec a, b
    cdef int r
    for _ in range(plan.points // (LANES * LANES)):
        for r in range(LANES):
            a, b = z[2 * r], z[2 * r + 1]
            re[r] = a if backward else a * w[2 * r] - b * w[2 * r + 1]
            im[r] = b if backward else b * w[2 * r] + a * w[2 * r + 1]
        transpose(re)
        transpose(im)
        for r in range(LANES):
            a, b = re[r], im[r]
            z[2 * r] = a * w[2 * r] + b * w[2 * r + 1] if backward else a
            z[2 * r + 1] = b * w[2 * r] - a * w[2 * r + 1] if backward else b
        z += 2 * LANES
        w += 2 * LANES


cdef inline vec get(const vec* array, Py_ssize_t index, bint single) noexcept nogil:
    return splat((<const double*>array)[index]) if single else array[index]


cdef inline void put(vec* array, Py_ssize_t index, vec value, bint single) noexcept nogil:
    if single:
        (<double*>array)[index] = lane(value, 0)
    else:
        array[index] = value


cdef inline Py_ssize_t bin_index(size_t p, int part, bint single) noexcept nogil:
    return 2 * p - p % LANES + part * LANES if single else 2 * p + part


cdef inline void fill_spectrum(const Trig* plan, const vec* c, vec* z, bint single) noexcept nogil:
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
                sums[r] += get(c, sources[i], single) * gains[4 * i + r]
        for r in range(2):  # the mirror first, since a bin may be its own
            put(z, bin_index(points - p if p else 0, r, single), sums[2 + r], single)
            put(z, bin_index(p, r, single), sums[r], single)


cdef inline void read_spectrum(const Trig* plan, const vec* z, vec* c, bint single) noexcept nogil:
    cdef const int* starts = plan.starts
    cdef const int* sources = plan.sources
    cdef const double* gain = plan.gains
    cdef vec a[2]
    cdef vec b[2]
    cdef vec value
    cdef Py_ssize_t p, i, points = plan.points
    cdef int r
    for p in range(points // 2 + 1):
        for r in range(2):
            a[r] = get(z, bin_index(p, r, single), single)
            b[r] = get(z, bin_index(points - p if p else 0, r, single), single)
        for i in range(starts[p], starts[p + 1]):
            value = a[0] * gain[0] + a[1] * gain[1] + b[0] * gain[2] + b[1] * gain[3]
            put(c, sources[i], value, single)
            gain += 4


cdef void trig_synthesize(const Trig* plan, const vec* c, vec* z) noexcept nogil:
    if plan.phases == NULL:
        fill_spectrum(plan, c, z, False)
    else:
        fill_spectrum(plan, c, z, True)
        fft_stages(plan, 0, plan.turn, z, False)
        turn_lanes(plan, z, False)
    fft_stages(plan, plan.turn, plan.stages, z, False)


cdef void trig_adjoint(const Trig* plan, vec* z, vec* c) noexcept nogil:
    fft_stages(plan, plan.turn, plan.stages, z, True)
    if plan.phases == NULL:
        read_spectrum(plan, z, c, False)
    else:
        turn_lanes(plan, z, True)
        fft_stages(plan, 0, plan.turn, z, True)
        read_spectrum(plan, z, c, True)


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
