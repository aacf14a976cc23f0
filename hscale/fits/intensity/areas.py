"""Counts in polygons: reading them, and their candidate."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from hscale import checks, defaults
from hscale.checks import Array
from hscale.data import geo
from hscale.data.columns import Column
from hscale.data.containers import read_values
from hscale.data.dimensions import is_labelled
from hscale.data.grids import Grid
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.fits.intensity.data import IntensityData
from hscale.geometry.frames import Frame
from hscale.geometry.regions import Districts, StudyRegion
from hscale.geometry.windows import Window, is_polygon, read_shapes, read_window, united
from hscale.inference.laplace import Laplace
from hscale.likelihoods.areas import AreaLikelihood
from hscale.quadrature.builder import build_quadrature
from hscale.quadrature.measures import Atoms
from hscale.quadrature.window_rule import WindowRule
from hscale.terms.predictor import Predictor


@dataclass(frozen=True, eq=False)
class AreaData(IntensityData):
    """The `measure` has each district's count at its middle. Only those `used` have any say."""

    used: Array | None = None


def _numbers(argument: str, given: Any, table: Any, count: int) -> Array:
    """One for each polygon, with NaN where it is missing. Text names a column of the table."""
    if isinstance(given, str):
        if given not in getattr(table, "columns", ()):
            raise ValueError(f"{argument} is {given!r}, but the polygons have no such column")
        given = table[given]
    values = Column("").numbers(argument, read_values(argument, given))
    if values.shape != (count,):
        raise ValueError(
            f"{argument} must have one number for each of {count} polygons, not {values.shape}"
        )
    if (values < 0).any() or np.isinf(values).any():
        raise ValueError(f"{argument} must be finite and never negative")
    return values


def _windows(shapes: Array, columns: tuple[Column, ...]) -> tuple[Window, tuple[Window, ...]]:
    """That of all the polygons, and each one's."""
    import shapely

    polygons = [united(f"areas' polygon {i}", shapes[i : i + 1]) for i in range(len(shapes))]
    whole = shapely.union_all(polygons)
    if (excess := shapely.area(polygons).sum() / whole.area - 1) > defaults.MOST_OVERLAP:
        raise ValueError(
            f"areas has polygons that overlap, by {excess:.1%} of their area; if rows repeat a "
            "district, add up their counts"
        )
    window, *each = (read_window("areas", shape, columns) for shape in (whole, *polygons))
    return window, tuple(each)


def read_areas(areas: Any, exposure: Any, covariates: Any, replicates: int) -> AreaData:
    """From the arguments of `fit_intensity`."""
    if not (isinstance(areas, list | tuple) and len(areas) == 2 and is_polygon(areas[0])):
        raise TypeError("areas must be (polygons, counts), with Shapely's or GeoPandas' polygons")
    polygons, crs = areas[0], geo.crs_of(areas[0])
    shapes, columns = (
        read_shapes("areas", polygons, crs),
        (Column("x", crs=crs), Column("y", crs=crs)),
    )
    counts = _numbers("areas' counts", areas[1], polygons, len(shapes))
    if (np.abs(counts - np.round(counts)) > 1e-6).any():
        raise ValueError("areas must hold counts, which are whole; give a population as exposure")
    window, each = _windows(shapes, columns)
    listed = isinstance(exposure, str) or (np.ndim(exposure) == 1 and not is_labelled(exposure))
    region = StudyRegion.read(window, columns, None if listed else exposure, covariates)
    region = replace(region, districts=Districts(each, np.ones(len(each))))
    sizes = region.in_districts(region.cells([defaults.DISTRICT_CELLS] * 2)).sum(axis=1)
    if listed:
        people = checks.finite("exposure", _numbers("exposure", exposure, polygons, len(each)))
        region, sizes = replace(region, districts=Districts(each, people / sizes)), people
    if len(empty := np.flatnonzero((sizes == 0) & (counts > 0))):
        raise ValueError(f"areas has a count in polygon {empty[0]}, where the exposure is zero")
    if not (used := (sizes > 0) & ~np.isnan(counts)).any():
        raise ValueError("areas has no polygon with both a count and some exposure")
    frame, total = (
        Frame.of_box(columns, window.low, window.high, np.zeros(2, bool)),
        counts[used].sum(),
    )
    middles = frame.standardise(np.array([(one.low + one.high) / 2 for one in each]))
    means, scales, _ = region.standardisation()
    return AreaData(
        frame=frame,
        region=region,
        replicates=replicates,
        count=total,
        mass=total,
        tempering=1.0,
        grids=(Grid(), Grid()),
        measure=Atoms(tuple(middles.T), counts),
        means=means,
        scales=scales,
        effect_sums=0 * means,
        log_exposure=0.0,
        level=math.log((total + 0.5) / (replicates * region.effort * sizes[used].sum())),
        extent=1.0,
        used=used,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class AreaCandidate(IntensityCandidate):
    """The same model, of which only integrals over the districts are seen."""

    data: AreaData

    def _likelihood(self, rules: list[WindowRule], predictor: Predictor) -> tuple[Any, float]:
        data, pairs = self.data, zip(rules, predictor.axes, strict=True)
        edges = data.frame.restore_axes([r.nodes(axis, self.fineness).edges for r, axis in pairs])
        matrix, counts = data.region.in_districts(edges)[data.used], data.measure.masses[data.used]
        weights, cells = matrix.sum(axis=0), np.outer(*map(np.diff, edges))
        with np.errstate(divide="ignore"):
            field = np.log(weights.reshape(cells.shape) / np.maximum(cells, 1e-300))
        quadrature = build_quadrature(
            rules,
            predictor.axes,
            self.fineness,
            frame=data.frame,
            columns=predictor.extras.standardised,
            log_factor=lambda _: field,
        )
        quadrature.without_symbol()
        shares = sparse.csr_array(matrix @ sparse.diags_array(1 / np.maximum(weights, 1e-300)))
        constant = data.mass * math.log(data.rate) - gammaln(counts + 1).sum()
        return AreaLikelihood(quadrature, data.rate, shares, counts), constant

    def limits(self, margins: tuple[float, ...]) -> Array:
        """A few functions across the smaller districts."""
        data = self.data
        assert data.region.districts is not None
        sizes = [window.volume for window in data.region.districts.windows]
        across = np.sqrt(data.region.window.volume / np.quantile(sizes, 0.25))
        within = (
            np.clip(defaults.DISTRICT_FUNCTIONS * across, *defaults.DISTRICT_BASIS) * data.sides
        )
        return np.minimum(
            np.maximum(within, 4) / (1 - 2 * np.array(margins)), super().limits(margins)
        )

    @property
    def most_functions(self) -> float:
        return defaults.MOST_AREA_ENTRIES / len(self.data.measure.masses)

    def missed_wave(self, laplace: Laplace) -> None:
        return None
