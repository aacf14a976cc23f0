"""From a density's observations to a frame, and to the summaries that its fit needs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hscale.checks import Array
from hscale.data import recording as recordings
from hscale.data.columns import Column
from hscale.data.overview import Overview, marginal, quantiles
from hscale.data.recording import Recording
from hscale.data.spikes import WidenedTable, find_spikes
from hscale.data.tables import Chunk, Table
from hscale.defaults import WORTH_SHEARING
from hscale.geometry.frames import Frame, data_limits
from hscale.quadrature.measures import Atoms, Gridded, Measure
from hscale.quadrature.supports import Support, bulk_range


@dataclass(frozen=True, eq=False)
class DensityData:
    """What the first pass found. Masses times `tempering` are counts of independent points."""

    table: Table
    frame: Frame
    overview: Overview
    supports: tuple[Support, ...]
    correlation: Array
    tempering: float

    @property
    def n(self) -> float:
        """The effective number of observations."""
        return self.tempering * self.overview.mass

    @classmethod
    def read(
        cls, table: Table, low: Array, high: Array, periodic: Array, cells: list[Array] | None
    ) -> "DensityData":
        """Look over the table. `cells` are the edges of a histogram's bins, if it is one."""
        columns, limits = table.columns, data_limits(low, high, periodic)
        overview = table.reduce(partial(Overview.of, low=limits[0], high=limits[1]))
        overview.outside.refuse(table.argument, "outside the bounds", columns)
        if not overview.mass > 0:
            raise ValueError(f"{table.argument} is empty, or all its counts or weights are zero")
        if not np.isfinite(overview.mass):
            raise ValueError("weights and counts are too large to add up")
        if overview.count >= 2 and overview.effective_count < 1.5:
            raise ValueError("weights are so uneven that they leave a single effective observation")
        sample = overview.sample
        if cells is None:
            found = [recordings.detect(*axis) for axis in sample.marginals]
            n = overview.effective_count / recordings.dispersion(sample, found)
        else:
            pairs = zip(cells, sample.points.T, strict=True)
            found, n = [recordings.from_bins(e, x, sample.ties) for e, x in pairs], overview.count

        if cells is None and (spikes := find_spikes(sample, found, low, high)):
            table = WidenedTable(table, spikes)
            widened = table.reduce(partial(Overview.of, low=limits[0], high=limits[1]))
            overview, sample = replace(widened, count=overview.count), widened.sample
            for some in spikes:
                found[some.axis] = Recording(some.width)

        points, masses = overview.outline()
        frame, typical = _frame(
            table.argument, columns, points, masses, n, found, low, high, periodic
        )
        y = frame.standardise(points)
        sheared = np.count_nonzero(frame.matrix, axis=1) > 1
        correlation = _correlation(y[typical], masses[typical], periodic)
        if not sample.complete and (sheared.any() or periodic.any()):
            y, masses = table.reduce(partial(_overview_in, frame)).outline()
        supports = []
        for axis, recording in enumerate(found):
            recording = recording.scaled(frame.centre[axis], frame.matrix[axis, axis])
            if sheared[axis]:
                recording = Recording(recording.resolution)
            bounds = (0.0, 1.0) if periodic[axis] else frame.limits(axis)
            outline = marginal(y[:, axis], masses)
            supports.append(Support(*bounds, bool(periodic[axis]), recording, *outline, n))
        return cls(table, frame, overview, tuple(supports), correlation, n / overview.mass)

    def measure(self, edges: list[Array]) -> Measure:
        """The data in y, as independent points: exact if they are few, and else on these panels."""
        sample = self.overview.sample
        if not sample.complete:
            gridded = self.table.reduce(partial(spread_in, self.frame, edges))
        else:
            y = self.frame.standardise(sample.points)
            if len(y) < np.prod([8 * len(edge) for edge in edges]):
                return Atoms(tuple(np.ascontiguousarray(y.T)), sample.masses * self.tempering)
            gridded = Gridded.of(edges, y, sample.masses)
        return Gridded(gridded.nodes, gridded.masses * self.tempering)


def spread_in(frame: Frame, edges: list[Array], chunk: Chunk) -> Gridded:
    """One chunk's measure in standardised coordinates."""
    return Gridded.of(edges, frame.standardise(chunk.points), chunk.masses)


def _overview_in(frame: Frame, chunk: Chunk) -> Overview:
    anywhere = np.full(frame.d, np.inf)
    return Overview.of(replace(chunk, points=frame.standardise(chunk.points)), -anywhere, anywhere)


def _correlation(y: Array, masses: Array, periodic: Array) -> Array:
    """The correlation matrix, with periodic and constant axes as independent of the rest."""
    centred = (y - np.average(y, axis=0, weights=masses)) * np.sqrt(masses)[:, None] * ~periodic
    centred /= np.linalg.norm(centred, axis=0) + 1e-300
    correlation = centred.T @ centred
    np.fill_diagonal(correlation, 1)
    return correlation


def _frame(
    argument: str,
    columns: tuple[Column, ...],
    points: Array,
    masses: Array,
    n: float,
    found: list[Recording],
    low: Array,
    high: Array,
    periodic: Array,
) -> tuple[Frame, Array]:
    """Centre, scale and decorrelate the bulk of the data, and say which points are in the bulk."""
    centre, scale, typical = low.copy(), high - low, np.ones(len(points), bool)
    for axis, (column, x) in enumerate(zip(columns, points.T, strict=True)):
        values, totals = marginal(x, masses)
        if len(values) < 2:
            raise ValueError(
                f"{argument} has no spread: every value of {column.name!r} is "
                f"{column.text(values[0])}, and a density needs at least two different ones"
            )
        if not np.isfinite(values[-1] / 2 - values[0] / 2) or np.abs(values).max() > 1e300:
            raise ValueError(f"{argument} is too large in magnitude; rescale {column.name!r}")
        if not periodic[axis]:
            first, last = bulk_range(values, totals, n)
            inside = (first <= x) & (x <= last)
            centre[axis], span = quantiles(values, totals, [0.5])[0], (last - first) or 1.0
            relative = (x[inside] - centre[axis]) / span
            variance = np.cov(relative, aweights=masses[inside], ddof=0)
            scale[axis] = max(span * np.sqrt(variance), found[axis].resolution / 2, 1e-6 * span)
            if scale[axis] < 1e-300:
                raise ValueError(f"{argument} is too small in magnitude; rescale {column.name!r}")
            typical &= inside
    frame = Frame(columns, centre, np.diag(1 / scale), low, high, periodic)
    correlation = _correlation(frame.standardise(points[typical]), masses[typical], periodic)
    if np.linalg.eigvalsh(correlation)[0] < 1e-11:
        flat = "on a line" if np.linalg.matrix_rank(correlation, 1e-11) == 1 else "in a plane"
        raise ValueError(
            f"{argument} is collinear: its points lie {flat}, so they have no density in "
            f"{len(columns)} dimensions; drop a column"
        )
    # Only an axis with no bounds can be sheared, and only if its rounding stays negligible.
    residuals = np.diag(np.linalg.inv(correlation)) ** -0.5 * scale
    exact = [r.resolution < 0.1 * residual for r, residual in zip(found, residuals, strict=True)]
    free = np.isinf(low) & np.isinf(high) & exact
    order, shear = np.argsort(free, kind="stable"), np.eye(len(columns))
    for position, axis in enumerate(order):
        earlier = order[:position]
        slopes = np.linalg.solve(correlation[np.ix_(earlier, earlier)], correlation[earlier, axis])
        explained = slopes @ correlation[earlier, axis]
        if free[axis] and explained > WORTH_SHEARING:
            shear[axis, earlier] = -slopes
            shear[axis] /= np.sqrt(1 - explained)
    return replace(frame, matrix=shear / scale), typical
