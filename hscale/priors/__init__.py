"""Priors with independent coefficients."""

from typing import TypeAlias

from hscale.priors.gaussian import GaussianPrior, check_scale
from hscale.priors.series import SeriesPrior

Prior: TypeAlias = GaussianPrior | SeriesPrior

__all__ = ["GaussianPrior", "Prior", "SeriesPrior", "check_scale", "regularity"]


def regularity(prior: Prior) -> float:
    """The order below which the prior's draws have finite Sobolev norms: its alpha or gamma."""
    return prior.alpha if isinstance(prior, GaussianPrior) else prior.gamma
