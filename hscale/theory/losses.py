"""Losses, other than Sobolev norms, between a stack of series and a study's truth."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hscale import checks
from hscale.checks import Array
from hscale.theory.distances import truth_beyond
from hscale.theory.divergences import fisher_divergence, hellinger
from hscale.theory.grids import Grid, grid_of
from hscale.theory.models import DensityModel, Model, UnknownModel, WhiteNoiseModel
from hscale.theory.models.points import PointModel
from hscale.theory.truths import Truth

Loss = str | Callable[[Array, Array], float]
NAMES = ("sup", "hellinger", "kl", "fisher")


def by_name(argument: str, given: Any, names: Iterable[str]) -> dict[str, Any]:
    """An argument that lists built-in `names`, or maps labels to those or to functions."""
    given = [given] if isinstance(given, str) else () if given is None else given
    checks.instance(argument, given, Mapping, list, tuple)
    pairs = list(given.items() if isinstance(given, Mapping) else zip(given, given, strict=True))
    for label, value in pairs:
        if not (
            value in names if isinstance(value, str) else callable(value) and label is not value
        ):
            raise ValueError(
                f"{argument} must hold {', '.join(map(repr, names))} or, in a dict, functions by "
                f"name; not {value!r}"
            )
    return {str(label): value for label, value in pairs}


def check_losses(model: Model, losses: Any) -> dict[str, Loss]:
    """A `losses` argument."""
    named = by_name("losses", losses, NAMES)
    if isinstance(model, UnknownModel) and (
        wrong := {"hellinger", "kl"} & {*map(str, named.values())}
    ):
        raise ValueError(f"losses cannot hold {wrong.pop()!r} for a LogLikelihood: write your own")
    return named


def counts_tail(model: Model, truth: Truth | Array, loss: Loss) -> bool:
    """Whether the loss sees the truth beyond the scale."""
    if loss in ("hellinger", "kl") and isinstance(model, WhiteNoiseModel):
        return True
    divergence = loss in ("hellinger", "kl") and isinstance(model, PointModel)
    return (loss == "sup" or divergence) and getattr(truth, "function", None) is not None


class Judge:
    """The losses against one truth. With `tail`, they count what they can beyond the scale."""

    def __init__(self, model: Model, truth: Truth | Array, c0: Array, tail: bool) -> None:
        self.model, self.c0, self._truth = model, c0, truth if tail else c0
        self._function = getattr(self._truth, "function", None)

    @property
    def _grid(self) -> Grid:
        return grid_of(self.model.scale, 4096 if self._function is None else 2**14)

    def _theta(self, values: Array) -> Array:
        return self._grid.normalised(values) if isinstance(self.model, DensityModel) else values

    @cached_property
    def _theta0(self) -> Array:
        if self._function is not None:
            return self._theta(self._grid.at(self._function))
        return self._theta(self._grid.quadrature.values(self.c0.reshape(1, -1))[0])

    def __call__(self, name: str, loss: Loss, stack: Array) -> Array:
        """One value for each series."""
        model, c0 = self.model, self.c0
        if callable(loss):
            values = checks.finite(f"loss {name!r}", [loss(c, c0.copy()) for c in stack.copy()])
            if values.ndim != 1:
                raise ValueError(
                    f"loss {name!r} must return one number, not shape {values.shape[1:]}"
                )
            return values
        if loss == "fisher":
            return fisher_divergence(model, stack, c0)
        if loss == "sup" or isinstance(model, PointModel):
            return self._grid.reduce(
                stack.reshape(len(stack), -1), lambda v: self._on_grid(loss, v)
            )
        if not isinstance(model, WhiteNoiseModel):
            return model.kl(stack, c0) if loss == "kl" else hellinger(model, stack, c0)
        kl = model.kl(stack, c0) + truth_beyond(self._truth, 0, model.log_gain) / 2
        return kl if loss == "kl" else np.sqrt(-2 * np.expm1(-kl / 4))

    def _on_grid(self, loss: str, values: Array) -> Array:
        """In forms that do not cancel, since at large n the gaps are tiny."""
        gaps = self._theta(values) - self._theta0
        if loss == "sup":
            return np.abs(gaps).max(axis=1)
        masses = np.exp(self._theta0) * self._grid.weights
        if loss == "kl":
            return (np.expm1(gaps) - gaps) @ masses
        squares = np.expm1(gaps / 2) ** 2 @ masses
        return np.sqrt(
            squares if isinstance(self.model, DensityModel) else -2 * np.expm1(-squares / 2)
        )
