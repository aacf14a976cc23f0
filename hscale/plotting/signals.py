"""The overview of a signal in one dimension: data, bands, outliers, features and parts."""

from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.plotting import curves
from hscale.plotting.functions import draw_curve

_MARKERS = {"step": "s", "kink": "D", "peak": "^"}
_MOST_POINTS = 20_000  # beyond which dots only cover each other


def _numbers(column: Any, values: Any) -> Array:
    return column.for_plot(column.numbers("x", values))


def _draw_samples(fit: Any, ax: Any, t: Array, y: Array) -> None:
    """Outliers do not set the scale: those beyond it are drawn at its edge."""
    (column,), seen = fit.view.columns, np.isfinite(y) & fit.field.frame.contains(t[:, None])
    t, y = t[seen], y[seen]
    if (step := len(t) // _MOST_POINTS + 1) > 1:
        extreme = np.argsort(y)[np.r_[:100, -100:0]]
        t, y = (np.r_[a[::step], a[extreme]] for a in (t, y))
    wild = np.zeros(len(t), bool)
    if fit.family in ("gaussian", "angle") and len(t):
        if fit.family == "angle":
            y = y + 2 * np.pi * np.round((fit.signal.mean(column.natural(t)) - y) / (2 * np.pi))
        wild = fit.outlier_probability(column.natural(t), y) > 0.5
    ax.plot(column.for_plot(t[~wild]), y[~wild], ".", c="0.55", ms=3, zorder=1)
    if wild.any():
        limits = ax.get_ylim()
        shown = column.for_plot(t[wild]), np.clip(y[wild], *limits)
        ax.plot(*shown, "x", c="C3", ms=5, label="outlier", clip_on=False)
        ax.set_ylim(limits)


def _draw_features(fit: Any, ax: Any, level: float) -> None:
    (column,), features = fit.view.columns, fit.features(level)
    for kind, marker in _MARKERS.items():
        if some := [feature for feature in features if feature.kind == kind]:
            x, lower, upper = (
                _numbers(column, [getattr(feature, name) for feature in some])
                for name in ("location", "lower", "upper")
            )
            height, style = np.full(len(x), 0.03), {"transform": ax.get_xaxis_transform()}
            ax.plot(x, height, marker, c="C1", ms=4, label=kind, **style)
            ax.plot(np.array([lower, upper]), np.array([height, height]), c="C1", **style)


def plot_signal(fit: Any, level: float, samples: tuple[Array, Array] | None) -> Any:
    """See `SignalFit.plot`."""
    panels = [fit.signal, fit.signal.gradient]
    if len(fit.periods):
        panels += [fit.trend, fit.cycle]
    if fit.noise_model.spread is not None:
        panels.append(fit.noise_sd)
    figure, axes = curves.new_figure(len(panels), 1, 7, min(2.9, 9 / len(panels)), sharex=True)
    for f, ax in zip(panels, axes, strict=True):
        draw_curve(f, ax, level, simultaneous=False, color="C0")
        ax.label_outer()
    if fit.family in ("gaussian", "angle") and fit.noise.any():
        (column,), x = fit.view.columns, fit.view.grid(512)[0]
        # Outliers are left out of this band, which they could make as wide as themselves.
        ends = fit.signal.mean(column.natural(x)), fit.noise_sd.mean(column.natural(x))
        for sign, name in ((-2, "± 2 sd of the noise"), (2, None)):
            y = ends[0] + sign * ends[1]
            axes[0].plot(column.for_plot(x), y, c="C0", lw=0.5, ls=":", label=name)
    if samples is not None:
        _draw_samples(fit, axes[0], *samples)
    _draw_features(fit, axes[0], level)
    axes[0].legend(
        frameon=False, fontsize="small", ncols=6, loc="lower left", bbox_to_anchor=(0, 1)
    )
    return figure
