"""Choosing among candidate models, with each one's truncation, quadrature and hyperparameters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.inference.candidates import QUADRATURE_NATS, REFINEMENT, Candidate
from hscale.inference.hyperparameters import Laplace, climb, log_volume, surround
from hscale.inference.quadrature_check import laplace_error

_UNINFORMED = (0.03, 0.4, 0.5)  # ρ sd² at the top frequency of a large enough basis, by dimension
_MOST_GENERATIONS = 10
_MOST_WAVES = 3
_CONTENDER = 4  # nats behind the best candidate at which another is dropped


@dataclass(frozen=True, eq=False)
class Estimate:
    """A design at the best hyperparameters found so far, and the `successor` that it calls for."""

    design: Candidate
    laplace: Laplace
    successor: Candidate | None

    @classmethod
    def of(
        cls,
        design: Candidate,
        tick: Callable[[], object],
        previous: "Estimate | None" = None,
        hopeless: float = -math.inf,
    ) -> "Estimate":
        """Learn, starting from what a `previous` version of the design found.

        The climb stops early if it cannot reach the log evidence `hopeless`, or if it outgrows the
        design: on too small a basis or too coarse a rule, the evidence is not to be trusted.
        """
        problem, limits = design.problem, design.problem.spectrum.limits
        phi = design.first_guess if previous is None else previous.laplace.phi
        near = previous.laplace if previous and design.coarser is previous.design else None
        start = design.approximate(np.clip(phi, *limits), near)
        for point, gain in climb(start, tick):
            if point.value + problem.constant + 8 * gain + 3 < hopeless:
                return cls(design, point, None)
            if gain > 1 and point is not start and (better := _successor(design, point, False)):
                return cls(design, point, better)
        behind = hopeless - point.value - problem.constant
        if behind > point.freedom.sum():
            return cls(design, point, None)
        # A larger basis may add to the evidence, but a finer rule only takes away.
        return cls(design, point, (_resized if behind > 1 else _successor)(design, point, True))

    @cached_property
    def _cases(self) -> list[tuple[Laplace, float]]:
        """The mode with a series and, if it is a contender, without, with their log evidences."""
        laplace, spectrum = self.laplace, self.laplace.spectrum
        present = laplace.value + log_volume(laplace)
        if not (len(laplace.phi) and spectrum.absent):
            return [(laplace, present)]
        cases = [(laplace, present + math.log1p(-spectrum.absent))]
        u, freedom = laplace.mode.u[spectrum.series], laplace.freedom[spectrum.series]
        # Other effects might stand in for a series, but otherwise large z-scores prove it.
        proven = u**2 @ (1 / (1 - freedom + 1e-12)) > 40 + 4 * freedom.sum()
        if freedom.sum() < 25 and (len(spectrum.alternatives) > 1 or not proven):
            phi, own = laplace.phi.copy(), slice(spectrum.series_parameters)
            phi[own] = spectrum.mean[own]
            phi[0] = spectrum.limits[0, 0]
            # Its evidence has no hyperprior on the series, and integrates over the noise alone.
            noise = (laplace.derivatives[1].diagonal() * spectrum.spread**2)[own.stop :]
            penalty = ((phi[0] - spectrum.mean[0]) / spectrum.spread[0]) ** 2 - np.log(noise).sum()
            # The simplest alternative has half of the prior probability, and the rest share half.
            count = len(spectrum.alternatives)
            shares = [0.5] + [0.5 / (count - 1)] * (count - 1) if count > 1 else [1]
            for effects, share in zip(spectrum.alternatives, shares, strict=True):
                bare = replace(laplace, spectrum=spectrum.with_effects(effects)).moved(phi)
                cases.append((bare, bare.value + penalty / 2 + math.log(share * spectrum.absent)))
        return cases

    @cached_property
    def log_evidence(self) -> float:
        """Of the user's data, with the hyperparameters integrated out."""
        evidence = np.logaddexp.reduce([evidence for _, evidence in self._cases])
        return float(evidence + self.design.problem.constant)

    def nodes(self, tick: Callable[[], object]) -> tuple[list[Laplace], Array]:
        """Values of φ that stand for its posterior, and their weights."""
        # With many degrees of freedom, φ's posterior is narrow and all but Gaussian.
        weigh = self.laplace.freedom.sum() < 200
        nodes, weights = surround(self.laplace, tick, weigh)
        evidence = np.array([evidence for _, evidence in self._cases])
        present, *absent = np.exp(evidence - np.logaddexp.reduce(evidence))
        return nodes + [point for point, _ in self._cases[1:]], np.append(present * weights, absent)

    @property
    def prospect(self) -> float:
        """A generous guess at what more climbing and a larger basis could add to the evidence."""
        gradient, information = self.laplace.derivatives
        return 4 * gradient @ np.linalg.solve(information, gradient) + self.laplace.freedom.sum()


def _resized(design: Candidate, laplace: Laplace, final: bool) -> Candidate | None:
    """A design with a better truncation. Until `final`, only gross faults count."""
    d, spectrum = len(design.sizes), laplace.spectrum
    if not len(laplace.phi) or design.generation >= _MOST_GENERATIONS:
        return None
    variance = _UNINFORMED[d - 1] / laplace.mode.hessian.curvature.typical_rate
    wanted = spectrum.reach(laplace.phi, variance) / spectrum.tops
    # A length that rests on its floor would be shorter on a larger basis.
    resting = laplace.phi[1 : d + 1] < spectrum.limits[0, 1 : d + 1] + 0.05
    wanted = np.where(resting, np.maximum(wanted, 2), wanted)
    if not final and wanted.max() < 2:
        return None
    shrink = final and d > 1 and design.generation < 4
    resized = design.resized(wanted, np.exp(laplace.phi[1 : d + 1]), shrink)
    if resized is design:
        return None
    # Nodes grow with the basis, so a rule that has been refined can go back a level.
    back = REFINEMENT[d - 1] if d > 1 and math.prod(resized.sizes) > math.prod(design.sizes) else 1
    fineness = max(design.fineness / back, 1)
    return replace(resized, generation=design.generation + 1, coarser=None, fineness=fineness)


def _refined(design: Candidate, laplace: Laplace, final: bool) -> Candidate | None:
    """The same with a finer rule, if it needs one."""
    if design.finer is None:
        return None
    error = laplace_error(laplace.mode, laplace.factor, design.finer.problem.likelihood)
    allowed = QUADRATURE_NATS[len(design.sizes) - 1] * (1 if final else 5)
    return design.finer if error > allowed else None


def _successor(design: Candidate, laplace: Laplace, final: bool) -> Candidate | None:
    """A design with a better truncation or rule."""
    if design.generation >= _MOST_GENERATIONS:
        return None
    steps = [_resized]
    if len(laplace.phi) and laplace.phi[0] > 1:
        # θ may be spiking between the nodes, and then a larger basis would only make it worse.
        steps.insert(0, _refined)
    elif final or len(design.sizes) > 1:  # in one dimension the rule is seldom grossly wrong
        steps.append(_refined)
    for step in steps:
        if better := step(design, laplace, final):
            return better
    return design.revised(laplace) if final else None


def _cut(design: Candidate, leader: Estimate | None) -> float:
    """The log evidence below which a design is dropped."""
    if leader is None or design.misses_detail(leader):
        return -math.inf
    return leader.log_evidence - _CONTENDER


def _pursued(
    design: Candidate, leader: Estimate | None, tick: Callable[[], object]
) -> Estimate | None:
    """The design refined until it passes its checks, unless it falls behind a `leader`."""
    candidate = Estimate.of(design, tick, hopeless=_cut(design, leader))
    while (successor := candidate.successor) is not None:
        if candidate.log_evidence + candidate.prospect < _cut(candidate.design, leader):
            return None
        candidate = Estimate.of(successor, tick, candidate, _cut(successor, leader))
    return candidate


def _with_missed_waves(best: Estimate, tick: Callable[[], object]) -> Estimate:
    """Learn again from any faster wave that was taken for noise."""
    for _ in range(_MOST_WAVES):
        design, laplace = best.design, best.laplace
        if (index := design.missed_wave(laplace)) is None:
            break
        top = laplace.spectrum.tops * np.maximum(index / np.array(design.sizes), 1 / 4)
        start = replace(design.reaching(top, laplace), generation=0, fineness=1, coarser=None)
        other = _pursued(start, None, tick)
        if other is None or other.log_evidence < best.log_evidence + 1:
            break
        best = other
    return best


def learn(designs: Sequence[Candidate], tick: Callable[[], object]) -> list[Estimate]:
    """The candidates that the data favour, best first, each refined until it passes its checks."""
    learned: list[Estimate] = []
    for design in designs:
        leader = max(learned, key=lambda other: other.log_evidence, default=None)
        if leader and design.outclassed(leader) and not design.misses_detail(leader):
            continue
        if candidate := _pursued(design, leader, tick):
            learned.append(candidate)
    if with_series := [candidate for candidate in learned if len(candidate.laplace.phi)]:
        best = max(with_series, key=lambda candidate: candidate.log_evidence)
        learned[learned.index(best)] = _with_missed_waves(best, tick)
    learned.sort(key=lambda candidate: -candidate.log_evidence)
    return [c for c in learned if c.log_evidence > learned[0].log_evidence - _CONTENDER]
