"""Densities with known derivatives, for the accuracy and coverage benchmarks.

The normal mixtures are those of Marron and Wand (1992). Defaults were chosen on TUNING alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Shape:
    """A mixture of SciPy distributions. `bounds` is what the estimators are told."""

    weights: tuple
    parts: tuple
    bounds: tuple = (None, None)

    def _mix(self, method, x):
        pairs = zip(self.weights, self.parts, strict=True)
        return sum(w * getattr(part, method)(x) for w, part in pairs) / sum(self.weights)

    def pdf(self, x):
        return self._mix("pdf", x)

    def slope(self, x):
        step = 1e-6 * (self.quantile(0.75) - self.quantile(0.25))
        return (self.pdf(x + step) - self.pdf(x - step)) / (2 * step)

    @cached_property
    def _table(self):
        levels = np.linspace(1e-6, 1 - 1e-6, 4001)
        x = np.sort(np.concatenate([part.ppf(levels) for part in self.parts]))
        return self._mix("cdf", x), x

    def quantile(self, p):
        return np.interp(p, *self._table)

    def grid(self):
        """Points that resolve both the peaks and the tails, over 99.8% of the mass."""
        by_mass = self.quantile(np.linspace(0.001, 0.999, 400))
        return np.unique(np.r_[by_mass, np.linspace(by_mass[0], by_mass[-1], 401)[1:-1]])

    def sample(self, n, rng):
        counts = rng.multinomial(n, np.divide(self.weights, sum(self.weights)))
        pairs = zip(counts, self.parts, strict=True)
        return rng.permutation(np.concatenate([part.rvs(m, random_state=rng) for m, part in pairs]))


def normals(*components):
    weights, means, sds = zip(*components, strict=True)
    return Shape(weights, tuple(map(stats.norm, means, sds)))


def single(law, bounds=(None, None)):
    return Shape((1,), (law,), bounds)


POSITIVE, UNIT = (0, None), (0, 1)
TUNING = {
    "normal": normals((1, 0, 1)),
    "skewed": normals((1, 0, 1), (1, 1 / 2, 2 / 3), (3, 13 / 12, 5 / 9)),
    "strongly skewed": normals(*[(1, 3 * ((2 / 3) ** i - 1), (2 / 3) ** i) for i in range(8)]),
    "kurtotic": normals((2, 0, 1), (1, 0, 0.1)),
    "outlier": normals((1, 0, 1), (9, 0, 0.1)),
    "bimodal": normals((1, -1, 2 / 3), (1, 1, 2 / 3)),
    "separated": normals((1, -1.5, 0.5), (1, 1.5, 0.5)),
    "trimodal": normals((9, -1.2, 0.6), (9, 1.2, 0.6), (2, 0, 0.25)),
    "claw": normals((5, 0, 1), *[(1, i / 2 - 1, 0.1) for i in range(5)]),
    "smooth comb": normals(
        *[(2 ** (5 - i), (65 - 96 / 2**i) / 21, 32 / 63 / 2**i) for i in range(6)]
    ),
    "Student 3": single(stats.t(3)),
    "logistic": single(stats.logistic()),
    "Gumbel": single(stats.gumbel_r()),
    "lognormal": single(stats.lognorm(0.8), POSITIVE),
    "lognormal, bound unknown": single(stats.lognorm(0.6)),
    "gamma 3": single(stats.gamma(3), POSITIVE),
    "exponential": single(stats.expon(), POSITIVE),
    "Lomax 4": single(stats.lomax(4), POSITIVE),
    "beta 2, 5": single(stats.beta(2, 5), UNIT),
    "bump on a floor": Shape((1, 1), (stats.uniform(), stats.beta(12, 20)), UNIT),
    "two gammas": Shape((3, 2), (stats.gamma(4), stats.gamma(40, scale=0.3)), POSITIVE),
    "two logistics": Shape((2, 1), (stats.logistic(0, 0.5), stats.logistic(3, 0.25))),
}
HELD_OUT = {
    "skewed bimodal": normals((3, 0, 1), (1, 1.5, 1 / 3)),
    "asymmetric claw": normals(
        (31 / 2, 0, 1), *[(2.0 ** (1 - i), i + 0.5, 2.0**-i / 10) for i in range(-2, 3)]
    ),
    "discrete comb": normals(
        *[(6, (12 * i - 15) / 7, 2 / 7) for i in range(3)],
        *[(1, 2 * i / 7, 1 / 21) for i in range(8, 11)],
    ),
    "Student 6": single(stats.t(6)),
    "hyperbolic secant": single(stats.hypsecant()),
    "skew normal": single(stats.skewnorm(5)),
    "flat top": single(stats.gennorm(4)),
    "normal plus exponential": single(stats.exponnorm(3)),
    "Weibull 2.5": single(stats.weibull_min(2.5), POSITIVE),
    "inverse Gaussian": single(stats.invgauss(0.7), POSITIVE),
    "half normal": single(stats.halfnorm(), POSITIVE),
    "log-logistic": single(stats.fisk(4), POSITIVE),
    "truncated normal": single(stats.truncnorm(-1, 1.5, 0.4, 0.4), UNIT),
    "two betas": Shape((1, 1), (stats.beta(3, 9), stats.beta(14, 4)), UNIT),
    "Gumbel and Student": Shape((3, 2), (stats.gumbel_r(0, 0.6), stats.t(5, 4, 0.7))),
}
SIZES = (200, 2000, 20000)


def errors(shape, x, density, slope, score):
    """Integrated squared errors of f and f′, and the Fisher divergence over the central 98%."""
    truth, true_slope = shape.pdf(x), shape.slope(x)
    low, high = shape.quantile([0.01, 0.99])
    central = (low <= x) & (x <= high)
    return np.array(
        [
            np.trapezoid((density - truth) ** 2, x),
            np.trapezoid((slope - true_slope) ** 2, x),
            np.trapezoid(((score - true_slope / truth) ** 2 * truth)[central], x[central]),
        ]
    )
