"""When correlated noise is worth a fit, and the candidate that has it."""

import math

import numpy as np

from hscale import defaults
from hscale.fits.signal.candidate import SignalCandidate
from hscale.fits.signal.gaussian import GaussianRows
from hscale.fits.signal.residuals import candidate_of, resumed
from hscale.inference.search import Estimate
from hscale.terms.fine_noise import PREFIX

_BUSY = 0.08  # degrees of freedom for each sample, from which a series may be following noise
_ROUGH = 2.5, 15  # or an alpha below the first, with more degrees of freedom than the second


def suspected(estimate: Estimate) -> bool:
    """Whether the series is rough enough to be noise, or leaves residuals of low frequency."""
    candidate, laplace = candidate_of(estimate), estimate.laplace
    predictor = laplace.model.predictor
    freedom = laplace.freedom[: predictor.modes].reshape(predictor.shape)
    alpha = candidate.matern.alpha(laplace.series_values)
    busy = freedom.sum() > max(_BUSY / candidate.spacing.prod(), 8)
    if busy or (alpha < _ROUGH[0] and freedom.sum() > _ROUGH[1]) or outgrown(estimate):
        return True
    if (squares := candidate.spectrum(laplace)) is None:
        return False
    spare = 1 - np.pad(
        freedom, [(0, a - b) for a, b in zip(squares.shape, freedom.shape, strict=True)]
    )
    indices = np.ix_(*[np.arange(size) for size in squares.shape])
    radius = np.sqrt(sum(k**2 for k in indices))
    rings = np.log2(np.maximum(radius, 1)).astype(int).ravel()
    excess, weight = (np.cumsum(np.bincount(rings, v.ravel())) for v in (squares - spare, spare**2))
    overlap = math.prod(1 - 2 * margin for margin in candidate.margins)  # of neighbouring waves
    return bool(
        (excess > defaults.SUSPICIOUS_Z * np.sqrt(2 * weight / overlap) + 2 / overlap).any()
    )


def outgrown(estimate: Estimate) -> bool:
    """Whether its basis has been held back by a limit."""
    candidate = candidate_of(estimate)
    size = math.prod(candidate.sizes)
    if size < 0.7 * candidate.most:
        return False
    return bool(estimate.laplace.freedom[size // 2 : size].mean() > defaults.UNINFORMED[0])


def band_edge(estimate: Estimate) -> int | None:
    """An index beyond the basis' limit after which the power falls too steeply for noise."""
    candidate = candidate_of(estimate)
    if math.isinf(candidate.most) or (squares := candidate.spectrum(estimate.laplace)) is None:
        return None
    edges = (candidate.most * 2 ** (np.arange(-2, 40) / 2)).astype(int)
    edges = edges[edges < len(squares) / 1.1]
    power = np.array([band.mean() for band in np.split(squares, edges)[1:]])
    steep = np.flatnonzero(power[:-2] > defaults.STEEPEST_NOISE * power[2:])
    return int(edges[steep[-1] + 1]) if len(steep) else None


def correlated(estimate: Estimate) -> SignalCandidate:
    """The same model with fine-scale noise, on a basis that reaches it, and a smoother start."""
    candidate, laplace = candidate_of(estimate), estimate.laplace
    rows, d, log_odds = candidate.rows, len(candidate.sizes), defaults.CORRELATED_LOG_ODDS
    if isinstance(rows, GaussianRows) and rows.known:
        rows, log_odds = rows.learned, log_odds + defaults.UNDERSTATED_LOG_ODDS
    margins = tuple(min(margin, 1 / 8) for margin in candidate.margins)
    old, new = (1 - 2 * np.array(m) for m in (candidate.margins, margins))
    within = np.minimum(1 / candidate.spacing, defaults.FINE_NOISE_FUNCTIONS[d - 1])
    if not isinstance(rows, GaussianRows):  # chains are slow on a large basis
        within = np.minimum(within, candidate.rows.farthest_wave / 3)
    wanted = np.maximum(within, candidate.sizes * old) / new
    sizes = candidate.options.sizes_within(wanted, candidate.limits(margins))
    guess = {key: value for key, value in laplace.named.items() if key != "alpha"}
    for key in (f"length[{axis}]" for axis in range(d)):
        guess[key] = max(guess[key], math.log(0.08))
    white = getattr(laplace.mode.likelihood, "noise", 0.15)
    guess |= {"noise": math.log(0.8 * white), PREFIX + "amplitude": math.log(1.2 * white)}
    changes = {"rows": rows, "log_odds": candidate.log_odds + log_odds, "guess": guess}
    return resumed(estimate, correlated=True, sizes=sizes, margins=margins, **changes)
