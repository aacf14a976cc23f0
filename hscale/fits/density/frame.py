"""Standardised coordinates for a density's data."""

from dataclasses import replace

import numpy as np

from hscale.checks import Array
from hscale.data.grids import Grid
from hscale.data.overview import marginal, quantiles
from hscale.defaults import WORTH_SHEARING
from hscale.geometry.frames import Frame
from hscale.quadrature.supports import bulk_range


def correlation_of(y: Array, masses: Array, periodic: Array) -> Array:
    """The correlation matrix, with periodic and constant axes as independent of the rest."""
    centred = (y - np.average(y, axis=0, weights=masses)) * np.sqrt(masses)[:, None] * ~periodic
    centred /= np.linalg.norm(centred, axis=0) + 1e-300
    correlation = centred.T @ centred
    np.fill_diagonal(correlation, 1)
    return correlation


def standard_frame(
    argument: str, points: Array, masses: Array, n: float, found: list[Grid], box: Frame
) -> tuple[Frame, Array]:
    """Centre, scale and decorrelate the bulk of the data, and say which points are in the bulk."""
    columns, low, high, periodic = box.columns, box.low, box.high, box.periodic
    centre, scale, typical = low.copy(), high - low, np.ones(len(points), bool)
    for axis, (column, x) in enumerate(zip(columns, points.T, strict=True)):
        values, totals = marginal(x, masses)
        if not periodic[axis]:
            first, last = bulk_range(values, totals, n)
            inside = (first <= x) & (x <= last)
            centre[axis], span = quantiles(values, totals, [0.5])[0], (last - first) or 1.0
            relative = (x[inside] - centre[axis]) / span
            variance = np.cov(relative, aweights=masses[inside], ddof=0)
            scale[axis] = max(span * np.sqrt(variance), found[axis].resolution / 2, 1e-6 * span)
            if scale[axis] < 1e-300:
                raise ValueError(f"{argument} is too small in magnitude; rescale {column.name!r}")
            typical &= inside
    frame = Frame(columns, centre, np.diag(1 / scale), low, high, periodic)
    correlation = correlation_of(frame.standardise(points[typical]), masses[typical], periodic)
    if np.linalg.eigvalsh(correlation)[0] < 1e-11:
        flat = "on a line" if np.linalg.matrix_rank(correlation, 1e-11) == 1 else "in a plane"
        raise ValueError(
            f"{argument} is collinear: its points lie {flat}, so they have no density in "
            f"{len(columns)} dimensions; drop a column"
        )
    # Only an axis with no bounds can be sheared, and only if its rounding stays negligible.
    residuals = np.diag(np.linalg.inv(correlation)) ** -0.5 * scale
    exact = [r.resolution < 0.1 * residual for r, residual in zip(found, residuals, strict=True)]
    free = np.isinf(low) & np.isinf(high) & exact
    order, shear = np.argsort(free, kind="stable"), np.eye(len(columns))
    for position, axis in enumerate(order):
        earlier = order[:position]
        slopes = np.linalg.solve(correlation[np.ix_(earlier, earlier)], correlation[earlier, axis])
        explained = slopes @ correlation[earlier, axis]
        if free[axis] and explained > WORTH_SHEARING:
            shear[axis, earlier] = -slopes
            shear[axis] /= np.sqrt(1 - explained)
    return replace(frame, matrix=shear / scale), typical
