"""Cutting a box into cells on which every draw of a function is nearly a polynomial.

Only the function's values and its view's detail are used, so it may have steps and kinks.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from hscale import defaults
from hscale.checks import Array, Order
from hscale.data.columns import point_text
from hscale.functions.sources import Source
from hscale.tensors import mesh

_BLOCK = 2**21  # values that are held at a time
_HALVINGS = 44  # after which a step is placed as well as floats can place it


@cache
def chebyshev_rule(count: int) -> tuple[Array, Array]:
    """Nodes on [−1, 1] with both ends, and the matrix from values there to coefficients."""
    nodes = chebyshev.chebpts2(count)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, count - 1))


def spread(low: Array, high: Array, nodes: Array) -> Array:
    """Nodes in each panel, kept just inside so that a step at its edge belongs to neither side."""
    low, high = low[..., None], high[..., None]
    gap = np.maximum(1e-11 * (high - low), np.spacing(np.maximum(np.abs(low), np.abs(high))))
    return np.clip(low + (high - low) * (nodes + 1) / 2, low + gap, high - gap)


@dataclass(frozen=True, eq=False)
class Draws:
    """One derivative of a source, with a `label` for messages."""

    source: Source
    order: Order
    label: str

    @property
    def d(self) -> int:
        """The dimension."""
        return len(self.order)

    def blocks(self, points: Array) -> Iterator[Array]:
        """The values at a few of the points at a time, as (points, draws) in the source's order."""
        source = self.source
        step = max(1, min(source.batch // (1 + sum(self.order)), _BLOCK // len(source.order)))
        for some in np.split(points, range(step, len(points), step)):
            outside, known = source.beyond(some, self.order)
            values = np.empty((len(some), len(source.order)))
            values[outside] = np.broadcast_to(known, len(some))[outside, None]
            if not outside.all():
                values[~outside] = source.values(some[~outside], self.order)
            if not (finite := np.isfinite(values).all(axis=1)).all():
                where = point_text(some[finite.argmin()], source.view.columns)
                raise ValueError(
                    f"the {self.label} has no finite value at {where}; give limits a and b between "
                    "which it is defined"
                )
            yield values

    def at(self, points: Array) -> Array:
        """All the `blocks`."""
        return np.concatenate(list(self.blocks(points)))


@dataclass(frozen=True, eq=False)
class Axis:
    """One axis of a box, seen along a few lines through it."""

    draws: Draws
    index: int
    lines: Array  # a point on each

    @classmethod
    def all_of(cls, draws: Draws, low: Array, high: Array) -> list["Axis"]:
        """With lines through the part of the box that is in the view, if any is."""
        window = draws.source.view.window
        first, last = np.clip(window.low, low, high), np.clip(window.high, low, high)
        count = defaults.CALCULUS_LINES[draws.d - 1]
        shares = (0.5 + np.outer(np.arange(count), np.sqrt([2, 3, 5])[: draws.d])) % 1
        few = replace(draws, source=draws.source.thinned(defaults.CALCULUS_DRAWS))
        return [cls(few, index, first + shares * (last - first)) for index in range(draws.d)]

    @property
    def count(self) -> int:
        """Nodes in a panel."""
        return defaults.CALCULUS_NODES[self.draws.d - 1]

    def points(self, x: Array) -> Array:
        """At these coordinates on every line."""
        points = np.tile(self.lines, (x.size, 1))
        points[:, self.index] = np.repeat(x.ravel(), len(self.lines))
        return points

    def measure(self, low: Array, high: Array) -> Array:
        """For each panel: the polynomial's error, and the values' range, size and mean."""
        nodes, to_coefficients = chebyshev_rule(self.count)
        x, found = spread(low, high, nodes), []
        step = max(1, _BLOCK // (self.count * len(self.lines) * len(self.draws.source.order)))
        for some in np.split(x, range(step, len(x), step)):
            values = self.draws.at(self.points(some)).reshape(*some.shape, -1)
            errors = np.abs(to_coefficients[-2:] @ values).max(axis=(1, 2))
            ranges, sizes = np.ptp(values, axis=1).max(axis=1), np.abs(values).max(axis=(1, 2))
            found.append([errors, ranges, sizes, values.mean(axis=(1, 2))])
        return np.hstack(found)

    def seeds(self, low: float, high: float) -> Array:
        """Edges that cross the view evenly, double away from it, and mark the domain's ends."""
        view, d = self.draws.source.view, self.draws.d
        first, last = view.window.low[self.index], view.window.high[self.index]
        steps = (last - first) * 2.0 ** np.arange(-1, 100)
        even = np.linspace(first, last, defaults.CALCULUS_PANELS[d - 1] + 1)
        edges = np.r_[first - steps, even, last + steps, [] if view.detail is None else view.detail]
        ends = [end for end in (low, high) if math.isfinite(end)]
        edges = np.unique(np.r_[edges[(low < edges) & (edges < high)], ends])
        outside = self._outside(edges)
        left, right = (edges[np.flatnonzero(np.diff(outside)) + side] for side in (0, 1))
        for _ in range(60 * bool(len(left))):
            same = self._outside(middle := left / 2 + right / 2) == self._outside(left)
            left, right = np.where(same, middle, left), np.where(same, right, middle)
        return np.unique(np.r_[edges, left])

    def _outside(self, x: Array) -> Array:
        outside = self.draws.source.beyond(self.points(x), self.draws.order)[0]
        return np.asarray(outside.reshape(len(x), -1).all(axis=1))

    def refined(self, edges: Array) -> Array:
        """Halve panels until the polynomials fit, the worst first if there is no room for all."""
        tolerance = defaults.CALCULUS_TOLERANCE[self.draws.d - 1]
        most = defaults.CALCULUS_MOST_PANELS[self.draws.d - 1] + len(edges)
        low, high = edges[:-1], edges[1:]
        found = self.measure(low, high)
        for _ in range(_HALVINGS):
            (errors, ranges, sizes, means), widths = found, high - low
            centred = np.abs(means - np.average(means, weights=widths))
            typical = np.average(ranges + centred, weights=widths)
            rough = errors > tolerance * (ranges + typical) + 1e-13 * sizes
            rough &= widths > 64 * np.spacing(np.maximum(np.abs(low), np.abs(high)))
            worst = np.argsort(-errors * widths * rough)
            # Half of the room is kept back, for panels that need halving again and again.
            halved = worst[: min(np.count_nonzero(rough), (most - len(low) + 1) // 2)]
            if not len(halved):
                break
            middle = low[halved] / 2 + high[halved] / 2
            starts, stops = np.r_[low[halved], middle], np.r_[middle, high[halved]]
            found = np.hstack([np.delete(found, halved, 1), self.measure(starts, stops)])
            low, high = np.r_[np.delete(low, halved), starts], np.r_[np.delete(high, halved), stops]
        return np.r_[np.sort(low), edges[-1]]


def resolve(draws: Draws, low: Array, high: Array) -> list[Array]:
    """The edges of panels on each axis of a finite box."""
    axes = Axis.all_of(draws, low, high)
    return [axis.refined(axis.seeds(a, b)) for axis, a, b in zip(axes, low, high, strict=True)]


def cells_between(edges: Sequence[Array]) -> tuple[Array, Array]:
    """The two corners of each cell of a grid, as (cells, d)."""
    return mesh([edge[:-1] for edge in edges]), mesh([edge[1:] for edge in edges])


def cell_values(
    draws: Draws, low: Array, high: Array, nodes: Array
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """For a few cells at a time: their two corners, their points and the values at those.

    The shapes are (cells, d) twice, (cells, nodes**d, d) and (cells, nodes**d, draws).
    """
    d = draws.d
    within = np.indices([len(nodes)] * d).reshape(d, -1)
    step = max(1, _BLOCK // (within.shape[1] * len(draws.source.order)))
    for some in (slice(i, i + step) for i in range(0, len(low), step)):
        points = spread(low[some], high[some], nodes)[:, np.arange(d), within.T]
        values = draws.at(points.reshape(-1, d)).reshape(*points.shape[:2], -1)
        yield low[some], high[some], points, values
