"""Finding a cycle that a smooth fit has taken for noise.

A search from a smooth prior cannot see one: the evidence is flat until the prior reaches it.
"""

import math
from collections.abc import Sequence

import numpy as np

from hscale.checks import Array
from hscale.defaults import WAVE_PROMINENCE
from hscale.likelihoods.points import PointCurvature
from hscale.quadrature.measures import Atoms, Gridded, Measure
from hscale.scales import CosineScale
from hscale.terms.axes import Axis

_REACH = (2048, 256, 48)  # the most cosines on each axis, in 1, 2 and 3 dimensions


def strongest(squares: Array) -> Array | None:
    """The index of the largest of some squared z-scores, if noise cannot explain it."""
    if squares.max() < 3 * math.log(squares.size) + 8:
        return None
    return np.array(np.unravel_index(np.argmax(squares), squares.shape))


def missed_wave(
    axes: Sequence[Axis], data: Measure, weight: float, fit: PointCurvature, limits: Array
) -> Array | None:
    """The index of a cosine, within `limits`, along which `weight` × data plainly exceed a fit."""
    sizes = [axis.basis.size for axis in axes]
    reach = min(2 ** math.ceil(math.log2(limits.max())), _REACH[len(axes) - 1])  # plans are cached
    positions = tuple(axis.position(y) for axis, y in zip(axes, data.nodes, strict=True))
    residuals = weight * _cosine_sums(type(data)(positions, data.masses), reach)
    nodes = tuple(np.clip(axis.nodes, 0, 1) for axis in fit.quadrature.axes)
    # Much beyond the basis the rule would alias, and the fit has little.
    resolved = tuple(slice(3 * size // 2) for size in sizes)
    residuals[resolved] -= _cosine_sums(Gridded(nodes, fit.masses), reach)[resolved]
    squares = residuals[tuple(slice(int(limit)) for limit in limits)] ** 2 / max(fit.count, 1)
    if (index := strongest(squares)) is None:
        return None
    # Edges and clusters raise a whole band of frequencies, whereas a cycle stands alone.
    below = squares[tuple(slice(k // 2, k + 1) for k in index)]
    above = squares[tuple(slice(k, 3 * k // 2 + 16) for k in index)]
    around = max(np.median(below), np.median(above))
    return index if squares.max() > WAVE_PROMINENCE * around else None


def _cosine_sums(measure: Measure, count: int) -> Array:
    scale = CosineScale((count,) * len(measure.nodes))
    if isinstance(measure, Atoms) or scale.d == 1:
        return scale.weighted_sums(np.column_stack(measure.nodes), measure.masses[None])[0]
    return measure.sums([scale.bases[0].design(t) for t in measure.nodes])
