"""The model of a conditional density."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hscale import defaults
from hscale.checks import Array
from hscale.fits.conditional.pilots import LINE, Curve, Standardisation
from hscale.fits.density.candidate import DensityCandidate
from hscale.fits.signal.design import span, within_margins
from hscale.fits.signal.residuals import candidate_of
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate
from hscale.inference.model import Model
from hscale.likelihoods.conditional import ConditionalLikelihood
from hscale.priors.matern import MaternPrior
from hscale.quadrature.builder import PointRule, build_quadrature
from hscale.scales.cosine import CosineBasis
from hscale.tensors import along_axes
from hscale.terms.axes import Axis
from hscale.terms.fixed import Effects
from hscale.terms.groups import Departure
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series

_ROWS = 2**16  # whose functions are held at a time


class Interaction(Series):
    """A series on all the axes, without the functions that are constant on the first."""

    def sd(self, values: Array) -> Array:
        return super().sd(values) * (self.matern.index[0] > 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalCandidate(Candidate):
    """log f(z | x) = the `margin`'s model + its base's scores × series in x + a series in both.

    Attributes
    ----------
    points : ndarray
        z on the margin's axis, and the covariates on the unit cube.
    masses : ndarray
        What each of those rows is worth.
    log_jacobian : float
        Of the map from the values to z, summed over the rows.
    """

    margin: DensityCandidate
    standardisation: Standardisation
    warps: tuple[Warp, ...]
    points: Array
    masses: Array
    log_jacobian: float

    def build(self) -> Model:
        (choice,) = self.margin.choices
        first = Axis(self.options.axis_basis(self.sizes[0], False), choice.warp, choice.base)
        others = [
            Axis(CosineBasis(size), within_margins(warp, defaults.COVARIATE_MARGIN), LINE)
            for size, warp in zip(self.sizes[1:], self.warps, strict=True)
        ]
        nodes = list(map(_nodes, others, self.points.T[1:]))
        rules = [choice.rule, *(PointRule(y) for y, _ in nodes)]
        quadrature = build_quadrature(rules, [first, *others], self.fineness)  # type: ignore[arg-type]

        # Each row counts at its nearest node, since the pilots have taken out any quick change.
        shape = [len(y) for y, _ in nodes]
        node = np.ravel_multi_index([index for _, index in nodes], shape)
        by_node = sparse.csc_array(
            (self.masses, (node, np.arange(len(node)))), (math.prod(shape), len(node))
        )
        sums, constant = (
            np.zeros((math.prod(shape), first.size)),
            self.log_jacobian + choice.log_odds,
        )
        for rows in (slice(i, i + _ROWS) for i in range(0, len(node), _ROWS)):
            (design,), (offset,) = first.expand(self.points[rows, 0])
            sums += by_node[:, rows] @ design
            constant += self.masses[rows] @ offset
        tables = [axis.expand(y)[0][0].T for axis, (y, _) in zip(others, nodes, strict=True)]
        statistic = along_axes(tables, sums.T.reshape(-1, *shape)).ravel()
        likelihood = ConditionalLikelihood(quadrature, statistic, by_node.sum(axis=1))
        return Model(likelihood, Predictor([first, *others], self._terms(first, others)), constant)

    def _terms(self, first: Axis, others: list[Axis]) -> list[Term]:
        assert first.base is not None
        alpha, stride = (
            self.options.alpha or defaults.DEPARTURE_ALPHA,
            math.prod(a.size for a in others),
        )
        own = first.basis.frequencies * self.margin.choices[0].share
        given = [axis.basis.frequencies * span(axis.warp) for axis in others]
        both = MaternPrior(defaults.INTERACTION_SERIES, [own, *given], alpha)
        margin = Series([first], MaternPrior(self.margin.matern.law, [own], alpha, "margin "))
        drift = Series(others, MaternPrior(defaults.DRIFT_SERIES, given, alpha, "drift "))
        scores = stride * np.arange(first.basis.size, first.size)
        family = first.base.family
        drifting = scores[: len(family.parameters), None] + drift.functions
        terms = [
            Interaction([first, *others], both),
            Departure(margin, stride * margin.functions[None], "series in the value"),
            Effects("base's scores", scores, np.ones(len(scores))),
            Departure(drift, drifting, "drift of the scores"),
        ]
        lines = [
            int(np.ravel_multi_index(tuple(i), [a.size for a in others]))
            for i in np.diag([a.basis.size for a in others])
        ]
        location, log_scale = self.standardisation.location, self.standardisation.log_scale
        frame = self.margin.data.frame
        # Far from its bound, a change of scale about that bound is mostly one of location.
        location, shift = (location, 1) if location.estimate else (log_scale, abs(frame.centre[0]))
        for name, curve, unit, indices in (
            ("location", location, shift * frame.matrix[0, 0], family.location_scores),
            ("scale", log_scale, 1, family.scale_scores),
        ):
            if curve.estimate and len(indices):
                sds = np.outer(unit / family.units[indices], _prior_sds(curve, given))
                slots = scores[indices, None] + np.append(drift.functions, lines)
                sds = np.minimum(sds, defaults.MOST_CORRECTION).ravel()
                terms.append(Effects(f"doubt about the {name}", slots.ravel(), sds))
        return terms

    def limits(self, margins: tuple[float, ...]) -> Array:
        return np.array(self.sizes)

    @property
    def most_functions(self) -> float:
        return math.prod(self.sizes)

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> "ConditionalCandidate":
        return self  # the margin and the pilots have shown how much detail there is


def _prior_sds(curve: Curve, frequencies: list[Array]) -> Array:
    """Those of a pilot's own prior, for these waves and then for the lines."""
    assert curve.estimate is not None
    matern = MaternPrior(defaults.SIGNAL_SERIES, frequencies)
    sds = np.append(matern.sd(curve.estimate.laplace.series_values), [defaults.LINE_SD] * matern.d)
    return candidate_of(curve.estimate).rows.unit * sds


def _nodes(axis: Axis, y: Array) -> tuple[Array, Array]:
    """Enough to resolve an axis' functions, each at the mean of its rows, and each row's node."""
    cells = defaults.COVARIATE_NODES * axis.basis.size
    index = np.unique(np.floor(cells * axis.position(y)), return_inverse=True)[1]
    return np.bincount(index, y) / np.bincount(index), index


def conditional_candidate(
    margin: DensityCandidate,
    guess: dict[str, float],
    standardisation: Standardisation,
    warps: tuple[Warp, ...],
    **rows: Array | float,
) -> ConditionalCandidate:
    """With about the margin's basis for z, and one for x that resolves the pilots."""
    d, options = len(warps), margin.options
    least, most = defaults.COVARIATE_FUNCTIONS[d - 1]
    freedom = max(standardisation.location.freedom, standardisation.log_scale.freedom)
    size = int(np.clip(2 * freedom ** (1 / d) + 4, least, most))
    first = options.sizes_within(
        np.array(margin.sizes), np.array([defaults.VALUE_FUNCTIONS[d - 1]])
    )
    return ConditionalCandidate(
        name=f"the values {standardisation.name}, on {margin.choices[0].name}",
        options=options,
        sizes=(*first, *[size] * d),
        margins=(0,) * (d + 1),
        guess={f"margin {key}": value for key, value in guess.items()},
        margin=replace(margin, coarser=None),
        standardisation=standardisation,
        warps=warps,
        **rows,  # type: ignore[arg-type]
    )
