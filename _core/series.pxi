# One real trigonometric sum, with the lanes running along it.
#
# The coefficients become a half spectrum X, for which y_p = Re sum_f X_f exp(2 pi i f p / period).
# For an even period, y_2j + i y_2j+1 is then a complex transform of half the length.

cdef struct Buffers:
    double* re  # the FFT's sequence
    double* im
    double* rest  # in turn the spectrum, the FFT's own work, and y
    double* xr
    double* xi


cdef inline Buffers buffers(const Series* plan, double* work) noexcept nogil:
    """Each array has PAD spare doubles on both sides."""
    cdef double* rest = work + PAD + plan.real + plan.imaginary
    cdef Py_ssize_t bins = padded(max(plan.frequencies, plan.period // 2 + 1)) + 2 * PAD
    return Buffers(work + PAD, work + PAD + plan.real, rest, rest + PAD, rest + PAD + bins)


cdef void apply_gains(const Series* plan, double* re, double* im) noexcept nogil:
    cdef Phases gains = plan.gains  # a copy, which no store can change, stays in registers
    cdef Py_ssize_t v
    cdef vec a, b
    for v in range(whole_vectors(plan.frequencies)):
        a, b = (<vec*>re)[v], (<vec*>im)[v]
        apply_phase(&gains, v, &a, &b)
        (<vec*>re)[v], (<vec*>im)[v] = a, b
    re[0] *= M_SQRT1_2
    im[0] *= M_SQRT1_2


cdef inline void halve(
    const Series* plan, const double* xr, const double* xi, double* re, double* im, bint adjoint
) noexcept nogil:
    """out_p = x_p + conj x_(n - p) + t_p (x_p - conj x_(n - p)), where t_p = i exp(i pi p / n).

    The adjoint has the conjugate of t.
    """
    cdef Phases halving = plan.halving
    cdef Py_ssize_t v, n = plan.fft.points
    cdef vec ar, ai, br, bi, dr, di
    for v in range(whole_vectors(n + adjoint)):
        ar, ai = (<const vec*>xr)[v], (<const vec*>xi)[v]
        br = reverse(load(xr + n + 1 - (v + 1) * LANES))
        bi = reverse(load(xi + n + 1 - (v + 1) * LANES))
        dr, di = ar - br, ai + bi
        if adjoint:
            apply_phase(&halving, v, &di, &dr)
        else:
            apply_phase(&halving, v, &dr, &di)
        (<vec*>re)[v], (<vec*>im)[v] = ar + br + dr, ai - bi + di


cdef inline void double_ends(double* re, double* im, Py_ssize_t last) noexcept nogil:
    """Of the two bins that are their own mirrors, only the real part counts, and it does twice."""
    re[0], re[last], im[0], im[last] = 2 * re[0], 2 * re[last], 0, 0


cdef void fill_half_spectrum(
    const Series* plan, Py_ssize_t modes, const double* c, double* re, double* im
) noexcept nogil:
    cdef Py_ssize_t f, period = plan.period, count = plan.frequencies
    cdef Py_ssize_t bins = padded(max(count, period // 2 + 1))
    memset(re + count, 0, (bins - count) * sizeof(double))
    memset(im, 0, bins * sizeof(double))
    if plan.paired:
        re[0], re[count - 1] = c[0], c[max(2 * count - 3, 0)]
        for f in range(1, (modes + 1) // 2):
            re[f], im[f] = c[2 * f - 1], -c[2 * f]
    else:
        memcpy(re, c, modes * sizeof(double))
    if plan.scales != NULL:
        for f in range(count):
            re[f] *= plan.scales[f]
            im[f] *= plan.scales[f]
    apply_gains(plan, re, im)
    for f in range(count - 1, period - 1, -1):  # aliases
        re[f - period] += re[f]
        im[f - period] += im[f]
    for f in range(period // 2 + 1, min(count, period)):
        re[period - f] += re[f]
        im[period - f] -= im[f]


cdef void read_half_spectrum(
    const Series* plan, Py_ssize_t modes, double* re, double* im, double* c
) noexcept nogil:
    cdef Py_ssize_t f, period = plan.period, count = plan.frequencies
    for f in range(period // 2 + 1, min(count, period)):
        re[f], im[f] = re[period - f], -im[period - f]
    for f in range(period, count):
        re[f], im[f] = re[f - period], im[f - period]
    apply_gains(plan, im, re)
    if plan.scales != NULL:
        for f in range(count):
            re[f] *= plan.scales[f]
            im[f] *= plan.scales[f]
    if plan.paired:
        c[0], c[max(2 * count - 3, 0)] = re[0], re[count - 1]
        for f in range(1, (modes + 1) // 2):
            c[2 * f - 1], c[2 * f] = re[f], -im[f]
    else:
        memcpy(c, re, modes * sizeof(double))


cdef void series_synthesize(
    const Axis* axis, const double* c, double* values, double* work
) noexcept nogil:
    cdef const Series* plan = axis.series
    cdef Buffers b = buffers(plan, work)
    cdef Py_ssize_t j, period = plan.period, half = period // 2
    cdef bint in_order = plan.positions == NULL and not plan.folded
    cdef double* y = b.re if period % 2 else values if in_order else b.rest
    fill_half_spectrum(plan, axis.modes, c, b.xr, b.xi)
    if period % 2:
        memcpy(b.re, b.xr, (half + 1) * sizeof(double))
        memcpy(b.im, b.xi, (half + 1) * sizeof(double))
    else:
        double_ends(b.xr, b.xi, half)
        halve(plan, b.xr, b.xi, b.re, b.im, False)
    split_fft(&plan.fft, False, b.re, b.im, b.rest)
    if period % 2 == 0:
        for j in range(half):
            y[2 * j], y[2 * j + 1] = b.re[j], b.im[j]
    if plan.positions != NULL:
        for j in range(axis.nodes):
            values[j] = y[plan.positions[j]]
    elif plan.folded:
        values[period - 1] = y[half]
        for j in range(half):
            values[2 * j], values[2 * j + 1] = y[j], y[period - 1 - j]
    elif period % 2:
        memcpy(values, y, period * sizeof(double))


cdef void series_adjoint(
    const Axis* axis, const double* values, double* c, double* work
) noexcept nogil:
    cdef const Series* plan = axis.series
    cdef Buffers b = buffers(plan, work)
    cdef Py_ssize_t j, period = plan.period, half = period // 2
    cdef double* y = b.re if period % 2 else b.rest
    if plan.positions != NULL:
        memset(y, 0, period * sizeof(double))
        for j in range(axis.nodes):
            y[plan.positions[j]] += values[j]
    elif plan.folded:
        y[half] = values[period - 1]
        for j in range(half):
            y[j], y[period - 1 - j] = values[2 * j], values[2 * j + 1]
    elif period % 2:
        memcpy(y, values, period * sizeof(double))
    else:
        y = <double*>values
    if period % 2:
        memset(b.im, 0, (half + 1) * sizeof(double))
    else:
        for j in range(half):
            b.re[j], b.im[j] = y[2 * j], y[2 * j + 1]
    split_fft(&plan.fft, True, b.re, b.im, b.rest)
    if period % 2:
        memcpy(b.xr, b.re, (half + 1) * sizeof(double))
        memcpy(b.xi, b.im, (half + 1) * sizeof(double))
    else:
        b.re[half], b.im[half] = 0, 0
        halve(plan, b.re, b.im, b.xr, b.xi, True)
        double_ends(b.xr, b.xi, half)
    read_half_spectrum(plan, axis.modes, b.xr, b.xi, c)
