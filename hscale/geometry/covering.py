"""From a user's raster or function to a layer that covers the window."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data import geo
from hscale.data.columns import Column, point_text
from hscale.data.dimensions import is_labelled
from hscale.geometry.layers import Layer
from hscale.geometry.rasters import Raster, place
from hscale.geometry.tabulation import tabulated
from hscale.geometry.windows import Window
from hscale.tensors import mesh

RIM = 2  # pixels along the window's boundary that may take their nearest neighbour's value
_NEW_PIXELS = (128, 1024)  # the least and the most on each axis, of a raster that is converted


@dataclass(frozen=True)
class Smooth:
    """What `smooth` returns."""

    given: Any


def smooth(covariate: Any) -> Smooth:
    """Mark a covariate of `fit_intensity` as having an effect of any smooth shape.

    `fit.effects[name]` is then a random function of the covariate's value. It adds to the log
    intensity, and its mean over the window is 0.

    Parameters
    ----------
    covariate : function, Raster or xarray.DataArray

    Examples
    --------
    >>> t = np.random.default_rng(0).normal(5, 1.5, 2000).clip(0, 10)
    >>> fit = hs.fit_intensity(t, (0, 10), covariates={"z": hs.smooth(np.sqrt)}, field=False, rng=0)
    >>> print(np.median(fit.effects["z"].argmax()).round(1))
    2.2
    """
    return covariate if isinstance(covariate, Smooth) else Smooth(covariate)


def read_layer(name: str, given: Any, window: Window, columns: Sequence[Column]) -> Layer:
    """A covariate or an exposure, checked to cover the window."""
    if isinstance(given, Raster) or is_labelled(given):
        raster = Raster(given) if is_labelled(given) else given
        layer = place(name, raster, columns)
        if geo.differ(raster._crs, columns[0].crs):
            layer = _reprojected(layer, raster._crs, columns[0].crs, window)
    elif callable(given):
        layer = tabulated(name, given, window, columns)
    else:
        raise TypeError(f"{name} must be a function or an hs.Raster, not {type(given).__name__}")
    if isinstance(given, Raster) or is_labelled(given) or np.isnan(layer.values).any():
        _check_cover(layer, window, columns)
    if (blank := np.isnan(layer.values)).any():
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(blank, return_distances=False, return_indices=True)
        layer = replace(layer, values=layer.values[tuple(nearest)])
    return layer


def _reprojected(layer: Layer, source: str, target: str, window: Window) -> Layer:
    """On pixels over the window in another system, each with the value at its centre."""
    if layer.varies[:2] != [0, 1]:
        raise ValueError(f"{layer.name} needs both of a map's axes, to be converted to its system")
    rims = [
        np.r_[2 * c[0] - e[0], e, 2 * c[-1] - e[-1]]
        for c, e in zip(layer.centres[:2], layer.edges, strict=False)
    ]

    def pixels(counts: Array) -> tuple[list[Array], list[Array]]:
        """Centres in the target, and each one's pixel in the source, counted from 1."""
        sides = zip(window.low, window.high, counts, strict=False)
        centres = [a + (b - a) * (np.arange(count) + 0.5) / count for a, b, count in sides]
        xy = geo.converted(layer.name, mesh(centres), target, source, strict=False)
        if geo.is_geographic(source):  # longitudes may run from 0 or from −180
            with np.errstate(invalid="ignore"):
                xy[:, 0] = rims[0][0] + (xy[:, 0] - rims[0][0]) % 360
        return centres, [r.searchsorted(x).reshape(counts) for r, x in zip(rims, xy.T, strict=True)]

    trial = np.array(pixels(np.array([16, 16]))[1])
    crossed = [np.ptp(trial, axis=axis).max() for axis in (1, 2)]
    centres, index = pixels(np.clip(2 * np.array(crossed), *_NEW_PIXELS))
    rim = [(1, 1), (1, 1), *[(0, 0)] * (layer.values.ndim - 2)]
    values = np.pad(layer.values, rim, constant_values=np.nan)[tuple(index)]
    return replace(layer, values=values, centres=(*centres, *layer.centres[2:]))


def _check_cover(layer: Layer, window: Window, columns: Sequence[Column]) -> None:
    """Refuse blanks in the window, except on its rim and near a pixel that has a value."""
    from scipy.ndimage import maximum_filter

    edges, margins = [], []
    for centres, borders, low, high in zip(
        layer.centres, layer.edges, window.low, window.high, strict=True
    ):
        margins.append((RIM + 1) * (len(centres) > 1))
        if len(centres) == 1:
            edges.append(np.array([low, high]))
            continue
        steps = np.arange(RIM + 1) + 0.5
        before = centres[0] - steps[::-1] * (centres[1] - centres[0])
        after = centres[-1] + steps * (centres[-1] - centres[-2])
        edges.append(np.r_[min(low, before[0]), before, borders, after, max(high, after[-1])])
    known = np.pad(~np.isnan(layer.values), np.column_stack([margins, margins]))
    volumes = window.volumes(edges)
    blank = ~known & (volumes > 0)
    if not blank.any():
        return
    full = math.prod(np.ix_(*[np.diff(edge) for edge in edges]))
    partly_outside = (volumes < (1 - 1e-6) * full) | (full == 0)
    reach = [2 * RIM + 1 if margin else 1 for margin in margins]
    if any(len(c) == 1 for c in layer.centres[:2]) and window.rings:
        partly_outside = volumes == 0  # a constant axis spans the polygon's whole bounding box
    tolerated = maximum_filter(known, reach) & maximum_filter(partly_outside, reach)
    if (blank & ~tolerated).any():
        cell = np.argwhere(blank & ~tolerated)[0]
        where = [
            np.clip(e[i : i + 2], a, b).mean()
            for e, i, a, b in zip(edges, cell, window.low, window.high, strict=True)
        ]
        measure = ("length", "area", "volume")[len(columns) - 1]
        raise ValueError(
            f"{layer.name} does not cover the window: it has no value on {measure} "
            f"{volumes[blank].sum():.4g} of {volumes.sum():.4g} "
            f"({volumes[blank].sum() / volumes.sum():.1%}), such as at "
            + point_text(np.array(where), columns)
        )
