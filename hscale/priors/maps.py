"""Matérn priors on a map, whose first two axes share a unit and could have been any two."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.defaults import SeriesLaw
from hscale.priors.hyperparameters import Hyperparameter
from hscale.priors.matern import MaternPrior


class IsotropicPrior(MaternPrior):
    """One length for the first two axes, in a unit of which their ranges are `sides`."""

    def __init__(
        self,
        law: SeriesLaw,
        frequencies: Sequence[Array],
        alpha: float | None,
        sides: Array,
        prefix: str = "",
    ) -> None:
        super().__init__(law, frequencies, alpha, prefix)
        self.sides, self._of_axis = sides, np.array([0, 0, 1][: self.d])
        squares = self._squares / sides[:, None] ** 2
        self._squares = np.vstack([squares[:2].sum(axis=0), *squares[2:]])
        self._floors = (2 + self.d) / self.tops * sides
        first = replace(self.lengths[0], least=self._floors[:2].max())
        if prefix:  # nothing spreads such a length over the axes for users
            first = replace(first, name=prefix + "map length", axis=None)
        self._use([first, *self.lengths[2:]])

    def sibling(self, law: SeriesLaw, alpha: float, prefix: str) -> MaternPrior:
        return IsotropicPrior(law, self.frequencies, alpha, self.sides, prefix)

    def _use(self, lengths: list[Hyperparameter], *others: Hyperparameter) -> None:
        alpha = self.hyperparameters[self.d + 1 :]
        self.lengths, self.hyperparameters = lengths, (self.amplitude, *lengths, *others, *alpha)

    def axis_lengths(self, values: Array) -> Array:
        return values[1 + self._of_axis] / self.sides

    def resting(self, values: Array) -> Array:
        return self.axis_lengths(values) * self.sides < 1.05 * self._floors

    def reach(self, values: Array, variance: float) -> Array:
        # What lies beyond a given frequency adds up to more, the more slowly the spectrum falls.
        usual = super().reach(values, variance)
        further = super().reach(
            values, variance * min(self.alpha(values) / defaults.ROUGH_ALPHA, 1)
        )
        affordable = (defaults.ROUGH_FUNCTIONS / np.prod(usual / math.pi + 1)) ** (1 / self.d)
        return np.clip(affordable * usual, usual, further)

    def _terms(self, values: Array) -> Array:
        lengths = values[1 : len(self.lengths) + 1, None]
        return lengths**2 / (2 * self.alpha(values)) * self._squares

    def reported(self, draws: dict[str, Array]) -> dict[str, Array]:
        """Draws of the hyperparameters, with each length as a share of its own axis' range."""
        return draws | {"length": draws["length"][:, [0, 0, 2][: self.d]] / self.sides}


def fine_prior(frequencies: Sequence[Array], sides: Array) -> IsotropicPrior:
    """That of clusters on a map of two axes, beside a smoother series on the same functions."""
    prior = IsotropicPrior(defaults.MAP_SERIES, frequencies, defaults.FINE_ALPHA, sides)
    least = math.exp(prior.lengths[0].limits[0]) / 2
    prior.amplitude = Hyperparameter("fine amplitude", *defaults.FINE_AMPLITUDE, most=4, is_sd=True)
    prior._use([Hyperparameter("fine length", *defaults.FINE_LENGTH, least=least)])
    return prior


class DirectionalPrior(IsotropicPrior):
    """One length along a direction near `angle`, and another across it.

    The first two axes have Fourier bases, whose products have been mixed into plane waves by
    `plane_waves`. Wave (i, j) runs along (ω_i, ±ω_j), with the minus if j is that of a sine. The
    direction is `angle` plus the log of the hyperparameter "turn".
    """

    def __init__(
        self,
        law: SeriesLaw,
        frequencies: Sequence[Array],
        alpha: float | None,
        sides: Array,
        angle: float,
    ) -> None:
        MaternPrior.__init__(self, law, frequencies, alpha)
        self.sides, self.angle = sides, angle
        self._floors = (2 + self.d) / self.tops * sides
        self._waves = np.sqrt(self._squares) / sides[:, None]
        self._waves[1] *= np.where(self.index[1] % 2, 1, -1)
        least = (self._floors[:2] * np.abs([math.sin(angle), math.cos(angle)])).max()
        lengths = [replace(length, least=least) for length in self.lengths[:2]] + self.lengths[2:]
        self._use(lengths, Hyperparameter("turn", 1, defaults.DIRECTION_SPREAD))

    def _rotation(self, values: Array) -> Array:
        """Its rows are the unit vectors along the direction, across it, and of any third axis."""
        angle, rotation = self.angle + math.log(values[self.d + 1]), np.eye(self.d)
        rotation[:2, :2] = [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]]
        return rotation

    def axis_lengths(self, values: Array) -> Array:
        return (values[1 : self.d + 1] ** -2 @ self._rotation(values) ** 2) ** -0.5 / self.sides

    def _terms(self, values: Array) -> Array:
        scaled = values[1 : self.d + 1, None] * (self._rotation(values) @ self._waves)
        return scaled**2 / (2 * self.alpha(values))

    def _half_slopes(self, values: Array, terms: Array) -> Array:
        along, across = (self._rotation(values) @ self._waves)[:2]
        gap = (values[1] ** 2 - values[2] ** 2) / (2 * self.alpha(values))
        return np.vstack([terms, gap * along * across])

    def reported(self, draws: dict[str, Array]) -> dict[str, Array]:
        """With the "direction" in degrees from the first axis, and lengths along and across it."""
        turn = np.where(draws["turn"] > 0, draws["turn"], 1)
        others = {name: values for name, values in draws.items() if name != "turn"}
        return others | {"direction": np.degrees(self.angle + np.log(turn))}
