from numpy.typing import ArrayLike

from hscale._core.plans import GridPlan
from hscale.checks import Array

class Root:
    size: int
    def __init__(
        self,
        diagonal: Array,
        batched: bool,
        head: ArrayLike = (),
        triangle: Array | None = None,
        symbol: tuple[GridPlan, Array, Array] | None = None,
        directions: ArrayLike = (),
        stretch: ArrayLike = (),
        inner: Root | None = None,
    ) -> None: ...
    def apply(self, rows: Array, transposed: bool = False) -> Array: ...

def scale_block(block: Array, weights: Array, diagonal: Array) -> None: ...
