"""The exponents of Theorems 3.5 and 4.1–4.3, and the conditions under which they are proved."""

import math
from dataclasses import dataclass

from hscale import checks
from hscale.theory.models import Model, WhiteNoiseModel
from hscale.theory.models.points import PointModel


def check_smoothness(beta: float) -> float:
    """A truth's smoothness, which may be infinite."""
    return beta if isinstance(beta, float) and beta == math.inf else checks.positive("beta", beta)


def check_order(name: str, s: float, alpha: float, beta: float, least: float = 0) -> float:
    """An order in the theorem's range."""
    if not least <= checks.real(name, s) < min(alpha, beta):
        raise ValueError(
            f"{name} must lie in the theorem's range {'0 <= ' * (least == 0)}s < "
            f"min(alpha, beta) = {min(alpha, beta):g}, not {s}"
        )
    return float(s)


def exponent(alpha: float, beta: float, s: float, d: int, p: float) -> float:
    """`contraction_rate` at any order, through an operator that smooths by p. It stops at 1/2."""
    return min((min(alpha, beta) - s) / (2 * alpha + 2 * p + d), 0.5)


def contraction_rate(alpha: float, beta: float, s: float, d: int) -> float:
    """The exponent r for which the posterior contracts like n^(−r) in H_s:

        r = (min(alpha, beta) − s) / (2 alpha + d),    0 ≤ s < min(alpha, beta).

    It is the minimax rate if alpha = beta. See `contraction_conditions` for when it is proved.

    Parameters
    ----------
    alpha, beta : float
        The regularity of the prior and of the truth.
    s : float
        The order of the Sobolev norm.
    d : int
        The dimension.

    Examples
    --------
    >>> hs.contraction_rate(alpha=2, beta=2, s=1, d=1)
    0.2
    """
    alpha, beta = checks.positive("alpha", alpha), check_smoothness(beta)
    s = check_order("s", s, alpha, beta)
    return exponent(alpha, beta, s, checks.integer("d", d), 0)


def single_geometry_rate(beta: float, s: float, d: int) -> float:
    """The earlier exponent (beta − 2s + d/2) / (2 beta + d), for alpha = beta and s > d/2.

    It falls short of `contraction_rate` by (s − d/2) / (2 beta + d), and gives no contraction at
    all where it is not positive.

    Examples
    --------
    >>> hs.single_geometry_rate(beta=2, s=1, d=1)
    0.1
    """
    beta, s, d = checks.positive("beta", beta), checks.real("s", s), checks.integer("d", d)
    rate = contraction_rate(beta, beta, s, d)
    if s <= d / 2:
        raise ValueError(f"s must exceed d/2 = {d / 2:g} for the single-geometry rate, not {s}")
    return rate - (s - d / 2) / (2 * beta + d)


@dataclass(frozen=True)
class Conditions:
    """True if the theorem applies. Otherwise `failures` says why not."""

    failures: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        return "; ".join(self.failures) or "the theorem's conditions hold"


def contraction_conditions(model: Model, alpha: float, beta: float) -> Conditions:
    """Whether `contraction_rate` is proved for this model.

    Densities and intensities need (29), min(alpha, beta) > 5d/2, and if alpha > beta also (30),
    alpha < 3 beta/2 − 5d/4. White noise needs neither.

    Examples
    --------
    >>> print(hs.contraction_conditions(hs.DensityModel(hs.WaveletScale(16)), alpha=2, beta=3))
    condition (29) fails: min(alpha, beta) = 2 is not above 5d/2 = 2.5
    """
    checks.instance("model", model, Model)
    alpha, beta, d = checks.positive("alpha", alpha), check_smoothness(beta), model.scale.d
    if isinstance(model, WhiteNoiseModel):
        return Conditions(())
    if not isinstance(model, PointModel):
        return Conditions(("Assumptions 3.1 to 3.4 are not checked for a model of your own",))
    failures = []
    if not min(alpha, beta) > 2.5 * d:
        failures.append(
            f"condition (29) fails: min(alpha, beta) = {min(alpha, beta):g} is not above "
            f"5d/2 = {2.5 * d:g}"
        )
    if alpha > beta and not alpha < (limit := 1.5 * beta - 1.25 * d):
        failures.append(
            f"condition (30) fails: alpha = {alpha:g} is not below 3 beta/2 - 5d/4 = {limit:g}"
        )
    return Conditions(tuple(failures))
