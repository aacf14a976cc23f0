"""From a density's observations to a frame, and to the summaries that its fit needs."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from hscale.checks import Array
from hscale.data.dependence import Dependence
from hscale.data.grids import Grid
from hscale.data.groups import gathered
from hscale.data.overview import Overview, marginal
from hscale.data.recording import Counts, Recording
from hscale.data.tables import Chunk, PointTable, Table, reweighted
from hscale.fits.density.breaks import find_steps, find_walls
from hscale.fits.density.cells import spread_out, wide_cells
from hscale.fits.density.curves import refuse_curves
from hscale.fits.density.frame import correlation_of, standard_frame
from hscale.fits.recordings import (
    clumping,
    marginals,
    read_recordings,
    rounding_text,
    row_dispersion,
)
from hscale.geometry.frames import Frame, data_limits
from hscale.quadrature.blur import Blur
from hscale.quadrature.cells import Cells
from hscale.quadrature.measures import Atoms, Gridded, Measure
from hscale.quadrature.supports import Support, bulk_range


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityData:
    """What the first passes found.

    Attributes
    ----------
    table : Table
        All the rows. They are worth as much as `rows` independent ones, and are lumpier than those
        by the `dispersion`.
    smooth : Overview
        Of those that belong to no point mass. Their masses times `tempering` are counts of
        independent points.
    points : Table
        Those of them that count as exact. The others are in the `cells`, of the `cell_values`.
    bins : list of ndarray or None
        The edges of a histogram, if it is one.
    borrows : bool
        Whether these are one group's rows, whose fit draws on the other groups too.
    """

    table: Table
    overview: Overview
    missing: int
    bins: list[Array] | None
    rows: float
    dispersion: float
    recordings: list[Recording]
    frame: Frame
    smooth: Overview
    tempering: float
    points: Table
    cells: Cells | Blur | None = None
    cell_values: Array = field(default_factory=lambda: np.empty(0))
    supports: tuple[Support, ...] = ()
    correlation: Array = field(default_factory=lambda: np.eye(1))
    borrows: bool = False

    @property
    def n(self) -> float:
        """The effective number of observations of the smooth law."""
        return self.tempering * self.smooth.mass

    @property
    def marginals(self) -> list[tuple[Array, Array]]:
        """Each axis' distinct values in the first pass's sample, and how often each occurs."""
        return marginals(self.overview, self.frame)

    @property
    def roundings(self) -> tuple[str, ...]:
        """How each axis was recorded, in words."""
        return tuple(map(rounding_text, self.recordings, self.table.columns))

    @property
    def describes_rows(self) -> bool:
        """Whether the law is that of the rows as they were recorded. A histogram has no rows."""
        return self.bins is None

    @classmethod
    def read(cls, table: Table, box: Frame, bins: list[Array] | None, dependent: bool) -> Self:
        """Look over the table, within a `box`."""
        overview = checked_overview(table, box)
        time, missing = table.reduce(Dependence.of).time if dependent else 1, table.missing
        if (sample := overview.sample).complete:  # further passes need not read the rows again
            table = PointTable(table.argument, table.columns, sample.points, weights=sample.masses)
        recordings = read_recordings(overview, box, bins, one_grid=box.d > 1)
        recordings, points, smooth = _without_atoms(table, overview, box, recordings)
        # A chain's rejections are repeats, which its autocorrelation time already counts.
        lumps = [recording.dispersion for recording in recordings]
        if bins is None:
            lumps += [clumping(smooth, box), row_dispersion(smooth, box, recordings)]
        dispersion = max(max(lumps) / time, 1)
        rows = max(overview.effective_count / time, 2)
        tempering = max(rows / dispersion / overview.mass, min(2, rows) / smooth.mass)
        counted = cls(
            table=table,
            overview=overview,
            missing=missing,
            bins=bins,
            rows=rows,
            dispersion=dispersion,
            recordings=recordings,
            frame=box,
            smooth=smooth,
            tempering=tempering,
            points=points,
        )
        return counted.on_its_own()

    @classmethod
    def exact(cls, table: Table, overview: Overview, box: Frame, **more: Any) -> Self:
        """Rows taken as they are, and worth their masses, which `on_its_own` has yet to place."""
        return cls(
            table=table,
            overview=overview,
            missing=table.missing,
            bins=None,
            rows=overview.mass,
            dispersion=1,
            recordings=[Recording()],
            frame=box,
            smooth=overview,
            tempering=1,
            points=table,
            **more,
        )

    def part(self, table: Table) -> Self:
        """Some of the rows, with the frame and the recording of them all."""
        overview, points = outline_of(table), _smooth_rows(table, self.frame, self.recordings)
        rows = overview.effective_count * min(self.rows / self.overview.effective_count, 1)
        smooth, cells = overview if points is table else outline_of(points), self.cells
        if isinstance(cells, Cells):
            x, masses = self.frame.wrap((own := gathered(points)).points)[:, 0], own.masses
            index = np.searchsorted(self.cell_values[:-1], x)
            masses = (self.cell_values[index] == x) * (1.0 if masses is None else masses)
            cells = replace(cells, masses=np.bincount(index, masses, len(cells.masses)))
            points = reweighted(points, partial(_outside, self.frame, self.cell_values))
        counted: dict[str, Any] = {
            "table": table,
            "overview": overview,
            "rows": rows,
            "smooth": smooth,
        }
        # Lumps that all the groups share count for less in each, and copies within one do not.
        pairs = zip(marginals(smooth, self.frame), self.recordings, strict=True)
        copies = [Counts(*axis, 1).dispersion(r) for axis, r in pairs if len(axis[0]) > 1]
        shared = 1 + (self.dispersion - 1) * overview.mass / self.overview.mass
        counted["dispersion"] = min(max(shared, *copies, 1), self.dispersion)
        tempering = rows / counted["dispersion"] / overview.mass
        return replace(
            self, **counted, tempering=tempering, points=points, cells=cells, borrows=True
        )

    def on_its_own(self) -> Self:
        """With a frame, supports and cells that suit these very rows."""
        table, smooth, recordings, box = self.table, self.smooth, self.recordings, self.frame
        d, tempering = box.d, self.tempering
        points = _smooth_rows(table, box, recordings)
        n, (x, masses) = tempering * smooth.mass, smooth.outline()
        if not np.ptp(x, axis=0).all():
            raise ValueError(f"{table.argument} has no spread")

        grids = [recording.grid for recording in recordings]
        frame, typical = standard_frame(table.argument, x, masses, n, grids, box)
        y, sheared = frame.standardise(x), np.count_nonzero(frame.matrix, axis=1) > 1
        correlation = correlation_of(y[typical], masses[typical], box.periodic)
        if not smooth.sample.complete and (sheared.any() or box.periodic.any()):
            y, masses = points.reduce(partial(_overview_in, frame)).outline()
        known = n if smooth.sample.complete else min(n, len(x))
        supports = [
            _support(frame, axis, grid, d > 1 and not sheared[axis], y[:, axis], masses, n, known)
            for axis, grid in enumerate(grids)
        ]
        cells, values = None, np.empty(0)
        if d == 1 and (found := wide_cells(recordings[0], smooth.sample, frame, supports[0])):
            values, cells = found
            points = reweighted(points, partial(_outside, frame, values))
            exact = masses * ~np.isin(y[:, 0], frame.standardise(values[:, None]))
            supports = [spread_out(supports[0], y[:, 0], exact, cells, smooth.mass)]
        elif d > 1:
            refuse_curves(table.argument, y, grids, frame)
        supports = [
            replace(s, walls=find_walls(s), steps=find_steps(s) * (d == 1)) for s in supports
        ]
        placed: dict[str, Any] = {
            "frame": frame,
            "supports": tuple(supports),
            "correlation": correlation,
        }
        return replace(
            self, **placed, points=points, cells=cells, cell_values=values, borrows=False
        )

    def measure(self, edges: list[Array]) -> Measure:
        """The exact points in y: themselves if they are few, and else spread on these panels."""
        sample = self.smooth.sample
        if sample.complete and len(sample.points) < np.prod([8 * len(edge) for edge in edges]):
            x, masses = sample.points, sample.masses
            if self.cells:
                chunk = self.points.reduce(lambda chunk: chunk)
                assert chunk.masses is not None
                x, masses = chunk.points, chunk.masses
            y = np.ascontiguousarray(self.frame.standardise(x).T)
            return Atoms(tuple(y), masses * self.tempering)
        gridded = self.points.reduce(partial(spread_in, self.frame, edges))
        return Gridded(gridded.nodes, gridded.masses * self.tempering)


def checked_overview(table: Table, box: Frame) -> Overview:
    """The first pass, which refuses rows that can have no density."""
    low, high = data_limits(box.low, box.high, box.periodic)
    overview = table.reduce(partial(Overview.of, low=low, high=high))
    overview.outside.refuse(table.argument, "outside the bounds", table.columns)
    if not overview.mass > 0:
        raise ValueError(f"{table.argument} is empty, or all its counts or weights are zero")
    if not np.isfinite(overview.mass):
        raise ValueError("weights and counts are too large to add up")
    if overview.count >= 2 and overview.effective_count < 1.5:
        raise ValueError("weights are so uneven that they leave a single effective observation")
    points = box.wrap(np.vstack([overview.extremes, overview.sample.points]))
    for column, x in zip(table.columns, points.T, strict=True):
        if x.min() == x.max():
            raise ValueError(
                f"{table.argument} has no spread: every value of {column.name!r} is "
                f"{column.text(x[0])}, and a density needs at least two different ones"
            )
        if np.abs(x).max() > 1e300:
            raise ValueError(f"{table.argument} is too large in magnitude; rescale {column.name!r}")
        if np.ptp(x) < 1e-290:
            raise ValueError(f"{table.argument} is too small in magnitude; rescale {column.name!r}")
    return overview


def _without_atoms(
    table: Table, overview: Overview, box: Frame, recordings: list[Recording]
) -> tuple[list[Recording], Table, Overview]:
    """The recordings, and the table and overview of the rows that are no point mass."""
    if (rest := _smooth_rows(table, box, recordings)) is not table:
        smooth = outline_of(rest)
        if all(len(np.unique(x)) > box.d for x in smooth.sample.points.T):
            return recordings, rest, smooth
        # Between them, the axes' point masses leave nothing to fit, so they count as lumps.
        recordings = [replace(r, atoms=np.empty(0), retained=np.empty(0)) for r in recordings]
    return recordings, table, overview


def outline_of(table: Table) -> Overview:
    """The same, for rows that need no check."""
    anywhere = np.full(len(table.columns), np.inf)
    return table.reduce(partial(Overview.of, low=-anywhere, high=anywhere))


def _smooth_rows(table: Table, box: Frame, recordings: list[Recording]) -> Table:
    if any(recording.atoms.size for recording in recordings):
        return reweighted(table, partial(_smooth_share, box, recordings))
    return table


def _smooth_share(box: Frame, recordings: list[Recording], points: Array) -> Array:
    pairs = zip(recordings, box.wrap(points).T, strict=True)
    return np.prod([recording.smooth_share(x) for recording, x in pairs], axis=0)


def _outside(frame: Frame, values: Array, points: Array) -> Array:
    return 1.0 * ~np.isin(frame.wrap(points)[:, 0], values)


def _support(
    frame: Frame,
    axis: int,
    grid: Grid,
    nodal: bool,
    y: Array,
    masses: Array,
    n: float,
    known: float,
) -> Support:
    """One standardised axis. If it is `nodal`, its grid's values are the nodes of its rule."""
    grid, periodic = grid.scaled(frame.centre[axis], frame.matrix[axis, axis]), frame.periodic[axis]
    bounds, outline = (0.0, 1.0) if periodic else frame.limits(axis), marginal(y, masses)
    bulk = bounds if periodic else bulk_range(*outline, n)
    grid = grid if nodal else Grid(grid.resolution)
    return Support(*bounds, bool(periodic), grid, *outline, n, bulk=bulk, known=known)


def spread_in(frame: Frame, edges: list[Array], chunk: Chunk) -> Gridded:
    """One chunk's measure in standardised coordinates."""
    return Gridded.of(edges, frame.standardise(chunk.points), chunk.masses)


def _overview_in(frame: Frame, chunk: Chunk) -> Overview:
    anywhere = np.full(frame.d, np.inf)
    return Overview.of(replace(chunk, points=frame.standardise(chunk.points)), -anywhere, anywhere)
