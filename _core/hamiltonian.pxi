# One Metropolis-adjusted transition on z, where c = centre + R z.
#
# The energy U(z) is split into |z|^2 / 2, whose flow is a rotation of (z, momentum), and the
# remainder, which gives a kick before and after. With a kick of tan(angle / 2), a single step is
# the Crank-Nicolson Langevin proposal.

cdef void evaluate(Chain* chain, Point* point, bint last) noexcept nogil:
    """From point.z, find c, the force -dU/dz and, at least at the `last` step, the energy."""
    cdef const Preconditioner* root = chain.root
    cdef const vec* precision = <const vec*>chain.precision
    cdef const vec* c = <const vec*>point.c
    cdef vec* force = <vec*>point.force
    cdef vec pull, penalty = splat(0)
    cdef double value[PAD]
    cdef Py_ssize_t i
    precondition(root, point.z, chain.centre, point.c, chain.work)
    if chain.transport == NULL:
        chain.likelihood(chain.context, point.c, value, point.force)
    else:
        transported(chain, point.c, value, point.force, last)
    for i in range(root.length // LANES):
        pull = precision[i] * c[i]
        penalty += pull * c[i]
        force[i] -= pull
    precondition_transpose(root, point.force, chain.work)
    pull = (<vec*>value)[0] if root.batch > 1 else splat(value[0])
    (<vec*>point.energy)[0] = 0.5 * total(penalty, root.batch) - pull


cdef void start(Chain* chain) noexcept nogil:
    evaluate(chain, &chain.current, True)


cdef void accept(Chain* chain, bits accepted) noexcept nogil:
    cdef Point* old = &chain.current
    cdef Point* new = &chain.proposal
    cdef Py_ssize_t i
    if chain.root.batch == 1:
        if lane(choose(accepted, splat(1), splat(0)), 0):
            old[0], new[0] = new[0], old[0]
        return
    for i in range(chain.root.length // LANES):
        (<vec*>old.z)[i] = choose(accepted, (<vec*>new.z)[i], (<vec*>old.z)[i])
        (<vec*>old.c)[i] = choose(accepted, (<vec*>new.c)[i], (<vec*>old.c)[i])
        (<vec*>old.force)[i] = choose(accepted, (<vec*>new.force)[i], (<vec*>old.force)[i])
    (<vec*>old.energy)[0] = choose(accepted, (<vec*>new.energy)[0], (<vec*>old.energy)[0])


cdef void advance(Chain* chain, Py_ssize_t steps, double angle, Transition* report) noexcept nogil:
    cdef Py_ssize_t i, step, batch = chain.root.batch, count = chain.root.length // LANES
    cdef double cosine = cos(angle), sine = sin(angle), half_kick = tan(angle / 2), kick
    cdef vec* p = <vec*>chain.momentum
    cdef vec* moved = <vec*>chain.proposal.z
    cdef const vec* z = <vec*>chain.current.z
    cdef const vec* force = <vec*>chain.current.force
    cdef vec before, after, position, momentum
    cdef bits accepted

    normals(chain.random, chain.momentum, chain.root.length)
    before = (<vec*>chain.current.energy)[0] + 0.5 * total(dot(p, p, count), batch)
    chain.halted = False
    for step in range(steps):
        kick = 2 * half_kick if step else half_kick
        for i in range(count):
            position = z[i]
            momentum = p[i] + kick * (force[i] + position)
            moved[i] = cosine * position + sine * momentum
            p[i] = cosine * momentum - sine * position
        evaluate(chain, &chain.proposal, step == steps - 1)
        z, force = moved, <vec*>chain.proposal.force
        if chain.halted:
            break
    after = splat(0)
    for i in range(count):
        momentum = p[i] + half_kick * (force[i] + z[i])
        after += momentum * momentum
    after = (<vec*>chain.proposal.energy)[0] + 0.5 * total(after, batch)

    # A NaN, or an infinite fall in energy, is a rejection.
    after = choose(less(splat(-INFINITY), after), after, splat(INFINITY))
    accepted = less(vlog(uniform(next_bits(<bits*>chain.random))), before - after)
    accept(chain, accepted)
    (<vec*>report.error)[0] = after - before
    (<vec*>report.hamiltonian)[0] = choose(accepted, after, before)
    (<vec*>report.acceptance)[0] = vexp(-vmax(after - before, splat(0)))
