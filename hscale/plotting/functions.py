"""Pictures of random functions."""

from dataclasses import replace
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.columns import natural_points
from hscale.plotting import curves, maps
from hscale.tensors import mesh

SLICES = 4
_MAP_DRAWS = 250
_PIXELS = 160**2
_ARROWS = 22


def draw_curve(f: Any, ax: Any, level: float, simultaneous: bool, **style: Any) -> None:
    """The mean and the band of a function of one coordinate."""
    costly = f.source.batch < 16 < len(f.source.order) // 16  # as for a marginal of three axes
    f = replace(f, source=f.source.thinned(_MAP_DRAWS)) if costly else f
    (column,), (numbers,) = f.source.view.columns, f.source.view.grid(128 if costly else 512)
    x = column.natural(numbers)
    name = f"{100 * level:g}% band" + ", simultaneous" * simultaneous
    output = f.source.output
    mean, lower, upper = (
        curves.placed(ax.yaxis, output, output.numbers("x", values))
        for values in (f.mean(x), *f.band(x, level, simultaneous))
    )
    curves.band(ax, curves.placed(ax.xaxis, column, numbers), mean, (lower, upper), name, **style)
    curves.label(ax, column.label, replace(output, name=f.label).label)


class Sheet:
    """A grid over the first two axes of a function's view, at some values of any third."""

    def __init__(self, f: Any, pixels: int = _PIXELS, slices: int = SLICES) -> None:
        self.view = view = f.source.view
        low, high = view.window.low, view.window.high
        ratio = (high - low)[0] / (high - low)[1] if view.equal_aspect else 1.0
        self.ratio = float(np.clip(ratio, 1 / 20, 20))
        counts = np.maximum(np.sqrt(pixels * np.array([self.ratio, 1 / self.ratio])), 3).astype(int)
        self.axes = [np.linspace(low[i], high[i], counts[i]) for i in range(2)]
        if f.d == 3:
            self.axes.append(low[2] + (high - low)[2] * (np.arange(slices) + 0.5) / slices)
        self.points = mesh(self.axes)
        self.shape = (*counts, -1)
        self.edges = [np.r_[x[0], (x[1:] + x[:-1]) / 2, x[-1]] for x in self.axes[:2]]
        self.inside = replace(view.window, low=low[:2], high=high[:2]).volumes(self.edges) > 0

    def evaluate(self, f: Any, summary: str, draws: int = _MAP_DRAWS) -> Array:
        """The "mean" or "sd" as (x, y, slice), by length if the function is a gradient."""
        quick = replace(f, source=f.source.thinned(draws), progress=False)
        values = getattr(quick, summary)(natural_points(self.points, self.view.columns))
        return (np.linalg.norm(values, axis=1) if values.ndim > 1 else values).reshape(self.shape)

    def figure(self, panels: int) -> Any:
        """A figure with this many maps: side by side, or stacked if they are wide."""
        if self.ratio > 1.7 and len(self.axes) == 2:
            return curves.new_figure(panels, 1, 8, 6.3 / self.ratio + 0.8, sharex=True)
        rows = -(-panels // SLICES)
        height = (3.6, 3.0)[len(self.axes) - 2] / max(self.ratio, 1)
        width = height * max(self.ratio, 0.3) + (1.1, 0.3)[len(self.axes) - 2]
        return curves.new_figure(
            rows, panels // rows, width, height + 0.5, sharex=True, sharey=True
        )

    def draw(self, axes: Any, values: Array, title: str, signed: bool, **style: Any) -> None:
        """One map for each slice, on a common colour scale."""
        columns, style = self.view.columns, maps.colours(values[self.inside], signed, style)
        for index, ax in enumerate(axes):
            image = maps.heat(ax, self.view, self.edges, values[..., index], **style)
            at = (
                f"{columns[2].name} = {columns[2].brief(self.axes[2], index)}"
                if columns[2:]
                else title
            )
            curves.label(ax, columns[0].label, columns[1].label, at)
        maps.colour_bar(image, axes, title if columns[2:] else None)


def draw_arrows(gradient: Any, ax: Any, level: float) -> None:
    """Arrows uphill, wherever a component of the gradient is credibly not zero."""
    sheet = Sheet(gradient, _ARROWS**2 // 2)
    view, points = sheet.view, sheet.points
    if any(column.kind != "number" for column in view.columns):
        return
    points = points[sheet.inside.ravel() & _interior(sheet).ravel()]
    points = points[gradient.sign(points, level, simultaneous=False).any(axis=1)]
    scale = 1 if view.equal_aspect else view.window.high - view.window.low
    maps.arrows(ax, points, gradient.mean(points) * scale, len(sheet.axes[0]))


def _interior(sheet: Sheet) -> Array:
    """Grid points whose neighbours are all in the window, so that an arrow stays inside it."""
    padded = np.pad(sheet.inside, 1)
    return padded[2:, 1:-1] & padded[:-2, 1:-1] & padded[1:-1, 2:] & padded[1:-1, :-2]


def plot_function(f: Any, ax: Any, level: float, simultaneous: bool, style: dict[str, Any]) -> Any:
    """See `RandomFunction.plot`."""
    if f.d == 1:
        ax = ax or curves.curve_figure(1, 6.4, 3.8)[1][0]
        draw_curve(f, ax, level, simultaneous, **style)
        return ax
    sheet = Sheet(f, slices=SLICES if ax is None else 1)
    axes = sheet.figure(SLICES if f.d == 3 else 1)[1] if ax is None else [ax]
    vector = len(f.orders) > 1
    signed = not vector and bool(np.any(f.orders))
    sheet.draw(
        axes, sheet.evaluate(f, "mean"), "length of the " * vector + f.label, signed, **style
    )
    if vector and f.d == 2:
        draw_arrows(f, axes[0], level)
    return axes[0] if len(axes) == 1 else axes
