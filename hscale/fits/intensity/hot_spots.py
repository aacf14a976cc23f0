"""Finding the few sharp peaks of a pattern, by a scan over squares of all sizes."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.data import IntensityData
from hscale.terms.spots import Spots


def _running(cells: Array) -> Array:
    """Sums over all the cells before each corner."""
    sums = np.zeros([size + 1 for size in cells.shape])
    sums[(slice(1, None),) * cells.ndim] = (
        cells.cumsum(0) if cells.ndim == 1 else cells.cumsum(0).cumsum(1)
    )
    return sums


def _squares(running: Array, step: int, reach: int) -> Array:
    """Sums over the squares that have this reach about every `step`-th corner."""
    for axis, size in enumerate(running.shape):
        corners = np.arange(0, size, step)
        after, before = (running.take(corners + r, axis, mode="clip") for r in (reach, -reach))
        running = after - before
    return running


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
        self._exposed = _running(self.exposure)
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
        counts, best, step = (
            _running(counts.reshape(self.exposure.shape)),
            (0.0, np.empty(0), 0.0),
            1,
        )
        while step * self.step < 2 * defaults.WIDEST_SPOT[counts.ndim - 1]:
            k, n, own, around = (
                _squares(sums, step, reach)
                for sums in (counts, self._exposed)
                for reach in (step, 3 * step)
            )
            high = k * (around - own) > defaults.SPOT_CONTRAST * (n - k) * own
            if (high := high & (k >= defaults.SPOT_POINTS)).any():
                chance = np.clip(own[high] / (around[high] + 1e-300), 1e-9, 1 - 1e-9)
                k, n, rest = k[high], n[high], np.maximum(n - k, 0)[high]
                nats = xlogy(k, k / (n * chance)) + xlogy(rest, rest / (n * (1 - chance)))
                if (surprise := nats.max() - math.log(high.size)) > best[0]:
                    size = step * self.step
                    best = surprise, size * np.argwhere(high)[nats.argmax()], size
            step *= 2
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
