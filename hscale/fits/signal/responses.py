"""Responses of any family, summed at the nodes of a grid."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np

from hscale import checks, defaults
from hscale.checks import Array
from hscale.data.tables import Chunk
from hscale.fits.signal.data import SignalData, observed
from hscale.geometry.frames import Frame
from hscale.inference.candidates import most_for_points
from hscale.likelihoods.counts import Counted
from hscale.likelihoods.responses import Response, ResponseLikelihood
from hscale.quadrature.builder import PointRule, build_quadrature
from hscale.terms.axes import Axis
from hscale.terms.predictor import Extras


class ResponseRows:
    """Rows, each at its nearest node. An axis' nodes are its own values, unless they are many."""

    unit, constant, level_sd = 1.0, 0.0, defaults.RESPONSE_LEVEL_SD

    def __init__(self, data: SignalData, response: Response, size: float = 1.0) -> None:
        """A `Counted` response is out of this `size`, unless the table has one for each row."""
        self.data, self.response, d = data, response, data.frame.d
        self.line, most = 0 * data.line, defaults.RESPONSE_NODES[d - 1]
        self.nodes = [
            y if y is not None and len(y) <= most else (np.arange(most) + 0.5) / most
            for y in data.coordinates
        ]
        self.distinct = np.minimum(data.distinct, most / 4)
        self.most_functions, self.farthest_wave = most_for_points(data.n, d), most // 8
        self._sums = data.table.reduce(partial(_sums, data.frame, self.nodes, response, size))
        if isinstance(response, Counted):
            if not (sizes := self._sums[1].sum()):
                raise ValueError(f"{response.size_name} is 0 in every row")
            self.line[0] = response.centre(self._sums[0].sum(), sizes)

    def about(self, line: Array) -> "ResponseRows":
        """The same rows, with θ measured from another line."""
        other = copy.copy(self)
        other.line = line
        return other

    def likelihood(
        self, axes: Sequence[Axis], extras: Extras, limits: Array, often: bool = True
    ) -> ResponseLikelihood:
        """The likelihood of these functions."""
        rules, frame = [PointRule(y) for y in self.nodes], self.data.frame
        quadrature = build_quadrature(rules, axes, frame=frame, columns=extras.standardised)
        return ResponseLikelihood(self.response, quadrature, self._sums, self.line[0])


def _sums(frame: Frame, nodes: list[Array], response: Response, size: float, chunk: Chunk) -> Array:
    """One chunk's statistics, as (statistics, *nodes)."""
    points, values, counts, weights = observed(chunk)
    if isinstance(response, Counted):
        sizes = chunk.extras.get(response.size_name, np.full(len(chunk.points), size))
        statistics = response.sized(values, sizes[~np.isnan(chunk.extras["y"])])
    else:
        statistics = checks.finite("family's statistics", response.statistics(values))
    if statistics.ndim != 2 or statistics.shape[1] != len(values):
        raise ValueError(
            f"family's statistics must have shape (statistics, {len(values)}), "
            f"not {statistics.shape}"
        )
    shape, pairs = [len(y) for y in nodes], zip(nodes, frame.standardise(points).T, strict=True)
    nearest = [np.searchsorted((y[1:] + y[:-1]) / 2, column) for y, column in pairs]
    node = np.ravel_multi_index(nearest, shape)
    totals = [np.bincount(node, row * counts * weights, np.prod(shape)) for row in statistics]
    return np.reshape(totals, (-1, *shape))
