"""Whether a map that was fitted as isotropic has a grain, and at what angle."""

import math

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.inference.laplace import Laplace
from hscale.priors.maps import IsotropicPrior
from hscale.quadrature.gauss import gauss_panels
from hscale.scales.basis import Basis


def _slopes(basis: Basis) -> Array:
    """∫ e_k′ e_m, by which a derivative is projected on the basis."""
    x, weights = gauss_panels(np.linspace(0, 1, basis.size // 4 + 2), 12)
    return (basis.design(x, 1).T * weights) @ basis.design(x)


def _grain(laplace: Laplace, prior: IsotropicPrior) -> tuple[float, float, float]:
    """A score test of isotropy: its χ² on two degrees of freedom, the angle, and the eccentricity.

    The score is the structure tensor of the whitened field, smoothed by the prior's own length.
    """
    predictor = laplace.model.predictor
    assert predictor.series is not None
    slots, shape = predictor.slots(predictor.series), [len(w) for w in prior.frequencies]
    values = laplace.series_values
    lengths = prior.axis_lengths(values) / math.sqrt(2 * prior.alpha(values))
    scaled = [length * omega for length, omega in zip(lengths, prior.frequencies, strict=True)]
    squares = [omega**2 for omega in np.ix_(*scaled)]
    bracket = 1 + sum(squares)
    g = np.append(0, laplace.mode.u[slots]).reshape(shape) / np.sqrt(bracket)
    informed = np.append(0, laplace.freedom[slots]).reshape(shape).clip(0)
    informed *= (squares[0] + squares[1]) / bracket
    if (freedom := informed.sum() ** 2 / ((informed**2).sum() + 1e-300)) < defaults.DIRECTION_CHI2:
        return 0, 0, 0
    xx, yy = (np.sum(square * g**2) for square in squares[:2])
    dx, dy = (
        _slopes(axis.basis) * length * axis.warp.factor
        for axis, length in zip(predictor.axes[:2], lengths, strict=False)
    )
    xy = np.vdot(np.einsum("km,kl...->ml...", dx, g), np.einsum("ln,kl...->kn...", dy, g))
    eccentricity = math.hypot(xx - yy, 2 * xy) / (xx + yy + 1e-300)
    return freedom * eccentricity**2, (math.atan2(2 * xy, xx - yy) + math.pi) / 2, eccentricity


def directed(candidate: IntensityCandidate, laplace: Laplace) -> IntensityCandidate | None:
    """The same with lengths along and across a direction, if the fit so far points to one."""
    if not laplace.model.predictor.series or not isinstance(candidate.matern, IsotropicPrior):
        return None
    chi2, angle, eccentricity = _grain(laplace, candidate.matern)
    if chi2 < defaults.DIRECTION_CHI2 or eccentricity < defaults.ECCENTRICITY:
        return None
    guess, stretch = laplace.named, 1.5 * min(eccentricity, 0.95)
    along, across = guess["length[0]"] + stretch, guess["length[0]"] - stretch / 4
    if candidate.options.dyadic:  # wavelets cannot turn, so each axis gets a length of its own
        quarters, angle, sides = round(2 * angle / math.pi), 0, np.log(candidate.matern.sides)
        along, across = np.roll([along, across], quarters) - sides[:2]
    guess |= {"length[0]": along, "length[1]": across}
    log_odds = candidate.log_odds + defaults.DIRECTION_LOG_ODDS
    return candidate.resumed(laplace, angle=angle, guess=guess, log_odds=log_odds)
