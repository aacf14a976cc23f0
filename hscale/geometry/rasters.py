"""Values on a grid of pixels: covariates, exposures and counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.data import geo
from hscale.data.columns import Column
from hscale.data.containers import Values, as_array, default_names, read_values
from hscale.data.dimensions import dimensions_of, in_map_order, is_labelled, role
from hscale.data.extents import describe
from hscale.geometry.layers import Layer

MOST_LEVELS = 50


class Raster:
    """Values at the centres of a grid of pixels.

    Parameters
    ----------
    values : array_like or xarray.DataArray
        Of shape (len(axes[0]), len(axes[1]), …), so that values[i, j] belongs at
        (axes[0][i], axes[1][j]). Text makes a categorical raster. NaN, None, "" and masked entries
        are blank. A DataArray's dimensions may be in any order, and are matched by name. Its
        coordinate system and its value for no data are read as rioxarray notes them.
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
        self._crs = geo.crs_of(labelled)
        if labelled is not None and (blank := labelled.attrs.get("_FillValue")) is not None:
            labelled = labelled.where(labelled != blank)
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
        self.values, self.levels = encode("values", array, categorical)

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


def encode(name: str, array: Array, categorical: bool) -> tuple[Array, tuple[str, ...]]:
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
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"{name} has {len(levels)} categories, and at most {MOST_LEVELS} fit")
    codes = np.full(array.shape, np.nan)
    codes[~blank] = index
    return codes, tuple(str(level) if text else f"{level:g}" for level in levels)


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
