"""The summands of θ, each with its functions, prior and hyperparameters."""
