from collections.abc import Sequence

from hscale._core.plans import GridPlan
from hscale.checks import Array

class IntegralPlan:
    grid: GridPlan
    size: int
    def __init__(
        self,
        grid: GridPlan,
        log_weights: Sequence[Array],
        field: Array | None = None,
        covariates: Sequence[Array] = (),
    ) -> None: ...
    def evaluate(self, c: Array, log_mass: Array, mean: Array | None = None) -> None: ...

class Expansion:
    log_mass: float
    mean: Array
    def __init__(self, plan: IntegralPlan, c: Array) -> None: ...
    def shares(self) -> Array: ...
    def second_moment(self, v: Array) -> Array: ...

def exponentiate(values: Array) -> None: ...
