"""A likelihood from outside the package: gamma responses with mean exp(θ)."""

import numpy as np
from scipy.special import gammaln

import hscale as hs


class Gamma(hs.Response):
    name = "gamma responses with mean exp(θ)"
    hyperparameters = (hs.Hyperparameter("shape", median=3, spread=1),)

    def statistics(self, y):
        return np.array([np.ones(len(y)), y, np.log(y)])

    def evaluate(self, theta, sums, values):
        (count, total, logs), (shape,) = sums, values
        ratio = total * np.exp(-theta)
        value = count * (shape * (np.log(shape) - theta) - gammaln(shape))
        value += (shape - 1) * logs - shape * ratio
        return value, shape * (ratio - count), shape * count
