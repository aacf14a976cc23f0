"""The distribution, survival and quantile functions of a density in one dimension."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale.checks import Array, Order
from hscale.data.columns import Column
from hscale.functions.distribution import Distribution
from hscale.functions.primitives import Primitive
from hscale.functions.sources import Source, View
from hscale.geometry.edges import subdivide
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.panels import ORDER

_TABLE_DRAWS, _KEPT_DRAWS = 1024, 8192
_LEAST_BATCH = 16  # points, so that tables which are not kept are not built for each one


@dataclass(frozen=True, eq=False)
class Cdf(Source):
    """F(x)."""

    distribution: Distribution
    view: View

    def tables(self) -> Iterable[Primitive]:
        """Each for some of the draws. They are far larger than the draws, so few are kept."""
        return self._kept if len(self.order) <= _KEPT_DRAWS else self._build()

    @cached_property
    def _kept(self) -> list[Primitive]:
        return list(self._build())

    def _build(self) -> Iterator[Primitive]:
        distribution = self.distribution
        for part, (edges,) in zip(distribution.field.parts, distribution.panels, strict=True):
            edges, columns = subdivide(edges, 2), np.arange(len(part.shift))
            for some in np.split(columns, columns[_TABLE_DRAWS::_TABLE_DRAWS]):
                theta = part.select(some).on_grid([gauss_panels(edges, ORDER)[0]])
                yield Primitive(edges, np.vstack(list(theta)).T, normalised=True)

    @property
    def batch(self) -> int:
        return max(super().batch, _LEAST_BATCH)

    @property
    def order(self) -> Array:
        return self.distribution.field.order

    def values(self, points: Array, order: Order) -> Array:
        field = self.distribution.field
        if order[0]:
            return field.values(points, (order[0] - 1,), exponential=True)
        return np.hstack([table.below(self._unwrapped(points)) for table in self.tables()])

    def complement(self, points: Array) -> Array:
        """1 − F."""
        return np.hstack([table.above(self._unwrapped(points)) for table in self.tables()])

    def _unwrapped(self, points: Array) -> Array:
        frame = self.distribution.field.frame
        return (points[:, 0] - frame.centre[0]) * frame.matrix[0, 0]

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        frame, x = self.distribution.field.frame, points[:, 0]
        outside = (x < frame.low[0]) | (x > frame.high[0]) | (np.abs(x) > 1e300)
        return outside, 1.0 * ((x > frame.centre[0]) & (order[0] == 0))


@dataclass(frozen=True, eq=False)
class _OfCdf(Source):
    cdf: Cdf
    view: View

    @property
    def order(self) -> Array:
        return self.cdf.order

    @property
    def batch(self) -> int:
        return self.cdf.batch


@dataclass(frozen=True, eq=False)
class Survival(_OfCdf):
    """1 − F(x). With `atoms`, F is a smooth law that has only the mass which they leave."""

    atoms: tuple[Array, Array] | None = None  # their values, and draws of their probabilities
    limits = (0.0, 1.0)

    def values(self, points: Array, order: Order) -> Array:
        if order[0]:
            return -self.cdf.values(points, order)
        if self.atoms is None:
            return self.cdf.complement(points)
        values, draws = self.atoms[0], self.atoms[1][:, np.argsort(self.order)]
        return self.cdf.complement(points) * (1 - draws.sum(axis=0)) + (points < values) @ draws

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        outside, value = self.cdf.beyond(points, order)
        return outside, (order[0] == 0) - value


@dataclass(frozen=True, eq=False)
class Quantile(_OfCdf):
    """The inverse of F."""

    @property
    def output(self) -> Column:
        return self.cdf.view.columns[0]

    def check(self, order: Order) -> None:
        if order[0]:
            raise ValueError("derivative is not offered for quantiles; it is 1 / density")

    def values(self, points: Array, order: Order) -> Array:
        y = np.hstack([table.inverse(points[:, 0]) for table in self.cdf.tables()])
        return self.cdf.distribution.field.frame.restore(y.reshape(-1, 1)).reshape(y.shape)

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        p, frame = points[:, 0], self.cdf.distribution.field.frame
        if ((p < 0) | (p > 1)).any():
            raise ValueError(f"p must lie from 0 to 1, not {p[(p < 0) | (p > 1)][0]}")
        return (p == 0) | (p == 1), np.where(p == 0, frame.low[0], frame.high[0])
