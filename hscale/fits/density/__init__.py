"""`fit_density`: its data, base densities and candidates."""
