"""Survival functions over their Kaplan–Meier steps, and hazards."""

from dataclasses import replace
from typing import Any

import numpy as np

from hscale.geometry.windows import Window
from hscale.plotting import curves
from hscale.plotting.functions import draw_curve

_BEYOND = 0.15  # of the data's range, over which a plot shows how little is known of the tail


def draw_steps(fit: Any, ax: Any, **style: Any) -> None:
    """The Kaplan–Meier curve, or Turnbull's."""
    edges, heights = fit.steps
    edges = fit.view.columns[0].for_plot(np.maximum(edges, fit.view.window.low))
    ax.stairs(heights, edges, baseline=None, linewidth=0.8, zorder=3, **style)


def limit_hazards(hazards: list[Any], ax: Any, level: float) -> None:
    """A scale on which a pole at the start and the doubt at the end do not flatten the rest."""
    view = hazards[0].source.view
    x = view.columns[0].natural(np.linspace(view.window.low, view.window.high, 41)[1:, 0])
    tops = [
        max(np.quantile(f.band(x, level)[1], 0.75), np.quantile(f.mean(x), 0.95)) for f in hazards
    ]
    ax.set_ylim(0, min(ax.get_ylim()[1], 1.6 * max(tops)))


def plot_survival(fit: Any, level: float) -> Any:
    """See `SurvivalFit.plot`."""
    figure, (top, bottom) = curves.curve_figure(2, 7, 2.9)
    view, (low,), (high,) = fit.view, fit.view.window.low, fit.view.window.high
    end = min(high + _BEYOND * (high - low), fit.field.frame.high[0])
    wider = replace(fit, view=replace(view, window=Window(view.window.low, np.array([end]))))
    draw_curve(wider.survival, top, level, False, color="C0")
    draw_curve(fit.hazard, bottom, level, False, color="C0")
    for ax in (top, bottom):
        span = view.columns[0].for_plot(np.array([high, end]))
        ax.axvspan(*span, color=curves.ink(0.06), linewidth=0, label="beyond the data")
    draw_steps(
        fit, top, color=curves.ink(0.8), label="Turnbull" if fit.kinds[1] else "Kaplan–Meier"
    )
    top.set_ylim(0, 1.02)
    top.legend(frameon=False)
    limit_hazards([fit.hazard], bottom, level)
    return figure
