# Choosing and tabulating complex FFTs of any length. Costs count vector instructions.

cdef int factorise(Py_ssize_t points, int* radices) noexcept:
    """Write the radices, and return their number, or -1 if a prime factor is above MAX_RADIX."""
    cdef int count = 0, radix
    while points % 4 == 0:
        radices[count], count, points = 4, count + 1, points // 4
    for radix in range(2, MAX_RADIX + 1):
        while points > 1 and points % radix == 0:
            radices[count], count, points = radix, count + 1, points // radix
        if points == 1:
            return count
    return -1


def fft_radices(Py_ssize_t period):
    """The stages of a real transform of this length, or None unless it is among the quickest."""
    cdef int radices[MAX_STAGES]
    cdef int count = factorise(period // 2, radices) if 2 <= period <= 2**40 else -1
    if period % 2 or count < 0 or count and radices[count - 1] > 5:
        return None
    return [radices[i] for i in range(count)]


cdef double fft_cost(Py_ssize_t points) noexcept:
    cdef int radices[MAX_STAGES]
    cdef int i, count = factorise(points, radices)
    cdef double each = 0
    for i in range(count):
        each += 6 + 1.3 * radices[i] if radices[i] <= 5 else 14 + 1.3 * radices[i]
    # Beyond the first cache, every instruction waits a little longer.
    return INFINITY if count < 0 else points * each * (1 + 0.1 * max(log2(points) - 8, 0))


cdef Py_ssize_t quickest_from(Py_ssize_t least, double slack) noexcept:
    """The cheapest product of 2, 3 and 5 from `least` to `slack` times that, or the next above."""
    cdef Py_ssize_t fives = 1, odd, points, best = 0, smallest = 2 * least
    while fives < 2 * least:
        odd = fives
        while odd < 2 * least:
            points = odd
            while points < least:
                points *= 2
            smallest = min(smallest, points)
            if points <= slack * least and (best == 0 or fft_cost(points) < fft_cost(best)):
                best = points
            odd *= 3
        fives *= 5
    return best or smallest


cdef Py_ssize_t lane_length(Py_ssize_t points) noexcept:
    """The length of the FFT in each lane: `points` itself, or that of Bluestein's convolution."""
    cdef Py_ssize_t longer = quickest_from(2 * points - 1, 1.25)
    return points if fft_cost(points) <= 2 * fft_cost(longer) + 14 * longer else longer


cdef double split_cost(Py_ssize_t height, Py_ssize_t width) noexcept:
    cdef Py_ssize_t panels = (width - 1) // loops.lanes + 1, tiles = (height - 1) // loops.lanes + 1
    return (
        panels * (fft_cost(height) + 24 * tiles * loops.lanes + 40)
        + tiles * (fft_cost(width) + 4 * width + 40)
    )


cdef Py_ssize_t best_height(Py_ssize_t points, Py_ssize_t unit) noexcept:
    """The quickest matrix whose sides are multiples of `unit`. Of equals, the squarest."""
    cdef Py_ssize_t height = unit, best = unit
    cdef double cost, least = INFINITY
    while height * height <= points:
        if points % (height * unit) == 0:
            cost = split_cost(height, points // height)
            if cost <= 1.03 * least:
                best, least = height, min(cost, least)
        height += unit
    return best


cdef int shape_split(Split* split, Py_ssize_t points, Py_ssize_t inputs) noexcept:
    """Choose the matrix, and return whether it is that of Bluestein's convolution."""
    cdef Py_ssize_t tile = loops.lanes * loops.lanes
    # A longer convolution may be quicker, but it takes more memory.
    cdef Py_ssize_t longer = tile * quickest_from(
        (points + inputs - 2) // tile + 1, 1.25 if points < 4096 else 1
    )
    cdef Py_ssize_t height = best_height(points, 1), taller = best_height(longer, loops.lanes)
    cdef bint chirped = split_cost(height, points // height) > (
        2 * split_cost(taller, longer // taller) + 20 * longer // loops.lanes
    )
    split.points, split.inputs = points, inputs
    split.columns.points = taller if chirped else height
    split.rows.points = (longer if chirped else points) // split.columns.points
    return chirped


cdef Py_ssize_t tiles_size(const Split* split) noexcept:
    return 2 * padded(split.columns.points) * (padded(split.rows.points) + 1)


cdef inline void root(
    double* out, Py_ssize_t gap, long long numerator, long long denominator, double size=1
) noexcept:
    """size * exp(2 pi i numerator / denominator), with the imaginary part `gap` further on."""
    cdef double angle
    numerator %= denominator
    angle = 2 * M_PI * (numerator - denominator * (2 * numerator > denominator)) / denominator
    out[0], out[gap] = size * cos(angle), size * sin(angle)


cdef int build_fft(Memory owner, Fft* plan, Py_ssize_t points) except -1:
    cdef int radices[MAX_STAGES]
    cdef int* order = <int*>owner.zeros(padded(points) // 2)
    cdef double* table
    cdef Py_ssize_t j, q, radix, gap = points, done = 1
    cdef int stage
    plan.points, plan.order, plan.stages = points, order, factorise(points, radices)
    for stage in range(plan.stages):
        # The last stage has no twiddles, which saves most where the radix is 4.
        radix = radices[plan.stages - 1 - stage]
        gap //= radix
        plan.radix[stage], plan.gap[stage] = radix, gap
        plan.twiddles[stage] = table = owner.zeros(2 * (radix - 1) * gap)
        for j in range(gap):
            for q in range(1, radix):
                root(table + 2 * ((radix - 1) * j + q - 1), 1, j * q, gap * radix)
        if radix > 5:
            plan.roots[stage] = table = owner.zeros(2 * (radix // 2 + 2) * (radix // 2))
            for q in range(radix // 2 + 1):
                for j in range(radix // 2):
                    root(table + 4 * (q // 2 * (radix // 2) + j) + q % 2 * 2, 1, (j + 1) * q, radix)
        for j in range(done, done * radix):
            order[j] = order[j - done] + gap
        done *= radix
    return 0


cdef Phases build_phases(
    Memory owner, Py_ssize_t count, bint square, long long slope, long long constant,
    long long denominator, double size=1,
) except *:
    """size * exp(2 pi i (square * k^2 + slope * k + constant) / denominator) for k < count."""
    cdef long long b, r, k, blocks = padded(count) // PAD
    cdef long long groups = (blocks - 1) // FINE + 1
    cdef double* first = owner.zeros(2 * blocks)
    cdef double* coarse = owner.zeros(2 * groups * PAD) if square else NULL
    cdef double* fine = owner.zeros(2 * FINE * PAD)
    for b in range(blocks):
        k = b * PAD
        root(first + 2 * b, 1, square * k * k + slope * k + constant, denominator, size)
    for r in range(PAD):
        for b in range(min(blocks, FINE)):
            k = square * (2 * b * PAD + r) + slope
            root(fine + 2 * b * PAD + r, PAD, k * r, denominator)
        for b in range(groups * square):
            root(coarse + 2 * b * PAD + r, PAD, 2 * b * FINE * PAD * r, denominator)
    return Phases(first, coarse, fine)


cdef int build_split(Memory owner, Split* split) except -1:
    cdef Py_ssize_t height = split.columns.points, width = split.rows.points
    cdef Py_ssize_t row, i, size = height * width, blocks = padded(width) // PAD
    cdef double* turns = owner.zeros(2 * blocks * padded(height))
    cdef double* steps = owner.zeros(2 * PAD * padded(height))
    build_fft(owner, &split.columns, height)
    build_fft(owner, &split.rows, width)
    for row in range(height):
        for i in range(blocks):
            root(turns + 2 * (i * padded(height) + row), 1, row * i * PAD, size)
        for i in range(PAD):
            root(steps + 2 * row * PAD + i, PAD, row * i, size)
    split.turns, split.steps = turns, steps
    if size == split.points:
        return 0
    split.chirp = build_phases(owner, split.points, True, 0, 0, 2 * split.points)
    cdef Memory passing = Memory()
    cdef double* chirp = passing.zeros(2 * size)
    cdef double* kernel = owner.zeros(tiles_size(split))
    conjugate_chirp(chirp, 1, size, split.points, split.inputs, size)
    loops.split_spectrum(split, chirp, chirp + size, kernel, passing.zeros(2 * PAD * height))
    split.kernel = kernel
    return 0


cdef void conjugate_chirp(
    double* out, Py_ssize_t step, Py_ssize_t gap, Py_ssize_t points, Py_ssize_t inputs,
    Py_ssize_t length,
) noexcept:
    """exp(-i pi k^2 / points) / length for -inputs < k < points, around a circle of `length`."""
    cdef Py_ssize_t k
    for k in range(points):
        root(out + k * step, gap, k * k, 2 * points, 1. / length)
        out[k * step + gap] *= -1
        if 0 < k < inputs:
            out[(length - k) * step] = out[k * step]
            out[(length - k) * step + gap] = out[k * step + gap]
