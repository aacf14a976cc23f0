"""How much clusters of points inflate the variance of counts, from the pattern's spectrum."""

import math

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.intensity.candidate import IntensityCandidate
from hscale.inference.conjugate import approximate
from hscale.inference.laplace import Laplace
from hscale.scales.cosine import CosineBasis
from hscale.tensors import along_axes


def _plain_masses(laplace: Laplace) -> Array:
    """The expected count at each node, under the model without its series."""
    ((_, terms),) = laplace.model.without_series
    model = laplace.model.with_terms(terms)
    return approximate(model, model.phi(laplace.named)).mode.hessian.curvature.masses


def _whittle(squares: Array, shapes: Array) -> tuple[Array, Array]:
    """The log-likelihood and the weights, if squares / (1 + weights @ shapes) are χ² on 1 degree.

    `shapes` is (models, components, frequencies).
    """
    weights = np.ones(shapes.shape[:2])
    for _ in range(60):
        means = 1 + np.einsum("mc,mcf->mf", weights, shapes)[:, None]
        weights *= np.vecdot(shapes, squares / means**2) / (np.vecdot(shapes, 1 / means) + 1e-300)
    return -(np.log(means) + squares / means).sum(axis=(1, 2)) / 2, weights


def inflation(candidate: IntensityCandidate, laplace: Laplace) -> float:
    """The factor by which many small clusters raise the variance of a large region's count.

    Clusters add a plateau to the spectrum, whereas a smooth intensity's falls from the start.
    """
    data, d = candidate.data, candidate.data.frame.d
    if not laplace.model.predictor.series or laplace.freedom.sum() < defaults.CLUSTER_FREEDOM:
        return 1
    sides, widest = np.ones(d) if data.sides is None else data.sides, defaults.WIDEST_CLUSTER[d - 1]
    matern, drawn = candidate.matern, laplace.series_values
    slow = (matern.axis_lengths(drawn) * sides).min() > 4 * widest
    if slow and matern.alpha(drawn) > 1.5 and not candidate.fine:
        return 1
    counts = np.ceil(defaults.SPECTRUM_FUNCTIONS[d - 1] * sides / sides.prod() ** (1 / d))
    counts = np.minimum(
        counts, (1 - 2 * np.array(candidate.margins)) * candidate.limits(candidate.margins)
    )
    bases = [CosineBasis(max(int(count), 2)) for count in counts]
    omega = np.sqrt(
        sum(np.ix_(*[(b.frequencies / s) ** 2 for b, s in zip(bases, sides, strict=True)]))
    )
    nodes, masses = laplace.mode.hessian.curvature.quadrature.y, _plain_masses(laplace)
    tables = [basis.design(y) for basis, y in zip(bases, nodes, strict=True)]
    designs = [basis.design(y) for basis, y in zip(bases, data.measure.nodes, strict=True)]
    sums, adjoint = data.tempering * data.measure.sums(designs), [table.T for table in tables]
    # A broad kernel takes out the trend, which a window's edge would spread over all frequencies.
    broad = np.exp(-((defaults.TREND_WIDTH[d - 1] * omega) ** 2) / 2)
    seen, expected = (along_axes(tables, broad * c) for c in (sums, along_axes(adjoint, masses)))
    masses = masses * np.maximum(seen, 0) / np.maximum(expected, 1e-9 * expected.max())
    residuals, used = sums - along_axes(adjoint, masses), broad < 0.3
    variances = along_axes([table**2 for table in adjoint], masses) * (1 - broad) ** 2
    squares, omega = residuals[used] ** 2 / (variances[used] + 1e-300), omega[used]
    if len(squares) < 30:
        return 1
    widths = widest * np.append(2 ** (np.arange(-10, 5) / 3), 1e3)
    smooth = np.broadcast_to((omega / omega.min()) ** -5, (len(widths), len(omega)))
    shapes = np.stack([smooth, np.exp(-np.minimum(np.outer(widths, omega) ** 2, 500))], axis=1)
    values, weights = _whittle(squares, shapes)
    best = values.argmax()
    if values[best] < values[-1] + defaults.CLUSTER_NATS or widths[best] > widest:
        return 1
    # One wave, or a few peaks, can raise the spectrum too.
    wave = (squares / (1 + weights[best] @ shapes[best])).max() > 3 * math.log(len(squares)) + 8
    field, shares = along_axes(tables, residuals * used) ** 2, masses / masses.sum()
    kurtosis = np.vdot(shares, field**2) / np.vdot(shares, field) ** 2
    if wave or kurtosis > defaults.CLUSTER_KURTOSIS:
        return 1
    # A falling part that is not needed cannot be negative, so it only takes from the plateau.
    alone, heights = _whittle(squares, shapes[:-1, 1:])
    needed = values[best] > alone.max() + defaults.CLUSTER_NATS
    return 1 + float(weights[best, 1] if needed else heights[alone.argmax(), 0])
