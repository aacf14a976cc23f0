"""A reversible-jump chain on an `AtomSet`: births, deaths, changes of kind and small moves.

The number of atoms is geometric, and their kinds come from a Pólya urn. Births and changes of kind
are proposed from the prior, so only Bayes factors are left in the Metropolis ratios.
"""

import numpy as np

from libc.math cimport M_PI, cos, exp, floor, log, pow, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from hscale._core.atom_sets cimport BREADTH, CYCLES, ENTRIES, KIND, PLACE, SIZE, TURN, AtomSet
from hscale._core.atoms cimport BURST, JUMP, KINK, SPIKE
from hscale._core.memory cimport check_shape

cdef double BIRTHS = 0.25, SWAPS = 0.06  # shares of the proposals; deaths are as many as births


cdef class AtomChain:
    """`urn` has each kind's first weight. `odds` is the prior ratio for one more atom."""

    cdef AtomSet atoms
    cdef const double[::1] urn
    cdef double log_odds
    cdef uint64_t state
    cdef double[::1] factor

    def __init__(self, AtomSet atoms not None, urn, double odds, uint64_t seed):
        check_shape("urn", urn.shape, (SPIKE + 1,))
        self.atoms, self.urn, self.log_odds, self.state = atoms, urn, log(odds), seed
        self.factor = np.empty(atoms.room * atoms.room)

    cdef inline double uniform(self) noexcept nogil:
        """SplitMix64, on (0, 1)."""
        self.state += 0x9E3779B97F4A7C15ULL
        cdef uint64_t z = self.state
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
        z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
        return (((z ^ (z >> 31)) >> 12) + 0.5) / 4503599627370496.0

    cdef inline double normal(self) noexcept nogil:
        return sqrt(-2 * log(self.uniform())) * cos(2 * M_PI * self.uniform())

    cdef double kind(self, Py_ssize_t without) noexcept nogil:
        """A draw from the urn, which holds all the members but one."""
        cdef Py_ssize_t k, others = self.atoms.count - (without >= 0)
        cdef double total = others
        for k in range(SPIKE + 1):
            total += self.urn[k]
        total *= self.uniform()
        if total < others:
            k = <Py_ssize_t>total
            return self.atoms.members[k + (0 <= without <= k), KIND]
        total -= others
        for k in range(SPIKE):
            total -= self.urn[k]
            if total < 0:
                return k
        return <int>SPIKE

    cdef bint nudge(self, double* code) noexcept nogil:
        """A symmetric step in one entry, of a random order of size. False if it leaves [0, 1]."""
        cdef int entry, kind = <int>code[KIND]
        cdef bint sharp = kind == JUMP or kind == KINK or kind == SPIKE
        cdef double choice = self.uniform(), ranks = self.atoms.n - 1, width
        cdef double step = (2 * self.uniform() - 1) * exp(-3.5 * self.uniform())
        if choice < 0.1:
            entry, step = SIZE, self.uniform() - code[SIZE]
        elif sharp:
            entry, step = PLACE, step * (max(0.04 * ranks, 8) if kind == KINK else 12) / ranks
        elif choice < (0.35 if kind == BURST else 0.55):
            entry = PLACE
            width = 0.6 * pow(self.atoms.widest * ranks / 0.6, code[BREADTH]) / ranks
            step *= 3 * width
            if kind == BURST:  # its envelope moves, and its wave stays
                code[TURN] += step / width / M_PI
        elif kind != BURST or choice < 0.6:
            entry, step = BREADTH, step * (0.08 if kind == BURST else 0.25)
        else:
            entry, step = CYCLES if choice < 0.8 else TURN, 0.5 * step
        code[entry] += step
        code[TURN] -= floor(code[TURN])
        return 0 <= code[entry] <= 1

    cdef void step(self) noexcept nogil:
        cdef double[ENTRIES] code
        cdef double choice = self.uniform(), threshold = log(self.uniform())
        cdef Py_ssize_t k, j = <Py_ssize_t>(self.uniform() * self.atoms.count)
        if choice < BIRTHS:
            if self.atoms.count < self.atoms.room:
                code[KIND] = self.kind(-1)
                for k in range(1, ENTRIES):
                    code[k] = self.uniform()
                if self.atoms.gain(code, -1) + self.log_odds > threshold:
                    self.atoms.accept(-1)
        elif not self.atoms.count:
            return
        elif choice < 2 * BIRTHS:
            if -self.atoms.loss(j) - self.log_odds > threshold:
                self.atoms.remove(j)
        else:
            memcpy(code, &self.atoms.members[j, 0], sizeof(code))
            if choice < 2 * BIRTHS + SWAPS:
                code[KIND] = self.kind(j)
                if code[KIND] == self.atoms.members[j, KIND]:
                    code[BREADTH] = self.uniform()
            elif not self.nudge(code):
                return
            if self.atoms.gain(code, j) - self.atoms.loss(j) > threshold:
                self.atoms.accept(j)

    def run(self, Py_ssize_t steps, const double[::1] chi_squares):
        """Make a draw after every `steps` proposals, one for each χ² variate of the set's freedom.

        Returns each draw's number of atoms, its factor on the standard deviations and Gᵀ R times
        its atoms' sum, and then all the atoms' codes and heights.
        """
        cdef AtomSet atoms = self.atoms
        cdef Py_ssize_t draw, _, i, j, m, used = 0, draws = chi_squares.shape[0]
        cdef Py_ssize_t[::1] counts = np.empty(draws, np.intp)
        cdef double[::1] scales = np.ones(draws), heights = np.empty(draws * atoms.room)
        cdef double[:, ::1] sums = np.zeros((draws, atoms.rank))
        cdef double[:, ::1] codes = np.empty((draws * atoms.room, ENTRIES))
        cdef double z
        with nogil:
            for draw in range(draws):
                for _ in range(steps):
                    self.step()
                while not atoms.refresh(&self.factor[0]):
                    atoms.count -= 1  # rounding has made the last one depend on the others
                m = counts[draw] = atoms.count
                if atoms.freedom:
                    scales[draw] = sqrt(atoms.misfit / chi_squares[draw])
                memcpy(&codes[used, 0], &atoms.members[0, 0], m * ENTRIES * sizeof(double))
                memcpy(&heights[used], &atoms.means[0], m * sizeof(double))
                for i in range(m):
                    z = scales[draw] * self.normal()
                    for j in range(i + 1):
                        heights[used + j] += z * self.factor[i * m + j]
                for i in range(m):
                    for j in range(atoms.rank):
                        sums[draw, j] += heights[used + i] * atoms.projections[i, j]
                used += m
        by_atom = [np.asarray(codes)[:used].copy(), np.asarray(heights)[:used].copy()]
        return [np.asarray(counts), np.asarray(scales), np.asarray(sums), *by_atom]
