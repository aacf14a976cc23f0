"""data ~ likelihood(θ), where θ is a sum of Gaussian terms, given named hyperparameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term


@dataclass(frozen=True, eq=False)
class Model:
    """A likelihood and a prior. φ has the terms' hyperparameters, and then the likelihood's.

    Attributes
    ----------
    likelihood : Likelihood
    predictor : Predictor
    constant : float
        What turns their evidence into that of the user's data.
    without_series : tuple of (float, tuple of Term)
        Other sums of terms on the same coefficients, each with its prior probability. The last is
        the largest.
    """

    likelihood: Any
    predictor: Predictor
    constant: float = 0.0
    without_series: tuple[tuple[float, tuple[Term, ...]], ...] = ()

    @cached_property
    def hyperparameters(self) -> tuple[Hyperparameter, ...]:
        """In the order of φ."""
        return self.predictor.hyperparameters + self.likelihood.hyperparameters

    @cached_property
    def _laws(self) -> Array:
        rows = [(np.log(h.median), h.spread, h.floor, *h.limits) for h in self.hyperparameters]
        return np.reshape(rows, (-1, 5)).T

    @property
    def mean(self) -> Array:
        """Of φ's prior."""
        return self._laws[0]

    @property
    def spread(self) -> Array:
        """The standard deviations of φ's prior."""
        return self._laws[1]

    @property
    def limits(self) -> Array:
        """The least and the greatest φ, as rows."""
        return self._laws[3:]

    def values(self, phi: Array) -> Array:
        """The hyperparameters."""
        return self._laws[2] + np.exp(phi)

    def named(self, phi: Array) -> dict[str, float]:
        """φ by key, in which form it can pass to another model."""
        return dict(zip((h.key for h in self.hyperparameters), phi.tolist(), strict=True))

    def phi(self, named: Mapping[str, float]) -> Array:
        """φ from those of its entries that are known, and else the prior's mean."""
        pairs = self.named(self.mean).items()
        return np.clip([named.get(key, mean) for key, mean in pairs], *self.limits)

    def sd(self, phi: Array) -> Array:
        """Every coefficient's prior standard deviation."""
        return self.predictor.sd(self.values(phi))

    def jacobian(self, phi: Array) -> Array:
        """The derivatives of log sd in φ."""
        return self.predictor.jacobian(self.values(phi))

    def likelihood_at(self, phi: Array) -> Any:
        """The likelihood, given its hyperparameters."""
        return self.likelihood.given(self.values(phi)[len(self.predictor.hyperparameters) :])

    def with_terms(self, terms: tuple[Term, ...]) -> "Model":
        """The same likelihood and coefficients under other terms."""
        return Model(self.likelihood, self.predictor.with_terms(terms), self.constant)

    def with_hyperprior(
        self, phi: Array, gradient: Array, information: Array
    ) -> tuple[Array, Array]:
        """The gradient and information of φ's log posterior, from those of the log evidence."""
        information = information + np.diag(self.spread**-2)
        for term, own in self.predictor.positions.items():
            if len(own):
                information[own[:, None], own] += term.stiffness(gradient[own])
        return gradient - (phi - self.mean) / self.spread**2, information

    def describe(self, unit: float) -> list[tuple[str, str]]:
        """Labelled lines of text, where θ is measured in this unit."""
        parts = [("likelihood", [self.likelihood.name])]
        parts[0][1].extend(h.law(unit) for h in self.likelihood.hyperparameters)
        parts += [(term.name, term.prior(unit)) for term in self.predictor.terms]
        return [(name * (not i), line) for name, lines in parts for i, line in enumerate(lines)]
