"""Draws of a log density that are held as a log hazard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array, Order
from hscale.functions.derivatives import leibniz
from hscale.functions.parts import Part, Terms
from hscale.functions.primitives import Primitive
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.panels import ORDER


@dataclass(frozen=True, eq=False)
class HazardPart(Part):
    """log f(y) = θ(y) − H(y) + shift, where θ is the series with its offset, and H = ∫ exp(θ).

    θ is constant beyond the last of the `edges`. H also has `jumps`, as (places, draws), at the
    `places` of point masses.
    """

    edges: Array
    places: Array
    jumps: Array
    linear = False

    @property
    def log_hazard(self) -> Part:
        """θ + shift."""
        return Part(self.axes, self.coefficients, self.shift)

    def select(self, columns: Array) -> Self:
        return replace(super().select(columns), jumps=self.jumps[:, columns])

    def _theta(self, y: Array) -> Array:
        (design,), (offset,) = self.axes[0].expand(y)
        return design @ self.coefficients + offset[:, None]

    @cached_property
    def _primitive(self) -> Primitive:
        return Primitive(self.edges, self._theta(gauss_panels(self.edges, ORDER)[0]), False)

    @cached_property
    def last_rate(self) -> Array:
        """The hazard beyond the edges."""
        return np.exp(self._theta(self.edges[-1:])[0])

    def smooth_cumulative(self, y: Array) -> Array:
        """H without its jumps, as (points, draws)."""
        values, beyond = self._primitive.below(y), y > self.edges[-1]
        values[beyond] += np.outer(y[beyond] - self.edges[-1], self.last_rate)
        return values

    def cumulative(self, y: Array) -> Array:
        """H."""
        values = self.smooth_cumulative(y)
        return values + (y[:, None] >= self.places) @ self.jumps if len(self.places) else values

    def terms(self, y: Array, orders: Sequence[Order], step: int) -> Iterator[dict[Order, Terms]]:
        needed: list[Order] = [(k,) for k in range(max(orders)[0] + 1)]
        for i, terms in enumerate(super().terms(y, needed, step)):
            theta = {order: series + offset[:, None] for order, (series, offset) in terms.items()}
            some, results = y[i * step : (i + 1) * step, 0], dict[Order, Terms]()
            for (k,) in orders:
                lower = {order: theta[order] for order in needed[:k]}
                slope = leibniz(np.exp(theta[0,]), lower) if k else self.cumulative(some)
                results[k,] = theta[k,] - slope, np.zeros(len(some))
            yield results

    def on_grid(self, nodes: Sequence[Array]) -> Iterator[Array]:
        (y,), step = nodes, max(64, 2**21 // len(nodes[0]))
        whole = len(self.shift) <= step
        for first in range(0, len(self.shift), step):
            part = self if whole else self.select(np.arange(len(self.shift))[first : first + step])
            yield np.ascontiguousarray((part._theta(y) - part.cumulative(y) + part.shift).T)
