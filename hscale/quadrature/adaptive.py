"""A rule that closes in on a function's jumps, kinks and narrow peaks."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.polynomial import legendre

from hscale.checks import Array
from hscale.tensors import mesh

# In 1, 2 and 3 dimensions:
_NODES = (12, 6, 5)  # on each axis of a box
_BOXES = (1024, 64, 16)  # on each axis at first, so that no peak wider than 10⁻⁴ goes unseen in 1-D
_TOLERANCE = (1e-13, 1e-10, 1e-8)  # of one box's integral, relative to the function's size
_BUDGET = 2**22  # further points, which a jump along a curve would use up without end
_AT_ONCE = 2**18


def _lobatto(count: int) -> tuple[Array, Array, Array]:
    """Nodes and weights on [0, 1], and the map from values to the last two Legendre coefficients.

    With nodes at the ends, a jump cannot hide next to one.
    """
    last = legendre.Legendre.basis(count - 1)
    x = np.r_[-1, np.sort(last.deriv().roots()), 1]
    weights = 1 / (count * (count - 1) * last(x) ** 2)
    return (x + 1) / 2, weights, np.linalg.inv(legendre.legvander(x, count - 1))[-2:]


def adaptive_rule(
    function: Callable[[Array], Array], shape: Sequence[int], size: float
) -> Iterator[tuple[Array, Array, Array]]:
    """Points of the unit cube, their weights, and the function's values there, in parts.

    Boxes are halved while the function, whose typical `size` is given, is not a polynomial on them.
    They start small enough for a basis of this `shape`. If that takes too many, there are none.
    """
    d = len(shape)
    nodes, weights, tail = _lobatto(_NODES[d - 1])
    offsets, shares = mesh([nodes] * d), mesh([weights] * d).prod(axis=1)
    counts = np.maximum(np.array(shape) // (1 if d == 1 else 2), _BOXES[d - 1])
    if counts.prod() * len(shares) > 2 * _BUDGET:
        return
    corners, widths = mesh([np.arange(count) / count for count in counts]), 1 / counts
    budget = _BUDGET
    while len(corners):
        rough = []
        for part in np.array_split(corners, 1 + len(corners) * len(shares) // _AT_ONCE):
            # The function need not be finite on the cube's faces.
            points = (part[:, None] + offsets * widths).clip(1e-15, 1 - 1e-15)
            values = function(points.reshape(-1, d)).reshape(len(part), -1)
            cubes = values.reshape(-1, *[len(nodes)] * d)
            tails = [np.abs(np.tensordot(cubes, tail, (i + 1, 1))) for i in range(d)]
            errors = np.max([t.reshape(len(part), -1).max(axis=1) for t in tails], axis=0)
            halve = errors * widths.prod() > _TOLERANCE[d - 1] * size
            rough.append(part[halve] if widths.min() > 1e-14 else part[:0])
            if (cost := len(rough[-1]) * 2**d * len(shares)) > budget or not cost:
                rough[-1], halve[:], cost = part[:0], False, 0
            budget -= cost
            masses = np.tile(shares * widths.prod(), np.count_nonzero(~halve))
            yield points[~halve].reshape(-1, d), masses, values[~halve].ravel()
        widths = widths / 2
        corners = (np.concatenate(rough)[:, None] + mesh([np.arange(2)] * d) * widths).reshape(
            -1, d
        )
