"""The symbol of the Hessian, and the preconditioner that needs no matrix.

With ρ(x) the expected count per unit volume, H acts on a wave of index k near x as multiplication
by 1 + ρ(x) sd_k². The inverse square root of that is separated into a few products of a function
of k and a function of x, each of which costs one fast transform.
"""

from functools import partial

import numpy as np

from hscale._core.plans import GridPlan
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.hessian import Hessian

_LEVELS = 48  # of log ρ and of log sd, in the table that is separated
_ACCURACY = 0.03  # relative, of the separated symbol
_MOST_TERMS = 6
_NEGLIGIBLE = 0.15  # ρ sd² below which a coefficient is left to the diagonal


def symbol_root(hessian: Hessian, batched: bool) -> partial[Root]:
    """The preconditioner, still open to a correction of low rank."""
    from scipy.ndimage import gaussian_filter

    quadrature, sd = hessian.curvature.quadrature, hessian.sd
    shape = quadrature.grid.shape
    series_sd = sd[: quadrature.modes].reshape(shape)
    reach = (
        np.argwhere(hessian.curvature.typical_rate * series_sd**2 > _NEGLIGIBLE).max(
            axis=0, initial=1
        )
        + 1
    )
    axes = [
        axis.harmonic.leading(count) for axis, count in zip(quadrature.axes, reach, strict=True)
    ]
    grid = GridPlan([axis.plan for axis in axes])
    head = np.ravel_multi_index(np.indices(grid.shape).reshape(len(axes), -1), shape)
    rate = hessian.curvature.rate(grid.nodes)

    # The posterior takes a wavelength or so to widen beyond the edge of the data.
    rate = np.maximum(rate, 0.7 * gaussian_filter(rate, 1.5))
    variance, mean_rate = sd[head] ** 2, rate.mean()
    gains, fields = _separate(rate, variance, mean_rate)
    diagonal = sd * (1 + hessian.information) ** -0.5
    diagonal[head] = sd[head] * (1 + mean_rate * variance) ** -0.5
    symbol = grid, gains, fields / grid.node_count
    return partial(Root, diagonal, batched, head, symbol=symbol)


def _separate(rate: Array, variance: Array, mean_rate: float) -> tuple[Array, Array]:
    """Gains and fields with 1 + Σ_j gain_j(k) field_j(x) ≈ √((1 + ρ̄ sd²) / (1 + ρ sd²))."""
    # Where the rate is far below its mean the symbol is huge and varies too fast to be trusted.
    log_rate = np.log(np.maximum(rate, 0.01 * mean_rate))
    log_variance = np.log(np.clip(mean_rate * variance, 1e-4, 1e6) / mean_rate)
    rates = np.linspace(log_rate.min(), log_rate.max() + 1e-9, _LEVELS)
    variances = np.linspace(log_variance.min(), log_variance.max() + 1e-9, _LEVELS)[:, None]
    ratio = np.sqrt((1 + mean_rate * np.exp(variances)) / (1 + np.exp(variances + rates)))
    weights = np.sqrt(ratio[-1])  # so that errors are small relative to the symbol
    left, values, right = np.linalg.svd((ratio - 1) / weights)
    left, right = left * values, right * weights
    for terms in range(1, _MOST_TERMS + 1):
        if np.abs((1 + left[:, :terms] @ right[:terms]) / ratio - 1).max() < _ACCURACY:
            break
    gains = [np.interp(log_variance, variances[:, 0], column) for column in left.T[:terms]]
    return np.array(gains), np.array([np.interp(log_rate, rates, row) for row in right[:terms]])
