"""A candidate model of a fit, and how its basis and its rule can be enlarged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.inference.laplace import Laplace
from hscale.inference.model import Model
from hscale.likelihoods.protocol import NodalLikelihood
from hscale.priors.matern import MaternPrior
from hscale.scales.basis import Basis
from hscale.scales.cosine import CosineBasis
from hscale.scales.fourier import FourierBasis
from hscale.scales.wavelet import WaveletBasis


@dataclass(frozen=True)
class SeriesOptions:
    """What the user may say about the series."""

    basis: str = "cosine"
    alpha: float | None = None

    @property
    def dyadic(self) -> bool:
        """Whether sizes are powers of two."""
        return self.basis == "wavelet"

    def first_size(self, size: float) -> int:
        """A size near this one that suits the basis."""
        return max(16, 1 << int(np.log2(size) + 0.5)) if self.dyadic else max(int(size), 2)

    def sizes_within(self, wanted: Array, limits: Array, most: float = np.inf) -> tuple[int, ...]:
        """Sizes near to those `wanted`, within the limits on each and on all."""
        sizes = np.minimum(wanted, limits)
        sizes = sizes * min(most / sizes.prod(), 1) ** (1 / len(sizes))
        # A power of two may pass a limit, and its lower modes are smooth, so it is cut short.
        pairs = zip(sizes, limits, strict=True)
        return tuple(int(min(self.first_size(size), limit)) for size, limit in pairs)

    def axis_basis(self, size: int, periodic: bool) -> Basis:
        """The basis for one axis."""
        if self.basis == "wavelet":
            return WaveletBasis(size, 8, periodic)
        return FourierBasis(size | 1) if periodic or self.basis == "fourier" else CosineBasis(size)


class Leader(Protocol):
    """The best candidate so far."""

    @property
    def candidate(self) -> "Candidate": ...

    @property
    def laplace(self) -> Laplace: ...

    @property
    def log_evidence(self) -> float: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidate(ABC):
    """A model with `sizes` functions on each axis, and a rule of some `fineness`.

    A fit says how to `build` the model, and how large it may get. Resizing is common to all.

    Attributes
    ----------
    margins
        On each axis, the share of the basis' box that lies beyond the data at either end.
    guess
        The entries of φ that a search starts from, by key.
    coarser
        The candidate that this one is a finer rule for.
    """

    name: str
    options: SeriesOptions
    sizes: tuple[int, ...]
    margins: tuple[float, ...]
    fineness: float = 1.0
    guess: Mapping[str, float] = field(default_factory=dict)
    generation: int = 0  # times that it has been resized
    revisions: int = 0
    coarser: Self | None = None

    @abstractmethod
    def build(self) -> Model:
        """The model."""

    @abstractmethod
    def limits(self, margins: tuple[float, ...]) -> Array:
        """The largest size on each axis that the data resolve, given these margins."""

    @property
    @abstractmethod
    def most_functions(self) -> float:
        """The largest product of the sizes."""

    @cached_property
    def model(self) -> Model:
        """The result of `build`."""
        return self.build()

    @property
    def matern(self) -> MaternPrior:
        """The prior of its series, if it has one."""
        assert self.model.predictor.series is not None
        return self.model.predictor.series.matern

    def margins_for(self, lengths: Array, within: Array) -> tuple[float, ...]:
        """Margins that put the cosines' reflection out of reach of these correlation lengths.

        There are about `within` functions across the data.
        """
        return tuple(m and margin_for(x) for m, x in zip(self.margins, lengths, strict=True))

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        """One that reaches the `wanted` multiples of its top frequencies, or this very one."""
        factors = np.clip(1.15 * wanted, 0.3 if shrink else 1, 2.5)
        margins = self.margins_for(lengths, self.sizes * _inside(self.margins) * factors)
        stretch = _inside(self.margins) / _inside(margins)  # which keeps the top frequencies
        least = np.minimum(self.sizes, 4)
        same = tuple(np.maximum(np.round(self.sizes * stretch), least).astype(int).tolist())
        limits = self.limits(margins)
        sizes = _next_sizes(same, wanted, limits, self.most_functions, shrink, self.options.dyadic)
        if sizes == same and (stretch <= 1).all() and stretch.prod() > 0.5:
            return self
        return replace(self, sizes=sizes, margins=margins)

    def reaching(self, top: Array, laplace: Laplace) -> Self:
        """One with room for these frequencies, and a `guess` whose prior expects them."""
        within = 3 * top / self.matern.tops * self.sizes * _inside(self.margins)
        margins = self.margins_for(2 / top, within)
        wanted, limits = within / _inside(margins), self.limits(margins)
        sizes = self.options.sizes_within(wanted, limits, self.most_functions)
        # The wave may be most of what was taken for noise.
        guess = {key: value - 0.7 for key, value in laplace.named.items() if key == "noise"}
        least = getattr(laplace.mode.likelihood, "noise", 0.3)
        guess["amplitude"] = math.log(max(least, laplace.series_values[0] / 3))
        guess |= {f"length[{axis}]": math.log(2 / omega) for axis, omega in enumerate(top)}
        return replace(self, sizes=sizes, margins=margins, guess=guess)

    def missed_wave(self, laplace: Laplace) -> Array | None:
        """On each axis, the index of a wave that the residuals plainly hold, if there is one."""
        return None

    def revised(self, laplace: Laplace) -> Self | None:
        """One with whatever else depends on the fit brought up to date, if that matters."""
        return None

    def outclassed(self, leader: Leader) -> bool:
        """Whether it is plain, before any work, that this one cannot compete with another."""
        return False

    def misses_detail(self, leader: Leader) -> bool:
        """Whether another points to detail that this one has to grow to be judged on."""
        return False

    @cached_property
    def finer(self) -> Self | None:
        """The same on a finer rule, if it has a rule and that is affordable."""
        d, likelihood = len(self.sizes), self.model.likelihood
        if not isinstance(likelihood, NodalLikelihood) or not likelihood.integrates:
            return None
        factor, nodes = defaults.REFINEMENT[d - 1], likelihood.quadrature.grid.node_count
        if nodes * factor**d > defaults.MOST_NODES[d - 1] or self.fineness > 30:
            return None
        return replace(self, fineness=self.fineness * factor, coarser=self)

    def integrates(self, rows: Array) -> bool:
        """Whether the rule is fine enough for these draws, or cannot be made finer."""
        if self.finer is None:
            return True
        error = self.model.likelihood.rule_error(self.finer.model.likelihood, rows)
        return error < 1.5 * defaults.QUADRATURE_NATS[len(self.sizes) - 1]  # lest noise force it


def margin_for(length: float) -> float:
    """The margin for a correlation length, as a share of the box."""
    return 1 / 16 if length < 0.1 else 1 / 8 if length < 0.22 else defaults.WIDEST_MARGIN


def most_for_points(n: float, d: int) -> float:
    """The largest basis for n points."""
    return min(defaults.MOST_FUNCTIONS[d - 1], 2000 + (1, 12, 6)[d - 1] * n)


def _inside(margins: tuple[float, ...]) -> Array:
    return 1 - 2 * np.array(margins)


def _next_sizes(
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
