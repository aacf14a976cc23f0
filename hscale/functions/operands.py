"""Bringing two random functions to the same coordinates, or saying why they cannot be."""

from dataclasses import replace

import numpy as np

from hscale.checks import Array, Order
from hscale.data.columns import Column
from hscale.functions.arithmetic import Combination, Constant, Formula, Operand
from hscale.functions.sources import Source, View
from hscale.geometry.windows import Window

Side = tuple[Source, Order] | float  # a derivative of a source, or a number


def combine(symbol: str, left: Side, right: Side) -> Source:
    """left `symbol` right, in the coordinates of the first that is a function."""
    sources = [side[0] for side in (left, right) if isinstance(side, tuple)]
    first, last = sources[0], sources[-1]
    if len(first.order) != len(last.order):
        raise ValueError(
            f"the functions have {len(first.order)} and {len(last.order)} draws, and are combined "
            "draw by draw; fit both with the same draws="
        )
    axes, view = _matching_axes(first.view.columns, last.view.columns), first.view
    units = _units(symbol, sources)

    def formula(side: Side) -> Formula:
        if not isinstance(side, tuple):
            return Constant(side, len(first.order), view)
        own = axes if side[0] is last else tuple(range(len(axes)))
        return Operand(*side, view, own, units)

    result = Combination(symbol, formula(left), formula(right), view, units.differences)
    if first.view is last.view:
        return result
    return replace(result, view=_joint_view(result, _moved(last.view, view.columns, axes)))


def _matching_axes(ours: tuple[Column, ...], theirs: tuple[Column, ...]) -> tuple[int, ...]:
    """Our axis for each of theirs: by name, or in order if the names do not conflict."""
    names, others = ([column.name for column in columns] for columns in (ours, theirs))
    if set(names) == set(others):
        axes = tuple(map(names.index, others))
    elif len(names) == len(others) and all(
        a == b or (a not in others and b not in names) for a, b in zip(names, others, strict=True)
    ):
        axes = tuple(range(len(names)))
    else:
        raise ValueError(f"the functions have different coordinates: {names} and {others}")
    for axis, other in zip(axes, theirs, strict=True):
        if (held := _held(ours[axis])) != _held(other):
            raise TypeError(
                f"the functions have different coordinates: {ours[axis].name!r} holds {held}, and "
                f"{other.name!r} holds {_held(other)}"
            )
    return axes


def _held(column: Column) -> str:
    return f"{column.kind}s" + " with a time zone" * (column.zone is not None)


def _units(symbol: str, sources: list[Source]) -> Column:
    """In which both operands' values are taken."""
    first, last = sources[0].output, sources[-1].output
    if symbol == "-" and len(sources) == 2 and _held(first) == _held(last):
        return first
    if first.kind == last.kind == "number":
        return Column("")
    raise TypeError(
        "a function whose values are dates or durations can only be subtracted from another such"
    )


def _moved(view: View, columns: tuple[Column, ...], axes: tuple[int, ...]) -> View:
    """A view in other columns, of which `axes[i]` is its own column i."""
    back = np.argsort(axes)

    def points(x: Array) -> Array:
        pairs = zip(columns, back, strict=False)
        return np.stack([c.converted(x[..., i], view.columns[i]) for c, i in pairs], axis=-1)

    rings = view.window.rings
    if rings and set(back[:2]) == {0, 1}:  # swapping the axes turns a ring's direction
        flat = [np.pad(ring, [(0, 0), (0, len(axes) - 2)]) for ring in rings]
        rings = tuple(points(ring)[:: 1 - 2 * back[0], :2] for ring in flat)
    elif rings:
        raise ValueError("the functions have different coordinates: a polygon is on other axes")
    window = Window(points(view.window.low), points(view.window.high), rings)
    detail = None if view.detail is None else points(view.detail[:, None])[:, 0]
    return View(columns, window, view.equal_aspect, detail)


def _joint_view(result: Combination, other: View) -> View:
    """What the two windows share, and for a sum also the rest, as far as it is defined."""
    view, zero = result.view, (0,) * len(other.columns)
    a, b = view.window, other.window
    inner = np.array([np.maximum(a.low, b.low), np.minimum(a.high, b.high)])
    outer = np.array([np.minimum(a.low, b.low), np.maximum(a.high, b.high)])
    overlap, box = (inner[0] < inner[1]).all(), inner.copy()
    for side, axis in np.ndindex(2, len(zero)) if result.symbol in "+-" or not overlap else ():
        probe = inner.mean(axis=0, keepdims=True)
        probe[0, axis] = outer[side, axis]
        outside, known = result.beyond(probe, zero)
        if not (outside & ~np.isfinite(known)).any():
            box[side, axis] = outer[side, axis]
    same = len(a.rings) == len(b.rings) and all(map(np.array_equal, a.rings, b.rings))
    low, high = box
    window = Window(low, high, a.rings).intersection(Window(low, high, () if same else b.rings))
    if window is None:
        raise ValueError("the functions have no range in common, in which both are defined")
    details = [each.detail for each in (view, other) if each.detail is not None]
    detail = np.unique(np.clip(np.concatenate([*details, *box]), *box)) if details else None
    return replace(view, window=window, detail=detail)
