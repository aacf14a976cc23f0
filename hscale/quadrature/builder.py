"""The one place where rules on single axes become a rule for a model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hscale.checks import Array
from hscale.geometry.frames import Frame
from hscale.geometry.regions import StudyRegion
from hscale.quadrature.nodal import AxisNodes, NodalBasis
from hscale.quadrature.polygon_rule import corrected_weights
from hscale.quadrature.tensor import Quadrature


class AxisRule(Protocol):
    """How one axis is integrated, whatever the size of its basis."""

    def nodes(self, axis: Any, fineness: float) -> AxisNodes:
        """The axis' functions on the rule, which has about `fineness` times its fewest nodes."""


@dataclass(frozen=True)
class UnitRule:
    """A bare basis on [0, 1], with `fineness` nodes for each function.

    Unless it is `exact`, a trigonometric axis takes a few more nodes if that makes it faster.
    """

    exact: bool

    def nodes(self, axis: Any, fineness: float) -> AxisNodes:
        """See `AxisRule`."""
        quick = axis.harmonic and not self.exact
        nodal = axis.uniform(fineness * axis.size) if quick else axis.quadrature(int(fineness))
        return AxisNodes(nodal, nodal.nodes)


@dataclass(frozen=True, eq=False)
class PointRule:
    """Given values of y, each of weight 1."""

    y: Array

    def nodes(self, axis: Any, fineness: float) -> AxisNodes:
        """See `AxisRule`."""
        (design,), (offset,) = axis.expand(self.y)
        return AxisNodes(NodalBasis.tabulated(design, axis.position(self.y), offset), self.y)


def build_quadrature(
    rules: Sequence[AxisRule],
    axes: Sequence[Any],
    fineness: float = 1,
    *,
    frame: Frame | None = None,
    region: StudyRegion | None = None,
    columns: Callable[[Sequence[Array]], list[Array]] | None = None,
    log_factor: Callable[[list[Array]], Array] | None = None,
) -> Quadrature:
    """The product of the axes' rules.

    Parameters
    ----------
    rules, axes, fineness
    frame
        From the nodes' y to users' coordinates, for the next two.
    region
        Weights each node by the exposure in its cell's part of the window.
    columns
        Further functions, of users' coordinates.
    log_factor
        Added to the log weights, as a function of y on each axis.
    """
    placed = [rule.nodes(axis, fineness) for rule, axis in zip(rules, axes, strict=True)]
    y, field, covariates = [p.y for p in placed], None, []
    if frame and region and (region.exposure or region.ground or region.window.rings):
        edges = frame.restore_axes([p.edges for p in placed])
        field = _log_exposure(region, edges, frame.restore_axes(y))
    if log_factor is not None:
        field = np.broadcast_to(log_factor(y) + (0 if field is None else field), list(map(len, y)))
    if frame and columns:
        values = columns(np.ix_(*frame.restore_axes(y)))
        covariates = [np.broadcast_to(x, list(map(len, y))).copy() for x in values]
    return Quadrature([p.nodal for p in placed], field, covariates, y)


def _log_exposure(region: StudyRegion, edges: list[Array], nodes: list[Array]) -> Array:
    """The log of its mean over each cell, counting 0 outside the window."""
    if region.exposure is None or len(region.exposure.centres[-1]) == 1:
        edges[2:] = [edge[[0, -1]] for edge in edges[2:]]  # the same at all times
    weights = corrected_weights(region, edges, nodes)
    with np.errstate(divide="ignore"):  # cells in a wavelet's margins have no width
        return np.log(weights / np.maximum(math.prod(np.ix_(*map(np.diff, edges))), 1e-300))
