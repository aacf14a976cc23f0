"""Dask collections as blocks of rows, and sums over those blocks. Dask is imported only on use."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


def is_dask(data: Any) -> bool:
    """Whether this is a Dask array, data frame or series."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "_meta")


def is_array(data: Any) -> bool:
    """Whether a Dask collection is an array. A frame would answer for a column of any name."""
    return hasattr(type(data), "rechunk")


def row_blocks(argument: str, data: Any, paired: bool = False) -> list[Any]:
    """One delayed value for each block of whole rows.

    If they are to be `paired` with another collection's, the rows come in a repeatable order, and
    tasks are not fused, so that the two can share them.
    """
    if not is_array(data):
        if not data.ndim:
            raise ValueError(f"{argument} must have rows, but is a Dask scalar")
        # Optimising is what makes Dask read only the columns that are used.
        blocks = data.optimize(fuse=not paired).to_delayed(optimize_graph=False)
        return _in_order(blocks) if paired else blocks
    if not data.ndim or np.isnan(data.shape[1:]).any():
        raise ValueError(
            f"{argument} must have shape (n,) or (n, d) with a known d, not {data.shape}"
        )
    whole = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    blocks = list(whole.to_delayed(optimize_graph=not paired).ravel())
    return _in_order(blocks) if paired else blocks


def _in_order(blocks: list[Any]) -> list[Any]:
    """The same blocks, with the parts of any shuffle on disk written one after another.

    Each column repeats the shuffle, whose rows otherwise come in the order in which threads finish.
    Dask's other kinds of shuffle keep a fixed order.
    """
    from dask.delayed import Delayed

    graph = dict(blocks[0].dask)
    writes = [k for k in graph if isinstance(k, tuple) and k[0].startswith("shuffle-partition-")]
    for name, index in writes:
        if index:
            graph[name, index] = (_after, (name, index - 1), graph[name, index])
    return [Delayed(block.key, graph) for block in blocks] if writes else blocks


def _after(_: Any, result: T) -> T:
    return result


def sum_blocks(function: Callable[..., T], arguments: Iterable[Sequence[Any]]) -> T:
    """The sum of function(*each) over delayed arguments, on Dask's current scheduler."""
    import dask

    # As a node of the graph, what the function holds goes to each worker once, not with each task.
    shared = dask.delayed(function, traverse=False)
    terms = [dask.delayed(operator.call)(shared, *each) for each in arguments]
    add = dask.delayed(operator.add)
    while len(terms) > 1:  # a fixed tree, so that rounding is the same on every run
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [add(a, b) for a, b in pairs] + terms[len(terms) & ~1 :]
    return terms[0].compute()
