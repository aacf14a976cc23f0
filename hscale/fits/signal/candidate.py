"""The model of a signal."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.signal.design import span, within_margins
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.responses import ResponseRows
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate, SeriesOptions, margin_for
from hscale.inference.laplace import Laplace
from hscale.inference.model import Model
from hscale.inference.search import learn
from hscale.inference.waves import strongest
from hscale.priors.matern import MaternPrior
from hscale.terms.atoms import LocalFeatures
from hscale.terms.axes import Axis
from hscale.terms.cycles import Cycle
from hscale.terms.fine_noise import fine_noise
from hscale.terms.fixed import Effects, level
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series

_MOST_DENSE = 4096  # functions of a wavelet basis, whose Gram matrix is summed whole


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalCandidate(Candidate):
    """θ = a level + lines + a series on a box with margins + any of the terms below.

    Attributes
    ----------
    terms
        The user's own.
    warps
        On each axis, if the series is not to be even in t.
    correlated
        Whether there is fine-scale noise.
    log_odds
        Of the prior, for what is not in a term.
    most
        A limit on the basis, if there is one besides the rows' own.
    """

    rows: GaussianRows | ResponseRows
    terms: tuple[Term, ...]
    warps: tuple[Warp, ...] = ()
    cycles: tuple[Cycle, ...] = ()
    local: LocalFeatures | None = None
    correlated: bool = False
    log_odds: float = 0.0
    most: float = math.inf

    def axes(self, sizes: Array | tuple[int, ...]) -> tuple[Axis, ...]:
        """The axes, with bases of these sizes."""
        warps = map(within_margins, self.warps or [Warp()] * len(sizes), self.margins)
        parts = zip(sizes, self.rows.data.frame.periodic, warps, strict=True)
        return tuple(Axis(self.options.axis_basis(int(k), p), warp) for k, p, warp in parts)

    @property
    def spacing(self) -> Array:
        """On each axis, the distance between neighbouring samples as a share of their range."""
        distinct = self.rows.distinct
        return 1 / np.minimum(
            distinct, min(self.rows.data.n, distinct.prod()) ** (1 / len(distinct))
        )

    def afresh(self, **changes: Any) -> Self:
        """One with these changes, whose search starts again from a smooth series."""
        other = replace(replace(self, guess={}, generation=0), **changes)
        if other.correlated:
            return other
        widest = 1 / 8 if self.options.dyadic else defaults.WIDEST_MARGIN
        margins = tuple(0 if wraps else widest for wraps in self.rows.data.frame.periodic)
        wanted = self.sizes if self.options.dyadic else (64, 24, 10)[len(margins) - 1]
        sizes = self.options.sizes_within(np.array(wanted), self.limits(margins), other.most)
        return replace(other, sizes=sizes, margins=margins)

    def _plain(self, degree: int) -> tuple[Term, ...]:
        """The terms without a series, with polynomials up to this degree."""
        terms: list[Term] = [level(self.rows.level_sd)]
        for curves in self.rows.data.polynomials:
            degrees = np.arange(1, curves.count + 1)
            sds = np.where(degrees == 1, defaults.LINE_SD, degrees <= degree)
            terms.append(Effects("line", curves, sds))
        terms += [term for cycle in self.cycles for term in cycle.terms]
        return (*terms, *self.terms, *([self.local] if self.local else []))

    def build(self) -> Model:
        axes, law = self.axes(self.sizes), defaults.SIGNAL_SERIES
        frequencies = [axis.basis.frequencies * span(axis.warp) for axis in axes]
        series = Series(axes, MaternPrior(law, frequencies, self.options.alpha))
        rough = not (self.local or self.cycles)
        noise = [fine_noise(axes, frequencies, self.spacing, rough)] if self.correlated else []
        predictor = Predictor(axes, (series, *self._plain(1), *noise))
        # A line has half of the probability that there is no series, and other degrees share half.
        top = max((curves.count for curves in self.rows.data.polynomials), default=1)
        shares = [0.5] + [0.5 / (top - 1)] * (top - 1) if top > 1 else [1]
        absent = tuple((law.absent * s, (*self._plain(k), *noise)) for k, s in enumerate(shares, 1))
        likelihood = self.rows.likelihood(axes, predictor.extras, self.limits(self.margins))
        log_odds = self.log_odds + (self.local.log_odds if self.local else 0)
        return Model(likelihood, predictor, self.rows.constant + log_odds, absent)

    def limits(self, margins: tuple[float, ...]) -> Array:
        """No more functions across the data than they have distinct coordinates, or few more."""
        d = len(margins)
        within = np.maximum(self.rows.distinct, 12) / (1 - 2 * np.array(margins))
        most = _MOST_DENSE ** (1 / d) + 1e-6 if self.options.dyadic else (2**18, 1024, 128)[d - 1]
        return np.minimum(within * (1.5 if self.options.dyadic else 1), most)

    @property
    def most_functions(self) -> float:
        return min(self.rows.most_functions, self.most)

    def margins_for(self, lengths: Array, within: Array) -> tuple[float, ...]:
        if self.options.dyadic or self.correlated:  # wavelets do not reflect, and noise is costly
            return self.margins
        # Past the size of a dense factor, each function that lives in a margin slows the solver.
        within = np.minimum(within, np.maximum(self.rows.distinct, 12))
        room = (16, 6, 3)[len(within) - 1] / within if within.prod() > 1100 else 1 + 0 * within
        return tuple(
            m and min(margin_for(2 * length), 2.0 ** math.floor(math.log2(most)))
            for m, length, most in zip(self.margins, lengths, room, strict=True)
        )

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        return super().resized(wanted, lengths, shrink and not self.correlated)

    def missed_wave(self, laplace: Laplace) -> Array | None:
        squares = self.spectrum(laplace)
        index = None if squares is None else strongest(squares)
        return index if index is not None and 2 * index.prod() < self.most else None

    @cached_property
    def _spectra(self) -> dict[Laplace, Array | None]:
        return {}

    def spectrum(self, laplace: Laplace) -> Array | None:
        """The residuals' squared z-scores along many more waves than the basis has."""
        if laplace not in self._spectra:
            self._spectra[laplace] = self._spectrum(laplace)
        return self._spectra[laplace]

    def _spectrum(self, laplace: Laplace) -> Array | None:
        predictor, limits = self.model.predictor, self.limits(self.margins)
        reach = np.minimum(limits, self.rows.farthest_wave).astype(int)
        if self.options.dyadic:
            return None
        reach = np.maximum(reach, self.sizes)
        axes = self.axes(reach)
        shape, c = [axis.size for axis in axes], laplace.mode.c
        padding = [(0, a - b) for a, b in zip(shape, predictor.shape, strict=True)]
        series = np.pad(c[: predictor.modes].reshape(predictor.shape), padding)
        likelihood = self.rows.likelihood(axes, predictor.extras, reach, often=False)
        wide = replace(self.model, likelihood=likelihood)
        expansion = wide.likelihood_at(laplace.phi).expand(np.append(series, c[predictor.modes :]))
        # A wave that vanishes at the samples has only rounding in both terms.
        variances = np.maximum(expansion.diagonal, 0.05 * expansion.diagonal[0])
        return (expansion.gradient**2 / variances)[: series.size].reshape(shape)


def signal_candidate(
    rows: GaussianRows | ResponseRows, terms: tuple[Term, ...], options: SeriesOptions
) -> SignalCandidate:
    """A smooth start."""
    frame, widest = rows.data.frame, 1 / 8 if options.dyadic else defaults.WIDEST_MARGIN
    margins = tuple(0 if wraps else widest for wraps in frame.periodic)
    candidate = SignalCandidate(
        name="the signal", options=options, sizes=(), margins=margins, rows=rows, terms=terms
    )
    wanted, guess = np.full(frame.d, (64, 24, 10)[frame.d - 1]), {}
    if options.dyadic:  # the cosines' search is quicker, and shows where to start
        start = signal_candidate(rows, terms, replace(options, basis="cosine"))
        cosines = learn([start], lambda: None)[0]
        wanted, guess = cosines.candidate.matern.tops / np.pi, cosines.laplace.named
    limits = candidate.limits(margins) / (1 + options.dyadic / 2)
    sizes = tuple(options.first_size(size) for size in np.minimum(wanted, limits))
    return replace(candidate, sizes=sizes, guess=guess)
