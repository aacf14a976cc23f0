"""The two papers' results as computations: rates, distances, bounds and simulation studies."""
