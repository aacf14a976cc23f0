"""Random functions: what a fit returns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Order
from hscale.data.columns import natural_points, point_text, read_points
from hscale.functions import bands, calculus, gridded
from hscale.functions.arithmetic import Combination
from hscale.functions.cells import Draws
from hscale.functions.crossings import Root, find_roots
from hscale.functions.operators import Operators
from hscale.functions.sources import Source
from hscale.plotting.functions import plot_function
from hscale.runtime import progress_bar, thread_count, thread_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset

_HIGHEST_ORDER = 12


def _log(known: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(known)


@dataclass(frozen=True, eq=False, repr=False)
class RandomFunction(Operators):
    """The posterior of a function, in the user's units.

    Points x have shape (m,) in one dimension and (m, d) otherwise, or are a data frame with the
    fit's columns. Results have shape (m,), or (m, d) for a gradient. One point gives one value.

    `+ - * /` combine two functions, or a function and a number, draw by draw, and `**` raises one
    to a number. Two functions need as many draws, and coordinates of the same kind.

    Examples
    --------
    >>> fit = hs.fit_density(np.random.default_rng(0).normal(size=2000), rng=0)
    >>> lower, upper = fit.density.band([-1, 0, 1])
    >>> print(fit.density.mean(0).round(1), fit.density.derivative(2).mean(0).round(1))
    0.4 -0.4
    """

    source: Source
    name: str
    orders: tuple[Order, ...]
    threads: int | None = None
    progress: bool | None = None

    @property
    def d(self) -> int:
        """The dimension of the points."""
        return len(self.source.view.columns)

    @property
    def label(self) -> str:
        """The name, with any derivative."""
        names = [column.name for column in self.source.view.columns]
        order = np.min(self.orders, axis=0)
        powers = [{1: "", 2: "²", 3: "³"}.get(k, f"^{k}") for k in (*order, order.sum())]
        below = " ".join(f"∂{n}{p}" for n, p, k in zip(names, powers, order, strict=False) if k)
        formula = isinstance(self.source, Combination) and np.any(self.orders)
        name = f"({self.name})" if formula else self.name
        label = f"∂{powers[-1]} {name} / {below}" if below else name
        return f"gradient of {label}" if len(self.orders) > 1 else label

    def __repr__(self) -> str:
        return f"<RandomFunction: {self.label}, {len(self.source.order)} draws>"

    def derivative(self, order: int | Order = 1) -> "RandomFunction":
        """Another random function. In d > 1, `order` has an entry for each axis."""
        added = checks.derivative_order(order, self.d)
        return self._differentiated([np.add(order, added) for order in self.orders])

    @property
    def gradient(self) -> "RandomFunction":
        """All the first derivatives, as one function."""
        if len(self.orders) > 1:
            raise ValueError("this is a gradient already; use derivative() for higher orders")
        return self._differentiated(list(self.orders[0] + np.eye(self.d, dtype=int)))

    def _differentiated(self, orders: list[Array]) -> "RandomFunction":
        result = replace(self, orders=tuple(tuple(int(k) for k in order) for order in orders))
        if sum(result.orders[0]) > _HIGHEST_ORDER:
            raise ValueError(f"derivative must be of order at most {_HIGHEST_ORDER}")
        for order in result.orders:
            self.source.check(order)
        return result

    def __call__(self, x: ArrayLike) -> Array:
        """The same as `draws`."""
        return self.draws(x)

    def draws(self, x: ArrayLike) -> Array:
        """Each posterior draw at the points, of shape (draws, m)."""
        order = self.source.order
        draws = self._summarise(x, lambda values: values[:, order], len(order))
        return self.source.output.natural(np.moveaxis(draws, -1, 0))

    def mean(self, x: ArrayLike) -> Array:
        """The posterior mean."""
        source, weights = self.source.averaged
        means = replace(self, source=source)._summarise(x, lambda rows: rows @ weights[:, None], 1)
        return self.source.output.natural(means[..., 0][()])

    def sd(self, x: ArrayLike) -> Array:
        """The posterior standard deviation."""

        def none(known: Array) -> Array:
            return np.where(np.isnan(known), np.nan, 0)

        sds = self._summarise(x, bands.standard_deviation, 1, fill=none)
        return self.source.output.differences.natural(sds[..., 0][()])

    def band(
        self, x: ArrayLike, level: float = 0.95, simultaneous: bool = False
    ) -> tuple[Array, Array]:
        """The lower and upper ends of a credible band.

        A pointwise band holds a share `level` of the draws at each point. A simultaneous one holds
        that share at all the given points at once.
        """
        level = checks.probability("level", level)
        logarithm = None if np.any(self.orders) else self.source.logarithm
        if (log_odds := self.source.log_odds) is not None and not np.any(self.orders):
            # On that scale a band cannot leave [0, 1].
            lower, upper = replace(self, source=log_odds).band(x, level, simultaneous)
            return bands.logistic(lower), bands.logistic(upper)
        linear = self.source.view.linear_quantiles
        if not simultaneous:
            # The logarithms are in the same order, which saves nearly every exponential.
            summary = partial(
                bands.pointwise, level=level, exponential=bool(logarithm), linear=linear
            )
            ends = self._summarise(x, summary, 2, evaluated=logarithm)
        else:
            band, fill = (
                bands.Simultaneous(len(self.source.order), linear),
                _log if logarithm else None,
            )
            ends = band.ends(self._summarise(x, band.observe, 5, fill, logarithm), level)
            ends = ends if logarithm is None else np.exp(np.minimum(ends, 700))
            ends = ends if np.any(self.orders) else np.clip(ends, *self.source.limits)
        natural = self.source.output.natural
        return natural(ends[..., 0][()]), natural(ends[..., 1][()])

    def exceedance(self, x: ArrayLike, threshold: float) -> Array:
        """The posterior probability that the function is above `threshold`."""
        threshold = self._height("threshold", threshold)

        def share(values: Array) -> Array:
            return np.where(np.isnan(values[:, :1]), np.nan, (values > threshold).mean(1)[:, None])

        return self._summarise(x, share, 1, fill=share)[..., 0][()]

    def sign(self, x: ArrayLike, level: float = 0.95, simultaneous: bool = True) -> Array:
        """1 where the band lies above zero, −1 where it lies below, and otherwise 0."""
        if (output := self.source.output).kind == "date":
            raise TypeError(f"the {self.label} is a date, which has no sign; use exceedance()")
        plain = replace(output, origin=0)
        lower, upper = (plain.numbers("x", end) for end in self.band(x, level, simultaneous))
        return np.sign(np.maximum(lower, 0) + np.minimum(upper, 0))

    def regions(self, level: float = 0.95, simultaneous: bool = True) -> dict[str, Array]:
        """In one dimension, the "positive" and "negative" runs of `sign`, as rows (from, to)."""
        if self.d > 1:
            raise ValueError("regions() is for one dimension; use sign(x) on a grid of points")
        (column,), x = self.source.view.columns, self.source.view.grid(1024)[0]
        signs = self.sign(column.natural(x), level, simultaneous)
        return {
            name: column.natural(bands.runs(x, signs == sign))
            for name, sign in (("positive", 1), ("negative", -1))
        }

    def integral(self, a: Any = None, b: Any = None) -> Array:
        """Draws of the integral from a to b, which in d > 1 are opposite corners of a box.

        A limit may be infinite. None is the end of a density's support, or else of the fit's range.
        Dates count in the fit's `time_unit`.

        Examples
        --------
        >>> fit = hs.fit_density(np.random.default_rng(0).normal(size=2000), rng=0)
        >>> print(fit.density.integral(0, None).mean().round(1))
        0.5
        """
        if self.source.output.kind != "number":
            raise TypeError(f"the {self.label} is a {self.source.output.kind}, and has no integral")
        if self.source.output.origin:
            return (self + 0).integral(a, b)
        totals = [calculus.integral(Draws(self.source, k, self.label), a, b) for k in self.orders]
        return np.column_stack(totals) if len(totals) > 1 else totals[0]

    def max(self, a: Any = None, b: Any = None) -> Array:
        """Draws of the greatest value from a to b, by default over the range that `plot` shows."""
        return self.source.output.natural(calculus.highest(self._scalar("max"), a, b, 1)[1])

    def min(self, a: Any = None, b: Any = None) -> Array:
        """Draws of the least value."""
        return self.source.output.natural(calculus.highest(self._scalar("min"), a, b, -1)[1])

    def argmax(self, a: Any = None, b: Any = None) -> Array:
        """Draws of the point at which `max` is reached, as (draws,) or (draws, d)."""
        where = calculus.highest(self._scalar("argmax"), a, b, 1)[0]
        return natural_points(where, self.source.view.columns)

    def argmin(self, a: Any = None, b: Any = None) -> Array:
        """Draws of the point at which `min` is reached."""
        where = calculus.highest(self._scalar("argmin"), a, b, -1)[0]
        return natural_points(where, self.source.view.columns)

    def roots(
        self,
        level: Any = 0,
        a: Any = None,
        b: Any = None,
        *,
        credibility: float = 0.95,
        probability: float = 0.9,
    ) -> list[Root]:
        """In one dimension, where the function crosses `level`, from left to right.

        Only crossings that have at least this posterior `probability` are listed. `credibility` is
        that of the intervals for their locations, and a and b are as for `max`.

        Examples
        --------
        >>> t = np.linspace(1, 8, 500)
        >>> fit = hs.fit_signal(t, np.sin(t) + np.random.default_rng(0).normal(0, 0.05, 500), rng=0)
        >>> [(round(root.location, 1), root.direction) for root in fit.signal.roots()]
        [(3.1, -1), (6.3, 1)]
        """
        if self.d > 1:
            raise ValueError("roots() is for one dimension; use (f - level).sign(x) on a grid")
        credibility = checks.probability("credibility", credibility)
        if not 0 <= checks.real("probability", probability) <= 1:
            raise ValueError(f"probability must lie from 0 to 1, not {probability}")
        draws, height = self._scalar("roots"), self._height("level", level)
        return find_roots(draws, calculus.finite_box(draws, a, b), height, credibility, probability)

    def _scalar(self, method: str) -> Draws:
        if len(self.orders) > 1:
            raise ValueError(f"a gradient has no {method}(); take one component with derivative()")
        return Draws(self.source, self.orders[0], self.label)

    def to_xarray(
        self,
        grid: Any = None,
        level: float = 0.95,
        simultaneous: bool = False,
        threshold: float | None = None,
    ) -> "Dataset":
        """The "mean", the "sd" and the band's "lower" and "upper" ends on a grid.

        `grid` is the number of points on each axis, or their coordinates, or a list or dict of
        either for each axis. By default it spans the range that `plot` shows. A `threshold` adds
        its "exceedance". A map keeps its coordinate system, in the form that rioxarray writes.
        """

        def summarise(x: Any) -> dict[str, Any]:
            lower, upper = self.band(x, level, simultaneous)
            found = {"mean": self.mean(x), "sd": self.sd(x), "lower": lower, "upper": upper}
            if threshold is not None:
                found["exceedance"] = self.exceedance(x, threshold)
            return found

        attrs = {"long_name": self.label, "level": level, "simultaneous": int(simultaneous)}
        return gridded.dataset(self.source.view, grid, summarise, attrs)

    def plot(
        self,
        ax: "Axes | None" = None,
        level: float = 0.95,
        simultaneous: bool = False,
        **style: Any,
    ) -> Any:
        """Draw the mean with its band, or map it, and return the axes.

        In three dimensions it maps a few slices along the last axis. `style` goes to Matplotlib.
        """
        return plot_function(self, ax, checks.probability("level", level), simultaneous, style)

    def _height(self, argument: str, value: Any) -> float:
        """One value of the function, as its source has them."""
        output = self.source.output
        if output.kind == "number":
            checks.real(argument, value)
        return checks.real(argument, output.numbers(argument, [value])[0].item())

    def _summarise(
        self,
        x: ArrayLike,
        summary: Callable[[Array], Array],
        width: int,
        fill: Callable[[Array], Array] | None = None,
        evaluated: Source | None = None,
    ) -> Array:
        """summary(values of shape (points, draws)), of shape (*x's shape, [component], width).

        The values are the `evaluated` source's, if there is one. Beyond the domain the result is
        the function's known value, or `fill` of that.
        """
        source = self.source
        points, shape = read_points("x", x, source.view.columns)
        size = len(points) * len(self.orders) * width
        checks.check_memory(size, f"the draws at {len(points)} points", "ask for fewer at a time")
        result = np.empty((len(points), len(self.orders), width))
        outside, value = source.beyond(points, self.orders[0])
        if outside.any():
            known = np.broadcast_to(value, len(points))[outside, None]
            result[outside] = (fill(known) if fill else known)[:, None]
        rows = np.flatnonzero(~outside)
        if self.d > 1:  # neighbours on the first axis share work
            rows = rows[np.argsort(points[rows, 0], kind="stable")]
        batch = max(1, source.batch // (1 + sum(self.orders[0])))

        def work(first: int) -> int:
            some = rows[first : first + batch]
            for component, order in enumerate(self.orders):
                blocks = (evaluated or source).blocks(points[some], order)
                result[some, component] = np.concatenate([summary(block) for block in blocks])
            return len(some)

        starts = range(0, len(rows), batch)
        threads = min(thread_count(self.threads), len(starts))
        shown = self.progress if len(starts) > 8 else False
        with thread_map(threads) as each, progress_bar(shown, "evaluating", len(rows)) as bar:
            for done in each(work, starts):
                bar.update(done)
        if (undefined := np.isnan(result[..., 0]).any(axis=1)).any():
            self._warn_of(points[undefined])
        return result.reshape(*shape, *([len(self.orders)] * (len(self.orders) > 1)), width)

    def _warn_of(self, points: Array) -> None:
        first = point_text(points[0], self.source.view.columns)
        checks.warn(
            f"{len(points)} point(s) of x, such as {first}, are beyond where the {self.label} is "
            "defined, and get NaN"
        )
