# Plans as the vector loops see them. A plan never changes once built, and its arrays belong to
# the Python object that built it. Loops neither allocate nor raise: callers pass `work`.
#
# Vectors of coefficients have the layout [coefficient][batch], padded to a multiple of PAD.
# In one dimension `batch` is the number of lanes and each lane is a separate series (a chain).
# In two and three it is 1, and the lanes run over the nodes of the first axis. It is also 1 for
# a single series in one dimension, whose own transform is split over the lanes.

from libc.stdint cimport uint64_t

cdef enum:
    PAD = 8  # a multiple of every instruction set's lanes, and the rows in a Banded block
    MAX_STAGES = 40
    MAX_RADIX = 127  # beyond this a convolution is always quicker than a butterfly
    FINE = 32  # blocks that share a coarse factor of a table of phases
    MAX_WIDTH = 24  # of a stencil
    BATCH = 32  # points whose stencils are computed together
    MOST_MOMENTS = 10
    FILTER_WORK = 2368  # doubles in the block buffers of a wavelet transform
    STRIP = 16  # columns of an array that a wavelet transform gathers at a time
    SORT_CHUNK = 262144  # points ordered at a time before they touch a large grid
    SORT_TILES = 4096

cdef enum Link:
    LOG_MASS  # M = log of the integral: densities
    MASS  # M = the integral: Poisson processes

cdef enum Law:
    LAPLACE
    STUDENT
    UNIFORM
    OTHER  # its log density is a callback

cdef struct Banded:
    # A matrix in blocks of PAD rows, each dense over its own range of columns.
    # A range may run past either end, and then goes on from the other.
    Py_ssize_t rows, columns, blocks
    const Py_ssize_t* first
    const Py_ssize_t* count
    const Py_ssize_t* start  # of the block's entries in `values`, which blocks may share
    const double* values

cdef struct Fft:
    # A complex FFT in each lane, whose radices are at most MAX_RADIX.
    Py_ssize_t points
    int stages
    int radix[MAX_STAGES]
    Py_ssize_t gap[MAX_STAGES]
    const double* twiddles[MAX_STAGES]
    const double* roots[MAX_STAGES]  # for a radix above 5: [output / 2][input][output % 2][re, im]
    const int* order  # where each output ends up, padded with zeros

cdef struct Trig:
    # A real trigonometric sum in each lane, as a sparse map into a spectrum and a complex FFT.
    Py_ssize_t points
    # Bins p and points - p get the coefficients from starts[p] to starts[p + 1] of `sources`.
    const int* starts
    const int* sources
    const double* gains  # [source][bin][re, im]
    Fft fft
    # For Bluestein's convolution, which has a longer `fft`. Otherwise both are NULL.
    const double* chirp
    const double* kernel

cdef struct Phases:
    # exp(2 pi i q(k)) for a quadratic q. Block b of PAD of them is first[b] coarse[b / FINE]
    # fine[b % FINE], which takes a small part of the memory of a table.
    const double* first
    const double* coarse
    const double* fine

cdef struct Split:
    # One complex FFT over all lanes, of a sequence read as a matrix [columns.points][rows.points].
    Py_ssize_t points
    Py_ssize_t inputs  # beyond these the sequence is zero
    Fft columns, rows
    const double* turns  # twiddles of every PAD-th column, [column / PAD][row][re, im]
    const double* steps  # and of the others relative to that, [row][re, im][column % PAD]
    # For Bluestein's convolution, which has a larger matrix. Otherwise `kernel` is NULL.
    Phases chirp
    const double* kernel

cdef struct Series:
    # One real trigonometric sum over all lanes; see TrigPlan.
    Py_ssize_t period, frequencies
    bint paired, folded
    const double* scales  # or NULL
    const int* positions  # or NULL
    Phases gains, halving
    Split fft
    Py_ssize_t real, imaginary  # doubles for the two parts of the FFT's sequence

cdef struct Filters:
    # Each pair is for the transform and its inverse; see WaveletFilters.
    int moments
    Py_ssize_t coarse, reach
    const double* lattice[2]
    Banded seam[2]
    Banded rotation[2]

cdef struct Axis:
    # From `modes` coefficients to a line of `slots` vectors, where node i is at slot[i].
    # For a `single` series the line holds the nodes in order, and `slot` is NULL.
    bint single
    Py_ssize_t modes, nodes, slots
    Py_ssize_t room  # vectors that the line needs, which is at least slots + 1
    Py_ssize_t work
    const int* slot  # padded with the spare index `slots`
    const Trig* trig  # if this and `series` are NULL, the matrix applies
    const Series* series
    Banded matrix, transpose
    const Filters* filters  # if not NULL, an inverse wavelet transform precedes the matrix
    Py_ssize_t length  # of that transform

cdef struct Grid:
    # A tensor product of axes. Values at the nodes are "packed" as [line][slot][lane].
    const Axis* outer  # NULL in one dimension
    const Axis* middle  # NULL below three
    const Axis* inner
    Py_ssize_t batch, size, rest, planes, plane_stride, lines, panel, room, work

cdef struct Integral:
    # The sum over nodes of exp(series + covariates . beta + log weights).
    const Grid* grid
    const double* along  # log weights of the inner axis, [slot]
    const double* across  # log weights of the other axes, [line][lane]
    const double* field  # packed log weights that do not factorise, or NULL
    const unsigned char* empty  # marks the lines that have no weight, or NULL
    const double* covariates  # [effects] packed grids
    Py_ssize_t effects

cdef struct Family:
    # The log-likelihood sums . c - n M(c).
    const Integral* integral
    Link link
    double n
    const double* sums
    double* work

cdef struct Preconditioner:
    # R = diagonal . (a map on the `head` coordinates) . (I + V stretch V') . inner.
    Py_ssize_t length, batch, heads
    const double* diagonal
    const Py_ssize_t* head
    Banded upper, lower  # a dense head, if batch > 1
    const float* triangle  # a dense head, if batch = 1
    const Grid* grid  # a symbol head: I + sum_j gains_j . adjoint . fields_j . synthesis
    Py_ssize_t terms
    const double* gains
    const double* fields
    Py_ssize_t rank
    const double* directions
    const double* stretch
    const Preconditioner* inner  # or NULL
    Py_ssize_t work

ctypedef void (*Likelihood)(
    void* context, const double* c, double* value, double* gradient
) noexcept nogil

cdef struct Transport:
    # c_k = T_k(v_k), for increasing cubic splines T_k with even knots from -reach to reach.
    const double* tables  # [coefficient][knot][value, slope for each cell]
    Py_ssize_t size, knots
    double reach
    # The parabola in c_k that stood for the log-likelihood when T_k was made.
    const double* origin
    const double* slope
    const double* curvature
    # Where T_k was straightened, the force that this leaves over, as a broken line on the knots.
    Py_ssize_t straightened
    const Py_ssize_t* which
    const double* forces  # [straightened][knot]
    # The prior: c_k inverse_k - location has the standard law. A fixed coefficient's inverse is 0.
    const double* inverse
    Law law
    double location, degrees
    Likelihood log_prior  # for OTHER; it writes no gradient
    void* context
    double* c
    double* derivative

cdef struct Point:
    double* z
    double* c
    double* force
    double energy[PAD]  # minus the log posterior, in each lane

cdef struct Chain:
    Likelihood likelihood
    void* context
    const Preconditioner* root
    const Transport* transport  # or NULL. With it, a Point's `c` holds v
    const double* centre
    const double* precision
    Point current, proposal
    double* momentum
    double* work
    uint64_t random[4 * PAD]
    bint halted  # a likelihood that returns NaN may set this, to end the trajectory there

cdef struct Transition:
    double acceptance[PAD]
    double error[PAD]  # change in the Hamiltonian along the trajectory
    double hamiltonian[PAD]

cdef struct Stencil:
    # Equal cells divide [0, 1], and a point touches `width` nodes from its cell's index on.
    # With `edges`, the cells are unequal panels, each of which has `width` nodes of its own.
    Py_ssize_t cells, nodes
    const double* edges
    int width
    int degree  # of the polynomials in `table`; negative for a wavelet's cascade
    const double* table

cdef struct Loops:
    int lanes
    void (*rows_to_lanes)(const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, void*) noexcept nogil
    void (*lanes_to_rows)(const void*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*) noexcept nogil
    void (*transform_axis)(
        const Axis*, bint, const double*, double*, Py_ssize_t, Py_ssize_t, double*
    ) noexcept nogil
    void (*split_spectrum)(
        const Split*, const double*, const double*, double*, double*
    ) noexcept nogil
    void (*pack)(const Grid*, const double*, double*) noexcept nogil
    void (*unpack)(const Grid*, const double*, double*) noexcept nogil
    void (*integrate)(
        const Integral*, const double*, double*, double*, double*, double*
    ) noexcept nogil
    void (*second_moment)(
        const Integral*, const double*, const double*, double*, double*
    ) noexcept nogil
    Likelihood log_likelihood
    void (*precondition)(
        const Preconditioner*, const double*, const double*, double*, double*
    ) noexcept nogil
    void (*precondition_transpose)(const Preconditioner*, double*, double*) noexcept nogil
    void (*transport)(const Transport*, const Preconditioner*, const double*) noexcept nogil
    void (*start)(Chain*) noexcept nogil
    void (*advance)(Chain*, Py_ssize_t, double, Transition*) noexcept nogil
    void (*normals)(uint64_t*, double*, Py_ssize_t) noexcept nogil
    void (*exponentiate)(double*, Py_ssize_t) noexcept nogil
    void (*spread)(
        const Stencil*, int, const double*, const double*, Py_ssize_t, double*, double*
    ) noexcept nogil
    void (*interpolate)(
        const Stencil*, int, const double*, Py_ssize_t, const double*, double*
    ) noexcept nogil
    void (*stencils)(
        const Stencil*, const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t*, double*
    ) noexcept nogil
    void (*waves)(
        const double*, Py_ssize_t, const Py_ssize_t*, const double*, Py_ssize_t, double*
    ) noexcept nogil
    void (*wavelet_transform)(
        const Filters*, bint, const double*, double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*
    ) noexcept nogil


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + PAD - 1) // PAD * PAD


cdef inline Py_ssize_t wavelet_lines(
    Py_ssize_t before, Py_ssize_t length, Py_ssize_t after
) noexcept nogil:
    """The work of a wavelet transform, in lines. A few long rows are transformed one by one."""
    if after == 1 and (before == 1 or before < PAD and length >= 1024):
        return 1
    return 3 * PAD if after < STRIP else 2 * STRIP + PAD
