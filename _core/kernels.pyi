from typing import Any

from numpy.typing import ArrayLike

from hscale._core.integrals import IntegralPlan
from hscale._core.plans import GridPlan, WaveletFilters
from hscale.checks import Array

def apply_grid(plan: GridPlan, adjoint: bool, array: ArrayLike, out: Array | None) -> Array: ...
def log_partition(
    plan: IntegralPlan, normalised: bool, c: ArrayLike, differentiate: bool, out: Array | None
) -> Any: ...
def wavelet_transform(
    filters: WaveletFilters,
    inverse: bool,
    name: str,
    array: ArrayLike,
    d: int | None,
    out: Array | None,
) -> Array: ...
