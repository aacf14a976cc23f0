"""Tables held by Dask. Each block is summarised where it lives, and only summaries travel."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.data.containers import as_array, split
from hscale.data.dask_blocks import is_array, is_dask, row_blocks, sum_blocks
from hscale.data.extents import Extent, check_time_unit
from hscale.data.tables import Chunk, Summary, Table, Tally, summarise_block


class DaskTable(Table):
    """A Dask collection. Its extra columns may be in memory, or on Dask in any partitions."""

    def __init__(
        self, argument: str, data: Any, time_unit: str, default: str = "x", **extras: Any
    ) -> None:
        check_time_unit(time_unit)
        self.argument, self._data = argument, data
        self._extras = {name: values for name, values in extras.items() if values is not None}
        self._blocks = row_blocks(argument, data, paired=bool(self._extras))
        if is_array(data) and (data.ndim > 2 or data.shape[1:] > (3,)):
            raise ValueError(
                f"{argument} must have shape (n,) or (n, d) with d at most 3, not {data.shape}"
            )
        empty = np.empty((0, *data.shape[1:]), data.dtype) if is_array(data) else data._meta
        pairs = zip(split(argument, empty, default), self._extents(empty), strict=True)
        self.columns = tuple(extent.column(label, time_unit) for label, extent in pairs)

    def _extents(self, empty: Any) -> list[Extent]:
        """From the types alone, or else from the first block, or else from a pass over the rest."""
        measure = partial(_extents, self.argument)
        found = measure(empty)
        for blocks in (self._blocks[:1], self._blocks[1:]):
            if blocks and not all(extent.settled for extent in found):
                seen = sum_blocks(measure, ([block] for block in blocks))
                found = found + seen
        return list(found)

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        return _lengths(self._data, self._blocks)

    @cached_property
    def _extra_blocks(self) -> dict[str, list[Any]]:
        return {name: self._aligned(name, values) for name, values in self._extras.items()}

    def _aligned(self, name: str, values: Any) -> list[Any]:
        """The blocks of an extra column, cut as the data are."""
        import dask.array

        if not is_dask(values):
            array = np.atleast_1d(as_array(name, values))
            values = dask.array.from_array(array, chunks=-1, name=False)
        blocks = row_blocks(name, values, paired=True)
        lengths, width = _lengths(values, blocks), values.shape[1:] if values.ndim > 1 else ()
        if sum(lengths) != sum(self._lengths) or width not in [(), (1,)]:
            raise ValueError(
                f"{name} must have one value for each of the {sum(self._lengths)} rows of "
                f"{self.argument}, not shape {(sum(lengths), *width)}"
            )
        return blocks if lengths == self._lengths else _recut(name, blocks, lengths, self._lengths)

    def _tally(self, summarise: Callable[[Chunk], Summary]) -> Tally[Summary]:
        def arguments(i: int) -> tuple[Any, ...]:
            extras = {name: blocks[i] for name, blocks in self._extra_blocks.items()}
            return f"partition {i} of {self.argument}", self._blocks[i], extras

        work = partial(_summarise, self.columns, summarise)
        return sum_blocks(work, map(arguments, range(len(self._blocks))))


def collect(argument: str, *groups: dict[Any, Any]) -> list[dict[Any, Any]]:
    """Dicts of columns, with those on Dask brought into memory, row for row."""
    import dask

    def whole(values: Any) -> Any:
        if not is_dask(values):
            return dask.delayed(values, traverse=False)
        return dask.delayed(_joined)(row_blocks(argument, values, paired=True))

    return list(dask.compute(*[{k: whole(v) for k, v in group.items()} for group in groups]))


def _joined(blocks: list[Any]) -> Any:
    if isinstance(blocks[0], np.ndarray):
        return np.concatenate(blocks)
    import pandas

    return pandas.concat(blocks)


def _summarise(
    columns: Any, summarise: Callable[[Chunk], Summary], where: str, block: Any, extras: Any
) -> Tally[Summary]:
    return summarise_block(where, columns, summarise, block, extras)


def _extents(argument: str, block: Any) -> Array:
    """Each column's, in an array so that those of two blocks add."""
    return np.array([Extent.of(argument, v) for v in split(argument, block, "x").values()])


def _lengths(data: Any, blocks: list[Any]) -> tuple[int, ...]:
    """The rows in each block. If Dask does not know them, counting them takes a pass."""
    import dask

    if is_array(data) and not np.isnan(data.shape[0]):
        return data.chunks[0]
    return dask.compute(*map(dask.delayed(len), blocks))


def _recut(name: str, blocks: list[Any], old: tuple[int, ...], new: tuple[int, ...]) -> list[Any]:
    """The same rows in blocks of the `new` lengths, any of which may be 0."""
    import dask

    starts, recut = np.cumsum([0, *old]), []
    for stop, length in zip(np.cumsum(new), new, strict=True):
        overlaps = np.diff(np.clip(starts, stop - length, stop))
        pieces = [
            dask.delayed(_rows)(name, blocks[i], max(stop - length - starts[i], 0), overlaps[i])
            for i in np.flatnonzero(overlaps)
        ]
        recut.append(dask.delayed(np.concatenate)([np.empty(0), *pieces]))
    return recut


def _rows(name: str, block: Any, first: int, count: int) -> Array:
    return checks.floats(name, as_array(name, block)[first : first + count]).ravel()
