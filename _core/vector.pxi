# The vector type, and elementary functions on it. Cython takes `vec` for a plain double.

cdef extern from "vec.h" nogil:
    ctypedef double vec
    ctypedef uint64_t bits
    enum: LANES
    enum: PAD_VECTORS
    const double ROUNDER
    vec splat(double x)
    double lane(vec v, int i)
    uint64_t whole_lane "lane" (bits b, int i)
    bits as_bits(vec v)
    vec as_vec(bits b)
    bits less(vec a, vec b)
    vec widen(const float* p)
    vec gather(double* const* rows, Py_ssize_t at)
    vec vmax(vec a, vec b)
    vec vsqrt(vec v)
    vec reverse(vec v)
    void transpose(vec* tile)
    void prefetch "__builtin_prefetch" (const double* p)


cdef inline vec load(const double* at) noexcept nogil:
    return (<const vec*>at)[0]


cdef inline void store(double* at, vec v) noexcept nogil:
    (<vec*>at)[0] = v


cdef inline vec choose(bits mask, vec yes, vec no) noexcept nogil:
    return as_vec((as_bits(yes) & mask) | (as_bits(no) & ~mask))


cdef inline double lane_sum(vec v) noexcept nogil:
    cdef double result = 0
    cdef int i
    for i in range(LANES):
        result += lane(v, i)
    return result


cdef inline vec total(vec partial, Py_ssize_t batch) noexcept nogil:
    """Finish a sum: lanes are separate series if there is a batch, and otherwise parts of one."""
    if batch > 1:
        return partial
    return splat(lane_sum(partial))


cdef inline vec dot(const vec* a, const vec* b, Py_ssize_t count) noexcept nogil:
    """Lane-wise inner product."""
    cdef vec even = splat(0), odd = splat(0)
    cdef Py_ssize_t i
    for i in range(0, count - 1, 2):
        even += a[i] * b[i]
        odd += a[i + 1] * b[i + 1]
    if count & 1:
        even += a[count - 1] * b[count - 1]
    return even + odd


cdef inline void clear(vec* a, Py_ssize_t count) noexcept nogil:
    memset(a, 0, count * sizeof(vec))


cdef inline vec vexp(vec x) noexcept nogil:
    """exp(x) to 2 ulp, for x up to 709. Below -690 it is 0, so that no subnormal arises."""
    cdef vec shifted = x * 1.4426950408889634 + ROUNDER
    cdef vec k = shifted - ROUNDER
    cdef vec r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    cdef vec s = r * r
    # A Chebyshev fit of (exp(r) - 1 - r) / r^2, in two halves that run side by side.
    cdef vec odd, even
    odd = (s * 2.510038549551032e-08 + 2.7557268459997064e-06) * s + 0.00019841269863053618
    even = (s * 2.7620088445409746e-07 + 2.4801521295954376e-05) * s + 0.0013888888917213717
    odd = (odd * s + 0.008333333333330062) * s + 0.16666666666666669
    even = (even * s + 0.04166666666662413) * s + 0.5000000000000001
    cdef vec result = (odd * r + even) * s + r + 1.
    return as_vec((as_bits(result) + (as_bits(shifted) << 52)) & ~less(x, splat(-690)))


cdef inline vec vlog(vec x) noexcept nogil:
    """log(x) for positive normal x, as k log 2 + 2 atanh((m - 1) / (m + 1))."""
    cdef bits biased = (as_bits(x) + (as_bits(splat(1)) - as_bits(splat(M_SQRT1_2)))) >> 52
    cdef vec m = as_vec(as_bits(x) - (biased << 52) + as_bits(splat(1)))
    cdef vec k = as_vec(biased | as_bits(splat(4503599627370496.0))) - 4503599627371519.0
    cdef vec t = (m - 1.) / (m + 1.)
    cdef vec s = t * t, series = splat(1. / 19)
    cdef int i
    for i in range(9):
        series = series * s + 1. / (17 - 2 * i)
    return k * M_LN2 + 2. * t * series


cdef inline vec vsin(vec x) noexcept nogil:
    """sin(x) for |x| up to pi / 4."""
    cdef vec s = x * x
    cdef vec series = (s * (-1. / 1307674368000.) + 1. / 6227020800.) * s - 1. / 39916800
    series = (((series * s + 1. / 362880) * s - 1. / 5040) * s + 1. / 120) * s - 1. / 6
    return x + x * s * series


cdef void exponentiate(double* values, Py_ssize_t count) noexcept nogil:
    """Replace values by their exponentials, over the whole range of doubles."""
    cdef Py_ssize_t i, j, whole = count - count % (4 * LANES)
    cdef vec* x
    cdef int r
    for i from 0 <= i < whole by 4 * LANES:
        x = <vec*>(values + i)
        if lane_sum(choose(less(dot(x, x, 4), splat(690 * 690)), splat(0), splat(1))) == 0:
            for r in range(4):
                x[r] = vexp(x[r])
        else:
            for j in range(i, i + 4 * LANES):
                values[j] = exp(values[j])
    for j in range(whole, count):
        values[j] = exp(values[j])
