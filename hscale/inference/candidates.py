"""A candidate model of a fit: its basis, rule and prior, and how each can be enlarged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hscale.checks import Array
from hscale.inference.hyperparameters import Laplace
from hscale.inference.quadrature_check import quadrature_error
from hscale.priors.matern import MaternPrior
from hscale.terms.axes import Axis

if TYPE_CHECKING:
    from hscale.inference.search import Estimate

# In 1, 2 and 3 dimensions:
QUADRATURE_NATS = (0.1, 0.5, 0.6)
REFINEMENT = (2, 1.5, 1.25)  # from one rule to the next, on each axis
MOST_NODES = (2**13, 2**21, 2**22)
MOST_REVISIONS = 8


@dataclass(frozen=True, eq=False)
class Problem:
    """A likelihood and a prior. `constant` turns their evidence into that of the user's data."""

    axes: tuple[Axis, ...]
    likelihood: Any  # a Likelihood of points, or a Regression
    spectrum: MaternPrior
    constant: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(ABC):
    """A candidate model, with `sizes` functions on each axis, and a rule of some `fineness`."""

    name: str
    sizes: tuple[int, ...]
    fineness: float = 1.0
    generation: int = 0  # times that it has been resized
    revisions: int = 0
    coarser: Self | None = None  # the design that this one is a finer rule for
    guess: Array | None = None  # of φ

    @abstractmethod
    def build(self) -> Problem:
        """The problem that this design poses."""

    @abstractmethod
    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        """A design that reaches the `wanted` multiples of its top frequencies, or this very one."""

    @abstractmethod
    def missed_wave(self, laplace: Laplace) -> Array | None:
        """On each axis, the index of a wave that the residuals plainly hold, if there is one."""

    @abstractmethod
    def reaching(self, top: Array, laplace: Laplace) -> Self:
        """A design, with a `guess`, that gives these frequencies room."""

    @cached_property
    def problem(self) -> Problem:
        """The result of `build`."""
        return self.build()

    def revised(self, laplace: Laplace) -> Self | None:
        """A design with whatever else depends on the fit brought up to date, if that matters."""
        return None

    def outclassed(self, leader: "Estimate") -> bool:
        """Whether it is plain, before any work, that this design cannot compete with another."""
        return False

    def misses_detail(self, leader: "Estimate") -> bool:
        """Whether another design points to detail that this one has to grow to be judged on."""
        return False

    @property
    def first_guess(self) -> Array:
        """The φ that a search starts from."""
        return self.problem.spectrum.mean if self.guess is None else self.guess

    def approximate(self, phi: Array, near: Laplace | None) -> Laplace:
        """The Laplace approximation at φ."""
        return Laplace.at(self.problem.likelihood, self.problem.spectrum, phi, near)

    @cached_property
    def finer(self) -> Self | None:
        """The same on a finer rule, if that is affordable."""
        d = len(self.sizes)
        factor = REFINEMENT[d - 1]
        nodes = self.problem.likelihood.quadrature.grid.node_count
        if nodes * factor**d > MOST_NODES[d - 1] or self.fineness > 30:
            return None
        return replace(self, fineness=self.fineness * factor, coarser=self)

    def integrates(self, rows: Array) -> bool:
        """Whether the rule is fine enough for these draws, or cannot be made finer."""
        if self.finer is None:
            return True
        error = quadrature_error(self.problem.likelihood, self.finer.problem.likelihood, rows)
        return error < 1.5 * QUADRATURE_NATS[len(self.sizes) - 1]  # lest noise force a rerun


def most_modes(n: float, d: int) -> float:
    """The largest basis for n points, beyond which sampling would be slow for little gain."""
    return min((1024, 2**17, 2**15)[d - 1], 2000 + (1, 12, 6)[d - 1] * n)


def wave_guess(laplace: Laplace, top: Array, least_sigma: float) -> Array:
    """A φ whose prior expects the frequencies `top`."""
    guess = laplace.spectrum.mean.copy()
    guess[0] = math.log(max(least_sigma, math.exp(laplace.phi[0]) / 3))
    guess[1 : len(top) + 1] = np.log(2 / top)
    return guess


def next_sizes(
    sizes: Sequence[int], wanted: Array, limits: Array, most: float, shrink: bool, dyadic: bool
) -> tuple[int, ...]:
    """Sizes nearer to `wanted` times the present ones, within the limits on each and on all."""
    old = np.array(sizes)
    factors = np.where(wanted > 1.1, np.clip(1.15 * wanted, 1.4, 2.5), 1)
    if shrink:
        factors = np.where(wanted < 0.55, np.maximum(1.3 * wanted, np.minimum(8 / old, 1)), factors)
    new = np.minimum(old * factors, np.maximum(limits, old))
    growing, excess = new > old, new.prod() / most
    if excess > 1 and growing.any():
        new[growing] = np.maximum(new / excess ** (1 / growing.sum()), old)[growing]
    new = np.where(np.abs(new / old - 1) < (0.3 if excess > 1 else 0.1), old, np.round(new))
    if dyadic:
        new = np.where(new == old, old, np.maximum(2 ** np.round(np.log2(new) + 0.1), 16))
        new = np.minimum(new, np.maximum(limits, old))
    return tuple(int(size) for size in new)
