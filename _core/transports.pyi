from collections.abc import Callable

from hscale.checks import Array

LAWS: dict[str, int]

class TransportMap:
    def __init__(
        self,
        tables: Array,
        reach: float,
        parabolas: Array,
        weights: Array,
        law: Callable[[Array], Array] | tuple[str, float, float, float],
        which: Array,
        forces: Array,
    ) -> None: ...

def tilted_quantiles(
    knots: Array, logs: Array, origin: Array, slope: Array, curvature: Array, levels: Array
) -> tuple[Array, Array]: ...
