"""The mode and a preconditioner for a log-likelihood that gives only its value and gradient."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hscale import defaults
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.secants import Product, equilibrate, low_rank


class Factor(NamedTuple):
    """The matrix diagonal · (I + directions' stretch directions), with orthonormal rows."""

    diagonal: Array
    directions: Array
    stretch: Array


def compose(factors: Sequence[Factor]) -> Root:
    """The product of the factors, in their order."""
    (diagonal, directions, stretch), *rest = factors
    inner = compose(rest) if rest else None
    return Root(diagonal, False, directions=directions, stretch=stretch, inner=inner)


@dataclass(frozen=True)
class Point:
    """Flat coefficients, with the log posterior and its gradient there."""

    c: Array
    value: float
    gradient: Array


@dataclass(frozen=True)
class OpaquePosterior:
    """log_likelihood(c) − ‖c / sd‖² / 2, for flat c. It need not be concave, smooth or finite."""

    log_likelihood: Callable[[Array], tuple[float, Array]]
    sd: Array

    def at(self, c: Array) -> Point:
        """The value is −inf wherever something overflows or is undefined."""
        if np.isfinite(c).all():
            try:
                value, gradient = self.log_likelihood(c)
            except OverflowError:
                return Point(c, -math.inf, 0 * c)
            u = c / self.sd
            value, gradient = value - float(u @ u) / 2, gradient - u / self.sd
            if math.isfinite(value) and np.isfinite(gradient).all():
                return Point(c, value, gradient)
        return Point(c, -math.inf, 0 * c)

    @np.errstate(all="ignore")
    def check_gradient(self, c: Array, rng: np.random.Generator) -> None:
        """Refuse a gradient that no size of step reconciles with the values, near c."""
        near = c + 0.01 * self.sd * rng.standard_normal(len(c))
        c = near if math.isfinite(self.at(near).value) else c
        value, gradient = self.log_likelihood(c)
        # Each coefficient counts by its prior, and then as near equally as the prior allows.
        pulls = np.abs(gradient * self.sd)
        for units in self.sd, self.sd / np.maximum(pulls / (np.median(pulls) or 1), 1):
            direction, found = units * rng.standard_normal(len(c)), {}
            claimed, typical = gradient @ direction, np.linalg.norm(gradient * direction)
            for power in -4, -3, -2, -1, 0, -5, -6, -7, -8:
                step = 10.0**power
                ahead, behind = (self.log_likelihood(c + h * direction)[0] for h in (step, -step))
                found[power] = (ahead - behind) / (2 * step)
                if abs(found[power] - claimed) <= 0.01 * typical + 1e-11 * abs(value) + 1e-9:
                    break
            else:
                # Rounding, an edge or a sharp bend can spoil any one step, but not two alike.
                slopes = np.array([found[power] for power in sorted(found)])
                alike = np.abs(np.diff(slopes)) < 0.02 * np.abs(slopes[1:] - claimed)
                if (alike & (slopes[1:] != 0)).any() or not slopes.any():
                    raise ValueError(
                        "the function's gradient is not that of its value: along a random "
                        f"direction it gives the slope {claimed:.6g}, and the values "
                        f"{slopes[1:][alike][-1]:.6g}"
                    )

    def find_mode(self, start: Array, rng: np.random.Generator) -> tuple[Array, list[Factor]]:
        """A point within a fraction of a standard deviation of a mode, and `factors` there."""
        with np.errstate(all="ignore"):
            # A start such as zero is often a saddle, where the gradient would vanish.
            nudged = start + 0.01 * self.sd * rng.standard_normal(len(start))
            point = max(self.at(start), self.at(nudged), key=lambda point: point.value)
            root = Root(self.sd, False)
            for attempt in range(defaults.MODE_ROUNDS):
                last, point = point, self._climb(point, root)
                if attempt and point.value - last.value < defaults.MODE_NATS:
                    break
                root = compose(factors := self._factors(point, rng))
                if np.sum(_apply(root, point.gradient, True) ** 2) / 2 < defaults.MODE_NATS:
                    break
        return point.c, factors

    def factors(self, c: Array, rng: np.random.Generator) -> list[Factor]:
        """Of R, where R R' inverts the prior's precision plus the positive part of the rest."""
        with np.errstate(all="ignore"):
            return self._factors(self.at(c), rng)

    def _factors(self, point: Point, rng: np.random.Generator) -> list[Factor]:
        size, diagonal = len(self.sd), self.sd
        most = size if size <= 2 * defaults.SECANT_RANK else defaults.SECANT_RANK
        most = min(most, max(2**23 // size, 8))  # to bound the memory

        def measure(root: Root) -> tuple[Array, Array, bool]:
            directions, curvatures, complete = low_rank(self._product(point, root), size, most, rng)
            floors = np.sum((root.apply(directions) / self.sd) ** 2, axis=1)
            stretch = np.maximum(curvatures, floors) ** -0.5 - 1
            kept = np.abs(stretch) > 0.02
            return directions[kept], stretch[kept], complete

        directions, stretch, complete = measure(Root(diagonal, False))
        if not complete:  # the data inform more directions than can be kept
            diagonal = equilibrate(lambda d: self._product(point, Root(d, False)), self.sd, rng)
            directions, stretch, _ = measure(Root(diagonal, False))
        factors = [Factor(diagonal, directions, stretch)]
        if stretch.min(initial=0) + 1 < 1e-3:
            # Errors in curvatures of a million and more swamp the small ones, so look once again.
            factors.append(Factor(np.ones(size), *measure(compose(factors))[:2]))
        return factors

    def _product(self, point: Point, root: Root) -> Product:
        """−R' Hessian R times a unit vector, by a difference of gradients."""
        wanted = step = defaults.SECANT_STEP

        def product(v: Array) -> Array:
            nonlocal step
            direction, image, trial = _apply(root, v), v, step
            for _ in range(12):
                moved = self.at(point.c + trial * direction)
                change = _apply(root, point.gradient - moved.gradient, True) / trial
                if not math.isfinite(moved.value + change @ change):
                    trial /= -4
                    continue
                image, step = change, wanted / math.sqrt(max(abs(float(change @ v)), 1))
                if 0.2 < abs(trial) / step < 5:
                    break
                trial = math.copysign(max(step, abs(trial) / 1000), trial)
            return image

        return product

    def _climb(self, point: Point, root: Root) -> Point:
        """L-BFGS in z, where c = R z. SciPy's cannot step back from where the value is −inf."""
        history: deque[tuple[Array, Array]] = deque(maxlen=30)
        force = _apply(root, point.gradient, True)
        for _ in range(defaults.MODE_STEPS):
            if force @ force < defaults.MODE_NATS / 4:
                break
            step = _quasi_newton(force, history)
            for _ in range(40):
                trial, slope = self.at(point.c + _apply(root, step)), step @ force
                gain = trial.value - point.value
                if gain > 1e-4 * slope:
                    break
                # To the top of the parabola through what is known, within limits.
                step = step * min(0.5, max(0.1, slope / (slope - gain) / 2 if gain < slope else 0))
            else:
                break
            point, before, force = trial, force, _apply(root, trial.gradient, True)
            if step @ (before - force) > 0:
                history.append((step, before - force))
        return point


def _apply(root: Root, v: Array, transposed: bool = False) -> Array:
    return root.apply(v[None], transposed)[0]


def _quasi_newton(force: Array, history: deque[tuple[Array, Array]]) -> Array:
    """Nocedal's two loops. Without a history, a step of at most one standard deviation."""
    if not history:
        return force / max(np.linalg.norm(force), 1)
    step, shares = force.copy(), []
    for s, y in reversed(history):
        shares.append(s @ step / (s @ y))
        step -= shares[-1] * y
    s, y = history[-1]
    step *= s @ y / (y @ y)
    for (s, y), share in zip(history, reversed(shares), strict=True):
        step += (share - y @ step / (s @ y)) * s
    return step
