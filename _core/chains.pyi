from hscale._core.integrals import IntegralPlan
from hscale._core.roots import Root
from hscale._core.transports import TransportMap
from hscale.checks import Array

lanes: int
SEED_WORDS: int
REPORT: tuple[str, ...]

class Chains:
    count: int
    def move(self, z: Array) -> None: ...
    def run(
        self,
        steps: Array,
        angles: Array,
        reports: Array,
        draws: Array | None = None,
        thin: int = 1,
        done: int = 0,
    ) -> None: ...

class FamilyChains(Chains):
    def __init__(
        self,
        integral: IntegralPlan,
        normalised: bool,
        n: float,
        sums: Array,
        root: Root,
        centre: Array,
        precision: Array,
        seeds: Array,
        transport: TransportMap | None = None,
    ) -> None: ...

def standard_normals(seed: Array, out: Array) -> None: ...
