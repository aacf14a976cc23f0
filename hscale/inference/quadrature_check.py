"""Checking a quadrature rule against a finer one. The likelihood multiplies its error by n."""

import math

import numpy as np

from hscale.checks import Array
from hscale.inference.hessian import Factor
from hscale.inference.mode import Mode
from hscale.likelihoods.points import Likelihood


def quadrature_error(coarse: Likelihood, fine: Likelihood, rows: Array) -> float:
    """How much the gap between two rules' log-likelihoods varies across draws, in nats."""
    gaps = [rule.partition(rule.quadrature.log_integral(rows)) for rule in (coarse, fine)]
    rounding = 4e-15 * abs(fine.sums[0])  # no finer rule removes it; it matters from 1e13 points
    with np.errstate(invalid="ignore", over="ignore"):
        error = float(np.std(gaps[0] - gaps[1]))
    return math.inf if math.isnan(error) else max(error - rounding, 0)


def laplace_error(mode: Mode, factor: Factor, fine: Likelihood) -> float:
    """The same before there are draws. Whole Laplace draws overshoot where there are no data, so
    these are a quarter the size, and the error is scaled back up."""
    noise = np.random.default_rng(0).standard_normal((8, len(mode.u)))
    rows = (mode.u + factor.whiten(noise) / 4) * mode.sd
    return 4 * quadrature_error(mode.likelihood, fine, rows)
