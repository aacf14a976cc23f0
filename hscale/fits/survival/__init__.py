"""Densities of censored and truncated values, by way of their hazard."""
