"""The arguments that all the fits share."""

from dataclasses import dataclass

import numpy as np

from hscale import checks
from hscale.checks import Array, Seed
from hscale.runtime import thread_count
from hscale.scales.basis import Basis
from hscale.scales.cosine import CosineBasis
from hscale.scales.fourier import FourierBasis
from hscale.scales.wavelet import WaveletBasis

BASES = ("cosine", "fourier", "wavelet")


@dataclass(frozen=True)
class Options:
    """Checked arguments."""

    basis: str
    alpha: float | None
    draws: int
    threads: int | None
    progress: bool | None
    rng: np.random.Generator

    @classmethod
    def read(
        cls,
        d: int,
        basis: str,
        alpha: float | None,
        draws: int | None,
        threads: int | None,
        progress: bool | None,
        rng: Seed,
    ) -> "Options":
        """Check the arguments of a fit in d dimensions."""
        if not isinstance(basis, str) or basis not in BASES:
            raise ValueError(f"basis must be one of {BASES}, not {basis!r}")
        if alpha is not None and not 1e-6 <= checks.positive("alpha", alpha) <= 100:
            raise ValueError(f"alpha must be at least 1e-6 and at most 100, not {alpha}")
        draws = 1000 if draws is None else checks.integer("draws", draws)
        checks.check_memory(draws * (200, 600, 2000)[d - 1], f"draws={draws}", "ask for fewer")
        thread_count(threads)
        alpha = None if alpha is None else float(alpha)
        return cls(basis, alpha, draws, threads, progress, checks.generator(rng))

    @property
    def dyadic(self) -> bool:
        """Whether sizes are powers of two."""
        return self.basis == "wavelet"

    def first_size(self, size: float) -> int:
        """A size near this one that suits the basis."""
        return max(16, 1 << int(np.log2(size) + 0.5)) if self.dyadic else max(int(size), 2)

    def sizes_within(self, wanted: Array, limits: Array, most: float = np.inf) -> tuple[int, ...]:
        """Sizes near to those `wanted`, within the limits on each and on all."""
        sizes = np.minimum(wanted, limits)
        sizes = sizes * min(most / sizes.prod(), 1) ** (1 / len(sizes))
        # A power of two may pass a limit, and its lower modes are smooth, so it is cut short.
        pairs = zip(sizes, limits, strict=True)
        return tuple(int(min(self.first_size(size), limit)) for size, limit in pairs)

    def axis_basis(self, size: int, periodic: bool) -> Basis:
        """The basis for one axis."""
        if self.basis == "wavelet":
            return WaveletBasis(size, 8, periodic)
        return FourierBasis(size | 1) if periodic or self.basis == "fourier" else CosineBasis(size)
