"""Quantiles of each row of a matrix, without sorting the rows."""

import numpy as np

from libc.math cimport sqrt

from hscale._core.memory cimport Scratch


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


cdef double lower_quantile(
    const double* row, Py_ssize_t count, double sign, double position, double* work
) noexcept nogil:
    """The value of sign * row at a fractional rank in its lower half."""
    cdef Py_ssize_t i, kept = 0, rank = <Py_ssize_t>position, stride = 8
    cdef double cut, x, expected = (position + 2) / stride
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
        return select(work, kept, rank)
    # Selection leaves the smaller values in front, where the largest is the one before.
    cut = select(work, kept, rank + 1)
    x = work[0]
    for i in range(rank + 1):
        x = max(x, work[i])
    return x if x == cut else x + (position - rank) * (cut - x)


def row_quantiles(const double[:, ::1] values, const double[::1] levels):
    """np.quantile(values, levels, axis=1).T"""
    cdef Py_ssize_t i, j, count = values.shape[1]
    if count == 0 or not np.all((0 <= np.asarray(levels)) & (np.asarray(levels) <= 1)):
        raise ValueError("values must have columns, and levels must lie from 0 to 1")
    result = np.empty((values.shape[0], levels.shape[0]))
    cdef double[:, ::1] out = result
    cdef Scratch work = Scratch(count + 1)
    cdef double sign
    with nogil:
        for i in range(values.shape[0]):
            for j in range(levels.shape[0]):
                sign = 1 if levels[j] <= 0.5 else -1
                out[i, j] = sign * lower_quantile(
                    &values[i, 0], count, sign, min(levels[j], 1 - levels[j]) * (count - 1),
                    work.data,
                )
    return result
