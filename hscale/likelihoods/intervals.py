"""The likelihood of a hazard whose events are known to lie in intervals, beside any exact ones."""

from functools import cached_property

import numpy as np

from hscale._core.intervals import IntervalChains
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.likelihoods.cells import IndirectLikelihood, RecordCurvature
from hscale.likelihoods.protocol import Chains
from hscale.quadrature.panels import ORDER
from hscale.quadrature.tensor import Quadrature


class IntervalLikelihood(IndirectLikelihood):
    """sums · c − ∫ risk · exp(θ) + Σ counts_i log(1 − exp(−Λ_i)).

    Λ_i is ∫ exp(θ) over interval i, whose `ends` are counted in the nodes' cells.
    The rule's weights include the number at `risk`.
    """

    def __init__(
        self, quadrature: Quadrature, sums: Array, risk: Array, ends: Array, counts: Array
    ) -> None:
        super().__init__(quadrature, False, 1, sums)
        self.risk, self.ends, self.counts = risk, ends, counts
        self.table = quadrature.axes[0].rows(np.arange(quadrature.size))
        self.name = "independent times with hazard exp(θ), each known to within its interval"

    @cached_property
    def overlaps(self) -> Array:
        """The share of each node's cell that is in each interval, as (intervals, nodes)."""
        start, stop = np.clip(self.ends.T[..., None] - np.arange(len(self.risk)), 0, 1)
        return stop - start

    def expand(self, c: Array) -> "IntervalCurvature":
        return IntervalCurvature(self, c)

    def chains(self, root: Root, centre: Array, precision: Array, seeds: Array) -> Chains:
        data = self.sums, self.risk, self.ends, self.counts
        return IntervalChains(self.quadrature.plan, *data, root, centre, precision, seeds)


class IntervalCurvature(RecordCurvature):
    """F is minus the Hessian, less any part of it at the nodes that is negative over a panel."""

    def __init__(self, likelihood: IntervalLikelihood, c: Array) -> None:
        super().__init__(likelihood, c)
        self._likelihood, self._hazards = likelihood, self.masses / likelihood.risk
        self._chances = np.maximum(-np.expm1(-likelihood.overlaps @ self._hazards), 1e-100)
        self.value += likelihood.counts @ np.log(self._chances)
        slopes = likelihood.counts * (1 / self._chances - 1)
        self._pulls = slopes @ likelihood.overlaps * self._hazards
        self.gradient += likelihood.table @ self._pulls

    @cached_property
    def _records(self) -> tuple[Array, Array]:
        likelihood, chances = self._likelihood, self._chances
        slopes = likelihood.overlaps @ (likelihood.table * self._hazards).T / chances[:, None]
        weights = np.append(self._unexplained, likelihood.counts * (1 - chances))
        return np.vstack([likelihood.table.T, slopes]), weights

    @cached_property
    def _unexplained(self) -> Array:
        """The expected events at each node that the intervals leave to be exact ones."""
        masses, pulls = (values.reshape(-1, ORDER) for values in (self.masses, self._pulls))
        shares = np.maximum(1 - pulls.sum(axis=1) / (masses.sum(axis=1) + 1e-300), 0)
        return (masses * shares[:, None]).ravel()

    def skew(self, rows: Array) -> Array:
        table = self._likelihood.table
        return table @ (self._unexplained * ((rows @ table) ** 2).sum(axis=0))
