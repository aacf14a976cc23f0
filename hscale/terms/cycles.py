"""Cycles: harmonics of a period, whose shape may drift."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.terms.fixed import Effects
from hscale.terms.protocol import Curves, Term


@dataclass(frozen=True)
class Waves:
    """cos and sin of 2πh (x − centre) / period for h = 1, …, `harmonics`, times slow envelopes.

    Envelope j is the j-th cosine on an interval a little wider than that from `low` to `high`.
    """

    period: float
    harmonics: int
    envelopes: int
    low: float
    high: float

    @property
    def repeats(self) -> float:
        """How many periods there are from `low` to `high`."""
        return (self.high - self.low) / self.period

    def _across(self, x: Any) -> Any:
        return (x - (self.low / 2 + self.high / 2)) * (2 / (self.high - self.low))

    def _steady(self, x: Any) -> Any:
        angles = self._across(x) * (math.pi * self.repeats * np.arange(1, self.harmonics + 1))
        return np.concatenate([np.cos(angles), np.sin(angles)], 1)

    def __call__(self, x: Any) -> Any:
        steady, angle = self._steady(x), (0.8 * self._across(x) + 1) * (math.pi / 2)
        drifting = [steady * np.cos(j * angle) for j in range(1, self.envelopes)]
        return np.concatenate([steady, *drifting], 1)


@dataclass(frozen=True, eq=False)
class _Detuning:
    """The derivative of a steady cycle in its number of repeats."""

    waves: Waves
    shape: Array  # the coefficients of the cosines, and then those of the sines

    def __call__(self, x: Any) -> Any:
        cosines, sines = self.shape.reshape(2, -1) * np.arange(1, self.waves.harmonics + 1)
        slope = (self.waves._steady(x) * np.r_[sines, -cosines]).sum(1)[:, None]
        return math.pi * self.waves._across(x) * slope


class Cycle(Term):
    """`Waves` on one axis, with sd = amplitude · h^−decay, times drift · j^−1.5 for envelope j > 0.

    If the period is not known, `shape` is an estimate of the steady coefficients. One more
    function, the cycle's derivative in its frequency, then carries the period's uncertainty.
    """

    def __init__(
        self, waves: Waves, name: str = "cycle", axis: int = 0, shape: Array | None = None
    ) -> None:
        self.waves, self.name, self.axis, self.shape = waves, name, axis, shape
        self.functions = Curves(waves, axis)
        self.hyperparameters = (
            Hyperparameter(f"{name} amplitude", *defaults.CYCLE_AMPLITUDE, most=100, is_sd=True),
            Hyperparameter(f"{name} decay", *defaults.CYCLE_DECAY, most=12),
            Hyperparameter(f"{name} drift", *defaults.CYCLE_DRIFT, most=3),
        )
        envelope, _, harmonic = np.indices((waves.envelopes, 2, waves.harmonics)).reshape(3, -1)
        self._drifts, self._log_harmonics = envelope > 0, np.log(harmonic + 1)
        self._fading = np.maximum(envelope, 1) ** -1.5

    def sd(self, values: Array) -> Array:
        amplitude, decay, drift = values
        return amplitude * np.exp(-decay * self._log_harmonics) * drift**self._drifts * self._fading

    def jacobian(self, values: Array) -> Array:
        return np.array([1 + 0 * self._fading, -values[1] * self._log_harmonics, self._drifts])

    def stiffness(self, gradient: Array) -> Array:
        return np.diag(np.maximum(-gradient, 0) * [2, 1, 2] + np.maximum(gradient, 0) * [0, 1, 0])

    def prior(self, unit: float) -> list[str]:
        waves = self.waves
        text = f"{waves.harmonics} harmonic(s) of the period {waves.period:.6g}"
        return [f"{text}, with {waves.envelopes} envelope(s)", *super().prior(unit)]

    @cached_property
    def detuning(self) -> Effects | None:
        """The term whose coefficient adds to the number of repeats, if the period is not known."""
        if self.shape is None:
            return None
        curves = Curves(_Detuning(self.waves, self.shape), self.axis)
        # With this sd the prior's density is 1, as if it were spread over one repeat.
        return Effects(f"{self.name}'s repeats", curves, np.full(1, (2 * math.pi) ** -0.5))

    @property
    def terms(self) -> tuple[Term, ...]:
        """All that a model needs for it."""
        return (self,) if self.detuning is None else (self, self.detuning)

    def periods(self, detuning: Array) -> Array:
        """The period, given that coefficient."""
        return self.waves.period / (1 + detuning / self.waves.repeats)
