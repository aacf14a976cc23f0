"""Maps of values on a grid, clipped to a polygon."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.plotting.curves import placed


def colours(values: Array, signed: bool, style: dict[str, Any]) -> dict[str, Any]:
    """The caller's style, with one colour scale for all the values however it was asked for."""
    from matplotlib.cm import ScalarMappable

    if not isinstance(style.get("norm"), str | None):
        return _colours(values, signed) | style
    style = dict(style)
    norm, *limits = asked = [style.pop(name, None) for name in ("norm", "vmin", "vmax")]
    if any(value is not None for value in asked):
        scale = ScalarMappable(norm)
        scale.set_clim(*limits)
        scale.norm.autoscale_None(values)
        style["norm"] = scale.norm
    return _colours(values, signed) | style


def _colours(values: Array, signed: bool) -> dict[str, Any]:
    """A colour scale: centred on 0 if `signed`, and by square roots if a few values tower."""
    from matplotlib.colors import Normalize, PowerNorm

    low, median, rare, high = np.quantile(values, [0, 0.5, 0.999, 1])
    if signed:
        top = np.quantile(np.abs(values), 0.998) or 1.0
        return {"cmap": "RdBu_r", "norm": Normalize(-top, top)}
    if low >= 0 and high > 15 * median:
        top = np.clip(2 * rare, high / 10, high)  # a few cells must not darken all the rest
        return {"cmap": "viridis", "norm": PowerNorm(0.5, 0, top)}
    # A nearly constant function should look it, and not have its last digits stretched.
    slack = max(0.1 * abs(median) - (high - low), 0) / 2
    return {"cmap": "viridis", "norm": Normalize(low - slack, high + slack)}


def heat(ax: Any, view: Any, edges: Sequence[Array], values: Array, **style: Any) -> Any:
    """Draw values[i, j] between the edges of a view's first two axes, and return the image."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path
    from matplotlib.ticker import AutoLocator

    xs, ys = map(placed, (ax.xaxis, ax.yaxis), view.columns, edges)
    if style.get("shading") in ("nearest", "gouraud"):  # these take the cells' centres
        xs, ys = (x[:-1] + np.diff(x) / 2 for x in (xs, ys))
    image = ax.pcolormesh(xs, ys, values.T, **{"shading": "auto", "rasterized": True, **style})
    if rings := view.window.rings:
        outline = Path.make_compound_path(*[Path(ring, closed=True) for ring in rings])
        image.set_clip_path(ax.add_patch(PathPatch(outline, fill=False, linewidth=0.8)))
    if view.equal_aspect:
        ax.set_aspect(view.window.stretch(view.columns))
    if isinstance(ax.xaxis.get_major_locator(), AutoLocator):
        ax.locator_params(axis="x", nbins=5)
    return image


def colour_bar(image: Any, axes: Sequence[Any], text: str | None = None) -> None:
    """A bar beside the axes, with a point at each end that values go beyond."""
    from matplotlib.ticker import ScalarFormatter

    values, (low, high) = image.get_array(), image.get_clim()
    beyond = ("neither", "min", "max", "both")[(values.min() < low) + 2 * (values.max() > high)]
    bar = axes[-1].figure.colorbar(image, ax=list(axes), pad=0.02, extend=beyond)
    if isinstance(bar.formatter, ScalarFormatter):
        bar.formatter.set_powerlimits((-3, 5))
    if text:
        bar.set_label(text, parse_math=False)


def arrows(ax: Any, points: Array, vectors: Array, count: int) -> None:
    """Arrows of one length, about `count` to the map's width, along all but tiny vectors."""
    lengths = np.linalg.norm(vectors, axis=1)
    shown = lengths > 0.02 * lengths.max(initial=0)
    if shown.any():
        points, units = points[shown], vectors[shown] / lengths[shown, None]
        style = {"pivot": "middle", "scale": 1.3 * count, "width": 0.1 / count, "color": "white"}
        ax.quiver(*points.T, *units.T, **style)
