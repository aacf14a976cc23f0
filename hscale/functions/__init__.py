"""Random functions, their calculus and their bands."""
