"""The functions of a signal: θ with its local features and cycles, and a probability."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import Polynomial

from hscale.checks import Array, Order
from hscale.functions.arithmetic import Formula
from hscale.functions.bands import logistic
from hscale.functions.derivatives import Derivatives, composed, orders_below
from hscale.functions.fields import Field
from hscale.functions.sources import FieldSource, Source, View
from hscale.terms.atoms import Atoms


@dataclass(frozen=True, eq=False)
class Components:
    """The features of each of a field's columns, which of its effects are cycles, and periods."""

    atoms: Atoms
    cyclic: Array
    periods: Array

    def trend(self, field: Field) -> Field:
        """The field without its cycles."""
        return replace(field, effects=field.effects * ~self.cyclic[:, None])


@dataclass(frozen=True, eq=False, kw_only=True)
class FeaturedSource(FieldSource):
    """θ in one dimension, plus the `atoms` that each of its columns owns."""

    atoms: Atoms

    def _features(self, points: Array, order: Order) -> Array:
        frame, (k,) = self.field.frame, order
        values = self.atoms.values(frame.standardise(points)[:, 0], k, len(self.order))
        return values.T * frame.matrix.item() ** k if k else values.T

    def values(self, points: Array, order: Order) -> Array:
        return super().values(points, order) + self._features(points, order)

    def blocks(self, points: Array, order: Order) -> Iterator[Array]:
        features, first = self._features(points, order), 0
        for block in super().blocks(points, order):
            block += features[first : (first := first + len(block))]
            yield block

    def thinned(self, count: int) -> Self:
        if count >= (total := len(self.order)):
            return self
        columns = np.arange(count) * total // count
        return replace(self, field=self.field.select(columns), atoms=self.atoms.of(columns))

    @cached_property
    def _mean_draws(self) -> tuple[Self, Array]:
        counts = np.array([len(part.shift) for part in self.field.parts])
        part = np.repeat(np.arange(len(counts)), counts)[self.atoms.owners]
        atoms = Atoms(self.atoms.shapes, self.atoms.heights / counts[part], part)
        return replace(self, field=self.field.averaged(), atoms=atoms), counts / counts.sum()


@dataclass(frozen=True, eq=False)
class Logistic(Source):
    """1 / (1 + exp(−θ))."""

    theta: Source
    view: View

    @property
    def order(self) -> Array:
        return self.theta.order

    def values(self, points: Array, order: Order) -> Array:
        theta = {below: self.theta.values(points, below) for below in orders_below(order)}
        p = logistic(theta[min(theta)])
        outer = [Polynomial([0, 1])]  # each derivative is a polynomial in p, since p′ = p (1 − p)
        for _ in range(sum(order)):
            outer.append(outer[-1].deriv() * Polynomial([0, 1, -1]))
        return composed([polynomial(p) for polynomial in outer], theta)[order] if any(order) else p

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array | float]:
        return self.theta.beyond(points, order)

    def thinned(self, count: int) -> Self:
        return replace(self, theta=self.theta.thinned(count))

    @property
    def log_odds(self) -> Source:
        return self.theta


@dataclass(frozen=True, eq=False)
class Level(Formula):
    """A number for each draw, over the domain of another source."""

    draws: Array
    domain: Source
    view: View

    @property
    def order(self) -> Array:
        return np.arange(len(self.draws))

    def derivatives(self, points: Array, orders: Sequence[Order]) -> Derivatives:
        return {k: np.tile(self.draws * (not any(k)), (len(points), 1)) for k in orders}

    def beyond(self, points: Array, order: Order) -> tuple[Array, Array | float]:
        return self.domain.beyond(points, order)
