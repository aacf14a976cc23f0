"""What is done with draws: diagnostics, random functions and bands."""
