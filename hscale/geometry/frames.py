"""The affine map between users' coordinates x and standardised ones y."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.columns import Column

FARTHEST = 1e50  # in y, so that its fourth power does not overflow


@dataclass(frozen=True, eq=False)
class Frame:
    """y = matrix (x − centre), on the box from `low` to `high`. A periodic y lies in [0, 1)."""

    columns: tuple[Column, ...]
    centre: Array
    matrix: Array
    low: Array
    high: Array
    periodic: Array

    @classmethod
    def of_box(
        cls, columns: tuple[Column, ...], low: Array, high: Array, periodic: Array
    ) -> "Frame":
        """The frame in which the box is the unit cube."""
        return cls(columns, low, np.diag(1 / (high - low)), low, high, periodic)

    @property
    def d(self) -> int:
        """The dimension."""
        return len(self.columns)

    @property
    def log_jacobian(self) -> float:
        """log |dy / dx|. The matrix is triangular in some order of the axes."""
        return float(np.log(self.matrix.diagonal()).sum())

    def standardise(self, x: Array) -> Array:
        """y for points of shape (m, d)."""
        with np.errstate(over="ignore"):
            y = np.clip((x - self.centre) * self.matrix.diagonal(), -FARTHEST, FARTHEST)
        if np.count_nonzero(self.matrix) > self.d:
            y = y @ (self.matrix / self.matrix.diagonal()).T
        if self.periodic.any():
            y[:, self.periodic] %= 1
        return y

    def restore(self, y: Array) -> Array:
        """x for points of shape (m, d)."""
        scaled = np.linalg.solve(self.matrix / self.matrix.diagonal(), y.T).T
        return np.clip(self.centre + scaled / self.matrix.diagonal(), self.low, self.high)

    def wrap(self, x: Array) -> Array:
        """Points with their periodic coordinates moved by a period, if that brings them within."""
        if not self.periodic.any():
            return x
        period = np.where(self.periodic, self.high - self.low, 0)
        return (
            x
            + period * (x < self.low)
            - period * (x >= self.high) * (1 + (x >= self.high + period))
        )

    def restore_axes(self, y: Sequence[Array]) -> list[Array]:
        """x along each axis of a grid, if the frame is not sheared."""
        return [self.centre[i] + values / self.matrix[i, i] for i, values in enumerate(y)]

    def limits(self, axis: int) -> tuple[float, float]:
        """The bounds on one y. Only axes without bounds are sheared."""
        low, high = (np.array([self.low, self.high]) - self.centre)[:, axis]
        return low * self.matrix[axis, axis], high * self.matrix[axis, axis]

    def wrap_box(self, low: Array, high: Array, closed: bool = False) -> list[Array]:
        """A box as pieces (low, high), cut where it crosses the seam of a periodic axis.

        Pieces of no width are kept if it is `closed`, since a value may lie there.
        """
        sides = []
        for a, b, first, last, wraps in zip(
            low, high, self.low, self.high, self.periodic, strict=True
        ):
            if wraps and np.isfinite([a, b]).all() and (closed or not first <= a < b <= last):
                start = first + (a - first) % (last - first)
                stop = start + min(b - a, last - first)
                pieces = [(start, min(stop, last)), (first, first + stop - last)]
                pieces = [(first, last)] if b - a >= last - first else pieces
                sides.append([(p, q) for p, q in pieces if p < q or (closed and p == q)])
            else:
                sides.append([(a, b)])
        return [np.transpose(box) for box in itertools.product(*sides)]

    def contains(self, x: Array) -> Array:
        """Whether each point is finite and in the box, up to rounding."""
        width = self.high - self.low
        slack = np.where(np.isfinite(width), 1e-12 * width, 0)
        slack += [column.rounding for column in self.columns]
        inside = self.periodic | ((self.low - slack <= x) & (x <= self.high + slack))
        return np.all(inside & np.isfinite(x), axis=1)


def read_periodic(periodic: Any, d: int) -> Array:
    """The `periodic` argument, as a bool for each axis."""
    flags = np.asarray(periodic)
    if flags.shape not in [(), (d,)] or flags.dtype.kind not in "bi" or flags.max() > 1:
        raise ValueError(f"periodic must be a bool, or one for each of {d} axes, not {periodic!r}")
    return np.broadcast_to(flags.astype(bool), d).copy()


def read_box(
    argument: str, box: Any, columns: Sequence[Column], finite: bool, flat: bool = False
) -> Array:
    """The lows and the highs of a (low, high) pair for each axis. None is no limit.

    Only a box that may be `flat` can have a low that equals its high.
    """
    d = len(columns)
    wanted = "a (low, high) pair" + (f" for each of the {d} axes" if d > 1 else "")
    if box is None and not finite:
        box = [None] * d
    if not _has_length(box, d) and d == 1:
        box = [box]
    if not _has_length(box, d) or not all(p is None or _has_length(p, 2) for p in box):
        raise ValueError(f"{argument} must be {wanted}, not {box!r}")
    limits = np.tile([[-np.inf], [np.inf]], d)
    for axis, (column, pair) in enumerate(zip(columns, box, strict=True)):
        for side, limit in enumerate(() if pair is None else pair):
            if limit is not None:
                number = column.numbers(argument, [limit])
                if number.size != 1:
                    raise ValueError(f"{argument} must be {wanted}, not {box!r}")
                limits[side, axis] = number.item()
        low, high = limits[:, axis]
        text = f"({column.text(low)}, {column.text(high)}) for {column.name!r}"
        if np.isnan([low, high]).any() or (finite and not np.isfinite([low, high]).all()):
            raise ValueError(f"{argument} must have finite limits, not {text}")
        if low > high or (low == high and not flat):
            fault = "zero width" if low == high else "its low end above its high end"
            raise ValueError(f"{argument} has {fault}: {text}")
    return limits


def read_bounds(
    bounds: Any, periodic: Any, columns: Sequence[Column]
) -> tuple[Array, Array, Array]:
    """The lows, the highs and the periodic flags of a density or a signal."""
    low, high = read_box("bounds", bounds, columns, False)
    wraps = read_periodic(periodic, len(columns))
    if not np.isfinite([low[wraps], high[wraps]]).all():
        raise ValueError(
            "bounds must give both ends of a periodic axis, such as (0, 24) or (0, 2 * np.pi)"
        )
    return low, high, wraps


def data_limits(low: Array, high: Array, periodic: Array) -> tuple[Array, Array]:
    """Where data may lie. A periodic axis wraps, but values far off it are likelier a mistake."""
    period = np.where(periodic, high - low, 0)
    return low - period, high + period


def _has_length(value: Any, length: int) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, str | dict) and len(value) == length
