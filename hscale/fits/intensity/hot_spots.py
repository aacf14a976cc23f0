"""Finding the few sharp peaks of a pattern, by a scan over squares of all sizes."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.data import IntensityData
from hscale.terms.spots import Spots


def _blocks(cells: Array) -> tuple[Array, Array]:
    """Sums over the two cells on each axis that meet at each corner, and over the six."""
    inner = outer = np.pad(cells, 3)
    for axis in range(cells.ndim):
        inner, outer = np.moveaxis(inner, axis, 0), np.moveaxis(outer, axis, 0)
        pairs = outer[:-1] + outer[1:]
        inner = np.moveaxis(inner[2:-3] + inner[3:-2], 0, axis)
        outer = np.moveaxis(pairs[:-4] + pairs[2:-2] + pairs[4:], 0, axis)
    return inner, outer


def _halved(cells: Array) -> Array:
    for axis, size in enumerate(cells.shape):
        cells = np.add.reduceat(cells, np.arange(0, size, 2), axis)
    return cells


class _Scan:
    """Points in the unit of the map, and the exposure in small squares."""

    def __init__(self, data: IntensityData, sides: Array) -> None:
        d, sample = data.frame.d, data.sample
        self.points = np.column_stack(sample.nodes) * sides
        # Repeats of an exact location are no peak. In cells, the tempering allows for them.
        exact = not any(grid.discrete for grid in data.grids)
        self.masses = np.ones(len(self.points)) if exact else data.tempering * sample.masses
        self.step = sides.prod() ** (1 / d) / defaults.SCAN_CELLS[d - 1]
        shape = np.ceil(sides / self.step - 1e-9).astype(int)
        edges = [np.arange(n + 1) * self.step / side for n, side in zip(shape, sides, strict=True)]
        self.exposure = data.region.weights(data.frame.restore_axes(edges))
        index = np.minimum(self.points / self.step, shape - 1).astype(int)
        self.places = np.ravel_multi_index(tuple(index.T), shape)
        self.least = max(
            defaults.SPOT_CELLS
            * max(g.resolution * s for g, s in zip(data.grids, sides, strict=True)),
            defaults.NARROWEST_SPOT,
        )

    def strongest(self) -> tuple[float, Array, float]:
        """The nats by which a square stands out beyond chance, its middle and its cells' size."""
        counts = np.bincount(self.places, self.masses, self.exposure.size)
        counts, exposure, step = counts.reshape(self.exposure.shape), self.exposure, self.step
        best = 0.0, np.empty(0), 0.0
        while step < 2 * defaults.WIDEST_SPOT[counts.ndim - 1]:
            inner, outer = _blocks(counts)
            (some,) = np.nonzero(inner.ravel() >= defaults.SPOT_POINTS)
            if len(some):
                own, around = (sums.ravel()[some] for sums in _blocks(exposure))
                k, n = inner.ravel()[some], outer.ravel()[some]
                chance = np.clip(own / (around + 1e-300), 1e-9, 1 - 1e-9)
                rest = np.maximum(n - k, 0)
                nats = xlogy(k, k / (n * chance)) + xlogy(rest, rest / (n * (1 - chance)))
                nats *= k * (1 - chance) > defaults.SPOT_CONTRAST * rest * chance
                if (surprise := nats.max() - math.log(counts.size)) > best[0]:
                    corner = np.unravel_index(some[nats.argmax()], inner.shape)
                    best = surprise, step * np.array(corner), step
            counts, exposure, step = _halved(counts), _halved(exposure), 2 * step
        return best

    def take(self, centre: Array, width: float) -> tuple[Array, float, float]:
        """Fit a Gaussian on a level background nearby, by EM, and take its points away.

        Returns its centre, its width, and its height over that background.
        """
        d, reach = len(centre), 5 * width
        near = np.flatnonzero((np.abs(self.points - centre) < reach).all(axis=1))
        ends = np.maximum(np.round((np.add.outer([-reach, reach], centre)) / self.step), 0).astype(
            int
        )
        local = self.exposure[tuple(map(slice, *ends))]
        area = np.count_nonzero(local) * self.step**d
        x, masses, width = self.points[near], self.masses[near], width / 1.5
        own = masses.sum() / 2
        for _ in range(30):
            squares = ((x - centre) ** 2).sum(axis=1)
            background = (masses.sum() - own + 1) / area
            height = own / (2 * math.pi * width**2) ** (d / 2) / background
            shares = masses * (1 - 1 / (1 + height * np.exp(-squares / (2 * width**2))))
            own = shares.sum() + 1e-9
            centre, width = shares @ x / own, math.sqrt(shares @ squares / (d * own)) + 1e-9
        self.masses[near] -= shares
        return centre, width, height

    def __iter__(self) -> Iterator[tuple[float, Array, float, float]]:
        for _ in range(defaults.MOST_SPOTS + 1):
            nats, centre, step = self.strongest()
            if nats < defaults.SPOT_NATS:
                return
            yield nats, *self.take(centre, step)


def find_spots(data: IntensityData) -> tuple[Spots, float] | None:
    """Peaks that are few, or that tower over the rest, with the log prior odds of their places."""
    d, frame = data.frame.d, data.frame
    sides = np.ones(d) if data.sides is None else data.sides
    if d > 2 or data.table is None or frame.periodic.any() or data.n < 2 * defaults.SPOT_POINTS:
        return None
    found = list(scan := _Scan(data, sides))
    if len(found) > defaults.MOST_SPOTS:  # many alike are clusters, which suit a stationary series
        found = [spot for spot in found if spot[0] > defaults.SPOT_LEAD * found[-1][0]]
    found = [s for s in found if scan.least < s[2] < defaults.WIDEST_SPOT[d - 1] and s[3] > 1]
    if not found:
        return None
    _, centres, widths, heights = map(np.array, zip(*found, strict=True))
    unit = (frame.high - frame.low) / sides
    spots = Spots(frame.low + centres * unit, np.outer(widths, unit), np.log(heights))
    return spots, float(np.sum(d * np.log(widths) + defaults.SPOT_LOG_ODDS))
