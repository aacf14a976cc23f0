"""What a basis on one axis has to provide. A scale is a tensor product of these."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from hscale._core.plans import AxisPlan
from hscale._core.points import StencilTable
from hscale.checks import Array
from hscale.quadrature.nodal import NodalBasis


@dataclass(frozen=True)
class LatticeAxis:
    """A series as a short stencil on a regular grid: `plan` gives the values on that grid."""

    plan: AxisPlan
    table: StencilTable
    cells: int


@dataclass(frozen=True)
class Basis(ABC):
    """`size` orthonormal functions on [0, 1], of which the first is the constant."""

    size: int
    harmonic: ClassVar[bool] = False  # whether the functions are waves

    @property
    @abstractmethod
    def periodic(self) -> bool:
        """Whether the two ends are the same point."""

    @property
    @abstractmethod
    def frequencies(self) -> Array:
        """How fast each function oscillates: the ω of the prior."""

    @abstractmethod
    def design(self, x: Array, derivative: int = 0) -> Array:
        """A derivative of each function at each x, of shape (len(x), size)."""

    @abstractmethod
    def quadrature(self, oversampling: int) -> NodalBasis:
        """The basis on a rule with `oversampling` nodes for each function."""

    @abstractmethod
    def quadrature_plan(self, oversampling: int) -> AxisPlan:
        """The map to the nodes of that rule, without the memory of the rule itself."""

    @abstractmethod
    def lattice(self, derivative: int, refinement: int) -> LatticeAxis:
        """The stencil for scattered points.

        A `refinement` of 4 or more allows that many cells for each function, in return for a
        narrower stencil that is accurate to about 1e-9 in place of rounding error.
        """

    @abstractmethod
    def projection(self, d: int) -> NodalBasis:
        """A rule for inner products with a smooth function, as one of `d` axes."""
