"""The candidate models of a density."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.fits.density.bases import AxisModel, choices
from hscale.fits.density.data import DensityData
from hscale.fits.options import Options
from hscale.functions.parts import Part
from hscale.inference.candidates import (
    MOST_REVISIONS,
    Candidate,
    Problem,
    most_modes,
    next_sizes,
    wave_guess,
)
from hscale.inference.hyperparameters import Laplace
from hscale.inference.search import Estimate
from hscale.inference.waves import missed_wave
from hscale.likelihoods.points import Likelihood
from hscale.priors.matern import Hyperprior, MaternPrior
from hscale.quadrature.measures import Atoms, Measure, panel_count
from hscale.quadrature.tensor import Quadrature
from hscale.terms.axes import Axis

# In one dimension the carrier often leaves little to explain, so sigma may well be tiny.
_ONE_AXIS = Hyperprior(sigma=(0.3, 2.2), length=(0.23, 0.9), excess=(3.0, 0.7), absent=0.35)
_ROUGH = Hyperprior(sigma=(0.5, 0.8), length=(0.04, 0.5), excess=(3.0, 0.6))
_SEVERAL_AXES = Hyperprior(sigma=(0.7, 1.8), length=(0.2, 0.9), excess=(1.5, 0.7), least_alpha=2)
_SHORT = 10  # nats of shortfall from which a series has real work to do


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityCandidate(Candidate):
    """log f = the carriers' offsets + their scores + a series, on the standardised axes."""

    data: DensityData
    measure: Measure
    choices: tuple[AxisModel, ...]
    limits: Array
    options: Options
    averaging: Callable[[Array], Array] | None = None  # see `revised`

    def build(self) -> Problem:
        axes = tuple(
            Axis(self.options.axis_basis(size, c.support.periodic), c.warp, c.carrier)
            for size, c in zip(self.sizes, self.choices, strict=True)
        )
        quadrature = Quadrature(
            [
                c.layout.nodal(axis, self.fineness, len(axes) > 1, c.support, self.averaging)
                for axis, c in zip(axes, self.choices, strict=True)
            ]
        )
        sums, constant = self._sums(axes)
        likelihood = Likelihood(quadrature, True, self.data.n, sums)
        hyperprior = replace(
            _SEVERAL_AXES if len(axes) > 1 else _ROUGH if self.choices[0].rough else _ONE_AXIS,
            alpha=self.options.alpha,
        )
        frequencies = [
            a.basis.frequencies * c.share for a, c in zip(axes, self.choices, strict=True)
        ]
        spectrum = MaternPrior(
            hyperprior, frequencies, self._carriers_sd(axes, quadrature.grid.shape)
        )
        return Problem(axes, likelihood, spectrum, constant)

    @property
    def first_guess(self) -> Array:
        phi = super().first_guess.copy()
        if self.guess is None and len(phi) and len(self.sizes) == 1:
            # To make up the shortfall, θ needs a variance of 2 · shortfall / n where the data are.
            sigma = 2 * math.sqrt(2 * self.choices[0].shortfall / self.data.n)
            if self.choices[0].rough:
                phi[0] = math.log(min(max(sigma / 2, 0.25), 0.6))
            elif self.choices[0].shortfall > _SHORT:
                phi[:2] = np.log([min(max(sigma, 0.3), 2), 0.16])
            else:
                phi[0] = math.log(0.2)
        return phi

    def outclassed(self, leader: Estimate) -> bool:
        """A series that has much to make up needs more freedom than a simple leader has."""
        choice, freedom = self.choices[0], leader.laplace.freedom.sum()
        gap = leader.log_evidence - self.data.n * self.data.frame.log_jacobian - choice.promise
        if not choice.series:
            return gap > 10
        return (gap > 150 and freedom < 6.5) or (choice.rough and gap > 25 and freedom < 12)

    def misses_detail(self, leader: Estimate) -> bool:
        """The leader has a far larger basis, or has run out of functions or of components."""
        other = leader.design
        assert isinstance(other, DensityCandidate)
        exhausted = other.choices[0].exhausted or other.sizes[0] > other.limits[0] - 1
        needed = min(math.inf if exhausted else other.sizes[0] / 3, self.limits[0] - 1)
        return self.choices[0].series and self.sizes[0] < needed

    def _sums(self, axes: tuple[Axis, ...]) -> tuple[Array, float]:
        """The sufficient statistic, and the log evidence's terms that have no coefficient."""
        if self.coarser is not None:
            return self.coarser.problem.likelihood.sums, self.coarser.problem.constant
        constant = self.data.n * self.data.frame.log_jacobian + sum(
            c.log_odds for c in self.choices
        )
        designs = []
        for position, (axis, nodes) in enumerate(zip(axes, self.measure.nodes, strict=True)):
            (design,), (offset,) = axis.expand(nodes)
            designs.append(design)
            constant += self.measure.marginal(position).masses @ offset
        if self.averaging is not None:
            constant += self.measure.masses @ self.averaging(self.measure.nodes[0])
        return self.measure.sums(designs).ravel(), constant

    def _carriers_sd(self, axes: tuple[Axis, ...], shape: tuple[int, ...]) -> Array:
        """Priors for each carrier's functions alone, and for products of two linear scores."""
        sd, linear = np.zeros(shape), {}
        # What correlation the frame could not remove makes the log density's curvature larger.
        curvature = np.diag(np.linalg.inv(self.data.correlation))
        for i, axis in enumerate(axes):
            if axis.carrier is not None:
                np.moveaxis(sd, i, -1)[(0,) * (len(axes) - 1)][axis.basis.size :] = curvature[i]
                linear[i] = axis.basis.size + axis.carrier.family.linear_score
        for i in linear:
            for j in (j for j in linear if j > i):
                index = tuple(linear[k] if k in (i, j) else 0 for k in range(len(axes)))
                sd[index] = math.sqrt(curvature[i] * curvature[j]) / 2
        return sd

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        sizes = next_sizes(
            self.sizes,
            wanted,
            self.limits,
            most_modes(self.data.n, len(wanted)),
            shrink,
            self.options.dyadic,
        )
        return self if sizes == self.sizes else replace(self, sizes=sizes)

    def missed_wave(self, laplace: Laplace) -> Array | None:
        fit = laplace.mode.hessian.curvature
        return missed_wave(self.problem.axes, self.measure, 1, fit, self.limits)

    def reaching(self, top: Array, laplace: Laplace) -> Self:
        wanted = 3 * top / laplace.spectrum.tops * self.sizes
        sizes = self.options.sizes_within(wanted, self.limits, most_modes(self.data.n, len(top)))
        return replace(self, sizes=sizes, guess=wave_guess(laplace, top, 0.3))

    def revised(self, laplace: Laplace) -> Self | None:
        """A cell's count measures the density's mean over it, not its value at the centre.

        Their ratio is taken from the fit so far, which generalises Sheppard's correction.
        """
        (axis, *others), support = self.problem.axes, self.choices[0].support
        if others or not support.recording.discrete or self.revisions >= MOST_REVISIONS:
            return None
        averaging = partial(support.cell_averages, partial(_log_density, axis, laplace.mode.c))
        nodes, masses = self.measure.nodes[0], np.abs(self.measure.masses)
        change = averaging(nodes) - (self.averaging(nodes) if self.averaging else 0)
        if self.data.n * np.cov(change, aweights=masses, ddof=0) < 0.1:
            return None
        return replace(self, averaging=averaging, revisions=self.revisions + 1, coarser=None)

    def part(self, coefficients: Array) -> tuple[Part, tuple[Array, ...]]:
        """Draws normalised as a density of the user's x, and panels that integrate them."""
        axes, d = self.problem.axes, len(self.sizes)
        pairs = list(zip(axes, self.choices, strict=True))
        design = (self.finer or self) if d == 1 else self
        fineness = design.fineness
        if not any(c.support.recording.discrete for c in self.choices):
            quadrature = design.problem.likelihood.quadrature
        else:
            quadrature = Quadrature([c.layout.nodal(axis, fineness, d > 1) for axis, c in pairs])
        shift = self.data.frame.log_jacobian - quadrature.log_integral_of_columns(coefficients)
        part = Part(axes, coefficients.reshape(*quadrature.grid.shape, -1), shift)
        return part, tuple(c.layout.edges(axis, fineness, brief=d > 1) for axis, c in pairs)


def _log_density(axis: Axis, c: Array, y: Array) -> Array:
    (design,), (offset,) = axis.expand(y)
    return design @ c + offset


def density_designs(data: DensityData, options: Options) -> list[DensityCandidate]:
    """Several candidates in one dimension, and one in more."""
    d, panels = data.frame.d, panel_count(data.n, data.frame.d)
    beyond_bound = 0.0 if options.dyadic else 0.15
    sets: list[tuple[AxisModel, ...]]
    if d == 1:
        (support,) = data.supports
        measure = data.measure([support.edges(panels)])
        sets = [(c,) for c in choices(support, measure.marginal(0), beyond_bound, alone=True)]
    else:
        known = min(data.n, data.overview.sample.ties.sum())
        chosen = [
            choices(s, Atoms((s.values,), known * s.masses), beyond_bound, alone=False)[0]
            for s in data.supports
        ]
        sets, measure = [tuple(chosen)], data.measure([_even_panels(c, panels) for c in chosen])
    most = (1024, 512, 96)[d - 1] if isinstance(measure, Atoms) else (3, 2, 2.5)[d - 1] * panels
    designs = []
    for one_set in sets:
        limits = np.array([min(c.most_functions, most) for c in one_set])
        sizes = options.sizes_within(np.full(d, _first_size(data, one_set[0])), limits)
        name = " × ".join(c.name for c in one_set)
        if not one_set[0].series:
            sizes, name = (1,), name + " alone"
        elif d == 1 and len(one_set[0].warp.centres) and name == "a normal":
            name += ", with a warp"
        name += ", with fine detail" * one_set[0].rough
        designs.append(
            DensityCandidate(
                name=name,
                sizes=sizes,
                data=data,
                measure=measure,
                choices=one_set,
                limits=limits,
                options=options,
            )
        )
    return designs


def _first_size(data: DensityData, choice: AxisModel) -> int:
    """Functions on each axis to start with: few if the carrier leaves little to explain."""
    if data.frame.d > 1:
        return 24 if data.frame.d == 2 else 16
    return 64 if choice.rough else 48 if data.n >= 500 and choice.shortfall > _SHORT else 32


def _even_panels(choice: AxisModel, count: int) -> Array:
    """Edges that are evenly spaced for the basis, and that reach any outliers."""
    grid = choice.support.edges(4 * count)
    t = choice.warp.bend(choice.warp.clamp(grid))
    even = np.interp(np.linspace(t[0], t[-1], count + 1)[1:-1], t, grid)
    first, last = choice.support.bulk
    return np.unique(np.r_[grid[[0, -1]], even, grid[grid < first][::4], grid[grid > last][::4]])
