"""Covariates and exposures as a fit holds them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array, Order


@dataclass(frozen=True, eq=False)
class Layer:
    """A raster with no blanks, in a fit's coordinates. An axis of one pixel is constant.

    A point takes its pixel's value or, if `smooth`, interpolates between the centres. Pixels
    meet halfway between their centres, unless a function's exact `jumps` are known.
    """

    name: str
    values: Array
    centres: tuple[Array, ...]
    levels: tuple[str, ...] = ()
    smooth: bool = False
    jumps: tuple[Array, ...] = ()

    @property
    def edges(self) -> list[Array]:
        """The borders between pixels, on each axis."""
        return list(self.jumps) or [(centres[1:] + centres[:-1]) / 2 for centres in self.centres]

    @property
    def terms(self) -> list[str]:
        """The names of the columns of `design`. The first category is the reference."""
        return (
            [f"{self.name}[{level}]" for level in self.levels[1:]] if self.levels else [self.name]
        )

    @property
    def count(self) -> int:
        """How many columns there are."""
        return len(self.terms)

    @property
    def varies(self) -> list[int]:
        """The axes along which it does."""
        return [axis for axis, centres in enumerate(self.centres) if len(centres) > 1]

    def at(self, coordinates: Sequence[Array], values: Array | None = None) -> Array:
        """The values at coordinates that broadcast together."""
        values = self.values if values is None else values
        if not self.smooth:
            return values[tuple(map(np.searchsorted, self.edges, coordinates))]
        corners = []
        for centres, x in zip(self.centres, coordinates, strict=True):
            position = np.interp(x, centres, np.arange(len(centres)))
            below = np.clip(position.astype(int), 0, max(len(centres) - 2, 0))
            corners.append([(below, 1 + below - position), (below + 1, position - below)])
            del corners[-1][len(centres) :]
        terms = (
            values[tuple(index for index, _ in corner)] * math.prod(share for _, share in corner)
            for corner in itertools.product(*corners)
        )
        return np.asarray(sum(terms))

    def columns(self, coordinates: Sequence[Array]) -> list[Array]:
        """The covariate, or an indicator of each category but the first."""
        values = self.at(coordinates)
        return (
            [1.0 * (values == k) for k in range(1, len(self.levels))] if self.levels else [values]
        )

    def design(self, x: Array, order: Order) -> Array:
        """A derivative of `columns` at points, by differences between neighbouring pixels."""
        if not any(order):
            return np.column_stack(self.columns(list(x.T)))
        constant = any(k and len(c) < 2 for k, c in zip(order, self.centres, strict=True))
        if self.levels or self.jumps or constant:
            return np.zeros((len(x), len(self.terms)))
        values = self.values
        for axis in np.repeat(np.arange(len(order)), order):
            centres = self.centres[axis]
            values = np.gradient(
                values, centres, axis=int(axis), edge_order=2 if centres[2:].size else 1
            )
        return self.at(list(x.T), values)[:, None]

    def cell_edges(self, low: Array, high: Array) -> list[Array]:
        """The edges of the pixels, cut or stretched to a box."""
        parts = zip(self.edges, low, high, strict=True)
        return [np.r_[a, np.clip(edges, a, b), b] for edges, a, b in parts]
