"""One prior, with a law for its regularity, attains the rate n^(−β / (1 + 2β)) for every β."""

import numpy as np
from scipy import stats

import hscale as hs

scale = hs.WaveletScale(4096)
model = hs.WhiteNoiseModel(scale)
prior = hs.GaussianPrior(scale, alpha=stats.uniform(0.5, 5))
for beta in 1, 2, 3:
    truth = hs.Truth(scale, beta)
    print(hs.contraction_study(model, prior, truth, np.logspace(4, 10, 4), repeats=10, rng=0))
