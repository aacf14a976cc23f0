"""Markov chains that advance together: one in each lane, or a single one on a larger grid."""

import numpy as np

from libc.stdint cimport uint64_t

from hscale._core.dispatch cimport loops
from hscale._core.integrals cimport IntegralPlan
from hscale._core.memory cimport check_shape, load_rows
from hscale._core.structs cimport LOG_MASS, MASS, PAD, Point, Transition

lanes = loops.lanes
SEED_WORDS = 4 * PAD
REPORT = ("lp", "acceptance_rate", "energy_error", "energy", "step_size", "n_steps")


cdef tuple shape_of(double[:, :, :] array):
    return array.shape[0], array.shape[1], array.shape[2]


cdef class Chains(Memory):
    """The state of up to `lanes` chains, which start at the centre."""

    cdef int prepare(
        self, Likelihood likelihood, void* context, Root root, centre, precision, seeds
    ) except -1:
        """`seeds` has SEED_WORDS random 64-bit words for each chain.

        If `map` has been set, the root, the centre and the precision are those of its v.
        """
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t i, length = root.root.length, batch = root.root.batch
        self.root, self.count = root, len(seeds)
        check_shape("centre", np.shape(centre), (root.size,))
        check_shape("precision", np.shape(precision), (root.size,))
        check_shape("seeds", np.shape(seeds), (min(max(self.count, 1), batch), SEED_WORDS))
        chain.likelihood, chain.context, chain.root = likelihood, context, &root.root
        if self.map is not None:
            self.map.claim(root.size, batch)
            chain.transport = &self.map.transport
        chain.centre = self.replicate(centre, batch)
        chain.precision = self.replicate(precision, batch)
        chain.momentum, chain.work = self.zeros(length), self.zeros(root.root.work)
        cdef Point* point
        for i in range(2):
            point = &chain.proposal if i else &chain.current
            point.z, point.c = self.zeros(length), self.zeros(length)
            point.force = self.zeros(length)
        # A chain's stream must not depend on the lane that it gets.
        cdef const uint64_t[:, :] words = np.asarray(seeds, np.uint64)
        for i in range(4 * loops.lanes):
            chain.random[i] = words[i % batch % self.count, i // batch]
        with nogil:
            loops.start(chain)
        return self.raise_pending()

    cdef int raise_pending(self) except -1:
        """Raise what a callback could not."""
        return 0 if self.map is None else self.map.raise_pending()

    def move(self, const double[:, ::1] z):
        """Put each chain at its row of z, where the log posterior has to be finite."""
        check_shape("z", (z.shape[0], z.shape[1]), (self.count, self.root.size))
        load_rows(&z[0, 0], self.count, z.shape[1], self.root.root.batch, self.chain.current.z)
        with nogil:
            loops.start(&self.chain)
        self.raise_pending()

    def run(
        self, const Py_ssize_t[::1] steps, const double[::1] angles, double[:, :, :] reports,
        double[:, :, :] draws=None, Py_ssize_t thin=1, Py_ssize_t done=0,
    ):
        """Make one transition for each entry of `steps` and `angles`.

        `reports` has shape (chain, transition, REPORT), and `draws` (chain, draw, coefficient).
        Counting from `done` earlier transitions, every `thin`-th one is a draw.
        """
        cdef Py_ssize_t i, r, k, batch = self.root.root.batch, count = steps.shape[0]
        cdef Transition transition
        cdef const double* c
        cdef bint keep = draws is not None
        check_shape("angles", (angles.shape[0],), (count,))
        check_shape("reports", shape_of(reports), (self.count, count, len(REPORT)))
        if thin < 1 or done < 0:
            raise ValueError("thin must be at least 1, and done at least 0")
        for i in range(count):
            if steps[i] < 1:
                raise ValueError("steps must be at least 1")
        done %= thin
        if keep:
            kept = (done + count) // thin
            check_shape("draws", shape_of(draws), (self.count, kept, self.root.size))
        with nogil:
            for i in range(count):
                loops.advance(&self.chain, steps[i], angles[i], &transition)
                c = self.chain.current.c
                if self.chain.transport != NULL and keep and (done + i + 1) % thin == 0:
                    loops.transport(self.chain.transport, self.chain.root, c)
                    c = self.chain.transport.c
                for r in range(self.count):
                    reports[r, i, 0] = -self.chain.current.energy[r]
                    reports[r, i, 1] = transition.acceptance[r]
                    reports[r, i, 2] = transition.error[r]
                    reports[r, i, 3] = transition.hamiltonian[r]
                    reports[r, i, 4], reports[r, i, 5] = angles[i], steps[i]
                    if keep and (done + i + 1) % thin == 0:
                        for k in range(draws.shape[2]):
                            draws[r, (done + i) // thin, k] = c[k * batch + r]
        self.raise_pending()


cdef class FamilyChains(Chains):
    """Chains for the log-likelihood sums . c - n M(c), under independent Gaussian priors.

    M is the log of the integral if `normalised`, and otherwise the integral.
    """

    def __init__(
        self, IntegralPlan integral not None, bint normalised, double n, sums, Root root not None,
        centre, precision, seeds, TransportMap transport=None,
    ):
        if root.size != integral.size or root.root.batch != integral.integral.grid.batch:
            raise ValueError("root and integral must have the same size and layout")
        check_shape("sums", np.shape(sums), (integral.size,))
        self.integral, self.map = integral, transport
        self.family = Family(
            &integral.integral, LOG_MASS if normalised else MASS, n,
            self.replicate(sums, root.root.batch), self.zeros(integral.work),
        )
        self.prepare(loops.log_likelihood, &self.family, root, centre, precision, seeds)


def standard_normals(seed, double[::1] out):
    """Fill `out` with standard normals from the stream that SEED_WORDS random words define."""
    check_shape("seed", np.shape(seed), (SEED_WORDS,))
    cdef uint64_t[::1] state = np.array(seed, np.uint64)
    cdef Py_ssize_t i, count = out.shape[0], whole = count - count % PAD
    cdef double tail[PAD]
    with nogil:
        if whole:
            loops.normals(&state[0], &out[0], whole)
        loops.normals(&state[0], tail, PAD)
        for i in range(whole, count):
            out[i] = tail[i - whole]
