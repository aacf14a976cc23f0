"""Responses y that depend on θ at their own points alone, as in a generalised linear model."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np

from hscale.checks import Array
from hscale.likelihoods.nodal import NodalCurvature
from hscale.likelihoods.protocol import NodalLikelihood
from hscale.priors.hyperparameters import Hyperparameter
from hscale.quadrature.tensor import Quadrature


class Response(ABC):
    """The law of a response y given θ, for `fit_signal`'s `family`.

    Attributes
    ----------
    name : str
        For `fit.model`.
    hyperparameters : tuple of Hyperparameter
        Methods get their `values` in this order.
    """

    name: str
    hyperparameters: tuple[Hyperparameter, ...] = ()

    @abstractmethod
    def statistics(self, y: Array) -> Array:
        """What the likelihood needs of each y, as (statistics, rows).

        hscale adds them up over the rows at each point, one chunk of the data at a time.
        """

    @abstractmethod
    def evaluate(self, theta: Array, sums: Array, values: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood at each point, its derivative in θ, and its Fisher information.

        `sums` has shape (statistics, points).
        """


class ResponseLikelihood(NodalLikelihood):
    """Σ response.evaluate(centre + θ, sums) over those nodes that have rows."""

    def __init__(
        self, response: Response, quadrature: Quadrature, sums: Array, centre: float = 0.0
    ) -> None:
        self.response, self.quadrature, self._centre = response, quadrature, centre
        self.name, self.hyperparameters = response.name, response.hyperparameters
        flat = sums.reshape(len(sums), -1)
        self.occupied = np.flatnonzero(flat.any(axis=0))
        self._sums, self._values = flat[:, self.occupied], np.empty(0)

    def given(self, values: Array) -> Self:
        if not len(values):
            return self
        other = copy.copy(self)
        other._values = values
        return other

    def at(self, theta: Array) -> tuple[Array, Array, Array]:
        """`response.evaluate`, for θ at the occupied nodes."""
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
            return self.response.evaluate(self._centre + theta, self._sums, self._values)

    def on_grid(self, values: Array) -> Array:
        """Values at the occupied nodes, and 0 at the others."""
        grid = np.zeros(self.quadrature.grid.nodes)
        grid.reshape(-1)[self.occupied] = values
        return grid

    def expand(self, c: Array) -> "ResponseCurvature":
        return ResponseCurvature(self, c)


class ResponseCurvature(NodalCurvature):
    """The masses are the response's Fisher weights."""

    def __init__(self, likelihood: ResponseLikelihood, c: Array) -> None:
        self._likelihood, self.quadrature = likelihood, likelihood.quadrature
        self._theta = self.quadrature.values(c[None])[0, likelihood.occupied]
        values, slopes, self._weights = likelihood.at(self._theta)
        self.value = float(np.sum(values))
        self.gradient = self.quadrature.moments(likelihood.on_grid(slopes))

    @cached_property
    def masses(self) -> Array:
        return self._likelihood.on_grid(self._weights)

    @property
    def slopes(self) -> Array:
        above, below = (self._likelihood.at(self._theta + step)[2] for step in (1e-4, -1e-4))
        return self._likelihood.on_grid((above - below) / 2e-4)
