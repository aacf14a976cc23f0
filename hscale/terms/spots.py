"""Hot spots: sharp peaks that add to an intensity, where a stationary series would blur them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hscale.checks import Array, Order
from hscale.terms.composed import composed

_STEP = 0.05  # of the differences that stand for derivatives. Saved fits rely on it.


def _shape(log_height: float, squares: Any) -> Any:
    return np.logaddexp(0, log_height - 0.5 * squares)


def _squared_distance(x: Array, centre: Array, widths: Array, order: Order) -> Array:
    """A derivative of |(x − centre) / widths|², as a column."""
    if not any(order):
        return (((x - centre) / widths) ** 2).sum(axis=1, keepdims=True)
    axis = int(np.argmax(order))
    if sum(order) > min(order[axis], 2):
        return np.zeros((len(x), 1))
    return 2 * (x[:, axis, None] - centre[axis]) ** (2 - order[axis]) / widths[axis] ** 2


@dataclass(frozen=True, eq=False)
class Spots:
    """For each spot, log(1 + height · exp(−|(x − centre) / widths|² / 2)) and its derivatives.

    Those are in the log height, the log width and each coordinate of the centre, so that all stay
    uncertain in a model that is linear in its coefficients.
    """

    centres: Array  # (spots, d)
    widths: Array  # (spots, d)
    log_heights: Array

    @property
    def count(self) -> int:
        """How many functions there are."""
        return len(self.centres) * (3 + self.centres.shape[1])

    def _functions(self, shape: Any) -> list[Array]:
        """From shape(centre, widths, log height)."""
        functions = []
        for centre, widths, log in zip(self.centres, self.widths, self.log_heights, strict=True):
            others = [(centre, widths, log + _STEP), (centre, widths * np.exp(_STEP), log)]
            others += [(centre + move, widths, log) for move in np.diag(_STEP * widths)]
            own = shape(centre, widths, log)
            functions += [own, *((shape(*other) - own) / _STEP for other in others)]
        return functions

    def columns(self, coordinates: Sequence[Array]) -> list[Array]:
        """Each function, at coordinates that broadcast together."""

        def shape(centre: Array, widths: Array, log: float) -> Array:
            triples = zip(coordinates, centre, widths, strict=True)
            return _shape(log, sum(((x - middle) / width) ** 2 for x, middle, width in triples))

        return self._functions(shape)

    def design(self, x: Array, order: Order) -> Array:
        """A derivative of each function, at points of shape (m, d)."""

        def shape(centre: Array, widths: Array, log: float) -> Array:
            distance = partial(_squared_distance, x, centre, widths)
            return composed(partial(_shape, log), distance, order)

        return np.hstack(self._functions(shape))
