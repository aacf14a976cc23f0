"""Sums of exp(θ) over many pixels, for every draw, at the cost of far fewer."""

from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.defaults import PIXEL_SPREAD


@dataclass(frozen=True, eq=False)
class PixelGroups:
    """Pixels between which no draw's departure from the mean θ differs much.

    They share a small cell, and their covariates are alike for all that the effects' uncertainty
    can tell. The mean θ is exact at every pixel, since it is part of `masses`.
    """

    cells: Array  # (groups,)
    masses: Array  # (groups,)
    covariates: Array  # (columns, groups), as means under the masses

    @classmethod
    def of(cls, cells: Array, masses: Array, covariates: Array, spreads: Array) -> "PixelGroups":
        """From flat arrays over the pixels, and the posterior sd of each covariate's effect."""
        kept = np.flatnonzero(masses > 0)
        cells, masses, keys = cells[kept], masses[kept], cells[kept]
        for column, spread in zip(covariates, spreads, strict=True):
            values = column[kept] * (spread / PIXEL_SPREAD)
            steps = np.rint(values - values.min(initial=np.inf)).astype(np.int64)
            width = int(steps.max(initial=0)) + 1
            if (int(keys.max(initial=0)) + 1) * width >= 2**62:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * width + steps
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(group, masses)
        means = [np.bincount(group, masses * column[kept]) / totals for column in covariates]
        return cls(cells[first], totals, np.reshape(means, (len(covariates), len(totals))))

    def departures(self, series: Array, effects: Array) -> Array:
        """Of θ in each group, from those of the series in the cells and of the effects."""
        theta = np.take(series, self.cells, axis=1)
        if len(self.covariates):
            theta += np.dot(effects.T, self.covariates)
        return theta
