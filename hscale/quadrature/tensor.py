"""A basis on a tensor grid of weighted nodes, with sums of its products over them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from hscale._core.integrals import IntegralPlan
from hscale._core.plans import GridPlan
from hscale.checks import Array
from hscale.quadrature.nodal import NodalBasis
from hscale.tensors import along_axes


class Quadrature:
    """The functions e_k, and then any covariates, at the nodes of a rule.

    `field` adds to the log weights what does not factorise over the axes, such as a polygon's
    mask or an exposure. `y` has the nodes on each axis, in a fit's standardised coordinates.
    """

    def __init__(
        self,
        axes: Sequence[NodalBasis],
        field: Array | None = None,
        covariates: Sequence[Array] = (),
        y: Sequence[Array] = (),
    ) -> None:
        self.axes, self.field, self.covariates, self.y = tuple(axes), field, covariates, y
        self.grid = GridPlan([axis.plan for axis in axes])
        self.modes = math.prod(self.grid.shape)
        self.size = self.modes + len(covariates)

    @cached_property
    def plan(self) -> IntegralPlan:
        """The compiled integral of exp(θ)."""
        log_weights = [axis.log_weights for axis in self.axes]
        return IntegralPlan(self.grid, log_weights, self.field, self.covariates)

    @property
    def harmonic(self) -> bool:
        """Whether every axis is trigonometric on an even grid, so that there is a symbol."""
        return all(axis.harmonic is not None for axis in self.axes)

    def without_symbol(self) -> None:
        """Rule the symbol out, for a likelihood whose Hessian is not a product with the masses."""
        self.axes = tuple(replace(axis, harmonic=None) for axis in self.axes)

    def log_integral(self, rows: Array, mean: Array | None = None) -> Array:
        """log ∫ exp(θ) for each row of coefficients, with its gradient written to `mean`."""
        log_mass = np.empty(len(rows))
        step = 8 * max(1, 2**21 // self.grid.node_count)  # short calls, for Ctrl-C
        for i in range(0, len(rows), step):
            part = slice(i, i + step)
            self.plan.evaluate(rows[part], log_mass[part], None if mean is None else mean[part])
        return log_mass

    def log_integral_of_columns(self, columns: Array) -> Array:
        """The same for draws that are stored as columns, in any precision."""
        step = max(1, 2**20 // len(columns))
        parts = (columns[:, i : i + step].T for i in range(0, columns.shape[1], step))
        return np.concatenate([self.log_integral(np.ascontiguousarray(p, float)) for p in parts])

    def values(self, rows: Array) -> Array:
        """θ at the flattened nodes, for each row of coefficients."""
        values = self.grid.synthesize(np.ascontiguousarray(rows[:, : self.modes]))
        for effect, x in zip(rows.T[self.modes :], self.covariates, strict=True):
            values += effect[:, None] * x.ravel()
        return values

    def moments(self, masses: Array) -> Array:
        """Σ mass · e_k over the nodes."""
        series = self.grid.adjoint(masses.reshape(1, -1))[0]
        return np.concatenate([series, [np.vdot(masses, x) for x in self.covariates]])

    def at_nodes(self, nodes: Array) -> Array:
        """Every function at each of these flat indices of nodes."""
        units = np.zeros((len(nodes), self.grid.node_count))
        units[np.arange(len(nodes)), nodes] = 1
        return np.column_stack(
            [self.grid.adjoint(units), *(x.flat[nodes] for x in self.covariates)]
        )

    def diagonal(self, masses: Array) -> Array:
        """Σ mass · e_k², taking a wave's square as 1 on an axis that is too long to tabulate."""
        if any(axis.local and axis.squares is None for axis in self.axes) and masses.min() >= 0:
            # Under random signs, the sums' squares have the right means.
            rng, roots = np.random.default_rng(0), np.sqrt(masses).ravel()
            signs = (rng.integers(2, size=(8, len(roots)), dtype=np.int8) for _ in range(8))
            sums = (self.grid.adjoint(np.where(sign, roots, -roots)) for sign in signs)
            series = sum(np.square(part).sum(axis=0) for part in sums) / 64
            return np.append(series, [np.vdot(masses * x, x) for x in self.covariates])
        squares = [
            np.ones((1, len(axis.nodes))) if axis.squares is None else axis.squares
            for axis in self.axes
        ]
        series = np.broadcast_to(along_axes(squares, masses), self.grid.shape)
        return np.append(series, [np.vdot(masses * x, x) for x in self.covariates])

    def gram(self, masses: Array, head: Array) -> Array:
        """Σ mass · e_k e_l for the sorted indices `head`. Only the lower triangle is meaningful."""
        if len(self.axes) == 1 and not self.covariates:
            (axis,) = self.axes
            if axis.table is not None and not (axis.harmonic and len(head) > 256):
                rows = axis.rows(head)
                return (rows * masses) @ rows.T
            if axis.gram and axis.table is None and 128 < len(head) > head[-1] // 2:
                return axis.gram(masses, head)
            parts = np.array_split(head, 1 + len(head) * len(masses) // 2**18)
            blocks = [self.grid.adjoint(axis.rows(p) * masses).take(head, 1) for p in parts]
            return np.vstack(blocks)
        count = int(np.searchsorted(head, self.modes))
        matrix = np.zeros((len(head), len(head)))
        if count:
            tables, indices = [], []
            for axis, index in zip(
                self.axes, np.unravel_index(head[:count], self.grid.shape), strict=True
            ):
                used, position = np.unique(index, return_inverse=True)
                tables.append(axis.rows(used))
                indices.append(position)
            _fill_gram(matrix, masses[None], tables, indices, np.zeros(count, int), 0, count)
        for row in range(count, len(head)):
            matrix[row] = self.moments(masses * self.covariates[head[row] - self.modes])[head]
        return matrix


def _fill_gram(
    matrix: Array,
    partial: Array,
    tables: list[Array],
    indices: list[Array],
    prefix: Array,
    start: int,
    stop: int,
) -> None:
    """Fill rows start:stop, which share their functions on the axes that are already summed out.

    Column l takes partial[prefix[l]]: the masses, summed over those axes against the rows'
    functions times its own.
    """
    table, index = tables[0], indices[0]
    if len(tables) == 1:
        columns = partial[prefix[:stop]] * table[index[:stop]]
        matrix[start:stop, :stop] = table[index[start:stop]] @ columns.T
        return
    edges = [start, *(start + 1 + np.flatnonzero(np.diff(index[start:stop]))), stop]
    for first, last in pairwise(edges):
        used, known = index[:last].max() + 1, prefix[:last].max() + 1
        products = table[:used] * table[index[first]]
        summed = products @ partial[:known].reshape(known, partial.shape[1], -1)
        _fill_gram(
            matrix,
            summed.reshape(-1, *partial.shape[2:]),
            tables[1:],
            indices[1:],
            prefix[:last] * used + index[:last],
            first,
            last,
        )
