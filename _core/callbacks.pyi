from collections.abc import Callable

from numpy.typing import ArrayLike

from hscale._core.chains import Chains
from hscale._core.roots import Root
from hscale._core.transports import TransportMap
from hscale.checks import Array

class CallbackError(RuntimeError): ...
class NotFiniteError(ValueError): ...

class Target:
    shape: tuple[int, ...]
    calls: int
    def __init__(
        self, function: Callable[[Array], tuple[float, ArrayLike]], shape: tuple[int, ...]
    ) -> None: ...
    @staticmethod
    def from_capsule(capsule: object, owner: object, shape: tuple[int, ...]) -> Target: ...
    def __call__(self, c: Array) -> tuple[float, Array]: ...

class CallbackChain(Chains):
    walls: int
    def __init__(
        self,
        likelihood: Target,
        root: Root,
        centre: Array,
        precision: Array,
        seeds: Array,
        transport: TransportMap | None = None,
    ) -> None: ...
    def whitened(self) -> Array: ...
    def set_schedule(self, steps: Array, angles: Array) -> None: ...
    def advance(
        self, steps: int, angle: float, out: Array | None
    ) -> tuple[Array, float, float]: ...
