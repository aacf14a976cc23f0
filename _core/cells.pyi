from typing import Any

from hscale._core.chains import Chains
from hscale._core.integrals import IntegralPlan
from hscale._core.roots import Root
from hscale.checks import Array

class CellChains(Chains):
    def __init__(
        self,
        integral: IntegralPlan,
        normalised: bool,
        n: float,
        sums: Array,
        matrix: Any,
        counts: Array,
        root: Root,
        centre: Array,
        precision: Array,
        seeds: Array,
    ) -> None: ...
