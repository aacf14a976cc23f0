"""The Laplace approximation: its log determinant, its evidence and draws from it."""

from dataclasses import dataclass

import numpy as np

from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor
from hscale.inference.krylov import lanczos
from hscale.inference.mode import Mode

_PROBES = 64
_DOUBLES_AT_ONCE = 2**17  # in one step of a Lanczos basis
_MOST_STEPS = 300


def best_factor(mode: Mode, most: int = LARGEST_HEAD) -> Factor:
    """A factor of the Hessian at the mode: exact if that is affordable."""
    if mode.factor.exact and mode.factor.hessian is mode.hessian:
        return mode.factor
    hessian, free = mode.hessian, np.flatnonzero(mode.sd)
    return hessian.factor(free if len(free) <= most else hessian.informed(1e-3, most // 2))


def _corrections(factor: Factor, rows: Array, tolerance: float) -> tuple[float, Array]:
    """Σ rowᵀ log(A) row, and A^−½ times each row, for A = Wᵀ H W, by Lanczos' method."""

    def whitened(z: Array) -> Array:
        return factor.whiten(factor.hessian.product(factor.whiten(z)), transposed=True)

    at_once = max(4, _DOUBLES_AT_ONCE // rows.shape[1])
    trace, results = 0.0, np.zeros_like(rows)
    for i in range(0, len(rows), at_once):
        part = rows[i : i + at_once]
        values, vectors, basis = lanczos(whitened, part, _MOST_STEPS, tolerance)
        values = np.maximum(values, 1e-12)
        first = vectors[:, 0] * np.linalg.norm(part, axis=1)[:, None]
        trace += float(np.vdot(first**2, np.log(values)))
        weights = vectors @ (first / np.sqrt(values))[:, :, None]
        for step, vector in enumerate(basis):
            results[i : i + at_once] += weights[:, step] * vector
    return trace, results


@dataclass(frozen=True, eq=False)
class InverseHessian:
    """log det H, the diagonal of H⁻¹, and rows whose outer products add up to H⁻¹.

    Where the factor is not exact, what it misses is estimated from a few fixed probes.
    """

    log_determinant: float
    variances: Array
    rows: Array

    @classmethod
    def of(cls, factor: Factor, probes: int) -> "InverseHessian":
        """With about this many probes."""
        size = len(factor.scaling)
        if factor.exact and size <= 1024 * factor.hessian.blocks:
            return cls(factor.log_determinant, factor.variances, factor.rows)
        shape = factor.hessian.curvature.shape
        # H couples near frequencies most, so each probe takes only indices that are far apart.
        period = round(probes ** (1 / len(shape)))
        lattice = np.ravel_multi_index(np.indices(shape), (period,) * len(shape), mode="wrap")
        colours = np.append(lattice, np.arange(size - lattice.size) % period)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], size)
        rows = signs * (colours == np.unique(colours)[:, None])
        trace, corrected = (0, rows) if factor.exact else _corrections(factor, rows, 0.1 / probes)
        rough, better = factor.whiten(rows), factor.whiten(corrected)
        variances = factor.variances + (better**2 - rough**2).sum(axis=0)
        return cls(factor.log_determinant + trace, variances, better)


def gaussian_draws(mode: Mode, factor: Factor, noise: Array) -> Array:
    """Coefficients from the Laplace approximation, one row for each row of standard normals."""
    return (
        mode.u + factor.whiten(noise if factor.exact else _corrections(factor, noise, 1e-3)[1])
    ) * mode.sd


def log_determinant(factor: Factor) -> float:
    """log det H: the factor's, plus a stochastic estimate of the rest if it is not exact."""
    return (
        factor.log_determinant
        if factor.exact
        else InverseHessian.of(factor, _PROBES).log_determinant
    )
