"""Hand hscale's log posterior and its gradient to a SciPy optimiser."""

import numpy as np
from scipy.optimize import minimize

import hscale as hs

model = hs.DensityModel(hs.CosineScale(32))
prior = hs.GaussianPrior(model.scale, alpha=2, length=0.1)
statistic = model.statistic(np.random.default_rng(0).beta(2, 4, 500))

target = hs.LogPosterior(model, prior, statistic)
result = minimize(target.negative, np.zeros(target.size), jac=True, method="L-BFGS-B", tol=1e-13)
gap = np.abs(target.coefficients(result.x) - hs.laplace(model, prior, statistic).mode).max()
print(f"{result.nfev} gradients brought L-BFGS within {gap:.1e} of hscale's mode")
assert gap < 1e-4
