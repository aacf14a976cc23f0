"""From a point pattern to the summaries that its fit needs."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.grids import Grid
from hscale.data.overview import Overview, Strays
from hscale.data.tables import Chunk, Table
from hscale.fits.recordings import read_recordings, row_dispersion
from hscale.geometry.covering import Smooth
from hscale.geometry.frames import Frame, data_limits
from hscale.geometry.regions import StudyRegion
from hscale.geometry.tabulation import call
from hscale.quadrature.measures import Atoms, Gridded, Measure, panel_count
from hscale.terms.bends import Bends
from hscale.terms.protocol import Columns


@dataclass(frozen=True)
class _Totals:
    """The second pass: what the region says of the points, and their measure if they are many."""

    outside: Strays
    unexposed: Strays
    sums: Array  # of the log exposure, and then of each covariate's column
    gridded: Gridded | None

    @classmethod
    def of(
        cls,
        region: StudyRegion,
        exact: Any,
        frame: Frame,
        edges: list[Array] | None,
        cells: list[Array] | None,
        chunk: Chunk,
    ) -> "_Totals":
        y = np.clip(frame.standardise(chunk.points), 0, 1)
        x = (
            np.where(frame.periodic, frame.restore(y), chunk.points)
            if frame.periodic.any()
            else chunk.points
        )
        if cells is None:
            outside = ~region.window.contains(x)
        else:  # a cell may meet the window though its centre does not
            index = [np.searchsorted(e[1:-1], c) for e, c in zip(cells, x.T, strict=True)]
            outside = region.window.volumes(cells)[tuple(index)] == 0
        exposure = np.ones(len(x)) if region.exposure is None else region.exposure.at(list(x.T))
        if callable(exact) and not outside.all():  # its raster blurs where it drops to zero
            given = checks.finite("exposure", call(exact, x[~outside], frame.columns))
            exposure[~outside] = np.ravel(given)
        if region.ground is not None:
            exposure *= region.ground.at(list(x.T))
        columns = [np.log(np.maximum(exposure, 1e-300)), *region.columns(list(x.T))]
        masses = chunk.masses
        return cls(
            Strays.among(chunk.points, outside),
            Strays.among(chunk.points, exposure <= 0),
            np.array([column.sum() if masses is None else column @ masses for column in columns]),
            None if edges is None else Gridded.of(edges, y, masses),
        )

    def __add__(self, other: "_Totals") -> "_Totals":
        gridded = self.gridded + other.gridded if self.gridded and other.gridded else None
        strays = self.outside + other.outside, self.unexposed + other.unexposed
        return _Totals(*strays, self.sums + other.sums, gridded)


def _sums(functions: Columns, frame: Frame, chunk: Chunk) -> Array:
    x, total = frame.wrap(chunk.points), np.zeros(functions.count)
    masses = np.ones(len(x)) if chunk.masses is None else chunk.masses
    for rows in (slice(i, i + 2**15) for i in range(0, len(x), 2**15)):
        total += np.array(functions.columns(list(x[rows].T))) @ masses[rows]
    return total


def read_bends(region: StudyRegion, covariates: Any) -> tuple[Bends, ...]:
    """Those of the covariates that are marked as smooth."""
    pairs = zip(region.covariates, (covariates or {}).values(), strict=True)
    if not (layers := [layer for layer, given in pairs if isinstance(given, Smooth)]):
        return ()
    (centres, weights), bends = region.survey(), []
    for layer in layers:
        if layer.levels:
            raise ValueError(f"covariates[{layer.name!r}] has categories, so it cannot be smooth")
        values = np.broadcast_to(layer.at(centres), weights.shape)
        bends.append(Bends.of(layer, values[weights > 0], weights[weights > 0]))
    return tuple(bends)


@dataclass(frozen=True, eq=False)
class IntensityData:
    """A pattern on the unit cube. The log-likelihood is multiplied by `tempering`."""

    frame: Frame
    region: StudyRegion
    replicates: int
    count: float
    mass: float
    tempering: float
    grids: tuple[Grid, ...]
    measure: Measure
    means: Array  # of the covariates' columns over the window
    scales: Array
    effect_sums: Array  # of the standardised columns over the points
    log_exposure: float  # summed over the points
    level: float  # the log of the constant intensity that matches the count
    extent: float  # the largest share of a side that the points span, or 1 if they are too few
    dispersion: float = 1.0  # that comes of repeated locations, and divides the `tempering`
    table: Table | None = None  # for further passes
    rows: Atoms | None = None  # a sample of the distinct points, if the measure is not of them all
    bends: tuple[Bends, ...] = ()
    _sums: dict[Columns, Array] = field(default_factory=dict)

    @property
    def sample(self) -> Atoms:
        """All the distinct points, or some of them."""
        sample = self.rows or self.measure
        assert isinstance(sample, Atoms)
        return sample

    @property
    def rate(self) -> float:
        """The expected count for each unit of ∫ exposure · exp(θ) dy."""
        effort = self.replicates * self.region.effort
        return math.exp(self.level + math.log(effort) - self.frame.log_jacobian)

    def sums_of(self, functions: Columns) -> Array:
        """Over the points, which takes one more pass."""
        assert self.table is not None
        if functions not in self._sums:
            self._sums[functions] = self.table.reduce(partial(_sums, functions, self.frame))
        return self._sums[functions]

    @property
    def n(self) -> float:
        """The effective number of points."""
        return self.tempering * self.mass

    @cached_property
    def sides(self) -> Array | None:
        """If the first two axes are a map's, their ranges over the root of its area, and then 1."""
        window = self.region.window
        if not self.region.is_map(self.frame.columns) or self.frame.periodic[:2].any():
            return None
        ranges = window.high - window.low
        stretch = window.stretch(self.frame.columns)
        area = window.volume / ranges[2:].prod() * stretch
        return np.r_[ranges[:2] * [1, stretch] / math.sqrt(area), np.ones(len(ranges) - 2)]

    @classmethod
    def read(
        cls,
        table: Table,
        region: StudyRegion,
        exposure: Any,
        periodic: Array,
        replicates: int,
        cells: list[Array] | None,
    ) -> "IntensityData":
        """Two passes over the table. `cells` are the edges of its bins, if it has any."""
        window, columns, d = region.window, table.columns, len(table.columns)
        frame = Frame.of_box(columns, window.low, window.high, periodic)
        means, scales, volume = region.standardisation()
        slack = 1e-9 * (window.high - window.low)
        low, high = data_limits(window.low - slack, window.high + slack, periodic)
        overview = table.reduce(partial(Overview.of, low=low, high=high))
        if not window.rings:
            overview.outside.refuse(table.argument, "outside the window", columns)
        if not math.isfinite(overview.mass):
            raise ValueError("weights and counts are too large to add up")
        sample, found, tempering, dispersion = overview.sample, [Grid()] * d, 1.0, 1.0
        if overview.mass:
            recordings = read_recordings(overview, frame, cells, one_grid=True)
            found = [recording.grid for recording in recordings]
            # A repeated row repeats on every axis.
            dispersion = min(recording.dispersion for recording in recordings)
            if cells is None:
                dispersion = max(dispersion, row_dispersion(overview, frame, recordings))
            tempering = overview.effective_count / overview.mass / dispersion

        panels = 1 << (panel_count(overview.count, d) - 1).bit_length()
        edges = None if sample.complete else [np.linspace(0, 1, panels + 1)] * d
        totals = table.reduce(partial(_Totals.of, region, exposure, frame, edges, cells))
        totals.outside.refuse(table.argument, "outside the window", columns)
        totals.unexposed.refuse(table.argument, "where the exposure is zero", columns)
        y = np.clip(frame.standardise(sample.points), 0, 1)
        atoms = Atoms(tuple(np.ascontiguousarray(y.T)), sample.masses)
        effort = replicates * region.effort
        return cls(
            frame,
            region,
            replicates,
            overview.count,
            overview.mass,
            tempering,
            tuple(r.scaled(frame.centre[i], frame.matrix[i, i]) for i, r in enumerate(found)),
            totals.gridded or atoms,
            means,
            scales,
            (totals.sums[1:] - overview.mass * means) / scales,
            totals.sums[0] + overview.mass * math.log(effort),
            math.log(overview.mass + 0.5 / tempering) - math.log(effort) - math.log(volume),
            np.ptp(y, axis=0).max() if len(y) >= 10 else 1,
            dispersion,
            table,
            None if totals.gridded is None else atoms,
        )
