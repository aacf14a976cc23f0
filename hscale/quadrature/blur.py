"""Values that were measured with Gaussian errors, as sums over the nodes of a rule."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hscale.checks import Array
from hscale.quadrature.cells import between

REACH = 6  # standard deviations, beyond which an error is taken to be impossible


@dataclass(frozen=True, eq=False)
class Blur:
    """As `Cells`. Record i is a measurement in a bin half as wide as its error's sd.

    `chance` is that of having this error, and `outline` has the measurements and their masses.
    """

    masses: Array
    centres: Array
    sds: Array
    chance: Array
    outline: tuple[Array, Array]

    @property
    def ends(self) -> Array:
        """Cuts that leave no panel much wider than an error that reaches it."""
        steps = 2 ** np.floor(np.log2(1.5 * self.sds))
        near = np.unique(np.round(self.centres / steps) + 1j * steps)
        return np.unique((near.real + np.arange(-5, 6)[:, None]) * near.imag)

    @property
    def widths(self) -> Array:
        """The length of the line that gives each record."""
        return self.chance * self.sds / 2

    def factor(self, y: Array) -> Array:
        """No interval counts twice."""
        return np.ones(len(y))

    def spread(self) -> tuple[Array, Array]:
        """Points and masses that stand for the rows, errors and all."""
        return self.outline

    def matrix(self, nodes: Array) -> sparse.csr_array:
        """The chance that a value at each of these rising nodes gives each record."""
        from scipy.special import ndtr  # here, since it would add a third to hscale's import

        rows, columns = between(nodes, self.centres + REACH * self.sds * np.array([[-1], [1]]))
        z = np.abs(nodes[columns] - self.centres[rows]) / self.sds[rows]
        entries = self.chance[rows] * (ndtr(0.25 - z) - ndtr(-0.25 - z))
        return sparse.csr_array((entries, (rows, columns)), (len(self.masses), len(nodes)))
