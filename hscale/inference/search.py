"""Choosing among candidate models, with each one's truncation, quadrature and hyperparameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.inference.candidates import Candidate
from hscale.inference.climb import climb, log_volume, surround
from hscale.inference.conjugate import Conjugate, approximate
from hscale.inference.laplace import Laplace
from hscale.inference.mode import rule_error_near

Tick = Callable[[], object]


@dataclass(frozen=True, eq=False)
class Estimate:
    """A candidate at the best hyperparameters found so far, and the `successor` it calls for."""

    candidate: Candidate
    laplace: Laplace
    successor: Candidate | None

    @classmethod
    def of(
        cls,
        candidate: Candidate,
        tick: Tick,
        previous: "Estimate | None" = None,
        hopeless: float = -math.inf,
    ) -> "Estimate":
        """Learn, starting from what a `previous` version of the candidate found.

        The climb stops early if it cannot reach the log evidence `hopeless`, or if it outgrows the
        candidate: on too small a basis or too coarse a rule, the evidence is not to be trusted.
        """
        model = candidate.model
        phi = model.phi({**candidate.guess, **(previous.laplace.named if previous else {})})
        near = previous.laplace if previous and candidate.coarser is previous.candidate else None
        start = approximate(model, phi, near)
        for point, gain in climb(start, tick):
            if point.value + model.constant + 8 * gain + 3 < hopeless:
                return cls(candidate, point, None)
            if gain > 1 and point is not start and (better := _successor(candidate, point, False)):
                return cls(candidate, point, better)
        behind = hopeless - point.value - model.constant
        if behind > point.freedom.sum():
            return cls(candidate, point, None)
        # A larger basis may add to the evidence, but a finer rule only takes away.
        successor = (_resized if behind > 1 else _successor)(candidate, point, True)
        return cls(candidate, point, successor)

    @cached_property
    def log_evidence_with_series(self) -> float:
        """Of the user's data, given that all the terms are there."""
        return self.laplace.value + log_volume(self.laplace) + self.candidate.model.constant

    @cached_property
    def cases(self) -> list[tuple[Laplace, float]]:
        """The mode with the series and any contenders without, each with log(prior × evidence)."""
        laplace, model = self.laplace, self.laplace.model
        absent = sum(probability for probability, _ in model.without_series)
        cases = [(laplace, self.log_evidence_with_series + math.log1p(-absent))]
        if model.predictor.series is None or not absent:
            return cases
        series = model.predictor.slots(model.predictor.series)
        u, freedom = laplace.mode.u[series], laplace.freedom[series]
        # Other effects might stand in for a series, but otherwise large z-scores prove it.
        proven = u**2 @ (1 / (1 - freedom + 1e-12)) > 40 + 4 * freedom.sum()
        if freedom.sum() < 25 and (len(model.without_series) > 1 or not proven):
            widths = model.named(-np.log(laplace.derivatives[1].diagonal() * model.spread**2) / 2)
            for probability, terms in model.without_series[::-1]:
                simpler = model.with_terms(terms)
                point = approximate(simpler, simpler.phi(laplace.named), laplace)
                volume = sum(widths[key] for key in point.named)
                cases.append((point, point.value + volume + model.constant + math.log(probability)))
                # The last has all the others' functions, so none of them can fit much better.
                best = point.mode.log_posterior + point.mode.u @ point.mode.u + volume
                if len(cases) == 2 and best + model.constant < cases[0][1] - defaults.CONTENDER:
                    break
        return cases

    @cached_property
    def log_evidence(self) -> float:
        """Of the user's data, with the hyperparameters integrated out."""
        return float(np.logaddexp.reduce([evidence for _, evidence in self.cases]))

    def nodes(self, tick: Tick) -> tuple[list[Laplace], Array]:
        """Values of φ that stand for its posterior, and their weights."""
        # With many degrees of freedom, φ's posterior is narrow and all but Gaussian.
        # But a term that finds nothing, such as a group's departure, has a wide and skewed one.
        wide = np.linalg.eigvalsh(self.laplace.derivatives[1]).min(initial=np.inf) < 1
        idle = wide and not isinstance(self.laplace, Conjugate)
        nodes, weights = surround(self.laplace, tick, idle or self.laplace.freedom.sum() < 200)
        present, *absent = np.exp([evidence - self.log_evidence for _, evidence in self.cases])
        return nodes + [point for point, _ in self.cases[1:]], np.append(present * weights, absent)

    @property
    def prospect(self) -> float:
        """A generous guess at what more climbing and a larger basis could add to the evidence."""
        gradient, information = self.laplace.derivatives
        return 4 * gradient @ np.linalg.solve(information, gradient) + self.laplace.freedom.sum()


def _resized(candidate: Candidate, laplace: Laplace, final: bool) -> Candidate | None:
    """A candidate with a better truncation. Until `final`, only gross faults count."""
    if not laplace.model.predictor.series or candidate.generation >= defaults.MOST_GENERATIONS:
        return None
    d, matern, values = len(candidate.sizes), candidate.matern, laplace.series_values
    variance = defaults.UNINFORMED[d - 1] / laplace.mode.hessian.curvature.typical_rate
    wanted, lengths = matern.reach(values, variance) / matern.tops, matern.axis_lengths(values)
    # A length that rests on its floor would be shorter on a larger basis.
    # Nor may a basis shrink until one does, only to grow again.
    room = np.minimum(2 * (2 + d) / (lengths * matern.tops), 1)
    wanted = np.maximum(wanted, np.where(matern.resting(values), 2, room))
    if not final and wanted.max() < 2:
        return None
    resized = candidate.resized(wanted, lengths, final and d > 1 and candidate.generation < 4)
    if resized is candidate:
        return None
    # Nodes grow with the basis, so a rule that has been refined can go back a level.
    grown = d > 1 and math.prod(resized.sizes) > math.prod(candidate.sizes)
    fineness = max(candidate.fineness / (defaults.REFINEMENT[d - 1] if grown else 1), 1)
    return replace(resized, generation=candidate.generation + 1, coarser=None, fineness=fineness)


def _refined(candidate: Candidate, laplace: Laplace, final: bool) -> Candidate | None:
    """The same with a finer rule, if it needs one."""
    if (finer := candidate.finer) is None:
        return None
    error = rule_error_near(laplace.mode, laplace.factor, finer.model.likelihood_at(laplace.phi))
    allowed = defaults.QUADRATURE_NATS[len(candidate.sizes) - 1] * (1 if final else 5)
    return finer if error > allowed else None


def _successor(candidate: Candidate, laplace: Laplace, final: bool) -> Candidate | None:
    """A candidate with a better truncation or rule."""
    if candidate.generation >= defaults.MOST_GENERATIONS:
        return None
    steps = [_resized]
    if laplace.named.get("amplitude", 0) > 1:
        # θ may be spiking between the nodes, and then a larger basis would only make it worse.
        steps.insert(0, _refined)
    elif final or len(candidate.sizes) > 1:  # in one dimension the rule is seldom grossly wrong
        steps.append(_refined)
    for step in steps:
        if better := step(candidate, laplace, final):
            return better
    return candidate.revised(laplace) if final else None


def _cut(candidate: Candidate, leader: Estimate | float | None) -> float:
    """The log evidence below which a candidate is dropped."""
    if isinstance(leader, float):
        return leader
    if leader is None or candidate.misses_detail(leader):
        return -math.inf
    return leader.log_evidence - defaults.CONTENDER


def pursued(candidate: Candidate, leader: Estimate | float | None, tick: Tick) -> Estimate | None:
    """The candidate refined until it passes its checks, unless it falls behind a `leader`.

    That may be just a log evidence to beat.
    """
    estimate = Estimate.of(candidate, tick, hopeless=_cut(candidate, leader))
    while (successor := estimate.successor) is not None:
        cut = _cut(estimate.candidate, leader)
        if cut > -math.inf and estimate.log_evidence + estimate.prospect < cut:
            return None
        estimate = Estimate.of(successor, tick, estimate, _cut(successor, leader))
    return estimate


def with_missed_waves(best: Estimate, tick: Tick) -> Estimate:
    """Learn again from any faster wave that was taken for noise."""
    for _ in range(defaults.MOST_WAVES):
        candidate, laplace = best.candidate, best.laplace
        if (index := candidate.missed_wave(laplace)) is None:
            break
        top = candidate.matern.tops * np.maximum(index / np.array(candidate.sizes), 1 / 4)
        start = replace(candidate.reaching(top, laplace), generation=0, fineness=1, coarser=None)
        other = pursued(start, None, tick)
        if other is None or other.log_evidence < best.log_evidence + 1:
            break
        best = other
    return best


def learn(candidates: Sequence[Candidate], tick: Tick) -> list[Estimate]:
    """The candidates that the data favour, best first, each refined until it passes its checks."""
    found: list[Estimate] = []
    for candidate in candidates:
        leader = max(found, key=lambda other: other.log_evidence, default=None)
        if leader and candidate.outclassed(leader) and not candidate.misses_detail(leader):
            continue
        if estimate := pursued(candidate, leader, tick):
            found.append(estimate)
    if with_series := [estimate for estimate in found if estimate.laplace.model.predictor.series]:
        best = max(with_series, key=lambda estimate: estimate.log_evidence)
        found[found.index(best)] = with_missed_waves(best, tick)
    found.sort(key=lambda estimate: -estimate.log_evidence)
    return [e for e in found if e.log_evidence > found[0].log_evidence - defaults.CONTENDER]
