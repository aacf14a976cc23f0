"""The result of `fit_density` with `given`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import point_text, read_points
from hscale.functions.conditionals import Conditional, QuantileCurve
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import View
from hscale.geometry.frames import Frame
from hscale.geometry.windows import Window
from hscale.plotting.conditional import plot_conditional
from hscale.results.density import DensityFit
from hscale.results.export import Exported
from hscale.results.fit import Fit
from hscale.runtime import serial_blas

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False, kw_only=True)
class ConditionalFit(Fit):
    """A posterior distribution over the density of a value, given one or two covariates.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(0, 2, 2000)
    >>> fit = hs.fit_density(rng.normal(3 * x, 1), given=x, rng=0)
    >>> slope = fit.quantile_curve(0.9).derivative()
    >>> print(fit.at(1).mean().mean().round(), slope.mean(1).round())
    3.0 3.0
    """

    kind = "conditional"
    location: Part
    log_scale: Part
    edges: Array
    atom_values: Array  # point masses, each of which the law has as a peak of about this width
    atom_width: float
    landmarks: Array  # a low, a middle and a high value of each covariate, as rows

    @property
    def _law(self) -> Conditional:
        return Conditional(self.field, self.location, self.log_scale, self.edges)

    @serial_blas
    def at(self, x: Any) -> DensityFit:
        """The value's density at one point of the covariates. Its draws are in this fit's order.

        More than a tenth of their range beyond the data, it stays as it is there, with a warning.
        """
        law, whole, (column, *covariates) = self._law, self.field.frame, self.view.columns
        points = checks.finite("x", read_points("x", x, covariates)[0])
        if len(points) != 1:
            raise ValueError(f"x must be one point of {self.names[1:]}, not {len(points)}")
        if ((near := points.clip(whole.low[1:], whole.high[1:])) != points).any():
            checks.warn(
                f"x is beyond the data, and gets the density at {point_text(near[0], covariates)}"
            )
        c, (origin, unit) = law.coefficients(near)[:, 0], law.placement(near)
        primitive = law.primitive(c, False)
        totals = primitive.cumulative[-1]
        frame = Frame(
            (column,), origin, 1 / unit[:, None], whole.low[:1], whole.high[:1], whole.periodic[:1]
        )
        part = Part(self.field.parts[0].axes[:1], c, -np.log(unit * totals))
        detail = frame.restore(self.edges[:, None])[:, 0]
        low, high = np.interp([0.002, 0.998], (primitive.cumulative / totals).mean(axis=1), detail)
        ends = np.clip(
            np.array([[low], [high]]) + np.array([[-0.1], [0.1]]) * (high - low),
            frame.low,
            frame.high,
        )
        detail = np.r_[ends[0], detail[(ends[0] < detail) & (detail < ends[1])], ends[1]]
        drawn = self.report.hyperparameters
        report = replace(
            self.report, prior=None, hyperparameters=drawn | {"length": drawn["length"][:, 0]}
        )
        return DensityFit(
            field=Field(frame, (part,), self.field.order, (), self.field.effects),
            view=View((column,), Window(*ends), detail=detail),
            report=report,
            count=self.count,
            threads=self.threads,
            progress=self.progress,
            panels=((self.edges,),),
            effective_count=self.count,
            histogram=None,
            law=None,
            atom_values=np.empty((0, 1)),
            atom_draws=np.empty((0, len(totals))),
            roundings=("",),
        )

    def quantile_curve(self, p: float) -> RandomFunction:
        """The quantile at level p, as a function of the covariates. In each draw no two cross."""
        p, window = checks.probability("p", p), self.view.window
        view = View(self.view.columns[1:], Window(window.low[1:], window.high[1:]))
        return self._function(
            QuantileCurve(self._law, p, view, self.atom_values, self.atom_width),
            f"{100 * p:g}% quantile of {self.names[0]}",
        )

    def plot(self, level: float = 0.95) -> "Figure":
        """Quantile curves or maps, and the density at a few values of the covariates."""
        return plot_conditional(self, checks.probability("level", level))

    def _exported(self) -> Exported:
        return Exported("median", self.quantile_curve(0.5))

    def _landmarks(self) -> Array:
        return self.landmarks

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        (name, *given), window = self.names, self.view.window
        title = f"Density of {name} given {', '.join(given)}, from {self.count:,.0f} observations"
        ends = zip(self.view.columns, window.low, window.high, strict=True)
        rows = [(c.name, f"seen from {c.text(low)} to {c.text(high)}") for c, low, high in ends]
        return title, [*rows, ("model", "; ".join(self.report.models))]
