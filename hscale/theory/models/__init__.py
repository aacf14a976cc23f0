"""The papers' three exponential families, with log-likelihood n (T(θ) − M(θ)), and users' own."""

from hscale.theory.models.density import DensityModel
from hscale.theory.models.model import Model, Statistic
from hscale.theory.models.own import ExponentialFamily, LogLikelihood, UnknownModel
from hscale.theory.models.poisson import PoissonModel
from hscale.theory.models.white_noise import WhiteNoiseModel, diagonal_information, is_direct

__all__ = [
    "DensityModel",
    "ExponentialFamily",
    "LogLikelihood",
    "Model",
    "PoissonModel",
    "Statistic",
    "UnknownModel",
    "WhiteNoiseModel",
    "diagonal_information",
    "is_direct",
]
