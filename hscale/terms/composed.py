"""Derivatives of functions of a function: curves of a covariate, and shapes of a distance."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hscale.checks import Array, Order
from hscale.geometry import jets


def _partitions(items: list[int]) -> Iterator[list[list[int]]]:
    if not items:
        yield []
        return
    for blocks in _partitions(items[1:]):
        yield [items[:1], *blocks]
        for i, block in enumerate(blocks):
            yield [*blocks[:i], items[:1] + block, *blocks[i + 1 :]]


def composed(outer: Callable[[Any], Any], inner: Callable[[Order], Array], order: Order) -> Array:
    """A derivative of outer(inner(x)), by Faà di Bruno's formula.

    `outer` accepts jets, and `inner` gives any derivative of itself.
    """
    d = len(order)
    slopes = jets.derivatives(outer(jets.Jet.variable(inner((0,) * d), sum(order))))
    total = np.zeros_like(slopes[0])
    for blocks in _partitions(np.repeat(np.arange(d), order).tolist()):
        term = slopes[len(blocks)]
        for block in blocks:
            term = term * inner(tuple(np.bincount(block, minlength=d).tolist()))
        total += term
    return total
