"""The model of an intensity."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.data import IntensityData
from hscale.fits.intensity.timeline import Rhythm
from hscale.functions.parts import Part
from hscale.inference.candidates import Candidate, SeriesOptions, most_for_points
from hscale.inference.laplace import Laplace
from hscale.inference.model import Model
from hscale.inference.waves import missed_wave
from hscale.likelihoods.plane_waves import MixedLikelihood, plane_waves
from hscale.likelihoods.points import PointLikelihood
from hscale.priors.maps import DirectionalPrior, IsotropicPrior, fine_prior
from hscale.priors.matern import MaternPrior
from hscale.quadrature.builder import build_quadrature
from hscale.quadrature.measures import Gridded
from hscale.quadrature.tensor import Quadrature
from hscale.quadrature.window_rule import WindowRule
from hscale.scales.basis import Basis
from hscale.terms.axes import Axis
from hscale.terms.base_density import BaseDensity
from hscale.terms.effects import SmoothEffect, hot_spots
from hscale.terms.families import Polynomial
from hscale.terms.fixed import Effects, Trend, level
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series
from hscale.terms.spots import Spots


@dataclass(frozen=True, eq=False, kw_only=True)
class IntensityCandidate(Candidate):
    """log intensity = a level + a series + a trend or covariates. Sizes of 1 mean no series.

    Attributes
    ----------
    angle
        On a map, the direction of the series' grain in radians, or None if it is isotropic. At 0
        each axis has a length of its own.
    log_odds
        Against the plain model.
    fine
        Whether a second series holds clusters that are finer than the first. It sets the sizes.
    finest
        The most functions across the window, on each axis.
    largest
        A limit on a map's amplitude, in place of the usual one.
    repeats
        The dispersion that comes of repeated locations, if they count in full.
    rhythm
        Any cycles, which multiply the exposure.
    """

    data: IntensityData
    pilot: Part | None = None  # see `revised`
    angle: float | None = None
    log_odds: float = 0.0
    fine: bool = False
    finest: Array | float = np.inf
    largest: float | None = None
    repeats: float = 1.0
    spots: Spots | None = None
    rhythm: Rhythm | None = None

    def build(self) -> Model:
        rules = [self._rule(axis, margin) for axis, margin in enumerate(self.margins)]
        predictor, plain = self._predictor(rules)
        likelihood, constant = self._likelihood(rules, predictor)
        if self.angle:
            likelihood.quadrature.without_symbol()
            sizes = [axis.basis.size for axis in predictor.axes]
            mixing = plane_waves(sizes, predictor.shape, predictor.size)
            likelihood = MixedLikelihood(likelihood, mixing)
        absent = ((defaults.INTENSITY_SERIES.absent, plain),) if predictor.series else ()
        return Model(likelihood, predictor, constant + self.log_odds, absent)

    def _rule(self, axis: int, margin: float) -> WindowRule:
        rule, frame = WindowRule.of(self.data, axis, margin), self.data.frame
        if self.spots is None:
            return rule
        peaks = np.array([self.spots.centres - frame.centre, self.spots.widths])[..., axis]
        return replace(rule, peaks=peaks * frame.matrix[axis, axis])

    def _likelihood(self, rules: list[WindowRule], predictor: Predictor) -> tuple[Any, float]:
        """With what turns its evidence into that of the user's data."""
        data, extras = self.data, predictor.extras
        quadrature = build_quadrature(
            rules,
            predictor.axes,
            self.fineness,
            frame=data.frame,
            region=data.region,
            columns=extras.standardised,
            log_factor=self._log_factor if self.pilot or self.rhythm else None,
        )
        if self.coarser is None:
            pairs = zip(predictor.axes, data.measure.nodes, strict=True)
            designs = [axis.expand(y)[0][0] for axis, y in pairs]
            others = [
                data.sums_of(own) - data.mass * extras.centres[slots]
                for own, slots in list(extras.slots.items())[len(data.region.covariates) :]
            ]
            sums = [data.measure.sums(designs).ravel(), data.effect_sums, *others]
            total = data.tempering * np.concatenate(sums)
        else:
            total = self.coarser.unmixed.sums
        constant = data.tempering * (data.mass * data.level + data.log_exposure)
        constant += self._averaging(quadrature) + (self.rhythm.log_gain if self.rhythm else 0)
        return PointLikelihood(quadrature, False, data.tempering * data.rate, total), constant

    def _log_factor(self, nodes: list[Array]) -> Array:
        factors = [_cell_averages(self.data, self.pilot, nodes)] if self.pilot else []
        return np.asarray(sum(factors + ([self.rhythm.log_means(nodes)] if self.rhythm else [])))

    @property
    def unmixed(self) -> PointLikelihood:
        """The likelihood of the coefficients of the axes' own functions."""
        return self.model.likelihood.inner if self.angle else self.model.likelihood

    def products(self, c: Array) -> Array:
        """Those coefficients, from the model's, of which there may be several columns."""
        return (self.model.likelihood.mixing @ c).astype(c.dtype) if self.angle else c

    def _basis(self, axis: int) -> Basis:
        wraps = self.data.frame.periodic[axis] or bool(self.angle and axis < 2)
        return self.options.axis_basis(self.sizes[axis], wraps)

    def _prior(self, axes: list[Axis]) -> MaternPrior:
        frequencies = [axis.basis.frequencies * axis.warp.factor for axis in axes]
        sides, alpha = self.data.sides, self.options.alpha
        if sides is None:
            return MaternPrior(defaults.INTENSITY_SERIES, frequencies, alpha)
        law = defaults.MAP_SERIES
        if self.largest is not None:
            law = law._replace(most_amplitude=(self.largest,) * 3)
        if self.angle is None:
            return IsotropicPrior(law, frequencies, alpha, sides)
        if self.angle:
            return DirectionalPrior(law, frequencies, alpha, sides, self.angle)
        return MaternPrior(law, frequencies, alpha)

    def _predictor(self, rules: list[WindowRule]) -> tuple[Predictor, tuple[Term, ...]]:
        """θ, and the terms that it has even without a series."""
        data, covariates = self.data, self.data.region.covariates
        # Over short lengths a trend adds nothing, and it would compete with covariates.
        line = None if covariates else BaseDensity(Polynomial(np.zeros(1)))
        axes = [
            Axis(self._basis(i), rule.warp, line if margin == defaults.WIDEST_MARGIN else None)
            for i, (rule, margin) in enumerate(zip(rules, self.margins, strict=True))
        ]
        plain, first = list[Term]([level(defaults.INTERCEPT_SD)]), 0
        for layer in covariates:
            own, sds = slice(first, first + layer.count), np.full(layer.count, defaults.EFFECT_SD)
            plain.append(Effects(layer.name, layer, sds, data.means[own], data.scales[own]))
            first = own.stop
        plain += [*map(SmoothEffect, data.bends), *([hot_spots(self.spots)] if self.spots else [])]
        field: list[Term] = []
        if math.prod(axis.basis.size for axis in axes) > 1:
            field.append(Series(axes, matern := self._prior(axes)))
            if any(axis.base for axis in axes):
                sides = np.ones(len(axes)) if data.sides is None else data.sides
                field.append(Trend(axes, matern.amplitude, sides))
            if self.fine and data.sides is not None:
                field.append(Series(axes, fine_prior(matern.frequencies, data.sides)))
                field[-1].name = "fine series"
        return Predictor(axes, field + plain), tuple(plain)

    def _averaging(self, quadrature: Quadrature) -> float:
        """What `_cell_averages` adds at the points, whose counts are close to the pilot's."""
        if self.pilot is None:
            return 0
        (theta,) = self.pilot.on_grid(quadrature.y)
        log_masses = theta.reshape(quadrature.grid.nodes) + quadrature.field
        log_masses += sum(np.ix_(*[axis.log_weights for axis in quadrature.axes]))
        averages = _cell_averages(self.data, self.pilot, list(quadrature.y))
        return self.data.n * np.average(averages, weights=np.exp(log_masses - log_masses.max()))

    def revised(self, laplace: Laplace) -> Self | None:
        """A cell's count measures the intensity's mean over it, not its value at the centre.

        Their ratio is taken from the fit so far.
        """
        rounded = any(grid.discrete for grid in self.data.grids)
        if self.revisions >= defaults.MOST_REVISIONS or not rounded:
            return None
        predictor, nodes = self.model.predictor, list(self.model.likelihood.quadrature.y)
        c = self.products(laplace.mode.c)[: predictor.modes].reshape(*predictor.shape, 1)
        pilot = Part(predictor.axes, c, np.zeros(1))
        change = _cell_averages(self.data, pilot, nodes)
        if self.pilot is not None:
            change -= _cell_averages(self.data, self.pilot, nodes)
        if np.vdot(laplace.mode.hessian.curvature.masses, change**2) < 0.1:
            return None
        return replace(self, pilot=pilot, revisions=self.revisions + 1, coarser=None)

    def resumed(self, laplace: Laplace, **changes: Any) -> Self:
        """The same with these changes, to be learned from where a fit got to."""
        fresh: dict[str, Any] = {"guess": laplace.named, "generation": 0, "coarser": None}
        return replace(self, **fresh | changes)

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        if len(self.sizes) == 2:  # a smaller basis would rule out the prior's usual lengths
            wanted = np.maximum(wanted, np.minimum(defaults.LEAST_MAP / np.array(self.sizes), 1))
        return self if self.fine else super().resized(wanted, lengths, shrink)

    def margins_for(self, lengths: Array, within: Array) -> tuple[float, ...]:
        if self.options.dyadic:
            return self.margins
        if len(within) == 2 and within.prod() < defaults.LEAST_MAP**2:
            return self.margins  # narrower ones would save nothing, and would lose the trend
        if self.data.sides is not None and self.angle != 0:
            lengths = np.maximum(
                lengths, lengths * self.data.sides
            )  # a trend has both axes or none
            lengths[:2] *= 2 if self.angle else 1  # Fourier functions come round at the far side
        return super().margins_for(lengths, within)

    def limits(self, margins: tuple[float, ...]) -> Array:
        d, measure = len(margins), self.data.measure
        most = np.array(
            [len(y) / 4 if isinstance(measure, Gridded) else np.inf for y in measure.nodes]
        )
        cells = [1 / r.resolution if r.resolution else np.inf for r in self.data.grids]
        within = np.maximum(np.minimum(most * (1, 1, 1.2)[d - 1], cells), 3)
        within = np.minimum(within, self.finest)
        return np.minimum(within / (1 - 2 * np.array(margins)), (1024, 768, 192)[d - 1])

    @property
    def most_functions(self) -> float:
        least = (
            defaults.MAP_FUNCTIONS if len(self.sizes) == 2 and self.data.sides is not None else 0
        )
        return max(most_for_points(self.data.n, len(self.sizes)), least)

    def missed_wave(self, laplace: Laplace) -> Array | None:
        if self.rhythm is not None:  # whose cycles the data have, and the masses lack
            return None
        # A fast wave gets the narrowest margins, which leave more functions for the window.
        narrow = self.margins_for(np.zeros(len(self.sizes)), np.full(len(self.sizes), np.inf))
        limits = self.limits(narrow) * (1 - 2 * np.array(narrow)) / (1 - 2 * np.array(self.margins))
        axes, fit = self.model.predictor.axes, laplace.mode.hessian.curvature
        return missed_wave(axes, self.data.measure, self.data.tempering, fit, limits)

    def reaching(self, top: Array, laplace: Laplace) -> Self:
        if self.data.sides is not None and self.angle is None:
            top = np.r_[np.hypot(*(top / self.data.sides)[:2]) * self.data.sides[:2], top[2:]]
        return super().reaching(top, laplace)


def _cell_averages(data: IntensityData, pilot: Part, nodes: list[Array]) -> Array:
    """log(exp θ's mean over each node's recording cell / its value there), axis by axis."""
    shape = [len(y) for y in nodes]
    centre, total = next(pilot.on_grid(nodes)).reshape(shape), np.zeros(shape)
    for axis, (grid, y) in enumerate(zip(data.grids, nodes, strict=True)):
        if grid.discrete:
            points, weights = grid.within_cells(y, 0, 1, data.frame.periodic[axis])
            shifted = (pilot.on_grid([*nodes[:axis], x, *nodes[axis + 1 :]]) for x in points.T)
            ratios = (np.clip(next(theta).reshape(shape) - centre, -8, 8) for theta in shifted)
            total += np.log(sum(w * np.exp(r) for w, r in zip(weights, ratios, strict=True)))
    return total


def intensity_candidate(
    data: IntensityData,
    field: bool,
    options: SeriesOptions,
    kind: type[IntensityCandidate] = IntensityCandidate,
) -> IntensityCandidate:
    """The first candidate: modest in size, with wide margins."""
    d, widest = (
        data.frame.d,
        field * (defaults.WAVELET_MARGIN if options.dyadic else defaults.WIDEST_MARGIN),
    )
    candidate = kind(
        name="the log intensity, with " + ("a latent field" if field else "no latent field"),
        options=options,
        sizes=(1,) * d,
        margins=tuple(0 if wraps else widest for wraps in data.frame.periodic),
        data=data,
    )
    if not field:
        return candidate
    if data.extent < 1e-4:
        raise ValueError(
            f"window is {1 / max(data.extent, 1e-300):.1g} times as wide as the points' range, so "
            "no fit could resolve them; check that both are in the same units, or narrow it"
        )
    first = min((64, 40, 20)[d - 1], max(4 * data.n ** (1 / (d + 1)), (32, 20, 12)[d - 1]))
    limits = candidate.limits(candidate.margins)
    sides = np.ones(d) if data.sides is None else data.sides / data.sides.prod() ** (1 / d)
    return replace(candidate, sizes=options.sizes_within(np.maximum(first * sides, 8), limits))
