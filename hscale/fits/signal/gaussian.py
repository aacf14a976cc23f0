"""Samples in Gaussian noise, as the sums that their likelihood needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.tables import Chunk
from hscale.fits.signal.data import SignalData, lines, observed
from hscale.likelihoods.gaussian import DenseGram, GaussianLikelihood, harmonic_gram
from hscale.priors.hyperparameters import Hyperparameter
from hscale.scales import Scale
from hscale.scales.harmonic import HarmonicBasis
from hscale.terms.axes import Axis
from hscale.terms.predictor import Extras

_SUMMED = (2048, 128, 32)  # functions on each axis that a pass sums, to spare further passes


@dataclass(frozen=True)
class Sums:
    """Weighted sums of the basis times 1, y and the other columns, and of those among themselves.

    `basis` is of a doubled basis, unless the whole `gram` matrix had to be summed.
    """

    basis: Array
    moments: Array
    gram: Array | None

    @classmethod
    def of(cls, data: SignalData, axes: Sequence[Axis], extras: Extras, chunk: Chunk) -> "Sums":
        """Those of one chunk."""
        points, values, counts, precision = observed(chunk)
        y = np.clip(data.frame.standardise(points), 0, 1)
        residuals = (values - data.line[0] - data.line[1:] @ lines(data.frame, y)[1:]) / data.scale
        columns = np.vstack([np.ones(len(y)), residuals, *extras.standardised(points.T)])
        weighted = columns * (counts * precision / data.mean_precision)
        t = np.column_stack([axis.position(column) for axis, column in zip(axes, y.T, strict=True)])
        bases, moments = [axis.basis for axis in axes], weighted @ columns.T
        if all(basis.harmonic for basis in bases):
            doubled = Scale([type(basis)(2 * basis.size - 1) for basis in bases])
            return cls(doubled.weighted_sums(t, weighted), moments, None)
        plain = Scale(bases)
        gram, step = np.zeros((plain.size, plain.size)), max(1, 2**22 // plain.size)
        for rows in (slice(i, i + step) for i in range(0, len(t), step)):
            design = plain.design(t[rows], (0,) * plain.d) * np.sqrt(weighted[0, rows, None])
            gram += design.T @ design
        return cls(plain.weighted_sums(t, weighted), moments, gram)

    def __add__(self, other: "Sums") -> "Sums":
        gram = None if self.gram is None else self.gram + other.gram
        return Sums(self.basis + other.basis, self.moments + other.moments, gram)


class GaussianRows:
    """θ = (signal − line) / scale, seen in noise of a `known` size or of one to be learned."""

    level_sd = defaults.LINE_SD

    def __init__(self, data: SignalData, known: float | None) -> None:
        self.data = data = replace(data, scale=max(data.scale, known or 0))
        self.unit, self.line, self.distinct = data.scale, data.line, data.distinct
        self.most_functions = (2**18, 2**17, 2**15)[data.frame.d - 1]
        self.farthest_wave = (2**17, 256, 40)[data.frame.d - 1]
        # Relative to the signal. Below this, rounding in the sums would pass for misfit.
        self._least = max(1e-6, 1e-7 * math.sqrt(data.n))
        self.noise = known and max(known / data.scale, self._least)
        log_volume = data.n * (math.log(2 * math.pi) / 2 + math.log(data.scale))
        self.constant = data.log_precision / 2 - log_volume
        self._last: tuple[Sequence[Axis], Sums] | None = None

    def _sums(self, axes: Sequence[Axis], extras: Extras, limits: Array) -> Sums:
        """Sums that serve for these axes: the last pass's, or those of a new one."""
        sizes = np.array([axis.basis.size for axis in axes])
        if harmonic := all(axis.basis.harmonic for axis in axes):
            if self._last and all(map(_spans, self._last[0], axes)):
                return self._last[1]
            ample = np.maximum(_SUMMED[len(axes) - 1], sizes * 4 ** (1 / len(axes)))
            ample = np.maximum(np.minimum(ample, limits).astype(int), sizes).tolist()
            pairs = zip(axes, ample, strict=True)
            axes = [replace(a, basis=replace(a.basis, size=k | a.basis.periodic)) for a, k in pairs]
        light = replace(self.data, table=None)  # type: ignore[arg-type]
        sums = self.data.table.reduce(partial(Sums.of, light, axes, extras))
        self._last = (axes, sums) if harmonic else None
        return sums

    def likelihood(self, axes: Sequence[Axis], extras: Extras, limits: Array) -> GaussianLikelihood:
        """The likelihood of these functions, whose axes may later grow to the `limits`."""
        sums, bases = self._sums(axes, extras, limits), [axis.basis for axis in axes]
        own = sums.basis[(slice(1, None), *(slice(basis.size) for basis in bases))]
        rows = np.hstack([own.reshape(len(own), -1), sums.moments[1:, 2:]])
        if sums.gram is None:
            doubled = sums.basis[0][tuple(slice(2 * basis.size - 1) for basis in bases)]
            gram = harmonic_gram([b for b in bases if isinstance(b, HarmonicBasis)], doubled)
        unknown = Hyperparameter("noise", *defaults.NOISE, least=self._least, most=10, is_sd=True)
        return GaussianLikelihood(
            shape=tuple(basis.size for basis in bases),
            gram=gram if sums.gram is None else DenseGram(sums.gram),
            border=rows[1:],
            sums=rows[0],
            squares=sums.moments[1, 1],
            n=self.data.n,
            rate=self.data.n / math.prod(axis.warp.factor for axis in axes),
            noise=self.noise or 1.0,
            hyperparameters=() if self.noise else (unknown,),
        )


def _spans(summed: Axis, axis: Axis) -> bool:
    """Whether the first axis has all of the second's functions."""
    return summed.warp.shift == axis.warp.shift and summed.basis.size >= axis.basis.size
