"""Users' functions as tables, so that a fit never has to keep the function itself."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.columns import Column, natural_points
from hscale.data.containers import as_array
from hscale.geometry.layers import Layer
from hscale.geometry.rasters import MOST_LEVELS, encode
from hscale.geometry.windows import Window
from hscale.tensors import mesh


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


def _values(
    name: str, function: Callable[..., Any], centres: list[Array], columns: Sequence[Column]
) -> Array:
    """The function on a grid, flattened, as it returns them."""
    points = mesh(centres)
    with np.errstate(all="ignore"):  # it need not be defined outside the window
        result = as_array(name, call(function, points, columns))
    if result.shape not in [(), (len(points),), (len(points), 1)]:
        raise ValueError(
            f"{name} must return one value for each of {len(points)} points, not {result.shape}"
        )
    if result.dtype.kind == "f":
        result = np.where(np.isinf(result), np.nan, result)
    return result.ravel() if result.ndim else result.repeat(len(points))


def tabulated(
    name: str, function: Callable[..., Any], window: Window, columns: Sequence[Column]
) -> Layer:
    """A function on a fine grid, and on a far finer one if it depends on one coordinate alone."""
    d = len(columns)
    centres = list(np.linspace(window.low, window.high, defaults.TABLE_POINTS[d - 1], axis=1))
    values, levels = encode(name, _values(name, function, centres, columns), categorical=False)
    values = values.reshape([len(c) for c in centres])
    for axis in range(d):
        first = np.take(values, [0], axis)
        if np.array_equal(values, np.broadcast_to(first, values.shape), equal_nan=True):
            values, centres[axis] = first, centres[axis][:1]
    stepped = bool(levels) or len(np.unique(values)) <= MOST_LEVELS
    layer = Layer(name, values, tuple(centres), levels, smooth=not stepped)
    if len(layer.varies) != 1 or np.isnan(values).any():
        return layer
    (axis,) = layer.varies

    def along(x: Array) -> Array:
        return _values(name, function, [*centres[:axis], x, *centres[axis + 1 :]], columns)

    return _refined(layer, axis, along)


def _refined(layer: Layer, axis: int, along: Callable[[Array], Array]) -> Layer:
    """With exact jumps if it is a staircase, and else with as many points as its curves need."""
    coarse = layer.centres[axis]
    x = np.linspace(coarse[0], coarse[-1], defaults.LINE_POINTS)
    values, levels = encode(layer.name, given := along(x), categorical=False)
    shape, centres = [-1 if len(c) > 1 else 1 for c in layer.centres], list(layer.centres)
    if np.isnan(values).any():
        return layer
    (changes,) = np.nonzero(values[1:] != values[:-1])
    lone = np.count_nonzero(np.diff(changes) > 1) >= 0.9 * (len(changes) - 1)
    if levels or (lone and len(changes) < len(x) / 4):
        before, after = x[changes], x[changes + 1]
        for _ in range(26):
            middle = before + (after - before) / 2
            same = along(middle) == given[changes]
            before, after = np.where(same, middle, before), np.where(same, after, middle)
        # A point on a jump takes the later value, as the hour of a time on the hour does.
        edges = np.r_[x[0], np.maximum(before - 1e-12 * (x[-1] - x[0]), x[0]), x[-1]]
        centres[axis] = (edges[1:] + edges[:-1]) / 2
        jumps = tuple(edges[1:-1] if len(c) > 1 else np.empty(0) for c in centres)
        steps = values[np.r_[0, changes + 1]].reshape(shape)
        return Layer(layer.name, steps, tuple(centres), levels, jumps=jumps)
    allowed, stride = defaults.TABLE_ERROR * values.std(), 1
    if np.std(np.interp(x, coarse, layer.values.ravel()) - values) <= allowed:
        return layer
    while np.std(np.interp(x, x[:: 2 * stride], values[:: 2 * stride]) - values) <= allowed:
        stride *= 2
    centres[axis] = x[::stride]
    return Layer(layer.name, values[::stride].reshape(shape), tuple(centres), smooth=True)
