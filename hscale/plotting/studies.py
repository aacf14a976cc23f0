"""Plots of simulation studies against the sample size."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.plotting import curves

_MARKERS = "osD^vP"
_COLUMN, _TYPE = 3.4, 8  # a journal's column in inches, and its figures' type in points


def _axes(ax: Any, title: str, ylabel: str) -> tuple[Any, Any]:
    """The axes, and the size of their legend's type. A caller's axes keep their own style."""
    own = ax is None
    if own:
        (ax,) = curves.new_figure(1, 1, _COLUMN, 2.8)[1]
    ax.set_xscale("log")
    curves.label(ax, "sample size n", ylabel, title)
    if own:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(which="both", labelsize=_TYPE)
        for text in ax.title, ax.xaxis.label, ax.yaxis.label:
            text.set_fontsize(_TYPE + 1)
    return ax, _TYPE if own else "small"


def _legend(ax: Any, size: Any, title: str | None = None, **style: Any) -> None:
    """Names are users' text. If many would hide the points of our own figure, they go below it."""
    compact = {"fontsize": size, "title_fontsize": size, "frameon": False, "labelspacing": 0.25}
    labels, holder = ax.get_legend_handles_labels()[1], ax
    if size == _TYPE and len(labels) > 3:
        holder, columns = ax.figure, min(3, max(1, 60 // (5 + max(map(len, labels)))))
        style |= {"loc": "outside lower center", "ncols": columns, "columnspacing": 1}
        holder.set_figheight(2.7 + 0.15 * -(-len(labels) // columns))
    for text in holder.legend(title=title, **compact, **style).get_texts():
        text.set_parse_math(False)


def plot_rates(series: Mapping[str, Any], ylabel: str, title: str, ax: Any = None) -> Any:
    """Each named `LossCurve`, with two standard errors and a line of the theorem's slope.

    The line passes through the largest size's value, where the theorem is nearest to holding.
    """
    ax, size = _axes(ax, title, ylabel)
    for (name, curve), marker in zip(series.items(), cycle(_MARKERS)):
        known, sizes = not np.isnan(curve.theory), curve.sizes
        slopes = (f"{curve.slope:.3f}" + f" ({curve.theory:.3f})" * known).replace("-", "−")
        bars = np.where(np.isfinite(curve.errors), 2 * curve.errors, 0)
        style = {"fmt": marker, "markersize": 3.5, "elinewidth": 0.8, "label": f"{name}: {slopes}"}
        colour = ax.errorbar(sizes, curve.values, bars, **style)[0].get_color()
        if known:
            ends = np.array([sizes.min(), sizes.max()])
            line = curve.values[sizes.argmax()] * (ends / ends[1]) ** curve.theory
            ax.plot(ends, line, color=colour, linewidth=1, alpha=0.6)
        else:
            order = np.argsort(sizes)
            ax.plot(sizes[order], curve.values[order], ":", color=colour, linewidth=0.8)
    ax.set_yscale("log")
    lines = any(not np.isnan(curve.theory) for curve in series.values())
    _legend(
        ax,
        size,
        "slope" + " (theorem's line)" * lines,
        loc="lower left",
        handletextpad=0,
        borderpad=0,
    )
    return ax


def plot_coverage(
    sizes: Array,
    coverage: Mapping[str, Array],
    level: float,
    standard_error: float,
    title: str,
    ax: Any = None,
) -> Any:
    """Each named coverage, over a strip of two standard errors about `level`."""
    (ax, type_size), order = _axes(ax, title, "coverage (%)"), np.argsort(sizes)
    strip = 100 * (level + np.array([-2, 2]) * standard_error)
    ax.axhspan(*strip, color=curves.ink(0.1), linewidth=0, label=f"{100 * level:g}% ± 2 s.e.")
    ax.axhline(100 * level, color="0.5", linewidth=0.8)
    # Sets often cover alike, so markers are hollow and shrink, to show through each other.
    diameters = np.maximum(8 - 1.2 * np.arange(len(coverage)), 3)
    for (name, shares), size, marker in zip(coverage.items(), diameters, cycle(_MARKERS)):
        style = {"marker": marker, "markersize": size, "fillstyle": "none", "linewidth": 1}
        ax.plot(sizes[order], 100 * shares[order], label=name, **style)
    _legend(ax, type_size)
    return ax
