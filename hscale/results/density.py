"""The result of `fit_density`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.data.columns import Column, natural_points, position
from hscale.data.grids import precision
from hscale.functions import bands
from hscale.functions.cumulative import Cdf, Quantile, Survival
from hscale.functions.derivatives import exp_in_place
from hscale.functions.distribution import Distribution
from hscale.functions.marginals import Marginal
from hscale.functions.peaks import Mode, find_modes
from hscale.functions.random_function import RandomFunction
from hscale.functions.recorded import Coupled, RecordedCdf, RecordedLaw, RecordedQuantile
from hscale.functions.sources import FieldSource
from hscale.geometry.frames import read_box
from hscale.geometry.tabulation import call
from hscale.geometry.windows import Window
from hscale.plotting.fits import plot_density
from hscale.results.export import LANDMARKS, Exported
from hscale.results.fit import Fit, interval_text
from hscale.results.region import Region
from hscale.runtime import serial_blas
from hscale.tensors import mesh

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False, kw_only=True)
class DensityFit(Fit):
    """A posterior distribution over densities.

    `cdf`, `quantile`, `mean`, `expectation`, `probability` and `sample` describe the values as they
    are recorded, with their rounding, heaps and point masses. The rest describe the smooth law
    beneath. Methods that return draws of a number have them first, in the order of `density.draws`.

    Attributes
    ----------
    count, effective_count : float
        The number of observations, and what they are worth after weights and repeats.
    """

    kind = "density"
    panels: tuple[tuple[Array, ...], ...]
    effective_count: float
    histogram: tuple[Array, Array] | None
    law: RecordedLaw | None  # None if the smooth law describes the values as they were recorded
    atom_values: Array  # (atoms, d), with NaN for a coordinate that an atom leaves free
    atom_draws: Array
    roundings: tuple[str, ...]

    @property
    def density(self) -> RandomFunction:
        """f, the smooth law beneath any rounding. It has mass 1 together with the `atoms`."""
        return self._function(FieldSource(self.field, self.view, True, True), "density")

    @property
    def log_density(self) -> RandomFunction:
        """log f, which is finite all over the support."""
        return self._function(FieldSource(self.field, self.view, False, True), "log density")

    @property
    def score(self) -> RandomFunction:
        """The gradient of log f."""
        return self.log_density.gradient

    @property
    def atoms(self) -> dict[Any, Array]:
        """Draws of the probability of each point mass, by its value.

        In more dimensions the key is a tuple, with None for each coordinate that is free.

        Examples
        --------
        >>> x = np.r_[np.zeros(700), np.random.default_rng(0).exponential(size=300)]
        >>> print(hs.fit_density(x, bounds=(0, None), rng=0).atoms[0].mean().round(1))
        0.7
        """
        keys = [tuple(map(_key, row, self.view.columns)) for row in self.atom_values]
        pairs = zip(keys, self.atom_draws, strict=True)
        return {key if key[1:] else key[0]: draws.copy() for key, draws in pairs}

    @cached_property
    def _distribution(self) -> Distribution:
        window = self.view.window
        return Distribution(self.field, self.panels, window if window.rings else None)

    @property
    def _rows(self) -> Distribution | RecordedLaw | Coupled:
        """The law of whole rows."""
        if self.law is None:
            return self._distribution
        return Coupled(self.law, self._distribution) if len(self.names) > 1 else self.law

    @cached_property
    def _cdf(self) -> Cdf:
        if len(self.names) > 1:
            raise ValueError("this is for a density in one dimension; use probability or marginal")
        if self.law is not None:
            return RecordedCdf(self._distribution, self.view, self.law)
        return Cdf(self._distribution, self.view)

    @property
    def cdf(self) -> RandomFunction:
        """In one dimension, the distribution function of the values as they are recorded."""
        return self._function(self._cdf, "distribution function")

    @property
    def survival(self) -> RandomFunction:
        """In one dimension, 1 − `cdf`."""
        return self._function(Survival(self._cdf, self.view), "survival")

    @property
    def hazard(self) -> RandomFunction:
        """In one dimension, the smooth law's rate of failure among those who are left."""
        smooth = self._cdf if self.law is None else Cdf(self._cdf.distribution, self.view)
        left = Survival(smooth, self.view, (self.atom_values[:, 0], self.atom_draws))
        return replace(self.density / self._function(left, "survival"), name="hazard")

    def restricted_mean(self, limit: Any) -> Array:
        """Draws of the mean of min(x, limit): for times since 0, the area under `survival` so far.

        Examples
        --------
        >>> x = np.random.default_rng(0).exponential(size=3000)
        >>> fit = hs.fit_density(np.minimum(x, 1), observed=x < 1, rng=0)
        >>> print(fit.restricted_mean(1).mean().round(1))
        0.6
        """
        (column,) = self._cdf.view.columns
        end = checks.real("limit", np.squeeze(column.numbers("limit", [limit]))[()])
        return column.natural(self._rows.expectation(lambda x: np.minimum(x, end))[:, 0])

    @property
    def quantile(self) -> RandomFunction:
        """In one dimension, the inverse of `cdf`.

        `quantile(p)` gives draws and `quantile.band(p)` a band. Those of dates are dates.
        """
        window, cdf = Window(np.array([0.005]), np.array([0.995])), self._cdf
        view = replace(self.view, columns=(Column("probability"),), window=window, detail=None)
        source = (
            RecordedQuantile(cdf, view) if isinstance(cdf, RecordedCdf) else Quantile(cdf, view)
        )
        return self._function(source, f"quantile of {self.names[0]}")

    def marginal(self, axes: int | str | Sequence[int | str]) -> RandomFunction:
        """The density of one or two of the coordinates, given by name or position."""
        given: list[Any] = list(axes) if np.iterable(axes) and not isinstance(axes, str) else [axes]
        kept = [i for axis in given if (i := position(axis, self.view.columns)) is not None]
        if not given or len(kept) < len(given):
            raise ValueError(f"axes must be among {self.names} or their positions, not {axes!r}")
        if kept == list(range(len(self.names))):
            return self.density
        if len(set(kept)) < len(kept) or len(kept) == len(self.names):
            raise ValueError(f"axes must list some of the coordinates once each, not {axes!r}")
        whole = self.view.window
        window = Window(whole.low[kept], whole.high[kept], whole.rings * (kept == [0, 1]))
        columns = tuple(self.view.columns[axis] for axis in kept)
        view = replace(self.view, columns=columns, window=window, equal_aspect=False)
        source = Marginal(self._distribution, self.field, tuple(kept), view)
        return self._function(source, "marginal density")

    def sample(self, size: int = 1, rng: Seed = None) -> Array:
        """New observations from the posterior predictive distribution, as (size,) or (size, d)."""
        size = checks.integer("size", size, 0)
        checks.check_memory(8 * size * len(self.names), f"size={size}", "ask for fewer")
        law, rng = self._rows, checks.generator(rng)
        points, polygon = law.sample(size, rng), self._distribution.polygon
        # Cells that the outline cuts give some points beyond it.
        while polygon and (outside := ~polygon.in_polygon(points)).any():
            points[outside] = law.sample(int(outside.sum()), rng)
        return natural_points(points, self.view.columns)

    def expectation(self, function: Callable[..., ArrayLike]) -> Array:
        """Draws of the mean of function(x). The function may jump, and may give several columns."""
        shapes = []

        def values(x: Array) -> Array:
            result = checks.finite("function's result", call(function, x, self.view.columns))
            if result.shape[:1] != (len(x),) or not result.size:
                raise ValueError(
                    f"function must return a value for each of {len(x)} points, not {result.shape}"
                )
            shapes.append(result.shape[1:])
            return result.reshape(len(x), -1)

        return self._rows.expectation(values).reshape(-1, *shapes[0])

    def mean(self) -> Array:
        """Draws of the distribution's mean, as (draws,) or (draws, d). That of dates is a date."""
        return natural_points((self.law or self._distribution).mean(), self.view.columns)

    def probability(self, box: Any) -> Array:
        """Draws of the probability of a box, given as `bounds` is: (3, None) is 3 or more.

        It includes its ends, so (0, 0) is the value 0. On a periodic axis it may cross the seam, as
        (22, 26) does for the hours of a day.
        """
        frame = self.field.frame
        first, last = read_box("box", box, self.view.columns, False, flat=True)
        pieces = frame.wrap_box(first, last, closed=True)
        if self.law is not None:
            return np.clip(sum(self.law.probability(*piece) for piece in pieces), 0, 1)
        with np.errstate(over="ignore"):  # a limit that far out is as good as none
            jumps = ((np.vstack(pieces) - frame.centre) * frame.matrix.diagonal()).T

        def inside(x: Array) -> Array:
            within = [((low <= x) & (x <= high)).all(axis=1) for low, high in pieces]
            return 1.0 * np.any(within, axis=0)[:, None]

        return np.clip(self._distribution.expectation(inside, list(jumps))[:, 0], 0, 1)

    def entropy(self) -> Array:
        """Draws of −∫ f log f, in nats."""
        return self._distribution.entropy()

    def functional(self, function: Callable[[Array, Array, Array], ArrayLike]) -> Array:
        """Draws of any function(x, weights, f), where Σ weights · g(x) stands for ∫ g.

        For example, `lambda x, weights, f: weights @ f**2` gives ∫ f². f is the smooth law, with
        mass 1 even if there are `atoms`.
        """

        def prepare(edges: Sequence[Array]) -> Callable[[Array], Array]:
            nodes, weights = self._distribution.rule(edges)
            x = natural_points(self.field.frame.restore(mesh(nodes)), self.view.columns)

            def values(theta: Array) -> Array:
                densities = exp_in_place(theta)
                densities /= (densities @ weights)[
                    :, None
                ]  # or E x² − (E x)² would lose its digits
                results: list[Any] = [function(x, weights, f) for f in densities]
                return checks.finite("function's result", results)

            return values

        return self._distribution.reduce(prepare)

    @serial_blas
    def modes(self, level: float = 0.95, probability: float = 0.9) -> list[Mode]:
        """The modes that have at least this posterior `probability`, highest first.

        `level` is that of the intervals for their locations.
        """
        level = checks.probability("level", level)
        if not 0 <= checks.real("probability", probability) <= 1:
            raise ValueError(f"probability must lie from 0 to 1, not {probability}")
        return find_modes(self._distribution, level, probability, self.view.linear_quantiles)

    def highest_density_region(self, level: float = 0.95) -> Region:
        """The smallest region that, with any `atoms`, has the probability `level`."""
        atoms = self.atom_draws.sum(axis=0).mean()
        smooth = max(checks.probability("level", level) - atoms, 0) / (1 - atoms)
        threshold = self._distribution.threshold(smooth)
        intervals = None
        if len(self.names) == 1:
            (edges,), density, _ = self._distribution.cells
            x = self.field.frame.restore(edges[:, None])[:, 0]
            first, last = bands.runs(np.arange(len(density)), density >= threshold).T
            intervals = self.view.columns[0].natural(np.column_stack([x[first], x[last + 1]]))
        return Region(self.density, threshold, intervals, self.atom_values)

    def plot(self, level: float = 0.95) -> "Figure":
        """The density and its score; in 2-D its mean and sd; in 3-D its marginals of each pair."""
        return plot_density(self, checks.probability("level", level))

    def _exported(self) -> Exported:
        return Exported("density", self.density)

    def _quantiles(self, p: ArrayLike) -> Array:
        """As the floats of the column, of shape (levels, draws)."""
        return self.quantile.source.values(np.reshape(p, (-1, 1)), (0,))

    def _landmarks(self) -> Array:
        """Where the mass is, since most of the view may be empty."""
        if len(self.names) == 1:
            return self._quantiles((np.arange(LANDMARKS) + 0.5) / LANDMARKS).mean(1, keepdims=True)
        return self._distribution.sample(LANDMARKS, np.random.default_rng(0))

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        frame = self.field.frame
        title = f"Density of {', '.join(self.names)}, from {self.count:,.0f} observations"
        if self.effective_count < 0.995 * self.count:
            title += f" (worth {self.effective_count:,.0f} independent ones)"
        rows = []
        for column, low, high, wraps in zip(
            frame.columns, frame.low, frame.high, frame.periodic, strict=True
        ):
            text = f"{column.text(low)} to {column.text(high)}" + (", periodic" if wraps else "")
            text = "unbounded" if np.isinf([low, high]).all() else text
            text += f", in {column.zone}" if column.zone else ""
            rows.append((column.name, text + f"; per {column.unit}" * (column.kind != "number")))
        for name, text in zip(self.names, self.roundings, strict=True):
            rows += [("recorded", f"{name} " * (frame.d > 1) + text)] * bool(text)
        for values, draws in zip(self.atom_values, self.atom_draws, strict=True):
            pairs = zip(frame.columns, values, strict=True)
            where = " and ".join(f"{c.name} = {c.text(v)}" for c, v in pairs if not np.isnan(v))
            rows.append(("point mass", f"{where}: {interval_text(draws)}"))
        if frame.d == 1 and not frame.periodic[0]:
            rows.append(("median", interval_text(self._quantiles(0.5)[0], frame.columns[0])))
        models = self.report.models
        shares = [name + f" ({share:.0%})" * (len(models) > 1) for name, share in models.items()]
        return title, [*rows, ("centred on", "; ".join(shares))]


def _key(value: float, column: Column) -> Any:
    """A coordinate of a point mass, as the user would write it."""
    if np.isnan(value):
        return None
    if column.kind == "number" and precision(np.array(value)) > 1e-7 * abs(value):
        value = float(str(np.float32(value)))  # 0.1, and not 0.10000000149
    natural = column.natural(np.array([value]))[0]
    return natural.item() if column.kind == "number" else natural
