"""A Laplace prior beats the best Gaussian one for each level on jumps (Agapiou and Wang)."""

import numpy as np
from scipy import stats

import hscale as hs

scale = hs.WaveletScale(2**15, moments=2, periodic=True)
model, levels, sizes = hs.WhiteNoiseModel(scale), hs.resolutions(scale), np.logspace(3, 6, 4)
truth, level = hs.Truth.from_function(scale, "blocks"), np.unique(levels, return_inverse=True)[1]
oracle = np.sqrt(np.bincount(level, truth.coefficients**2) / np.bincount(level))[level]


def besov(n):
    return hs.SeriesPrior.from_weights(scale, levels**-0.5, stats.laplace(), n ** (-1 / 3))


for prior, slope in (besov, -1 / 3), (hs.GaussianPrior.from_sd(scale, oracle), -1 / 4):
    options = {"repeats": 3, "rng": 0, "draws": 20, "theory": {"H_0": slope}}
    print(hs.contraction_study(model, prior, truth, sizes, **options))
