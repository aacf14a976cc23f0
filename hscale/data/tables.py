"""Observations, which a fit sees only by summarising one chunk at a time and adding the results."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.columns import Column
from hscale.data.containers import Values, as_array, split
from hscale.data.extents import describe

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


@dataclass(frozen=True)
class Tally(Generic[Summary]):
    """A summary of some rows, with how many had coordinates and how many were left out."""

    summary: Summary
    located: int
    missing: int

    def __add__(self, other: "Tally[Summary]") -> "Tally[Summary]":
        total = operator.add(self.summary, other.summary)
        return Tally(total, self.located + other.located, self.missing + other.missing)


class Table:
    """The coordinates in `data`, and columns such as counts and weights that go with them.

    Rows that lack a coordinate are left out. After a pass, `missing` is their number, together with
    that of the gaps in a signal's y.
    """

    missing = 0

    def __init__(
        self, argument: str, data: Any, time_unit: str, default: str = "x", **extras: Any
    ) -> None:
        self.argument = argument
        self._data = split(argument, data, default)
        self._extras = {
            k: as_array(k, values) for k, values in extras.items() if values is not None
        }
        self.columns = describe(argument, self._data, time_unit)

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        """One pass: the sum of the chunks' summaries."""
        tally = self._tally(summarise)
        if tally.missing and not tally.located:
            raise ValueError(f"{self.argument} has a missing value (NaN) in every row")
        self.missing = tally.missing
        return tally.summary

    def _tally(self, summarise: Callable[[Chunk], Summary]) -> Tally[Summary]:
        return summarise_block(self.argument, self.columns, summarise, self._data, self._extras)


class PointTable(Table):
    """Points of shape (m, d) that are already the floats of their columns."""

    def __init__(
        self, argument: str, columns: tuple[Column, ...], points: Array, **extras: Array
    ) -> None:
        self.argument, self.columns, self._extras = argument, columns, extras
        self._data = {i: Values(part) for i, part in enumerate(points.T)}

    def _tally(self, summarise: Callable[[Chunk], Summary]) -> Tally[Summary]:
        plain = tuple(Column(column.name) for column in self.columns)
        return summarise_block(self.argument, plain, summarise, self._data, self._extras)


class MappedTable(Table):
    """Another table, each of whose chunks goes through a function first."""

    def __init__(self, table: Table, change: Callable[[Chunk], Chunk]) -> None:
        self.argument, self.columns = table.argument, table.columns
        self._table, self._change = table, change

    def _tally(self, summarise: Callable[[Chunk], Summary]) -> Tally[Summary]:
        return self._table._tally(partial(_after, self._change, summarise))


def _after(
    change: Callable[[Chunk], Chunk], summarise: Callable[[Chunk], Any], chunk: Chunk
) -> Any:
    return summarise(change(chunk))


def reweighted(table: Table, factor: Callable[[Array], Array]) -> Table:
    """The table with each row's mass multiplied by a function of its point."""
    return MappedTable(table, partial(_reweighted, factor))


def _reweighted(factor: Callable[[Array], Array], chunk: Chunk) -> Chunk:
    masses = factor(chunk.points) * (1 if chunk.masses is None else chunk.masses)
    return Chunk(chunk.points[masses > 0], {"weights": masses[masses > 0]})


def summarise_block(
    argument: str,
    columns: tuple[Column, ...],
    summarise: Callable[[Chunk], Summary],
    data: Any,
    extras: dict[str, Any],
) -> Tally[Summary]:
    """The summary of data that can be sliced in this process."""
    chunks = _chunks(argument, columns, data, extras)
    return reduce(operator.add, (Tally(summarise(chunk), *counts) for chunk, *counts in chunks))


def _chunks(
    argument: str, columns: tuple[Column, ...], data: Any, extras: dict[str, Any]
) -> Iterator[tuple[Chunk, int, int]]:
    """Each chunk, with its numbers of located and of missing rows."""
    held = list(split(argument, data, "x").values())
    n = len(held[0].array)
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
        parts = [c.numbers(argument, values[rows]) for c, values in zip(columns, held, strict=True)]
        points = np.stack(parts, axis=1) if len(parts) > 1 else parts[0][:, None]
        others = {k: checks.floats(k + where, v[rows].ravel()) for k, v in extras.items()}
        located = np.ones(len(points), bool)
        if not np.isfinite(points).all():
            located = ~np.isnan(points).any(axis=1)
            checks.finite(argument + where, np.where(located[:, None], points, 0).squeeze())
        # A gap in y stays in its chunk, since its coordinates still widen the range.
        complete = located & ~np.isnan(others["y"]) if "y" in others else located
        missing = len(points) - int(np.count_nonzero(complete))
        for name in sorted({"counts", "weights"} & set(others)):
            if missing:  # a row that is left out needs none
                others[name] = np.where(~complete & np.isnan(others[name]), 1, others[name])
            check_masses(name, where, others[name])
        chunk = Chunk(points, others)
        kept = located if (masses := chunk.masses) is None else located & (masses > 0)
        if not kept.all():
            chunk = Chunk(points[kept], {name: values[kept] for name, values in others.items()})
        yield chunk, int(np.count_nonzero(located)), missing


def check_masses(name: str, where: str, values: Array) -> None:
    """Refuse counts or weights that no rows could have."""
    checks.finite(name + where, values)
    if (values < 0).any():
        raise ValueError(f"{name} must not be negative, but has {values.min()}")
    if name == "counts" and (values > 1e100).any():
        raise ValueError(f"counts must be at most 1e100, not {values.max():g}")
    if name == "counts" and (np.abs(values - np.round(values)) > 1e-6).any():
        raise ValueError(
            "counts must be whole numbers of observations; for relative weights use weights="
        )
