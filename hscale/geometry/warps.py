"""Smooth monotone maps from a standardised coordinate y to the basis' coordinate t in [0, 1]."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.defaults import CLAMP_SOFTNESS

_DISTANCES = np.append(0, np.geomspace(1e-9, 1e3, 145))  # where to look for a clamp, in ranges


@dataclass(frozen=True, eq=False)
class Warp:
    """t = shift + factor · W(clamp(y)).

    W is Σ asinh((y − centre) / width), which gives the finest detail near the centres, or y if
    there are none. Each clamp is (side, edge, softness): it lets y approach its edge but not pass
    it, so that the series levels off on an unbounded axis and is never reflected.
    """

    shift: float = 0.0
    factor: float = 1.0
    centres: Array = field(default_factory=lambda: np.empty(0))
    widths: Array = field(default_factory=lambda: np.empty(0))
    clamps: tuple[tuple[int, float, float], ...] = ()
    anchor: float = 0.0  # added after a clamp, so that a bound on the other side stays where it is

    def clamp(self, y: Any) -> Any:
        """y, held softly between the edges."""
        for side, edge, softness in self.clamps:
            y = edge - side * softness * np.logaddexp(0, (edge - y) * (side / softness))
        return y + self.anchor if self.anchor else y

    def bend(self, y: Any) -> Any:
        """t, for y that is already clamped."""
        if len(self.centres):
            y = np.arcsinh((y - self.centres[:, None]) / self.widths[:, None]).sum(axis=0)
        return self.shift + self.factor * y

    def slope(self, y: Array) -> Array:
        """The derivative of `bend`."""
        if not len(self.centres):
            return np.full(len(y), self.factor)
        return self.factor * (1 / np.hypot(y[:, None] - self.centres, self.widths)).sum(axis=1)

    def covering(
        self, data: tuple[float, float], bounds: tuple[float, float], beyond_bound: float
    ) -> tuple["Warp", float]:
        """This warp, scaled to hold the data and a margin, and the share of [0, 1] that they fill.

        A bound near the data is left `beyond_bound` inside the box, since cosines are flat at the
        ends of theirs.
        """
        ends, at_bounds = self.bend(np.array([*data, *bounds])).reshape(2, 2).tolist()
        span, box, clamps = ends[1] - ends[0], [], []
        for side, datum, end, at_bound in zip((-1, 1), data, ends, at_bounds, strict=True):
            if abs(at_bound - end) < 0.25 * span:
                box.append(at_bound + side * beyond_bound * span)
                continue
            box.append(end + side * 6 * CLAMP_SOFTNESS * span)
            y = datum + side * (data[1] - data[0]) * _DISTANCES
            edge = np.interp(side * box[-1], side * self.bend(y), y)
            box[-1] = self.bend(np.array([edge]))[0]
            # Beyond a bend the slope falls, and a clamp that soft would reach back to the data.
            clamps.append((side, float(edge), abs(edge - datum) / 6))
        width = box[1] - box[0]
        shift, factor = (self.shift - box[0]) / width, self.factor / width
        warp = replace(self, shift=shift, factor=factor, clamps=tuple(clamps))
        if len(clamps) == 1:
            bound = bounds[clamps[0][0] < 0]
            warp = replace(warp, anchor=float(bound - warp.clamp(bound)))
        return warp, span / width
