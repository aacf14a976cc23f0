"""Where a density's data lie on one axis, and quadrature rules that follow a carrier there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.domains.axes import Axis
from hscale.domains.panels import ORDER, panel_rule
from hscale.domains.recording import Recording
from hscale.domains.survey import EXTREMES, quantiles
from hscale.scales.basis import NodalBasis
from hscale.scales.rules import gauss_panels, gregory_weights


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
    """One standardised axis: its bounds, its recording, and sorted values that outline its data."""

    low: float
    high: float
    periodic: bool
    recording: Recording
    values: Array = field(repr=False)
    masses: Array = field(repr=False)
    n: float

    @cached_property
    def bulk(self) -> tuple[float, float]:
        """The range of the data, without far outliers."""
        return (0, 1) if self.periodic else bulk_range(self.values, self.masses, self.n)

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
                poles[bound] = bound + side * max(gap, self.recording.resolution / 4, 1e-10)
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
            parts.append(_geometric(end, farthest, (last - first) / panels, 2))
        for bound, pole in self.poles.items():
            inner = bound + np.sign(bound - pole) * (last - first) / panels
            parts.append(_geometric(bound, inner, abs(bound - pole), 3))
        edges = np.unique(np.clip(np.concatenate(parts), self.low, self.high))
        return edges[np.append(np.diff(edges) > 1e-13 * np.abs(edges[1:]), True)]

    def cell_averages(self, log_density: Callable[[Array], Array], y: Array) -> Array:
        """log(a density's mean over each y's recording cell / its value at y), or 0 at a bound."""
        points, weights = self.recording.within_cells(y, self.low, self.high, self.periodic)
        values = log_density(np.c_[y, points].ravel()).reshape(len(y), -1)
        return np.log(np.exp(np.clip(values[:, 1:] - values[:, :1], -8, 8)) @ weights)

    def rule(self, edges: Array, order: int = ORDER) -> tuple[Array, Array]:
        """Nodes and weights between the edges, on which the likelihood is summed."""
        spacing, shares = self.recording.spacing, {}
        for end, side in ((0, 1), (-1, -1)):
            if (share := self._cell_on(edges[end], side)) < 1:
                shares[end] = share
                edges = np.sort(np.append(edges, edges[end] + side * spacing / 2))
        nodes, weights = panel_rule(edges, self.recording, order)
        for end, share in shares.items():
            weights[end] *= share
        return nodes, weights

    def _cell_on(self, bound: float, side: int) -> float:
        """The share of a recording cell that a value on this bound stands for.

        It is a half if values were rounded to the nearest, and whole if they are counts or were
        rounded inwards. The data next to the bound tell which.
        """
        spacing = self.recording.spacing
        if not spacing or bound not in (self.low, self.high):
            return 1
        if abs(((bound - self.recording.origin) / spacing + 0.5) % 1 - 0.5) > 1e-3:
            return 1
        steps = np.round(side * (self.values - bound) / spacing)
        on, first, second = (self.n * self.masses[steps == k].sum() + 0.5 for k in range(3))
        return 0.5 if self.periodic or on < 0.71 * first * (first / second) ** 0.5 else 1


def _graded(inner: Array, first: float, last: float, coarse: float) -> Array:
    """Edges that widen gradually, up to `coarse`, from wherever narrow panels meet a wide one."""
    edges, parts = np.r_[first - coarse, inner, last + coarse], [np.empty(0)]
    for side in (1, -1):
        x = edges[::side]
        behind, ahead = np.abs(x[2:-1] - x[:-3]) / 2, np.abs(x[3:] - x[2:-1])
        for i in np.flatnonzero((ahead > 8 * behind) & (coarse > 8 * behind)):
            parts.append(
                _geometric(x[i + 2], x[i + 2] + side * min(ahead[i], coarse), behind[i], 2)[:-1]
            )
    return np.concatenate(parts)


def _geometric(start: float, stop: float, step: float, ratio: float) -> Array:
    """Points from `start` to `stop` whose distances from `start` grow from `step` by `ratio`."""
    count = np.ceil(np.log(max(abs(stop - start) / step, 1)) / np.log(ratio))
    return np.r_[start, start + np.sign(stop - start) * step * ratio ** np.arange(count), stop]


@dataclass(frozen=True, eq=False)
class Layout:
    """How an axis is integrated: by panels over its box, and by a few nodes for each tail."""

    grid: Array  # points across the box
    effort: Array  # the panels that the carrier needs, up to each of them
    tails: tuple[Array, Array]  # edges from the box outwards, until the mass is negligible

    @classmethod
    def of(cls, axis: Axis, support: Support) -> "Layout":
        """The layout for an axis' warp and carrier, whatever the size of its basis."""
        box, tails = [support.low, support.high], [np.empty(0), np.empty(0)]
        for side, edge, softness in axis.warp.clamps:
            end = (side + 1) // 2
            if side * edge < side * box[end]:
                far = side * min(side * box[end], side * edge + 1e24 * softness)
                box[end], tails[end] = edge, _tail_edges(axis, edge, far, softness)
        low, high = box
        grid = np.unique(np.clip(np.r_[support.edges(32), np.linspace(low, high, 65)], low, high))
        effort = np.zeros(len(grid))
        if axis.carrier is not None:
            offset = axis.offset(grid)
            masses = np.exp(np.maximum(offset[1:], offset[:-1]) - offset.max()) * np.diff(grid)
            # Changes in the carrier matter wherever it expects even a tiny part of a point.
            counts = support.n * masses / masses.sum()
            relevance = np.clip(1 + np.log(30 * counts + 1e-300) / 7, 0, 1)
            changes = np.minimum(np.abs(np.diff(offset)), 30) / 6
            for pole in getattr(axis.carrier.family, "poles", ()):
                changes += np.abs(np.diff(np.log(np.abs(grid - pole)))) / 3
            effort[1:] = np.cumsum(relevance * changes)
        return cls(grid, effort, (tails[0], tails[1]))

    def box_edges(self, axis: Axis, fineness: float) -> Array:
        """Edges of panels that have about 2 · `fineness` nodes for each basis function."""
        series = np.diff(axis.position(self.grid)) * max(axis.basis.size, 12) * 2 / ORDER
        effort = np.r_[0, np.cumsum(np.hypot(series, np.diff(self.effort)))]
        count = int(np.ceil(effort[-1] * fineness))
        edges = np.interp(np.linspace(0, effort[-1], count + 1), effort, self.grid)
        edges[[0, -1]] = self.grid[[0, -1]]
        return edges

    def edges(self, axis: Axis, fineness: float, brief: bool) -> Array:
        """Edges over the whole support. If `brief`, a tail has few panels and stops sooner."""
        tails = [_tail_landmarks(axis, t) if brief and len(t) > 1 else t for t in self.tails]
        return np.unique(np.r_[self.box_edges(axis, fineness), *tails])

    def _even_rule(self, axis: Axis, count: int) -> tuple[Array, Array]:
        """Midpoints in the warp's coordinate, which need a third fewer nodes than Gauss panels."""
        t = axis.warp.bend(self.grid)
        targets = t[0] + (t[-1] - t[0]) * (np.arange(count) + 0.5) / count
        nodes = np.interp(targets, t, self.grid)
        for _ in range(4):
            nodes -= (axis.warp.bend(nodes) - targets) / axis.warp.slope(nodes)
        weights = gregory_weights(count, midpoints=True) if axis.carrier else np.ones(count)
        return nodes, weights * (t[-1] - t[0]) / count / axis.warp.slope(nodes)

    def nodal(
        self,
        axis: Axis,
        fineness: float,
        even: bool,
        support: Support | None = None,
        averaging: Callable[[Array], Array] | None = None,
    ) -> NodalBasis:
        """The axis on a rule: for the likelihood of the `support`'s data, or else the integral.

        `averaging` turns the log density at a recording cell's centre into that of its mean.
        """
        edges = self.box_edges(axis, fineness)
        nodes, weights = support.rule(edges) if support else gauss_panels(edges, ORDER)
        if even:
            count = int(fineness * max(2 * axis.basis.size, 24))
            midpoints = self._even_rule(axis, count)
            recording = support.recording if support else Recording()
            if recording.edges is None and 2 * recording.spacing < midpoints[1].min():
                nodes, weights = midpoints
        parts = [(nodes, np.log(weights) + (averaging(nodes) if averaging else 0))]
        for end, tail in enumerate(self.tails):
            if len(tail) > 1:
                if support and (spacing := support.recording.spacing):
                    # The box's last cell reaches half a spacing beyond its last value.
                    steps = (tail[0] - support.recording.origin) / spacing
                    last = np.floor(steps + 1e-6) + 0.5 if end else np.ceil(steps - 1e-6) - 0.5
                    tail = tail + (last - steps) * spacing
                parts.insert(2 * end, _collapse(axis, tail, int(np.ceil(3 * fineness))))
        nodes, log_weights = map(np.concatenate, zip(*parts, strict=True))
        (design,), (offset,) = axis.expand(nodes)
        return NodalBasis.tabulated(design, axis.position(nodes), log_weights + offset)


def _tail_edges(axis: Axis, edge: float, far: float, softness: float) -> Array:
    """Edges outwards from the box, up to where the carrier's mass has fallen by e^−45."""
    edges = _geometric(edge, far, softness / 4, 1.6)
    log_masses = axis.offset(edges[:-1]) + np.log(np.abs(np.diff(edges)))
    return edges[: np.flatnonzero(log_masses > log_masses.max() - 45)[-1] + 2]


def _tail_landmarks(axis: Axis, edges: Array) -> Array:
    """The edges beyond which 10% and 0.001% of a tail's mass lie, at most 30 times apart."""
    log_masses = axis.offset(edges[:-1]) + np.log(np.abs(np.diff(edges)))
    beyond = np.logaddexp.accumulate(log_masses[::-1])[::-1]
    middle, last = (np.count_nonzero(beyond > beyond[0] - drop) for drop in (2.3, 11.5))
    return edges[np.unique(np.r_[middle, last, np.arange(14, last, 7)])]


def _collapse(axis: Axis, edges: Array, count: int) -> tuple[Array, Array]:
    """A few nodes and log weights that hold the carrier's mass between outward edges.

    Out there θ differs little from the carrier, and the mass is about one point's.
    """
    nodes, weights = gauss_panels(edges, 4)
    offset = axis.offset(nodes)
    log_masses = offset + np.log(np.abs(weights))
    masses = np.cumsum(np.exp(log_masses - log_masses.max()))
    # Each node takes the mass of one slice, and sits at its middle. Outer slices are thinner.
    levels = 1 - np.linspace(1, 0, count + 1) ** 2
    chosen = np.searchsorted(masses, masses[-1] * (levels[1:] + levels[:-1]) / 2)
    log_weights = np.log(np.diff(levels) * masses[-1]) + log_masses.max() - offset[chosen]
    order = np.argsort(nodes[chosen])
    return nodes[chosen][order], log_weights[order]
