"""Values of many tensor-product series at the same points, using what the points have in common."""

import math
import threading
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hscale._core.plans import GridPlan
from hscale._core.points import Lattice
from hscale.checks import Array
from hscale.scales.basis import Basis
from hscale.tensors import outer_rows

_BLOCK = 2**21  # doubles in a temporary array
_STRIP = 8  # half-waves of the highest frequency across one strip of scattered points


class LatticeSeries:
    """Many series on one axis, the columns of c, as a short stencil on a regular grid."""

    def __init__(self, basis: Basis, c: Array) -> None:
        self._basis, self._c, self._lock = basis, c, threading.Lock()
        self._on_grid: dict[int, Array] = {}

    def values(self, t: Array, derivative: int) -> Array:
        """A derivative of each series, of shape (points, series)."""
        axis = self._basis.lattice(derivative, 2)
        with self._lock:
            if derivative not in self._on_grid:
                self._on_grid[derivative] = self._synthesize(GridPlan([axis.plan]))
        grid, width = self._on_grid[derivative], axis.table.width
        first, weights = Lattice([(axis.table, axis.cells)]).weights(t)
        columns, starts = first[:, None] + np.arange(width), width * np.arange(len(t) + 1)
        entries = weights.ravel().astype(grid.dtype), columns.ravel(), starts
        return (sparse.csr_array(entries, (len(t), len(grid))) @ grid).astype(float, copy=False)

    def _synthesize(self, plan: GridPlan) -> Array:
        grid = np.empty((plan.node_count, self._c.shape[1]), self._c.dtype)
        for i in range(0, grid.shape[1], 16):
            rows = np.ascontiguousarray(self._c[:, i : i + 16].T, float)
            grid[:, i : i + 16] = plan.synthesize(rows).T
        return grid


def multiply_axis(matrix: Array, c: Array, axis: int) -> Array:
    """Σ_k matrix[j, k] c[…, k, …], in double precision, with j as the first axis."""
    flat = c.reshape(math.prod(c.shape[:axis]), c.shape[axis], -1)
    if c.dtype == float:
        product = matrix @ flat
    else:
        product = np.empty((len(flat), len(matrix), flat.shape[2]))
        step = max(1, _BLOCK // 16 // (len(flat) * flat.shape[1]))
        for i in range(0, flat.shape[2], step):
            product[..., i : i + step] = matrix @ flat[..., i : i + step].astype(float)
    return product.transpose(1, 0, 2).reshape(len(matrix), *c.shape[:axis], *c.shape[axis + 1 :])


def contract(c: Array, tables: Sequence[Array], indices: Sequence[Array]) -> Array:
    """Σ_k c[k, s] Π_a tables[a][indices[a][i], k_a], of shape (points i, series s).

    Each table's rows belong to sorted, distinct coordinates.
    """
    if len(tables) == 1:
        return multiply_axis(tables[0][indices[0]], c, 0)
    return _contract(c[None], np.ones((len(indices[0]), 1)), list(tables), list(indices))


def _contract(c: Array, weights: Array, tables: list[Array], indices: list[Array]) -> Array:
    """The first axis of c is what earlier axes have been reduced to, with each point's weights."""
    m, size = len(weights), c.size // c.shape[-1]
    if not tables:
        return weights @ c
    if size <= 80 or m < 16:
        return _directly(c, weights, tables, indices)
    distinct = [np.unique(index, return_inverse=True) for index in indices]
    axis = int(np.argmin([len(used) for used, _ in distinct]))
    (used, index), others = distinct[axis], [a for a in range(len(tables)) if a != axis]
    table, out = tables[axis][used], np.empty((m, c.shape[-1]))
    by_row = np.argsort(index, kind="stable")
    starts = np.searchsorted(index[by_row], np.arange(len(used) + 1))

    def descend(partial: Array, weights: Array, points: Array) -> None:
        rest = [tables[a] for a in others], [indices[a][points] for a in others]
        out[points] = _contract(partial, weights, *rest)

    if others and 8 * len(used) <= m:  # as on a grid: sum this axis out once for each coordinate
        step = max(1, 8 * _BLOCK * table.shape[1] // c.size)
        for first in range(0, len(used), step):
            for j, partial in enumerate(multiply_axis(table[first : first + step], c, axis + 1)):
                points = by_row[starts[first + j] : starts[first + j + 1]]
                descend(partial, weights[points], points)
        return out
    if m < 256 or size <= 400 or table.shape[1] < 4 * _STRIP or c.shape[-1] < 32:
        return _directly(c, weights, tables, indices)
    # Across a narrow strip the functions are nearly dependent, so a few combinations serve for all.
    spanned = _rank(np.linalg.svd(table[:: len(used) // 256 + 1], compute_uv=False)) - 12
    strips = int(np.clip(spanned // _STRIP, 1, min(m // 256, len(used))))
    for rows in np.array_split(np.arange(len(used)), strips):
        points = by_row[starts[rows[0]] : starts[rows[-1] + 1]]
        _, values, right = np.linalg.svd(np.linalg.qr(table[rows], mode="r"), full_matrices=False)
        combinations = right[: _rank(values)]
        partial = multiply_axis(combinations, c, axis + 1)
        reduced = outer_rows([table[index[points]] @ combinations.T, weights[points]])
        descend(partial.reshape(-1, *partial.shape[2:]), reduced, points)
    return out


def _rank(singular_values: Array) -> int:
    return max(1, int(np.count_nonzero(singular_values > 1e-13 * singular_values[0])))


def _directly(c: Array, weights: Array, tables: list[Array], indices: list[Array]) -> Array:
    flat = c.reshape(-1, c.shape[-1])
    step, parts = max(1, 4 * _BLOCK // len(flat)), []
    for i in range(0, max(len(weights), 1), step):
        rows = [table[index[i : i + step]] for table, index in zip(tables, indices, strict=True)]
        parts.append(multiply_axis(outer_rows([weights[i : i + step], *rows]), flat, 0))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
