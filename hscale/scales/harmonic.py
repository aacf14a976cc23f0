"""What the cosine and Fourier bases share: each function is Re(gain · exp(i ω x))."""

from abc import abstractmethod
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import ClassVar

import numpy as np

from hscale._core.plans import GridPlan, TrigPlan
from hscale._core.points import StencilTable, waves
from hscale.checks import Array
from hscale.quadrature.nodal import NodalBasis, fast_size
from hscale.scales.basis import Basis, LatticeAxis


class HarmonicBasis(Basis):
    """Functions Re(gain_k exp(2πi harmonic_k x / period))."""

    period: ClassVar[int]
    harmonic = True

    @property
    @abstractmethod
    def harmonics(self) -> Array:
        """The whole number of cycles that each function makes in one period."""

    @property
    @abstractmethod
    def gains(self) -> Array:
        """The complex amplitude of each function."""

    @abstractmethod
    def midpoint_plan(self, cells: int, chosen: Array | None = None) -> TrigPlan:
        """The fast transform to the midpoints of `cells` equal cells, or to the chosen ones."""

    @property
    def frequencies(self) -> Array:
        return 2 * np.pi / self.period * self.harmonics

    def design(self, x: Array, derivative: int = 0) -> Array:
        return waves(x / self.period, *_wave_table(self, derivative)).T

    def on_midpoints(self, cells: int, chosen: Array, weights: Array) -> NodalBasis:
        """The basis at some of the midpoints of `cells` equal cells."""
        plan = self.midpoint_plan(cells, chosen)
        return NodalBasis(plan, (chosen + 0.5) / cells, np.log(weights), self)

    def quadrature(self, oversampling: int) -> NodalBasis:
        return _midpoint_rule(self, oversampling * self.size)

    def quadrature_plan(self, oversampling: int) -> TrigPlan:
        return self.midpoint_plan(oversampling * self.size)

    def uniform(self, least: float) -> NodalBasis:
        """The midpoint rule with at least this many nodes, and a transform among the quickest."""
        return _midpoint_rule(self, fast_size(least))

    def leading(self, count: int) -> NodalBasis:
        """About `count` of the first functions, on the smallest grid that keeps them orthogonal."""
        cells = fast_size(min(count, self.size) + self.periodic)
        return _midpoint_rule(replace(self, size=min(self.size, cells - self.periodic)), cells)

    def lattice(self, derivative: int, refinement: int) -> LatticeAxis:
        return _lattice(self, derivative, refinement)


@lru_cache(maxsize=64)
def _wave_table(basis: HarmonicBasis, derivative: int) -> tuple[Array, Array]:
    """The harmonics, and the gains of a derivative."""
    return basis.harmonics, basis.gains * 1j ** (derivative % 4) * basis.frequencies**derivative


@lru_cache(maxsize=16)
def _midpoint_rule(basis: HarmonicBasis, cells: int) -> NodalBasis:
    nodes = (np.arange(cells) + 0.5) / cells
    plan, log_weights = basis.midpoint_plan(cells), np.full(cells, np.log(1 / cells))
    return NodalBasis(plan, nodes, log_weights, basis, partial(_gram, basis))


def _gram(basis: HarmonicBasis, masses: Array, head: Array) -> Array:
    """A product of two waves is the waves of their sum and difference, so one transform does."""
    wider = replace(basis, size=2 * int(head[-1]) + 3)
    sums = GridPlan([wider.midpoint_plan(len(masses))]).adjoint(masses[None])[0] / wider.gains
    moments = np.zeros(wider.harmonics[-1] + 1, sums.dtype)
    np.add.at(moments, wider.harmonics, sums)
    moments = np.r_[moments, moments[:0:-1].conj()]  # so that negative indices work
    harmonics, gains = basis.harmonics[head], basis.gains[head]
    matrix = np.empty((len(head), len(head)))
    for row, harmonic, gain in zip(matrix, harmonics, gains / 2, strict=True):
        products = (
            gains * moments[harmonic + harmonics] + gains.conj() * moments[harmonic - harmonics]
        )
        row[:] = (gain * products).real
    return matrix


@lru_cache(maxsize=16)
def _lattice(basis: HarmonicBasis, derivative: int, refinement: int) -> LatticeAxis:
    """A non-uniform FFT: the grid holds the series divided by the stencil's Fourier transform."""
    width = 8 if refinement >= 4 else 16
    table, beta = _kaiser_bessel(width, refinement)
    cells = fast_size(refinement * basis.size)
    frequencies = 2 * np.pi / basis.period * np.arange(basis.harmonics[-1] + 1)
    root = np.sqrt(beta**2 - (frequencies * width / (2 * cells)) ** 2)
    plan = TrigPlan(
        basis.period * cells,
        basis.size,
        paired=basis.periodic,
        positions=np.arange(cells + width - 1) - (width // 2 - 1),
        scales=frequencies**derivative * root * np.i0(beta) / (width * np.sinh(root)),
        quarters=derivative,
    )
    return LatticeAxis(plan, table, cells)


@cache
def _kaiser_bessel(width: int, refinement: int) -> tuple[StencilTable, float]:
    # This shape puts the highest frequency's alias at the first zero of the kernel's transform.
    beta = np.pi * np.sqrt((width * (1 - 0.5 / refinement)) ** 2 - 0.8)
    degree = 10 if width == 8 else 14
    t = np.polynomial.chebyshev.chebpts1(degree + 1)
    distance = (t[:, None] + 1) / 2 + (width // 2 - 1) - np.arange(width)
    kernel = np.i0(beta * np.sqrt(1 - (2 * distance / width) ** 2)) / np.i0(beta)
    return StencilTable(np.linalg.solve(np.vander(t), kernel)), beta
