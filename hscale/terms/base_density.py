"""The density on which a prior is centred: a family, with its edges, steps, outliers and tails."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale.defaults import GENTLE_TAIL, STEP_SD, TAIL_SD, WALL_POWER
from hscale.geometry.breaks import Step, Wall
from hscale.terms.families import Family


@dataclass(frozen=True)
class Outliers:
    """A thin spread of mass that starts about `width` within `edge`, and runs out to `reach`."""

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
    """A fixed offset in log density, with the few functions that say how it might be wrong.

    Attributes
    ----------
    edges
        Where the support seems to end. The family and the series stop there.
    tapers
        Far beyond the data, which say nothing of what lies there. They keep all moments finite.
    """

    family: Family
    outliers: tuple[Outliers, ...] = ()
    edges: tuple[Wall, ...] = ()
    steps: tuple[Step, ...] = ()
    tapers: tuple[Wall, ...] = ()

    def count(self, clamped: bool) -> int:
        """How many functions `expand` gives."""
        return len(self.family.parameters) + clamped + len(self.steps) + len(self.outliers)

    def within_edges(self, y: Any) -> Any:
        """y, held between the edges."""
        for edge in self.edges:
            y = edge.clamp(y)
        return y

    def expand(self, y: Any, within: Any, clamped: Any) -> tuple[Any, Any]:
        """The offset, and the functions as columns, whose coefficients have unit priors.

        `within` is y within the edges, and `clamped` is that within the series' box. The scores
        level off with the series. Beyond, only the offset's own fall and an uncertain fraction of
        it remain, so every draw integrates.
        """
        offset, features = self.family.expand(clamped)
        if clamped is not within:
            offset, fall = _beyond(offset, self.family.log_density(within), within, clamped)
            doubt = TAIL_SD * fall / np.sqrt(np.sqrt(1 + fall * fall / 100**2))
            features = np.concatenate([features, doubt[:, None]], 1)
        if self.steps:
            places, softness = np.transpose(self.steps)
            jumps = STEP_SD / 2 * np.tanh((y[:, None] - places) * (0.5 / softness))
            features = np.concatenate([features, jumps], 1)
        offset = self._past_edges(offset, y)
        for outliers in self.outliers:
            theirs = outliers.log_density(y)
            offset = np.logaddexp(offset, theirs)
            share = np.exp(theirs - offset)[:, None]
            features = np.concatenate([features * (1 - share), share], 1)
        return self._tapered(offset, y), features

    def offset(self, y: Any, within: Any, clamped: Any) -> Any:
        """The offset alone."""
        both = self.family.log_density(np.concatenate([clamped, within]))
        offset = self._past_edges(_beyond(both[: len(y)], both[len(y) :], within, clamped)[0], y)
        for outliers in self.outliers:
            offset = np.logaddexp(offset, outliers.log_density(y))
        return self._tapered(offset, y)

    def _past_edges(self, offset: Any, y: Any) -> Any:
        for edge in self.edges:  # a power tail, lest one value just beyond be called impossible
            offset = offset - WALL_POWER * np.log(1 + edge.excess(y) / WALL_POWER)
        return offset

    def _tapered(self, offset: Any, y: Any) -> Any:
        for taper in self.tapers:
            offset = offset - taper.excess(y)
        return offset


def _beyond(at_clamped: Any, at_y: Any, y: Any, clamped: Any) -> tuple[Any, Any]:
    """A family's log density with a heavier tail beyond the box, and its doubtful fall there."""
    # A power tail has to fall faster than 1/distance, so that much is never in doubt.
    distance = y - clamped
    level = at_clamped - 0.5 * np.log(1 + distance * distance / (1 + clamped * clamped))
    fall = level - at_y
    fall = fall / np.sqrt(np.sqrt(1 + fall * fall / GENTLE_TAIL**2))
    return level - fall, fall
