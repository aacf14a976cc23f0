"""What every fit has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hscale.checks import Array
from hscale.data.columns import Column, read_points
from hscale.functions.bands import quantiles
from hscale.functions.fields import Field
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import Source, View
from hscale.inference.diagnostics import Diagnostics
from hscale.inference.report import Report
from hscale.io.saving import Saved
from hscale.pickling import without_caches
from hscale.priors import GaussianPrior
from hscale.results import export
from hscale.terms.series import basis_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree


class Summary(str):
    """Text that shows itself as it is at a prompt and in a notebook."""

    @classmethod
    def of(cls, title: str, rows: list[tuple[str, str]]) -> "Summary":
        """A title over labelled rows."""
        width = max(len(label) for label, _ in rows)
        return cls("\n".join([title, *(f"  {label:{width}}  {text}" for label, text in rows)]))

    def __repr__(self) -> str:
        return str(self)


@dataclass(eq=False, repr=False, kw_only=True)
class Fit(Saved, ABC):
    """A posterior in the user's units. It holds draws and summaries, and none of the data.

    Attributes
    ----------
    missing : int
        How many rows were left out, because a coordinate or a signal's value was missing.
    threads, progress
        As given to the fit. They also apply when its functions are evaluated.
    """

    field: Field
    view: View
    report: Report
    count: float
    threads: int | None
    progress: bool | None
    missing: int = 0
    __getstate__ = without_caches

    @property
    def names(self) -> list[str]:
        """The names of the coordinates."""
        return [column.name for column in self.view.columns]

    @property
    def diagnostics(self) -> Diagnostics:
        """The worst R-hat, the least effective sample size, acceptance and divergences."""
        return self.report.diagnostics

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of the data in their own units, by Laplace's method."""
        return self.report.log_evidence

    @property
    def model(self) -> Summary:
        """The likelihood, the terms and their priors, for each model that got draws."""
        return Summary(self.report.description)

    @property
    def hyperparameters(self) -> dict[str, Array]:
        """Draws by name, in the order of the functions' draws.

        The series has an "amplitude", which is its standard deviation, a "length" on each axis, as
        a share of the data's range, and a regularity "alpha". They take a few values that match
        their posterior's mean and covariance, and are 0 in draws that have no series.

        Examples
        --------
        >>> t = np.linspace(0, 20, 500)
        >>> fit = hs.fit_signal(t, np.sin(t) + np.random.default_rng(0).normal(0, 0.1, 500), rng=0)
        >>> print(fit.hyperparameters["noise"].mean().round(2))
        0.1
        """
        return {name: draws.copy() for name, draws in self.report.hyperparameters.items()}

    @property
    def prior(self) -> GaussianPrior | None:
        """The most probable prior of the series, on the unit cube of the fit's own basis."""
        return None if self.report.prior is None else self.report.prior.gaussian()

    def _function(self, source: Source, name: str) -> RandomFunction:
        orders = ((0,) * len(source.view.columns),)
        return RandomFunction(source, name, orders, self.threads, self.progress)

    @abstractmethod
    def plot(self, level: float = 0.95) -> "Figure":
        """Draw the fit, and return the figure."""

    @abstractmethod
    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        """The summary's title and its own rows."""

    def summary(self) -> Summary:
        """A short account of the data, the model and the sampler's health."""
        title, rows = self._describe()
        if self.missing:
            rows.insert(0, ("left out", f"{self.missing:,} row(s) with missing values"))
        if (prior := self.report.prior) is not None:
            rows.append(("series", f"{basis_text(prior.bases)}, alpha {prior.alpha:.2g}"))
        d = self.diagnostics
        health = f"R-hat {d.rhat:.3f}, ESS {d.ess:.0f}, {d.divergences} divergences"
        rows.append(("draws", f"{len(self.field.order)}; {health if d.steps else 'independent'}"))
        rows.append(("log evidence", f"{self.log_evidence:.1f}"))
        return Summary.of(title, rows)

    def __repr__(self) -> str:
        return str(self.summary())

    def to_arviz(self, points: Any = None) -> "DataTree":
        """The draws by chain, for ArviZ: the fitted function at points, and any effects and totals.

        By default the `points` are eight landmarks. They are listed in the group `constant_data`.

        Examples
        --------
        >>> fit = hs.fit_density(np.random.default_rng(0).normal(size=200), rng=0)
        >>> fit.to_arviz([-1, 0, 1]).posterior["density"].shape
        (4, 250, 3)
        """
        columns = self._exported().function.source.view.columns
        x = self._landmarks() if points is None else read_points("points", points, columns)[0]
        return export.to_arviz(self._exported(), self.report, x)

    @abstractmethod
    def _exported(self) -> export.Exported:
        """What `to_arviz` reports."""

    def _landmarks(self) -> Array:
        """Where it does so by default, as (m, d) floats."""
        return export.spread_over(self.view.window)


def interval_text(draws: Array, column: Column | None = None) -> str:
    """The median and the 95% interval, to as many digits as the interval's width warrants."""
    values = quantiles(draws, [0.5, 0.025, 0.975])
    median, lower, upper = ((column or Column("")).brief(values, index) for index in range(3))
    return f"{median}  (95%: {lower} to {upper})"
