"""Each coefficient's marginal posterior under a product prior, by expectation propagation.

A Gaussian "site" stands for each coefficient's prior. Taking it out of the Gaussian posterior
leaves a parabola: the log-likelihood of that coefficient, with the others integrated out. The true
prior times that is the marginal, and the site is moved until the two agree. The result only shapes
a chain's proposals, so none of this has to be exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hscale import defaults
from hscale._core.roots import Root
from hscale._core.transports import LAWS, TransportMap, tilted_quantiles
from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor, Hessian
from hscale.priors.laws import Density

Expander = Callable[[Array, Array], tuple[Array, Any]]
"""(sd, tilt) to the maximum of log-likelihood + tilt · c − ‖c / sd‖² / 2, and its `Curvature`."""

REACH = 5.0  # of the tables; 1 draw in 2 million lies beyond, where the map goes on as a line
_SCORES = np.arange(-4, 4.5, 1.0)  # even steps integrate smooth functions of a normal very well
_MASSES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


class Parabolas(NamedTuple):
    """slope · x − curvature · x² / 2 for each coefficient, where x = c − origin."""

    origin: Array
    slope: Array
    curvature: Array

    def quantiles(self, density: Density, weights: Array, scores: Array) -> tuple[Array, Array]:
        """`tilted_quantiles` of c = weights · g at normal scores, with slopes in the score."""
        from scipy.special import ndtr

        table, evidence = np.zeros((len(weights), len(scores), 2)), np.zeros(len(weights))
        free = weights > 0
        w, (origin, slope, curvature) = weights[free], (part[free] for part in self)
        table[free], evidence[free] = tilted_quantiles(
            *density.polygon, origin / w, slope * w, curvature * w * w, ndtr(scores)
        )
        table *= weights[:, None, None]
        table[..., 1] *= np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)
        return table, evidence

    def log_evidence(self, density: Density | None, weights: Array) -> Array:
        """Σ log E exp(parabola) under the prior, up to a constant. A Gaussian's may be stacked."""
        if density is not None:
            return self.quantiles(density, weights, np.empty(0))[1].sum()
        information = self.curvature * weights**2
        pull = self.slope + self.curvature * self.origin
        # Relative to the parabola's top, or rounding would swamp it when the data are precise.
        top = np.divide(pull**2, self.curvature, out=0 * pull, where=self.curvature > 0)
        return -(np.log1p(information) + top / (1 + information)).sum(axis=-1) / 2


class _Head:
    """A curvature whose block on one head is measured only once."""

    def __init__(self, curvature: Any, sd: Array, most: int) -> None:
        hessian = Hessian(curvature, sd)
        most = min(max(most, int(np.sum(hessian.information > 2))), LARGEST_HEAD)
        self.head, self.diagonal = hessian.informed(0.02, most), curvature.diagonal.copy()
        if len(self.head):
            self._block = curvature.block(self.head)
            self.diagonal[self.head] = self._block.diagonal().clip(0)

    def block(self, head: Array) -> Array:
        return self._block.copy()

    def factor(self, sd: Array) -> Factor:
        return Factor(Hessian(self, sd), self.head)


def _parabolas(factor: Factor, mean: Array, slope: Array) -> Parabolas:
    sd, head, curvature = factor.hessian.sd, factor.head, factor.hessian.curvature.diagonal.copy()
    marginal = (1 / factor.variances[head] - 1) / sd[head] ** 2
    curvature[head] = marginal.clip(1e-8 / sd[head] ** 2, curvature[head])
    return Parabolas(mean, slope, curvature)


def gaussian_parabolas(expand: Expander, sd: Array, most: int) -> Parabolas:
    """Under a Gaussian prior, which is its own site."""
    c, curvature = expand(sd, 0 * sd)
    return _parabolas(_Head(curvature, sd, most).factor(sd), c, _over(c, sd**2))


def _over(a: Array, b: Array) -> Array:
    return np.divide(a, b, out=np.zeros(len(b)), where=b > 0)


@dataclass(frozen=True, eq=False)
class Marginals:
    """The `parabolas`, and a `factor` of the Gaussian posterior under the sites."""

    density: Density
    weights: Array
    parabolas: Parabolas
    factor: Factor

    @classmethod
    def of(cls, expand: Expander, density: Density, weights: Array, most: int) -> "Marginals":
        """For the prior c = weights · g. A dense head costs about a gradient at the size `most`."""
        sd = density.spread * weights
        tilt = _over(density.median * weights, sd**2)
        for _ in range(defaults.PROPAGATION_ROUNDS):
            c, curvature = expand(sd, tilt)
            head, gradient, mean = _Head(curvature, sd, most), _over(c, sd**2) - tilt, c
            factor = head.factor(sd)
            parabolas = _parabolas(factor, c, gradient)
            for sweep in range(defaults.PROPAGATION_SWEEPS):
                target, spread = _moments(parabolas, density, weights)
                variances = sd**2 * factor.variances
                misses = _over((target - mean) ** 2, variances) + np.log(
                    _over(spread**2, variances).clip(1e-9)
                ) ** 2 * (sd > 0)
                if not sweep and misses.max() < defaults.PROPAGATION_MISS**2:
                    return cls(density, weights, parabolas, factor)
                # A heavy tail can make the marginal wider than the likelihood. No site can.
                precision = np.maximum(
                    _over(1 + 0 * sd, spread**2) - parabolas.curvature, 0.03 * parabolas.curvature
                )
                precision = np.where(sd > 0, precision, 0)
                old, damping = _over(1 + 0 * sd, sd**2), defaults.PROPAGATION_DAMPING
                # The precision may have to fall by orders of magnitude, so its log is damped.
                damped = precision**damping * old ** (1 - damping)
                aim = mean + damping * (target - mean)
                tilt = damped * aim + parabolas.curvature * (aim - mean) - parabolas.slope
                sd = np.sqrt(_over(1 + 0 * sd, damped))
                factor = head.factor(sd)
                mean = c + sd * factor.solve((sd * (gradient + tilt - damped * c))[None])[0]
                parabolas = _parabolas(factor, mean, damped * mean - tilt)
        return cls(density, weights, parabolas, factor)


def _moments(parabolas: Parabolas, density: Density, weights: Array) -> tuple[Array, Array]:
    """Each marginal's mean, and the slope of its quantiles' regression on their normal scores."""
    quantiles = parabolas.quantiles(density, weights, _SCORES)[0][..., 0]
    mean = quantiles @ _MASSES
    spread = (quantiles - mean[:, None]) @ (_MASSES * _SCORES)
    if not (spread[weights > 0] > 0).all():
        raise OverflowError("statistic is too far from the prior: the posterior overflows")
    return mean, spread


class Transport:
    """c_k = T_k(v_k), where T_k takes a standard normal to the k-th marginal.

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
            scores = np.linspace(-REACH, REACH, cells + 1)
            table = marginals.parabolas.quantiles(density, weights, scores)[0]
            # Fritsch and Carlson's limit on the slopes keeps each cubic increasing.
            rises = np.pad(np.diff(table[..., 0]), [(0, 0), (1, 1)], mode="edge")
            limit = 2.9 * np.minimum(rises[:, 1:], rises[:, :-1])
            table[..., 1] = np.minimum(table[..., 1] * (2 * REACH / cells), limit)
            self._tables = np.pad(table, [(0, -len(table) % 8), (0, 0), (0, 0)])
            self.misfit = self._misfit(table)
            if self.misfit < defaults.TRANSPORT_MISFIT / 4:
                break

    @np.errstate(all="ignore")
    def _misfit(self, table: Array) -> float:
        """From one point in each of the cells that a draw is likely to fall in."""
        weights, cells = self.marginals.weights, table.shape[1] - 1
        (free,) = weights.nonzero()
        some = free[:: max(1, len(free) // 128)]
        if not (np.isfinite(table).all() and (np.diff(table[free, :, 0]) > 0).all()):
            return np.inf
        s = np.random.default_rng(0).random((len(some), cells))
        (y, d), (end, d_end) = (
            table[some, :-1].transpose(2, 0, 1),
            table[some, 1:].transpose(2, 0, 1),
        )
        cube = d + d_end - 2 * (end - y)
        square = end - y - d - cube
        c, v = (
            ((cube * s + square) * s + d) * s + y,
            (np.arange(cells) + s) * 2 * REACH / cells - REACH,
        )
        origin, slope, curvature = (part[some, None] for part in self.marginals.parabolas)
        errors = self.marginals.density.log(c / weights[some, None]) + v**2 / 2
        errors += np.log((3 * cube * s + 2 * square) * s + d)
        errors += (c - origin) * (slope - curvature * (c - origin) / 2)
        errors = (errors - np.median(errors, axis=1, keepdims=True)).clip(-3, 3)
        masses = np.exp(-(v**2) / 2)
        return len(free) * float(np.sum(masses * errors**2) / (masses.sum() or 1))

    def root(self, batched: bool) -> Root:
        """R, with R Rᵀ near the correlations of v."""
        factor = self.marginals.factor
        diagonal = (self.marginals.weights > 0) * factor.scaling / np.sqrt(factor.variances)
        return Root(diagonal, batched, factor.head, factor.triangle)

    def draws(self, noise: Array) -> Array:
        """Coefficients from the approximation, one row for each row of standard normals."""
        v = self.root(False).apply(noise).clip(-REACH, REACH)
        size, cells = v.shape[1], self._tables.shape[1] - 1
        cell, share = np.divmod((v + REACH) * (cells - 1e-9) / (2 * REACH), 1)
        ends = [self._tables[np.arange(size), cell.astype(int) + side, 0] for side in (0, 1)]
        return ends[0] + share * (ends[1] - ends[0])

    def for_chains(self) -> TransportMap:
        """The compiled map, for one group of chains."""
        density, weights = self.marginals.density, self.marginals.weights
        law = density.standard if density.standard and density.standard[0] in LAWS else density.log
        return TransportMap(self._tables, REACH, np.array(self.marginals.parabolas), weights, law)
