"""Draws of a conditional density: its law at given covariates, and its quantiles as curves."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hscale.checks import Array, Order
from hscale.data.columns import Column
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.functions.primitives import Primitive
from hscale.functions.sources import Source, View
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.panels import ORDER
from hscale.tensors import outer_rows

_HIGHEST_ORDER = 3  # of a derivative by differences, beyond which rounding would show
_STEP = 0.05  # of those differences, in radians of the quickest wave


@dataclass(frozen=True, eq=False)
class Conditional:
    """value = location(x) + exp(log_scale(x)) · z, where z has a density ∝ exp(field(z, x)).

    The two parts have one draw each, and are constant in z. `edges` integrate over z.
    """

    field: Field
    location: Part
    log_scale: Part
    edges: Array

    def _standardised(self, x: Array) -> Array:
        return self.field.frame.standardise(np.pad(x, [(0, 0), (1, 0)]))[:, 1:]

    def coefficients(self, x: Array, part: Part | None = None) -> Array:
        """Those of the first axis at each point, as (functions, points, draws)."""
        part = part or self.field.parts[0]
        pairs = zip(part.axes[1:], self._standardised(x).T, strict=True)
        design = outer_rows([axis.expand(y)[0][0] for axis, y in pairs])
        return design @ part.coefficients.reshape(len(part.coefficients), design.shape[1], -1)

    def placement(self, x: Array) -> tuple[Array, Array]:
        """The values at which the first axis' coordinate is 0, and their change for each unit."""
        parts, frame = (self.location, self.log_scale), self.field.frame
        location, log_scale = (self.coefficients(x, part)[0, :, 0] + part.shift for part in parts)
        scale = np.exp(log_scale)
        return location + scale * frame.centre[0], scale / frame.matrix[0, 0]

    def primitive(self, coefficients: Array, normalised: bool) -> Primitive:
        """Of exp(θ), for coefficients as columns."""
        (design,), (offset,) = (
            self.field.parts[0].axes[0].expand(gauss_panels(self.edges, ORDER)[0])
        )
        theta = design @ coefficients + offset[:, None]
        return Primitive(self.edges, theta - theta.max(axis=0) * normalised, normalised)

    def steps(self, x: Array) -> Array:
        """For differences along each covariate, small beside the finest detail there."""
        y, quickest = self._standardised(x), np.ones(x.shape)
        for part in (self.field.parts[0], self.location, self.log_scale):
            for i, axis in enumerate(part.axes[1:]):
                slopes = (axis.evaluate(y[:, i] + 1e-9)[0] - axis.evaluate(y[:, i])[0]) / 1e-9
                quickest[:, i] = np.maximum(quickest[:, i], np.pi * axis.basis.size * slopes)
        return _STEP / quickest / self.field.frame.matrix.diagonal()[1:]


@dataclass(frozen=True, eq=False)
class QuantileCurve(Source):
    """The quantile at one `level`, as a function of the covariates.

    Within the `width` of one of the `atoms`, it is that point mass.
    """

    law: Conditional
    level: float
    view: View
    atoms: Array
    width: float

    @property
    def order(self) -> Array:
        return self.law.field.order

    @property
    def output(self) -> Column:
        return self.law.field.frame.columns[0]

    @property
    def batch(self) -> int:
        return max(1, 2**12 // len(self.order))

    def thinned(self, count: int) -> Self:
        return replace(self, law=replace(self.law, field=self.law.field.thinned(count)))

    def check(self, order: Order) -> None:
        if sum(order) > _HIGHEST_ORDER:
            raise ValueError(
                f"derivative of a quantile curve must be of order at most {_HIGHEST_ORDER}"
            )

    def values(self, points: Array, order: Order) -> Array:
        if any(order):
            steps, total = self.law.steps(points), 0.0
            for stencil in itertools.product(*map(_stencil, order)):
                offsets, weights = np.transpose(stencil)
                total += weights.prod() * self.values(points + offsets * steps, (0,) * len(order))
            return total / np.prod(steps**order, axis=1, keepdims=True)
        c, (origin, unit) = self.law.coefficients(points), self.law.placement(points)
        z = self.law.primitive(c.reshape(len(c), -1), True).inverse(np.array([self.level]))
        values = origin[:, None] + unit[:, None] * z.reshape(len(points), -1)
        for atom in self.atoms:
            values[np.abs(values - atom) < self.width] = atom
        return values

    def beyond(self, points: Array, order: Order) -> tuple[Array, float]:
        frame = self.law.field.frame
        outside = (points < frame.low[1:]) | (points > frame.high[1:])
        return outside.sum(axis=1) > 0, math.nan


def _stencil(order: int) -> list[tuple[float, float]]:
    """The offsets and weights of a central difference with an error of fourth order."""
    offsets = np.arange(order + 3) - (order + 2) / 2 if order else np.zeros(1)
    wanted = math.factorial(order) * (np.arange(len(offsets)) == order)
    return list(
        zip(offsets, np.linalg.solve(np.vander(offsets, increasing=True).T, wanted), strict=True)
    )
