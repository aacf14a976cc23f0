"""A mildly ill-posed problem (Knapik, van der Vaart and van Zanten, 2011).

Through multipliers k^(−p), the posterior contracts like n^(−min(α, β) / (1 + 2α + 2p)).
"""

import numpy as np

import hscale as hs

scale = hs.WaveletScale(4096)  # whose eigenvalues are 1, 2, 3, …
model = hs.WhiteNoiseModel(scale, operator=lambda k: 1 / k)
truth, sizes = hs.Truth(scale, beta=2), np.logspace(6, 14, 5)
for alpha in 1, 2, 3:
    print(hs.contraction_study(model, hs.GaussianPrior(scale, alpha), truth, sizes, 0, rng=0))
