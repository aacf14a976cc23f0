"""Fitting several groups together, whatever their kind of data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits import pipeline
from hscale.fits.options import Options
from hscale.fits.outcome import Outcome
from hscale.inference.candidates import Candidate
from hscale.inference.conjugate import approximate
from hscale.inference.laplace import Laplace
from hscale.inference.model import Model
from hscale.inference.search import Estimate, pursued
from hscale.likelihoods.gaussian import GaussianLikelihood
from hscale.likelihoods.groups import GaussianGroups, NodalGroups, by_group
from hscale.terms.groups import GroupPredictor
from hscale.terms.series import Series

_ODD = np.transpose(defaults.ODD_GROUPS)
_HEAD = 48  # of a group's departures, by which it is judged odd


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupCandidate(Candidate):
    """θ_g = the terms of the `pooled` model + group g's departure from them.

    Attributes
    ----------
    members
        The pooled candidate, with each group's data in turn. Their constants are added up.
    differ, own_level
        See `GroupPredictor`.
    relative
        The size of each group's noise, if that is Gaussian and is to be learned.
    oddness
        For each group, the index in `ODD_GROUPS` of the factor on its departures.
    """

    pooled: Candidate
    members: tuple[Candidate, ...]
    differ: bool = True
    own_level: bool = False
    relative: Array | None = None
    oddness: Array | None = None

    @classmethod
    def of(cls, pooled: Candidate, members: Sequence[Candidate], **fields: Any) -> Self:
        """On the pooled candidate's basis and rule."""
        names = ("name", "options", "sizes", "margins", "fineness", "guess")
        same = {name: getattr(pooled, name) for name in names}
        return cls(pooled=pooled, members=tuple(members), **(same | fields))

    @cached_property
    def sized(self) -> list[Candidate]:
        """The members on this basis and rule."""
        same: dict[str, Any] = {
            "sizes": self.sizes,
            "margins": self.margins,
            "fineness": self.fineness,
        }
        coarser = self.coarser.sized if self.coarser else [None] * len(self.members)
        return [replace(m, coarser=c, **same) for m, c in zip(self.members, coarser, strict=True)]

    def build(self) -> Model:
        models = [member.model for member in self.sized]
        likelihoods, count = [model.likelihood for model in models], len(models)
        likelihood = (
            GaussianGroups(likelihoods, np.ones(count) if self.relative is None else self.relative)
            if isinstance(likelihoods[0], GaussianLikelihood)
            else NodalGroups(likelihoods)
        )
        factors, log_odds = _ODD[:, np.zeros(count, int) if self.oddness is None else self.oddness]
        predictor = GroupPredictor(models[0].predictor, factors, self.differ, self.own_level)
        constant = sum(model.constant for model in models) + self.differ * log_odds.sum()
        return Model(likelihood, predictor, constant)

    def limits(self, margins: tuple[float, ...]) -> Array:
        return self.pooled.limits(margins)

    @property
    def most_functions(self) -> float:
        return min(self.pooled.most_functions, defaults.MOST_GROUP_FUNCTIONS[len(self.sizes) - 1])

    def margins_for(self, lengths: Array, within: Array) -> tuple[float, ...]:
        return self.margins  # departures may be slow, however quick the common function is

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        return super().resized(wanted, lengths, False)

    def revised(self, laplace: Laplace) -> Self | None:
        """A larger basis if the departures need one, or else wider ones for groups that are odd."""
        predictor: Any = self.model.predictor
        if (departure := predictor.departure) is None:
            return None
        assert isinstance(departure.term, Series)
        d, matern = len(self.sizes), departure.term.matern
        values = self.model.values(laplace.phi)[predictor.positions[departure]]
        rate = max(member.typical_rate for member in laplace.mode.hessian.curvature.members)
        wanted = matern.reach(values, defaults.UNINFORMED[d - 1] / rate) / matern.tops
        larger = self.resized(wanted, matern.axis_lengths(values), False)
        if larger is not self:
            return replace(larger, generation=self.generation + 1, coarser=None)
        before = np.zeros(len(self.members), int) if self.oddness is None else self.oddness
        oddness = _oddness(laplace, _ODD[0, before])
        if self.revisions == defaults.GROUP_REVISIONS or np.array_equal(oddness, before):
            return None
        other = replace(self, oddness=oddness, revisions=self.revisions + 1, coarser=None)
        vars(other)["sized"] = self.sized  # whose likelihoods have not changed
        return other


def _oddness(laplace: Laplace, factors: Array) -> Array:
    """Each group's most probable entry of `ODD_GROUPS`, given the common function."""
    model: Any = laplace.model
    mode, count, found = laplace.mode, len(factors), []
    own = model.predictor.sd(model.values(laplace.phi), model.predictor.departures)
    blocks = (v.reshape(count + 1, -1)[1:] for v in (mode.u, mode.sd, own))
    for member, factor, u, sd, part in zip(
        mode.hessian.curvature.members, factors, *blocks, strict=True
    ):
        head = np.sort(np.argsort(-(sd**2) * member.diagonal)[: min(np.count_nonzero(sd), _HEAD)])
        head = head[sd[head] > 0]
        fisher = np.tril(member.block(head)) * np.outer(sd[head], sd[head])
        fisher += np.tril(fisher, -1).T
        # The whitened slope of the log-likelihood where the group does not depart at all.
        slope, share = u[head] + fisher @ u[head], (part / np.maximum(sd, 1e-300))[head] ** 2
        roots = np.sqrt(1 + share * ((_ODD[0, :, None] / factor) ** 2 - 1))
        hessians = np.eye(len(head)) + fisher * roots[:, None] * roots[:, :, None]
        pulls = roots * slope
        fits = np.vecdot(pulls, np.linalg.solve(hessians, pulls[..., None])[..., 0])
        found.append(np.argmax((fits - np.linalg.slogdet(hessians)[1]) / 2 + _ODD[1]))
    return np.array(found)


@dataclass(frozen=True, eq=False)
class Groups:
    """Each group's outcome, and whether that is of a model of its own."""

    outcomes: list[Outcome]
    alone: list[bool]
    log_bayes_factor: float


def fit_groups(
    candidate: GroupCandidate,
    options: Options,
    alone: Callable[[float], Sequence[pipeline.Found | None]] = lambda _: (),
    unit: float = 1.0,
) -> Groups:
    """Groups that depart from a common function, or that have nothing in common.

    `alone` gives what a search finds for each group by itself, or None if it is too small for one.
    It is told how many nats the departures gain for each group, and may give nothing.
    """
    joint, count = _learned(candidate), len(candidate.members)
    assert isinstance(joint.candidate, GroupCandidate)
    same = _learned(replace(joint.candidate, differ=False, coarser=None, guess=joint.laplace.named))
    gain = joint.log_evidence - same.log_evidence
    own = alone(gain / count)
    if (apart := _log_evidence_apart(joint, own)) < joint.log_evidence:
        own = [None] * count
    shared = (
        own if all(own) else _split(pipeline.run([], options, pipeline.Found([joint], unit=unit)))
    )
    outcomes: list[Any] = [
        pipeline.run([], options, found) if found else outcome
        for found, outcome in zip(own, shared, strict=True)
    ]
    log_bayes_factor = float(np.logaddexp(gain, apart - same.log_evidence))
    return Groups(outcomes, list(map(bool, own)), log_bayes_factor)


def with_point_masses(log_bayes_factor: float, massed: Array, rest: Array) -> float:
    """That for groups' differing in their smooth laws, in their share of point masses, or in both.

    The arrays have each group's rows at point masses, and the others that might have been.
    """

    def log_beta(a: float, b: float) -> float:
        return math.lgamma(a + 1) + math.lgamma(b + 1) - math.lgamma(a + b + 2)

    shares = sum(map(log_beta, rest, massed)) - log_beta(rest.sum(), massed.sum())
    ways = log_bayes_factor, shares, log_bayes_factor + shares
    return float(np.logaddexp.reduce(ways) - math.log(len(ways)))


def _learned(candidate: Candidate) -> Estimate:
    estimate = pursued(candidate, None, lambda: None)
    assert estimate is not None  # since there is no leader to fall behind
    return estimate


def _log_evidence_apart(joint: Estimate, alone: Sequence[pipeline.Found | None]) -> float:
    """With its prior odds. A group that is too small to stand alone keeps its joint fit."""
    if not any(alone):
        return -math.inf
    assert isinstance(joint.candidate, GroupCandidate)
    mode, total = joint.laplace.mode, defaults.UNRELATED_LOG_ODDS
    rows = joint.candidate.sized, mode.likelihood.members, by_group(mode.c, len(alone)), alone
    for member, likelihood, c, found in zip(*rows, strict=True):
        total += found.log_evidence if found else likelihood.expand(c).value + member.model.constant
    return total


def _split(outcome: Outcome) -> list[Outcome]:
    """Each group's draws, as if they were of its own candidate."""
    (joint,), (coefficients,) = outcome.estimates, outcome.coefficients
    assert isinstance(joint.candidate, GroupCandidate)
    members, outcomes = joint.candidate.sized, []

    def own(columns: Array, group: int) -> list[Array]:
        blocks = columns.reshape(len(members) + 1, -1, columns.shape[1])
        return [blocks[0] + blocks[group + 1]]

    for g, member in enumerate(members):
        laplace = approximate(member.model, member.model.phi(joint.laplace.named))
        noise = outcome.noise and own(outcome.noise[0], g)
        estimates = [Estimate(member, laplace, None)]
        outcomes.append(
            Outcome(estimates, own(coefficients, g), outcome.order, outcome.report, noise)
        )
    return outcomes
