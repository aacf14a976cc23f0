"""The choice between the dense head and the symbol."""

from collections.abc import Callable

import numpy as np

from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor, Hessian
from hscale.inference.krylov import OnRows, conjugate_gradients, lanczos
from hscale.inference.mode import Mode, cheap_head
from hscale.inference.symbol import symbol_root

KINDS = ("auto", "dense", "symbol")
_LANCZOS_STEPS = 16


def preconditioner(mode: Mode, kind: str = "auto") -> tuple[Root, str]:
    """R with R Rᵀ close to the covariance of c under the Laplace approximation, and its kind."""
    hessian, likelihood = mode.hessian, mode.likelihood
    quadrature = likelihood.quadrature
    if kind == "symbol" and not quadrature.harmonic:
        raise ValueError('preconditioner="symbol" needs a cosine or Fourier scale')
    if kind != "symbol" and mode.factor.exact and mode.factor.hessian is hessian:
        return mode.factor.root()(), "dense"
    effects = np.zeros((len(quadrature.covariates), quadrature.size))
    np.fill_diagonal(effects[:, quadrature.modes :], 1)
    cheap, needed = cheap_head(likelihood), hessian.count_informed(4)
    if kind == "symbol" or (kind == "auto" and quadrature.harmonic and needed > max(2 * cheap, 600)):
        # The symbol knows nothing of a density's normalisation, which acts along the mean map.
        missed = np.vstack([effects, hessian.curvature.mean]) if likelihood.normalised else effects
        root = _corrected(hessian, symbol_root(hessian), missed)
        if _is_sound(hessian, root):
            return root, "symbol"
    size = min(hessian.count_informed(0.02), max(cheap, needed), LARGEST_HEAD)
    return _corrected(hessian, Factor(hessian, hessian.informed(0, size)).root(), effects), "dense"


def _whitened(hessian: Hessian, root: Root) -> OnRows:
    """The product with Rᵀ (F + the prior's precision) R, which should be near the identity."""
    precision = np.divide(1, hessian.sd**2, out=np.zeros_like(hessian.sd), where=hessian.sd > 0)

    def product(z: Array) -> Array:
        c = root.apply(z)
        return root.apply(precision * c + hessian.curvature.product(c), transposed=True)

    return product


def _corrected(hessian: Hessian, make: Callable[..., Root], functionals: Array) -> Root:
    """A root under which these functionals of c have their true covariances with everything.

    A covariate competes with all of the field's modes at once, which no head or symbol captures.
    """
    root = make()
    if not len(functionals):
        return root
    normals = np.linalg.qr(root.apply(functionals, transposed=True).T)[0].T.copy()
    regressions = conjugate_gradients(_whitened(hessian, root), np.copy, normals, 0.02, 100)[0]
    span = np.linalg.qr(np.vstack([normals, regressions]).T)[0]
    a, b = normals @ span, regressions @ span
    covariance = np.eye(span.shape[1]) - a.T @ a + b.T @ np.linalg.solve((a @ b.T + b @ a.T) / 2, b)
    variances, vectors = np.linalg.eigh(covariance)
    return make(directions=(span @ vectors).T, stretch=np.sqrt(np.maximum(variances, 1e-6)) - 1)


def _is_sound(hessian: Hessian, root: Root) -> bool:
    """The symbol need not be invertible, so look at the ends of the whitened spectrum."""
    sd = hessian.sd
    noise = np.random.default_rng(0).standard_normal((1, len(sd)))
    start = root.apply(np.divide(noise, sd, out=np.zeros_like(noise), where=sd > 0), transposed=True)
    (values,), _, _ = lanczos(_whitened(hessian, root), start, min(_LANCZOS_STEPS, len(sd)))
    return bool(values[0] > 1e-3 * values[-1])
