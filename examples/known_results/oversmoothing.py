"""An oversmoothing prior's L² ball does not cover (Knapik, van der Vaart and van Zanten, 2011).

As n grows, the coverage of a truth of smoothness 1 tends to 1 if α < 1, and to 0 if α > 1.
"""

import hscale as hs

scale = hs.WaveletScale(1024)
model = hs.WhiteNoiseModel(scale, operator=lambda k: 1 / k)
truth, sizes = hs.Truth(scale, beta=1), [1e2, 1e4, 1e6, 1e8]
for alpha in 0.5, 2:
    prior = hs.GaussianPrior(scale, alpha)
    print(hs.coverage_study(model, prior, truth, sizes, repeats=100, rng=0, functionals={}))
