"""Chains for several groups, whose coefficients are common ones plus each group's departures."""

import numpy as np

from libc.string cimport memcpy, memset

from hscale._core.chains cimport Chains
from hscale._core.dispatch cimport loops
from hscale._core.memory cimport check_shape
from hscale._core.roots cimport Root
from hscale._core.structs cimport PAD, Chain, Preconditioner, padded


cdef struct Member:
    # The root and the two vectors are on the group's departures followed by the common ones.
    const Chain* chain  # for its likelihood alone
    const Preconditioner* root
    const double* centre
    const double* precision


cdef struct Groups:
    Py_ssize_t count, length, batch  # of groups, of one block of coefficients, and of chains
    Member* members
    double* pair
    double* forces
    double* c
    double* gradient
    double* work


cdef void log_posterior(
    void* context, const double* z, double* value, double* gradient
) noexcept nogil:
    """In the whitened coordinates z, where the common block comes first."""
    cdef const Groups* groups = <Groups*>context
    cdef const Member* member
    cdef Py_ssize_t g, i, r, length = groups.length, batch = groups.batch
    cdef size_t size = length * sizeof(double)
    cdef double* pair = groups.pair
    cdef double* forces = groups.forces
    cdef double own[PAD]
    memset(gradient, 0, size)
    memset(value, 0, batch * sizeof(double))
    for g in range(groups.count):
        member = &groups.members[g]
        memcpy(forces, z + (g + 1) * length, size)
        memcpy(forces + length, z, size)
        loops.precondition(member.root, forces, member.centre, pair, groups.work)
        for i in range(length):
            groups.c[i] = pair[i] + pair[length + i]
        member.chain.likelihood(member.chain.context, groups.c, own, groups.gradient)
        for i in range(2 * length):
            forces[i] = -member.precision[i] * pair[i]
        for i in range(2 * length // batch):
            for r in range(batch):
                own[r] += 0.5 * forces[i * batch + r] * pair[i * batch + r]
        for r in range(batch):
            value[r] += own[r]
        for i in range(length):
            forces[i] += groups.gradient[i]
            forces[length + i] += groups.gradient[i]
        loops.precondition_transpose(member.root, forces, groups.work)
        memcpy(gradient + (g + 1) * length, forces, size)
        for i in range(length):
            gradient[i] += forces[length + i]


def block_length(Py_ssize_t size):
    """The room that a block of this many coefficients takes."""
    return padded(size)


cdef class GroupChains(Chains):
    """Chains whose draws are whitened: a common block, and then one for each group.

    Group g has the likelihood of `members[g]`. `roots[g]`, `centres[g]` and `precisions[g]` are for
    its own block followed by the common one, whose prior the groups share among them.
    """

    cdef Groups groups

    def __init__(self, list members, list roots, centres, precisions, seeds):
        cdef Py_ssize_t g, work = 0, count = len(members)
        cdef Chains member = <Chains?>members[0]
        cdef Root root
        cdef Py_ssize_t size = padded(member.root.size), batch = member.root.root.batch
        check_shape("centres", np.shape(centres), (count, 2 * size))
        check_shape("precisions", np.shape(precisions), (count, 2 * size))
        self.blocks += [*members, *roots]
        cdef Member* listed = <Member*>self.zeros(count * (sizeof(Member) // sizeof(double) + 1))
        for g in range(count):
            member, root = <Chains?>members[g], <Root?>roots[g]
            if (2 * padded(member.root.size), root.size) != (2 * size, 2 * size) or not (
                member.root.root.batch == root.root.batch == batch
            ):
                raise ValueError("members and roots must have matching sizes and one layout")
            listed[g] = Member(
                &member.chain, &root.root, self.replicate(centres[g], batch),
                self.replicate(precisions[g], batch),
            )
            work = max(work, root.root.work)
        cdef Py_ssize_t length = size * batch
        self.groups = Groups(
            count, length, batch, listed, self.zeros(2 * length), self.zeros(2 * length),
            self.zeros(length), self.zeros(length), self.zeros(work),
        )
        zeros = np.zeros((count + 1) * size)
        self.prepare(log_posterior, &self.groups, Root(zeros + 1, batch > 1), zeros, zeros, seeds)
