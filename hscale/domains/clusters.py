"""Tables held by Dask. Each block is summarised where it lives, and only summaries travel."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from hscale.domains.tables import Chunk, Summary, Table, summarise_block


def is_dask(data: Any) -> bool:
    """Whether this is a Dask array, data frame or series."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "_meta")


def _blocks(data: Any) -> list[Any]:
    """One delayed value for each block of rows."""
    if hasattr(data, "rechunk"):
        data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    return list(np.ravel(data.to_delayed())) if hasattr(data, "rechunk") else data.to_delayed()


class DaskTable(Table):
    """A Dask collection, with extra columns that are Dask collections of the same rows."""

    def _head(self) -> Any:
        data = self._data
        return (
            np.empty((0, *data.shape[1:]), data.dtype) if hasattr(data, "rechunk") else data._meta
        )

    def _aligned(self, name: str, values: Any) -> list[Any]:
        """The blocks of an extra column, cut as the data are."""
        if hasattr(self._data, "rechunk") and not np.isnan(self._data.shape[0]):
            import dask.array

            values = dask.array.asarray(values)
            if values.shape[:1] != self._data.shape[:1]:
                raise ValueError(
                    f"{name} must have one value for each of the {len(self._data)} rows of "
                    f"{self.argument}, not shape {values.shape}"
                )
            return _blocks(values.rechunk({0: self._data.chunks[0]}))
        if not is_dask(values) or values.npartitions != len(_blocks(self._data)):
            raise ValueError(f"{name} must be a Dask column with the partitions of {self.argument}")
        return _blocks(values)

    def reduce(self, summarise: Callable[[Chunk], Summary]) -> Summary:
        import dask

        extras = {name: self._aligned(name, values) for name, values in self._extras.items()}
        task, add = dask.delayed(summarise_block), dask.delayed(operator.add)
        shared = dask.delayed([self.columns, summarise], traverse=False)
        summaries = [
            task(self.argument, shared[0], shared[1], block, {k: v[i] for k, v in extras.items()})
            for i, block in enumerate(_blocks(self._data))
        ]
        while len(summaries) > 1:  # a fixed tree, so that the result is the same on every run
            pairs = zip(summaries[::2], summaries[1::2], strict=False)
            summaries = [add(a, b) for a, b in pairs] + summaries[len(summaries) & ~1 :]
        return summaries[0].compute()
