"""The three exponential families, whose log-likelihood is n (T(θ) − M(θ))."""

from hscale.theory.models.density import DensityModel
from hscale.theory.models.model import Model, Statistic
from hscale.theory.models.poisson import PoissonModel
from hscale.theory.models.white_noise import WhiteNoiseModel

__all__ = ["DensityModel", "Model", "PoissonModel", "Statistic", "WhiteNoiseModel"]
