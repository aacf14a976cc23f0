"""Where a density's data lie on one axis, and panels that resolve them."""

import itertools
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.data.grids import Grid, fills_its_cell
from hscale.data.overview import EXTREMES, quantiles
from hscale.geometry.breaks import Step, Wall
from hscale.geometry.edges import geometric
from hscale.quadrature.panels import ORDER, panel_rule


def bulk_range(values: Array, masses: Array, n: float) -> tuple[float, float]:
    """The range of sorted distinct values, without the few that a wide gap parts from the rest."""
    allowed = max(0.02, 1.01 / n) if n >= 20 else 0
    spare = [
        min(int(np.searchsorted(np.cumsum(m), allowed * masses.sum())), EXTREMES - 1)
        for m in (masses, masses[::-1])
    ]
    first, last = spare[0], len(values) - 1 - spare[1]
    if last - first < 8:
        return values[0], values[-1]
    while True:
        width = values[last] - values[first]
        if first > 0 and values[first] - values[first - 1] < width:
            first -= 1
        elif last < len(values) - 1 and values[last + 1] - values[last] < width:
            last += 1
        else:
            return values[first], values[last]


@dataclass(frozen=True, eq=False)
class Support:
    """One standardised axis: its bounds, its grid, and sorted values that outline its data."""

    low: float
    high: float
    periodic: bool
    grid: Grid
    values: Array = field(repr=False)
    masses: Array = field(repr=False)
    n: float
    _: KW_ONLY
    bulk: tuple[float, float] = (0, 1)  # the range of the data, without far outliers
    known: float = 0  # how many independent values the outline itself is worth
    walls: tuple[Wall, ...] = ()  # where it may end or jump
    steps: tuple[Step, ...] = ()

    @cached_property
    def median(self) -> float:
        """Of the outline."""
        return float(quantiles(self.values, self.masses, [0.5])[0])

    @cached_property
    def spread(self) -> float:
        """The interquartile range."""
        return float(np.ptp(quantiles(self.values, self.masses, [0.25, 0.75])))

    @cached_property
    def poles(self) -> dict[float, float]:
        """For each bound near the data, a point just beyond it where a power law has its pole."""
        poles = {}
        for side, bound, end in zip((-1, 1), (self.low, self.high), self.bulk, strict=True):
            if abs(bound - end) < self.bulk[1] - self.bulk[0] and not self.periodic:
                distances = np.abs(self.values - bound)
                nearest = distances[distances > 1e-12].min()
                gap = nearest / (100 if distances.min() > 1e-12 else 4)
                poles[bound] = bound + side * max(gap, self.grid.resolution / 4, 1e-10)
        return poles

    def edges(self, panels: int) -> Array:
        """Edges of about 2 · `panels` panels that resolve the data's peaks, tails and bounds."""
        first, last = self.bulk
        # Capping the masses keeps one much-repeated value from drawing the edges to itself.
        capped = np.minimum(self.masses, 1 / panels)
        inner = np.unique(quantiles(self.values, capped, np.arange(1, panels) / panels))
        parts = [
            inner,
            _graded(inner, first, last, (last - first) / panels),
            np.linspace(first, last, panels + 1),
            self.values[[0, -1]],
        ]
        for end, farthest in ((first, self.values[0]), (last, self.values[-1])):
            parts.append(geometric(end, farthest, (last - first) / panels, 2))
        for bound, pole in self.poles.items():
            inner = bound + np.sign(bound - pole) * (last - first) / panels
            parts.append(geometric(bound, inner, abs(bound - pole), 3))
        for (*_, place, softness), side in itertools.product(self.walls + self.steps, (-1, 1)):
            parts.append(geometric(place, place + side * (last - first) / panels, softness, 2))
        edges = np.unique(np.clip(np.concatenate(parts), self.low, self.high))
        return edges[np.append(np.diff(edges) > 1e-13 * np.abs(edges[1:]), True)]

    @cached_property
    def coarse_edges(self) -> Array:
        """A few `edges`, from which every candidate's rule is laid out."""
        return self.edges(32)

    def rule(self, edges: Array, order: int = ORDER) -> tuple[Array, Array]:
        """Nodes and weights between the edges, on which the likelihood is summed."""
        spacing, shares = self.grid.spacing, {}
        for end, side in ((0, 1), (-1, -1)):
            if (share := self._cell_on(edges[end], side)) < 1:
                shares[end] = share
                edges = np.sort(np.append(edges, edges[end] + side * spacing / 2))
        nodes, weights = panel_rule(edges, self.grid, order)
        for end, share in shares.items():
            weights[end] *= share
        return nodes, weights

    def _cell_on(self, bound: float, side: int) -> float:
        """The share of a recording cell that a value on this bound stands for.

        It is a half if values were rounded to the nearest, and whole if they are counts or were
        rounded inwards. The data next to the bound tell which.
        """
        spacing = self.grid.spacing
        if not spacing or bound not in (self.low, self.high):
            return 1
        if abs(((bound - self.grid.origin) / spacing + 0.5) % 1 - 0.5) > 1e-3:
            return 1
        steps = np.round(side * (self.values - bound) / spacing)
        counts = (self.n * self.masses[steps == k].sum() for k in range(3))
        return 1 if not self.periodic and fills_its_cell(*counts) else 0.5


def _graded(inner: Array, first: float, last: float, coarse: float) -> Array:
    """Edges that widen gradually, up to `coarse`, from wherever narrow panels meet a wide one."""
    edges, parts = np.concatenate([[first - coarse], inner, [last + coarse]]), [np.empty(0)]
    for side in (1, -1):
        x = edges[::side]
        behind, ahead = np.abs(x[2:-1] - x[:-3]) / 2, np.abs(x[3:] - x[2:-1])
        for i in np.flatnonzero((ahead > 8 * behind) & (coarse > 8 * behind)):
            parts.append(
                geometric(x[i + 2], x[i + 2] + side * min(ahead[i], coarse), behind[i], 2)[:-1]
            )
    return np.concatenate(parts)
