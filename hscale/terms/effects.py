"""The priors of an intensity's hot spots and smooth effects."""

from dataclasses import replace

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.priors.matern import MaternPrior
from hscale.terms.bends import Bends
from hscale.terms.fixed import Effects
from hscale.terms.protocol import Term
from hscale.terms.spots import Spots


def hot_spots(spots: Spots) -> Effects:
    """Their term."""
    count, d = spots.centres.shape
    sds = np.tile(np.repeat(defaults.SPOT_SDS, [1, 1, 1, d]), count)
    return Effects(f"{count} hot spot(s)", spots, sds)


class SmoothEffect(Term):
    """A covariate's `Bends`, under a Matérn prior. Its straight line is among the `Effects`."""

    def __init__(self, bends: Bends) -> None:
        name = bends.layer.name
        self.name, self.functions, self.centre = f"{name}'s bends", bends, bends.means[1:]
        self._matern = MaternPrior(defaults.BEND_SERIES, [bends.frequencies], prefix=f"{name} ")
        self.hyperparameters = tuple(replace(h, axis=None) for h in self._matern.hyperparameters)

    def sd(self, values: Array) -> Array:
        return self._matern.sd(values)

    def jacobian(self, values: Array) -> Array:
        return self._matern.jacobian(values)

    def stiffness(self, gradient: Array) -> Array:
        return self._matern.stiffness(gradient)
