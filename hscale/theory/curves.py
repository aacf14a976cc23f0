"""One method's loss against the sample size."""

from dataclasses import dataclass

import numpy as np

from hscale.checks import Array


@dataclass(frozen=True, eq=False)
class LossCurve:
    """One method's mean loss at each size, and its slopes on log-log axes.

    Attributes
    ----------
    sizes, values, errors : ndarray
        The errors, here and below, are Monte Carlo standard errors.
    theory : float
        The slope that a theorem gives, or NaN.
    """

    sizes: Array
    values: Array
    errors: Array
    theory: float

    @np.errstate(divide="ignore", invalid="ignore")  # a loss of zero has no slope
    def _fit(self, rows: Array) -> tuple[float, float]:
        centred = np.log(self.sizes[rows]) - np.log(self.sizes[rows]).mean()
        weights = centred / (centred @ centred)
        used = weights != 0  # an infinite error, from a single repeat, must not meet a zero
        relative = (self.errors / self.values)[rows][used]
        return float(weights @ np.log(self.values[rows])), float(
            np.sqrt(weights[used] ** 2 @ relative**2)
        )

    @property
    def slope(self) -> float:
        """By least squares, over all sizes."""
        return self._fit(np.arange(len(self.sizes)))[0]

    @property
    def standard_error(self) -> float:
        """Of `slope`."""
        return self._fit(np.arange(len(self.sizes)))[1]

    def _local(self) -> Array:
        order = np.argsort(self.sizes)
        return np.reshape([self._fit(order[i : i + 2]) for i in range(len(order) - 1)], (-1, 2)).T

    @property
    def local_slopes(self) -> Array:
        """Between each size and the next larger. They settle once n is large enough."""
        return self._local()[0]

    @property
    def local_errors(self) -> Array:
        """Of `local_slopes`."""
        return self._local()[1]

    def drift(self) -> tuple[float, float] | None:
        """The slopes over the smaller and the larger half of the sizes, if they plainly differ."""
        order, middle = np.argsort(self.sizes), len(self.sizes) // 2
        if len(order) < 3:
            return None
        (early, a), (late, b) = self._fit(order[: middle + 1]), self._fit(order[-middle - 1 :])
        return (early, late) if abs(early - late) > 0.02 + 3 * np.hypot(a, b) else None
