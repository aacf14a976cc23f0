"""How far one density, intensity or signal is from another. `model.kl` is the third divergence."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Order
from hscale.functions.derivatives import leibniz, orders_below
from hscale.quadrature.gauss import gauss_panels
from hscale.runtime import progress_bar
from hscale.scales import Scale
from hscale.tensors import mesh
from hscale.theory.models import DensityModel, Model, WhiteNoiseModel
from hscale.theory.models.points import PointModel
from hscale.theory.truths import check_truth

_AGREEMENT = 1e-4  # relative, between a rule and the next: wavelets' derivatives are barely smooth
_MOST_NODES = 2**23

Integrand = Callable[[Array, Array], Array]  # from a stack of series and points, to values


def _integrate(scale: Scale, integrand: Integrand, c: ArrayLike) -> Array:
    """∫ integrand for each series, on Gauss panels that are halved until the first few agree."""
    rows, stack = scale.rows(c)
    series = rows.reshape(-1, *scale.shape)

    def on_rule(some: Array, panels: Array) -> Array:
        rules = [gauss_panels(np.linspace(0, 1, count + 1), 8) for count in panels]
        points, weights = mesh([x for x, _ in rules]), mesh([w for _, w in rules]).prod(axis=1)
        totals, step = np.zeros(len(some)), max(1, 2**20 // len(points))
        with progress_bar(None, "integrating", len(some)) as bar:
            for i in range(0, len(some), step):
                for j in range(0, len(points), 2**20):
                    with np.errstate(over="ignore", invalid="ignore"):
                        values = integrand(some[i : i + step], points[j : j + 2**20])
                        totals[i : i + step] += values @ weights[j : j + 2**20]
                bar.update(len(some[i : i + step]))
        if not np.isfinite(totals).all():
            raise OverflowError("c or c0 is too large: the integral overflows")
        return totals

    panels = 2 ** np.ceil(np.log2(np.maximum(np.array(scale.shape) / 4, 1))).astype(int)
    probes = series[:: max(1, len(series) // 4)]
    fine = on_rule(probes, panels)
    while np.prod(16 * panels) <= _MOST_NODES:
        panels = 2 * panels
        coarse, fine = fine, on_rule(probes, panels)
        if np.allclose(coarse, fine, _AGREEMENT, 1e-24):
            break
    else:
        warnings.warn(f"the integral did not settle to {_AGREEMENT:g} of its value", stacklevel=3)
    totals = fine if len(probes) == len(series) else on_rule(series, panels)
    return totals.reshape(stack)[()]


def _logarithm(model: Model, c: ArrayLike) -> Array:
    """The coefficients of log f for a density, which are c's less M(θ) in the constant."""
    rows, stack = model.scale.rows(c)
    rows = checks.moderate("c", rows).copy()
    if isinstance(model, DensityModel):
        rows[:, 0] = 0  # a large constant would cancel in M(θ), and take its digits along
        rows[:, 0] = -model.log_partition(rows.reshape(-1, *model.scale.shape))
    return rows.reshape(stack + model.scale.shape)


def _target(model: Model, c: Array, x: Array, order: Order) -> Array:
    """A derivative of the signal θ, or of exp(θ)."""
    if not isinstance(model, PointModel):
        return model.scale.evaluate(c, x, order)
    theta = {m: model.scale.evaluate(c, x, m) for m in orders_below(order)}
    return leibniz(np.exp(theta[min(theta)]), theta)


def hellinger(model: Model, c: ArrayLike, c0: ArrayLike) -> Array:
    """The Hellinger distance h between the laws of one observation, for one series c or a stack:

        h² = ∫ (√f_θ − √f_θ₀)² = 2 − 2 exp(M((θ + θ₀)/2) − (M(θ) + M(θ₀))/2).

    For a Poisson process that exponent is −½ ∫ (√ρ − √ρ₀)², in terms of the intensities.

    Examples
    --------
    >>> model = hs.PoissonModel(hs.CosineScale(1))
    >>> print(hs.hellinger(model, [np.log(4)], [0.0]).round(4))  # √(2 − 2 exp(−1/2))
    0.8871
    """
    truth = check_truth("c0", model, c0)
    rows, stack = model.scale.rows(c)
    series = checks.moderate("c", rows).reshape(-1, *truth.shape)
    if isinstance(model, WhiteNoiseModel):
        gap = model.kl(series, truth) / 4
    else:  # one call, so that one quadrature rule's error cancels in the differences
        values = model.log_partition(np.concatenate([[truth], series, (series + truth) / 2]))
        at_c, midway = values[1:].reshape(2, -1)
        gap = np.maximum((values[0] + at_c) / 2 - midway, 0)
    return np.sqrt(-2 * np.expm1(-gap)).reshape(stack)[()]


def fisher_divergence(model: Model, c: ArrayLike, c0: ArrayLike) -> Array:
    """∫ |∇θ − ∇θ₀|² f₀, the error of the score, for one series c or a stack.

    The weight f₀ is the true density or intensity, and 1 in other models. By Section 4.1 the
    divergence contracts at the square of the H₁ rate.

    Examples
    --------
    >>> model = hs.DensityModel(hs.CosineScale(2))
    >>> print(hs.fisher_divergence(model, [0, 1], [0, 0]).round(4))  # π²
    9.8696
    """
    truth, scale = _logarithm(model, check_truth("c0", model, c0)), model.scale
    checks.moderate("c", scale.rows(c)[0])

    def integrand(series: Array, x: Array) -> Array:
        weight = np.exp(scale.evaluate(truth, x)) if isinstance(model, PointModel) else 1
        gaps = series - truth
        gaps.reshape(len(gaps), -1)[:, 0] = 0  # a wavelet constant's slope is rounding noise
        gradient = [scale.evaluate(gaps, x, tuple(m)) for m in np.eye(scale.d, dtype=int)]
        return weight * np.square(gradient).sum(axis=0)

    return _integrate(scale, integrand, c)


def derivative_error(
    model: Model, c: ArrayLike, c0: ArrayLike, derivative: int | Order = 0
) -> Array:
    """‖∂f − ∂f₀‖₂ for the density, intensity or signal f itself, for one series c or a stack.

    `derivative` gives an order for each axis. A derivative of total order s contracts at the H_s
    rate, by the remarks after Theorems 4.1 and 4.2.

    Examples
    --------
    >>> model = hs.PoissonModel(hs.CosineScale(1))
    >>> print(hs.derivative_error(model, [np.log(4)], [0.0]).round(4))
    3.0
    """
    truth = _logarithm(model, check_truth("c0", model, c0))
    order = checks.derivative_order(derivative, model.scale.d)
    if sum(order) > 12:
        raise ValueError(f"derivative must be of total order 12 or less, not {derivative}")

    def integrand(series: Array, x: Array) -> Array:
        values = _target(model, np.concatenate([[truth], series]), x, order)
        return (values[1:] - values[0]) ** 2

    return np.sqrt(_integrate(model.scale, integrand, _logarithm(model, c)))
