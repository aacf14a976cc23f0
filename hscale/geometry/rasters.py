"""Values on a grid of pixels: covariates, exposures and counts."""

import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Order
from hscale.data.columns import Column, natural_points, point_text
from hscale.data.containers import Values, as_array, default_names, read_values
from hscale.data.dimensions import dimensions_of, in_map_order, is_labelled, role
from hscale.data.extents import describe
from hscale.geometry.windows import Window
from hscale.tensors import mesh

RIM = 2  # pixels along the window's boundary that may take their nearest neighbour's value
_MOST_LEVELS = 50
_SAMPLES = (4097, 513, 97)  # on each axis, of a function in 1, 2 and 3 dimensions


class Raster:
    """Values at the centres of a grid of pixels.

    Parameters
    ----------
    values : array_like or xarray.DataArray
        Of shape (len(axes[0]), len(axes[1]), …), so that values[i, j] belongs at
        (axes[0][i], axes[1][j]). Text makes a categorical raster. NaN, None, "" and masked entries
        are blank. A DataArray's dimensions may be in any order, and are matched by name.
    axes : sequence of array_like
        The pixels' centres on each axis, rising or falling. A raster with fewer axes than the
        points is constant along the later ones, and so is one with None for an axis.
        A DataArray's own coordinates are the default.
    categorical : bool
        Treat numbers as the codes of categories.

    Examples
    --------
    >>> hs.Raster([[1, 2, 3], [4, 5, 6]], axes=([0, 10], [0, 5, 10]))
    <Raster of 2 × 3 pixels>
    """

    def __init__(
        self, values: ArrayLike, axes: Sequence[Any] | None = None, categorical: bool = False
    ) -> None:
        labelled: Any = values if is_labelled(values) else None
        self._ordered = axes is not None  # whether the axes are known to be in the points' order
        if axes is None and labelled is not None:
            labelled = labelled.squeeze()  # such as the one band of an image
            if lacking := [name for name in labelled.dims if name not in labelled.coords]:
                raise ValueError(f"values has no coordinates for {lacking}; give them, or axes")
            axes = [labelled[name] for name in in_map_order(labelled.dims)]
        if axes is None or not np.iterable(axes):
            raise TypeError(f"axes must list the pixels' centres on each axis, not be {axes!r}")
        array, first = as_array("values", values), next(iter(axes), None)
        if array.ndim == 1 and first is not None and not as_array("axes", first).ndim:
            axes = [axes]
        self._names: list[Any] = [None] * len(axes)
        if labelled is not None:
            given = [axis for axis in axes if axis is not None]
            dims = dimensions_of("axes", labelled, given, [None] * len(given))
            array = as_array("values", labelled.transpose(*dims))
            self._names = [None if axis is None else dims.pop(0) for axis in axes]
        held = [None if axis is None else read_values("axes", axis) for axis in axes]
        self.axes = tuple(None if axis is None else axis.array.copy() for axis in held)
        self._zones = [None if axis is None else axis.zone for axis in held]
        shape = tuple(axis.size for axis in self.axes if axis is not None)
        if array.shape != shape or any(a is not None and a.ndim != 1 for a in self.axes):
            turned = "; transpose them" if array.shape == shape[::-1] != shape else ""
            raise ValueError(
                f"values must have shape {shape}, the lengths of the flat axes, not {array.shape}"
                + turned
            )
        if min(shape, default=0) < 2:
            raise ValueError("axes must each have at least two pixel centres")
        self.values, self.levels = _encode("values", array, categorical)

    def __repr__(self) -> str:
        kinds = f", {len(self.levels)} categories" if self.levels else ""
        return f"<Raster of {' × '.join(map(str, self.values.shape))} pixels{kinds}>"

    def _columns(self, argument: str, time_unit: str) -> tuple[Column, ...]:
        """The coordinates of a raster of counts, which has all its axes."""
        labels = default_names("x", len(self.axes)) if None in self._names else self._names
        held = [Values(np.asarray(a), zone) for a, zone in zip(self.axes, self._zones, strict=True)]
        return describe(argument, dict(zip(labels, held, strict=True)), time_unit)

    def _places(self, argument: str, columns: Sequence[Column]) -> list[int]:
        """The coordinate that each axis runs along: by name, then by meaning, then in order."""
        places: list[Any] = [None] * len(self.axes)
        unnamed = [column.name for column in columns] == default_names("x", len(columns))

        def same_meaning(axis: int, place: int) -> bool:
            column, meant = columns[place], role(self._names[axis])
            if (kind := Values(np.asarray(self.axes[axis])).kind) != "number":
                return kind == column.kind and not self._ordered
            if unnamed:
                numeric = [i for i, other in enumerate(columns) if other.kind == "number"]
                return not self._ordered and place in numeric and numeric.index(place) == meant
            return meant is not None and meant == role(column.name)

        def free() -> list[int]:
            return [place for place in range(len(columns)) if place not in places]

        named = [axis for axis, name in enumerate(self._names) if name is not None]
        for test in (lambda a, place: str(self._names[a]) == columns[place].name, same_meaning):
            for axis in (axis for axis in named if places[axis] is None):
                places[axis] = next((place for place in free() if test(axis, place)), None)
        if not (self._ordered or unnamed) and None in places and len(free()) > 1:
            raise ValueError(
                f"{argument} has the dimensions {self._names}, but the points have "
                f"{[column.name for column in columns]}; rename them, or give hs.Raster its axes"
            )
        rest = iter(free())
        return [next(rest) if place is None else place for place in places]


def _encode(name: str, array: Array, categorical: bool) -> tuple[Array, tuple[str, ...]]:
    """Floats with NaN for blanks. Categories become their index in the sorted levels."""
    text = array.dtype.kind in "USTO" and (
        array.dtype.kind != "O" or any(isinstance(v, str) for v in array.flat)
    )
    if text:
        labels = np.array(array, str)
        blank = np.isin(labels, ["", "nan", "<NA>"]) | np.ma.getmaskarray(array)
        if array.dtype.kind == "O":
            blank |= np.equal(np.asarray(array), np.array(None)) if "None" in labels else False
    else:
        labels = checks.floats(name, array).copy()
        if np.isinf(labels).any():
            raise ValueError(f"{name} has {np.isinf(labels).sum()} infinite value(s)")
        if not categorical:
            return labels, ()
        blank = np.isnan(labels)
    levels, index = np.unique(labels[~blank], return_inverse=True)
    if len(levels) > _MOST_LEVELS:
        raise ValueError(f"{name} has {len(levels)} categories, and at most {_MOST_LEVELS} fit")
    codes = np.full(array.shape, np.nan)
    codes[~blank] = index
    return codes, tuple(str(level) if text else f"{level:g}" for level in levels)


@dataclass(frozen=True, eq=False)
class Layer:
    """A raster with no blanks, in a fit's coordinates. An axis of one pixel is constant.

    A point takes its pixel's value or, if `smooth`, interpolates between the centres.
    """

    name: str
    values: Array
    centres: tuple[Array, ...]
    levels: tuple[str, ...] = ()
    smooth: bool = False

    @property
    def edges(self) -> list[Array]:
        """The borders between pixels, on each axis."""
        return [(centres[1:] + centres[:-1]) / 2 for centres in self.centres]

    @property
    def terms(self) -> list[str]:
        """The names of the columns of `design`. The first category is the reference."""
        return (
            [f"{self.name}[{level}]" for level in self.levels[1:]] if self.levels else [self.name]
        )

    @property
    def count(self) -> int:
        """How many columns there are."""
        return len(self.terms)

    def at(self, coordinates: Sequence[Array], values: Array | None = None) -> Array:
        """The values at coordinates that broadcast together."""
        values = self.values if values is None else values
        if not self.smooth:
            return values[tuple(map(np.searchsorted, self.edges, coordinates))]
        corners = []
        for centres, x in zip(self.centres, coordinates, strict=True):
            position = np.interp(x, centres, np.arange(len(centres)))
            below = np.clip(position.astype(int), 0, max(len(centres) - 2, 0))
            corners.append([(below, 1 + below - position), (below + 1, position - below)])
            del corners[-1][len(centres) :]
        terms = (
            values[tuple(index for index, _ in corner)] * math.prod(share for _, share in corner)
            for corner in itertools.product(*corners)
        )
        return np.asarray(sum(terms))

    def columns(self, coordinates: Sequence[Array]) -> list[Array]:
        """The covariate, or an indicator of each category but the first."""
        values = self.at(coordinates)
        return (
            [1.0 * (values == k) for k in range(1, len(self.levels))] if self.levels else [values]
        )

    def design(self, x: Array, order: Order) -> Array:
        """A derivative of `columns` at points, by differences between neighbouring pixels."""
        if not any(order):
            return np.column_stack(self.columns(list(x.T)))
        if self.levels or any(k and len(c) < 2 for k, c in zip(order, self.centres, strict=True)):
            return np.zeros((len(x), len(self.terms)))
        values = self.values
        for axis in np.repeat(np.arange(len(order)), order):
            centres = self.centres[axis]
            values = np.gradient(
                values, centres, axis=int(axis), edge_order=2 if centres[2:].size else 1
            )
        return self.at(list(x.T), values)[:, None]

    def cell_edges(self, low: Array, high: Array) -> list[Array]:
        """The edges of the pixels, cut or stretched to a box."""
        parts = zip(self.edges, low, high, strict=True)
        return [np.r_[a, np.clip(edges, a, b), b] for edges, a, b in parts]


def place(name: str, raster: Raster, columns: Sequence[Column]) -> Layer:
    """A raster in the columns' units, with its axes rising and its blanks still NaN."""
    if len(raster.axes) > len(columns):
        raise ValueError(f"{name} has {len(raster.axes)} axes, but the points have {len(columns)}")
    places = raster._places(name, columns)
    shape = [1 if axis is None else len(axis) for axis in raster.axes]
    values = raster.values.reshape(shape + [1] * (len(columns) - len(shape)))
    # Copies, so that nothing done to the raster later can reach the fit.
    values, centres = np.moveaxis(values, range(len(places)), places).copy(), []
    axes = zip(places, raster.axes, raster._zones, strict=True)
    held = {place: Values(axis.copy(), zone) for place, axis, zone in axes if axis is not None}
    for position, column in enumerate(columns):
        x = column.numbers(name, held[position]) if position in held else np.zeros(1)
        checks.finite(f"{name}'s axes", x)
        if x[0] > x[-1]:
            x, values = x[::-1], np.flip(values, position)
        if (np.diff(x) <= 0).any():
            raise ValueError(f"{name}'s axis for {column.name!r} must strictly rise or fall")
        centres.append(x)
    return Layer(name, values, tuple(centres), raster.levels)


def call(function: Callable[..., Any], points: Array, columns: Sequence[Column]) -> Any:
    """A user's function at points: f(x, y, …) if it needs that many arguments, else f(points)."""
    parts = [column.natural(part) for column, part in zip(columns, points.T, strict=True)]
    try:
        inspect.signature(function).bind(points)
    except TypeError:
        return function(*parts)
    except ValueError:  # a built-in with no signature
        pass
    return function(natural_points(points, columns))


def _sample(
    name: str, function: Callable[..., Any], window: Window, columns: Sequence[Column]
) -> Layer:
    """A function on a fine grid, so that a fit never has to keep the function itself."""
    d = len(columns)
    centres = list(np.linspace(window.low, window.high, _SAMPLES[d - 1], axis=1))
    points = mesh(centres)
    with np.errstate(all="ignore"):  # it need not be defined outside the window
        result = as_array(name, call(function, points, columns))
    if result.shape not in [(), (len(points),), (len(points), 1)]:
        raise ValueError(
            f"{name} must return one value for each of {len(points)} points, not {result.shape}"
        )
    if result.dtype.kind == "f":
        result = np.where(np.isinf(result), np.nan, result)
    values, levels = _encode(name, result, categorical=False)
    values = np.broadcast_to(values.ravel(), len(points)).reshape([len(c) for c in centres])
    for axis in range(d):
        first = np.take(values, [0], axis)
        if np.array_equal(values, np.broadcast_to(first, values.shape), equal_nan=True):
            values, centres[axis] = first, centres[axis][:1]
    stepped = bool(levels) or len(np.unique(values)) <= _MOST_LEVELS
    return Layer(name, values, tuple(centres), levels, smooth=not stepped)


def read_layer(name: str, given: Any, window: Window, columns: Sequence[Column]) -> Layer:
    """A covariate or an exposure, checked to cover the window."""
    if isinstance(given, Raster) or is_labelled(given):
        layer = place(name, Raster(given) if is_labelled(given) else given, columns)
    elif callable(given):
        layer = _sample(name, given, window, columns)
    else:
        raise TypeError(f"{name} must be a function or an hs.Raster, not {type(given).__name__}")
    _check_cover(layer, window, columns)
    if (blank := np.isnan(layer.values)).any():
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(blank, return_distances=False, return_indices=True)
        layer = replace(layer, values=layer.values[tuple(nearest)])
    return layer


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
