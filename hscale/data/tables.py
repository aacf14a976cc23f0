"""Observations, which a fit sees only by summarising one chunk at a time and adding the results."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import Column, as_array, describe, split

Summary = TypeVar("Summary")
CHUNK = 2**19


@dataclass(frozen=True)
class Chunk:
    """Points of shape (m, d), and other checked columns of length m by their argument's name."""

    points: Array
    extras: dict[str, Array]

    @property
    def masses(self) -> Array | None:
        """Counts times weights, or None if there are neither."""
        given = [self.extras[name] for name in ("counts", "weights") if name in self.extras]
        return reduce(operator.mul, given) if given else None


class Table:
    """The coordinates in `data`, and columns such as counts and weights that go with them."""

    def __init__(
        self, argument: str, data: Any, time_unit: str, default: str = "x", **extras: Any
    ) -> None:
        self.argument = argument
        self._data = data
        self._extras = {name: values for name, values in extras.items() if values is not None}
        self.columns = describe(split(argument, self._head(), default), time_unit)

    def _head(self) -> Any:
        """Enough of the data to name the columns."""
        return self._data

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        """One pass: the sum of the chunks' summaries."""
        return summarise_block(self.argument, self.columns, summarise, self._data, self._extras)


def summarise_block(
    argument: str,
    columns: tuple[Column, ...],
    summarise: Callable[[Chunk], Summary],
    data: Any,
    extras: dict[str, Any],
) -> Summary:
    """The summary of data that can be sliced in this process."""
    return reduce(operator.add, map(summarise, _chunks(argument, columns, data, extras)))


def _chunks(
    argument: str, columns: tuple[Column, ...], data: Any, extras: dict[str, Any]
) -> Iterator[Chunk]:
    arrays = list(split(argument, data, "x").values())
    n = len(arrays[0])
    extras = {name: as_array(name, values) for name, values in extras.items()}
    for name, values in extras.items():
        if values.shape not in [(n,), (n, 1)]:
            raise ValueError(
                f"{name} must have one value for each of the {n} rows of {argument}, "
                f"not shape {values.shape}"
            )
    for first in range(0, max(n, 1), CHUNK):
        rows = slice(first, min(first + CHUNK, n))
        where = "" if n <= CHUNK else f"[{first}:{rows.stop}]"
        parts = [c.numbers(argument, a[rows]) for c, a in zip(columns, arrays, strict=True)]
        points = np.stack(parts, axis=1) if len(parts) > 1 else parts[0][:, None]
        checks.finite(argument + where, points if len(parts) > 1 else parts[0])
        values = {name: _extra(name, where, v[rows].ravel()) for name, v in extras.items()}
        chunk = Chunk(points, values)
        if (masses := chunk.masses) is not None and not masses.all():
            chunk = Chunk(points[masses > 0], {k: v[masses > 0] for k, v in values.items()})
        yield chunk


def _extra(name: str, where: str, values: Array) -> Array:
    if name not in ("counts", "weights"):
        return checks.floats(name + where, values)
    values = checks.finite(name + where, values)
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative, but has {values.min()}")
    if name == "counts" and (values > 1e100).any():
        raise ValueError(f"counts must be at most 1e100, not {values.max():g}")
    if name == "counts" and (np.abs(values - np.round(values)) > 1e-6).any():
        raise ValueError(
            "counts must be whole numbers of observations; for relative weights use weights="
        )
    return values
