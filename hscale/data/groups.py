"""Rows that are held in memory, and their division into groups by label."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.containers import Values, read_values
from hscale.data.dask_blocks import is_dask
from hscale.data.dask_table import collect
from hscale.data.tables import Chunk, PointTable, Table

MOST_GROUPS = 2000


def in_memory(argument: str, **columns: Any) -> dict[str, Any]:
    """The same arguments, with any that are on Dask brought here, row for row."""
    held = {k: dict(v) if isinstance(v, Mapping) else {None: v} for k, v in columns.items()}
    if not any(is_dask(values) for group in held.values() for values in group.values()):
        return columns
    found = zip(held, collect(argument, *held.values()), strict=True)
    return {name: group.get(None, group) for name, group in found}


def gathered(*tables: Table) -> Chunk:
    """All the rows of some tables, as one chunk."""
    chunks = [chunk for table in tables for chunk in table.reduce(lambda chunk: [chunk])]
    extras = {k: np.concatenate([chunk.extras[k] for chunk in chunks]) for k in chunks[0].extras}
    return Chunk(np.concatenate([chunk.points for chunk in chunks]), extras)


def like(table: Table, rows: Chunk) -> PointTable:
    """A table of these rows, with another's columns."""
    return PointTable(table.argument, table.columns, rows.points, **rows.extras)


def plain_label(label: Any) -> Any:
    """A label as Python's own type. NumPy's and pandas' dates compare equal only in that form."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = label.astype(f"{label.dtype.kind}8[us]")
    elif type(label) is datetime.date:
        label = datetime.datetime.combine(label, datetime.time())
    if isinstance(label, datetime.datetime) and label.tzinfo:
        label = label.astimezone(datetime.UTC).replace(tzinfo=None)
    return label.item() if isinstance(label, np.generic) else label


def _read_labels(by: Any) -> tuple[Array, list[Any]]:
    """Each row's position among the sorted labels, or NaN if it has none, and those labels."""
    if isinstance(by, str) or not np.ndim(by):
        raise TypeError(f"by must have a label for each row, such as a column of a table: {by!r}")
    held: Values = read_values("by", by)
    known, array = ~held.missing, np.asarray(held.array)
    try:
        labels, positions = np.unique(array[known], return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in array[known]})
        raise TypeError(
            f"by must hold labels of one kind that can be sorted, not {kinds}"
        ) from None
    if not 2 <= len(labels) <= MOST_GROUPS:
        raise ValueError(f"by must have 2 to {MOST_GROUPS} different labels, not {len(labels)}")
    codes = np.full(array.shape, np.nan)
    codes[known] = positions
    return codes, [plain_label(label) for label in labels]


def with_labels(
    argument: str, columns: dict[str, Any], by: Any
) -> tuple[dict[str, Any], list[Any] | None]:
    """A fit's columns and, if there is a `by`, one more of its positions among the labels."""
    if by is None:
        return columns, None
    columns = in_memory(argument, **columns, by=by)
    columns["by"], labels = _read_labels(columns["by"])
    return columns, labels


def split_by(table: Table, labels: list[Any]) -> tuple[list[PointTable], int]:
    """A table for each label, from the column "by", and how many rows were left out."""
    rows = gathered(table)
    codes = (extras := dict(rows.extras)).pop("by")
    order = np.argsort(codes, kind="stable")
    ends, tables = np.searchsorted(codes[order], np.arange(len(labels) + 1)), []
    for label, own in zip(labels, np.split(order, ends[1:]), strict=False):
        if not len(own):
            raise ValueError(
                f"by has a group, {label!r}, whose rows are all missing or count for 0"
            )
        tables.append(like(table, Chunk(rows.points[own], {k: v[own] for k, v in extras.items()})))
    return tables, table.missing + len(order) - int(ends[-1])


@contextmanager
def in_group(label: Any) -> Iterator[None]:
    """Say which group an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in group {label!r}, {error}") from None
