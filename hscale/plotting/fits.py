"""The overview that each kind of fit draws of itself."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.plotting import curves, maps
from hscale.plotting.functions import SLICES, Sheet, draw_arrows, draw_curve


def _curves(functions: list[Any], level: float) -> tuple[Any, Any]:
    figure, axes = curves.curve_figure(len(functions), 7, 2.9 if len(functions) < 3 else 2.4)
    for f, ax in zip(functions, axes, strict=True):
        draw_curve(f, ax, level, simultaneous=False, color="C0")
    return figure, axes


def _three_maps(f: Any, level: float, points: Array | None) -> Any:
    sheet = Sheet(f)
    figure, axes = sheet.figure(3)
    sheet.draw(axes[:1], sheet.evaluate(f, "mean"), f"{f.label}: posterior mean", False)
    sheet.draw(axes[1:2], sheet.evaluate(f, "sd"), "posterior sd", False, cmap="magma")
    title = "gradient, with arrows where credible"
    sheet.draw(axes[2:], sheet.evaluate(f.gradient, "mean"), title, False, cmap="cividis")
    draw_arrows(f.gradient, axes[2], level)
    if points is not None:
        xy = [column.for_plot(x) for column, x in zip(sheet.view.columns, points.T, strict=True)]
        axes[0].plot(*xy, ".", color="white", markersize=min(3, 60 / (1 + len(points)) ** 0.5))
    return figure


def plot_function_and_slope(f: Any, level: float, points: Array | None = None) -> Any:
    """A function with its derivative: curves, maps, or slices along the last of three axes."""
    if f.d == 1:
        figure, axes = _curves([f, f.gradient], level)
        axes[0].legend(frameon=False)
        return figure
    if f.d == 2:
        return _three_maps(f, level, points)
    sheet, change = Sheet(f, 110**2), f.derivative((0, 0, 1))
    figure, axes = sheet.figure(2 * SLICES)
    sheet.draw(axes[:SLICES], sheet.evaluate(f, "mean"), f.label, False)
    sheet.draw(axes[SLICES:], sheet.evaluate(change, "mean"), change.label, True)
    return figure


def plot_density(fit: Any, level: float) -> Any:
    """See `DensityFit.plot`."""
    if len(fit.names) == 2:
        figure = _three_maps(fit.density, level, None)
        _mark_atoms(fit, (0, 1), figure.axes[0])
        return figure
    if len(fit.names) == 3:
        figure, axes = curves.new_figure(1, 3, 4.6, 3.9)
        for pair, ax in zip(combinations(range(3), 2), axes, strict=True):
            sheet = Sheet(marginal := fit.marginal(pair), 72**2)
            sheet.draw([ax], sheet.evaluate(marginal, "mean", 48), marginal.label, False)
            _mark_atoms(fit, pair, ax)
        return figure
    figure, axes = _curves([fit.density, fit.score] + [fit.cdf] * (fit.law is not None), level)
    axes[1].set_ylabel("score")
    if fit.law is not None:
        axes[2].set_ylabel("cdf, as recorded")
    _draw_atoms(fit, axes[0], level)
    if fit.histogram is not None:
        heights, edges = fit.histogram
        edges = fit.view.columns[0].for_plot(edges)
        axes[0].stairs(heights, edges, fill=True, color=curves.ink(0.12), zorder=0, label="data")
    axes[0].set_ylim(bottom=0)
    axes[0].legend(frameon=False)
    # Where there is next to no mass the score is barely known, and would set the scale.
    inner = np.median(fit._quantiles(np.linspace(0.01, 0.99, 50)), axis=1)
    lower, upper = fit.score.band(fit.view.columns[0].natural(inner), level)
    least, most = np.sort(lower)[2], np.sort(upper)[-3]  # and so would a step
    margin = 0.5 * (most - least)
    bottom, top = axes[1].get_ylim()
    axes[1].set_ylim(max(bottom, least - margin), min(top, most + margin))
    return figure


def _mark_atoms(fit: Any, pair: tuple[int, ...], ax: Any) -> None:
    """On a map, a dot or a line for each point mass, with its probability in a legend."""
    columns, marks = [fit.view.columns[axis] for axis in pair], list[Any]()
    for values, draws in zip(fit.atom_values[:, pair], fit.atom_draws, strict=True):
        style = {"color": f"C{1 + len(marks)}", "label": f"{draws.mean():.1%}", "clip_on": False}
        fixed = [i for i in (0, 1) if not np.isnan(values[i])]
        places = [columns[i].for_plot(values[[i]])[0] for i in fixed]
        if len(fixed) == 2:
            marks += ax.plot(*places, "o", **style)
        elif fixed:
            marks.append((ax.axvline, ax.axhline)[fixed[0]](places[0], linewidth=2, **style))
    if marks:
        ax.legend(handles=marks, title="point mass", fontsize="small", title_fontsize="small")


def _draw_atoms(fit: Any, ax: Any, level: float) -> None:
    """Stems on a scale of their own, since a probability is no density."""
    if not len(fit.atom_draws):
        return
    x, mean = fit.view.columns[0].for_plot(fit.atom_values[:, 0]), fit.atom_draws.mean(axis=1)
    ends = np.quantile(fit.atom_draws, [(1 - level) / 2, (1 + level) / 2], axis=1)
    twin = ax.twinx()
    twin.vlines(x, 0, mean, color="C1")
    twin.errorbar(x, mean, np.abs(ends - mean), fmt="o", color="C1", capsize=3, clip_on=False)
    twin.set_ylim(bottom=0)
    twin.set_ylabel("point mass", color="C1")


def _trend_and_cycles(fit: Any, trend: Any, intensity: Any, level: float) -> Any:
    """The trend and, in one dimension, the intensity over a few periods of each cycle."""
    if trend.d > 1:
        return plot_function_and_slope(trend, level)
    figure, axes = curves.new_figure(1 + len(fit.periods), 1, 7, 2.6)
    draw_curve(trend, axes[0], level, simultaneous=False, color="C0")
    axes[0].legend(frameon=False)
    view, window = fit.view, fit.view.window
    for ax, period in zip(axes[1:], np.sort(fit.periods.mean(axis=1))[::-1], strict=True):
        ends = np.clip(
            (window.low + window.high) / 2 + [[-period], [period]], window.low, window.high
        )
        near = replace(
            view, window=replace(window, low=ends[0], high=ends[1]), repeats=0, detail=None
        )
        source = replace(intensity.source, view=near)
        draw_curve(replace(intensity, source=source), ax, level, simultaneous=False, color="C0")
        ax.set_title(f"period {period:.5g}", fontsize="medium")
        ax.set_ylim(bottom=0)
    return figure


def plot_intensity(fit: Any, level: float, points: Array | None) -> Any:
    """See `IntensityFit.plot`."""
    per = f" per {fit.time_unit}" if fit.time_unit else ""
    intensity = replace(fit.intensity, name="intensity" + per)
    if len(fit.periods):
        figure = _trend_and_cycles(fit, replace(fit.trend, name="trend" + per), intensity, level)
    else:
        figure = plot_function_and_slope(intensity, level, points)
    if len(fit.names) == 1:
        ax = figure.axes[0]
        ax.set_ylim(bottom=0)
        if points is not None:
            x = fit.view.columns[0].for_plot(points[:, 0])
            heights, along = np.full(len(x), 0.02), ax.get_xaxis_transform()
            ax.plot(x, heights, "|", color=curves.ink(0.4), transform=along)
    return figure


def plot_residuals(residuals: Any, ax: Any) -> Any:
    """See `Residuals.plot`."""
    view = residuals.view
    ax = ax or curves.new_figure(1, 1, 6.4, 4.2)[1][0]
    edges = residuals.edges
    if len(edges) == 3:
        totals = {name: getattr(residuals, name).sum(axis=2) for name in ("observed", "expected")}
        residuals = replace(residuals, **totals)
    title = f"Pearson residuals (p = {residuals.p_value:.2f})"
    if len(edges) == 1:
        ax.stairs(
            residuals.pearson,
            curves.placed(ax.xaxis, view.columns[0], edges[0]),
            baseline=0,
            fill=True,
        )
        ax.axhspan(-2, 2, color=curves.ink(0.1), linewidth=0, zorder=0)
        curves.label(ax, view.columns[0].label, title=title)
        return ax
    style = maps.colours(np.full(1, max(3, np.abs(residuals.pearson).max())), True, {})
    image = maps.heat(ax, view, edges, residuals.pearson, **style)
    maps.colour_bar(image, [ax])
    curves.label(ax, view.columns[0].label, view.columns[1].label, title)
    return ax
