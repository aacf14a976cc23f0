"""Samples in Gaussian noise, as the sums that their likelihood needs."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.tables import Chunk
from hscale.fits.signal.data import SignalData, lines, observed
from hscale.fits.signal.design import span
from hscale.likelihoods.gaussian import DenseGram, GaussianLikelihood, harmonic_gram
from hscale.priors.hyperparameters import Hyperparameter
from hscale.scales import Scale
from hscale.scales.harmonic import HarmonicBasis
from hscale.terms.axes import Axis
from hscale.terms.predictor import Extras
from hscale.terms.protocol import Columns

_SUMMED = (2048, 128, 32)  # functions on each axis that a pass sums, to spare further passes
_HELD = 2**23  # values of the other columns at a time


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
        rows, step = observed(chunk), _HELD // (2 + len(extras.centres))
        blocks = ([a[i : i + step] for a in rows] for i in range(0, max(len(rows[0]), 1), step))
        return reduce(operator.add, (cls._of(data, axes, extras, *block) for block in blocks))

    @classmethod
    def _of(cls, data: SignalData, axes: Sequence[Axis], extras: Extras, *block: Array) -> "Sums":
        points, values, counts, precision = block
        y = np.clip(data.frame.standardise(points), 0, 1)
        residuals = (values - data.line[0] - data.line[1:] @ lines(data.frame, y)[1:]) / data.scale
        columns = np.vstack([np.ones(len(y)), residuals, *extras.standardised(points.T)])
        weighted = columns * (counts * precision / data.unit_precision)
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
    """θ = (signal − line) / scale, in noise that is to be learned, or is `known` at precision 1."""

    level_sd = defaults.LINE_SD

    def __init__(self, data: SignalData, known: float | None) -> None:
        self.known = known
        known = known and known / math.sqrt(data.unit_precision)
        self.data = data = replace(data, scale=max(data.scale, known or 0))
        self.unit, self.line = data.scale, data.line
        self.distinct = np.minimum(data.distinct, math.ceil(data.n))
        self.most_functions = (2**18, 2**17, 2**15)[data.frame.d - 1]
        self.farthest_wave = (2**17, 256, 40)[data.frame.d - 1]
        # Relative to the signal. Below this, rounding in the sums would pass for misfit.
        self.least = max(1e-6, 1e-7 * math.sqrt(min(data.n, 1e12)))
        self.noise = known and max(known / data.scale, self.least)
        log_volume = data.n * (math.log(2 * math.pi) / 2 + math.log(data.scale))
        self.constant = data.log_precision / 2 - log_volume
        self._last: tuple[Sequence[Axis], list[Columns], Sums] | None = None

    @cached_property
    def learned(self) -> "GaussianRows":
        """The same, with the noise's size left to the data."""
        return GaussianRows(self.data, None) if self.known else self

    def _sums(self, axes: Sequence[Axis], extras: Extras, limits: Array) -> Sums:
        """Sums that serve for these axes: the last pass's, or those of a new one."""
        sizes = np.array([axis.basis.size for axis in axes])
        if harmonic := all(axis.basis.harmonic for axis in axes):
            last = self._last
            if last and all(map(_spans, last[0], axes)) and last[1] == list(extras.slots):
                return last[2]
            ample = np.maximum(_SUMMED[len(axes) - 1], sizes * 4 ** (1 / len(axes)))
            ample = np.maximum(np.minimum(ample, limits).astype(int), sizes).tolist()
            pairs = zip(axes, ample, strict=True)
            axes = [replace(a, basis=replace(a.basis, size=k | a.basis.periodic)) for a, k in pairs]
        light = replace(self.data, table=None, sample=None)  # type: ignore[arg-type]
        sums = self.data.table.reduce(partial(Sums.of, light, axes, extras))
        self._last = (axes, list(extras.slots), sums) if harmonic else None
        return sums

    def likelihood(
        self, axes: Sequence[Axis], extras: Extras, limits: Array, often: bool = True
    ) -> GaussianLikelihood:
        """The likelihood of these functions, whose axes may later grow to the `limits`."""
        sums, bases = self._sums(axes, extras, limits), [axis.basis for axis in axes]
        own = sums.basis[(slice(1, None), *(slice(basis.size) for basis in bases))]
        rows = np.hstack([own.reshape(len(own), -1), sums.moments[1:, 2:]])
        if sums.gram is None:
            doubled = sums.basis[0][tuple(slice(2 * basis.size - 1) for basis in bases)]
            gram = harmonic_gram([b for b in bases if isinstance(b, HarmonicBasis)], doubled, often)
        unknown = Hyperparameter("noise", *defaults.NOISE, least=self.least, most=10, is_sd=True)
        return GaussianLikelihood(
            shape=tuple(basis.size for basis in bases),
            gram=gram if sums.gram is None else DenseGram(sums.gram),
            border=rows[1:],
            sums=rows[0],
            squares=sums.moments[1, 1],
            n=self.data.n,
            rate=self.data.n / math.prod(span(axis.warp) for axis in axes),
            noise=self.noise or 1.0,
            hyperparameters=() if self.noise else (unknown,),
        )


def _spans(summed: Axis, axis: Axis) -> bool:
    """Whether the first axis has all of the second's functions."""
    same = summed.warp.shift == axis.warp.shift and summed.warp.factor == axis.warp.factor
    return same and type(summed.basis) is type(axis.basis) and summed.basis.size >= axis.basis.size
