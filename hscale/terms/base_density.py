"""The density on which a prior is centred: a parametric family, with its tails and outliers."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.defaults import GENTLE_TAIL, TAIL_SD
from hscale.terms.families import Family


@dataclass(frozen=True)
class Outliers:
    """A thin spread of mass from the bulk's `edge` out to the farthest value, at `reach`."""

    edge: float
    width: float  # negative on the lower side
    reach: float
    log_weight: float = 0.0

    def log_density(self, y: Any) -> Any:
        """About −log distance, so that every order of magnitude gets the same mass."""
        r, far = (y - self.edge) / self.width, (y - self.edge) / (self.reach - self.edge)
        return self.log_weight - np.logaddexp(0, -8 * r) - 0.5 * (np.log(1 + r * r) + far * far)


@dataclass(frozen=True, eq=False)
class BaseDensity:
    """A fixed offset in log density, with the few functions that say how it might be wrong."""

    family: Family
    outliers: tuple[Outliers, ...] = ()

    def count(self, clamped: bool) -> int:
        """How many functions `expand` gives."""
        return len(self.family.parameters) + clamped + len(self.outliers)

    def expand(self, y: Any, clamped: Any) -> tuple[Any, Any]:
        """The offset, and the functions as columns, whose coefficients have unit priors.

        The scores level off with the series. Beyond, only the offset's own fall and an uncertain
        fraction of it remain, so every draw integrates.
        """
        offset, features = self.family.expand(clamped)
        if clamped is not y:
            offset, fall = _beyond(offset, self.family.log_density(y), y, clamped)
            doubt = TAIL_SD * fall / np.sqrt(np.sqrt(1 + fall * fall / 100**2))
            features = np.concatenate([features, doubt[:, None]], 1)
        for outliers in self.outliers:
            theirs = outliers.log_density(y)
            offset = np.logaddexp(offset, theirs)
            share = np.exp(theirs - offset)[:, None]
            features = np.concatenate([features * (1 - share), share], 1)
        return offset, features

    def offset(self, y: Array, clamped: Array) -> Array:
        """The offset alone."""
        both = self.family.log_density(np.concatenate([clamped, y]))
        offset = _beyond(both[: len(y)], both[len(y) :], y, clamped)[0]
        return reduce(np.logaddexp, [some.log_density(y) for some in self.outliers], offset)


def _beyond(at_clamped: Any, at_y: Any, y: Any, clamped: Any) -> tuple[Any, Any]:
    """A family's log density with a heavier tail beyond the box, and its doubtful fall there."""
    # A power tail has to fall faster than 1/distance, so that much is never in doubt.
    distance = y - clamped
    level = at_clamped - 0.5 * np.log(1 + distance * distance / (1 + clamped * clamped))
    fall = level - at_y
    fall = fall / np.sqrt(np.sqrt(1 + fall * fall / GENTLE_TAIL**2))
    return level - fall, fall
