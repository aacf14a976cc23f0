from collections.abc import Callable

from numpy.typing import ArrayLike

from hscale._core.roots import Root
from hscale.checks import Array

class PythonChain:
    def __init__(
        self,
        function: Callable[[Array], tuple[float, ArrayLike]],
        shape: tuple[int, ...],
        root: Root,
        centre: Array,
        precision: Array,
        seeds: Array,
    ) -> None: ...
    def advance(
        self, steps: int, angle: float, out: Array | None
    ) -> tuple[Array, float, float]: ...
