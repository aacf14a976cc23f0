"""The result of `fit_intensity`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.data.columns import natural_points, read_points
from hscale.data.overview import Strays
from hscale.functions.bands import quantiles
from hscale.functions.counts import Counts
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import FieldSource, View
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window, is_polygon, read_window
from hscale.plotting.fits import plot_intensity, plot_residuals
from hscale.results.export import Exported
from hscale.results.fit import Fit, Summary, interval_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Residuals:
    """Observed against expected counts, in the cells of a grid over the window.

    Attributes
    ----------
    edges : list of ndarray
    observed, expected : ndarray
        `expected` is the posterior mean.
    p_value : float
        The posterior predictive probability of a larger Pearson statistic than the data's. A small
        one says that the points vary more than the fit explains.
    """

    view: View
    edges: list[Array]
    observed: Array
    expected: Array
    p_value: float

    @property
    def pearson(self) -> Array:
        """(observed − expected) / √expected, and 0 in cells outside the window."""
        return (self.observed - self.expected) / np.sqrt(np.maximum(self.expected, 1e-300))

    def __repr__(self) -> str:
        return (
            f"<Residuals in {np.count_nonzero(self.expected)} cells: largest |Pearson| "
            f"{np.abs(self.pearson).max():.1f}, p = {self.p_value:.3f}>"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The Pearson residuals. In three dimensions, of the counts summed over the last axis."""
        return plot_residuals(self, ax)


@dataclass(eq=False, repr=False, kw_only=True)
class IntensityFit(Fit):
    """A posterior distribution over intensities.

    Methods that return draws of a number have them in the order of `intensity.draws`.
    """

    kind = "intensity"
    region: StudyRegion
    replicates: int
    intercept: Array
    totals: Array

    @property
    def intensity(self) -> RandomFunction:
        """The rate per unit of volume, exposure and replicate, anywhere in the bounding box."""
        return self._function(FieldSource(self.field, self.view, exponential=True), "intensity")

    @property
    def log_intensity(self) -> RandomFunction:
        """Its logarithm."""
        return self._function(FieldSource(self.field, self.view), "log intensity")

    @property
    def time_unit(self) -> str | None:
        """What the rate is per, if a coordinate holds dates or durations."""
        return next((c.unit for c in self.view.columns if c.kind != "number"), None)

    @property
    def effects(self) -> dict[str, Array]:
        """Draws of the "intercept" and of each covariate's coefficient, in its own units.

        A category's is under "name[category]". With a latent field, the intercept includes the
        field's mean over the window.
        """
        draws = self.field.effects[:, self.field.order]
        return {
            "intercept": self.intercept.copy(),
            **dict(zip(self.region.terms, draws, strict=True)),
        }

    def effects_table(self, level: float = 0.95) -> Summary:
        """Each coefficient's posterior mean, sd and credible interval."""
        tail = (1 - checks.probability("level", level)) / 2
        width = max(map(len, self.effects))
        heads = ("mean", "sd", f"{100 * tail:g}%", f"{100 - 100 * tail:g}%")
        lines = [" " * width + "".join(f"{head:>12}" for head in heads)]
        for name, draws in self.effects.items():
            ends = quantiles(draws, [tail, 1 - tail], linear=self.view.linear_quantiles)
            numbers = draws.mean(), draws.std(), *ends
            lines.append(f"{name:{width}}" + "".join(f"{number:12.4g}" for number in numbers))
        for layer in self.region.covariates:
            if layer.levels:
                lines.append(f"{layer.name} is relative to {layer.levels[0]}")
        return Summary("\n".join(lines))

    def expected_count(self, region: Any = None) -> Array:
        """Draws of the expected number of points of one replicate, with its exposure.

        `region` is given as a window is, and only its part inside the window counts. In space and
        time, a polygon alone spans all times. By default it is the whole window. An interval on a
        periodic axis may cross the seam, as (22, 26) does for the hours of a day.
        """
        if region is None:
            return self.totals.copy()
        window = self.region.window
        if is_polygon(region) and len(self.names) == 3:
            times = self.view.columns[2].natural(np.array([window.low[2], window.high[2]]))
            region = (region, tuple(times))
        asked = read_window("region", region, self.view.columns, window)
        counts, total = Counts(self.field, self.region), np.zeros(len(self.totals))
        for low, high in self.field.frame.wrap_box(asked.low, asked.high):
            if (part := window.intersection(Window(low, high, asked.rings))) is not None:
                total += counts.within(part)
        return total

    def simulate(self, size: int | None = None, rng: Seed = None) -> Any:
        """The points of one new replicate from the posterior predictive, or a list of `size`."""
        count = 1 if size is None else checks.integer("size", size, 0)
        checks.check_memory(40 * count, f"size={size}", "ask for fewer")
        patterns = Counts(self.field, self.region).patterns(count, checks.generator(rng))
        natural = list(map(partial(natural_points, columns=self.view.columns), patterns))
        return natural[0] if size is None else natural

    def residuals(self, points: ArrayLike, bins: int | None = None, rng: Seed = 0) -> Residuals:
        """Compare points, with the fit's exposure and replicates, with it on a grid.

        They may be the fitted points, which a fit does not keep, or new ones. By default `bins` on
        each axis leave about ten points in a cell.
        """
        x, window = read_points("points", points, self.view.columns)[0], self.region.window
        frame = self.field.frame
        x = np.where(frame.periodic, frame.restore(frame.standardise(x)), x)
        Strays.among(x, ~window.contains(x)).refuse("points", "outside the window", frame.columns)
        if bins is None:
            bins = int(np.clip((len(x) / 10) ** (1 / frame.d), 2, (50, 24, 10)[frame.d - 1]))
        bins = checks.integer("bins", bins)
        checks.check_memory(2000 * bins**frame.d, f"bins={bins}", "use fewer")
        edges = list(np.linspace(window.low, window.high, bins + 1, axis=1))
        observed = np.histogramdd(np.clip(x, window.low, window.high), edges)[0]
        means = self.replicates * Counts(self.field, self.region).in_bins(edges, 400)
        # The floor keeps slivers of cells along a polygon's edge from dominating.
        statistics = [
            ((counts - means) ** 2 / (means + 0.5)).reshape(-1, means.shape[-1]).sum(axis=0)
            for counts in (observed[..., None], checks.generator(rng).poisson(means))
        ]
        p_value = float(np.mean(statistics[1] >= statistics[0]))
        return Residuals(self.view, edges, observed, means.mean(axis=-1), p_value)

    def plot(self, level: float = 0.95, points: ArrayLike | None = None) -> "Figure":
        """The intensity and its rate of change; in 2-D, maps of its mean, sd and gradient.

        Any `points` are drawn on top.
        """
        x = None if points is None else read_points("points", points, self.view.columns)[0]
        return plot_intensity(self, checks.probability("level", level), x)

    def _exported(self) -> Exported:
        return Exported("intensity", self.intensity, {"expected_count": self.totals}, self.effects)

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        window, columns = self.region.window, self.view.columns
        title = f"Intensity over {', '.join(self.names)}, from {self.count:,.0f} points"
        title += f" in {self.replicates} replicates" * (self.replicates > 1)
        sides = zip(columns, window.low, window.high, strict=True)
        box = " × ".join(f"[{c.text(low)}, {c.text(high)}]" for c, low, high in sides)
        rows = [("window", ("a polygon in " if window.rings else "") + box)]
        per = [c.unit if c.kind != "number" else f"unit of {c.name}" for c in columns]
        exposed = self.region.exposure is not None or self.region.effort != 1
        rows.append(("rate", "per " + ", per ".join(per + ["unit of exposure"] * exposed)))
        rows.append(("expected count", interval_text(self.totals)))
        return title, rows + [("series", "none")] * (self.report.prior is None)

    def summary(self) -> Summary:
        """A short account of the data, the model and the sampler's health, with any effects."""
        table = f"\n\n{self.effects_table()}" if self.region.covariates else ""
        return Summary(super().summary() + table)
