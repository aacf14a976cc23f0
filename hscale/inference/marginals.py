"""Each coefficient's marginal posterior under a product prior, by expectation propagation.

A Gaussian "site" stands for each coefficient's prior. Taking it out of the Gaussian posterior
leaves a parabola: the log-likelihood of that coefficient, with the others integrated out. The true
prior times that is the marginal, and the site is moved until the two agree. The result only shapes
a chain's proposals, so none of this has to be exact.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hscale import defaults
from hscale._core.transports import tilted_quantiles
from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor, Hessian
from hscale.priors.laws import Density


class Expansion(NamedTuple):
    """A log-likelihood's `Curvature` at c, and what each coefficient meets beyond its diagonal."""

    c: Array
    curvature: Any
    stiffening: Array | float = 0.0


Expander = Callable[[Array, Array], Expansion]
"""From (sd, tilt), at the maximum of log-likelihood + tilt · c − ‖c / sd‖² / 2."""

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

    def __init__(self, expansion: Expansion, sd: Array, most: int) -> None:
        hessian, stiffening = Hessian(expansion.curvature, sd), expansion.stiffening + 0 * sd
        most = min(max(most, int(np.sum(hessian.information > 2))), LARGEST_HEAD)
        self.head = head = hessian.informed(0.02, most)
        self.diagonal = expansion.curvature.diagonal + stiffening
        if len(head):
            self._block = expansion.curvature.block(head) + np.diag(stiffening[head])
            self.diagonal[head] = self._block.diagonal().clip(0)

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
    expansion = expand(sd, 0 * sd)
    factor = _Head(expansion, sd, most).factor(sd)
    return _parabolas(factor, expansion.c, _over(expansion.c, sd**2))


def _over(a: Array | float, b: Array) -> Array:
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
        for remaining in reversed(range(defaults.PROPAGATION_ROUNDS)):
            expansion = expand(sd, tilt)
            c, head = expansion.c, _Head(expansion, sd, most)
            factor, gradient = head.factor(sd), _over(c, sd**2) - tilt
            parabolas = _parabolas(factor, c, gradient)
            mean, spread = _moments(parabolas, density, weights)
            ratios = _over(spread, sd * np.sqrt(factor.variances))
            misses = np.hypot(_over(mean - c, spread), np.log(ratios + (sd == 0)))
            if not remaining or misses.max() < defaults.PROPAGATION_MISS:
                break
            for sweep in range(defaults.PROPAGATION_SWEEPS):
                if sweep:  # on the likelihood's expansion alone, which is far cheaper
                    factor, precision = head.factor(sd), _over(1, sd**2)
                    pull = sd * (gradient + tilt - precision * c)
                    centre = c + sd * factor.solve(pull[None])[0]
                    parabolas = _parabolas(factor, centre, precision * centre - tilt)
                    mean, spread = _moments(parabolas, density, weights)
                sd, tilt = _sites(parabolas, sd, mean, spread)
        return cls(density, weights, parabolas, factor)

    @np.errstate(all="ignore")
    def miss_a_tail(self, likelihood: Callable[[Array], tuple[float, Array]], count: int) -> bool:
        """Whether one of the first coefficients has mass far beyond its parabola.

        That takes a heavy-tailed prior and a likelihood that levels off, as under separation.
        """
        origin, weights = self.parabolas.origin, self.weights[:count]
        near = Parabolas(*(part[:count] for part in self.parabolas))
        steps = np.outer([-30, 30], near.curvature**-0.5)
        masses = self.density.log((near.origin + steps) / weights) + np.log(np.abs(steps) / weights)
        masses -= near.quantiles(self.density, weights, np.empty(0))[1]
        level, least = likelihood(origin)[0], np.log(defaults.MISSED_TAIL)
        for side, k in np.argwhere(masses > least):
            far = origin + steps[side, k] * (np.arange(len(origin)) == k)
            with suppress(OverflowError):
                if masses[side, k] + likelihood(far)[0] - level > least:
                    return True
        return False


def _sites(parabolas: Parabolas, sd: Array, mean: Array, spread: Array) -> tuple[Array, Array]:
    """The sd and the tilt of sites that go most of the way to marginals with these moments."""
    (origin, slope, curvature), share = parabolas, defaults.PROPAGATION_DAMPING
    # A heavy tail can make a marginal wider than the likelihood. No site can.
    wanted = np.maximum(_over(1, spread**2) - curvature, 0.03 * curvature)
    # The precision may have to fall by orders of magnitude, so it is its log that is damped.
    precision, step = wanted**share * _over(1, sd**2) ** (1 - share), share * (mean - origin)
    return np.sqrt(_over(1, precision)), precision * (origin + step) + curvature * step - slope


def _moments(parabolas: Parabolas, density: Density, weights: Array) -> tuple[Array, Array]:
    """Each marginal's mean, and the slope of its quantiles' regression on their normal scores."""
    quantiles = parabolas.quantiles(density, weights, _SCORES)[0][..., 0]
    mean = quantiles @ _MASSES
    spread = (quantiles - mean[:, None]) @ (_MASSES * _SCORES)
    if not (spread[weights > 0] > 0).all():
        raise OverflowError("statistic is too far from the prior: the posterior overflows")
    return mean, spread
