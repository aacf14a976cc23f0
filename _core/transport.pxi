# A prior that is not Gaussian, through coordinates v in which the posterior nearly is.
#
# T_k takes a standard normal to c_k's prior times a Gaussian that stands for the likelihood. If
# the splines were exact, the log posterior in v would be -|v|^2 / 2 plus what those Gaussians
# miss. That gives the force, which is then smooth whatever the prior's kinks and edges. The
# Metropolis test uses the true log posterior, so the chain is exact all the same.

cdef void transport(const Transport* t, const Preconditioner* root, const double* v) noexcept nogil:
    """Set t.c and t.derivative, which is by a cell's width. Beyond its knots T_k is a line."""
    cdef Py_ssize_t i, r, stride = 2 * t.knots
    cdef Py_ssize_t by_lane = stride if root.batch == 1 else 0
    cdef Py_ssize_t by_vector = stride * LANES if root.batch == 1 else stride
    cdef double cells = t.knots - 1
    cdef double* rows[LANES]
    cdef vec x, inside, cell, s, y, d, rise, square, cube, derivative
    cdef bits index
    for i in range(root.length // LANES):
        x = ((<const vec*>v)[i] + t.reach) * (0.5 * cells / t.reach)
        inside = choose(less(splat(1e-9), x), x, splat(1e-9))  # also for NaN
        inside = choose(less(inside, splat(cells - 1e-9)), inside, splat(cells - 1e-9))
        cell = (inside - 0.5) + ROUNDER
        index = as_bits(cell) - as_bits(splat(ROUNDER))
        for r in range(LANES):
            rows[r] = <double*>t.tables + i * by_vector + r * by_lane + 2 * whole_lane(index, r)
        s = inside - (cell - ROUNDER)
        y, d = gather(rows, 0), gather(rows, 1)
        rise = gather(rows, 2) - y
        cube = d + gather(rows, 3) - 2. * rise
        square = rise - d - cube
        derivative = (3. * cube * s + 2. * square) * s + d
        (<vec*>t.derivative)[i] = derivative
        (<vec*>t.c)[i] = ((cube * s + square) * s + d) * s + y + (x - inside) * derivative


cdef vec log_prior_in_v(
    const Transport* t, const Preconditioner* root, const double* v
) noexcept nogil:
    """Of the point last transported, over the standard normal's, up to a constant."""
    cdef Py_ssize_t i
    cdef vec inverse, g, term, result = splat(0)
    cdef double given[PAD]
    for i in range(root.length // LANES):
        inverse = (<const vec*>t.inverse)[i]
        g = (<const vec*>t.c)[i] * inverse - t.location
        term = vlog((<const vec*>t.derivative)[i] * inverse)
        if t.law == LAPLACE:
            term -= vmax(g, -g)
        elif t.law == STUDENT:
            term -= 0.5 * (t.degrees + 1) * vlog(1. + g * g * (1 / t.degrees))
        elif t.law == UNIFORM:
            term = choose(less(splat(0), g) & less(g, splat(1)), term, splat(-INFINITY))
        g = (<const vec*>v)[i]
        result += choose(less(splat(0), inverse), term + 0.5 * g * g, splat(0))
    result = total(result, root.batch)
    if t.law == OTHER:
        t.log_prior(t.context, t.c, given, NULL)
        result += load(given) if root.batch > 1 else splat(given[0])
    return result


cdef void add_forces(
    const Transport* t, Py_ssize_t batch, const double* v, double* gradient
) noexcept nogil:
    cdef Py_ssize_t i, j, cell
    cdef const double* forces
    cdef double x
    for j in range(t.straightened):
        forces = t.forces + j * t.knots
        for i in range(t.which[j] * batch, (t.which[j] + 1) * batch):
            x = (v[i] + t.reach) * (0.5 * (t.knots - 1) / t.reach)
            cell = <Py_ssize_t>min(x, t.knots - 2.) if x > 0 else 0
            gradient[i] += forces[cell] + (x - cell) * (forces[cell + 1] - forces[cell])


cdef void transported(
    Chain* chain, const double* v, double* value, double* gradient, bint last
) noexcept nogil:
    """The likelihood as if v had a standard normal prior. The value is right only if `last`."""
    cdef const Transport* t = chain.transport
    cdef double per_unit = 0.5 * (t.knots - 1) / t.reach
    cdef Py_ssize_t i
    cdef vec expected
    transport(t, chain.root, v)
    chain.likelihood(chain.context, t.c, value, gradient)
    for i in range(chain.root.length // LANES):
        expected = (<const vec*>t.slope)[i] - (<const vec*>t.curvature)[i] * (
            (<const vec*>t.c)[i] - (<const vec*>t.origin)[i]
        )
        (<vec*>gradient)[i] = ((<vec*>gradient)[i] - expected) * (
            per_unit * (<const vec*>t.derivative)[i]
        )
    add_forces(t, chain.root.batch, v, gradient)
    if last and chain.root.batch > 1:
        (<vec*>value)[0] += log_prior_in_v(t, chain.root, v)
    elif last:
        value[0] += lane(log_prior_in_v(t, chain.root, v), 0)
    # Padding must not carry a NaN from a rejected proposal into the next one.
    for i in range(t.size * chain.root.batch, chain.root.length):
        gradient[i] = 0
