"""`fit_signal`: its data and candidates."""
