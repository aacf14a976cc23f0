"""Plots of simulation studies against the sample size."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.plotting import curves

_MARKERS = "osD^vP"


def _axes(ax: Any, title: str, ylabel: str) -> Any:
    if ax is None:
        (ax,) = curves.new_figure(1, 1, 6.4, 4.8)[1]
        ax.spines[["top", "right"]].set_visible(False)
    ax.set_xscale("log")
    curves.label(ax, "sample size n", ylabel, title)
    return ax


def plot_rates(
    sizes: Array,
    values: Array,
    errors: Array,
    slopes: Array,
    labels: Sequence[str],
    title: str,
    ax: Any = None,
) -> Any:
    """Each column of `values`, with two standard errors and a line of the given log-log slope.

    The line starts at the smallest size's value, so that points below it beat the slope.
    """
    ax, first = _axes(ax, title, "W₂ distance to the truth"), sizes.argmin()
    ends = np.array([sizes.min(), sizes.max()])
    bars = np.where(np.isfinite(errors), 2 * errors, 0)
    for y, bar, slope, label, marker in zip(values.T, bars.T, slopes, labels, cycle(_MARKERS)):
        colour = ax.errorbar(sizes, y, bar, fmt=marker, markersize=4, label=label)[0].get_color()
        ax.plot(ends, y[first] * (ends / ends[0]) ** slope, color=colour, linewidth=1, alpha=0.6)
    ax.set_yscale("log")
    compact = {"fontsize": "small", "title_fontsize": "small", "handletextpad": 0, "borderpad": 0}
    ax.legend(title="slope (theorem's line)", loc="lower left", frameon=False, **compact)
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
    ax, order = _axes(ax, title, "coverage (%)"), np.argsort(sizes)
    strip = 100 * (level + np.array([-2, 2]) * standard_error)
    ax.axhspan(*strip, color=curves.ink(0.1), linewidth=0, label=f"{100 * level:g}% ± 2 s.e.")
    ax.axhline(100 * level, color="0.5", linewidth=0.8)
    # Sets often cover alike, so markers are hollow and shrink, to show through each other.
    diameters = np.maximum(10 - 1.5 * np.arange(len(coverage)), 4)
    for (name, shares), size, marker in zip(coverage.items(), diameters, cycle(_MARKERS)):
        style = {"marker": marker, "markersize": size, "fillstyle": "none", "linewidth": 1}
        ax.plot(sizes[order], 100 * shares[order], label=name, **style)
    ax.legend(fontsize="small")
    return ax
