"""The Laplace approximation: its log determinant, its evidence and draws from it."""

import math
from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor
from hscale.inference.krylov import lanczos
from hscale.inference.mode import Mode

_PROBES = 64
_DOUBLES_AT_ONCE = 2**23  # in a Lanczos basis


def best_factor(mode: Mode, most: int = LARGEST_HEAD) -> Factor:
    """A factor of the Hessian at the mode: exact if that is affordable."""
    if mode.factor.exact and mode.factor.hessian is mode.hessian:
        return mode.factor
    free = np.flatnonzero(mode.sd)
    return Factor(
        mode.hessian, free if len(free) <= most else mode.hessian.informed(1e-3, most // 2)
    )


def _corrections(factor: Factor, rows: Array) -> tuple[float, Array]:
    """Σ rowᵀ log(A) row, and A^−½ times each row, for A = Wᵀ H W, by Lanczos' method."""
    hessian, steps = factor.hessian, _lanczos_steps(factor)

    def whitened(z: Array) -> Array:
        return factor.whiten(hessian.product(factor.whiten(z)), transposed=True)

    at_once = max(1, _DOUBLES_AT_ONCE // (steps * rows.shape[1]))
    trace, results = 0.0, np.empty_like(rows)
    for i in range(0, len(rows), at_once):
        part = rows[i : i + at_once]
        values, vectors, basis = lanczos(whitened, part, steps)
        values, first = (
            np.maximum(values, 1e-12),
            vectors[:, 0] * np.linalg.norm(part, axis=1)[:, None],
        )
        trace += float(np.vdot(first**2, np.log(values)))
        weights = vectors @ (first / np.sqrt(values))[:, :, None]
        results[i : i + at_once] = (weights.transpose(0, 2, 1) @ basis)[:, 0]
    return trace, results


def _lanczos_steps(factor: Factor) -> int:
    """Enough for an error of about 1%, given the spread of what the head leaves out."""
    left_out = np.delete(factor.hessian.information, factor.head).max(initial=0)
    curvature = factor.hessian.curvature
    ratio = curvature.rate_ratios.max()
    return int(
        min(
            5
            + 2.5 * math.sqrt(min(left_out, 10) * ratio)
            + 4 * len(curvature.quadrature.covariates) ** 0.5,
            60,
        )
    )


@dataclass(frozen=True, eq=False)
class Spread:
    """log det H, the diagonal of H⁻¹, and rows whose outer products add up to H⁻¹.

    Where the factor is not exact, what it misses is estimated from a few fixed probes.
    """

    log_determinant: float
    variances: Array
    rows: Array

    @classmethod
    def of(cls, factor: Factor, probes: int) -> "Spread":
        """With about this many probes."""
        size = len(factor.scaling)
        if factor.exact and size <= 1024:
            return cls(factor.log_determinant, factor.variances, factor.whiten(np.eye(size)))
        quadrature = factor.hessian.curvature.quadrature
        shape = quadrature.grid.shape
        # H couples near frequencies most, so each probe takes only indices that are far apart.
        period = round(probes ** (1 / len(shape)))
        colours = np.ravel_multi_index(np.indices(shape), (period,) * len(shape), mode="wrap")
        colours = np.append(colours, np.arange(size - quadrature.modes) % period)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], size)
        rows = signs * (colours == np.unique(colours)[:, None])
        trace, corrected = (0, rows) if factor.exact else _corrections(factor, rows)
        rough, better = factor.whiten(rows), factor.whiten(corrected)
        variances = factor.variances + (better**2 - rough**2).sum(axis=0)
        return cls(factor.log_determinant + trace, variances, better)


def gaussian_draws(mode: Mode, factor: Factor, noise: Array) -> Array:
    """Coefficients from the Laplace approximation, one row for each row of standard normals."""
    return (
        mode.u + factor.whiten(noise if factor.exact else _corrections(factor, noise)[1])
    ) * mode.sd


def log_determinant(factor: Factor) -> float:
    """log det H: the factor's, plus a stochastic estimate of the rest if it is not exact."""
    return factor.log_determinant if factor.exact else Spread.of(factor, _PROBES).log_determinant
