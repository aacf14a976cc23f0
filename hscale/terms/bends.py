"""How a covariate's effect bends away from a straight line."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array, Order
from hscale.geometry.layers import Layer
from hscale.terms.composed import composed

_MARGIN = 1 / 8  # of the cosines' box, beyond the values at each end. Saved fits rely on it.


@dataclass(frozen=True, eq=False)
class Bends:
    """Cosines of asinh((v − centre) / width), where v is the layer's value.

    The asinh spares a skewed covariate's tail from taking most of the resolution. In the window v
    runs from `low` to `high`. `means` are those over it of v and then of each cosine.
    """

    layer: Layer
    centre: float
    width: float
    low: float
    high: float
    means: Array

    @classmethod
    def of(cls, layer: Layer, values: Array, weights: Array) -> Self:
        """From the layer's values in some cells of the window, and those cells' weights."""
        first, centre, third = np.quantile(
            values, [0.1, 0.5, 0.9], weights=weights, method="inverted_cdf"
        )
        low, high = float(values.min()), float(values.max())
        width = max(third - first, 1e-3 * (high - low))
        bare = cls(layer, centre, width, low, high, np.zeros(defaults.BEND_FUNCTIONS + 1))
        shares, edges = np.histogram(values, 4096, weights=weights / weights.sum())
        means = shares @ bare.with_line((edges[1:, None] + edges[:-1, None]) / 2)
        return cls(layer, centre, width, low, high, means)

    @property
    def count(self) -> int:
        """How many cosines there are."""
        return len(self.means) - 1

    @property
    def frequencies(self) -> Array:
        """Those of the constant and the cosines, per unit of the range."""
        return math.pi * (1 - 2 * _MARGIN) * np.arange(self.count + 1)

    def _cosines(self, v: Any) -> Any:
        first, last = np.arcsinh((np.array([self.low, self.high]) - self.centre) / self.width)
        across = (np.arcsinh((v - self.centre) * (1 / self.width)) - first) * (1 / (last - first))
        t = _MARGIN + (1 - 2 * _MARGIN) * across
        return math.sqrt(2) * np.cos(t * (math.pi * np.arange(1, self.count + 1)))

    def with_line(self, v: Any) -> Any:
        """v and the cosines, for a column of values or a jet."""
        return np.concatenate([v, self._cosines(v)], 1)

    def columns(self, coordinates: Sequence[Array]) -> list[Array]:
        """Each cosine, at coordinates that broadcast together."""
        return list(np.moveaxis(self._cosines(self.layer.at(coordinates)[..., None]), -1, 0))

    def design(self, x: Array, order: Order) -> Array:
        """A derivative of each cosine, at points of shape (m, d)."""
        return composed(self._cosines, partial(self.layer.design, x), order)
