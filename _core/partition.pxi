# The integral of exp(theta) with its first and second derivatives in the coefficients, and the
# log-likelihoods that are built on it.

cdef struct Pass:
    const Integral* integral
    const double* beta  # the covariates' coefficients
    vec* moments  # their share of the result, still to be summed over lanes
    vec* masses  # packed, or NULL
    vec shift, highest, mass


cdef inline void add_covariates(const Pass* p, vec* line, Py_ssize_t index) noexcept nogil:
    cdef const Grid* grid = p.integral.grid
    cdef Py_ssize_t j, i, slots = grid.inner.slots
    cdef const vec* x
    cdef vec beta
    for j in range(p.integral.effects):
        x = <const vec*>p.integral.covariates + (j * grid.lines + index) * slots
        beta = (<const vec*>p.beta)[j] if grid.batch > 1 else splat(p.beta[j])
        for i in range(slots):
            line[i] += beta * x[i]


cdef inline void sum_covariates(const Pass* p, const vec* line, Py_ssize_t index) noexcept nogil:
    cdef const Grid* grid = p.integral.grid
    cdef Py_ssize_t j, slots = grid.inner.slots
    for j in range(p.integral.effects):
        p.moments[j] += dot(
            <const vec*>p.integral.covariates + (j * grid.lines + index) * slots, line, slots
        )


cdef void exponential_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t i, slots = p.integral.grid.inner.slots
    cdef const double* along = p.integral.along
    cdef const vec* field = <const vec*>p.integral.field
    cdef vec across = (<const vec*>p.integral.across)[index] - p.shift
    cdef vec highest = p.highest, mass = splat(0), first, second
    add_covariates(p, line, index)
    if field != NULL:
        for i in range(slots):
            line[i] += field[index * slots + i]
    for i in range(0, slots, 2):  # two at once hide some of the latency; slots come in pairs
        first, second = line[i] + along[i] + across, line[i + 1] + along[i + 1] + across
        highest = vmax(highest, vmax(first, second))
        first, second = vexp(first), vexp(second)
        line[i], line[i + 1] = first, second
        mass += first + second
    p.highest = highest
    p.mass += mass
    sum_covariates(p, line, index)
    if p.masses != NULL:
        memcpy(p.masses + index * slots, line, slots * sizeof(vec))


cdef void weighted_line(void* context, vec* line, Py_ssize_t index) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef Py_ssize_t i, slots = p.integral.grid.inner.slots
    cdef const vec* masses = p.masses + index * slots
    add_covariates(p, line, index)
    for i in range(slots):
        line[i] *= masses[i]
    sum_covariates(p, line, index)


cdef void run_pass(
    Pass* p, Visitor visit, const double* c, double* out, double* work
) noexcept nogil:
    cdef const Grid* grid = p.integral.grid
    cdef Py_ssize_t j, effects = p.integral.effects
    p.beta = c + grid.size * grid.batch
    p.moments = <vec*>(work + grid.work)
    clear(p.moments, effects)
    sweep(grid, c, out, visit, p, work, p.integral.empty)
    if out == NULL:
        return
    for j in range(effects):
        if grid.batch > 1:
            (<vec*>out)[grid.size + j] = p.moments[j]
        else:
            out[grid.size + j] = lane_sum(p.moments[j])


cdef void shifted_integral(Pass* p, const double* c, double* moments, double* work) noexcept nogil:
    """Leave the integral in p as mass * exp(shift), with a mass that is far from overflow."""
    cdef double shift[LANES]
    cdef double top
    cdef bint again = True
    cdef int attempt, r, other
    p.shift = splat(0)
    # Nearly always no shift is needed, which saves a pass to find the maximum.
    for attempt in range(2):
        if again:
            p.highest, p.mass = splat(-INFINITY), splat(0)
            run_pass(p, exponential_line, c, moments, work)
        if attempt == 0:
            again = False
            for r in range(LANES):
                top = lane(p.highest, r)
                if p.integral.grid.batch == 1:
                    for other in range(LANES):
                        top = max(top, lane(p.highest, other))
                shift[r] = top if fabs(top) > 300 else 0
                again = again or shift[r] != 0
            p.shift = (<vec*>shift)[0]
    p.mass = total(p.mass, p.integral.grid.batch)


cdef inline Py_ssize_t vectors(const Integral* integral) noexcept nogil:
    return padded((integral.grid.size + integral.effects) * integral.grid.batch) // LANES


cdef void integrate(
    const Integral* integral, const double* c, double* log_mass, double* mean, double* masses,
    double* work,
) noexcept nogil:
    """The log of the integral in each lane. Unless NULL, `masses` are the nodes' shares of it,
    and `mean` is the mean of each basis function under those shares.
    """
    cdef Pass p
    cdef Py_ssize_t i
    p.integral, p.masses = integral, <vec*>masses
    if masses != NULL and integral.empty != NULL:
        clear(p.masses, integral.grid.lines * integral.grid.inner.slots)
    shifted_integral(&p, c, mean, work)
    cdef vec share = splat(1) / p.mass
    for i in range(LANES):
        log_mass[i] = log(lane(p.mass, i)) + lane(p.shift, i)
    if mean != NULL:
        for i in range(vectors(integral)):
            (<vec*>mean)[i] *= share
    if masses != NULL:
        for i in range(integral.grid.lines * integral.grid.inner.slots):
            p.masses[i] *= share


cdef void second_moment(
    const Integral* integral, const double* masses, const double* v, double* out, double* work
) noexcept nogil:
    """out_k = sum over nodes of mass * e_k * (the function with coefficients v)."""
    cdef Pass p
    p.integral, p.masses = integral, <vec*>masses
    run_pass(&p, weighted_line, v, out, work)


cdef void log_likelihood(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil:
    cdef const Family* family = <Family*>context
    cdef const vec* sums = <const vec*>family.sums
    cdef vec* out = <vec*>gradient
    cdef double slopes[LANES]
    cdef double mass, shift
    cdef vec slope, linear = splat(0)
    cdef Pass p
    cdef Py_ssize_t i
    p.integral, p.masses = family.integral, NULL
    shifted_integral(&p, c, gradient, family.work)
    for i in range(LANES):
        mass, shift = lane(p.mass, i), lane(p.shift, i)
        if family.link == LOG_MASS:
            slopes[i] = family.n / mass
            value[i] = -family.n * (log(mass) + shift)
        else:
            slopes[i] = family.n * exp(shift)
            value[i] = -slopes[i] * mass
    slope = (<vec*>slopes)[0]
    for i in range(vectors(family.integral)):
        linear += sums[i] * (<const vec*>c)[i]
        out[i] = sums[i] - slope * out[i]
    # Padding must not carry a NaN from a rejected proposal into the next one.
    for i in range(
        (p.integral.grid.size + p.integral.effects) * p.integral.grid.batch,
        vectors(p.integral) * LANES,
    ):
        gradient[i] = 0
    (<vec*>value)[0] += total(linear, p.integral.grid.batch)
