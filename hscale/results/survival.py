"""The result of `fit_density` for censored or truncated values."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import FieldSource
from hscale.plotting.survival import plot_survival
from hscale.results.density import DensityFit
from hscale.results.export import Exported, spread_over
from hscale.results.fit import interval_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False, kw_only=True)
class SurvivalFit(DensityFit):
    """A `DensityFit` that was made by way of its hazard.

    Attributes
    ----------
    truncated : bool
        Whether every row entered late, so that the law is that of those who reach the first entry.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> death, dropout = rng.exponential(2, 3000), rng.uniform(0, 5, 3000)
    >>> fit = hs.fit_density(np.minimum(death, dropout), observed=death < dropout, rng=0)
    >>> print(fit.hazard.mean(1).round(1), fit.survival.mean(1).round(1))
    0.5 0.6
    """

    kind = "survival"
    steps: tuple[Array, Array]  # the edges and heights of the Kaplan–Meier or Turnbull curve
    kinds: Array  # how many rows are exact, in an interval, and censored on the right
    truncated: bool

    @property
    def hazard(self) -> RandomFunction:
        parts: Any = self.field.parts
        field = replace(self.field, parts=tuple(part.log_hazard for part in parts))
        return self._function(FieldSource(field, self.view, True, True), "hazard")

    def plot(self, level: float = 0.95) -> "Figure":
        """The survival function over the Kaplan–Meier or Turnbull steps, and the hazard."""
        return plot_survival(self, checks.probability("level", level))

    def _exported(self) -> Exported:
        return Exported("hazard", self.hazard)

    def _landmarks(self) -> Array:
        return spread_over(self.view.window)

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        title, rows = super()._describe()
        column, last = self.view.columns[0], self.steps[0][-1]
        words = "exact", "in an interval", "censored on the right"
        kinds = [
            f"{count:,.0f} {word}" for count, word in zip(self.kinds, words, strict=True) if count
        ]
        rows.insert(1, ("rows", ", ".join(kinds)))
        if self.truncated:
            first = column.text(self.field.frame.low[0])
            rows.insert(2, ("late entry", f"the law is of those who reach {first}"))
        left = self.survival.source.values(np.array([[last]]), (0,))[0]
        rows.insert(
            -1, ("survival", f"at {column.text(last)}, the last time: {interval_text(left)}")
        )
        return title, [*rows[:-1], ("model", rows[-1][1])]
