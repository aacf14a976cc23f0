"""Bayesian densities, intensities and signals, with their derivatives and credible bands."""

from pkgutil import extend_path

# In a source checkout this folder hides the installed one, which has the compiled core.
__path__ = extend_path(__path__, __name__)

from hscale.inference.solve import GaussianPosterior, laplace, sample
from hscale.models import DensityModel, PoissonModel, Statistic, WhiteNoiseModel
from hscale.posterior.draws import Posterior
from hscale.priors import GaussianPrior
from hscale.scales import CosineScale, FourierScale, WaveletScale
from hscale.fits.density import fit_density
