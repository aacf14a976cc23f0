"""The Fourier scale."""

from collections.abc import Sequence

import numpy as np

from hscale._core.plans import TrigPlan
from hscale.checks import Array
from hscale.quadrature.nodal import NodalBasis
from hscale.scales.harmonic import HarmonicBasis
from hscale.scales.scale import Scale, as_shape


class FourierBasis(HarmonicBasis):
    """1, then √2 cos(2πξx) and √2 sin(2πξx) for ξ = 1, 2, …."""

    period = 1

    @property
    def periodic(self) -> bool:
        return True

    @property
    def harmonics(self) -> Array:
        return np.arange(1, self.size + 1) // 2

    @property
    def gains(self) -> Array:
        gains = np.sqrt(2) * np.where(np.arange(self.size) % 2, 1, -1j)
        gains[0] = 1
        return gains

    def midpoint_plan(self, cells: int, chosen: Array | None = None) -> TrigPlan:
        return TrigPlan(cells, self.size, paired=True, shift=2, positions=chosen)

    def projection(self, d: int) -> NodalBasis:
        return self.uniform(max((16, 4, 2)[d - 1] * self.size, (4096, 256, 64)[d - 1]))


class FourierScale(Scale):
    """The real Fourier basis on the torus, with λ² = 1 + (2π|ξ|)².

    Each axis has 1, then √2 cos(2πξx) and √2 sin(2πξx) for ξ = 1, 2, …, so an odd size gives
    whole pairs.

    Parameters
    ----------
    shape : int or sequence of int
        The number of functions on each of one to three axes.

    Examples
    --------
    >>> hs.FourierScale(5).eigenvalues.round(2)
    array([ 1.  ,  6.36,  6.36, 12.61, 12.61])
    """

    def __init__(self, shape: int | Sequence[int]) -> None:
        super().__init__([FourierBasis(size) for size in as_shape(shape)])
