"""The model of a signal, and the search for its hyperparameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.fits.options import Options
from hscale.fits.signal.data import SignalData, Sums
from hscale.geometry.warps import Warp
from hscale.inference.candidates import Candidate, Problem, next_sizes, wave_guess
from hscale.inference.conjugate import Conjugate
from hscale.inference.hyperparameters import Laplace
from hscale.inference.search import Estimate, learn
from hscale.inference.waves import strongest
from hscale.likelihoods.gaussian import Precision
from hscale.priors.matern import Hyperprior, MaternPrior
from hscale.quadrature.window_rule import margin_for, stretch_between
from hscale.terms.axes import Axis

_HYPERPRIOR = Hyperprior(
    sigma=(0.6, 2.3), length=(0.25, 1.0), excess=(4, 0.6), most_sigma=100, absent=0.5
)
_TREND_SD = 3.0
_SUMMED = (2048, 128, 32)  # functions on each axis that a pass sums, to spare further passes
_MOST_DENSE = 4096  # functions of a wavelet basis, whose Gram matrix is summed whole


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalCandidate(Candidate):
    """f = a line + a series on a box with margins."""

    data: SignalData
    margins: tuple[float, ...]
    options: Options
    noise: float | None  # standardised, if it is known
    passes: dict[tuple[float, ...], tuple[Array, Sums]]  # shared by all versions of a design

    def axes(self, sizes: Array | tuple[int, ...]) -> tuple[Axis, ...]:
        """The axes, with bases of these sizes."""
        parts = zip(sizes, self.data.frame.periodic, self.margins, strict=True)
        return tuple(
            Axis(self.options.axis_basis(int(k), p), Warp(m, 1 - 2 * m)) for k, p, m in parts
        )

    def sums(self, sizes: Array | tuple[int, ...]) -> Sums:
        """Sums that serve for these sizes."""
        if self.options.dyadic:
            return self.data.sums(self.axes(sizes))
        if self.margins not in self.passes or (self.passes[self.margins][0] < sizes).any():
            ample = np.minimum(
                np.maximum(_SUMMED[len(sizes) - 1], np.multiply(sizes, 4 ** (1 / len(sizes)))),
                self.limits(self.margins),
            )
            ample = np.maximum(ample.astype(int), sizes)
            self.passes.clear()
            self.passes[self.margins] = ample, self.data.sums(self.axes(ample))
        return self.passes[self.margins][1]

    def build(self) -> Problem:
        data, axes = self.data, self.axes(self.sizes)
        regression = data.regression(axes, self.sums(self.sizes))
        fixed = np.zeros(regression.shape)
        fixed.flat[0] = _TREND_SD
        degree = (
            np.arange(len(regression.border))
            if len(axes) == 1
            else np.zeros(len(regression.border))
        )
        unknown = None if self.noise else (0.3, 3.0)
        spectrum = MaternPrior(
            replace(_HYPERPRIOR, alpha=self.options.alpha, noise=unknown),
            [axis.basis.frequencies * axis.warp.factor for axis in axes],
            fixed,
            _TREND_SD * (degree == 0),
        )
        spectrum.alternatives = [
            np.where(degree == 0, _TREND_SD, 1.0 * (degree <= most))
            for most in np.unique([0, *degree])
        ]
        if unknown:
            spectrum.limits[:, -1] = np.log([least_noise(data.n), 10])
        constant = (data.log_precision - data.n * math.log(2 * math.pi)) / 2
        return Problem(axes, regression, spectrum, constant - data.n * math.log(data.scale))

    def approximate(self, phi: Array, near: Laplace | None) -> Conjugate:
        return Conjugate.solve(self.problem.likelihood, self.problem.spectrum, phi, self.noise)

    @property
    def finer(self) -> None:
        """The likelihood is exact."""
        return None

    def limits(self, margins: tuple[float, ...]) -> Array:
        """No more functions across the data than they have distinct coordinates, or few more."""
        d = len(margins)
        within = np.maximum(self.data.distinct, 12) / (1 - 2 * np.array(margins))
        most = _MOST_DENSE ** (1 / d) + 1e-6 if self.options.dyadic else (2**18, 1024, 128)[d - 1]
        return np.minimum(within * (1.5 if self.options.dyadic else 1), most)

    def margins_for(self, lengths: Array, within: Array) -> tuple[float, ...]:
        """Margins for these correlation lengths, with this many functions across the data."""
        if self.options.dyadic:  # wavelets do not reflect
            return self.margins
        # Past the size of a dense factor, each function that lives in a margin slows the solver.
        room = (
            (16, 6, 3)[len(within) - 1] / within if within.prod() > 1100 else np.ones(len(within))
        )
        return tuple(
            m and min(margin_for(2 * length), 2.0 ** math.floor(math.log2(most)))
            for m, length, most in zip(self.margins, lengths, room, strict=True)
        )

    def resized(self, wanted: Array, lengths: Array, shrink: bool) -> Self:
        share = 1 - 2 * np.array(self.margins)
        factors = np.clip(1.15 * wanted, 0.3 if shrink else 1, 2.5)
        margins = self.margins_for(lengths, self.sizes * share * factors)
        stretch = stretch_between(self.margins, margins)
        same = tuple(np.maximum(np.round(self.sizes * stretch), 4).astype(int).tolist())
        most = (2**18, 2**17, 2**15)[len(share) - 1]
        sizes = next_sizes(same, wanted, self.limits(margins), most, shrink, self.options.dyadic)
        if sizes == same and (stretch <= 1).all():
            return self
        return replace(self, sizes=sizes, margins=margins)

    def missed_wave(self, laplace: Laplace) -> Array | None:
        assert isinstance(laplace, Conjugate)
        fit, d = laplace, len(self.sizes)
        reach = np.minimum(self.limits(self.margins), (2**17, 256, 40)[d - 1]).astype(int)
        if self.options.dyadic or (reach < self.sizes).any():
            return None
        axes = self.axes(reach)
        wide, own = self.data.regression(axes, self.data.sums(axes)), fit.regression.shape
        c, modes = fit.mode.c, math.prod(own)
        padding = [(0, a - b) for a, b in zip(wide.shape, own, strict=True)]
        embedded = np.append(np.pad(c[:modes].reshape(own), padding), c[modes:])
        precision = Precision(wide, fit.noise)
        residual = wide.sums / fit.noise**2 - precision.product(embedded[None])[0]
        # A wave that vanishes at the samples has only rounding in both terms.
        variances = np.maximum(precision.diagonal, 0.05 * precision.diagonal[0])
        return strongest((residual**2 / variances)[: math.prod(wide.shape)].reshape(wide.shape))

    def reaching(self, top: Array, laplace: Laplace) -> Self:
        assert isinstance(laplace, Conjugate)
        guess = wave_guess(laplace, top, laplace.noise)
        if self.noise is None:
            guess[-1] = laplace.phi[-1] - 0.7
        within = np.minimum(3 * top / np.pi, self.data.distinct)
        margins = self.margins_for(2 / top, within)
        wanted = within / (1 - 2 * np.array(margins))
        sizes = self.options.sizes_within(wanted, self.limits(margins))
        return replace(self, sizes=sizes, margins=margins, guess=guess)


def least_noise(n: float) -> float:
    """Relative to the signal. Below this, rounding in the sums would pass for misfit."""
    return max(1e-6, 1e-7 * math.sqrt(n))


def learn_signal(
    data: SignalData, noise: float | None, options: Options, tick: Callable[[], object]
) -> Estimate:
    """Learn from a smooth start."""
    d = data.frame.d
    margins = tuple(
        0 if wraps else 1 / 8 if options.dyadic else 1 / 4 for wraps in data.frame.periodic
    )
    design = SignalCandidate(
        name="a line and a series",
        sizes=(),
        data=data,
        margins=margins,
        options=options,
        noise=noise,
        passes={},
    )
    wanted, guess = np.full(d, (64, 24, 10)[d - 1]), None
    if options.dyadic:  # the cosines' search is quicker, and shows where to start
        cosines = learn_signal(data, noise, replace(options, basis="cosine"), tick)
        wanted, guess = cosines.laplace.spectrum.tops / np.pi, cosines.laplace.phi
    limits = design.limits(margins) / (1 + options.dyadic / 2)
    sizes = tuple(options.first_size(size) for size in np.minimum(wanted, limits))
    return learn([replace(design, sizes=sizes, guess=guess)], tick)[0]
