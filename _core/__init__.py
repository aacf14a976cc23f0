"""Compiled kernels, which know nothing of priors or of users' units."""
