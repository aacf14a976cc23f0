"""Series, and truths that are functions, at the nodes of a fine rule."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.quadrature.builder import UnitRule, build_quadrature
from hscale.scales import Scale
from hscale.tensors import mesh


class Grid:
    """The flattened nodes `x` of a rule, with their `weights`."""

    def __init__(self, scale: Scale, least: int) -> None:
        wanted = max((least / scale.size) ** (1 / scale.d), (8, 4, 2)[scale.d - 1])
        fineness = 2 ** math.ceil(math.log2(wanted))
        self.quadrature = build_quadrature([UnitRule(False)] * scale.d, scale.bases, fineness)
        self.weights = np.exp(sum(np.ix_(*[a.log_weights for a in self.quadrature.axes]))).ravel()

    @cached_property
    def x(self) -> Array:
        """Of shape (m,) or (m, d)."""
        points = mesh([axis.nodes for axis in self.quadrature.axes])
        return points[:, 0] if points.shape[1] == 1 else points

    def at(self, function: Callable[[Array], Array]) -> Array:
        """A function's values. It need not be finite on the cube's faces."""
        values = checks.finite("function's result", function(self.x.clip(1e-15, 1 - 1e-15)))
        return np.broadcast_to(values, self.weights.shape)

    def normalised(self, values: Array) -> Array:
        """θ − log ∫ exp(θ), along the last axis."""
        values = values - values.max(axis=-1, keepdims=True)
        return values - np.log(np.exp(values) @ self.weights)[..., None]

    def reduce(self, rows: Array, function: Callable[[Array], Array]) -> Array:
        """One number for each row of coefficients, from a function of a stack of their values."""
        parts = np.array_split(rows, 1 + min(len(rows) * len(self.weights) // 2**19, len(rows) - 1))
        return np.concatenate([function(self.quadrature.values(part)) for part in parts])


@lru_cache(maxsize=4)
def grid_of(scale: Scale, least: int = 4096) -> Grid:
    """A rule with at least this many nodes, and several for each function."""
    return Grid(scale, least)
