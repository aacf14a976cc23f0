"""The modes of a density, with their uncertainty."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.columns import natural_points
from hscale.functions.bands import pointwise
from hscale.functions.distribution import Distribution
from hscale.geometry.edges import subdivide
from hscale.tensors import mesh

_DRAWS = (1000, 400, 200)
_MOST_PEAKS = 200


@dataclass(frozen=True, eq=False)
class Mode:
    """A local maximum of the posterior mean density.

    Attributes
    ----------
    location : float or ndarray
    lower, upper : float or ndarray
        A credible interval for each coordinate of the highest point near it.
    height : float
        The posterior mean density there.
    probability : float
        The posterior probability that the density is higher there than at the pass that leads to
        a higher mode. It is 1 for the highest mode.
    """

    location: Any
    lower: Any
    upper: Any
    height: float
    probability: float

    def __float__(self) -> float:
        return float(self.location)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.location, dtype)


def _neighbours(shape: tuple[int, ...], periodic: Array) -> list[Array]:
    """For each step to an adjacent node, the flat index that it leads to from every node."""
    index = np.pad(np.arange(np.prod(shape)).reshape(shape), 1, "edge")
    for axis in np.flatnonzero(periodic):
        ends = np.moveaxis(index, axis, 0)
        ends[0], ends[-1] = ends[-2], ends[1]
    return [
        index[tuple(slice(s, s + size) for s, size in zip(step, shape, strict=True))].ravel()
        for step in itertools.product(range(3), repeat=len(shape))
    ]


def _basins(heights: Array, neighbours: list[Array]) -> tuple[Array, dict[int, tuple[int, int]]]:
    """The peak that each node climbs to, and for each lower peak its pass and the peak beyond."""
    rank = np.argsort(np.argsort(heights, kind="stable"))
    peak = np.arange(len(heights))
    for other in neighbours:
        peak = np.where(rank[other] > rank[peak], other, peak)
    while not np.array_equal(further := peak[peak], peak):
        peak = further
    borders = [np.flatnonzero((peak != peak[other]) & (rank < rank[other])) for other in neighbours]
    node = np.concatenate(borders)
    across = np.concatenate([peak[o[b]] for o, b in zip(neighbours, borders, strict=True)])
    order = np.argsort(-rank[node])
    order = order[np.sort(np.unique(peak[node][order] * len(peak) + across[order], True)[1])]
    passes: dict[int, tuple[int, int]] = {}
    for at, first, second in zip(node[order], peak[node[order]], across[order], strict=True):
        pair = []
        for top in (first, second):
            while top in passes:
                top = passes[top][1]
            pair.append(top)
        if pair[0] != pair[1]:
            lower, higher = sorted(pair, key=rank.__getitem__)
            passes[lower] = at, higher
    return peak, passes


def _summits(log_heights: Array, inside: Array, nodes: list[Array]) -> Array:
    """Each column's highest y among the nodes `inside`, refined by a parabola on each axis."""
    shape, columns = [len(axis) for axis in nodes], np.arange(log_heights.shape[1])
    top = inside[np.argmax(log_heights[inside], axis=0)]
    y = []
    for axis, (x, index) in enumerate(zip(nodes, np.unravel_index(top, shape), strict=True)):
        stride, i = int(np.prod(shape[axis + 1 :])), np.clip(index, 1, len(x) - 2)
        left, middle, right = (
            log_heights[top + (i + s - index) * stride, columns] for s in (-1, 0, 1)
        )
        rise, fall = (middle - left) / (x[i] - x[i - 1]), (right - middle) / (x[i + 1] - x[i])
        share = np.divide(rise, rise - fall, out=np.zeros_like(rise), where=rise > fall)
        vertex = (x[i - 1] + x[i] + share * (x[i + 1] - x[i - 1])) / 2
        y.append(np.where((rise > 0) & (fall < 0) & (i == index), vertex, x[index]))
    return np.column_stack(y)


def find_modes(distribution: Distribution, level: float, least: float, linear: bool) -> list[Mode]:
    """The modes whose probability is at least `least`, highest first."""
    frame = distribution.field.frame
    field = distribution.field.thinned(_DRAWS[frame.d - 1])
    nodes = []
    for axis, panels in enumerate(zip(*distribution.panels, strict=True)):
        edges = np.unique(np.concatenate(panels))
        nodes.append(
            subdivide(edges, (12, 12, 6)[frame.d - 1])[: -1 if frame.periodic[axis] else None]
        )
    shape = tuple(len(axis) for axis in nodes)
    mean = field.mean_on_grid(nodes).ravel()
    if distribution.polygon:
        mean *= distribution.polygon.in_polygon(frame.restore(mesh(nodes)))
    peak, passes = _basins(np.maximum(mean, 1e-12 * mean.max()), _neighbours(shape, frame.periodic))
    # Bumps this low hold no more than a stray point or two.
    tops = [top for top in np.unique(peak) if mean[top] > 1e-3 * mean.max()]
    tops = sorted(tops, key=lambda top: -mean[top])[:_MOST_PEAKS]

    def at(indices: list[int]) -> Array:
        y = [x[i] for x, i in zip(nodes, np.unravel_index(indices, shape), strict=True)]
        return field.along(np.column_stack(y), frame.matrix, (0,) * frame.d, exponential=False)

    lows = [passes.get(top, (top,))[0] for top in tops]
    probabilities = np.append(1, (at(tops) > at(lows)).mean(axis=1)[1:])
    kept = {top: p for top, p in zip(tops, probabilities, strict=True) if p >= least}
    owner = np.arange(len(mean))
    for top in sorted(passes, key=lambda top: -mean[top]):  # a doubtful peak joins a higher one
        owner[top] = top if top in kept else owner[passes[top][1]]
    insides = [np.flatnonzero(owner[peak] == top) for top in kept]
    summits = np.concatenate(
        [[_summits(t.T, inside, nodes) for inside in insides] for t in field.on_grid(nodes)],
        axis=1,
    )
    modes = []
    for probability, inside, draws in zip(kept.values(), insides, summits, strict=True):
        centre = _summits(np.log(mean + 1e-300)[:, None], inside, nodes)
        location, x = frame.restore(centre), frame.restore(draws)
        for axis in np.flatnonzero(frame.periodic).tolist():  # an interval may straddle the seam
            period = frame.high[axis] - frame.low[axis]
            x[:, axis] -= period * np.round((x[:, axis] - location[0, axis]) / period)
        ends = pointwise(x.T, level, linear=linear).T
        height = field.values(location, (0,) * frame.d, exponential=True).mean()
        points = natural_points(np.vstack([location, ends]), frame.columns)
        listed = points.tolist() if points.ndim == 1 and points.dtype.kind in "fiu" else points
        modes.append(Mode(listed[0], listed[1], listed[2], float(height), float(probability)))
    return modes
