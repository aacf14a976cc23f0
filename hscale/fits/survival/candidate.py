"""The candidate models of a hazard."""

import math
from dataclasses import dataclass

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.survival.data import SurvivalData
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate, SeriesOptions
from hscale.inference.model import Model
from hscale.likelihoods.intervals import IntervalLikelihood
from hscale.likelihoods.points import PointLikelihood
from hscale.priors.matern import MaternPrior
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.nodal import NodalBasis
from hscale.quadrature.panels import ORDER
from hscale.quadrature.tensor import Quadrature
from hscale.terms.fixed import Effects, level
from hscale.terms.hazard_axis import FUNCTIONS, HazardAxis, TimeScale
from hscale.terms.predictor import Predictor
from hscale.terms.series import Series

_POOLED = 3  # intervals are pooled if their ends fall in the same of this many parts of a cell


@dataclass(frozen=True, eq=False, kw_only=True)
class HazardCandidate(Candidate):
    """log hazard = a level + trends in time and in its log + a series + doubt about the tail.

    The data fill the `share` of the basis' box. `times` and `doubt` may be those of several groups.
    """

    data: SurvivalData
    times: TimeScale
    warp: Warp
    share: float
    doubt: float
    largest: float
    log_odds: float = 0.0

    @property
    def axis(self) -> HazardAxis:
        """The functions."""
        return HazardAxis(self.options.axis_basis(self.sizes[0], False), self.warp, self.times)

    def build(self) -> Model:
        axis, law = self.axis, defaults.HAZARD_SERIES

        sds = *defaults.HAZARD_TREND_SDS, self.doubt
        *trends, doubt = (
            Effects(name, np.array([axis.basis.size + i]), np.array([sd]))
            for i, (name, sd) in enumerate(zip(FUNCTIONS, sds, strict=True))
        )
        constant = level(defaults.INTERCEPT_SD), doubt
        matern = MaternPrior(law, [axis.basis.frequencies * self.share], self.options.alpha)
        predictor = Predictor([axis], (Series([axis], matern), *trends, *constant))  # type: ignore[list-item]
        absent = tuple(
            (law.absent * share, (*(trends[i] for i in used), *constant))
            for used, share in defaults.HAZARD_FAMILIES.items()
        )
        likelihood, offsets = self._likelihood(axis)
        exact = self.data.measure.masses.sum() * self.data.frame.log_jacobian
        return Model(likelihood, predictor, offsets + exact + self.log_odds, absent)

    def _likelihood(self, axis: HazardAxis) -> tuple[PointLikelihood, float]:
        """With the sum of the offset over the exact events."""
        data, rows, edges = self.data, self.data.smooth, axis.edges(self.fineness)
        wide = (rows.low < rows.high) & np.isfinite(rows.high) & (rows.weights > 0)
        last = max(rows.low.max(), rows.high[wide].max(initial=-np.inf))
        nodes, weights = gauss_panels(edges[: max(np.searchsorted(edges, last), 1) + 1], ORDER)
        # Each Gauss node lies in a cell as long as its weight, and takes that cell's time at risk.
        cells = edges[0] + np.append(0, weights.cumsum())
        risk = np.maximum(data.exposure(cells) / weights, 1e-6 * rows.weights.mean())
        (events,), count = data.measure.nodes, len(nodes)
        (design,), (offset,) = axis.expand(np.append(nodes, events))
        log_weights = np.log(weights * risk) + offset[:count]
        nodal = NodalBasis.tabulated(design[:count], axis.position(nodes), log_weights)
        quadrature, masses = Quadrature([nodal], y=[nodes]), data.measure.masses
        if wide.any():
            ends = np.interp([rows.low[wide], rows.high[wide]], cells, np.arange(count + 1))
            pooled = _pooled(ends, rows.weights[wide])
            likelihood: PointLikelihood = IntervalLikelihood(
                quadrature, masses @ design[count:], risk, *pooled
            )
        else:
            likelihood = PointLikelihood(quadrature, False, 1, masses @ design[count:])
            likelihood.name = "independent times with hazard exp(θ)"
        return likelihood, float(masses @ offset[count:])

    def limits(self, margins: tuple[float, ...]) -> Array:
        return np.array([self.largest])

    @property
    def most_functions(self) -> float:
        return self.largest


def _pooled(ends: Array, masses: Array) -> tuple[Array, Array]:
    """The mean ends, as rows, and the total mass of intervals that are all but the same."""
    start, stop = np.floor(_POOLED * ends)
    owner = np.unique(start + stop * (start.max() + 1), return_inverse=True)[1]
    totals = np.bincount(owner, masses)
    start, stop = (np.bincount(owner, masses * end) / totals for end in ends)
    return np.column_stack([np.minimum(start, stop - 1e-6), stop]), totals


def hazard_candidates(data: SurvivalData, options: SeriesOptions) -> list[HazardCandidate]:
    """A series that is even in time, and one that is even in its log, if that is another thing."""
    times, found = data.times, []
    first = max(min(data.quantile(0), 0.5), times.low)
    step = data.recording.grid.resolution * data.frame.matrix[0, 0]
    width = max(defaults.HAZARD_BEND * (data.quantile(0.5) - times.pole), 2 * step)
    warps = {"time": Warp(), "log time": Warp(0, 1, np.array([times.pole]), np.array([width]))}
    slopes = warps["log time"].slope(np.array([first, 1]))
    if slopes[0] < 2 * slopes[1]:
        del warps["log time"]
    doubt = np.clip(math.log1p(data.survivors) / 1.5, *defaults.HAZARD_TAIL_SDS)
    for name, bent in warps.items():
        warp, share = bent.covering((first, 1), (times.low, math.inf), 0 if options.dyadic else 0.3)
        resolved = 1 / (step * warp.slope(np.zeros(1))[0]) if step else math.inf
        largest = max(min(32 + 4 * math.sqrt(data.n), resolved, 256), 8)
        found.append(
            HazardCandidate(
                name=f"the log hazard, with a series in {name}",
                options=options,
                sizes=options.sizes_within(np.array([32]), np.array([largest])),
                margins=(0,),
                data=data,
                times=times,
                warp=warp,
                share=share,
                doubt=float(doubt),
                largest=largest,
                log_odds=-math.log(len(warps)),
            )
        )
    return found
