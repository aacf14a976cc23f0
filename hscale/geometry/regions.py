"""A point pattern's window: its shape, exposure and covariates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hscale import checks
from hscale.checks import Array
from hscale.data import geo
from hscale.data.columns import Column
from hscale.data.dimensions import is_labelled
from hscale.defaults import MAP_ASPECT, MAP_DISTORTION, TABLE_POINTS
from hscale.geometry.covering import Smooth, read_layer
from hscale.geometry.edges import subdivide
from hscale.geometry.layers import Layer
from hscale.geometry.rasters import Raster
from hscale.geometry.windows import Window
from hscale.tensors import mesh

_SURVEY_CELLS = (2048, 256, 64)
_MOST_EFFECTS = 100
_GROUND_POINTS = 65


def _centres(edges: Sequence[Array]) -> list[Array]:
    return list(np.ix_(*[(edge[1:] + edge[:-1]) / 2 for edge in edges]))


def _ground(window: Window, columns: Sequence[Column]) -> Layer | None:
    """True area for a unit of the coordinates', unless a map is as good as equal-area."""
    if not (crs := columns[0].crs):
        return None
    low, high = window.low[:2], window.high[:2]
    if geo.is_geographic(crs) and (max(-low[1], high[1]) > 90.001 or max(-low[0], high[0]) > 360):
        raise ValueError(
            f"window runs from {low.tolist()} to {high.tolist()}, which are no longitudes and "
            f"latitudes, though the system is {geo.crs_name(crs)}"
        )
    steps = 1e-4 * (high - low)
    centres = list(np.linspace(low + steps, high - steps, _GROUND_POINTS, axis=1))
    areas = geo.ground_areas(mesh(centres), steps, crs)
    if (known := np.isfinite(areas)).any():  # the corners of a map of the world are off it
        areas[~known] = np.median(areas[known])
    if not known.any() or np.abs(areas - 1).max() < MAP_DISTORTION:
        return None
    later = [np.zeros(1)] * (len(columns) - 2)
    shape = (_GROUND_POINTS, _GROUND_POINTS, *[1] * len(later))
    return Layer("ground", areas.reshape(shape), (*centres, *later), smooth=True)


@dataclass(frozen=True, eq=False)
class Districts:
    """Polygons that make up a window, each with a factor on the exposure."""

    windows: tuple[Window, ...]
    densities: Array


@dataclass(frozen=True, eq=False)
class StudyRegion:
    """The expected count in a region is ∫ `effort` · `exposure`(x) · intensity(x).

    The integral is over true area, of which a unit of the coordinates' area may hold `ground`(x).
    """

    window: Window
    effort: float
    exposure: Layer | None
    covariates: tuple[Layer, ...]
    ground: Layer | None = None
    districts: Districts | None = None

    @classmethod
    def read(
        cls, window: Window, columns: Sequence[Column], exposure: Any, covariates: Any
    ) -> "StudyRegion":
        """From the arguments of `fit_intensity`."""
        effort, layer = 1.0, None
        if callable(exposure) or isinstance(exposure, Raster) or is_labelled(exposure):
            layer = read_layer("exposure", exposure, window, columns)
        elif isinstance(exposure, list | tuple) or np.ndim(exposure):
            raise TypeError("exposure must be a number, a function or an hs.Raster, not an array")
        elif exposure is not None:
            effort = checks.positive("exposure", exposure)
        if not isinstance(covariates, Mapping | None):
            raise TypeError(
                "covariates must be a dict from names to functions or hs.Raster objects"
            )
        plain = {k: g.given if isinstance(g, Smooth) else g for k, g in (covariates or {}).items()}
        layers = tuple(
            replace(read_layer(f"covariates[{name!r}]", given, window, columns), name=str(name))
            for name, given in plain.items()
        )
        systems = [geo.crs_of(g) or getattr(g, "_crs", "") for g in (exposure, *plain.values())]
        if not columns[0].crs and any(geo.differ(max(systems), other) for other in systems):
            raise ValueError(
                "covariates and exposure are in different coordinate systems, and the points "
                "declare none; give the points as a GeoSeries with its crs"
            )
        region = cls(window, effort, layer, layers, _ground(window, columns))
        if layer is not None:
            edges = region.cells([1] * len(columns))
            values = np.where(window.volumes(edges) > 0, layer.at(_centres(edges)), 0)
            if layer.levels or values.min() < 0 or not values.max() > 0:
                raise ValueError(
                    "exposure must be a number that is never negative or zero throughout"
                )
        return replace(region, covariates=tuple(map(region._present, layers)))

    def _present(self, layer: Layer) -> Layer:
        """The layer without the categories that the window lacks."""
        if not layer.levels:
            return layer
        volumes = self.window.volumes(layer.cell_edges(self.window.low, self.window.high))
        present = np.unique(layer.values[volumes > 0]).astype(int)
        if len(present) < 2:
            raise ValueError(f"covariates[{layer.name!r}] has a single category in the window")
        codes = np.where(np.isin(layer.values, present), np.searchsorted(present, layer.values), 0)
        return replace(layer, values=codes * 1.0, levels=tuple(layer.levels[k] for k in present))

    def is_map(self, columns: Sequence[Column]) -> bool:
        """Whether the first two axes look like a map's, and so share a unit."""
        if len(columns) < 2 or any(column.kind != "number" for column in columns[:2]):
            return False
        width, height = (self.window.high - self.window.low)[:2]
        return (
            bool(self.window.rings or columns[0].crs)
            or 1 / MAP_ASPECT < width / height < MAP_ASPECT
        )

    @property
    def layers(self) -> list[Layer]:
        """The covariates and any exposure."""
        return [*self.covariates, *([] if self.exposure is None else [self.exposure])]

    @property
    def terms(self) -> list[str]:
        """The names of the covariates' columns."""
        return [term for layer in self.covariates for term in layer.terms]

    def wiggles(self, axis: int) -> int:
        """The cells that any fast, smooth function of one coordinate needs, or else 0."""
        points = [len(layer.centres[axis]) for layer in self.covariates if layer.smooth]
        most = max(points, default=0)
        return most // 8 if most > TABLE_POINTS[len(self.window.low) - 1] else 0

    def cells(self, counts: Sequence[int], within: Window | None = None) -> list[Array]:
        """Edges of at least this many cells on each axis, none of which straddles two pixels."""
        box, edges = within or self.window, []
        for axis, (low, high, count) in enumerate(zip(box.low, box.high, counts, strict=True)):
            borders = [layer.edges[axis] for layer in self.layers if not layer.smooth]
            merged = np.clip(np.concatenate([[low, high], *borders]), low, high)
            merged = np.unique(np.round((merged - low) / (high - low), 12))
            if self.exposure is not None and self.exposure.smooth:
                count = max(count, len(self.exposure.centres[axis]) // 2)
            count = max(count, self.wiggles(axis) * (count > 1))
            parts = np.ceil(np.diff(merged) * count - 1e-9).clip(1).astype(int)
            edges.append(low + (high - low) * subdivide(merged, parts))
        return edges

    def weights(self, edges: Sequence[Array], within: Window | None = None) -> Array:
        """∫ exposure(x) over the window's part of each cell, without the `effort`."""
        if self.districts is None:
            return self._grounded(edges, within or self.window)
        return self.in_districts(edges, within).sum(axis=0).reshape([len(e) - 1 for e in edges])

    def in_districts(
        self, edges: Sequence[Array], within: Window | None = None
    ) -> sparse.csr_array:
        """The same for each district, as (districts, cells)."""
        assert self.districts is not None
        pairs = zip(self.districts.windows, self.districts.densities, strict=True)
        shape, cells, values = [len(edge) - 1 for edge in edges], [], []
        for window, density in pairs:
            part = window if within is None else window.intersection(within)
            weights, index = np.zeros((0, 0)), [np.empty(0, int)] * 2
            if part is not None:
                ends = zip(edges, part.low, part.high, strict=True)
                index = [np.flatnonzero((e[1:] > low) & (e[:-1] < high)) for e, low, high in ends]
            if part is not None and all(map(len, index)):
                own = [edge[i[0] : i[-1] + 2] for edge, i in zip(edges, index, strict=True)]
                weights = density * self._grounded(own, part)
            rows, columns = np.nonzero(weights)
            cells.append(index[0][rows] * shape[1] + index[1][columns])
            values.append(weights[rows, columns])
        entries = np.concatenate(values), np.concatenate(cells), np.cumsum([0, *map(len, cells)])
        return sparse.csr_array(entries, (len(cells), math.prod(shape)))

    def _grounded(self, edges: Sequence[Array], window: Window) -> Array:
        weights = self._exposed(edges, window)
        return weights if self.ground is None else weights * self.ground.at(_centres(edges))

    def _exposed(self, edges: Sequence[Array], window: Window) -> Array:
        if self.exposure is None:
            return window.volumes(edges)
        borders = self.exposure.cell_edges(window.low, window.high)
        fine = [
            np.unique(np.r_[e, np.clip(b, e[0], e[-1])])
            for e, b in zip(edges, borders, strict=True)
        ]
        weights = window.volumes(fine) * np.maximum(self.exposure.at(_centres(fine)), 0)
        for axis, (coarse, edge) in enumerate(zip(edges, fine, strict=True)):
            weights = np.add.reduceat(weights, np.searchsorted(edge, coarse[:-1]), axis)
        return weights

    def columns(self, coordinates: Sequence[Array]) -> list[Array]:
        """The covariates' columns at coordinates that broadcast together."""
        return [column for layer in self.covariates for column in layer.columns(coordinates)]

    def survey(self) -> tuple[list[Array], Array]:
        """Centres of cells that resolve the covariates, ready to broadcast, and their weights."""
        d = len(self.window.low)
        varied = {a for layer in (*self.covariates, self.ground) if layer for a in layer.varies}
        edges = self.cells([_SURVEY_CELLS[d - 1] if axis in varied else 1 for axis in range(d)])
        if math.prod(map(len, edges)) > 2**22 and any(layer.jumps for layer in self.covariates):
            kept = np.sort(np.random.default_rng(0).permutation(len(edges[-1]))[:256])
            edges[-1] = edges[-1][np.unique(np.r_[0, kept, len(edges[-1]) - 1])]
        return _centres(edges), self.weights(edges)

    def standardisation(self) -> tuple[Array, Array, float]:
        """The columns' means and scales over the window, and ∫ exposure over it.

        An indicator's scale is 1.
        """
        (centres, weights), terms = self.survey(), self.terms
        if len(terms) > _MOST_EFFECTS or len({*terms, "intercept"}) <= len(terms):
            raise ValueError(
                f"covariates must have at most {_MOST_EFFECTS} columns, with different names and "
                "none called 'intercept'"
            )
        columns, shares = self.columns(centres), weights / weights.sum()
        means = np.array([(shares * column).sum() for column in columns])
        centred = [column - mean for column, mean in zip(columns, means, strict=True)]
        covariance = np.array(
            [
                [np.vdot(shares * a, np.broadcast_to(b, shares.shape)) for b in centred]
                for a in centred
            ]
        )
        sds = np.sqrt(covariance.reshape(len(terms), len(terms)).diagonal())
        if not np.isfinite(sds).all():
            term = terms[np.isfinite(sds).argmin()]
            raise ValueError(f"covariates has {term!r}, which is too large; rescale it")
        correlation = covariance / np.outer(sds, sds).clip(1e-300)
        for count, (term, mean, sd) in enumerate(zip(terms, means, sds, strict=True), 1):
            if sd <= 1e-12 * abs(mean):
                raise ValueError(f"covariates has {term!r}, which is constant over the window")
            if np.linalg.eigvalsh(correlation[:count, :count])[0] < 1e-10:
                raise ValueError(
                    f"covariates has {term!r}, which is collinear with those before it"
                )
        indicator = [bool(layer.levels) for layer in self.covariates for _ in layer.terms]
        return means, np.where(indicator, 1, sds), float(weights.sum())
