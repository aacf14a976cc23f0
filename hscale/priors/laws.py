"""A SciPy law on the line, as a log density that can be trusted far into its tails."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.priors.polygons import NormalMap, Polygon

_PROBABILITIES = np.r_[0.001, 0.01, 0.03, np.arange(1, 16) / 16, 0.97, 0.99, 0.999]
_OUTWARDS = np.r_[2.0 ** np.arange(1, 4), 4.0 ** np.arange(2, 200)]  # in interquartile ranges
_MOST_KNOTS = 2000
WIGGLE = 0.01  # how far the log density may stray from a chord without being convex or concave


class Density:
    """The density φ of a coefficient law.

    Attributes
    ----------
    low, high : float
        The support.
    bulk : tuple of float
        The 0.1% and 99.9% quantiles.
    median, spread : float
        The spread is the standard deviation of the normal law with the same quartiles.
    knots : ndarray
        Points between which log φ is convex, concave or nearly straight.
    """

    def __init__(self, law: Any, name: str = "law") -> None:
        self.law = law
        try:
            self.low, self.high = (float(end) for end in law.support())
            quantiles = self.quantile(_PROBABILITIES)
            usable = np.isfinite(quantiles).all() and np.isfinite(self._raw(quantiles)).any()
        except (AttributeError, TypeError, ValueError) as error:
            raise TypeError(
                f"{name} must be one frozen continuous distribution, such as scipy.stats.laplace() "
                f"or scipy.stats.t(5): {error}"
            ) from None
        if not usable:
            raise ValueError(f"{name} has no density: are the parameters of {self} valid?")
        self.bulk = (float(quantiles[0]), float(quantiles[-1]))
        first, median, third = np.interp([0.25, 0.5, 0.75], _PROBABILITIES, quantiles)
        self.median, self.spread = float(median), float(third - first) / 1.349
        steps = (third - first) * _OUTWARDS
        self._tails = [t for sign in (-1, 1) if (t := self._underflow(median, sign * steps))]

        knots = np.r_[self.low, self.high, quantiles, median - steps, median + steps]
        knots = knots[np.isfinite(knots)]
        inwards = (third - first) * 16.0 ** -np.arange(1, 250)
        for pole in knots[self._raw(knots) == np.inf]:
            knots = np.r_[knots, pole - inwards, pole + inwards]
        self.knots = self._resolve(np.unique(knots.clip(self.low, self.high)))
        self._check_mass(name)

    def __repr__(self) -> str:
        if not hasattr(self.law, "dist"):
            return type(self.law).__name__
        named = [f"{name}={value}" for name, value in self.law.kwds.items()]
        return f"{self.law.dist.name}({', '.join([*map(str, self.law.args), *named])})"

    def quantile(self, p: Array) -> Array:
        """The inverse distribution function, under either of SciPy's names for it."""
        return np.asarray((self.law.ppf if hasattr(self.law, "ppf") else self.law.icdf)(p), float)

    def sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Independent draws."""
        return self.quantile(np.asarray(rng.uniform(2**-54, 1, shape)))

    @cached_property
    def standard(self) -> tuple[str, float, float, float] | None:
        """(family, location, scale, degrees of freedom), if it is one of four well-known laws."""
        from scipy import stats

        family = type(getattr(self.law, "dist", None))
        names = [
            n
            for n in ("norm", "laplace", "uniform", "t", "cauchy")
            if type(getattr(stats, n)) is family
        ]
        if not names:
            return None
        keys = ["df"] * (names == ["t"]) + ["loc", "scale"]
        given = dict(zip(keys, self.law.args, strict=False)) | self.law.kwds
        numbers = given.get("loc", 0), given.get("scale", 1), given.get("df", 1)
        location, scale, degrees = map(float, numbers)
        name = "norm" if degrees == math.inf else names[0].replace("cauchy", "t")
        return name, location, scale, degrees

    @cached_property
    def polygon(self) -> Polygon:
        """log φ, near enough to shape a chain's proposals."""
        return Polygon.of(self.log, self._near_knots, 4e-3).pruned()

    @cached_property
    def normal_map(self) -> NormalMap:
        """The map from a standard normal. Its law's distribution function is within 10⁻⁵ of φ's."""
        return NormalMap(Polygon.of(self.log, self._near_knots, 1e-5))

    @property
    def _near_knots(self) -> Array:
        return self.knots[np.abs(self.knots - self.median) < 1e30 * self.spread]

    @cached_property
    def sd(self) -> float:
        """The standard deviation, infinite where there is none."""
        sd = float(self.law.std() if hasattr(self.law, "std") else self.law.standard_deviation())
        return sd if math.isfinite(sd) else math.inf

    @cached_property
    def second_moment(self) -> float:
        """E g², which may be infinite."""
        return self.sd**2 + (float(self.law.mean()) ** 2 if self.sd < math.inf else 0)

    def log(self, g: Array) -> Array:
        """log φ. A pole, which has no mass, counts as a zero."""
        values = self._raw(g)
        for edge, step, (level, slope, curvature) in self._tails:
            far = g > edge if step > 0 else g < edge
            t = (g[far] - edge) / step
            values[far] = level + t * (slope + t * curvature)
        values[~(values < np.inf)] = -np.inf
        return values

    def _check_mass(self, name: str) -> None:
        """Refuse a density that goes on repeating itself, as SciPy's circular ones do."""
        far = self.knots[np.abs(self.knots - self.median) > 1e6 * (self.bulk[1] - self.bulk[0])]
        if (self._raw(far) + np.log(np.abs(far - self.median)) > 10).any():
            raise ValueError(
                f"{name} must be a law on the line, but the density of {self} does not integrate "
                "to 1 there; for a circular law take its version on an interval, such as "
                "scipy.stats.vonmises_line"
            )

    def _raw(self, g: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.array(self.law.logpdf(g), float)

    def _underflow(self, median: float, steps: Array) -> tuple[float, float, Array] | None:
        """A parabola that continues log φ where the law takes the log of an underflowed density.

        SciPy's Laplace law does that beyond 745. Exponential and Gaussian tails continue exactly.
        """
        if math.isfinite(self.high if steps[0] > 0 else self.low):
            return None
        lost = ~np.isfinite(self._raw(median + steps))
        if not lost[-1]:
            return None
        inside, outside = median, median + steps[lost.argmax()]
        for _ in range(8):
            grid = np.linspace(inside, outside, 33)
            last = np.flatnonzero(np.isfinite(self._raw(grid[:-1]))).max(initial=0)
            inside, outside = grid[last : last + 2]
        if not -800 < self._raw(np.array([inside]))[0] < -690:  # a true zero, or a true overflow
            return None
        step = (inside - median) / 8  # one step back, the density still has all its digits
        edge = inside - step
        before, middle, level = self._raw(edge - step * np.arange(2, -1, -1))
        bend = before - 2 * middle + level
        if not abs(bend) > 1e-9:
            bend = 0
        if bend > 0:  # a heavy tail, which underflows only where nothing is ever observed
            return None
        return edge, step, np.array([level, level - middle + bend / 2, bend / 2])

    def _resolve(self, knots: Array) -> Array:
        """Halve each cell in the bulk that hides a jump, a second peak or a sharp inflection."""
        t = np.linspace(0, 1, 33)
        for _ in range(10):
            inner = knots[(knots >= self.bulk[0]) & (knots <= self.bulk[1])]
            probes = inner[:-1, None] + np.diff(inner)[:, None] * t
            values = self.log(probes).clip(-1e6)
            stray = np.abs(values - values[:, :1] * (1 - t) - values[:, -1:] * t).max(axis=1)
            bends = np.diff(values, 2)
            mixed = (bends.max(axis=1) > 1e-9) & (bends.min(axis=1) < -1e-9) & (stray > WIGGLE / 2)
            if not mixed.any() or len(knots) > _MOST_KNOTS:
                break
            knots = np.union1d(knots, probes[mixed, 16])
        return knots
