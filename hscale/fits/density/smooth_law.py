"""What the recorded law needs of a density's draws: their law on each axis, and in cells."""

import math

import numpy as np
from scipy import sparse

from hscale.checks import Array
from hscale.functions.cumulative import Cdf
from hscale.functions.derivatives import exp_in_place
from hscale.functions.distribution import Distribution
from hscale.functions.sources import View
from hscale.geometry.edges import subdivide
from hscale.tensors import mesh

_NODES = (0, 2**14, 2**16)  # of the grid on which a joint density is summed
_POINTS = 8


class Line:
    """Draws in one dimension."""

    def __init__(self, distribution: Distribution, view: View) -> None:
        self._cdf, self._frame = Cdf(distribution, view), distribution.field.frame

    def cdf(self, axis: int, x: Array) -> Array:
        """Of shape (points, draws), in the user's order of draws."""
        return self._cdf.values(x[:, None], (0,))[:, self._cdf.order]

    def outline(self, axis: int) -> tuple[Array, Array]:
        """Points that resolve the law and its tails, and about the mean cdf there."""
        first, *others = self._cdf.tables()
        y = np.unique(np.concatenate([first.edges[::2], *(t.edges[[0, -1]] for t in others)]))
        return self._frame.restore(y[:, None])[:, 0], np.interp(
            y, first.edges, first.cumulative.mean(1)
        )


class Space:
    """Draws in two or three dimensions, as masses in the small cells of a grid in y."""

    def __init__(self, distribution: Distribution) -> None:
        self._field, frame, (panels,) = (
            distribution.field,
            distribution.field.frame,
            distribution.panels,
        )
        count = math.prod(len(edges) - 1 for edges in panels)
        parts = max(2, round((_NODES[frame.d - 1] / count) ** (1 / frame.d)))
        edges = [subdivide(edges, parts) for edges in panels]
        self._nodes, self._volumes = distribution.rule(edges, 1)
        y, sides = mesh(self._nodes), mesh([np.diff(e) for e in edges])
        # A Latin square of points in each small cell, which may straddle the edges of bins.
        square = (np.arange(_POINTS)[:, None] * [1, 3, 5][: frame.d] % _POINTS + 0.5) / _POINTS
        spread = y + (square[:, None] - 0.5) * sides
        self.points = frame.restore(spread.reshape(-1, frame.d)).T
        masses = self._field.thinned(32).mean_on_grid(self._nodes).ravel() * self._volumes
        self._masses = masses / masses.sum()
        directions = np.linalg.inv(frame.matrix / frame.matrix.diagonal())
        widths = np.sqrt(sides**2 @ directions.T**2)
        self._ramps = list(
            map(self._ramp, frame.restore(y).T, (widths / frame.matrix.diagonal()).T)
        )

    def _ramp(self, x: Array, widths: Array) -> tuple[Array, Array]:
        """The cdf of one coordinate, with each cell's mass spread evenly over its width."""
        corners = np.append(x - widths / 2, x + widths / 2)
        order = np.argsort(corners)
        changes = np.append(self._masses / widths, -self._masses / widths)[order]
        rises = np.maximum(changes.cumsum()[:-1], 0) * np.diff(corners[order])
        return corners[order], np.append(0, rises.cumsum()) / rises.sum()

    def cdf(self, axis: int, x: Array) -> Array:
        """The posterior mean, as a single column."""
        return np.interp(x, *self._ramps[axis])[:, None]

    def outline(self, axis: int) -> tuple[Array, Array]:
        """See `Line.outline`."""
        tail = 0.1 / 3.0 ** np.arange(14)
        levels = np.unique(np.r_[tail, np.arange(1, 10) / 10, 1 - tail])
        return np.interp(levels, *self._ramps[axis][::-1]), levels

    def in_cells(self, cell: Array, count: int, draws: int) -> Array:
        """Some draws' masses in `count` cells, given that of each of the `points`."""
        small = np.arange(len(cell)) % len(self._volumes)
        totals = sparse.csr_array(
            (self._volumes[small], (cell, small)), (count, len(self._volumes))
        )
        field = self._field.thinned(draws)
        masses = np.hstack([totals @ exp_in_place(t).T for t in field.on_grid(self._nodes)])
        return (masses / masses.sum(axis=0))[:, field.order]
