"""Maps from a standard normal to a law times a Gaussian, one for each coefficient."""

import numpy as np

from libc.math cimport INFINITY, NAN, ceil, exp, fabs, log, log1p, sqrt
from libc.string cimport memcpy

from hscale._core.memory cimport check_shape
from hscale._core.structs cimport LAPLACE, OTHER, PAD, STUDENT, UNIFORM, padded

LAWS = {"laplace": LAPLACE, "t": STUDENT, "uniform": UNIFORM}

cdef enum:
    DEPTH = 21  # nats below the peak, at which mass is neglected
    MOST_PIECES = 64  # of one segment


cdef void call_log_density(
    void* context, const double* c, double* value, double* unused
) noexcept with gil:
    cdef TransportMap owner = <TransportMap>context
    cdef double[:, ::1] copy
    cdef Py_ssize_t r
    try:
        for r in range(PAD):
            value[r] = NAN
        if owner.error is None:
            copy = np.empty((owner.transport.size, owner.batch))
            memcpy(&copy[0, 0], c, copy.shape[0] * copy.shape[1] * sizeof(double))
            free = owner.weights > 0
            sums = owner.log_density(np.asarray(copy)[free] / owner.weights[free, None]).sum(axis=0)
            for r in range(owner.batch):
                value[r] = sums[r]
    except BaseException as error:
        owner.error = error


cdef class TransportMap(Memory):
    """c_k = T_k(v_k), for one group of chains.

    `tables` is (coefficient, knot, 2): the value of T_k at even knots over ±reach, and its slope
    for each cell, with rows of zeros up to a multiple of 8. `parabolas` has the origin, slope and
    curvature of what stood for the log-likelihood. The prior is c_k = weights_k g_k, where `law`
    is the log density of g, or (a name in LAWS, location, scale, degrees of freedom). `forces` has
    a row of further forces at the knots for each of the coefficients in `which`.
    """

    def __cinit__(
        self, const double[:, :, ::1] tables, double reach, parabolas, weights, law, which, forces
    ):
        cdef Transport* t = &self.transport
        t.size, t.knots, t.reach = len(weights), tables.shape[1], reach
        check_shape(
            "tables",
            (tables.shape[0], t.knots, tables.shape[2]),
            (padded(max(t.size, 1)), max(t.knots, 2), 2),
        )
        check_shape("parabolas", np.shape(parabolas), (3, t.size))
        check_shape("forces", np.shape(forces), (len(which), t.knots))
        if len(which) and not 0 <= min(which) <= max(which) < t.size:
            raise ValueError(f"which must list indices below {t.size}")
        t.straightened, t.which = len(which), <Py_ssize_t*>self.copy(which, np.intp)
        t.forces = <double*>self.copy(forces, float)
        t.tables, self.tables, self.parabolas = &tables[0, 0, 0], tables, parabolas
        if callable(law):
            t.law, t.log_prior, t.context = OTHER, call_log_density, <void*>self
            self.log_density, self.weights = law, np.array(weights, float)
        else:
            t.law, t.location, t.degrees = LAWS[law[0]], law[1] / law[2], law[3]
            self.weights = law[2] * np.asarray(weights, float)

    cdef int claim(self, Py_ssize_t size, Py_ssize_t batch) except -1:
        """Lay the map out for the chains that will own it."""
        cdef Transport* t = &self.transport
        if self.batch or size != t.size:
            raise ValueError("transport must have the root's size, and belong to no other chains")
        self.batch = batch
        t.origin = self.replicate(self.parabolas[0], batch)
        t.slope = self.replicate(self.parabolas[1], batch)
        t.curvature = self.replicate(self.parabolas[2], batch)
        t.inverse = self.replicate(1 / np.where(self.weights > 0, self.weights, np.inf), batch)
        t.c, t.derivative = self.zeros(padded(size * batch)), self.zeros(padded(size * batch))
        return 0

    cdef int raise_pending(self) except -1:
        error, self.error = self.error, None
        if error is not None:
            raise error
        return 0


cdef struct Piece:
    # On it the log density is height + x (rate - curvature x / 2), at x beyond `left`.
    double left, width, height, rate
    double first, last  # the density at its ends
    double mass


def tilted_quantiles(
    const double[::1] knots, const double[::1] logs, const double[::1] origin,
    const double[::1] slope, const double[::1] curvature, const double[::1] levels,
):
    """Quantiles of the densities ∝ exp(log φ(g) + slope x − curvature x² / 2), x = g − origin.

    log φ joins `logs` by lines between the `knots`, and is −inf beside a knot where it is. Returns
    an array (density, level, 2) of the quantiles at increasing `levels` and the reciprocal of the
    density there, and the log of each one's normalising constant. Both are NaN where floating
    point cannot hold the density.
    """
    cdef Py_ssize_t k, j, count = origin.shape[0], segments = knots.shape[0] - 1
    check_shape("logs", (logs.shape[0],), (max(segments, 1) + 1,))
    check_shape("knots", (knots.shape[0],), (logs.shape[0],))
    check_shape("slope", (slope.shape[0], curvature.shape[0]), (count, count))
    result, evidence = np.full((count, levels.shape[0], 2), np.nan), np.full(count, np.nan)
    cdef double[:, :, ::1] out = result
    cdef double[::1] log_mass = evidence
    with np.errstate(invalid="ignore"):
        chords = np.diff(logs) / np.diff(knots)
    cdef const double[::1] chord = chords, log_width = np.log(np.diff(knots))
    cdef const Py_ssize_t[::1] live = np.flatnonzero(np.isfinite(chords))
    cdef Memory memory = Memory()
    cdef Piece* pieces = <Piece*>memory.zeros(7 * MOST_PIECES * segments)
    cdef double* peaks = memory.zeros(2 * segments)
    cdef double* heights = peaks + segments
    cdef Piece* p
    cdef Py_ssize_t i, best, parts, used, near
    cdef double h, variance, x, top, rate, reach, left, width, mass, rise, share, log_spread
    with nogil:
        for k in range(count):
            h, top, best = curvature[k], -INFINITY, -1
            variance = 1 / max(h, 1e-300)
            for i in range(live.shape[0]):
                j = live[i]
                x = origin[k] + (slope[k] + chord[j]) * variance
                peaks[j] = x = min(max(x, knots[j]), knots[j + 1])
                near = j + (x - knots[j] > knots[j + 1] - x)  # a far end would cost digits
                heights[j] = logs[near] + chord[j] * (x - knots[near])
                x -= origin[k]
                heights[j] += x * (slope[k] - 0.5 * h * x)
                if heights[j] > top:
                    top, best = heights[j], j
            if best < 0:
                continue
            rate = slope[k] + chord[best] - h * (peaks[best] - origin[k])
            log_spread = min(log_width[best], -log(fabs(rate) + sqrt(h)))

            used, mass = 0, 0
            for i in range(live.shape[0]):
                j = live[i]
                if not heights[j] + max(log_width[j] - log_spread, 0) > top - DEPTH:
                    continue
                rate = slope[k] + chord[j] - h * (peaks[j] - origin[k])
                reach = 2 * DEPTH / (fabs(rate) + sqrt(rate * rate + 2 * DEPTH * h))
                left = max(knots[j], peaks[j] - reach)
                width = min(knots[j + 1], peaks[j] + reach) - left
                if not width > 0:
                    continue
                parts = <Py_ssize_t>min(max(ceil(4 * width * sqrt(h)), 1), MOST_PIECES)
                width /= parts
                for near in range(parts):
                    p, x = pieces + used, left + near * width - peaks[j]
                    p.left, p.width, p.rate = peaks[j] + x, width, rate - h * x
                    p.height = heights[j] - top + x * (rate - 0.5 * h * x)
                    rise = width * (p.rate - 0.5 * h * width)
                    p.first = pieces[used - 1].last if near else exp(p.height)
                    p.last = exp(p.height + rise)
                    p.mass = (p.last - p.first) / rise if fabs(rise) > 1e-6 else p.first
                    p.mass *= width * (1 + h * width * width / 12)  # the bulge over the chord
                    mass += p.mass
                    used += 1
            if not 0 < mass < INFINITY:
                continue
            log_mass[k] = top + log(mass)

            p, left = pieces, 0
            for i in range(levels.shape[0]):
                while p < pieces + used - 1 and left + p.mass < levels[i] * mass:
                    left += p.mass
                    p += 1
                share = min((levels[i] * mass - left) / p.mass, 1)
                rise = p.width * (p.rate - 0.5 * h * p.width)
                if fabs(rise) > 1e-6:
                    share = log1p(share * (p.last / p.first - 1)) / rise
                x = p.width * share
                out[k, i, 0] = p.left + x
                out[k, i, 1] = mass * exp(-p.height - x * (p.rate - 0.5 * h * x))
    return result, evidence
