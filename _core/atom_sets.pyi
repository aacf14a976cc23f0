from hscale.checks import Array

class AtomSet:
    count: int
    room: int
    misfit: float
    def __init__(
        self,
        x: Array,
        *,
        narrowest: Array,
        widest: float,
        sizes: Array,
        roots: Array,
        smooth: Array,
        residuals: Array,
        total: float,
        freedom: float,
        room: int,
    ) -> None: ...
    @property
    def codes(self) -> Array: ...
    @property
    def losses(self) -> Array: ...
    def gains(self, codes: Array, without: int = -1) -> Array: ...
    def add(self, codes: Array, least: float = ...) -> None: ...
    def atoms(self, codes: Array) -> tuple[Array, Array]: ...
