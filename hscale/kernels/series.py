"""A series on its quadrature grid and at scattered points, and the transposes of both."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.arrays import output
from hscale._core.kernels import apply_grid
from hscale._core.plans import GridPlan
from hscale.checks import Array, Order
from hscale.priors import check_scale
from hscale.scales import Scale


class Transform:
    """A plan for the values of a series at the nodes of its scale's quadrature rule.

    Both methods also take a stack of arrays. In one dimension a stack fills the vector lanes, so
    it is faster for each series than separate calls.

    Parameters
    ----------
    scale : Scale
    oversampling : int
        Nodes for each basis function on each axis.

    Attributes
    ----------
    grid_shape : tuple of int

    Examples
    --------
    >>> transform = hs.kernels.Transform(hs.CosineScale(2))
    >>> values = transform.synthesize([1.0, 0.5])
    >>> transform.adjoint(transform.weights[0] * values).round(12)
    array([1. , 0.5])
    """

    def __init__(self, scale: Scale, oversampling: int = 2) -> None:
        self.scale = check_scale(scale)
        self.oversampling = checks.integer("oversampling", oversampling)
        checks.check_memory(
            4 * scale.size * self.oversampling**scale.d, f"oversampling={oversampling}", "use less"
        )
        self._grid = GridPlan([basis.quadrature_plan(self.oversampling) for basis in scale.bases])
        self.grid_shape = self._grid.nodes

    @cached_property
    def nodes(self) -> tuple[Array, ...]:
        """The nodes on each axis. The grid is their tensor product."""
        return tuple(basis.quadrature(self.oversampling).nodes.copy() for basis in self.scale.bases)

    @cached_property
    def weights(self) -> tuple[Array, ...]:
        """The weights of the nodes on each axis."""
        rules = (basis.quadrature(self.oversampling) for basis in self.scale.bases)
        return tuple(np.exp(rule.log_weights) for rule in rules)

    def __reduce__(self) -> tuple[type, tuple[Scale, int]]:
        return type(self), (self.scale, self.oversampling)

    def synthesize(self, c: ArrayLike, out: Array | None = None) -> Array:
        """Σ_k c_k e_k at every node."""
        return apply_grid(self._grid, False, c, out)

    def adjoint(self, values: ArrayLike, out: Array | None = None) -> Array:
        """Σ_j values_j e_k(x_j) over the nodes, for every k."""
        return apply_grid(self._grid, True, values, out)


def deliver(result: Array, out: Array | None) -> Array:
    """A finished result, in `out` if there is one."""
    if out is None:
        return result
    output(out, np.shape(result))[...] = result
    return out


def statistic(scale: Scale, points: ArrayLike, out: Array | None = None) -> Array:
    """Σ_i e_k(x_i) for every k. The scale keeps the plan for the next call.

    Examples
    --------
    >>> hs.kernels.statistic(hs.CosineScale(2), [0.0, 0.5]).round(6)
    array([2.      , 1.414214])
    """
    return deliver(check_scale(scale).sums(points)[0], out)


def evaluate(
    scale: Scale, c: ArrayLike, x: ArrayLike, derivative: int | Order = 0, out: Array | None = None
) -> Array:
    """Σ_k c_k e_k, or one of its derivatives, at the points x, as in `Scale.evaluate`."""
    return deliver(check_scale(scale).evaluate(c, x, derivative), out)
