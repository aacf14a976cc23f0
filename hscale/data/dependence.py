"""How much less than independent rows the successive draws of a chain are worth."""

from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.data.tables import Chunk


@dataclass(frozen=True)
class Dependence:
    """The rows of some chunks, and the sum over them of each axis' autocorrelation times."""

    rows: int
    times: Array

    @classmethod
    def of(cls, chunk: Chunk) -> "Dependence":
        """For the ranks of the values, and for their distances from the middle rank."""
        n, d = chunk.points.shape
        if n < 4:
            return cls(0, np.zeros(2 * d))
        ranks = np.array([np.searchsorted(np.sort(x), x) / n for x in chunk.points.T])
        series = np.vstack([ranks, np.abs(ranks - 0.5)])
        power = np.abs(np.fft.rfft(series - series.mean(axis=1, keepdims=True), 2 * n)) ** 2
        covariance = np.fft.irfft(power)[:, : n - n % 2]
        # Geyer's initial monotone sequence of sums of pairs.
        pairs = np.minimum.accumulate(covariance[:, ::2] + covariance[:, 1::2], axis=1).clip(0)
        return cls(n, n * (2 * pairs.sum(axis=1) / (covariance[:, 0] + 1e-300) - 1))

    def __add__(self, other: "Dependence") -> "Dependence":
        return Dependence(self.rows + other.rows, self.times + other.times)

    @property
    def time(self) -> float:
        """How many rows an independent one amounts to."""
        return max(float(self.times.max()) / max(self.rows, 1), 1.0)
