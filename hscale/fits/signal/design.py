"""Where the samples are: stray coordinates, and warps for designs that are far from even."""

import math

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.geometry.warps import Warp

_LEVELS = np.linspace(0, 1, 33)


def bulk(coordinates: Array) -> tuple[float, float]:
    """Limits without those few of the sorted, distinct coordinates that lie far from the rest."""
    most = int(min(defaults.STRAY_SHARE * len(coordinates), 16))
    scaled = coordinates / (2 * defaults.STRAY_GAP)  # so that nothing below can overflow
    reach = defaults.STRAY_GAP * (scaled[-1 - most] - scaled[most])
    below = np.flatnonzero(np.diff(scaled[: most + 1]) > reach)
    above = np.flatnonzero(np.diff(scaled[len(scaled) - most - 1 :]) > reach)
    low = coordinates[below[-1] + 1] if len(below) else -math.inf
    return low, coordinates[above[0] - most - 1] if len(above) else math.inf


def evening_warp(y: Array) -> Warp | None:
    """One under which these distinct coordinates in [0, 1] are much more even, if there is one.

    Bends are added one at a time, each to raise the mean log of the gaps between quantiles.
    """
    knots = np.quantile(y, _LEVELS) if len(y) > 2 * len(_LEVELS) else y
    if len(knots) < 6:
        return None

    def evenness(bent: Array) -> Array:
        gaps = np.diff(bent) / (bent[..., -1:] - bent[..., :1])
        return np.log(np.maximum(gaps * gaps.shape[-1], 1e-300)).mean(axis=-1)

    best = evenness(knots)
    if best > -defaults.UNEVEN:
        return None
    # A bend narrower than the gaps at its centre would resolve nothing.
    finest = np.convolve(np.pad(np.diff(knots), 2, "edge"), np.ones(4) / 4, "valid")
    widths = np.maximum(finest[:, None] * 2.0 ** np.arange(-1, 8), 1e-12).ravel()
    centres = np.repeat(knots, 9)
    bends = np.arcsinh((knots - centres[:, None]) / widths[:, None])
    chosen: list[int] = []
    for _ in range(defaults.MOST_BENDS):
        scores = evenness(bends + bends[chosen].sum(axis=0))
        if scores.max() < best + defaults.UNEVEN * (0.5 if chosen else 1):
            break
        best = scores.max()
        chosen.append(int(scores.argmax()))
    return Warp(centres=centres[chosen], widths=widths[chosen]) if chosen else None


def within_margins(warp: Warp, margin: float) -> Warp:
    """The same bends, scaled to take [0, 1] to [margin, 1 − margin]."""
    low, high = warp.bend(np.arange(2.0)).tolist()
    factor = (1 - 2 * margin) / (high - low)
    return Warp(margin - factor * low, factor, warp.centres, warp.widths)


def span(warp: Warp) -> float:
    """The share of the basis' box that [0, 1] fills."""
    return float(np.ptp(warp.bend(np.arange(2.0))))


def room(warp: Warp) -> Array:
    """How far y may go below 0 and above 1, and stay well short of where the cosines turn back."""
    margin, distances = warp.bend(np.zeros(1))[0], np.r_[0, np.geomspace(1e-12, 10, 200)]
    beyond = margin - warp.bend(-distances), warp.bend(1 + distances) - (1 - margin)
    return np.array([np.interp(0.75 * margin, side, distances) for side in beyond])
