"""Compare the C module's draws with NumPy's, which are weighted draws from the prior."""

import numpy as np
import poisson_counts

counts, exposure, sd = np.array([4.0, 2, 3, 0, 1, 0]), 8.0, np.array([0.7, 0.5, 0.3])
curves = np.empty((50_000, 6))
poisson_counts.sample(counts, exposure, sd, curves)

cosines = np.sqrt([[1], [2], [2]]) * np.cos(np.pi * np.outer(range(3), np.arange(6) + 0.5) / 6)
theta = np.random.default_rng(0).normal(0, sd, (10**6, 3)) @ cosines
weights = np.exp(theta @ counts - exposure * np.exp(theta).mean(axis=1))
for power in (1, 2):
    sampled, weighted = (curves**power).mean(axis=0), np.average(theta**power, 0, weights)
    print(f"moment {power}: C {sampled.round(2)}, NumPy {weighted.round(2)}")
    np.testing.assert_allclose(sampled, weighted, atol=0.02)
