"""Repeating an experiment at several sample sizes, here or on an executor."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.runtime import progress_bar, serial_blas

Experiment = Callable[[float, np.random.Generator], Array]
_Task = tuple[int, float, range]

_MOST_TASKS = 256  # for each size, so that scheduling costs little however many the repeats


def check_sizes(sizes: ArrayLike) -> Array:
    """A `sizes` argument: positive sample sizes, in the order given."""
    array = np.atleast_1d(checks.finite("sizes", sizes))
    if array.ndim != 1 or not array.size or array.min() <= 0:
        raise ValueError(f"sizes must be a list of positive sample sizes, not {array}")
    return array.copy()


def _run(experiment: Experiment, entropy: int, task: _Task) -> Array:
    """Some repeats at one size. Each has its own stream, whichever task or worker it falls to."""
    row, n, repeats = task
    with serial_blas:
        seeds = [np.random.SeedSequence(entropy, spawn_key=(row, j)) for j in repeats]
        return np.array([experiment(n, np.random.default_rng(seed)) for seed in seeds])


def _on_executor(
    executor: Executor, experiment: Experiment, entropy: int, tasks: Sequence[_Task]
) -> Generator[tuple[_Task, Array], None, None]:
    futures = {}
    try:
        for task in tasks:
            futures[executor.submit(_run, experiment, entropy, task)] = task
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:  # after an error or Ctrl-C, leave no queue behind on the caller's executor
        for future in futures:
            future.cancel()


def repeat(
    experiment: Experiment,
    sizes: Array,
    repeats: int,
    rng: Seed,
    executor: Executor | None,
    progress: bool | None,
) -> Array:
    """The results of `experiment(n, rng)`, of shape (sizes, repeats, …)."""
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures executor, not {type(executor).__name__}"
        )
    if hasattr(executor, "get_executor"):  # a Dask client, whose own futures are of another kind
        executor = executor.get_executor()  # type: ignore[union-attr]
    checks.check_memory(200 * len(sizes) * repeats, f"repeats={repeats}", "ask for fewer")
    entropy = int(checks.generator(rng).integers(2**63))
    step = 1 if executor is None else -(-repeats // _MOST_TASKS)
    tasks = [
        (row, float(n), range(first, min(first + step, repeats)))
        for first in range(0, repeats, step)
        for row, n in enumerate(sizes)
    ]
    if executor is None:
        finished = ((task, _run(experiment, entropy, task)) for task in tasks)
    else:
        finished = _on_executor(executor, experiment, entropy, tasks)
    results = None
    with closing(finished), progress_bar(progress, "simulating", len(sizes) * repeats) as bar:
        for (row, _, some), values in finished:
            if results is None:
                results = np.empty((len(sizes), repeats, *values.shape[1:]))
            results[row, some.start : some.stop] = values
            bar.update(len(some))
    assert results is not None
    return results


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Columns of text, aligned on the right."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)
