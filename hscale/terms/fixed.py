"""Terms with a few coefficients: the level, trends, covariates and a base density's scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.terms.axes import Axis
from hscale.terms.families import legendre
from hscale.terms.protocol import Columns, Curves, Term


@dataclass(eq=False)
class Effects(Term):
    """Functions whose coefficients have known standard deviations."""

    name: str
    functions: Columns | Array
    sds: Array
    centre: float | Array = 0.0
    scale: float | Array = 1.0

    def sd(self, values: Array) -> Array:
        return self.sds


def level(sd: float) -> Effects:
    """The constant function."""
    return Effects("level", np.zeros(1, int), np.array([sd]))


def polynomials(axis: int, low: float, high: float, degree: int) -> Curves:
    """Legendre's of degree 1 to `degree`, on the interval from `low` to `high`."""
    return Curves(partial(_legendre_between, low, high, degree), axis)


def _legendre_between(low: float, high: float, degree: int, x: Any) -> Any:
    return legendre((x.T - low) * (1 / (high - low)), degree).T


def _slot(axes: Sequence[Axis], chosen: dict[int, int]) -> int:
    """The flat index of a product of these functions of the base densities, by axis."""
    index = [a.basis.size + chosen[i] if i in chosen else 0 for i, a in enumerate(axes)]
    return int(np.ravel_multi_index(index, [axis.size for axis in axes]))


class Trend(Term):
    """The line that each axis has after its basis, with a prior in proportion to an `amplitude`."""

    name = "trend"

    def __init__(self, axes: Sequence[Axis], amplitude: Hyperparameter, sides: Array) -> None:
        """`sides` are the axes' ranges, in the unit over which the lines' rises are alike."""
        self._sides = sides[[axis.base is not None for axis in axes]]
        self._slots = np.array([_slot(axes, {i: 0}) for i, axis in enumerate(axes) if axis.base])
        self.functions, self.hyperparameters = self._slots, (amplitude,)

    def sd(self, values: Array) -> Array:
        return defaults.TREND_AMPLITUDES * values[0] * self._sides

    def jacobian(self, values: Array) -> Array:
        return np.ones((1, len(self._slots)))

    def stiffness(self, gradient: Array) -> Array:
        return np.zeros((1, 1))  # the series has allowed for it

    def prior(self, unit: float) -> list[str]:
        return [f"normal, sd {defaults.TREND_AMPLITUDES} × amplitude"]


def base_scores(axes: Sequence[Axis], correlation: Array) -> Effects:
    """Each base density's scores alone, and products of two axes' linear scores."""
    # What correlation the frame could not remove makes the log density's curvature larger.
    curvature = np.diag(np.linalg.inv(correlation))
    sds, linear = dict[int, float](), dict[int, int]()
    for i, axis in enumerate(axes):
        if axis.base is not None:
            first, stride = _slot(axes, {i: 0}), math.prod(a.size for a in axes[i + 1 :])
            # That leaves the tails alone, whose doubt has to stay less than their fall.
            own = np.arange(axis.size - axis.basis.size) < len(axis.base.family.parameters)
            sds |= {first + k * stride: sd for k, sd in enumerate(np.where(own, curvature[i], 1))}
            for j in linear:
                slot = _slot(axes, {j: linear[j], i: axis.base.family.linear_score})
                sds[slot] = math.sqrt(curvature[i] * curvature[j]) / 2
            linear[i] = axis.base.family.linear_score
    return Effects("base's scores", np.array(list(sds), int), np.array(list(sds.values())))
