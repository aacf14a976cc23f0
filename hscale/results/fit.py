"""What every fit has."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from hscale.checks import Array
from hscale.data.columns import Column
from hscale.functions.bands import quantiles
from hscale.functions.fields import Field
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import Source, View
from hscale.inference.diagnostics import Diagnostics
from hscale.inference.ensemble import CHAINS
from hscale.io.container import PathLike
from hscale.pickling import without_caches
from hscale.priors import GaussianPrior
from hscale.priors.matern import PriorSettings
from hscale.results import export

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree


@dataclass(frozen=True, eq=False)
class Record:
    """How a fit went. `stats` has one row for each draw."""

    diagnostics: Diagnostics
    log_evidence: float
    models: dict[str, float]
    prior: PriorSettings | None
    stats: dict[str, Array]


class Summary(str):
    """Text that shows itself as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


@dataclass(eq=False, repr=False)
class Fit(ABC):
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
    record: Record
    count: float
    threads: int | None
    progress: bool | None
    _: KW_ONLY
    missing: int = 0
    __getstate__ = without_caches

    @property
    def names(self) -> list[str]:
        """The names of the coordinates."""
        return [column.name for column in self.view.columns]

    @property
    def diagnostics(self) -> Diagnostics:
        """The worst R-hat, the least effective sample size, acceptance and divergences."""
        return self.record.diagnostics

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of the data in their own units, by Laplace's method."""
        return self.record.log_evidence

    @property
    def prior(self) -> GaussianPrior | None:
        """The most probable prior of the series, on the unit cube of the fit's own basis."""
        return None if self.record.prior is None else self.record.prior.gaussian()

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
        if (prior := self.record.prior) is not None:
            shape = " × ".join(str(basis.size) for basis in prior.bases)
            kinds = sorted({type(basis).__name__.removesuffix("Basis") for basis in prior.bases})
            kind = " and ".join(k if k == "Fourier" else k.lower() for k in kinds)
            rows.append(("series", f"{shape} {kind} functions, alpha {prior.alpha:.2g}"))
        d = self.diagnostics
        health = f"R-hat {d.rhat:.3f}, ESS {d.ess:.0f}, {d.divergences} divergences"
        rows.append(("draws", f"{len(self.field.order)}; {health if d.steps else 'independent'}"))
        rows.append(("log evidence", f"{self.log_evidence:.1f}"))
        width = max(len(label) for label, _ in rows)
        return Summary("\n".join([title, *(f"  {label:{width}}  {text}" for label, text in rows)]))

    def __repr__(self) -> str:
        return str(self.summary())

    def save(self, path: PathLike) -> None:
        """Write the fit to exactly this path, for `hscale.load`, replacing any file atomically."""
        from hscale.io.saving import save

        save(self, path)

    def to_arviz(self, points: Any = None) -> "DataTree":
        """The draws by chain, for ArviZ: the fitted function at points, and any effects and totals.

        By default the `points` are eight landmarks. They are listed in the group `constant_data`.

        Examples
        --------
        >>> fit = hs.fit_density(np.random.default_rng(0).normal(size=200), rng=0)
        >>> fit.to_arviz([-1, 0, 1]).posterior["density"].shape
        (4, 250, 3)
        """
        return export.to_arviz(self, points)

    @abstractmethod
    def _exported(self) -> export.Exported:
        """What `to_arviz` reports."""

    def _landmarks(self) -> Array:
        """Where it does so by default, as (m, d) floats."""
        return export.spread_over(self.view.window)

    @staticmethod
    def _by_chain(draws: Array) -> Array:
        """From (draw, …) to (chain, draw, …), without the few draws that do not divide evenly."""
        chains = CHAINS if len(draws) >= CHAINS else 1
        whole = draws[: len(draws) - len(draws) % chains]
        return whole.reshape(-1, chains, *draws.shape[1:]).swapaxes(0, 1).copy()


def interval_text(draws: Array, column: Column | None = None) -> str:
    """The median and the 95% interval, to as many digits as the interval's width warrants."""
    values = quantiles(draws, [0.5, 0.025, 0.975])
    median, lower, upper = ((column or Column("")).brief(values, index) for index in range(3))
    return f"{median}  (95%: {lower} to {upper})"
