"""Priors with independent coefficients."""

from typing import TypeAlias

from hscale.priors.gaussian import GaussianPrior
from hscale.priors.product import check_scale
from hscale.priors.series import SeriesPrior

Prior: TypeAlias = GaussianPrior | SeriesPrior

__all__ = ["GaussianPrior", "Prior", "SeriesPrior", "check_scale"]
