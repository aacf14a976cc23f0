"""What a likelihood provides, as a function of the coefficients c."""

from abc import ABC, abstractmethod
from typing import Any, Protocol, Self

import numpy as np

from hscale._core.callbacks import CallbackChain, Target
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.quadrature.tensor import Quadrature


class Curvature(Protocol):
    """F, the Fisher information in c. For an exponential family it is minus the Hessian."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the tensor products among the functions."""

    @property
    def diagonal(self) -> Array:
        """The diagonal of F."""

    @property
    def typical_rate(self) -> float:
        """The information per unit volume of the basis' cube, where the data are."""

    def product(self, rows: Array) -> Array:
        """F times each row."""

    def block(self, head: Array) -> Array:
        """The lower triangle of F on the sorted indices `head`."""


class Chains(Protocol):
    """Markov chains that advance together, as in `hscale._core.chains`."""

    def run(
        self, steps: Array, angles: Array, reports: Array, draws: Array | None, thin: int, done: int
    ) -> None:
        """Make one transition for each entry of `steps` and `angles`."""


class Likelihood(ABC):
    """The log-likelihood of data that have been summarised for one set of functions.

    Attributes
    ----------
    name : str
        For `fit.model`.
    hyperparameters : tuple of Hyperparameter
    """

    name: str
    hyperparameters: tuple[Hyperparameter, ...] = ()

    def given(self, values: Array) -> Self:
        """The likelihood at these values of its hyperparameters."""
        return self

    @abstractmethod
    def expand(self, c: Array) -> Any:
        """A `Curvature` at c, which also has the log-likelihood's `value` and `gradient`."""


class NodalLikelihood(Likelihood):
    """One that sees θ at the nodes of a rule, and whose posterior takes chains.

    Attributes
    ----------
    normalised : bool
        Whether adding a constant to θ changes nothing.
    integrates : bool
        Whether the nodes stand for an integral, so that more of them would be more exact.
    batched : bool
        Whether `chains` runs several at once, one in each vector lane.
    """

    quadrature: Quadrature
    normalised: bool = False
    integrates: bool = False
    batched: bool = False

    @property
    def flat(self) -> tuple[Array, float]:
        """Coefficients from which to look for the mode, and the value there."""
        c = np.zeros(self.quadrature.size)
        return c, self.expand(c).value

    def values(self, rows: Array) -> Array:
        """The log-likelihood of each row of coefficients."""
        return np.array([self.expand(c).value for c in rows])

    def rule_error(self, finer: Self, rows: Array) -> float:
        """How much the gap to a finer rule's log-likelihood varies across draws, in nats."""
        with np.errstate(invalid="ignore", over="ignore"):
            return float(np.nan_to_num(np.std(self.values(rows) - finer.values(rows)), nan=np.inf))

    def chains(self, root: Root, centre: Array, precision: Array, seeds: Array) -> Chains:
        """Chains under independent Gaussian priors. Unless overridden, they call `expand`."""

        def evaluate(c: Array) -> tuple[float, Array]:
            expansion = self.expand(c)
            return expansion.value, expansion.gradient

        return CallbackChain(Target(evaluate, centre.shape), root, centre, precision, seeds)
