"""Bayesian densities, intensities and signals, with their derivatives and credible bands."""

import os
from importlib import import_module
from pkgutil import extend_path
from types import ModuleType

# In a source checkout this folder hides the installed one, which has the compiled core.
__path__ = extend_path(__path__, __name__)

from hscale.fits.density.entry import fit_density
from hscale.fits.intensity.entry import fit_intensity
from hscale.fits.signal.entry import fit_signal
from hscale.functions.random_function import RandomFunction
from hscale.geometry.covering import smooth
from hscale.geometry.rasters import Raster
from hscale.likelihoods.responses import Response
from hscale.priors import GaussianPrior, SeriesPrior
from hscale.priors.hyperparameters import Hyperparameter
from hscale.results.conditional import ConditionalFit
from hscale.results.density import DensityFit
from hscale.results.groups import GroupFits
from hscale.results.intensity import IntensityFit
from hscale.results.loading import load
from hscale.results.signal import SignalFit
from hscale.results.survival import SurvivalFit
from hscale.runtime import shield as _shield
from hscale.scales import CosineScale, FourierScale, WaveletScale
from hscale.scales.levels import holder_norm, log_sobolev_norm, resolutions
from hscale.terms.protocol import Curves, Term
from hscale.theory.balls import CredibleBall, credible_ball
from hscale.theory.contraction import contraction_study
from hscale.theory.convolution import ConvolutionBand, convolution_band
from hscale.theory.coverage import coverage_study
from hscale.theory.curves import LossCurve
from hscale.theory.distances import wasserstein
from hscale.theory.divergences import derivative_error, fisher_divergence, hellinger
from hscale.theory.gaussian import GaussianPosterior, laplace
from hscale.theory.link import link_constants
from hscale.theory.log_posterior import LogPosterior
from hscale.theory.models import (
    DensityModel,
    ExponentialFamily,
    LogLikelihood,
    PoissonModel,
    Statistic,
    WhiteNoiseModel,
)
from hscale.theory.norm_sets import L2Ball, SupBand, l2_ball, sup_band
from hscale.theory.posterior import Posterior
from hscale.theory.rate_study import ContractionStudy
from hscale.theory.rates import contraction_conditions, contraction_rate, single_geometry_rate
from hscale.theory.set_study import CoverageStudy
from hscale.theory.solve import sample
from hscale.theory.split import error_split
from hscale.theory.stability import poincare_constant, stability
from hscale.theory.summaries import credible_interval
from hscale.theory.truths import Truth
from hscale.theory.white_noise import goodness_of_fit, white_noise_distance

__all__ = [
    "ConditionalFit",
    "ContractionStudy",
    "ConvolutionBand",
    "CosineScale",
    "CoverageStudy",
    "CredibleBall",
    "Curves",
    "DensityFit",
    "DensityModel",
    "ExponentialFamily",
    "FourierScale",
    "GaussianPosterior",
    "GaussianPrior",
    "GroupFits",
    "Hyperparameter",
    "IntensityFit",
    "L2Ball",
    "LogLikelihood",
    "LogPosterior",
    "LossCurve",
    "PoissonModel",
    "Posterior",
    "RandomFunction",
    "Raster",
    "Response",
    "SeriesPrior",
    "SignalFit",
    "Statistic",
    "SupBand",
    "SurvivalFit",
    "Term",
    "Truth",
    "WaveletScale",
    "WhiteNoiseModel",
    "contraction_conditions",
    "contraction_rate",
    "contraction_study",
    "convolution_band",
    "coverage_study",
    "credible_ball",
    "credible_interval",
    "derivative_error",
    "error_split",
    "fisher_divergence",
    "fit_density",
    "fit_intensity",
    "fit_signal",
    "get_include",
    "goodness_of_fit",
    "hellinger",
    "holder_norm",
    "l2_ball",
    "laplace",
    "link_constants",
    "load",
    "log_sobolev_norm",
    "poincare_constant",
    "resolutions",
    "sample",
    "single_geometry_rate",
    "smooth",
    "stability",
    "sup_band",
    "wasserstein",
    "white_noise_distance",
]

_LAZY_MODULES = ("kernels", "reference", "sklearn")


def get_include() -> str:
    """The folder of `hscale.h`, for building extension modules in C and C++."""
    return os.path.join(os.path.dirname(__file__), "include")


_shield(globals())


def __getattr__(name: str) -> ModuleType:
    if name in _LAZY_MODULES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
