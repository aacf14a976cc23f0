"""`fit_intensity`: its data and candidates."""
