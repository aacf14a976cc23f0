"""The candidate models of a density."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.density.bases import AxisModel, choices
from hscale.fits.density.blurred_pilot import BlurredPilot
from hscale.fits.density.data import DensityData
from hscale.inference.candidates import Candidate, Leader, SeriesOptions, most_for_points
from hscale.inference.laplace import Laplace
from hscale.inference.model import Model
from hscale.inference.waves import missed_wave
from hscale.likelihoods.cells import CellLikelihood
from hscale.likelihoods.points import PointLikelihood
from hscale.priors.matern import MaternPrior
from hscale.quadrature.blur import Blur
from hscale.quadrature.builder import build_quadrature
from hscale.quadrature.measures import Atoms, Measure, panel_count
from hscale.quadrature.panel_rule import GaussRule
from hscale.terms.axes import Axis
from hscale.terms.fixed import base_scores
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series


@dataclass(frozen=True, eq=False, kw_only=True)
class DensityCandidate(Candidate):
    """log f = the log base densities + their scores + a series, on the standardised axes."""

    data: DensityData
    measure: Measure  # of the exact points
    edges: list[Array]  # of its panels
    outline: Measure  # the same, with the rest spread over their cells
    choices: tuple[AxisModel, ...]
    largest: Array  # sizes

    def build(self) -> Model:
        axes = tuple(
            Axis(self.options.axis_basis(size, c.support.periodic), c.warp, c.base)
            for size, c in zip(self.sizes, self.choices, strict=True)
        )
        likelihood, constant = self._likelihood(axes)
        plain: tuple[Term, ...] = ()
        if any(axis.base for axis in axes):
            plain = (base_scores(axes, self.data.correlation),)
        if not self.choices[0].series:
            return Model(likelihood, Predictor(axes, plain), constant)
        law = defaults.DETAILED_DENSITY_SERIES if self.choices[0].rough else defaults.DENSITY_SERIES
        law = defaults.JOINT_DENSITY_SERIES if len(axes) > 1 else law
        law = defaults.HIDDEN_DENSITY_SERIES if isinstance(self.data.cells, Blur) else law
        pairs = zip(axes, self.choices, strict=True)
        frequencies = [axis.basis.frequencies * c.share for axis, c in pairs]
        series = Series(axes, MaternPrior(law, frequencies, self.options.alpha))
        absent = ((law.absent, plain),) if law.absent else ()
        return Model(likelihood, Predictor(axes, (series, *plain)), constant, absent)

    def _likelihood(self, axes: tuple[Axis, ...]) -> tuple[PointLikelihood, float]:
        """That of the points and any cells, and the log evidence's constant."""
        cells, n = self.data.cells, self.data.n
        rules = [replace(c.rule, even=len(axes) > 1, support=c.support) for c in self.choices]
        sums, constant = self._sums(axes)
        if cells is None:
            return PointLikelihood(
                build_quadrature(rules, axes, self.fineness), True, n, sums
            ), constant
        quadrature = build_quadrature([replace(rules[0], cells=cells)], axes, self.fineness)
        matrix, counts = cells.matrix(quadrature.y[0]), self.data.tempering * cells.masses
        return CellLikelihood(quadrature, n, sums, matrix, counts), constant

    def limits(self, margins: tuple[float, ...]) -> Array:
        return self.largest

    @property
    def most_functions(self) -> float:
        most = most_for_points(self.data.n, len(self.sizes))
        # More would only follow lumps and threads, which the recorded law does far more cheaply.
        return min(most, 1000 + 40 * self.data.n**0.5) if len(self.sizes) == 2 else most

    def outclassed(self, leader: Leader) -> bool:
        """A series that has much to make up needs more freedom than a simple leader has."""
        choice, freedom = self.choices[0], leader.laplace.freedom.sum()
        gap = leader.log_evidence - self.data.n * self.data.frame.log_jacobian - choice.promise
        if self.data.cells is not None:  # the promise is of other data, which were spread out
            gap = choice.shortfall
        if not choice.series:
            return gap > 10
        return (gap > 150 and freedom < 6.5) or (choice.rough and gap > 25 and freedom < 12)

    def misses_detail(self, leader: Leader) -> bool:
        """The leader has a far larger basis, or has run out of functions or of components."""
        other = leader.candidate
        assert isinstance(other, DensityCandidate)
        exhausted = (
            other.choices[0].components == defaults.MOST_COMPONENTS
            or other.sizes[0] > other.largest[0] - 1
        )
        needed = min(math.inf if exhausted else other.sizes[0] / 3, self.largest[0] - 1)
        return self.choices[0].series and self.sizes[0] < needed

    def _sums(self, axes: tuple[Axis, ...]) -> tuple[Array, float]:
        """The sufficient statistic, and the log evidence's terms that have no coefficient."""
        if self.coarser is not None:
            return self.coarser.model.likelihood.sums, self.coarser.model.constant
        constant = self.data.n * self.data.frame.log_jacobian + sum(
            c.log_odds for c in self.choices
        )
        if (cells := self.data.cells) is not None:  # so that it is the evidence of a density
            constant -= self.data.tempering * float(cells.masses @ np.log(cells.widths))
        designs = []
        for position, (axis, nodes) in enumerate(zip(axes, self.measure.nodes, strict=True)):
            (design,), (offset,) = axis.expand(nodes)
            designs.append(design)
            constant += self.measure.marginal(position).masses @ offset
        return self.measure.sums(designs).ravel(), constant

    def missed_wave(self, laplace: Laplace) -> Array | None:
        if self.data.cells is not None and not self.data.frame.periodic[0]:
            return None  # a cycle of such values is their heaping
        fit = laplace.mode.hessian.curvature
        return missed_wave(self.model.predictor.axes, self.outline, 1, fit, self.largest)

    def normalised(self, coefficients: Array) -> tuple[Array, tuple[Array, ...]]:
        """The shifts that make draws densities of the user's x, and panels that integrate them."""
        axes, d = self.model.predictor.axes, len(self.sizes)
        fineness = self.fineness * (2 if d == 1 else 1)
        pairs = zip(axes, self.choices, strict=True)
        panels = tuple(c.rule.edges(axis, fineness, brief=d > 1) for axis, c in pairs)
        quadrature = build_quadrature([GaussRule(edges) for edges in panels], axes)
        return self.data.frame.log_jacobian - quadrature.log_integral_of_columns(
            coefficients
        ), panels


def density_candidates(
    data: DensityData, options: SeriesOptions, levelled: bool = False
) -> list[DensityCandidate]:
    """Several candidates in one dimension, and one in more.

    If `levelled`, rows are spread evenly over their cells, which makes the posterior log-concave.
    """
    d, panels = data.frame.d, panel_count(data.n, data.frame.d)
    beyond_bound = 0.0 if options.dyadic else 0.15
    sets: list[tuple[AxisModel, ...]]
    outline: Measure
    if d == 1:
        (support,) = data.supports
        measure = data.measure(edges := [support.edges(panels)])
        outline, beneath = measure.marginal(0), None
        if isinstance(data.cells, Blur):
            beneath = BlurredPilot(support, outline, data.cells, data.tempering)
        if data.cells is not None:
            y, masses = data.cells.spread()
            masses = np.append(outline.masses, data.tempering * masses)
            outline = Atoms((np.append(outline.nodes[0], y),), masses)
        if levelled:
            data, measure = replace(data, cells=None), outline
        sets = [(c,) for c in choices(support, outline, beyond_bound, True, beneath)]
    else:
        chosen = [
            choices(s, Atoms((s.values,), s.known * s.masses), beyond_bound, alone=False)[0]
            for s in data.supports
        ]
        sets, edges = [tuple(chosen)], [_even_panels(c, panels) for c in chosen]
        outline = measure = data.measure(edges)
    most = (1024, 512, 96)[d - 1] if isinstance(measure, Atoms) else (3, 2, 2.5)[d - 1] * panels
    most = min(most, 64 + 8 * data.n**0.5) if d == 1 else most
    candidates = []
    for one_set in sets:
        limits = np.array([min(c.most_functions, most) for c in one_set])
        sizes = options.sizes_within(np.full(d, _first_size(data, one_set[0])), limits)
        name = " × ".join(c.name for c in one_set)
        if not one_set[0].series:
            sizes, name = (1,), name + " alone"
        elif d == 1 and len(one_set[0].warp.centres) and name == "a normal":
            name += ", with a warp"
        name += ", with fine detail" * one_set[0].rough
        candidates.append(
            DensityCandidate(
                name=name,
                sizes=sizes,
                data=data,
                measure=measure,
                edges=edges,
                outline=outline,
                choices=one_set,
                largest=limits,
                margins=(0,) * d,
                guess=_first_guess(data, one_set[0]) if d == 1 else {},
                options=options,
            )
        )
    return candidates


def _first_guess(data: DensityData, choice: AxisModel) -> dict[str, float]:
    """φ to start from, in one dimension."""
    # To make up the shortfall, θ needs a variance of 2 · shortfall / n where the data are.
    amplitude = 2 * math.sqrt(2 * choice.shortfall / data.n)
    if choice.rough:
        return {"amplitude": math.log(min(max(amplitude / 2, 0.25), 0.6))}
    if choice.shortfall > defaults.SHORTFALL:
        return {"amplitude": math.log(min(max(amplitude, 0.3), 2)), "length[0]": math.log(0.16)}
    return {"amplitude": math.log(0.2)}


def _first_size(data: DensityData, choice: AxisModel) -> int:
    """Functions on each axis to start with: few if the base density leaves little to explain."""
    if data.frame.d > 1:
        return 24 if data.frame.d == 2 else 16
    return (
        64
        if choice.rough
        else 48
        if data.n >= 500 and choice.shortfall > defaults.SHORTFALL
        else 32
    )


def _even_panels(choice: AxisModel, count: int) -> Array:
    """Edges that are evenly spaced for the basis, and that reach any outliers."""
    grid = choice.support.edges(4 * count)
    t = choice.warp.bend(choice.warp.clamp(grid))
    even = np.interp(np.linspace(t[0], t[-1], count + 1)[1:-1], t, grid)
    first, last = choice.support.bulk
    return np.unique(np.r_[grid[[0, -1]], even, grid[grid < first][::4], grid[grid > last][::4]])
