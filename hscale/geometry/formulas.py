"""Functions of one variable as lists of steps, so that a file can hold them with every constant."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hscale.checks import Array
from hscale.geometry import jets

# Saved fits name these, so each keeps its meaning for good.
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{ufunc.__name__: ufunc for ufunc in jets.RULES},
    "row": lambda a: a[None],
    "column": lambda a: a[:, None],
    "first": lambda a: a[0],
    "transpose": lambda a: a.T,
    "peak": jets.peak,
    "sum0": lambda a: a.sum(0),
    "sum1": lambda a: a.sum(1),
    "join0": lambda *parts: np.concatenate(parts, 0),
    "join1": lambda *parts: np.concatenate(parts, 1),
}
_MOST_VALUES = 2**22  # that all the steps together may hold for one point


@dataclass(frozen=True, eq=False)
class Step:
    """An operation on the results of earlier steps. A "constant" has a `value` in their place."""

    operation: str
    of: tuple[int, ...]
    value: Array | None = None


@dataclass(frozen=True, eq=False)
class Formula:
    """Result 0 is the variable, and result i + 1 is that of step i."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @classmethod
    def of(cls, function: Callable[[Any], Any]) -> "Formula":
        """Record what a function does to its argument. It returns one result or a tuple."""
        if isinstance(function, Formula):
            return function
        steps: list[Step] = []
        results = function(_Recorder(steps, 0))
        outputs = results if isinstance(results, tuple) else (results,)
        return cls(tuple(steps), tuple(output.index for output in outputs))

    def outputs_at(self, x: Any) -> tuple[Any, ...]:
        """The outputs, for an array or a jet."""
        results = [x]
        for step in self.steps:
            results.append(_result(step, results))
        return tuple(results[i] for i in self.outputs)

    def __call__(self, x: Any) -> Any:
        return self.outputs_at(x)[0]

    def shapes(self, ndim: int) -> list[tuple[int, ...]]:
        """The outputs' shapes at one point, or an error if the steps cannot be trusted to run."""
        sizes = []
        for points in (1, 2):
            results, total = [np.zeros((points, 1)[:ndim])], 0
            for step in self.steps:
                if min(step.of, default=0) < 0 or (step.value is None) == (not step.of):
                    raise ValueError("a step has impossible arguments")
                shapes = [np.shape(results[i]) for i in step.of]
                if isinstance(operation := OPERATIONS.get(step.operation), np.ufunc):
                    if len(shapes) != operation.nin:  # another would be written to
                        raise ValueError("a step has impossible arguments")
                    shapes = [np.broadcast_shapes(*shapes)]
                if (total := total + sum(map(math.prod, shapes))) > _MOST_VALUES:
                    raise ValueError("the formula is too large")
                results.append(_result(step, results))
            sizes.append(np.array([np.size(result) for result in results]))
            if points == 1:
                outputs = [np.shape(results[i]) for i in self.outputs]
        varying = sizes[1] == 2 * sizes[0]
        if not (varying | (sizes[1] == sizes[0])).all() or not varying[list(self.outputs)].all():
            raise ValueError("the formula does not give values point by point")
        return outputs


def _result(step: Step, results: list[Any]) -> Any:
    if step.operation == "constant":
        return step.value
    return OPERATIONS[step.operation](*(results[i] for i in step.of))


class _Recorder(NDArrayOperatorsMixin):
    """Stands for a result, and appends a step for whatever is done to it."""

    def __init__(self, steps: list[Step], index: int) -> None:
        self.steps, self.index = steps, index

    def _then(self, operation: str, arguments: Sequence[Any]) -> "_Recorder":
        if operation not in OPERATIONS:
            raise TypeError(f"a formula that uses {operation} cannot be saved")
        indices = []
        for argument in arguments:
            if not isinstance(argument, _Recorder):
                self.steps.append(Step("constant", (), np.array(argument, float)))
            indices.append(getattr(argument, "index", len(self.steps)))
        self.steps.append(Step(operation, tuple(indices)))
        return _Recorder(self.steps, len(self.steps))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain = method == "__call__" and not options
        return self._then(ufunc.__name__, inputs) if plain else NotImplemented

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is not np.concatenate:
            return NotImplemented
        parts, axis = (*arguments, options.get("axis", 0))[:2]
        return self._then(f"join{axis % 2}", parts)

    def __getitem__(self, index: Any) -> "_Recorder":
        known = {"None": "row", "0": "first", repr(np.s_[:, None]): "column"}
        return self._then(known.get(repr(index), f"the index {index}"), [self])

    @property
    def T(self) -> "_Recorder":
        return self._then("transpose", [self])

    def sum(self, axis: int) -> "_Recorder":
        return self._then(f"sum{axis}", [self])

    def peak(self) -> "_Recorder":
        return self._then("peak", [self])
