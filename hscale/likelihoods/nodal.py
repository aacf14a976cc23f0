"""The Fisher information of a likelihood that weighs θ at each node of a rule."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.quadrature.tensor import Quadrature

FEW = 128  # up to this many unknowns, all of F costs less than a few products with it


class NodalCurvature(ABC):
    """The log-likelihood's `value` and `gradient` at some c, and F = Σ mass · e_k e_l."""

    quadrature: Quadrature
    value: float
    gradient: Array

    @property
    @abstractmethod
    def masses(self) -> Array:
        """The Fisher weight of each node. For points it is the expected count."""

    @property
    def slopes(self) -> Array:
        """The derivative of each mass in θ at its node."""
        return self.masses

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the tensor products among the functions."""
        return self.quadrature.grid.shape

    def rate(self, cells: Sequence[int]) -> Array:
        """ρ, the mass per unit volume, on equal cells of the basis' unit cube."""
        masses = self.masses
        for axis, count in zip(self.quadrature.axes, cells, strict=True):
            # Each round sums over the first axis, and moves it to the end.
            below, excess = axis.cuts(count)
            columns = masses.reshape(len(masses), -1)
            total = columns.cumsum(axis=0)[below] - excess[:, None] * columns[below]
            masses = (count * (total[1:] - total[:-1])).T.reshape(*masses.shape[1:], count)
        return np.maximum(masses, 0)

    @cached_property
    def concentration(self) -> float:
        """The mean of ρ over the masses, relative to its mean, at the scale of the basis."""
        rate = self.rate([max(size // 2, 1) for size in self.shape]).ravel() + 1e-300
        if len(rate) > 256:  # so that a few hot cells do not decide it
            starts = np.linspace(0, len(rate), 257).astype(int)
            rate = np.add.reduceat(np.sort(rate), starts[:-1]) / np.diff(starts)
        shares = rate / rate.sum()
        return len(rate) * float(shares @ shares)

    @property
    def typical_rate(self) -> float:
        """The mean of ρ over the masses."""
        return float(self.masses.sum()) * self.concentration

    def product(self, rows: Array) -> Array:
        """F times each row."""
        values = self.quadrature.values(rows) * self.masses.ravel()
        return np.array([self.quadrature.moments(row) for row in values])

    @cached_property
    def diagonal(self) -> Array:
        """The diagonal of F."""
        few = self.quadrature.size <= FEW
        return np.maximum(self._whole.diagonal() if few else self._diagonal(), 0)

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""
        if self.quadrature.size <= FEW:
            return self._whole.take(head, 0).take(head, 1)
        return self._block(head)

    def skew(self, rows: Array) -> Array:
        """The gradient in c of Σ rowᵀ F row."""
        squares, step = np.zeros(self.masses.size), max(1, 2**21 // self.masses.size)
        for first in range(0, len(rows), step):
            values = self._values(rows[first : first + step])
            squares += np.einsum("ij,ij->j", values, values)
        return self._moments(self.slopes * squares.reshape(self.masses.shape))

    def at_nodes(self, nodes: Array) -> Array:
        """The functionals of c that give θ at these flat indices of nodes."""
        return self.quadrature.at_nodes(nodes)

    @cached_property
    def _whole(self) -> Array:
        return self._block(np.arange(self.quadrature.size))

    def _values(self, rows: Array) -> Array:
        return self.quadrature.values(rows)

    def _moments(self, masses: Array) -> Array:
        return self.quadrature.moments(masses)

    def _diagonal(self) -> Array:
        return self.quadrature.diagonal(self.masses)

    def _block(self, head: Array) -> Array:
        return self.quadrature.gram(self.masses, head)
