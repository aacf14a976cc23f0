"""What a random function is made of: draws at any points, and a rule beyond its domain."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array, Order
from hscale.data.columns import Column
from hscale.functions.fields import Field
from hscale.geometry.windows import Window
from hscale.pickling import without_caches

_BLOCK = 2**17  # values that are summarised at a time


@dataclass(frozen=True, eq=False)
class View:
    """The coordinates of a function, and the window in which it is drawn by default."""

    columns: tuple[Column, ...]
    window: Window
    equal_aspect: bool = False
    detail: Array | None = None  # in one dimension, points that resolve the function
    linear_quantiles: bool = False  # a fit saved in format 1 keeps the bands that it had
    repeats: float = 0.0  # in one dimension, of the fastest cycle across the window

    def grid(self, count: int) -> list[Array]:
        """About `count` coordinates across the window, on each axis."""
        count = max(count, int(min(12 * self.repeats, 2**13)))
        axes = list(np.linspace(self.window.low, self.window.high, count, axis=1))
        if self.detail is not None:
            ranks = np.linspace(0, len(self.detail) - 1, count // 2)
            fine = np.interp(ranks, np.arange(len(self.detail)), self.detail)
            axes = [np.unique(np.clip(np.r_[axes[0][::2], axes[0][-1], fine], *axes[0][[0, -1]]))]
        return axes


class Source(ABC):
    """Draws of a function of points of shape (m, d)."""

    view: View
    limits = (-math.inf, math.inf)  # which the values cannot pass
    __getstate__ = without_caches

    @property
    @abstractmethod
    def order(self) -> Array:
        """The columns of `values`, in the order in which users see the draws."""

    @abstractmethod
    def values(self, points: Array, order: Order) -> Array:
        """A derivative at points of the domain, of shape (points, draws)."""

    def blocks(self, points: Array, order: Order) -> Iterator[Array]:
        """The `values` for one `batch`, in as many parts as suit the cache."""
        yield self.values(points, order)

    @abstractmethod
    def beyond(self, points: Array, order: Order) -> tuple[Array, Array | float]:
        """Which points are beyond the domain, and the value there, which is NaN if it has none."""

    def check(self, order: Order) -> None:
        """Raise if the function has no such derivative."""
        self.thinned(1).values((self.view.window.low + self.view.window.high)[None] / 2, order)

    def thinned(self, count: int) -> Self:
        """The same with about `count` draws, if that is quicker."""
        return self

    @property
    def averaged(self) -> tuple[Self, Array]:
        """A source, and weights for its columns that give this one's mean."""
        return self, np.full(len(self.order), 1 / len(self.order))

    @property
    def logarithm(self) -> "Source | None":
        """The log of the function, if it is an exponential."""
        return None

    @property
    def log_odds(self) -> "Source | None":
        """Those of the function, if it is a probability."""
        return None

    @property
    def output(self) -> Column:
        """What the `values` stand for: dates, if they are the quantiles of dates."""
        return Column("")

    @property
    def batch(self) -> int:
        """How many points to evaluate at a time."""
        return max(1, _BLOCK // len(self.order))


@dataclass(frozen=True, eq=False)
class FieldSource(Source):
    """θ or exp(θ). If `vanishes`, exp(θ) is 0 beyond the frame, as a density is."""

    field: Field
    view: View
    exponential: bool = False
    vanishes: bool = False

    @property
    def order(self) -> Array:
        return self.field.order

    def values(self, points: Array, order: Order) -> Array:
        return self.field.values(points, order, self.exponential)

    def blocks(self, points: Array, order: Order) -> Iterator[Array]:
        step = _BLOCK // len(self.order) + 1 if self.field.frame.d == 1 else len(points)
        return self.field.blocks(points, order, self.exponential, step)

    def beyond(self, points: Array, order: Order) -> tuple[Array, float]:
        value = math.nan
        if self.vanishes and (self.exponential or not any(order)):
            value = 0 if self.exponential else -math.inf
        inside = self.field.frame.contains(points)
        if self.vanishes and self.view.window.rings:
            inside &= self.view.window.in_polygon(points)
        return ~inside, value

    def thinned(self, count: int) -> Self:
        return replace(self, field=self.field.thinned(count))

    @property
    def averaged(self) -> tuple[Self, Array]:
        linear = not self.exponential and self.field.parts[0].linear
        return self._mean_draws if linear else super().averaged

    @cached_property
    def _mean_draws(self) -> tuple[Self, Array]:
        counts = np.array([len(part.shift) for part in self.field.parts])
        return replace(self, field=self.field.averaged()), counts / counts.sum()

    @property
    def logarithm(self) -> Source | None:
        return replace(self, exponential=False) if self.exponential else None

    @property
    def batch(self) -> int:
        if self.field.frame.d == 1:
            return 2048
        # With a large basis, larger batches share more of the work of summing over it.
        size = max(part.coefficients[..., 0].size for part in self.field.parts)
        return int(np.clip(2**11 * size, 2**18, 2**23)) // max(len(self.order), 128) + 1
