"""Curves with bands. Labels are users' text, so none is read as mathematics."""

from typing import Any

import numpy as np

from hscale.checks import Array


def new_figure(rows: int, columns: int, width: float, height: float, **sharing: Any) -> Any:
    """A figure and its flat array of axes, each of this size in inches."""
    import matplotlib.pyplot as plt

    size = (columns * width, rows * height)
    figure, axes = plt.subplots(
        rows, columns, figsize=size, layout="compressed", squeeze=False, **sharing
    )
    return figure, axes.ravel()


def label(ax: Any, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Set those of the labels that are given."""
    for setter, text in ((ax.set_xlabel, x), (ax.set_ylabel, y), (ax.set_title, title)):
        if text is not None:
            setter(text, parse_math=False)


def concise_dates(axis: Any, values: Array) -> None:
    """Short tick labels, if the axis shows dates."""
    if values.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))


def band(
    ax: Any, x: Array, mean: Array, ends: tuple[Array, Array], name: str, **style: Any
) -> None:
    """A mean curve inside its shaded band, with a line at zero if the band crosses it."""
    (line,) = ax.plot(x, mean, **{"label": "posterior mean", **style})
    ax.fill_between(x, *ends, color=line.get_color(), alpha=0.25, linewidth=0, label=name)
    if mean.dtype.kind == "f" and np.min(ends[0]) < 0 < np.max(ends[1]):
        ax.axhline(0, color="0.4", linewidth=0.6, zorder=1)
    ax.set_xlim(x[0], x[-1])
    ax.spines[["top", "right"]].set_visible(False)
    concise_dates(ax.xaxis, x)
