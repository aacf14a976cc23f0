"""The model of a signal."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.responses import ResponseRows
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate, SeriesOptions, margin_for
from hscale.inference.laplace import Laplace
from hscale.inference.model import Model
from hscale.inference.search import learn
from hscale.inference.waves import strongest
from hscale.priors.matern import MaternPrior
from hscale.terms.axes import Axis
from hscale.terms.fixed import Effects, level
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series

_MOST_DENSE = 4096  # functions of a wavelet basis, whose Gram matrix is summed whole


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalCandidate(Candidate):
    """θ = a level + lines + a series on a box with margins + the user's own `terms`."""

    rows: GaussianRows | ResponseRows
    terms: tuple[Term, ...]

    def axes(self, sizes: Array | tuple[int, ...]) -> tuple[Axis, ...]:
        """The axes, with bases of these sizes."""
        parts = zip(sizes, self.rows.data.frame.periodic, self.margins, strict=True)
        return tuple(
            Axis(self.options.axis_basis(int(k), p), Warp(m, 1 - 2 * m)) for k, p, m in parts
        )

    def _plain(self, degree: int) -> tuple[Term, ...]:
        """The terms without a series, with polynomials up to this degree."""
        terms: list[Term] = [level(self.rows.level_sd)]
        for curves in self.rows.data.polynomials:
            degrees = np.arange(1, curves.count + 1)
            sds = np.where(degrees == 1, defaults.LINE_SD, degrees <= degree)
            terms.append(Effects("line", curves, sds))
        return (*terms, *self.terms)

    def build(self) -> Model:
        axes, law = self.axes(self.sizes), defaults.SIGNAL_SERIES
        frequencies = [axis.basis.frequencies * axis.warp.factor for axis in axes]
        series = Series(axes, MaternPrior(law, frequencies, self.options.alpha))
        predictor = Predictor(axes, (series, *self._plain(1)))
        # A line has half of the probability that there is no series, and other degrees share half.
        top = max((curves.count for curves in self.rows.data.polynomials), default=1)
        shares = [0.5] + [0.5 / (top - 1)] * (top - 1) if top > 1 else [1]
        absent = tuple((law.absent * s, self._plain(k)) for k, s in enumerate(shares, 1))
        likelihood = self.rows.likelihood(axes, predictor.extras, self.limits(self.margins))
        return Model(likelihood, predictor, self.rows.constant, absent)

    def limits(self, margins: tuple[float, ...]) -> Array:
        """No more functions across the data than they have distinct coordinates, or few more."""
        d = len(margins)
        within = np.maximum(self.rows.distinct, 12) / (1 - 2 * np.array(margins))
        most = _MOST_DENSE ** (1 / d) + 1e-6 if self.options.dyadic else (2**18, 1024, 128)[d - 1]
        return np.minimum(within * (1.5 if self.options.dyadic else 1), most)

    @property
    def most_functions(self) -> float:
        return self.rows.most_functions

    def margins_for(self, lengths: Array, within: Array) -> tuple[float, ...]:
        if self.options.dyadic:  # wavelets do not reflect
            return self.margins
        # Past the size of a dense factor, each function that lives in a margin slows the solver.
        within = np.minimum(within, np.maximum(self.rows.distinct, 12))
        room = (16, 6, 3)[len(within) - 1] / within if within.prod() > 1100 else 1 + 0 * within
        return tuple(
            m and min(margin_for(2 * length), 2.0 ** math.floor(math.log2(most)))
            for m, length, most in zip(self.margins, lengths, room, strict=True)
        )

    def missed_wave(self, laplace: Laplace) -> Array | None:
        predictor, limits = self.model.predictor, self.limits(self.margins)
        reach = np.minimum(limits, self.rows.farthest_wave).astype(int)
        if self.options.dyadic or (reach < self.sizes).any():
            return None
        axes = self.axes(reach)
        shape, c = [axis.size for axis in axes], laplace.mode.c
        padding = [(0, a - b) for a, b in zip(shape, predictor.shape, strict=True)]
        series = np.pad(c[: predictor.modes].reshape(predictor.shape), padding)
        wide = replace(self.model, likelihood=self.rows.likelihood(axes, predictor.extras, reach))
        expansion = wide.likelihood_at(laplace.phi).expand(np.append(series, c[predictor.modes :]))
        # A wave that vanishes at the samples has only rounding in both terms.
        variances = np.maximum(expansion.diagonal, 0.05 * expansion.diagonal[0])
        return strongest((expansion.gradient**2 / variances)[: series.size].reshape(shape))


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
