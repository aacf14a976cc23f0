"""The overview of several groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from hscale.plotting import curves
from hscale.plotting.functions import Sheet, draw_curve
from hscale.plotting.survival import draw_steps, limit_hazards

_MOST_NAMED = 10  # groups, which is how many colours there are
_MOST_MAPS = 12


def plot_groups(groups: Any, level: float) -> Any:
    """See `GroupFits.plot`."""
    functions = [fit._exported().function for fit in groups.fits]
    if functions[0].d > 1:
        return _maps(groups, functions)
    if groups.fits[0].kind == "survival":
        return _survivals(groups, level)
    signals = groups.fits[0].kind == "signal"
    figure, (top, bottom) = curves.curve_figure(2, 7, 3.1)
    for g, f in enumerate(functions):
        _draw(f, top, level, g, groups.texts)
        if g or len(groups) > 2:
            compared = f - functions[0] if signals else groups.probability(list(groups)[g])
            if g or not signals:
                _draw(compared, bottom, level, g, groups.texts)
    first, last = groups.texts[0], groups.texts[-1] if len(groups) == 2 else "each group"
    bottom.set_ylabel(
        f"difference from “{first}”" if signals else f"probability of {last}", parse_math=False
    )
    if not signals:
        top.set_ylim(bottom=0)
        bottom.set_ylim(0, 1)
    _name(groups, top, level)
    return figure


def _survivals(groups: Any, level: float) -> Any:
    figure, (top, bottom) = curves.curve_figure(2, 7, 3.1)
    for g, fit in enumerate(groups.fits):
        _draw(fit.survival, top, level, g, groups.texts)
        _draw(fit.hazard, bottom, level, g, groups.texts)
        if len(groups) <= _MOST_NAMED:
            draw_steps(fit, top, color=f"C{g}")
    top.set_ylim(0, 1.02)
    limit_hazards([fit.hazard for fit in groups.fits], bottom, level)
    top.set_ylabel("survival, over the data's steps" if len(groups) <= _MOST_NAMED else "survival")
    _name(groups, top, level)
    return figure


def _name(groups: Any, top: Any, level: float) -> None:
    """The legend and the title."""
    if len(groups) <= 2 * _MOST_NAMED:
        curves.legend(top, beside=len(groups) > 3)
    title = f"{100 * level:g}% bands; " * (len(groups) <= _MOST_NAMED)
    curves.label(
        top, title=f"{title}log Bayes factor {groups.log_bayes_factor:.1f} that they differ"
    )


def _draw(f: Any, ax: Any, level: float, index: int, names: tuple[str, ...]) -> None:
    """With its band, unless there are too many groups for bands to be told apart."""
    if len(names) <= _MOST_NAMED:
        draw_curve(f, ax, level, False, color=f"C{index}", gid=names[index])
        return
    (column,), (x,) = f.source.view.columns, f.source.view.grid(128)
    mean = replace(f, source=f.source.thinned(100)).mean(column.natural(x))
    ax.plot(
        curves.placed(ax.xaxis, column, x),
        mean,
        color=_shade(index, len(names)),
        linewidth=1,
        gid=names[index],
    )
    curves.label(ax, column.label, f.label)


def _shade(index: int, count: int) -> Any:
    from matplotlib import colormaps

    return colormaps["tab20"](index) if count <= 2 * _MOST_NAMED else ("C0", 0.4)


def _maps(groups: Any, functions: list[Any]) -> Any:
    """A map of each group, and one of the comparison if there are two. A third axis is cut."""
    shown = list(zip(groups.texts, functions, strict=True))[:_MOST_MAPS]
    signals = groups.fits[0].kind == "signal"
    if len(groups) == 2 and signals:
        shown.append((" − ".join(groups.texts[::-1]), functions[1] - functions[0]))
    elif len(groups) == 2:
        shown.append((f"probability of {groups.texts[1]}", groups.probability(list(groups)[1])))
    sheets = [Sheet(f, 100**2, slices=1) for _, f in shown]
    columns = min(len(shown), 3 + (len(shown) in (4, 7, 8) or len(shown) > 9))
    ratio = float(np.clip(sheets[0].ratio, 0.4, 2.5))
    size = 3.1 * min(ratio, 1) + 1.2, 3.1 / max(ratio, 1) + 0.6
    figure, axes = curves.new_figure(-(-len(shown) // columns), columns, *size)
    for index, ((title, f), sheet, ax) in enumerate(zip(shown, sheets, axes, strict=False)):
        ax.set_title(title, parse_math=False)
        sheet.draw([ax], sheet.evaluate(f, "mean", 100), f.label, signals and index >= len(groups))
    for ax in axes[len(shown) :]:
        ax.remove()
    return figure
