"""The distribution and quantile functions of a density in one dimension."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale.checks import Array, Order
from hscale.data.columns import Column
from hscale.functions.derivatives import exp_in_place
from hscale.functions.distribution import Distribution
from hscale.functions.parts import Part
from hscale.functions.sources import Source, View
from hscale.geometry.edges import locate, subdivide
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.panels import ORDER, lagrange

_TABLE_DRAWS, _KEPT_DRAWS = 1024, 8192
_LEAST_BATCH = 16  # points, so that tables which are not kept are not built for each one


class _Table:
    """One part's distribution functions, as a polynomial on [−1, 1] for each panel and draw."""

    def __init__(self, part: Part, edges: Array) -> None:
        self.edges = subdivide(edges, 2)
        density = exp_in_place(
            np.vstack(list(part.on_grid([gauss_panels(self.edges, ORDER)[0]]))).T
        )
        primitives = np.array([np.polyint(column) for column in lagrange(ORDER).T]).T
        primitives[-1] -= np.polyval(primitives, -1.0)
        polynomials = primitives @ density.reshape(-1, ORDER, density.shape[1])
        polynomials *= np.diff(self.edges)[:, None, None]
        cumulative = np.cumsum(polynomials.sum(axis=1), axis=0)
        polynomials[1:, -1] += cumulative[:-1]
        self.polynomials = polynomials / cumulative[-1]  # (panel, power, draw)
        self.cumulative = np.vstack([np.zeros(density.shape[1]), cumulative / cumulative[-1]])

    def cdf(self, y: Array) -> Array:
        """Of shape (points, draws)."""
        panel, position = locate(self.edges, y)
        powers = np.vander(position, ORDER + 1)
        if len(y) < 4 * len(self.edges):  # too few in a panel to be worth a product of their own
            values = (powers[:, None] @ self.polynomials[panel])[:, 0]
        else:
            values = np.empty((len(y), self.cumulative.shape[1]))
            for index in np.unique(panel):
                values[panel == index] = powers[panel == index] @ self.polynomials[index]
        np.clip(values, self.cumulative[panel], self.cumulative[panel + 1], out=values)
        values[y <= self.edges[0]], values[y >= self.edges[-1]] = 0, 1
        return values

    def quantile(self, p: Array) -> Array:
        """Of shape (levels, draws), by Newton's method inside a shrinking bracket."""
        draws = np.arange(self.cumulative.shape[1])
        panel = np.array([np.searchsorted(column[1:-1], p) for column in self.cumulative.T]).T
        powers = self.polynomials.transpose(1, 0, 2)[:, panel, draws]
        below, above = self.cumulative[panel, draws], self.cumulative[panel + 1, draws]
        t = 2 * (p[:, None] - below) / np.maximum(above - below, 1e-300) - 1
        low, high = np.full_like(t, -1), np.ones_like(t)
        for _ in range(40):
            value, slope = powers[0], np.zeros_like(t)
            for coefficient in powers[1:]:
                value, slope = value * t + coefficient, slope * t + value
            error = value - p[:, None]
            if np.abs(error).max(initial=0) < 1e-13:
                break
            low, high = np.where(error < 0, t, low), np.where(error > 0, t, high)
            t = t - error / np.maximum(slope, 1e-300)
            t = np.where((low <= t) & (t <= high), t, (low + high) / 2)
        return self.edges[panel] + np.diff(self.edges)[panel] * (t + 1) / 2


@dataclass(frozen=True, eq=False)
class Cdf(Source):
    """F(x)."""

    distribution: Distribution
    view: View

    def tables(self) -> Iterable[_Table]:
        """Each for some of the draws. They are far larger than the draws, so few are kept."""
        return self._kept if len(self.order) <= _KEPT_DRAWS else self._build()

    @cached_property
    def _kept(self) -> list[_Table]:
        return list(self._build())

    def _build(self) -> Iterator[_Table]:
        for part, (edges,) in zip(
            self.distribution.field.parts, self.distribution.panels, strict=True
        ):
            for first in range(0, len(part.shift), _TABLE_DRAWS):
                some = slice(first, first + _TABLE_DRAWS)
                yield _Table(Part(part.axes, part.coefficients[..., some], part.shift[some]), edges)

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
        y = (points[:, 0] - field.frame.centre[0]) * field.frame.matrix[0, 0]  # not wrapped
        return np.hstack([table.cdf(y) for table in self.tables()])

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        frame, x = self.distribution.field.frame, points[:, 0]
        outside = (x < frame.low[0]) | (x > frame.high[0]) | (np.abs(x) > 1e300)
        return outside, 1.0 * ((x > frame.centre[0]) & (order[0] == 0))


@dataclass(frozen=True, eq=False)
class Quantile(Source):
    """The inverse of F."""

    cdf: Cdf
    view: View

    @property
    def order(self) -> Array:
        return self.cdf.order

    @property
    def batch(self) -> int:
        return self.cdf.batch

    @property
    def output(self) -> Column:
        return self.cdf.view.columns[0]

    def check(self, order: Order) -> None:
        if order[0]:
            raise ValueError("derivative is not offered for quantiles; it is 1 / density")

    def values(self, points: Array, order: Order) -> Array:
        y = np.hstack([table.quantile(points[:, 0]) for table in self.cdf.tables()])
        return self.cdf.distribution.field.frame.restore(y.reshape(-1, 1)).reshape(y.shape)

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array]:
        p, frame = points[:, 0], self.cdf.distribution.field.frame
        if ((p < 0) | (p > 1)).any():
            raise ValueError(f"p must lie from 0 to 1, not {p[(p < 0) | (p > 1)][0]}")
        return (p == 0) | (p == 1), np.where(p == 0, frame.low[0], frame.high[0])
