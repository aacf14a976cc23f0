"""θ as a sum of terms, on one vector of coefficients."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.terms.axes import Axis
from hscale.terms.protocol import Columns, Term
from hscale.terms.series import Series


class Extras:
    """The functions that terms bring of their own, side by side."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.slots: dict[Columns, Array] = {}
        self.centres, self.scales = np.empty(0), np.empty(0)
        for term in terms:
            own = term.functions
            if not isinstance(own, np.ndarray) and own not in self.slots:
                self.slots[own] = len(self.centres) + np.arange(count := own.count)
                self.centres = np.append(self.centres, np.full(count, term.centre))
                self.scales = np.append(self.scales, np.full(count, term.scale))

    def standardised(self, coordinates: Any) -> list[Array]:
        """What their coefficients multiply, at users' coordinates that broadcast together."""
        columns = [column for own in self.slots for column in own.columns(coordinates)]
        triples = zip(columns, self.centres, self.scales, strict=True)
        return [(x - a) / b if a or b != 1 else x for x, a, b in triples]


class Predictor:
    """θ = the axes' offsets + Σ terms.

    The coefficients are those of the tensor products of the axes' functions, and then those of the
    terms' own `extras`. A coefficient that no term uses is zero. Methods take the `values` of the
    `hyperparameters`.
    """

    def __init__(self, axes: Sequence[Axis], terms: Sequence[Term]) -> None:
        self.axes, self.shape = tuple(axes), tuple(axis.size for axis in axes)
        self.modes, self.extras = math.prod(self.shape), Extras(terms)
        self.size = self.modes + len(self.extras.centres)
        self._use(terms)

    def _use(self, terms: Sequence[Term]) -> None:
        self.terms, named = tuple(terms), dict[str, Hyperparameter]()
        for hyperparameter in (h for term in terms for h in term.hyperparameters):
            if named.setdefault(hyperparameter.key, hyperparameter) != hyperparameter:
                raise ValueError(f"terms has two hyperparameters called {hyperparameter.name!r}")
        self.hyperparameters, keys = tuple(named.values()), list(named)
        self.positions = {
            term: np.array([keys.index(h.key) for h in term.hyperparameters], int) for term in terms
        }
        self.series = next((t for t in terms if isinstance(t, Series) and not t.noise), None)
        vars(self).pop("_overlap", None)

    def with_terms(self, terms: Sequence[Term]) -> "Predictor":
        """The same coefficients under other terms, whose functions are among these."""
        other = copy.copy(self)
        other._use(terms)
        return other

    def slots(self, term: Term) -> Array:
        """Where a term's coefficients are."""
        own = term.functions
        return own if isinstance(own, np.ndarray) else self.modes + self.extras.slots[own]

    @cached_property
    def _overlap(self) -> bool:
        slots = np.concatenate([np.empty(0, int), *map(self.slots, self.terms)])
        return bool(np.bincount(slots).max(initial=0) > 1)

    def sd(self, values: Array, terms: Sequence[Term] | None = None) -> Array:
        """Every coefficient's prior standard deviation, under all the terms or under some."""
        sd = np.zeros(self.size)
        for term in self.terms if terms is None else terms:
            slots, own = self.slots(term), term.sd(values[self.positions[term]])
            sd[slots] = np.hypot(sd[slots], own) if self._overlap else own
        return sd

    def jacobian(self, values: Array) -> Array:
        """The derivatives of log sd in φ, of shape (len(values), coefficients)."""
        jacobian = np.zeros((len(values), self.size))
        total = np.maximum(self.sd(values), 1e-300) if self._overlap else None
        for term, rows in self.positions.items():
            if len(rows):
                slots, own = self.slots(term), term.jacobian(values[rows])
                if total is not None:
                    own = own * (term.sd(values[rows]) / total[slots]) ** 2
                jacobian[rows[:, None], slots] += own
        return jacobian

    def without_noise(self, c: Array, values: Array, rng: np.random.Generator) -> Array:
        """Draws of the answer's share of coefficients c, which are columns.

        Given a sum of independent Gaussians, each is Gaussian about its share of the variance.
        """
        answer = self.sd(values, [term for term in self.terms if not term.noise])
        share = (answer / np.maximum(self.sd(values), 1e-300)) ** 2
        spread = answer * np.sqrt(np.maximum(1 - share, 0))
        return share[:, None] * c + spread[:, None] * rng.standard_normal(c.shape)
