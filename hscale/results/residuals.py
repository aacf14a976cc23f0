"""An intensity's check against points."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hscale.checks import Array
from hscale.functions.sources import View
from hscale.plotting.fits import plot_residuals

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Residuals:
    """Observed against expected counts, in the cells of a grid over the window.

    Attributes
    ----------
    edges : list of ndarray
    observed, expected : ndarray
        `expected` is the posterior mean.
    p_value : float
        The posterior predictive probability of a larger Pearson statistic than the data's. A small
        one says that the points vary more than the fit explains.
    """

    view: View
    edges: list[Array]
    observed: Array
    expected: Array
    p_value: float

    @property
    def pearson(self) -> Array:
        """(observed − expected) / √expected, and 0 in cells outside the window."""
        return (self.observed - self.expected) / np.sqrt(np.maximum(self.expected, 1e-300))

    def __repr__(self) -> str:
        return (
            f"<Residuals in {np.count_nonzero(self.expected)} cells: largest |Pearson| "
            f"{np.abs(self.pearson).max():.1f}, p = {self.p_value:.3f}>"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The Pearson residuals. In three dimensions, of the counts summed over the last axis."""
        return plot_residuals(self, ax)
