"""The search for a signal's model. A step is screened cheaply, and kept if the evidence rises."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hscale import defaults
from hscale.fits.options import Options
from hscale.fits.pipeline import Strategy
from hscale.fits.signal import correlation, cycles
from hscale.fits.signal.candidate import SignalCandidate
from hscale.fits.signal.design import evening_warp
from hscale.fits.signal.features import FeatureSearch, uneven
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.noise import Noise, learn_noise, rare, standardised
from hscale.fits.signal.residuals import Residuals, candidate_of, learned, resumed
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate
from hscale.inference.diagnostics import Diagnostics
from hscale.inference.nodes import Pool
from hscale.inference.search import Estimate, Tick, with_missed_waves
from hscale.inference.waves import strongest
from hscale.runtime import Mapper
from hscale.terms.atoms import Atoms

_UPHEAVAL = 0.3  # a change in the weights after which the model's terms are chosen again


def _best(*estimates: Estimate) -> Estimate:
    return max(estimates, key=lambda estimate: estimate.log_evidence)


class SignalSearch(Strategy):
    """`periods` is None if cycles are to be looked for, and so is `correlated` for such noise.

    Attributes
    ----------
    noise : Noise or None
        Its form, if that was studied.
    atoms : Atoms
        The features of each draw, in the users' order.
    diagnostics : Diagnostics or None
        Of the features' chain, if there was one.
    """

    def __init__(
        self,
        start: SignalCandidate,
        periods: Sequence[float] | None,
        correlated: bool | None,
        rng: np.random.Generator,
    ) -> None:
        self._start, self._periods, self._correlated = start, periods, correlated
        self._data, self._features = start.rows.data, FeatureSearch(rng)
        self._gaussian = isinstance(start.rows, GaussianRows)
        self._last: Residuals | None = None
        self.noise: Noise | None = None
        self.atoms = Atoms.none()
        self.diagnostics: Diagnostics | None = None

    def search(self, candidates: Sequence[Candidate], tick: Tick) -> list[Estimate]:
        self._tick = tick
        best = self._series(self._start.rows)
        # Outliers would hide every other term, but a sharp feature looks like outliers too.
        if self._studied(best) and self._outliers_come_first(best):
            for _ in range(defaults.REWEIGHTINGS):
                if self._restudy(best) < _UPHEAVAL:
                    break
                best = self._series(self._rows(None))
        found, upheavals = self._terms(best), 0
        for _ in range(defaults.REWEIGHTINGS):
            if (
                not self._studied(found[0])
                or (change := self._restudy(found[0])) < defaults.SETTLED
            ):
                break
            if change > _UPHEAVAL and (upheavals := upheavals + 1) <= 2:
                found = self._terms(self._series(self._rows(None)))
            else:
                found = [self._learn(resumed(found[0], rows=self._rows(found[0])))]
        self.unit = candidate_of(found[0]).rows.unit
        return found

    def draw(self, estimates: list[Estimate], options: Options, each: Mapper, bar: Any) -> Pool:
        if not candidate_of(estimates[0]).local:
            return super().draw(estimates, options, each, bar)
        pool, atoms = self._features.draw(estimates[0], options.draws, bar)
        self.diagnostics = self._features.diagnostics
        self.atoms = atoms.of(pool.order.T.ravel()[: options.draws])
        return pool

    def _learn(self, candidate: SignalCandidate) -> Estimate:
        return learned(candidate, self._tick)

    def _residuals(self, estimate: Estimate) -> Residuals:
        if self._last is None or self._last.estimate is not estimate:
            self._last = Residuals.of(estimate)
        return self._last

    def _series(self, rows: Any) -> Estimate:
        """A series alone: even or warped, and in noise that is as given or larger."""
        frame, start = self._data.frame, replace(self._start, rows=rows)
        held = frame.d == 1 and self._gaussian and rows.distinct[0] > defaults.PLAIN_FUNCTIONS
        if held and self._correlated is not False and not start.options.dyadic:
            start = replace(start, most=defaults.PLAIN_FUNCTIONS)
        best = self._learn(start)
        if self._gaussian and rows.known and _overworked(best):
            other = start.afresh(rows=rows.learned, log_odds=defaults.UNDERSTATED_LOG_ODDS)
            louder = self._learn(other)
            if louder.laplace.mode.likelihood.noise > rows.noise:
                best = _best(best, louder)
        pairs = zip(frame.standardise(self._data.sample.points).T, frame.periodic, strict=True)
        warps = [None if wraps else evening_warp(np.unique(y)) for y, wraps in pairs]
        if any(warps):
            warped = candidate_of(best).afresh(warps=tuple(warp or Warp() for warp in warps))
            best = _best(best, self._learn(warped))
        return best

    def _terms(self, best: Estimate) -> list[Estimate]:
        """The models with whichever cycles, features and correlated noise the data favour."""
        frame, plain = self._data.frame, best
        if self._periods is not None:
            best = cycles.with_named_cycles(best, self._periods, self._tick)
        elif frame.d == 1 and not frame.periodic[0]:
            best = cycles.with_found_cycles(self._residuals(best), self._tick)
        bare = with_missed_waves(best, self._tick)
        if edge := correlation.band_edge(bare):
            wide = resumed(bare, most=math.inf)
            top = wide.matern.tops * edge / wide.sizes[0] / 2
            bare = _best(bare, self._learn(wide.reaching(top, bare.laplace)))
        best = self._with_features(bare)
        if self._correlated:
            return [self._with_correlation(plain, bare, best)]
        found = [best]
        if self._correlated is None and not _noiseless(best) and correlation.suspected(best):
            found.append(self._with_correlation(plain, bare, best))
            found.sort(key=lambda estimate: -estimate.log_evidence)
        if not candidate_of(found[0]).correlated and _held_back(best):
            return [_best(best, self._unbounded(bare))]
        return found if found[1:] and _mixable(*found) else found[:1]

    def _with_correlation(self, plain: Estimate, bare: Estimate, best: Estimate) -> Estimate:
        """Correlated noise, given fits of a series alone, with cycles, and with features too.

        Faint features and cycles may have stood in for it, so they have to prove themselves again.
        """
        local, gain = candidate_of(best).local, best.log_evidence - bare.log_evidence
        sure = local is not None and gain > defaults.SURE_FEATURES * len(local.codes)
        rival = self._learn(correlation.correlated(best if sure else bare))
        if sure:
            worthy = self._correlated or rival.log_evidence > best.log_evidence
            return _best(rival, self._features.improved(rival, self._tick)) if worthy else rival
        if self._periods is None and _doubtful(rival):
            rival = _best(rival, self._learn(correlation.correlated(plain)))
        worthy = self._correlated or rival.log_evidence > bare.log_evidence
        return self._with_features(rival) if worthy else rival

    def _unbounded(self, estimate: Estimate) -> Estimate:
        return with_missed_waves(self._learn(resumed(estimate, most=math.inf)), self._tick)

    def _with_features(self, best: Estimate) -> Estimate:
        suited = self._gaussian and self._features.suits(best) and not _noiseless(best)
        other = self._features.found(best, self._tick) if suited else best
        local, data = candidate_of(other).local, self._data
        # Spikes are outliers by another name, and must not take all the rows that are off a lump.
        spiky = local and data.lumpy and local.spikes.sum() > defaults.LUMP_OUTLIERS * data.n
        return best if spiky else other

    def _studied(self, estimate: Estimate) -> bool:
        """Whether there is noise whose form could be learned."""
        return self._gaussian and not (self.noise is None and _noiseless(estimate))

    def _outliers_come_first(self, best: Estimate) -> bool:
        """Whether one outlier is likelier than not, and likelier than one feature."""
        if self._features.suits(best) and _chases_features(best):
            return False
        residuals = self._residuals(best)
        errors = np.r_[standardised(residuals, self._data, None), rare(residuals, self._data)]
        share = 1 / np.sum((errors / (np.abs(errors).max() or 1)) ** 2 + 1e-300)  # of the largest
        log_odds = -len(errors) / 2 * math.log(max(1 - share, 1e-300)) - math.log(self._data.n)
        if (log_odds := log_odds + defaults.OUTLIER_LOG_ODDS + 1) < 0:
            return False
        return not self._features.suits(best) or log_odds > self._features.log_odds(best)

    def _restudy(self, best: Estimate) -> float:
        """Learn the noise's form from a fit, and say how much that changes the weights."""
        known, last = getattr(candidate_of(best).rows, "known", None), self.noise
        self.noise = learn_noise(self._residuals(best), self._data, last, known, self._tick)
        return self.noise.distance(last)

    def _rows(self, like: Estimate | None) -> GaussianRows:
        """Under the noise's weights: in the units of an estimate, or else in their own."""
        noise, rows = self.noise, (candidate_of(like) if like else self._start).rows
        assert noise is not None
        assert isinstance(rows, GaussianRows)
        data = noise.weighted(self._data)
        if like:
            return GaussianRows(replace(data, line=rows.line, scale=rows.unit), rows.known)
        masses = self._data.sample.counts * self._data.sample.precision * noise.law.weights(noise.z)
        return GaussianRows(data.recentred(masses), rows.known)


def _chases_features(estimate: Estimate) -> bool:
    """Whether the series has grown very rough for a few places, where residuals stay large."""
    return estimate.laplace.freedom.sum() > defaults.CHASING_FREEDOM and uneven(estimate)


def _noiseless(estimate: Estimate) -> bool:
    rows, noise = candidate_of(estimate).rows, getattr(estimate.laplace.mode.likelihood, "noise", 1)
    return isinstance(rows, GaussianRows) and noise < max(defaults.NOISELESS, 2 * rows.least)


def _overworked(estimate: Estimate) -> bool:
    """Whether a fit in noise of a given size misses its samples by more, or chases them."""
    laplace: Any = estimate.laplace
    n, freedom = laplace.mode.likelihood.n, laplace.freedom.sum()
    spare = max(n - freedom, 1)
    return freedom > n / 10 or laplace.misfit > spare + defaults.SUSPICIOUS_Z * math.sqrt(2 * spare)


def _held_back(estimate: Estimate) -> bool:
    """Whether the basis would have grown but for its limit."""
    candidate = candidate_of(estimate)
    if math.isinf(candidate.most):
        return False
    squares = candidate.spectrum(estimate.laplace)
    return correlation.outgrown(estimate) or (
        squares is not None and strongest(squares) is not None
    )


def _doubtful(estimate: Estimate) -> bool:
    """Whether one of its cycles has no harmonic that is far from zero."""
    laplace = estimate.laplace
    squares = laplace.mode.u**2 / np.maximum(1 - laplace.freedom, 1e-12)
    slots = map(laplace.model.predictor.slots, candidate_of(estimate).cycles)
    return any(squares[own].sum() < 100 for own in slots)


def _mixable(*estimates: Estimate) -> bool:
    """Whether both deserve draws, and those can be pooled."""
    first, second = map(candidate_of, estimates)
    close = estimates[1].log_evidence > estimates[0].log_evidence - defaults.CONTENDER
    alike = first.rows is second.rows and first.cycles == second.cycles
    return close and alike and not (first.local or second.local)
