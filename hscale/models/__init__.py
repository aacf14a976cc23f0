"""The three exponential families, whose log-likelihood is n (T(θ) − M(θ))."""

from hscale.models.density import DensityModel
from hscale.models.model import Model, Statistic
from hscale.models.poisson import PoissonModel
from hscale.models.white_noise import WhiteNoiseModel

__all__ = ["DensityModel", "Model", "PoissonModel", "Statistic", "WhiteNoiseModel"]
