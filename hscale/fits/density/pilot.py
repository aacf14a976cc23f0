"""Quick parametric fits to one axis, which suggest base densities for a density's prior."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from scipy.linalg import lapack

from hscale.checks import Array
from hscale.defaults import MOST_COMPONENTS
from hscale.geometry.edges import locate
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.measures import Atoms
from hscale.quadrature.panels import lagrange
from hscale.quadrature.supports import Support
from hscale.terms.families import Family, Johnson, NormalMixture

F = TypeVar("F", bound=Family)
_ORDER = 4


@dataclass(frozen=True, eq=False)
class Fitted(Generic[F]):
    """A member of a family, with what a step of Fisher scoring needs."""

    family: F
    log_posterior: float
    log_mass: float
    gradient: Array
    information: Array

    @cached_property
    def log_evidence(self) -> float:
        """By Laplace's method."""
        volume = np.log(self.family.units / self.family.prior[1]).sum() + self.family.log_labellings
        return self.log_posterior + volume - np.linalg.slogdet(self.information)[1] / 2

    @property
    def promise(self) -> float:
        """The log posterior, and part of what the next step expects to gain."""
        gain = self.gradient @ lapack.dposv(self.information, self.gradient)[1]
        return self.log_posterior + min(gain / 4, 5)


class Pilot:
    """The bulk of one axis' data and a quadrature rule, on a few hundred shared nodes."""

    def __init__(self, support: Support, data: Atoms, cuts: Array | tuple[()] = ()) -> None:
        first, last = support.bulk
        edges = support.edges(int(min(14 + 1.5 * support.n ** (1 / 3), 100)))
        beyond = (last - first) * np.array([0.03, 0.1, 0.3, 0.8, 2])
        near = (first - beyond[0] < edges) & (edges < last + beyond[0])
        edges = np.r_[edges[near], first - beyond, last + beyond, cuts]
        self.edges = np.unique(np.clip(edges, support.low, support.high))
        self.resolution = support.grid.resolution

        (values,), slack = data.nodes, 1e-9 * (last - first)
        inside = (first - slack <= values) & (values <= last + slack)
        panel, position = locate(self.edges, values[inside])
        shares = np.vander(position, _ORDER) @ lagrange(_ORDER) * data.masses[inside, None]
        self.nodes, self.weights = gauss_panels(self.edges, _ORDER)
        index = panel[:, None] * _ORDER + np.arange(_ORDER)
        self.masses = np.bincount(index.ravel(), shares.ravel(), len(self.nodes))
        if support.grid.discrete:
            if len(values) < len(self.nodes):
                self.nodes, self.masses = values[inside], data.masses[inside]
            nodes, weights = support.rule(self.edges, _ORDER)
            self.weights = np.r_[np.zeros(len(self.nodes)), weights]
            self.masses = np.r_[self.masses, np.zeros(len(nodes))]
            self.nodes = np.r_[self.nodes, nodes]
        self.n = self.masses.sum()
        with np.errstate(divide="ignore"):
            self.log_weights = np.log(self.weights)

    def expected(self, log_density: Array) -> tuple[Array, float]:
        """The expected count at each node, and the log of the density's integral."""
        terms = log_density + self.log_weights
        top = terms.max()
        counts = np.exp(terms - top)
        total = counts.sum()
        return counts * (self.n / total), top + math.log(total)

    def assess(self, family: F) -> Fitted[F]:
        """The log posterior of one member, and its derivatives."""
        log_density, scores = family.expand(self.nodes)
        counts, log_mass = self.expected(log_density)
        scores = (scores - counts @ scores / self.n).T
        mean, sd = family.prior
        deviation, ratio = (family.parameters - mean) / sd, family.units / sd
        value, gradient, information = self._likelihood(log_density, scores, counts, log_mass)
        information += np.diag(ratio * ratio)
        value -= deviation @ deviation / 2
        return Fitted(family, value, log_mass, gradient - deviation * ratio, information)

    def _likelihood(
        self, log_density: Array, scores: Array, counts: Array, log_mass: float
    ) -> tuple[float, Array, Array]:
        """Its value, gradient and information, from centred scores and the expected counts."""
        value = self.masses @ log_density - self.n * log_mass
        return value, scores @ self.masses, (scores * counts) @ scores.T

    def fit(self, *starts: F) -> Fitted[F]:
        """The best member near any of these. Each gets one step, and the best then goes on."""
        best = self.assess(self._resolvable(starts[0]))
        if starts[1:]:
            tried = [best, *(self.assess(self._resolvable(start)) for start in starts[1:])]
            best = max((self._improve(fitted, 1) for fitted in tried), key=lambda f: f.promise)
        return self._improve(best, 40)

    def _improve(self, best: Fitted[F], steps: int) -> Fitted[F]:
        """Fisher scoring with Levenberg's damping."""
        identity, damping = np.eye(len(best.gradient)), 0.0
        for _ in range(steps):
            step = lapack.dposv(best.information + damping * identity, best.gradient)[1]
            if not step @ best.gradient > 0.1:
                break
            step /= max(1, np.abs(step).max() / 1.5)
            trial = self.assess(self._resolvable(best.family.moved(step)))
            if trial.log_posterior > best.log_posterior:
                best, gain, damping = trial, trial.log_posterior - best.log_posterior, damping / 5
                if gain < 0.02:
                    break
            else:
                damping = max(5 * damping, 2, 1e-3 * self.n)
        return best

    def _resolvable(self, family: F) -> F:
        """The same, except that no component is narrower than the nodes or the recording."""
        if isinstance(family, NormalMixture):
            _, means, log_sds = family.components
            panel = np.searchsorted(self.edges[1:-1], means)
            widths = self.edges[panel + 1] - self.edges[panel]
            np.maximum(log_sds, np.log(np.maximum(widths / 4, 0.6 * self.resolution)), out=log_sds)
        elif isinstance(family, Johnson) and self.resolution:
            family.parameters[3] = max(
                family.parameters[3], math.log(self.resolution / family.spread / 2)
            )
        return family

    @cached_property
    def _bumps(self) -> tuple[Array, Array, Array]:
        """Normal densities of many widths, as columns, with their means and standard deviations."""
        cumulative = np.cumsum(np.maximum(self.masses, 0))
        centres = self.nodes[np.searchsorted(cumulative, np.linspace(0.01, 0.99, 32) * self.n)]
        # Widths follow the data's local spread, which clusters far apart make much less than 1.
        unit = np.clip(32 * np.median(np.diff(centres)), 1e-6, 1)
        every = {0.03: 1, 0.07: 1, 0.16: 1, 0.4: 2, 1.2: 4}
        means = np.concatenate([centres[step // 2 :: step] for step in every.values()])
        sds = np.repeat(unit * np.array(list(every)), [32 // step for step in every.values()])
        bumps = np.exp(np.maximum(-0.5 * ((self.nodes[:, None] - means) / sds) ** 2, -50))
        return bumps / (self.weights @ bumps), means, sds

    def excess(self, family: Family) -> tuple[Array, Array]:
        """For each bump, the z-score for adding it to a member, and the weight that it would get.

        The score allows for how the member's own parameters could move.
        """
        log_density, scores = family.expand(self.nodes)
        counts, log_mass = self.expected(log_density)
        bumps = self._bumps[0]
        effects = bumps / (np.exp(log_density - log_mass)[:, None] + 2 * bumps)
        scores = np.vstack([scores.T, np.ones(len(counts))])
        weighted = scores * counts
        shared, total = weighted @ effects, counts @ effects**2
        known = np.linalg.solve(weighted @ scores.T + 0.5 * np.eye(len(shared)), shared)
        variance = np.maximum(total - (shared * known).sum(axis=0), 0) + 1e-3 * total + 0.1
        excess = (self.masses - counts) @ effects
        return excess / np.sqrt(variance), excess / (total + 0.1) / self.n

    def mixture(self, normal: Fitted[NormalMixture], rival: float) -> Fitted[NormalMixture]:
        """The normal mixture with the best evidence, found by adding one component at a time.

        It gives up if it stalls, at three components or more, well short of a `rival` family's
        log evidence.
        """
        best = current = normal
        best_evidence, failures = best.log_evidence, 0
        cells = np.ptp(self.nodes[self.masses > 0]) / (self.resolution + 1e-12)
        for count in range(1, int(np.clip(cells / 3, 2, MOST_COMPONENTS))):
            if count >= 3 and failures and best_evidence < rival - 10:
                break
            starts, promise = self._additions(current.family)
            # A misfit this slight cannot pay for three more parameters.
            if promise < 7 or (failures and promise < 12):
                break
            current = self.fit(*starts)
            if (evidence := current.log_evidence) > best_evidence:
                best, best_evidence, failures = current, evidence, 0
            elif (failures := failures + 1) == 3:
                break
        return best

    def _additions(self, family: NormalMixture) -> tuple[list[NormalMixture], float]:
        """Ways to add a component, and the largest of their χ² score statistics."""
        components, (_, means, sds) = family.components, self._bumps
        # A new bump where the data most exceed the fit.
        z, weights = self.excess(family)
        i = np.argmax(z)
        log_weight = np.logaddexp.reduce(components[0]) + math.log(min(max(weights[i], 0.02), 0.3))
        added = np.column_stack([components, [log_weight, means[i], math.log(sds[i])]])

        # Or a split of the component with the most skewness and kurtosis left over.
        log_density, shares, r = family.shares(self.nodes)
        counts = self.expected(log_density)[0]
        sizes, square, residuals = shares @ counts + 1, r * r, self.masses - counts
        skew = (shares * r * (square - 3)) @ residuals / np.sqrt(6 * sizes)
        kurtosis = (shares * (square * (square - 6) + 3)) @ residuals / np.sqrt(24 * sizes)
        j = np.argmax(misfit := skew**2 + kurtosis**2)
        shift = math.copysign(math.exp(components[2, j]), skew[j])
        halves = [[0.3 * shift, -0.3 * shift], [0.2, -0.45]]
        if kurtosis[j] < 0:
            halves = [[0.7 * shift, -0.7 * shift], [-0.35, -0.35]]
        pair = components[:, [j]] + np.array([[-0.7, -0.7], *halves])
        split = np.c_[np.delete(components, j, axis=1), pair]

        options = [added, split]
        if misfit[j] > 0.07 * sizes[j]:  # nothing like a normal: cut it in two at its mean
            sides = np.maximum(self.masses, 0) * shares[j] * np.array([r[j] < 0, r[j] > 0])
            totals = sides.sum(axis=1) + 1e-9
            centres = sides @ self.nodes / totals
            variances = np.vecdot(sides, (self.nodes - centres[:, None]) ** 2) / totals + 1e-24
            pair = [
                components[0, j] + np.log(totals / totals.sum()),
                centres,
                np.log(variances) / 2,
            ]
            options.append(np.c_[split[:, :-2], pair])

        for parameters in options:
            parameters[0] -= parameters[0].mean()
        starts = [NormalMixture(parameters.ravel()) for parameters in options]
        return starts, max(z[i] ** 2, 2 * misfit[j])
