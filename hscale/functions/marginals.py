"""The density of some of the coordinates."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array, Order
from hscale.functions.distribution import Distribution
from hscale.functions.fields import Field
from hscale.functions.sources import Source, View
from hscale.geometry.edges import subdivide
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.panels import ORDER
from hscale.tensors import mesh


@dataclass(frozen=True, eq=False)
class Marginal(Source):
    """∫ f over the other coordinates.

    Fixing the `kept` x determines as many of the standardised y, given the rest. The integral is
    over those rest, which are chosen so that the integrand is as wide as can be.
    """

    distribution: Distribution
    field: Field
    kept: tuple[int, ...]
    view: View

    @property
    def order(self) -> Array:
        return self.field.order

    @property
    def batch(self) -> int:
        return max(1, 2**23 // (len(self._rule[1]) * len(self.order)))

    def thinned(self, count: int) -> Self:
        return replace(self, field=self.field.thinned(count))

    @cached_property
    def _rule(self) -> tuple[Array, Array, Array]:
        """The nodes in y, their weights, and ∂y / ∂(kept x)."""
        frame, kept = self.field.frame, list(self.kept)
        scales = frame.matrix.diagonal()
        inverse = np.linalg.inv(frame.matrix / scales)[kept]
        solved = list(
            max(
                itertools.combinations(range(frame.d), len(kept)),
                key=lambda axes: abs(np.linalg.det(inverse[:, axes])) * self._may_solve(axes),
            )
        )
        rest = [axis for axis in range(frame.d) if axis not in solved]
        (panels,) = self.distribution.panels
        if self.distribution.polygon and len(rest) == 1:  # whose outline cuts through the panels
            panels = tuple(subdivide(edges, 4) for edges in panels)
        nodes, weights = zip(*[gauss_panels(panels[axis], ORDER) for axis in rest], strict=True)
        grid, volumes = mesh(nodes), np.ravel(math.prod(np.ix_(*weights)))
        directions = np.zeros((frame.d, len(kept)))
        directions[solved] = np.linalg.inv(inverse[:, solved]) * scales[kept]
        jacobian = abs(np.linalg.det(directions[solved] / scales[kept])) / scales[rest].prod()
        jacobian *= scales[kept].prod() / scales[solved].prod()
        origins = np.zeros((len(grid), frame.d))
        origins[:, rest] = grid
        origins[:, solved] = -grid @ np.linalg.solve(inverse[:, solved], inverse[:, rest]).T
        return origins, volumes * jacobian, directions

    def _may_solve(self, axes: tuple[int, ...]) -> bool:
        """An axis with a bound must keep its own nodes, which end at the bound."""
        frame = self.field.frame
        bounded = np.isfinite(frame.low) | np.isfinite(frame.high)
        return all(axis in self.kept or not bounded[axis] for axis in axes)

    def values(self, points: Array, order: Order) -> Array:
        origins, weights, directions = self._rule
        frame, kept = self.field.frame, list(self.kept)
        polygon = self.distribution.polygon
        if polygon and any(order) and len({0, 1} & set(kept)) == 1:
            raise ValueError(
                "a marginal across a polygon has no derivative where the outline turns"
            )
        moves = np.clip((points - frame.centre[kept]) @ directions.T, -1e50, 1e50)
        total = np.zeros((len(points), len(self.order)))
        step = max(1, 2**23 // total.size)
        for i in range(0, len(weights), step):
            y = (origins[i : i + step, None] + moves).reshape(-1, frame.d)
            y[:, frame.periodic] %= 1
            values = self.field.along(y, directions, order, exponential=True)
            if polygon:
                values *= polygon.in_polygon(frame.restore(y))[:, None]
            total += (weights[i : i + step] @ values.reshape(-1, total.size)).reshape(total.shape)
        return total

    def beyond(self, points: Array, order: Order) -> tuple[Array, float]:
        frame = self.field.frame
        whole = np.tile(frame.centre, (len(points), 1))
        whole[:, self.kept] = points
        return ~frame.contains(whole), 0.0
