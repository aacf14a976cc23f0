"""What a term of θ provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array, Order
from hscale.geometry import jets
from hscale.geometry.layers import Layer
from hscale.pickling import without_caches
from hscale.priors.hyperparameters import Hyperparameter
from hscale.terms.bends import Bends
from hscale.terms.spots import Spots


@dataclass(frozen=True, eq=False)
class Curves:
    """Functions of the user's coordinate on one axis.

    `formula` takes a column x of shape (m, 1), and returns (m, count). It is written with
    arithmetic, `np.concatenate` and NumPy's exp, log, sqrt, sin, cos, tanh, arcsinh and logaddexp.
    hscale differentiates it exactly, and saves it with a fit.

    Examples
    --------
    >>> waves = hs.Curves(lambda x: np.sin(x * np.array([1.0, 2.0])))
    >>> waves.design(np.zeros((1, 1)), order=(1,))
    array([[1., 2.]])
    """

    formula: Callable[[Any], Any]
    axis: int = 0
    __getstate__ = without_caches

    @cached_property
    def count(self) -> int:
        """How many functions there are."""
        with np.errstate(all="ignore"):
            return self.formula(np.ones((1, 1))).shape[1]

    def columns(self, coordinates: Sequence[Array]) -> list[Array]:
        """Each function, at coordinates that broadcast together."""
        x = coordinates[self.axis]
        return [column.reshape(x.shape) for column in self.formula(x.reshape(-1, 1)).T]

    def design(self, x: Array, order: Order) -> Array:
        """A derivative of each function, at points of shape (m, d)."""
        if sum(order) > order[self.axis]:
            return np.zeros((len(x), self.count))
        variable = jets.Jet.variable(x[:, self.axis, None], order[self.axis])
        return jets.derivatives(self.formula(variable))[-1]


Columns = Curves | Layer | Bends | Spots


class Term(ABC):
    """A summand of θ: some functions, with independent Gaussian coefficients of mean zero.

    Attributes
    ----------
    name : str
        For `fit.model`.
    hyperparameters : tuple of Hyperparameter
        What the standard deviations depend on. Methods get their `values` in this order.
    functions : Curves, or ndarray of int
        Functions of its own, or flat indices among the tensor products of the model's axes. Terms
        that use the same ones add their variances.
    noise : bool
        True for a term that explains some of the data, but is no part of the answer.
    centre, scale : float or ndarray
        The coefficients multiply (function − centre) / scale.
    """

    name: str
    functions: Columns | Array
    hyperparameters: tuple[Hyperparameter, ...] = ()
    noise: bool = False
    centre: float | Array = 0.0
    scale: float | Array = 1.0

    @abstractmethod
    def sd(self, values: Array) -> Array:
        """The prior standard deviation of each coefficient."""

    def jacobian(self, values: Array) -> Array:
        """The derivatives of log sd in φ, of shape (hyperparameters, coefficients)."""
        floors = np.array([h.floor for h in self.hyperparameters])
        steps = np.diag(1e-5 * (values - floors))
        sd = np.maximum(self.sd(values), 1e-300)
        return np.array([self.sd(values + h) - self.sd(values - h) for h in steps]) / (2e-5 * sd)

    def stiffness(self, gradient: Array) -> Array:
        """Curvature of the log evidence in φ that its information misses, from its gradient.

        A term that finds nothing costs evidence in proportion to its variance.
        """
        is_sd = np.array([h.is_sd for h in self.hyperparameters])
        return np.diag(2 * np.maximum(-gradient, 0) * is_sd)

    def prior(self, unit: float) -> list[str]:
        """The prior in words, where θ is measured in this unit."""
        if self.hyperparameters:
            return list(dict.fromkeys(h.law(unit) for h in self.hyperparameters))
        sd = self.sd(np.empty(0))
        low, high = (f"{unit * end(sd[sd > 0]):.3g}" for end in (np.min, np.max))
        return [f"normal, sd {low}" + f" to {high}" * (low != high)]
