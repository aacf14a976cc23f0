"""Named hyperparameters. The search works on φ, the vector of their logs."""

import math
from dataclasses import KW_ONLY, dataclass

from hscale import checks


@dataclass(frozen=True)
class Hyperparameter:
    """A positive number, floor + exp(φ), with φ ~ N(log median, spread²).

    Parameters
    ----------
    name : str
        Its key in `fit.hyperparameters`. Terms that use the same name share the value.
    median, spread : float
    floor : float
    least, most : float, optional
        Limits on exp(φ). By default they are 8 spreads below the median and 4 above it.
    is_sd : bool
        Whether it is a standard deviation of θ or of noise in θ's units. Users then read it in
        their own units, and it is 0 in draws that lack its term.
    axis : int, optional
        Its position, if there is one of this name for each axis.

    Examples
    --------
    >>> print(hs.Hyperparameter("height", median=0.5, spread=1))
    height ~ log-normal(median 0.5, sd of the log 1)
    """

    name: str
    median: float
    spread: float
    _: KW_ONLY
    floor: float = 0.0
    least: float | None = None
    most: float | None = None
    is_sd: bool = False
    axis: int | None = None

    def __post_init__(self) -> None:
        checks.instance("name", self.name, str)
        checks.positive("median", self.median)
        checks.positive("spread", self.spread)

    @property
    def key(self) -> str:
        """The name, with any axis."""
        return self.name if self.axis is None else f"{self.name}[{self.axis}]"

    @property
    def limits(self) -> tuple[float, float]:
        """On φ."""
        mean = math.log(self.median)
        return (
            math.log(self.least) if self.least else mean - 8 * self.spread,
            math.log(self.most) if self.most else mean + 4 * self.spread,
        )

    def law(self, unit: float = 1.0) -> str:
        """The prior in words, where θ is measured in this unit."""
        median, floor = self.median * (unit if self.is_sd else 1), f"{self.floor:g} + "
        law = f"log-normal(median {median:.3g}, sd of the log {self.spread:g})"
        return f"{self.name} ~ {floor * bool(self.floor)}{law}"

    __str__ = law
