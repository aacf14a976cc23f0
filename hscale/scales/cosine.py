"""The cosine scale."""

from collections.abc import Sequence

import numpy as np

from hscale._core.plans import TrigPlan
from hscale.checks import Array
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.nodal import NodalBasis
from hscale.scales.harmonic import HarmonicBasis
from hscale.scales.scale import Scale, as_shape


class CosineBasis(HarmonicBasis):
    """1 and √2 cos(πkx)."""

    period = 2

    @property
    def periodic(self) -> bool:
        return False

    @property
    def harmonics(self) -> Array:
        return np.arange(self.size)

    @property
    def gains(self) -> Array:
        return np.where(self.harmonics == 0, 1, np.sqrt(2))

    def midpoint_plan(self, cells: int, chosen: Array | None = None) -> TrigPlan:
        # Makhoul's order, the even midpoints and then the odd ones backwards, halves the period.
        return TrigPlan(cells, self.size, paired=False, shift=1, folded=True, positions=chosen)

    def projection(self, d: int) -> NodalBasis:
        # Midpoints are only of second order for a function that slopes at an end.
        if self.size > 1024:
            return self.uniform(32 * self.size if d == 1 else 2 * self.size)
        nodes, weights = gauss_panels(np.linspace(0, 1, self.size // 8 + (9 if d < 3 else 3)), 24)
        return NodalBasis.tabulated(self.design(nodes), nodes, np.log(weights))


class CosineScale(Scale):
    """Tensor products of 1 and √2 cos(πkx) on the unit cube, with λ_k² = 1 + π²|k|².

    Parameters
    ----------
    shape : int or sequence of int
        The number of functions on each of one to three axes.

    Examples
    --------
    >>> scale = hs.CosineScale(4)
    >>> print(scale.evaluate([0, 1, 0, 0], 0.5, derivative=1).round(4))
    -4.4429
    """

    def __init__(self, shape: int | Sequence[int]) -> None:
        super().__init__([CosineBasis(size) for size in as_shape(shape)])
