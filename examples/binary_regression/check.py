"""Compare the compiled sampler with integration over a grid of two coefficients."""

import binary_regression
import numpy as np

successes, trials, sd = np.array([3.0, 3, 2, 3, 1, 1, 0, 1]), 3, np.array([1.5, 1.0])
draws = binary_regression.sample(successes, trials, sd, 100_000)

c = np.mgrid[-5:5:0.04, -5:5:0.04].reshape(2, -1).T
theta = c[:, :1] + c[:, 1:] * np.sqrt(2) * np.cos(np.pi * (np.arange(8) + 0.5) / 8)
log_likelihood = (successes * theta - trials * np.logaddexp(0, theta)).sum(axis=1)
weights = np.exp(log_likelihood - ((c / sd) ** 2).sum(axis=1) / 2)
for power in (1, 2):
    sampled, exact = (draws**power).mean(axis=0), np.average(c**power, 0, weights)
    print(f"moment {power}: sampled {sampled.round(3)}, integrated {exact.round(3)}")
    np.testing.assert_allclose(sampled, exact, rtol=0.02, atol=0.005)
