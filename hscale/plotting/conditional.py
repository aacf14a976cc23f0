"""The overview of a conditional density."""

from dataclasses import replace
from typing import Any

from hscale.data.columns import natural_points
from hscale.plotting import curves
from hscale.plotting.functions import Sheet, draw_curve

_LEVELS = (0.9, 0.5, 0.1)


def plot_conditional(fit: Any, level: float) -> Any:
    """See `ConditionalFit.plot`."""
    value, *covariates = fit.view.columns
    quantiles = [fit.quantile_curve(p) for p in _LEVELS]
    if len(covariates) == 1:
        figure, (ax, last) = curves.new_figure(1, 2, 5.2, 3.9)
        for index, (p, f) in enumerate(zip(_LEVELS, quantiles, strict=True)):
            named = replace(f, name=value.name)
            draw_curve(named, ax, level, False, color=f"C{3 + index}", gid=f"{100 * p:g}% quantile")
        ax.set_xmargin(0)
        curves.legend(ax)
    else:
        figure, (*axes, last) = curves.new_figure(2, 2, 5, 3.7)
        for f, ax in zip(quantiles[::-1], axes, strict=True):
            sheet = Sheet(f, 40**2)
            mean = replace(f, source=f.source.thinned(24)).mean(
                natural_points(sheet.points, covariates)
            )
            sheet.draw([ax], value.numbers("x", mean).reshape(sheet.shape), f.label, False)
    for index, point in enumerate(fit.landmarks):
        places = zip(covariates, fit.landmarks.T, strict=True)
        text = ", ".join(f"{column.name} = {column.brief(x, index)}" for column, x in places)
        density = fit.at(natural_points(point[None], covariates)).density
        draw_curve(density, last, level, False, color=f"C{index}", gid=text)
    last.set_ylim(bottom=0)
    curves.legend(last)
    return figure
