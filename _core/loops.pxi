# Every hot loop. This file is compiled once for each instruction set.

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, M_LN2, M_PI_2, M_SQRT1_2, cos, exp, fabs, log, sin, tan
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from hscale._core.structs cimport (
    BATCH, FILTER_WORK, FINE, LAPLACE, LOG_MASS, MAX_RADIX, MAX_WIDTH, MOST_MOMENTS, OTHER, PAD,
    SORT_CHUNK, SORT_TILES, STRIP, STUDENT, UNIFORM, Axis, Banded, Chain, Family, Fft, Filters,
    Grid, Integral, Loops, Phases, Point, Preconditioner, Series, Split, Stencil, Transition,
    Transport, Trig, padded, wavelet_lines,
)

include "vector.pxi"
include "random.pxi"
include "panels.pxi"
include "fft.pxi"
include "trig.pxi"
include "split.pxi"
include "series.pxi"
include "matrix.pxi"
include "wavelet.pxi"
include "axes.pxi"
include "tensor.pxi"
include "partition.pxi"
include "precondition.pxi"
include "transport.pxi"
include "hamiltonian.pxi"
include "spread.pxi"

cdef Loops table = Loops(
    lanes=LANES,
    rows_to_lanes=rows_to_lanes,
    lanes_to_rows=lanes_to_rows,
    transform_axis=transform_axis,
    split_spectrum=split_spectrum,
    pack=pack,
    unpack=unpack,
    integrate=integrate,
    second_moment=second_moment,
    log_likelihood=log_likelihood,
    precondition=precondition,
    precondition_transpose=precondition_transpose,
    transport=transport,
    start=start,
    advance=advance,
    normals=normals,
    exponentiate=exponentiate,
    spread=spread,
    interpolate=interpolate,
    stencils=stencils,
    waves=waves,
    wavelet_transform=wavelet_transform,
)
capsule = PyCapsule_New(&table, "hscale.loops", NULL)
