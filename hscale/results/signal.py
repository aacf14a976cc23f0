"""The result of `fit_signal`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import read_points
from hscale.functions.random_function import RandomFunction
from hscale.functions.sources import FieldSource
from hscale.plotting.fits import plot_function_and_slope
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
        Draws of the noise's standard deviation, for a sample of average precision.
    """

    kind = "signal"
    name: str
    noise: Array = Copied()  # type: ignore[assignment]  # noqa: RUF009

    @property
    def signal(self) -> RandomFunction:
        """The function without its noise, over the data's range and a margin."""
        return self._function(FieldSource(self.field, self.view), self.name)

    def plot(self, level: float = 0.95, data: tuple[Any, ArrayLike] | None = None) -> "Figure":
        """The signal and its derivative; in 2-D, maps of its mean, sd and gradient.

        A fit does not keep its samples. To draw them too in one dimension, pass `data=(t, y)`.
        """
        samples = self._samples(data) if data is not None and len(self.names) == 1 else None
        figure = plot_function_and_slope(self.signal, checks.probability("level", level))
        if samples is not None:
            figure.axes[0].plot(*samples, ".", c="0.55", ms=3, zorder=1)
        return figure

    def _samples(self, data: Any) -> tuple[Array, Array]:
        """The `data` argument of `plot`, as Matplotlib takes it."""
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
        return self.view.columns[0].for_plot(t), y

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
        return title, rows + [("noise sd", noise)] * bool(self.noise.any())
