"""The functions on one axis of a fit: a warped basis, and a few more from a base density."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.geometry import jets
from hscale.geometry.formulas import Formula
from hscale.geometry.warps import Warp
from hscale.pickling import without_caches
from hscale.scales.basis import Basis
from hscale.terms.base_density import BaseDensity


class AxisFunctions(ABC):
    """Functions of one standardised coordinate y: a basis at t(y), and then any others."""

    basis: Basis
    __getstate__ = without_caches

    @abstractmethod
    def evaluate(self, y: Any) -> tuple[Any, ...]:
        """t and, if there are any, θ's offset and the other functions. It accepts jets."""

    def written_out(self) -> "StoredAxis":
        """The same, with `evaluate` as a formula."""
        return StoredAxis(self.basis, Formula.of(self.evaluate))

    @cached_property
    def size(self) -> int:
        """How many functions there are."""
        with np.errstate(all="ignore"):
            _, *others = self.evaluate(np.zeros(1))
        return self.basis.size + (others[1].shape[1] if others else 0)

    def expand(
        self, y: Array, order: int = 0, series: Callable[[Array, int], Array] | None = None
    ) -> tuple[list[Array], list[Array]]:
        """Derivatives 0 to `order` of the design, each (points, functions), and of the offset.

        `series(t, derivative)` gives columns to take the place of the basis'.
        """
        t, *others = self.evaluate(jets.Jet.variable(y, order))
        design = jets.compose(series or self.basis.design, t)
        if not others:
            return jets.derivatives(design), [np.zeros(len(y))] * (order + 1)
        offset, features = others
        return jets.derivatives(np.concatenate([design, features], 1)), jets.derivatives(offset)


@dataclass(frozen=True, eq=False)
class Axis(AxisFunctions):
    """An axis of a model."""

    basis: Basis
    warp: Warp
    base: BaseDensity | None = None

    def evaluate(self, y: Any) -> tuple[Any, ...]:
        within, clamped = self._clamped(y)
        return self.warp.bend(clamped), *(self.base.expand(y, within, clamped) if self.base else ())

    def _clamped(self, y: Any) -> tuple[Any, Any]:
        within = self.base.within_edges(y) if self.base else y
        return within, self.warp.clamp(within)

    @property
    def size(self) -> int:
        return self.basis.size + (self.base.count(bool(self.warp.clamps)) if self.base else 0)

    def offset(self, y: Array) -> Array:
        """The log base density."""
        return self.base.offset(y, *self._clamped(y)) if self.base else np.zeros(len(y))

    def position(self, y: Array) -> Array:
        """t."""
        return self.warp.bend(self._clamped(y)[1])


@dataclass(frozen=True, eq=False)
class RolledAxis(AxisFunctions):
    """An axis from `low` to `high`, wrapped around the unit circle with its ends at `cut`."""

    line: AxisFunctions
    cut: float
    low: float
    high: float

    @property
    def basis(self) -> Basis:  # type: ignore[override]
        return self.line.basis

    def evaluate(self, y: Any) -> tuple[Any, ...]:
        turns = y - self.cut
        return self.line.evaluate(self.low + (turns - np.floor(turns)) * (self.high - self.low))


@dataclass(frozen=True, eq=False)
class StoredAxis(AxisFunctions):
    """An axis of a loaded fit, which owes nothing to the code that chose it."""

    basis: Basis
    formula: Formula

    def evaluate(self, y: Any) -> tuple[Any, ...]:
        return self.formula.outputs_at(y)
