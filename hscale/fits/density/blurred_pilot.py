"""Parametric fits to the law beneath errors of measurement."""

import math
from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.density.pilot import F, Fitted, Pilot
from hscale.quadrature.blur import Blur
from hscale.quadrature.measures import Atoms
from hscale.quadrature.supports import Support
from hscale.terms.families import NormalMixture


class BlurredPilot(Pilot):
    """`exact` values, and a `blur` of others whose masses are multiplied by the `tempering`."""

    def __init__(self, support: Support, exact: Atoms, blur: Blur, tempering: float) -> None:
        super().__init__(support, exact, blur.ends)
        matrix = blur.matrix(self.nodes)
        (reached,) = matrix.sum(axis=1).nonzero()
        self._matrix, self._counts = matrix[reached], tempering * blur.masses[reached]
        self._unlisted = np.maximum(1 - self._matrix.sum(axis=0), 0)
        self._constant = -self._counts @ np.log(blur.widths[reached])
        self.n += self._counts.sum()
        # Gaussian errors let detail show only as slowly as 1 / √(log n).
        error = math.exp(np.average(np.log(blur.sds), weights=blur.masses + 1e-300))
        self._finest = defaults.HIDDEN_RESOLUTION * error / math.sqrt(math.log(self.n + 3))

    def sharpened(self, fitted: Fitted[F]) -> Fitted[F]:
        """The member that fits the true values, from one that fits the measured ones."""
        family = replace(fitted.family, parameters=fitted.family.parameters.copy())
        single = isinstance(family, NormalMixture) and family.components.shape[1] == 1
        self.resolution = 0 if single else self._finest
        return self.fit(family)

    def _likelihood(
        self, log_density: Array, scores: Array, counts: Array, log_mass: float
    ) -> tuple[float, Array, Array]:
        value, gradient, information = super()._likelihood(
            log_density, scores, counts * self._unlisted, log_mass
        )
        expected = np.maximum(self._matrix @ counts, 1e-300)
        means = self._matrix @ (scores * counts).T / expected[:, None]
        value += self._counts @ (np.log(expected) + log_mass - math.log(self.n)) + self._constant
        return value, gradient + self._counts @ means, information + means.T * expected @ means
