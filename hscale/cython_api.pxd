# hscale's kernels for compiled callers. From Cython: `from hscale cimport cython_api as hs`.
# tools/c_header.py writes hscale.h from this file, for C and C++.
#
# Every function may be called without the GIL. Those that create or destroy a handle take it as
# needed; the others neither take it nor allocate. Arrays are C-contiguous doubles that do not
# overlap, and `count` says how many of them follow one another. Plans and wavelets never change,
# so threads may share them, each with its own `work`. A chain belongs to one thread at a time.

# Cython looks this name up when it imports a module. Adding a function keeps the version, and any
# other change raises it.
cdef int built_for_version_1_of_the_interface

cdef enum Status:
    OK = 0
    BAD_ARGUMENT = 1  # a NULL pointer, or a size or option out of range
    NO_MEMORY = 2
    NOT_FINITE = 3  # an input is NaN or infinite, or a result overflows
    CALLBACK_FAILED = 4
    FAILED = 5  # anything else, such as an interrupt

cdef enum Basis:
    COSINE = 0
    FOURIER = 1
    WAVELET = 2
    PERIODIC_WAVELET = 3

cdef enum Model:
    DENSITY = 0  # M = log of the integral of exp(theta)
    POISSON = 1  # M = the integral of exp(theta) - 1

cdef extern from *:
    """
    struct hscale_plan;
    struct hscale_wavelet;
    struct hscale_chain;
    """
    struct Plan "hscale_plan"
    struct Wavelet "hscale_wavelet"
    struct Chain "hscale_chain"

# Set value[0] and all of `gradient`, and return 0. A value of -inf or NaN rejects the proposal.
ctypedef int (*LogLikelihood)(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil

# What went wrong. If this thread's latest failure had this status, it names the argument at fault,
# and the text lasts until the thread's next failure.
cdef const char* status_message(Status status) noexcept nogil

# A basis with `d` axes on its quadrature grid. Only wavelets read `moments`.
cdef Status plan_create(
    Basis basis, int d, const Py_ssize_t* shape, int moments, int oversampling, Plan** plan
) noexcept nogil
cdef void plan_destroy(Plan* plan) noexcept nogil
# The numbers of coefficients, of nodes in all and on one axis, and of doubles in `work`.
# Each is -1 for a bad argument.
cdef Py_ssize_t plan_size(const Plan* plan) noexcept nogil
cdef Py_ssize_t plan_nodes(const Plan* plan) noexcept nogil
cdef Py_ssize_t plan_axis_nodes(const Plan* plan, int axis) noexcept nogil
cdef Py_ssize_t plan_work(const Plan* plan) noexcept nogil
# Copy out the quadrature rule of one axis.
cdef Status plan_rule(const Plan* plan, int axis, double* nodes, double* weights) noexcept nogil

# From coefficients to values at the nodes, and the transpose.
cdef Status synthesize(
    const Plan* plan, Py_ssize_t count, const double* c, double* values, double* work
) noexcept nogil
cdef Status adjoint(
    const Plan* plan, Py_ssize_t count, const double* values, double* c, double* work
) noexcept nogil
# M for each array of coefficients, and its gradient unless that is NULL.
cdef Status log_partition(
    const Plan* plan, Model model, Py_ssize_t count, const double* c, double* values,
    double* gradient, double* work,
) noexcept nogil

# The orthogonal wavelet transform of arrays whose `d` axes are powers of two.
cdef Status wavelet_create(
    int d, const Py_ssize_t* shape, int moments, bint periodic, Wavelet** wavelet
) noexcept nogil
cdef void wavelet_destroy(Wavelet* wavelet) noexcept nogil
cdef Py_ssize_t wavelet_work(const Wavelet* wavelet) noexcept nogil
cdef Status wavelet_transform(
    const Wavelet* wavelet, bint inverse, Py_ssize_t count, const double* source, double* target,
    double* work,
) noexcept nogil

# A chain for the log posterior log_likelihood(c) - |c / sd|^2 / 2. It finds the mode from `start`
# (NULL for zero), measures the curvature there, tunes its steps and warms up, in a few hundred
# calls of log_likelihood. The arrays are copied, but `context` has to outlive the chain.
cdef Status chain_find(
    Py_ssize_t size, LogLikelihood log_likelihood, void* context, const double* sd,
    const double* start, unsigned long long seed, Chain** chain,
) noexcept nogil
# The same, with a `centre` in place of the mode and a `covariance` in place of the curvature: a
# matrix if `dense`, else its diagonal. Either may be NULL, and is then found.
cdef Status chain_create(
    Py_ssize_t size, LogLikelihood log_likelihood, void* context, const double* sd,
    const double* centre, const double* covariance, bint dense, unsigned long long seed,
    Chain** chain,
) noexcept nogil
cdef void chain_destroy(Chain* chain) noexcept nogil
# The next draw, by one tuned transition. `log_posterior` and `acceptance` may be NULL. If the
# callback fails, this returns at once and the chain stays where it is.
cdef Status chain_draw(
    Chain* chain, double* position, double* log_posterior, double* acceptance
) noexcept nogil
# The same by `steps` rotations by `angle`, which is between 0 and pi.
cdef Status chain_step(
    Chain* chain, Py_ssize_t steps, double angle, double* position, double* log_posterior,
    double* acceptance,
) noexcept nogil
