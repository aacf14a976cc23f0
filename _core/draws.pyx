"""Matrices of draws, with a row for each point: their assembly, quantiles and scores."""

import numpy as np

from libc.math cimport INFINITY, exp, sqrt

from hscale._core.memory cimport Scratch, check_shape


cdef double select(double* values, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """The value of this rank, by partitions that do not branch on the data. Reorders `values`."""
    cdef Py_ssize_t i, below, equal
    cdef double pivot, a, b, x
    while count > 1:
        a, b, x = values[0], values[count // 2], values[count - 1]
        pivot = max(min(a, b), min(max(a, b), x))
        below = 0
        for i in range(count):
            x = values[i]
            values[i], values[below] = values[below], x
            below += x < pivot
        if rank < below:
            count = below
            continue
        equal = below
        if below == 0:  # set ties with the pivot aside, or there would be no progress
            for i in range(count):
                x = values[i]
                values[i], values[equal] = values[equal], x
                equal += not x > pivot
            if rank < equal:
                return pivot
        values += equal
        count -= equal
        rank -= equal
    return values[0]


cdef (double, double) neighbours(
    const double* row, Py_ssize_t count, double sign, Py_ssize_t rank, double* work
) noexcept nogil:
    """The values of sign * row at a rank in its lower half, and at the next."""
    cdef Py_ssize_t i, kept = 0, stride = 16
    cdef double cut, x, expected = (rank + 2.) / stride
    cdef Py_ssize_t sampled = count // stride, sample_rank = <Py_ssize_t>(
        expected + 2.5 * sqrt(expected) + 1
    )
    # A sample gives a cut that is very likely just above the quantile.
    if 3 * sample_rank < sampled:
        for i in range(sampled):
            work[i] = sign * row[i * stride]
        cut = select(work, sampled, sample_rank)
        for i in range(count):
            work[kept] = x = sign * row[i]
            kept += x <= cut
    if kept < rank + 2:
        kept = count
        for i in range(count):
            work[i] = sign * row[i]
    if rank + 1 >= kept:
        x = select(work, kept, rank)
        return x, x
    # Selection leaves the smaller values in front, where the largest is the one before.
    cut = select(work, kept, rank + 1)
    x = work[0]
    for i in range(rank + 1):
        x = max(x, work[i])
    return x, cut


def row_quantiles(const double[:, ::1] values, const double[::1] levels, bint exponential=False):
    """np.quantile(values, levels, axis=1).T, or the same for exp(values)."""
    cdef Py_ssize_t i, j, count = values.shape[1]
    if count == 0 or not all([0 <= level <= 1 for level in levels]):
        raise ValueError("values must have columns, and levels must lie from 0 to 1")
    result = np.empty((values.shape[0], levels.shape[0]))
    cdef double[:, ::1] out = result
    cdef Scratch work = Scratch(count + 1)
    cdef double sign, position, a, b
    with nogil:
        for i in range(values.shape[0]):
            for j in range(levels.shape[0]):
                sign = 1 if levels[j] <= 0.5 else -1
                position = min(levels[j], 1 - levels[j]) * (count - 1)
                a, b = neighbours(&values[i, 0], count, sign, <Py_ssize_t>position, work.data)
                a, b = (exp(sign * a), exp(sign * b)) if exponential else (sign * a, sign * b)
                out[i, j] = a if a == b else a + (position - <Py_ssize_t>position) * (b - a)
    return result


def add_margins(
    const double[:, ::1] values, const double[::1] by_row, const double[::1] by_column,
    double[:, ::1] out, Py_ssize_t first,
):
    """Write values + by_row[:, None] + by_column to the columns of `out` from `first` on."""
    cdef Py_ssize_t i, j, rows = values.shape[0], columns = values.shape[1]
    check_shape("the margins", (by_row.shape[0], by_column.shape[0]), (rows, columns))
    if out.shape[0] != rows or not 0 <= first <= out.shape[1] - columns:
        raise ValueError("out has no room for the values")
    cdef double row
    with nogil:
        for i in range(rows):
            row = by_row[i]
            for j in range(columns):
                out[i, first + j] = values[i, j] + row + by_column[j]


def raise_scores(
    const double[:, ::1] values, const double[:, ::1] knots, double inner, double outer,
    double[::1] worst,
):
    """Raise `worst` to each column's largest |score| over the rows.

    A row's score is piecewise linear, and is -outer, -inner, 0, inner and outer at its `knots`.
    """
    cdef Py_ssize_t i, j
    cdef int side
    cdef double sign, knot, near, far, beyond
    check_shape("knots", (knots.shape[0], knots.shape[1]), (values.shape[0], 5))
    check_shape("worst", (worst.shape[0],), (values.shape[1],))
    with nogil:
        for i in range(values.shape[0]):
            for side in range(-1, 2, 2):
                sign, knot = side, knots[i, 2 + side]
                near, far = sign * (knot - knots[i, 2]), sign * (knots[i, 2 + 2 * side] - knot)
                if not near > 1e-300:
                    continue
                near, far = inner / near, (outer - inner) / max(far, 1e-300)
                for j in range(values.shape[1]):
                    beyond = sign * (values[i, j] - knot)
                    beyond = inner + far * max(beyond, 0) + near * min(beyond, 0)
                    worst[j] = max(worst[j], beyond)


cdef void assign_scores(
    const double* ordered, const Py_ssize_t* places, Py_ssize_t count, const double* table,
    double* scores,
) noexcept nogil:
    cdef Py_ssize_t i, first = 0, last
    while first < count:
        last = first
        while last + 1 < count and ordered[last + 1] == ordered[first]:
            last += 1
        for i in range(first, last + 1):
            scores[places[i]] = table[first + last]
        first = last + 1


def rank_scores(const double[:, ::1] values, const double[::1] table):
    """table[2 rank] for each value within its row, and for its distance from the row's median.

    Ranks start at 0, and ties get their mean. The result has shape (2, *values.shape).
    """
    cdef Py_ssize_t row, i, below, above, count = values.shape[1]
    if count == 0 or table.shape[0] != 2 * count:
        raise ValueError("values must have columns, and table twice as many entries")
    result = np.empty((2, values.shape[0], count))
    cdef double[:, :, ::1] out = result
    cdef const Py_ssize_t[:, ::1] order = np.argsort(values, axis=1)
    cdef Scratch work = Scratch(3 * count + 2)
    cdef double* ordered = work.data + 1
    cdef double* distances = ordered + count + 1
    cdef Py_ssize_t* places = <Py_ssize_t*>(distances + count)
    cdef double median, down, up
    cdef bint lower
    work.data[0], ordered[count] = -INFINITY, INFINITY
    with nogil:
        for row in range(values.shape[0]):
            for i in range(count):
                ordered[i] = values[row, order[row, i]]
            assign_scores(ordered, &order[row, 0], count, &table[0], &out[0, row, 0])
            # Distances come in order from merging the two halves, outwards.
            below, above = count // 2 - 1, count // 2
            median = (ordered[above] + ordered[(count - 1) // 2]) / 2
            for i in range(count):
                down, up = median - ordered[below], ordered[above] - median
                lower = (below >= 0) & ((above == count) | (down < up))
                distances[i], places[i] = min(down, up), order[row, below if lower else above]
                below, above = below - lower, above + 1 - lower
            assign_scores(distances, places, count, &table[0], &out[1, row, 0])
    return result
