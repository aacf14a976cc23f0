"""The Laplace approximation: its log determinant, its evidence and draws from it."""

import math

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
    return Factor(mode.hessian, free if len(free) <= most else mode.hessian.informed(1e-3, most // 2))


def _matrix_function(factor: Factor, rows: Array, function: np.ufunc, steps: int) -> Array:
    """function(Wᵀ H W) times each row, by Lanczos' method."""
    hessian, results = factor.hessian, []

    def whitened(z: Array) -> Array:
        return factor.whiten(hessian.product(factor.whiten(z)), transposed=True)

    at_once = max(1, _DOUBLES_AT_ONCE // (steps * rows.shape[1]))
    for i in range(0, len(rows), at_once):
        part = rows[i : i + at_once]
        values, vectors, basis = lanczos(whitened, part, steps)
        weights = vectors @ (function(values) * vectors[:, 0])[:, :, None]
        results.append((weights.transpose(0, 2, 1) @ basis)[:, 0])
    return np.concatenate(results) * np.linalg.norm(rows, axis=1, keepdims=True)


def _lanczos_steps(factor: Factor) -> int:
    """Enough for an error of about 1e-3, given the spread of what the head leaves out."""
    left_out = np.delete(factor.hessian.information, factor.head).max(initial=0)
    masses = factor.hessian.curvature.masses
    return int(min(8 + 4 * math.sqrt(min(left_out, 10) * masses.max() / masses.mean()), 80))


def log_determinant(factor: Factor, probes: int = _PROBES) -> float:
    """log det H: the factor's, plus a stochastic estimate of the rest if it is not exact."""
    if factor.exact:
        return factor.log_determinant
    quadrature = factor.hessian.curvature.quadrature
    shape, size = quadrature.grid.shape, quadrature.size
    # H couples near frequencies most, so each probe takes only indices that are far apart.
    period = round(probes ** (1 / len(shape)))
    colours = np.ravel_multi_index(np.indices(shape), (period,) * len(shape), mode="wrap")
    colours = np.append(colours, np.arange(size - quadrature.modes) % period)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], size)
    steps, correction = _lanczos_steps(factor), 0.0
    for some in np.array_split(np.unique(colours), 8):
        if len(some):
            rows = signs * (colours == some[:, None])
            correction += np.vdot(rows, _matrix_function(factor, rows, np.log, steps))
    return factor.log_determinant + float(correction)


def gaussian_draws(mode: Mode, factor: Factor, noise: Array) -> Array:
    """Coefficients from the Laplace approximation, one row for each row of standard normals."""
    if not factor.exact:
        noise = _matrix_function(factor, noise, lambda v: v**-0.5, _lanczos_steps(factor))
    return (mode.u + factor.whiten(noise)) * mode.sd
