"""The model of an intensity."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.fits.intensity.data import IntensityData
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
from hscale.inference.waves import missed_wave
from hscale.likelihoods.points import Likelihood
from hscale.priors.matern import Hyperprior, MaternPrior
from hscale.quadrature.measures import Gridded
from hscale.quadrature.tensor import Quadrature
from hscale.quadrature.window_rule import WIDEST, WindowRule, margin_for, stretch_between
from hscale.terms.axes import Axis, BaseDensity
from hscale.terms.families import Trend

_HYPERPRIOR = Hyperprior(sigma=(0.35, 1.9), length=(0.25, 0.9), excess=(1.5, 1.0), absent=0.5)
_INTERCEPT_SD = 3.0  # about the log of the mean intensity
_EFFECT_SD = 2.5  # for a change of one standard deviation, or of category


@dataclass(frozen=True, eq=False, kw_only=True)
class IntensityCandidate(Candidate):
    """log intensity = a series + covariates · β. With sizes of 1, the series is the intercept."""

    data: IntensityData
    margins: tuple[float, ...]
    options: Options
    pilot: Part | None = None  # see `revised`

    def build(self) -> Problem:
        data, terrain = self.data, self.data.terrain
        rulers = [
            WindowRule.of(data, position, margin) for position, margin in enumerate(self.margins)
        ]
        # Over short lengths a trend adds nothing, and it would compete with covariates.
        line = None if terrain.covariates else BaseDensity(Trend(np.zeros(1)))
        axes = tuple(
            Axis(
                self.options.axis_basis(size, wraps), ruler.warp, line if margin == WIDEST else None
            )
            for size, wraps, ruler, margin in zip(
                self.sizes, data.frame.periodic, rulers, self.margins, strict=True
            )
        )
        rules = [r.rule(axis, self.fineness) for r, axis in zip(rulers, axes, strict=True)]
        width, low = terrain.window.high - terrain.window.low, terrain.window.low
        nodes, edges = (
            [a + w * rule[k] for a, w, rule in zip(low, width, rules, strict=True)] for k in (1, 2)
        )
        field, shape = None, tuple(map(len, nodes))
        if terrain.exposure is not None or terrain.window.rings:
            if terrain.exposure is None or len(terrain.exposure.centres[-1]) == 1:
                edges[2:] = [edge[[0, -1]] for edge in edges[2:]]  # the same at all times
            with np.errstate(divide="ignore"):
                field = np.log(terrain.weights(edges) / math.prod(np.ix_(*map(np.diff, edges))))
        if self.pilot is not None:
            averaging = _cell_averages(data, self.pilot, [rule[1] for rule in rules])
            field = averaging if field is None else field + averaging
        columns = zip(terrain.columns(np.ix_(*nodes)), data.means, data.scales, strict=True)
        covariates = [
            np.broadcast_to((x - mean) / scale, shape).copy() for x, mean, scale in columns
        ]
        quadrature = Quadrature([rule[0] for rule in rules], field, covariates)

        if self.coarser is None:
            designs = [
                axis.expand(y)[0][0] for axis, y in zip(axes, data.measure.nodes, strict=True)
            ]
            sums = data.tempering * np.append(data.measure.sums(designs), data.effect_sums)
        else:
            sums = self.coarser.problem.likelihood.sums
        log_n = data.level + math.log(data.replicates * terrain.effort) - data.frame.log_jacobian
        likelihood = Likelihood(quadrature, False, data.tempering * math.exp(log_n), sums)
        fixed = np.zeros(quadrature.grid.shape)
        fixed.flat[0] = _INTERCEPT_SD
        spectrum = MaternPrior(
            replace(_HYPERPRIOR, alpha=self.options.alpha),
            [axis.basis.frequencies * axis.warp.factor for axis in axes],
            fixed,
            np.full(len(covariates), _EFFECT_SD),
            [
                (fixed.shape[i] - 1) * math.prod(fixed.shape[i + 1 :])
                for i, a in enumerate(axes)
                if a.carrier
            ],
        )
        constant = data.tempering * (data.mass * data.level + data.log_exposure)
        if self.pilot is not None and field is not None:
            # The counts at the nodes are close to the pilot's.
            (theta,) = self.pilot.on_grid([rule[1] for rule in rules])
            log_masses = (
                theta.reshape(shape) + sum(np.ix_(*[r[0].log_weights for r in rules])) + field
            )
            constant += data.n * np.average(
                averaging, weights=np.exp(log_masses - log_masses.max())
            )
        return Problem(axes, likelihood, spectrum, constant)

    def revised(self, laplace: Laplace) -> Self | None:
        """A cell's count measures the intensity's mean over it, not its value at the centre.

        Their ratio is taken from the fit so far.
        """
        if self.revisions >= MOST_REVISIONS or not any(r.discrete for r in self.data.recordings):
            return None
        quadrature = self.problem.likelihood.quadrature
        c = laplace.mode.c[: quadrature.modes].reshape(*quadrature.grid.shape, 1)
        pilot = Part(self.problem.axes, c, np.zeros(1))
        nodes = [
            (n.nodes - a.warp.shift) / a.warp.factor
            for n, a in zip(quadrature.axes, pilot.axes, strict=True)
        ]
        change = _cell_averages(self.data, pilot, nodes)
        if self.pilot is not None:
            change -= _cell_averages(self.data, self.pilot, nodes)
        if np.vdot(laplace.mode.hessian.curvature.masses, change**2) < 0.1:
            return None
        return replace(self, pilot=pilot, revisions=self.revisions + 1, coarser=None)

    def _limits(self, margins: tuple[float, ...]) -> Array:
        """The largest sizes that the recording and the data's summary resolve."""
        d, measure = len(margins), self.data.measure
        most = np.array(
            [len(y) / 4 if isinstance(measure, Gridded) else np.inf for y in measure.nodes]
        )
        cells = [1 / r.resolution if r.resolution else np.inf for r in self.data.recordings]
        within = np.maximum(np.minimum(most * (1, 1, 1.2)[d - 1], cells), 3)
        return np.minimum(within / (1 - 2 * np.array(margins)), (1024, 768, 192)[d - 1])

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        margins = tuple(
            m and margin_for(length) for m, length in zip(self.margins, lengths, strict=True)
        )
        stretch = stretch_between(self.margins, margins)
        same = tuple(np.maximum(np.round(self.sizes * stretch), 4).astype(int).tolist())
        sizes = next_sizes(
            same,
            wanted,
            self._limits(margins),
            most_modes(self.data.n, len(wanted)),
            shrink,
            self.options.dyadic,
        )
        if sizes == same and (stretch <= 1).all() and stretch.prod() > 0.5:
            return self
        return replace(self, sizes=sizes, margins=margins)

    def missed_wave(self, laplace: Laplace) -> Array | None:
        # A fast wave gets the narrowest margins, which leave more functions for the window.
        narrow = tuple(m and margin_for(0) for m in self.margins)
        limits = self._limits(narrow) / stretch_between(self.margins, narrow)
        fit = laplace.mode.hessian.curvature
        return missed_wave(self.problem.axes, self.data.measure, self.data.tempering, fit, limits)

    def reaching(self, top: Array, laplace: Laplace) -> Self:
        margins = tuple(m and margin_for(2 / t) for m, t in zip(self.margins, top, strict=True))
        wanted = 3 * top / np.pi / (1 - 2 * np.array(margins))
        most = most_modes(self.data.n, len(top))
        sizes = self.options.sizes_within(wanted, self._limits(margins), most)
        return replace(self, sizes=sizes, margins=margins, guess=wave_guess(laplace, top, 0.3))


def _cell_averages(data: IntensityData, pilot: Part, nodes: list[Array]) -> Array:
    """log(exp θ's mean over each node's recording cell / its value there), axis by axis."""
    shape = [len(y) for y in nodes]
    centre, total = next(pilot.on_grid(nodes)).reshape(shape), np.zeros(shape)
    for axis, (recording, y) in enumerate(zip(data.recordings, nodes, strict=True)):
        if recording.discrete:
            points, weights = recording.within_cells(y, 0, 1, data.frame.periodic[axis])
            shifted = (pilot.on_grid([*nodes[:axis], x, *nodes[axis + 1 :]]) for x in points.T)
            ratios = (np.clip(next(theta).reshape(shape) - centre, -8, 8) for theta in shifted)
            total += np.log(sum(w * np.exp(r) for w, r in zip(weights, ratios, strict=True)))
    return total


def intensity_design(data: IntensityData, field: bool, options: Options) -> IntensityCandidate:
    """The first design: modest in size, with wide margins."""
    d = data.frame.d
    margins = tuple(
        0 if wraps or options.dyadic or not field else WIDEST for wraps in data.frame.periodic
    )
    design = IntensityCandidate(
        name="a latent field" if field else "no latent field",
        sizes=(1,) * d,
        data=data,
        margins=margins,
        options=options,
    )
    if not field:
        return design
    if data.extent < 1e-4:
        raise ValueError(
            f"window is {1 / max(data.extent, 1e-300):.1g} times as wide as the points' range, so "
            "no fit could resolve them; check that both are in the same units, or narrow it"
        )
    first = min((64, 40, 20)[d - 1], max(4 * data.n ** (1 / (d + 1)), (32, 20, 12)[d - 1]))
    sizes = [int(min(options.first_size(first), limit)) for limit in design._limits(margins)]
    return replace(design, sizes=tuple(sizes))
