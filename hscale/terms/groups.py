"""θ for several groups: common terms, and each group's departure from them."""

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.priors.hyperparameters import Hyperparameter
from hscale.terms.predictor import Predictor
from hscale.terms.protocol import Term
from hscale.terms.series import Series

PREFIX = "departure "


class Departure(Term):
    """Each group's own copy of a term, with its standard deviations times any `ratio`.

    They are also multiplied by the group's entry of `factors`.
    """

    def __init__(
        self,
        term: Term,
        slots: Array,
        name: str,
        ratio: Hyperparameter | None = None,
        factors: Array | None = None,
    ) -> None:
        self.term, self.functions, self.name, self.noise = term, slots.ravel(), name, term.noise
        (self._groups, self._count), self._ratio = slots.shape, ratio
        self._factors = np.ones(self._groups) if factors is None else factors
        self.hyperparameters = term.hyperparameters + ((ratio,) if ratio else ())

    def sd(self, values: Array) -> Array:
        own = self.term.sd(values[:-1]) * values[-1] if self._ratio else self.term.sd(values)
        return np.outer(self._factors, own).ravel()

    def jacobian(self, values: Array) -> Array:
        if self._ratio is None:
            return np.tile(self.term.jacobian(values), self._groups)
        ones = np.ones((1, self._count))
        own = np.vstack([self.term.jacobian(values[:-1]), ones]) if len(values) > 1 else ones
        return np.tile(own, self._groups)

    def stiffness(self, gradient: Array) -> Array:
        if self._ratio is None:
            return self.term.stiffness(gradient)
        return np.diag(np.append(0 * gradient[:-1], 2 * max(-gradient[-1], 0)))

    def prior(self, unit: float) -> list[str]:
        if self._ratio is None:
            return self.term.prior(unit)
        return [f"as the {self.term.name}, times {self._ratio.law()}"]


class GroupPredictor(Predictor):
    """A block of `one` group's coefficients that is common to all, and then a block for each group.

    Noise is always a group's own, and so is the level if `own_level`. Other terms have departures
    only if the groups may `differ`, and those are multiplied by each group's entry of `factors`.
    """

    def __init__(self, one: Predictor, factors: Array, differ: bool, own_level: bool) -> None:
        groups = len(factors)
        self.axes, self.shape, self.modes, self.extras = one.axes, one.shape, one.modes, one.extras
        self.size, starts = (groups + 1) * one.size, one.size * np.arange(1, groups + 1)[:, None]
        terms: list[Term] = []
        self.departure: Departure | None = None
        for term in one.terms:
            slots = starts + one.slots(term)
            if term.noise or (own_level and term.name == "level"):
                terms.append(Departure(term, slots, f"each group's {term.name}"))
                continue
            terms.append(term)
            if differ and term is one.series:
                self.departure = Departure(_series(one, term), slots, "departure", None, factors)
                terms.append(self.departure)
            elif differ:
                name = PREFIX + ("level" if term.name == "level" else "ratio")
                ratio = Hyperparameter(name, *defaults.DEPARTURE_RATIO, most=10)
                terms.append(Departure(term, slots, f"departure in {term.name}", ratio, factors))
        self._use(terms)
        self.departures = [t for t in terms if isinstance(t, Departure) and "departure" in t.name]


def _series(one: Predictor, common: Series) -> Series:
    """Its regularity is not learned, since departures are seldom seen well enough to show it."""
    law = defaults.DEPARTURE_SERIES._replace(most_amplitude=common.matern.law.most_amplitude)
    alpha = common.matern.fixed_alpha or defaults.DEPARTURE_ALPHA
    return Series(one.axes, common.matern.sibling(law, alpha, PREFIX))
