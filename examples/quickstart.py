"""The density of a stock's daily returns and its score, with 95% bands, drawn in quickstart.png."""

import numpy as np
from matplotlib import cbook

import hscale as hs

prices = cbook.get_sample_data("goog.npz")["price_data"]["adj_close"]  # ships with Matplotlib
returns = 100 * np.diff(np.log(prices))

fit = hs.fit_density({"daily return (%)": returns}, rng=0)
print(fit.summary())

lower, upper = fit.cdf.band(-5)
print(f"A fall of over 5% has a probability of {lower:.1%} to {upper:.1%}.")

fit.plot().savefig("quickstart.png", dpi=100)
print("Wrote quickstart.png")
