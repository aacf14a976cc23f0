"""A term from outside the package: bumps at known places, whose common size is learned."""

import numpy as np

import hscale as hs


class Bumps(hs.Term):
    name = "bumps"
    hyperparameters = (hs.Hyperparameter("height", median=0.5, spread=0.7, is_sd=True),)

    def __init__(self, centres, width):
        self.centres, self.width = np.asarray(centres, float), width
        self.functions = hs.Curves(self.shapes)

    def shapes(self, x):
        return np.exp(-(((x - self.centres) / self.width) ** 2))

    def sd(self, values):
        return np.full(len(self.centres), values[0])
