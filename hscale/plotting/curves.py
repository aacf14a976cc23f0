"""Curves with bands. Labels are users' text, so none is read as mathematics."""

from typing import Any
from weakref import WeakSet

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data import dates
from hscale.data.columns import Column

_OWN: WeakSet[Any] = WeakSet()  # only these figures are styled: a caller's stay as they are


def new_figure(rows: int, columns: int, width: float, height: float, **sharing: Any) -> Any:
    """A figure and its flat array of axes, each of this size in inches."""
    plt = checks.extra("matplotlib.pyplot", "plot", "plot")
    size = (columns * width, rows * height)
    figure, axes = plt.subplots(
        rows, columns, figsize=size, layout="compressed", squeeze=False, **sharing
    )
    _OWN.add(figure)
    return figure, axes.ravel()


def curve_figure(rows: int, width: float, height: float) -> Any:
    """A column of axes for curves, which run from edge to edge."""
    figure, axes = new_figure(rows, 1, width, height, sharex=True)
    for ax in axes:
        ax.set_xmargin(0)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def ink(alpha: float = 1.0) -> tuple[float, ...]:
    """The colour of text, which shows on the background of any style."""
    from matplotlib import colors, rcParams

    return colors.to_rgba(rcParams["text.color"], alpha)


def label(ax: Any, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Set each label that is given, unless there is one already, or no ticks to go with it."""
    # On polar axes they would lie over the ticks.
    for axis, text in ((ax.xaxis, x), (ax.yaxis, y)) if ax.name != "polar" else ():
        tick = axis.majorTicks[0]
        if (
            text
            and not axis.get_label_text()
            and (tick.label1.get_visible() or tick.label2.get_visible())
        ):
            axis.set_label_text(text, parse_math=False)
    if title and not ax.get_title():
        ax.set_title(title, parse_math=False)


def legend(ax: Any, beside: bool = False) -> None:
    """Name each line that has a gid. Unlike a label, that may begin with an underscore."""
    lines = [line for line in ax.lines if line.get_gid()]
    names = [line.get_gid() for line in lines]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if beside else {}
    for text in ax.legend(
        lines, names, frameon=False, ncols=1 + len(lines) // 11, **place
    ).get_texts():
        text.set_parse_math(False)


def placed(axis: Any, column: Column, numbers: Array) -> Array:
    """Values to draw along an axis. If they are its first dates, it shows them in their zone."""
    values = column.for_plot(numbers)
    if values.dtype.kind == "M" and not axis.have_units():
        from matplotlib.dates import ConciseDateFormatter

        zone = None if column.zone is None else dates.time_zone(column.zone)
        axis.axis_date(zone)
        if axis.axes.figure in _OWN:
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator(), zone))
    return values


def band(
    ax: Any, x: Array, mean: Array, ends: tuple[Array, Array], name: str, **style: Any
) -> None:
    """A mean curve inside its shaded band, with a line at zero if the band crosses it."""
    (line,) = ax.plot(x, mean, **{"label": "posterior mean", **style})
    shading = {"color": line.get_color(), "alpha": 0.25, "rasterized": line.get_rasterized()}
    ax.fill_between(x, *ends, linewidth=0, label=name, **shading)
    crosses = mean.dtype.kind == "f" and np.min(ends[0]) < 0 < np.max(ends[1])
    if crosses and ax.name == "rectilinear" and ax.get_yscale() != "log":
        ax.axhline(0, color=ink(0.6), linewidth=0.6, zorder=1)
