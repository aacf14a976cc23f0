"""A point pattern's window: its shape, exposure and covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.dimensions import is_labelled
from hscale.defaults import MAP_ASPECT
from hscale.geometry.edges import subdivide
from hscale.geometry.rasters import Layer, Raster, read_layer
from hscale.geometry.windows import Window

_SURVEY_CELLS = (2048, 256, 64)
_MOST_EFFECTS = 100


def _centres(edges: Sequence[Array]) -> list[Array]:
    return list(np.ix_(*[(edge[1:] + edge[:-1]) / 2 for edge in edges]))


@dataclass(frozen=True, eq=False)
class StudyRegion:
    """The expected count in a region is ∫ `effort` · `exposure`(x) · intensity(x)."""

    window: Window
    effort: float
    exposure: Layer | None
    covariates: tuple[Layer, ...]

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
        layers = tuple(
            replace(read_layer(f"covariates[{name!r}]", given, window, columns), name=str(name))
            for name, given in (covariates or {}).items()
        )
        region = cls(window, effort, layer, layers)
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
        return bool(self.window.rings) or 1 / MAP_ASPECT < width / height < MAP_ASPECT

    @property
    def layers(self) -> list[Layer]:
        """The covariates and any exposure."""
        return [*self.covariates, *([] if self.exposure is None else [self.exposure])]

    @property
    def terms(self) -> list[str]:
        """The names of the covariates' columns."""
        return [term for layer in self.covariates for term in layer.terms]

    def cells(self, counts: Sequence[int], within: Window | None = None) -> list[Array]:
        """Edges of at least this many cells on each axis, none of which straddles two pixels."""
        box, edges = within or self.window, []
        for axis, (low, high, count) in enumerate(zip(box.low, box.high, counts, strict=True)):
            borders = [layer.edges[axis] for layer in self.layers if not layer.smooth]
            merged = np.clip(np.concatenate([[low, high], *borders]), low, high)
            merged = np.unique(np.round((merged - low) / (high - low), 12))
            if self.exposure is not None and self.exposure.smooth:
                count = max(count, len(self.exposure.centres[axis]) // 2)
            parts = np.ceil(np.diff(merged) * count - 1e-9).clip(1).astype(int)
            edges.append(low + (high - low) * subdivide(merged, parts))
        return edges

    def weights(self, edges: Sequence[Array], within: Window | None = None) -> Array:
        """∫ exposure(x) over the window's part of each cell, without the `effort`."""
        window = within or self.window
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

    def standardisation(self) -> tuple[Array, Array, float]:
        """The columns' means and scales over the window, and ∫ exposure over it.

        An indicator's scale is 1.
        """
        d = len(self.window.low)
        edges = self.cells([_SURVEY_CELLS[d - 1] if self.covariates else 1] * d)
        weights, terms = self.weights(edges), self.terms
        if len(terms) > _MOST_EFFECTS or len({*terms, "intercept"}) <= len(terms):
            raise ValueError(
                f"covariates must have at most {_MOST_EFFECTS} columns, with different names and "
                "none called 'intercept'"
            )
        columns, shares = self.columns(_centres(edges)), weights / weights.sum()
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
