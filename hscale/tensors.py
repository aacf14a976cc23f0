"""Tensor products of one-dimensional things."""

import math
from collections.abc import Sequence

import numpy as np

from hscale.checks import Array


def along_axes(matrices: Sequence[Array], array: Array) -> Array:
    """Multiply each of the array's last axes by its own (new, old) matrix."""
    for axis, matrix in enumerate(matrices, array.ndim - len(matrices)):
        shape = array.shape
        if axis == array.ndim - 1:
            array = array.reshape(-1, shape[axis]) @ matrix.T
        else:
            array = matrix @ array.reshape(-1, shape[axis], math.prod(shape[axis + 1 :]))
        array = array.reshape(*shape[:axis], len(matrix), *shape[axis + 1 :])
    return array


def outer_rows(designs: Sequence[Array]) -> Array:
    """The tensor-product design, of shape (points, functions), from one design for each axis."""
    rows = designs[0]
    for design in designs[1:]:
        rows = (rows[:, :, None] * design[:, None, :]).reshape(len(rows), -1)
    return rows


def mesh(axes: Sequence[Array]) -> Array:
    """All combinations of coordinates, as (points, d), with the last axis varying fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
