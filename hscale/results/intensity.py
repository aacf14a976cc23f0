"""The result of `fit_intensity`."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.data import geo
from hscale.data.columns import natural_points, read_points
from hscale.data.overview import Strays
from hscale.functions.bands import quantiles
from hscale.functions.counts import Counts, with_other_clusters
from hscale.functions.effects import effect_source
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import FieldSource
from hscale.geometry.regions import StudyRegion
from hscale.geometry.windows import Window, is_polygon, read_window
from hscale.plotting.fits import plot_intensity
from hscale.results.export import Exported
from hscale.results.fit import Fit, Summary, interval_text
from hscale.results.residuals import Residuals
from hscale.terms.bends import Bends
from hscale.terms.protocol import Curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    cycle_periods: Array
    wavelength: float = math.inf  # the shortest in any cycle
    cluster_size: float = 0.0  # what clusters add to a count's variance, for each expected point
    marginal_effects: Array | None = None  # from a fit that counts each cluster as one point

    @property
    def intensity(self) -> RandomFunction:
        """The rate per unit of volume, exposure and replicate, anywhere in the bounding box."""
        return self._function(FieldSource(self.field, self.view, exponential=True), "intensity")

    @property
    def log_intensity(self) -> RandomFunction:
        """Its logarithm."""
        return self._function(FieldSource(self.field, self.view), "log intensity")

    @property
    def trend(self) -> RandomFunction:
        """The intensity without its cycles, each of which has a mean of 1 as a factor on it."""
        layers = tuple(layer for layer in self.field.layers if not isinstance(layer, Curves))
        effects = self.field.effects[: sum(layer.count for layer in layers)]
        field = replace(self.field, layers=layers, effects=effects)
        return self._function(FieldSource(field, self.view, exponential=True), "trend")

    @property
    def cycle(self) -> RandomFunction:
        """The intensity less its trend, which is 0 if it has no cycles."""
        return replace(self.intensity - self.trend, name="cycle")

    @property
    def periods(self) -> Array:
        """Draws of each cycle's period, as (cycles, draws). For dates they are in `time_unit`.

        Examples
        --------
        >>> rng = np.random.default_rng(0)
        >>> hours = 24 * rng.integers(0, 100, 2000) + rng.normal(14, 4, 2000) % 24
        >>> print(hs.fit_intensity(hours, (0, 2400), rng=0).periods.mean(axis=1).round(1))
        [24.]
        """
        return self.cycle_periods.copy()

    @property
    def time_unit(self) -> str | None:
        """What the rate is per, if a coordinate holds dates or durations."""
        return next((c.unit for c in self.view.columns if c.kind != "number"), None)

    @property
    def effects(self) -> dict[str, Any]:
        """Draws of the "intercept" and of each covariate's coefficient, in its own units.

        A category's is under "name[category]". With a latent field, the intercept includes the
        field's mean over the window. A `smooth` covariate has a random function of its value.
        """
        names, field = ["intercept", *self.region.terms], self.field
        if self.marginal_effects is not None:
            return dict(zip(names, self.marginal_effects.copy(), strict=True))
        rows = field.effects[:, field.order]
        effects: dict[str, Any] = dict(zip(names, [self.intercept.copy(), *rows], strict=False))
        first = 0
        for layer in field.layers:
            if isinstance(layer, Bends):
                name = layer.layer.name
                own = np.vstack([effects[name], rows[first : first + layer.count]])
                effects["intercept"] += layer.means @ own
                effects[name] = self._function(effect_source(layer, own), f"effect of {name}")
            first += layer.count
        return effects

    @property
    def _coefficients(self) -> dict[str, Array]:
        return {k: draws for k, draws in self.effects.items() if isinstance(draws, np.ndarray)}

    def effects_table(self, level: float = 0.95) -> Summary:
        """Each coefficient's posterior mean, sd and credible interval."""
        tail = (1 - checks.probability("level", level)) / 2
        width = max(map(len, self.effects))
        heads = ("mean", "sd", f"{100 * tail:g}%", f"{100 - 100 * tail:g}%")
        lines = [" " * width + "".join(f"{head:>12}" for head in heads)]
        for name, draws in self._coefficients.items():
            ends = quantiles(draws, [tail, 1 - tail], linear=self.view.linear_quantiles)
            numbers = draws.mean(), draws.std(), *ends
            lines.append(f"{name:{width}}" + "".join(f"{number:12.4g}" for number in numbers))
        for layer in self.region.covariates:
            if layer.levels:
                lines.append(f"{layer.name} is relative to {layer.levels[0]}")
            elif layer.name not in self._coefficients:
                lines.append(f"{layer.name} has a smooth effect: see effects[{layer.name!r}]")
        return Summary("\n".join(lines))

    def expected_count(self, region: Any = None, given_clusters: bool = False) -> Array:
        """Draws of the expected number of points of one replicate, with its exposure.

        `region` is given as a window is, and only its part inside the window counts. In space and
        time, a polygon alone spans all times. By default it is the whole window. An interval on a
        periodic axis may cross the seam, as (22, 26) does for the hours of a day.

        If the points come in many small clusters, the draws allow that these could have fallen
        elsewhere. Only with `given_clusters` are they then integrals of the draws of `intensity`.
        """
        window, size = self.region.window, 0 if given_clusters else self.cluster_size
        if region is None:
            return with_other_clusters(self.totals.copy(), size, window, [window])
        if is_polygon(region) and len(self.names) == 3:
            times = self.view.columns[2].natural(np.array([window.low[2], window.high[2]]))
            region = (region, tuple(times))
        asked = read_window("region", region, self.view.columns, window)
        boxes = self.field.frame.wrap_box(asked.low, asked.high)
        pieces = [window.intersection(Window(low, high, asked.rings)) for low, high in boxes]
        parts = [part for part in pieces if part is not None]
        total = sum(map(self._counts.within, parts), np.zeros(len(self.totals)))
        return with_other_clusters(total, size, window, parts)

    @property
    def _counts(self) -> Counts:
        return Counts(self.field, self.region, self.wavelength)

    def simulate(self, size: int | None = None, rng: Seed = None) -> Any:
        """The points of one new replicate from the posterior predictive, or a list of `size`."""
        count = 1 if size is None else checks.integer("size", size, 0)
        checks.check_memory(40 * count, f"size={size}", "ask for fewer")
        patterns = self._counts.patterns(count, checks.generator(rng))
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
        means = self.replicates * self._counts.in_bins(edges, 400)
        # The floor keeps slivers of cells along a polygon's edge from dominating.
        statistics = [
            ((counts - means) ** 2 / (means + 0.5)).reshape(-1, means.shape[-1]).sum(axis=0)
            for counts in (observed[..., None], checks.generator(rng).poisson(means))
        ]
        p_value = float(np.mean(statistics[1] >= statistics[0]))
        return Residuals(self.view, edges, observed, means.mean(axis=-1), p_value)

    def plot(self, level: float = 0.95, points: ArrayLike | None = None) -> "Figure":
        """The intensity and its rate of change; in 2-D, maps of its mean, sd and gradient.

        Any `points` are drawn on top. With cycles it shows the trend, and in 1-D each cycle.
        """
        x = None if points is None else read_points("points", points, self.view.columns)[0]
        return plot_intensity(self, checks.probability("level", level), x)

    def _exported(self) -> Exported:
        totals = {"expected_count": self.expected_count()}
        return Exported("intensity", self.intensity, totals, self._coefficients)

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        window, columns = self.region.window, self.view.columns
        title = f"Intensity over {', '.join(self.names)}, from {self.count:,.0f} points"
        title += f" in {self.replicates} replicates" * (self.replicates > 1)
        sides = zip(columns, window.low, window.high, strict=True)
        box = " × ".join(f"[{c.text(low)}, {c.text(high)}]" for c, low, high in sides)
        rows = [("window", ("a polygon in " if window.rings else "") + box)]
        per = [c.unit if c.kind != "number" else f"unit of {c.name}" for c in columns]
        if crs := columns[0].crs:
            rows.append(("system", geo.crs_name(crs)))
            per[:2] = ["square metre" if geo.is_geographic(crs) else "square unit of true area"]
        exposed = self.region.exposure is not None or self.region.effort != 1
        if (districts := self.region.districts) is not None:
            title += f" counted in {len(districts.windows)} polygons"
            exposed |= bool((districts.densities != 1).any())
        rows.append(("rate", "per " + ", per ".join(per + ["unit of exposure"] * exposed)))
        rows.append(("expected count", interval_text(self.expected_count())))
        rows += [("period", interval_text(draws)) for draws in self.cycle_periods if np.ptp(draws)]
        rows += [("period", f"{draws[0]:g}") for draws in self.cycle_periods if not np.ptp(draws)]
        if self.cluster_size:
            rows.append(("clusters", f"raise a count's variance {1 + self.cluster_size:.2g} times"))
        return title, rows + [("series", "none")] * (self.report.prior is None)

    def summary(self) -> Summary:
        """A short account of the data, the model and the sampler's health, with any effects."""
        table = f"\n\n{self.effects_table()}" if self.region.covariates else ""
        return Summary(super().summary() + table)
