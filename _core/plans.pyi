from collections.abc import Sequence

from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from hscale.checks import Array

def fft_radices(period: int) -> list[int] | None: ...

class AxisPlan:
    @property
    def modes(self) -> int: ...
    @property
    def nodes(self) -> int: ...

class TrigPlan(AxisPlan):
    def __init__(
        self,
        period: int,
        modes: int,
        paired: bool,
        shift: int = 0,
        folded: bool = False,
        positions: Array | None = None,
        scales: Array | None = None,
        quarters: int = 0,
    ) -> None: ...

class WaveletFilters:
    def __init__(self, lattices: Array, seams: ArrayLike, rotation: Array) -> None: ...
    def check_length(self, length: int, name: str = ...) -> None: ...

class MatrixPlan(AxisPlan):
    def __init__(
        self,
        matrix: Array | coo_array,
        wavelet: WaveletFilters | None = None,
        modes: int | None = None,
        length: int | None = None,
    ) -> None: ...

class GridPlan:
    axes: tuple[AxisPlan, ...]
    shape: tuple[int, ...]
    nodes: tuple[int, ...]
    node_count: int
    def __init__(self, axes: Sequence[AxisPlan]) -> None: ...
    def synthesize(self, c: Array, out: Array | None = None) -> Array: ...
    def adjoint(self, values: Array, out: Array | None = None) -> Array: ...
