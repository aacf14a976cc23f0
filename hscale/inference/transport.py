"""Coordinates in which the posterior under a product prior is nearly a standard normal."""

import numpy as np

from hscale import defaults
from hscale._core.roots import Root
from hscale._core.transports import LAWS, TransportMap
from hscale.checks import Array
from hscale.inference.marginals import Marginals

REACH = 5.0  # of the tables; 1 draw in 2 million lies beyond, where the map goes on as a line


class Transport:
    """c_k = T_k(v_k), where the cubic spline T_k takes a standard normal to the k-th marginal.

    Where the data tie coefficients closely to each other, curved maps would bend that narrow ridge.
    Those maps are straightened, and the chain then feels what is left of the prior as a force.

    Attributes
    ----------
    misfit : float
        The variance of the error that the splines add to the log posterior. Near 1, it alone would
        have a third of the proposals rejected.
    """

    def __init__(self, marginals: Marginals) -> None:
        self.marginals = marginals
        density, weights = marginals.density, marginals.weights
        for cells in defaults.TRANSPORT_CELLS:
            self._knots, self._step = np.linspace(-REACH, REACH, cells + 1, retstep=True)
            table = marginals.parabolas.quantiles(density, weights, self._knots)[0]
            # Fritsch and Carlson's limit on the slopes keeps each cubic increasing.
            rises = np.pad(np.diff(table[..., 0]), [(0, 0), (1, 1)], mode="edge")
            limit = 2.9 * np.minimum(rises[:, 1:], rises[:, :-1])
            table[..., 1] = np.minimum(table[..., 1] * self._step, limit)
            self._tables = np.pad(table, [(0, -len(table) % 8), (0, 0), (0, 0)])
            self.misfit = self._misfit()
            if self.misfit < defaults.TRANSPORT_MISFIT / 4:
                break
        if self.misfit < defaults.TRANSPORT_MISFIT:
            self._straighten()

    def _excess(self, rows: Array, s: Array | float) -> tuple[Array, Array]:
        """v at the share s of every cell, and there the marginal's log density over a normal's."""
        (y, d), (end, d_end) = (
            self._tables[rows, part].transpose(2, 0, 1) for part in np.s_[:-1, 1:]
        )
        cube = d + d_end - 2 * (end - y)
        square = end - y - d - cube
        c, v = ((cube * s + square) * s + d) * s + y, self._knots[:-1] + s * self._step
        origin, slope, curvature = (part[rows, None] for part in self.marginals.parabolas)
        logs = self.marginals.density.log(c / self.marginals.weights[rows, None])
        logs += (c - origin) * (slope - curvature * (c - origin) / 2)
        return v, logs + np.log((3 * cube * s + 2 * square) * s + d) + v**2 / 2

    @np.errstate(all="ignore")
    def _misfit(self) -> float:
        """From one point in each cell, for some of the coefficients."""
        (free,) = self.marginals.weights.nonzero()
        if not (np.isfinite(self._tables).all() and (np.diff(self._tables[free, :, 0]) > 0).all()):
            return np.inf
        some = free[:: max(1, len(free) // 128)]
        v, errors = self._excess(
            some, np.random.default_rng(0).random((len(some), len(self._knots) - 1))
        )
        errors = (errors - np.median(errors, axis=1, keepdims=True)).clip(-3, 3)
        return len(free) * float(np.average(errors**2, weights=np.exp(-(v**2) / 2)))

    @np.errstate(all="ignore")
    def _straighten(self) -> None:
        """Mix each map with a line, as far as that leaves the least stiff posterior in v."""
        factor, parabolas = self.marginals.factor, self.marginals.parabolas
        head, masses = factor.head, np.exp(-(self._knots**2) / 2)
        slopes, masses = self._tables[head, :, 1] / self._step, masses / masses.sum()
        line = factor.hessian.sd[head] * np.sqrt(factor.variances[head])
        # The curvatures that come of the map's bend, and of the prior under a straight map.
        ties = (factor.hessian.curvature.diagonal - parabolas.curvature)[head]
        bend = ties * ((slopes - line[:, None]) ** 2 @ masses)
        prior = (line[:, None] / slopes - 1) ** 2 @ masses
        share = (bend / (bend + prior)) ** 2
        chosen = (share > 0.05) & (bend > defaults.HARMLESS_BEND)
        self._which, share, line = head[chosen], share[chosen, None], line[chosen, None]
        self._tables[self._which] *= 1 - share[..., None]
        self._tables[self._which, :, 0] += share * (
            parabolas.origin[self._which, None] + line * self._knots
        )
        self._tables[self._which, :, 1] += share * line * self._step
        forces = np.diff(self._excess(self._which, 0.5)[1]) / self._step
        forces = np.nan_to_num(forces, nan=0, posinf=0, neginf=0)  # beyond the law's support
        self._forces = np.pad(forces, [(0, 0), (1, 1)], mode="reflect", reflect_type="odd")

    def root(self, batched: bool) -> Root:
        """R, with R Rᵀ near the correlations of v."""
        factor = self.marginals.factor
        diagonal = (self.marginals.weights > 0) * factor.scaling / np.sqrt(factor.variances)
        return Root(diagonal, batched, factor.head, factor.triangle)

    def draws(self, noise: Array) -> Array:
        """Coefficients from the approximation, one row for each row of standard normals."""
        v = self.root(False).apply(noise)
        cell, share = np.divmod((v.clip(-REACH, REACH - 1e-9) + REACH) / self._step, 1)
        ends = [self._tables[np.arange(v.shape[1]), cell.astype(int) + side, 0] for side in (0, 1)]
        return ends[0] + share * (ends[1] - ends[0])

    def for_chains(self) -> TransportMap:
        """The compiled map, for one group of chains."""
        density, weights = self.marginals.density, self.marginals.weights
        law = density.standard if density.standard and density.standard[0] in LAWS else density.log
        parabolas = np.array(self.marginals.parabolas)
        return TransportMap(self._tables, REACH, parabolas, weights, law, self._which, self._forces)
