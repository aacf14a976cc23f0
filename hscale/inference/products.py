"""A curvature of which only products are known: an operator's, or differences of gradients."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD
from hscale.inference.krylov import OnRows


class ProductCurvature:
    """The `Curvature` with this `product`. A small one is measured once, column by column."""

    concentration = 1.0

    def __init__(self, product: OnRows, shape: tuple[int, ...]) -> None:
        self._product, self.shape, self.size = product, shape, int(np.prod(shape))

    def _entries(self, columns: Array, pick: Callable[[Array, Array], Array]) -> Array:
        parts = np.array_split(columns, 1 + len(columns) * self.size // 2**20)
        units = (1.0 * (part[:, None] == np.arange(self.size)) for part in parts)
        return np.concatenate(
            [
                pick(self._product(unit), part)
                for unit, part in zip(units, parts, strict=True)
                if len(part)
            ]
        )

    @cached_property
    def matrix(self) -> Array | None:
        """F, unless that is too large."""
        if self.size > LARGEST_HEAD:
            return None
        matrix = self._entries(np.arange(self.size), lambda rows, _: rows)
        return (matrix + matrix.T) / 2

    def make_positive(self, sd: Array) -> None:
        """Drop the negative curvatures of a small F, in the metric of these standard deviations."""
        if self.matrix is not None:
            units = 1 / np.sqrt(np.abs(self.matrix.diagonal()) + sd**-2.0)
            values, vectors = np.linalg.eigh(self.matrix * units * units[:, None])
            negative = vectors[:, values < 0] / units[:, None]
            self.matrix -= negative * values[values < 0] @ negative.T

    @cached_property
    def diagonal(self) -> Array:
        """The diagonal of F, or 0 where it is negative."""
        if self.matrix is not None:
            return self.matrix.diagonal().clip(0)
        entries = self._entries(np.arange(self.size), lambda rows, part: rows[:, part].diagonal())
        return entries.clip(0)

    def product(self, rows: Array) -> Array:
        """F times each row."""
        return self._product(rows) if self.matrix is None else rows @ self.matrix

    def block(self, head: Array) -> Array:
        """F on the sorted indices `head`."""
        if self.matrix is None:
            return np.ascontiguousarray(self._entries(head, lambda rows, _: rows[:, head]))
        return self.matrix[np.ix_(head, head)]


def differences(function: Callable[[Array], tuple[float, Array]], c: Array, units: Array) -> OnRows:
    """Minus the Hessian of a function at c, by central differences over a length of `units`.

    At an edge of the support a difference is one-sided.
    """
    centre = function(c)[1]

    def product(v: Array) -> Array:
        length = float(np.linalg.norm(v / units))
        sides = [(sign, *function(c + sign * v / (length or 1))) for sign in (1, -1)]
        found = [
            sign * (centre - gradient)
            for sign, value, gradient in sides
            if np.isfinite(value) and np.isfinite(gradient).all()
        ]
        return length * np.mean(found, axis=0) if found else 0 * v

    return lambda rows: np.array([product(v) for v in rows])
