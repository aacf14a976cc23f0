"""Repeating an experiment at several sample sizes, here or on an executor."""

import math
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import closing
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import Prior
from hscale.runtime import progress_bar, serial_blas
from hscale.theory.checkpoints import Checkpoint, Place, Record, digest
from hscale.theory.models import DensityModel, Model, WhiteNoiseModel
from hscale.theory.models.points import PointModel
from hscale.theory.modes import check_pair, free_weights
from hscale.theory.truths import Truth, true_coefficients

Priors = Prior | Callable[[float], Prior]
_Task = tuple[int, range]
_Outcome = Record | str  # or what went wrong

_MOST_TASKS = 256  # for each size, so that scheduling costs little however many the repeats
_PATIENCE = 20  # failures, with no success, after which the fault is taken to be in the study
_MOST_POINTS = 1e14  # beyond this, rounding in the log-likelihood disturbs the sampler


@dataclass(frozen=True, eq=False)
class Case:
    """A model, a prior and a truth, with its coefficients c0, at one sample size."""

    model: Model
    prior: Prior
    truth: Truth | Array
    c0: Array
    n: float
    precision: float  # n times the model's `information`
    varies: bool  # whether the prior depends on n

    def describe(self) -> dict[str, str]:
        """Enough to tell one study's checkpoint from another's."""
        model, truth = self.model, self.truth if isinstance(self.truth, Truth) else "coefficients"
        gains = model.mean_map(1 + 0 * self.c0) if isinstance(model, WhiteNoiseModel) else 0
        return {
            "n": repr(self.n),
            "kind of prior": "a function of n" if self.varies else "fixed",
            "model": f"{model} #{digest(gains)}",
            "prior": f"{self.prior} #{digest(free_weights(model, self.prior))}",
            "truth": f"{truth} #{digest(self.c0)}",
        }


def list_cases(
    model: Model, prior: Priors, truth: Truth | ArrayLike, sizes: ArrayLike
) -> list[Case]:
    """One for each of the `sizes`, in the order given, from a study's first four arguments."""
    c0, array = true_coefficients(model, truth), np.atleast_1d(checks.finite("sizes", sizes))
    if array.ndim != 1 or not array.size or array.min() <= 0:
        raise ValueError(f"sizes must be a list of positive sample sizes, not {array}")
    if isinstance(model, DensityModel):
        array = np.maximum(array.round(), 1)
    information, cases = model.information(c0), []
    if isinstance(model, PointModel) and array.max() * information > _MOST_POINTS:
        raise ValueError(
            f"n={array.max():g} gives {array.max() * information:.3g} points, and beyond "
            f"{_MOST_POINTS:g} rounding in the log-likelihood disturbs the sampler"
        )
    for n in array.tolist():
        check_pair(model, chosen := prior(n) if callable(prior) else prior)
        given = truth if isinstance(truth, Truth) else c0
        cases.append(
            Case(model, chosen, given, c0, n, max(n * information, 1e-300), callable(prior))
        )
    return cases


class Experiment(Protocol):
    """What is measured on one data set."""

    @property
    def case(self) -> Case: ...
    def describe(self) -> dict[str, str]: ...
    def __call__(self, rng: np.random.Generator) -> Record: ...


class Failure(NamedTuple):
    """A repeat that raised an exception, and so is left out of its study."""

    n: float
    repeat: int
    error: str


class Runs(NamedTuple):
    """The repeats of a study. `records[n][repeat]` has what was measured, by name."""

    records: dict[float, dict[int, Record]]
    failures: list[Failure]
    streams: set[tuple[int, int, float]]  # of random numbers: entropy, position and size

    @property
    def sizes(self) -> Array:
        """Those with a repeat that succeeded."""
        return np.array(list(self.records))

    def values(self, name: str) -> list[Array]:
        """One quantity in every repeat, by size."""
        return [np.array([r[name] for r in rows.values()]) for rows in self.records.values()]

    def mean(self, name: str) -> Array:
        """Its mean at each size."""
        return np.array([values.mean() for values in self.values(name)])

    def error(self, name: str) -> Array:
        """The standard error of that, which is infinite from a single repeat."""
        return np.array(
            [v.std(ddof=1) / math.sqrt(len(v)) if len(v) > 1 else np.inf for v in self.values(name)]
        )

    def merged(self, other: "Runs") -> "Runs":
        """With another's repeats, which are numbered on from these."""
        if shared := self.streams & other.streams:
            raise ValueError(
                f"the studies have the same data sets at n = {min(shared)[2]:g}; run each with "
                "its own rng"
            )
        records = {n: dict(rows) for n, rows in self.records.items()}
        taken = [(n, j) for n, rows in records.items() for j in rows] + [
            f[:2] for f in self.failures
        ]
        first = {n: j + 1 for n, j in sorted(taken)}
        for n, rows in other.records.items():
            records.setdefault(n, {}).update({first.get(n, 0) + j: r for j, r in rows.items()})
        failures = [f._replace(repeat=first.get(f.n, 0) + f.repeat) for f in other.failures]
        return Runs(records, self.failures + failures, self.streams | other.streams)

    def faults(self) -> list[str]:
        """What went wrong in the repeats themselves."""
        found = []
        if self.failures:
            n, j, error = self.failures[0]
            found.append(
                f"{len(self.failures)} repeat(s) failed and are left out; see study.failures. The "
                f"first is number {j} at n = {n:g}, with {error}"
            )
        rates, rhats = (
            self.mean("acceptance"),
            np.array([np.median(v) for v in self.values("rhat")]),
        )
        if rates.min() < 0.4:
            found.append(
                f"at n = {self.sizes[rates.argmin()]:g} the sampler accepted only "
                f"{rates.min():.0%} of its proposals, so those results are unreliable"
            )
        elif rhats.max() > 1.2:
            found.append(
                f"at n = {self.sizes[rhats.argmax()]:g} the chains' R-hat is typically "
                f"{rhats.max():.2f}, so those results are unreliable; ask for more draws"
            )
        return found


def health(posterior: Any) -> Record:
    """What `Runs.faults` needs to know of a posterior."""
    stats = getattr(posterior, "sample_stats", {})
    if not stats:
        return {"acceptance": 1.0, "rhat": 1.0}
    judged = stats["lp"].size >= 100
    return {
        "acceptance": stats["acceptance_rate"].mean(),
        "rhat": posterior.diagnostics.rhat if judged else 1.0,
    }


def warn_of(faults: Sequence[str]) -> None:
    """Warn the caller of a study."""
    for fault in faults:
        warnings.warn(fault, stacklevel=3)


def _one(experiment: Experiment, entropy: int, row: int, j: int) -> Record:
    """Each repeat has its own stream, whichever task or worker it falls to."""
    seed = np.random.SeedSequence(entropy, spawn_key=(row, j))
    with serial_blas, np.errstate(under="ignore"):
        return {k: float(v) for k, v in experiment(np.random.default_rng(seed)).items()}


def _run(experiment: Experiment, entropy: int, task: _Task) -> list[_Outcome]:
    outcomes: list[_Outcome] = []
    for j in task[1]:
        try:
            outcomes.append(_one(experiment, entropy, task[0], j))
        except Exception as error:  # as text, since not every exception can leave its process
            outcomes.append(f"{type(error).__name__}: {error}")
    return outcomes


def _on_executor(
    executor: Executor, experiments: Sequence[Experiment], entropy: int, tasks: Sequence[_Task]
) -> Generator[tuple[_Task, list[_Outcome]], None, None]:
    futures = {}
    try:
        for task in tasks:
            futures[executor.submit(_run, experiments[task[0]], entropy, task)] = task
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:  # after an error or Ctrl-C, leave no queue behind on the caller's executor
        for future in futures:
            future.cancel()


def repeat(
    experiments: Sequence[Experiment],
    repeats: int,
    rng: Seed,
    executor: Executor | None = None,
    checkpoint: Place = None,
    progress: bool | None = None,
) -> Runs:
    """Run each experiment so many times, except for what the checkpoint already holds."""
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures executor, not {type(executor).__name__}"
        )
    if hasattr(executor, "get_executor"):  # a Dask client, whose own futures are of another kind
        executor = executor.get_executor()  # type: ignore[union-attr]
    repeats, rows = checks.integer("repeats", repeats), range(len(experiments))
    checks.check_memory(400 * len(rows) * repeats, f"repeats={repeats}", "ask for fewer")
    settings = [e.case.describe() | e.describe() for e in experiments if checkpoint is not None]
    store = Checkpoint(
        checkpoint, settings, int(checks.generator(rng).integers(2**63)), rng is not None
    )
    step = 1 if executor is None else -(-repeats // _MOST_TASKS)
    tasks = [
        (row, range(j, min(j + step, repeats))) for j in range(0, repeats, step) for row in rows
    ]
    tasks = [(row, some) for row, some in tasks if any((row, j) not in store.saved for j in some)]
    if executor is None:
        finished = ((task, _run(experiments[task[0]], store.entropy, task)) for task in tasks)
    else:
        finished = _on_executor(executor, experiments, store.entropy, tasks)
    errors: dict[tuple[int, int], str] = {}
    with (
        closing(finished),
        progress_bar(progress, "simulating", sum(len(t[1]) for t in tasks)) as bar,
    ):
        for (row, some), outcomes in finished:
            for j, outcome in zip(some, outcomes, strict=True):
                if isinstance(outcome, str):
                    errors[row, j] = outcome
                else:
                    store.save((row, j), outcome)
            bar.update(len(some))
            if not store.saved and len(errors) >= _PATIENCE:
                break
    parts = []
    for row, experiment in enumerate(experiments):
        n, done = experiment.case.n, [j for j in range(repeats) if (row, j) in store.saved]
        records = {n: {j: store.saved[row, j] for j in done}} if done else {}
        failures = [
            Failure(n, j, errors[r, j]) for r, j in sorted(errors) if r == row and j not in done
        ]
        parts.append(Runs(records, failures, {(store.entropy, row, n)}))
    runs = reduce(Runs.merged, parts)
    if not runs.records:
        row, j = min(errors)
        _one(experiments[row], store.entropy, row, j)  # to raise it here, with its traceback
        raise RuntimeError(f"every repeat failed, the first with {errors[row, j]}")
    return runs
