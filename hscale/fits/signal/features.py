"""Adding local features to a signal's model, and drawing them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hscale import defaults
from hscale._core.atoms import Kind
from hscale.fits.signal.candidate import SignalCandidate
from hscale.fits.signal.cells import cells_of
from hscale.fits.signal.data import SignalData
from hscale.fits.signal.residuals import Surface, candidate_of, learned, resumed
from hscale.inference.atoms import Cells, FeaturePosterior
from hscale.inference.conjugate import approximate
from hscale.inference.diagnostics import Diagnostics, probe_points, rhat_and_ess
from hscale.inference.laplace import Laplace
from hscale.inference.nodes import Pool, choose_nodes, storage
from hscale.inference.search import Estimate, Tick
from hscale.scales import Scale
from hscale.terms.atoms import Atoms, LocalFeatures

_LARGEST = 1600  # basis beside which features are affordable
_LEAST_FREEDOM = 20  # of a series that features could do much for
_WORTH_KEEPING = 3.0  # log Bayes factor of a feature that the other hyperparameters should see


class FeatureSearch:
    """Features for the models of one set of rows."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.diagnostics: Diagnostics | None = None  # of the last draws
        self._cells: dict[tuple[SignalData, int], tuple[Cells, bool]] = {}
        self._last: tuple[Estimate, FeaturePosterior] | None = None
        self._odds: tuple[Estimate, float] | None = None

    @staticmethod
    def suits(estimate: Estimate) -> bool:
        """Whether a Gaussian model can have features."""
        rows = candidate_of(estimate).rows
        plain = rows.data.frame.d == 1 and not rows.data.frame.periodic[0]
        return plain and rows.distinct[0] >= 20 and candidate_of(estimate).sizes[0] <= _LARGEST

    def _posterior(self, estimate: Estimate, laplace: Laplace) -> FeaturePosterior:
        """That of the features, in place of any that the model has, at one of its φ."""
        candidate, most = candidate_of(estimate), defaults.FEATURE_CELLS
        data, sd, noise = candidate.rows.data, laplace.mode.sd.copy(), laplace.mode.likelihood.noise
        if candidate.correlated:  # finer features would be fitted to noise that the basis lacks
            most = min(most, int(1.3 * candidate.sizes[0] * (1 - 2 * candidate.margins[0])))
        if (data, most) not in self._cells:
            self._cells[data, most] = cells_of(data, most)
        cells, exact = self._cells[data, most]
        design = Surface.of(estimate).design(data.frame.restore(cells.y[:, None]))
        if not exact and candidate.correlated:
            misfit = cells.weights @ (cells.values - design @ laplace.mode.c) ** 2
            spare = max(cells.n - laplace.freedom.sum(), cells.n / 4)
            noise = max(noise, math.sqrt(misfit / spare))
        if candidate.local:
            sd[laplace.model.predictor.slots(candidate.local)] = 0
        rescaled = exact and bool(laplace.model.likelihood.hyperparameters)
        return FeaturePosterior(cells, design, sd, noise, rescaled, self._rng)

    def _given(self, estimate: Estimate) -> FeaturePosterior:
        """That at the mode, which starts from the model's own features."""
        if self._last is None or self._last[0] is not estimate:
            posterior = self._posterior(estimate, estimate.laplace)
            if local := candidate_of(estimate).local:
                posterior.set.add(local.codes)
            self._last = estimate, posterior
        return self._last[1]

    def log_odds(self, estimate: Estimate) -> float:
        """The log posterior odds of one more feature."""
        if self._odds is None or self._odds[0] is not estimate:
            self._odds = estimate, self._given(estimate).odds_of_another()
        return self._odds[1]

    def found(self, bare: Estimate, tick: Tick) -> Estimate:
        """The model with features, if they raise its evidence.

        A series that has grown rough to follow them hides them, so one search starts smoother.
        """
        best = bare
        if not candidate_of(bare).correlated and uneven(bare):
            other = self.improved(_smoothed(bare), tick, bare.log_evidence)
            if candidate_of(other).local and other.log_evidence > bare.log_evidence:
                best = other
        # Beside a large series the odds are costly, and cannot rival what a smoother start has won.
        if best.log_evidence > bare.log_evidence + bare.laplace.freedom.sum() / 4:
            return best
        if self.log_odds(
            bare
        ) > defaults.FEATURE_SUSPICION and best.log_evidence < bare.log_evidence + self.log_odds(
            bare
        ):
            other = self.improved(bare, tick, best.log_evidence)
            best = other if other.log_evidence > best.log_evidence else best
        return best

    def improved(self, estimate: Estimate, tick: Tick, rival: float = -math.inf) -> Estimate:
        """Alternate a chain on the features with learning the rest, while the evidence rises.

        It gives up if it is not going to reach the `rival` log evidence.
        """
        best, frame = None, candidate_of(estimate).rows.data.frame
        for _ in range(defaults.FEATURE_ROUNDS):
            posterior, self._last = self._given(estimate), None
            if best is None:
                posterior.seed(2 * _WORTH_KEEPING)
            posterior.explore(defaults.FEATURE_STEPS)
            kept, local = posterior.set.losses > _WORTH_KEEPING, None
            if kept.any():
                codes, ends = posterior.set.codes[kept], (frame.low[0], frame.high[0])
                log_odds = posterior.log_odds(kept)
                local = LocalFeatures(codes, *posterior.set.atoms(codes), log_odds, *ends)
            elif not candidate_of(estimate).local:
                break
            estimate = learned(_smoother(estimate, local), tick)
            gain = estimate.log_evidence - best.log_evidence if best else math.inf
            best = estimate if gain > 0 else best
            if gain < max(3, (rival - estimate.log_evidence) / 2) or not self.suits(estimate):
                break
        return best or estimate

    def draw(self, estimate: Estimate, draws: int, bar: Any) -> tuple[Pool, Atoms]:
        """Draws of the other coefficients, and each column's features, from a chain at each φ."""
        nodes, local = choose_nodes([estimate], draws, bar), candidate_of(estimate).local
        (store,), parts = storage([estimate], nodes), []
        assert local is not None
        stretches, codes = np.empty(store.shape[1]), local.codes
        bar.total = bar.n + len(stretches)
        for node in (node for node in nodes if node.columns.size):
            posterior, columns = self._posterior(estimate, node.laplace), node.columns.ravel()
            posterior.set.add(codes)
            posterior.explore(defaults.FEATURE_STEPS // 10)
            steps = defaults.FEATURE_THINNING * (len(local.codes) + 3)
            store[:, columns], atoms, stretches[columns] = posterior.draw(len(columns), steps)
            if not posterior.rescaled:  # pooled rows say less about the noise than all of them do
                point: Any = node.laplace
                stretches[columns] = point.stretches(estimate.laplace, len(columns), self._rng)
            parts.append(replace(atoms, owners=columns[atoms.owners]))
            codes = posterior.set.codes
            bar.update(len(columns))
        atoms = Atoms(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
        pool = Pool(nodes, [store], stretches, {}, Diagnostics.of_independent(draws))
        atoms = atoms.where(atoms.shapes[:, 0] != Kind.SPIKE)
        self.diagnostics = _diagnosed(estimate, pool, atoms, steps)
        return pool, atoms


def _diagnosed(estimate: Estimate, pool: Pool, atoms: Atoms, steps: int) -> Diagnostics:
    """From θ all over the range. The four chains are successive quarters of the run at each φ."""
    surface, y = Surface.of(estimate), probe_points(16, 1)
    theta = surface.design(surface.frame.restore(y)) @ pool.coefficients[0]
    theta += atoms.values(y[:, 0], 0, theta.shape[1]).T
    rhat, ess = rhat_and_ess(np.ascontiguousarray(theta[:, pool.order]))
    return Diagnostics(float(rhat.max()), float(ess.min()), 1.0, 0, float(steps))


def uneven(estimate: Estimate) -> bool:
    """Whether the series' curvature is concentrated in a few places, as a stationary one's is not.

    The measure is how far the mean of its size falls short of a Gaussian's, for its mean square.
    """
    laplace, (axis,) = estimate.laplace, estimate.laplace.model.predictor.axes
    if (freedom := laplace.freedom[: axis.size].sum()) < _LEAST_FREEDOM:
        return False
    t = axis.position(np.linspace(0, 1, int(8 * freedom)))
    c = laplace.mode.c[: axis.size] * axis.basis.frequencies**2
    curvature = np.abs(Scale([axis.basis]).evaluate(c, np.clip(t, 0, 1)))
    shortfall = 1 - curvature.mean() / math.sqrt(2 / math.pi * np.mean(curvature**2) + 1e-300)
    return shortfall * math.sqrt(freedom) > defaults.UNEVEN_ROUGHNESS


def _smoothed(estimate: Estimate) -> Estimate:
    """The model under a much smoother series than its best, as a start."""
    named = {key: value for key, value in estimate.laplace.named.items() if key != "alpha"}
    named["length[0]"] = max(named["length[0]"] + 0.7, math.log(0.15))
    candidate = candidate_of(estimate).afresh()
    return Estimate(candidate, approximate(candidate.model, candidate.model.phi(named)), None)


def _smoother(estimate: Estimate, local: LocalFeatures | None) -> SignalCandidate:
    """The candidate with these features, and a series that starts with less to do."""
    candidate, laplace = candidate_of(estimate), estimate.laplace
    guess = laplace.named | {"length[0]": laplace.named["length[0]"] + 0.4}
    if candidate.correlated or candidate.options.dyadic:
        return resumed(estimate, local=local, guess=guess)
    size = int(np.clip(2 * laplace.freedom[: candidate.sizes[0]].sum(), 32, None))
    return resumed(estimate, local=local, guess=guess, sizes=(min(size, candidate.sizes[0]),))
