"""The integral and the highest point of each draw of a function."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from hscale import defaults
from hscale.checks import Array
from hscale.functions.cells import Axis, Draws, cell_values, cells_between, chebyshev_rule, resolve
from hscale.geometry.windows import Window
from hscale.quadrature.gauss import gauss_panels
from hscale.runtime import serial_blas

_NEGLIGIBLE = 1e-12  # of an integral, for the part of an infinite range that is left out
_FIRST_GRID = (65, 21, 9)  # points on each axis of a cell at which its polynomial is first tried
_ZOOMS = 26


def read_corners(draws: Draws, a: Any, b: Any) -> Array:
    """The limits `a` and `b` as floats of shape (2, d), with NaN for None."""
    columns, corners = draws.source.view.columns, np.full((2, draws.d), np.nan)
    for side, (name, corner) in enumerate({"a": a, "b": b}.items()):
        if corner is None:
            continue
        listed = np.iterable(corner) and not isinstance(corner, str)
        limits = list(corner) if listed else [corner]
        if len(limits) != draws.d or any(np.ndim(limit) for limit in limits):
            wanted = f"a corner with {draws.d} coordinates" if draws.d > 1 else "a single limit"
            raise ValueError(f"{name} must be {wanted}, not {corner!r}")
        for axis, (column, limit) in enumerate(zip(columns, limits, strict=True)):
            if limit is not None:
                endless = isinstance(limit, float) and math.isinf(limit)
                corners[side, axis] = limit if endless else column.numbers(name, [limit])[0]
                if np.isnan(corners[side, axis]):
                    raise ValueError(f"{name} must not be missing or NaN; None is no limit")
    return corners


def finite_box(draws: Draws, a: Any, b: Any) -> Array:
    """The box to search, which is the view's wherever there is no limit."""
    window, corners = draws.source.view.window, read_corners(draws, a, b)
    box = np.where(np.isfinite(corners), corners, [window.low, window.high])
    if not (box[0] < box[1]).all():
        raise ValueError("a must be below b, and a limit that is not given is the fit's own")
    return box


@serial_blas
def integral(draws: Draws, a: Any, b: Any) -> Array:
    """See `RandomFunction.integral`."""
    source, corners = draws.source, read_corners(draws, a, b)
    window = source.view.window
    if window.rings and np.isnan(corners[:, :2]).any():
        raise ValueError("a and b must be given, as the window is a polygon; or use expected_count")
    for side, axis in np.argwhere(np.isnan(corners)):
        corners[side, axis] = _natural_limit(draws, side, axis)
    (low, high), total = np.sort(corners, axis=0), np.zeros(len(source.order))
    if (low == high).any():
        return total
    axes = zip(Axis.all_of(draws, low, high), low, high, strict=True)
    edges = [axis.refined(_trimmed(axis, draws, first, last)) for axis, first, last in axes]
    nodes, weights = gauss_panels(np.array([-1.0, 1.0]), defaults.CALCULUS_NODES[draws.d - 1])
    weights = reduce(np.multiply.outer, [weights / 2] * draws.d).ravel()
    for first, last, _, values in cell_values(draws, *cells_between(edges), nodes):
        total += (last - first).prod(axis=1) @ (weights @ values)
    return (-1) ** np.count_nonzero(corners[0] > corners[1]) * total[source.order]


def _natural_limit(draws: Draws, side: int, axis: int) -> float:
    """Infinity if the function vanishes that way, as a density does, and else the view's end."""
    window, sign = draws.source.view.window, 2 * side - 1
    far = (window.low + window.high)[None] / 2
    near = np.linspace(window.low, window.high, 9)[1:-1]
    if (detail := draws.source.view.detail) is not None:
        near = np.r_[near, detail[1:-1, None]]
    step = sign * (window.high - window.low) * (np.arange(draws.d) == axis)
    size = np.abs(values := draws.at(near)).max()
    with suppress(ValueError):  # it is not even defined there
        vanishes = np.abs(draws.at(far + 1e20 * step)).max() <= _NEGLIGIBLE * size
        if vanishes and np.abs(draws.at(near + step) - values).max() > 1e-6 * size:  # no period
            return sign * math.inf
    return (window.low, window.high)[side][axis]


def _trimmed(axis: Axis, draws: Draws, low: float, high: float) -> Array:
    """The first edges, without outer panels that add nothing to the integral."""
    edges = axis.seeds(low, high)
    if len(edges) < 2:
        raise ValueError("a and b are too far from the data")
    if draws.d == 1 and np.isinf([low, high]).any():  # one draw's tail may outlast all the others'
        axis = replace(axis, draws=draws)
    shares = axis.measure(edges[:-1], edges[1:])[2] * np.diff(edges)
    needed = shares > _NEGLIGIBLE * shares.sum()
    if (np.isinf([low, high]) & (shares[[0, -1]] > 1e-6 * shares.sum())).any():
        raise ValueError(f"the integral of the {axis.draws.label} diverges; give finite a and b")
    return edges[max(needed.argmax() - 1, 0) : len(edges) + 1 - needed[::-1].argmax()]


@serial_blas
def highest(draws: Draws, a: Any, b: Any, sign: int) -> tuple[Array, Array]:
    """Where sign × each draw is highest, as (draws, d), and the draw's value there."""
    source, (low, high) = draws.source, finite_box(draws, a, b)
    window = Window(low, high, source.view.window.rings)
    first, last = cells_between(resolve(draws, low, high))
    winners = np.unique(_search(draws, first, last, window, sign)[2])
    # A second look, at halves of the few cells that hold some draw's peak.
    ends = np.linspace(first[winners], last[winners], 3, axis=-1)
    first, last = map(np.concatenate, zip(*map(cells_between, ends), strict=True))
    where, best, _ = _search(draws, first, last, window, sign)
    return where[source.order], sign * best[source.order]


def _search(
    draws: Draws, low: Array, high: Array, window: Window, sign: int
) -> tuple[Array, Array, Array]:
    """Each draw's highest point in these cells, its height, and the index of its cell."""
    nodes, count = chebyshev_rule(defaults.CALCULUS_NODES[draws.d - 1])[0], len(draws.source.order)
    best, where = np.full(count, -np.inf), np.zeros((count, draws.d))
    winners, done = np.zeros(count, int), 0
    for first, last, points, values in cell_values(draws, low, high, nodes):
        values *= sign
        inside = window.contains(points.reshape(-1, draws.d)).reshape(points.shape[:2])
        allowed = values if inside.all() else np.where(inside[..., None], values, -np.inf)
        tops, ranges = allowed.max(axis=1), np.ptp(values, axis=1)
        # Between its nodes a cell's polynomial rises by a small part of its range at most.
        hopeful = tops + 0.2 * ranges >= np.maximum(best, tops.max(axis=0))
        cell, draw = np.nonzero(hopeful & np.isfinite(tops))
        x, heights = points[cell, allowed[cell, :, draw].argmax(axis=1)], tops[cell, draw]
        for some in np.array_split(np.arange(len(cell)), len(cell) // 2048 + 1):
            box = first[cell[some]], last[cell[some]]
            peak, height = _summits(values[cell[some], :, draw[some]], *box, window)
            better = height > heights[some]
            x[some[better]], heights[some[better]] = peak[better], height[better]
        np.maximum.at(best, draw, heights)
        won = heights == best[draw]
        where[draw[won]], winners[draw[won]] = x[won], done + cell[won]
        done += len(first)
    if np.isinf(best).any():
        raise ValueError("a and b enclose no part of the window")
    return where, best, winners


def _summits(values: Array, low: Array, high: Array, window: Window) -> tuple[Array, Array]:
    """The highest point of the polynomial through each row of values, by ever finer grids.

    Across a step the polynomial would overshoot, so there the height is −∞.
    """
    (m, d), rows = low.shape, np.arange(len(low))
    count = defaults.CALCULUS_NODES[d - 1]
    to_coefficients = np.broadcast_to(chebyshev_rule(count)[1], (m, d, count, count))
    c = _along_axes(to_coefficients, values)
    last = np.indices([count] * d).max(axis=0).ravel() >= count - 2
    smooth = np.abs(c[:, last]).max(axis=1) <= 0.01 * np.ptp(values, axis=1)
    centre, offsets = np.zeros((m, d)), np.linspace(-1, 1, _FIRST_GRID[d - 1])
    for _ in range(_ZOOMS):
        t = np.clip(centre[..., None] + offsets, -1, 1)
        grid = np.indices([len(offsets)] * d).reshape(d, -1).T
        heights = _along_axes(chebyshev.chebvander(t, count - 1), c)
        if window.rings:
            x = low[:, None] + (high - low)[:, None] * (t[:, np.arange(d), grid] + 1) / 2
            heights[~window.contains(x.reshape(-1, d)).reshape(heights.shape)] = -np.inf
        top = heights.argmax(axis=1)
        centre = t[rows[:, None], np.arange(d), grid[top]]
        offsets = 0.6 * (offsets[1] - offsets[0]) * np.arange(-2, 3)
    return low + (high - low) * (centre + 1) / 2, np.where(smooth, heights[rows, top], -np.inf)


def _along_axes(matrices: Array, flat: Array) -> Array:
    """Apply each row's matrices, of shape (rows, d, new, old), along the d axes of its tensor."""
    rows, d, new, old = matrices.shape
    for axis in range(d):
        rest = flat.shape[1] // old
        turned = flat.reshape(rows, old, rest).transpose(0, 2, 1)
        flat = (turned @ matrices[:, axis].transpose(0, 2, 1)).reshape(rows, rest * new)
    return flat
