"""Places on an axis where a density ends or jumps."""

from typing import Any, NamedTuple

import numpy as np


class Wall(NamedTuple):
    """A place beyond which, on this `side`, the density falls by a factor e for each `softness`."""

    side: int
    place: float
    softness: float

    def excess(self, y: Any) -> Any:
        """How far beyond it y is, in units of its softness."""
        return np.logaddexp(0, (y - self.place) * (self.side / self.softness))

    def clamp(self, y: Any) -> Any:
        """y, held softly on the near side."""
        inside = np.logaddexp(0, (self.place - y) * (self.side / self.softness))
        return self.place - self.side * self.softness * inside


class Step(NamedTuple):
    """A place where the log density may jump, blurred by as much as it is uncertain."""

    place: float
    softness: float
