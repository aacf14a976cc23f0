"""The arguments that all the fits share."""

from dataclasses import dataclass

import numpy as np

from hscale import checks, defaults
from hscale.checks import Seed
from hscale.inference.candidates import SeriesOptions
from hscale.runtime import thread_count

BASES = ("cosine", "fourier", "wavelet")


@dataclass(frozen=True)
class Options:
    """Checked arguments."""

    series: SeriesOptions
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
        draws = defaults.DRAWS if draws is None else checks.integer("draws", draws)
        checks.check_memory(draws * (200, 600, 2000)[d - 1], f"draws={draws}", "ask for fewer")
        thread_count(threads)
        alpha = None if alpha is None else float(alpha)
        return cls(SeriesOptions(basis, alpha), draws, threads, progress, checks.generator(rng))
