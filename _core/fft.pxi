# A complex FFT in each lane. It works in place on (re, im) pairs of vectors, and leaves its output
# in digit-reversed order. Backwards it is the adjoint, which takes its input in that order.

cdef enum:
    CACHED_POINTS = 2048  # over all lanes: 32 kB, which the first cache holds


cdef inline void multiply(vec* re, vec* im, vec a, vec b) noexcept nogil:
    """(re + i im) *= (a + i b). Swapping re and im multiplies by the conjugate."""
    re[0], im[0] = re[0] * a - im[0] * b, re[0] * b + im[0] * a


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


cdef inline void prime_butterfly(
    vec* z, Py_ssize_t gap, int radix, const double* w, const double* roots, vec* pairs,
    bint twiddled, bint backward,
) noexcept nogil:
    """Any odd radix, by the sums and differences of inputs p and radix - p."""
    cdef vec* re = z + backward  # swapping the parts conjugates the transform
    cdef vec* im = z + (not backward)
    cdef vec first_re = re[0], first_im = im[0]
    cdef vec x[4]
    cdef vec sums[8]
    cdef Py_ssize_t p, q, mirror, half = radix // 2, step = 2 * gap
    cdef int r, s
    for p in range(1, half + 1):
        mirror = radix - p
        x[0], x[1], x[2], x[3] = re[p * step], im[p * step], re[mirror * step], im[mirror * step]
        if backward and twiddled:
            multiply(x, x + 1, splat(w[2 * p - 2]), splat(w[2 * p - 1]))
            multiply(x + 2, x + 3, splat(w[2 * mirror - 2]), splat(w[2 * mirror - 1]))
        for r in range(2):
            pairs[4 * p - 4 + r], pairs[4 * p - 2 + r] = x[r] + x[2 + r], x[r] - x[2 + r]
    # Outputs come two pairs at a time, so that enough sums are under way at once.
    for q from 0 <= q <= half by 2:
        for s in range(2):
            sums[4 * s], sums[4 * s + 1] = first_re, first_im
            sums[4 * s + 2], sums[4 * s + 3] = splat(0), splat(0)
        for p in range(half):
            for s in range(2):
                for r in range(4):
                    sums[4 * s + r] += pairs[4 * p + r] * roots[2 * s + r // 2]
            roots += 4
        for s in range(2):
            p = q + s
            mirror = radix - p
            x[0], x[1] = sums[4 * s] - sums[4 * s + 3], sums[4 * s + 1] + sums[4 * s + 2]
            x[2], x[3] = sums[4 * s] + sums[4 * s + 3], sums[4 * s + 1] - sums[4 * s + 2]
            if p == 0:
                re[0], im[0] = x[0], x[1]
            elif p <= half:
                if twiddled and not backward:
                    multiply(x, x + 1, splat(w[2 * p - 2]), splat(w[2 * p - 1]))
                    multiply(x + 2, x + 3, splat(w[2 * mirror - 2]), splat(w[2 * mirror - 1]))
                re[p * step], im[p * step] = x[0], x[1]
                re[mirror * step], im[mirror * step] = x[2], x[3]


cdef inline void prime_butterflies(
    const Fft* plan, int stage, vec* z, Py_ssize_t points, bint backward
) noexcept nogil:
    cdef vec space[2 * MAX_RADIX + 1]
    cdef vec* pairs = <vec*>((<size_t>space + sizeof(vec) - 1) // sizeof(vec) * sizeof(vec))
    cdef vec* end = z + 2 * points
    cdef Py_ssize_t j, gap = plan.gap[stage]
    cdef int radix = plan.radix[stage]
    while z < end:
        for j in range(gap):
            prime_butterfly(
                z + 2 * j, gap, radix, plan.twiddles[stage] + 2 * (radix - 1) * j,
                plan.roots[stage], pairs, j > 0, backward,
            )
        z += 2 * radix * gap


cdef inline void any_butterflies(
    const Fft* plan, int stage, vec* z, Py_ssize_t points, bint backward
) noexcept nogil:
    # Literal radices let the compiler keep each butterfly in registers.
    cdef const double* w = plan.twiddles[stage]
    if plan.radix[stage] == 4:
        butterflies(z, points, plan.gap[stage], 4, w, backward)
    elif plan.radix[stage] == 2:
        butterflies(z, points, plan.gap[stage], 2, w, backward)
    elif plan.radix[stage] == 3:
        butterflies(z, points, plan.gap[stage], 3, w, backward)
    elif plan.radix[stage] == 5:
        butterflies(z, points, plan.gap[stage], 5, w, backward)
    else:
        prime_butterflies(plan, stage, z, points, backward)


cdef void fft_stages(
    const Fft* plan, int first, int last, vec* z, Py_ssize_t points, bint backward
) noexcept nogil:
    cdef int stage
    if backward:
        for stage in range(last - 1, first - 1, -1):
            any_butterflies(plan, stage, z, points, True)
    else:
        for stage in range(first, last):
            any_butterflies(plan, stage, z, points, False)


cdef void fft_from(
    const Fft* plan, int stage, vec* z, Py_ssize_t points, bint backward
) noexcept nogil:
    """The stages from this one on. Each part is finished while it is in the cache."""
    cdef int part
    if points * LANES <= CACHED_POINTS:
        fft_stages(plan, stage, plan.stages, z, points, backward)
        return
    if not backward:
        fft_stages(plan, stage, stage + 1, z, points, False)
    for part in range(plan.radix[stage]):
        fft_from(plan, stage + 1, z + 2 * part * plan.gap[stage], plan.gap[stage], backward)
    if backward:
        fft_stages(plan, stage, stage + 1, z, points, True)


cdef inline void fft(const Fft* plan, vec* z, bint backward) noexcept nogil:
    fft_from(plan, 0, z, plan.points, backward)
