"""The result of `fit_signal`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import read_points
from hscale.functions import noise as noises
from hscale.functions.features import Feature, find_features
from hscale.functions.fields import Field
from hscale.functions.noise import NoiseModel, Prediction
from hscale.functions.random_function import RandomFunction
from hscale.functions.signals import Components, FeaturedSource, Level, Logistic
from hscale.functions.sources import FieldSource, Source
from hscale.plotting.fits import plot_function_and_slope
from hscale.plotting.signals import plot_signal
from hscale.results.copies import Copied
from hscale.results.export import Exported
from hscale.results.fit import Fit, interval_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False, kw_only=True)
class SignalFit(Fit):
    """A posterior distribution over signals.

    Attributes
    ----------
    noise : ndarray
        Draws of the noise's typical standard deviation, for a sample of average precision. It
        includes any correlated part, and leaves outliers out. It is 0 for counts.
    family : str
        "gaussian", "binomial", "poisson", "angle", or "other" for a `Response` of your own.
    effective_count : float
        What the samples are worth, if some are copies or share a rounding error.
    strays : int
        How many rows were left out for lying very far from all the others.
    understated : bool
        Whether the data have plainly more noise than was given, so that it was learned after all.
    """

    kind = "signal"
    name: str
    noise: Array = Copied()  # type: ignore[assignment]  # noqa: RUF009
    family: str
    noise_model: NoiseModel
    components: Components
    effective_count: float
    strays: int
    understated: bool

    def _theta(self, field: Field) -> FieldSource:
        atoms = self.components.atoms
        return (
            FeaturedSource(field, self.view, atoms=atoms)
            if atoms
            else FieldSource(field, self.view)
        )

    def _mean(self, field: Field, name: str) -> RandomFunction:
        source: Source = replace(self._theta(field), exponential=self.family == "poisson")
        source = Logistic(source, self.view) if self.family == "binomial" else source
        return self._function(source, name)

    @property
    def signal(self) -> RandomFunction:
        """The function without its noise, over the data's range and a margin."""
        return self._mean(self.field, self.name)

    @property
    def trend(self) -> RandomFunction:
        """The signal without its cycles."""
        return self._mean(self.components.trend(self.field), "trend")

    @property
    def cycle(self) -> RandomFunction:
        """The signal less its trend, which is 0 if it has no cycles.

        Examples
        --------
        >>> t = np.arange(120.0)
        >>> y = t / 40 + np.cos(2 * np.pi * t / 12) + np.random.default_rng(0).normal(0, 0.1, 120)
        >>> fit = hs.fit_signal(t, y, rng=0)
        >>> print(fit.periods.mean(axis=1).round(1), fit.cycle.mean(60).round(1))
        [12.] 1.0
        """
        return replace(self.signal - self.trend, name="cycle")

    @property
    def periods(self) -> Array:
        """Draws of each cycle's period, as (cycles, draws). For dates they are in `time_unit`."""
        return self.components.periods.copy()

    def features(self, level: float = 0.95, probability: float = 0.5) -> list[Feature]:
        """The steps, kinks and peaks that have at least this `probability`, from left to right.

        `level` is that of the intervals for their locations. A hump that the smooth series
        follows as well is not listed; `signal.derivative().roots()` finds those.

        Examples
        --------
        >>> t = np.linspace(0, 10, 400)
        >>> y = np.sin(t) + (t > 4) + np.random.default_rng(0).normal(0, 0.1, 400)
        >>> [(f.kind, round(f.location, 1)) for f in hs.fit_signal(t, y, rng=0).features()]
        [('step', 4.0)]
        """
        level = checks.probability("level", level)
        if not 0 <= checks.real("probability", probability) <= 1:
            raise ValueError(f"probability must lie from 0 to 1, not {probability}")
        atoms, draws = self.components.atoms, len(self.field.order)
        return find_features(atoms, draws, self.field.frame, level, probability)

    def _require(self, attribute: str, *families: str) -> None:
        if self.family not in ("gaussian", "angle", *families):
            raise TypeError(f'a fit of family "{self.family}" has no {attribute}')

    def _level(self, draws: Array) -> RandomFunction:
        return self._function(Level(draws, self._theta(self.field), self.view), "level")

    @property
    def noise_sd(self) -> RandomFunction:
        """The noise's standard deviation at each point, whose typical value is `noise`.

        For counts it is that of one trial, or of one unit of exposure.
        """
        self._require("noise_sd", "binomial", "poisson")
        model, mean, sd = self.noise_model, self.signal, self._level(self.noise)
        if self.family == "binomial":
            sd = (mean * (1 - mean)) ** 0.5
        elif self.family == "poisson":
            sd = (mean + self._level(self.report.hyperparameters["dispersion"]) * mean**2) ** 0.5
        elif model.spread is not None:
            size = self._function(FieldSource(model.spread, self.view, exponential=True), "size")
            sd = sd * (self._level(model.shared) + self._level(1 - model.shared) * size**2) ** 0.5
        return replace(sd, name="noise sd")

    def _laws(self, points: Array) -> tuple[Array, Array]:
        """θ with the noise that neighbours share, and the scale of the rest, as (points, draws)."""
        model, theta = self.noise_model, self._theta(self.field)
        centres = theta.values(points, (0,) * len(self.names))[:, theta.order]
        centres += model.at(model.wander, points)
        if self.family == "poisson":
            return centres, self.report.hyperparameters["dispersion"]
        return centres, model.scales(self.noise, points)

    @property
    def prediction(self) -> RandomFunction:
        """A new observation of average precision, or of one trial or one unit of exposure.

        Under correlated noise it follows the samples nearby, as the signal does not.
        """
        self._require("prediction", "binomial", "poisson")
        additive = partial(noises.additive, self.noise_model.law.quantiles(len(self.field.order)))
        observe: Any = {"binomial": noises.yes_or_no, "poisson": noises.counted}.get(self.family)
        seed = int(np.float64(self.log_evidence).view(np.uint64))  # two fits' noises differ
        source = Prediction(
            self._theta(self.field), self.view, self._laws, observe or additive, seed
        )
        return self._function(source, f"new {self.name}")

    def outlier_probability(self, t: Any, y: ArrayLike) -> Array:
        """The probability that each sample, of average precision, is an outlier. A gap gets NaN.

        Examples
        --------
        >>> t = np.linspace(0, 6, 300)
        >>> y = np.sin(t) + np.random.default_rng(0).normal(0, 0.1, 300)
        >>> y[[50, 200]] = -999
        >>> print(np.flatnonzero(hs.fit_signal(t, y, rng=0).outlier_probability(t, y) > 0.5))
        [ 50 200]
        """
        probability = partial(self.noise_model.outlier_probability, self.effective_count)
        return self._by_sample("outlier_probability", t, y, probability)

    def log_predictive(self, t: Any, y: ArrayLike) -> Array:
        """The log density of `prediction` at each new sample, by which fits can be compared."""
        return self._by_sample("log_predictive", t, y, self.noise_model.log_density)

    def _by_sample(self, method: str, t: Any, y: ArrayLike, summary: Callable[..., Array]) -> Array:
        """A summary of each sample's standardised residuals under all the draws."""
        self._require(method)
        points, shape = read_points("t", t, self.view.columns)
        values = checks.floats("y", y)
        if values.shape not in (shape, (*shape, 1)):
            raise ValueError(f"y must have the shape {shape} of t's points, not {values.shape}")
        values, found = values.ravel(), np.full(len(points), np.nan)
        if not (inside := self.field.frame.contains(points)).all():
            self.signal._warn_of(points[~inside])
        rows, step = np.flatnonzero(inside & ~np.isnan(values)), 2**18 // len(self.field.order) + 1
        for some in (rows[i : i + step] for i in range(0, len(rows), step)):
            centres, scales = self._laws(points[some])
            errors = values[some, None] - centres
            if self.family == "angle":
                errors = (errors + np.pi) % (2 * np.pi) - np.pi
            with np.errstate(over="ignore"):
                z = errors / scales
            found[some] = summary(z, scales)
        return found.reshape(shape)[()]

    def plot(self, level: float = 0.95, data: tuple[Any, ArrayLike] | None = None) -> "Figure":
        """The signal, its derivative, and any features, cycles and changing noise; in 2-D, maps.

        A fit does not keep its samples. To draw them too in one dimension, with the outliers
        marked, pass `data=(t, y)`.
        """
        level = checks.probability("level", level)
        if len(self.names) > 1:
            return plot_function_and_slope(self.signal, level)
        return plot_signal(self, level, None if data is None else self._samples(data))

    def _samples(self, data: Any) -> tuple[Array, Array]:
        """The `data` argument of `plot`, as floats."""
        shape = getattr(data, "shape", (len(data),) if isinstance(data, list | tuple) else ())
        if not isinstance(data, list | tuple | np.ndarray) or shape[:1] != (2,):
            given = type(data).__name__ + f" of shape {shape}" * bool(shape)
            raise TypeError(f"data must be a pair (t, y) of coordinates and samples, not {given}")
        t = read_points("data[0]", data[0], self.view.columns)[0][:, 0]
        y = checks.floats("data[1]", data[1])
        if np.atleast_1d(y).shape not in [t.shape, (len(t), 1)]:
            raise ValueError(
                f"data must be (t, y) with one y for each of the {len(t)} values of t, "
                f"not y of shape {y.shape}"
            )
        return t, y.ravel()

    def _exported(self) -> Exported:
        # A noise that was given is a constant, which has no R-hat.
        return Exported("signal", self.signal, {"noise": self.noise} if np.ptp(self.noise) else {})

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        frame = self.field.frame
        title = f"Signal {self.name} over {', '.join(self.names)}, from {self.count:,.0f} samples"
        rows = [
            (
                c.name,
                f"{c.text(low)} to {c.text(high)}"
                + f"; slopes per {c.unit}" * (c.kind != "number"),
            )
            for c, low, high in zip(
                frame.columns, self.view.window.low, self.view.window.high, strict=True
            )
        ]
        noise = (
            interval_text(self.noise) if np.ptp(self.noise) else f"{self.noise[0]:.4g}, as given"
        )
        noise += "; more than was given" * self.understated
        return title, rows + [("noise sd", noise)] * bool(self.noise.any()) + self._findings()

    def _findings(self) -> list[tuple[str, str]]:
        """Rows of the summary for whatever is not a smooth signal in plain noise."""
        model, kinds = self.noise_model, [feature.kind for feature in self.features()]
        form = [str(model.law)] * (not model.law.is_normal)
        form += ["correlated"] * bool(
            np.median(self.report.hyperparameters.get("noise amplitude", 0))
        )
        form += ["of changing size"] * (model.spread is not None)
        repeats = f"{self.effective_count:,.0f} samples, since values are copied or rounded alike"
        rows = [
            ("family", self.family * (self.family not in ("gaussian", "other"))),
            ("strays", f"{self.strays:,} row(s) far from the rest, left out" * bool(self.strays)),
            ("worth", repeats * (self.effective_count < 0.9 * self.count)),
            ("noise", "; ".join(form)),
            *(("period", interval_text(p) if np.ptp(p) else f"{p[0]:.6g}") for p in self.periods),
            ("features", ", ".join(f"{kinds.count(k)} {k}(s)" for k in dict.fromkeys(kinds))),
        ]
        return [row for row in rows if row[1]]
