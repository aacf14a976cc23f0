"""The choice between the dense head and the symbol, and what either may need in addition."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.hessian import LARGEST_HEAD, Factor, Hessian
from hscale.inference.krylov import OnRows, conjugate_gradients, lanczos
from hscale.inference.mode import Mode, cheap_head
from hscale.inference.symbol import symbol_root

KINDS = ("auto", "dense", "symbol")
_LANCZOS_STEPS = 16


@dataclass(frozen=True, eq=False)
class Preconditioner:
    """R, with R Rᵀ close to the covariance of c under the Laplace approximation."""

    kind: str
    hessian: Hessian
    root: partial[Root]  # its first argument is the diagonal

    def like(self, mode: Mode) -> "Preconditioner":
        """One for the same likelihood under a slightly different prior."""
        if self.kind == "dense":
            return preconditioner(mode, "dense")
        old, new = (
            (h.sd + 1e-300) / np.sqrt(1 + h.information) for h in (self.hessian, mode.hessian)
        )
        diagonal, *rest = self.root.args
        root = partial(Root, diagonal * new / old, *rest, **self.root.keywords)
        return Preconditioner(self.kind, mode.hessian, root)


def preconditioner(mode: Mode, kind: str = "auto") -> Preconditioner:
    """A dense head, unless the data inform many more coefficients than a cheap one holds."""
    hessian, likelihood = mode.hessian, mode.likelihood
    quadrature = likelihood.quadrature
    if kind == "symbol" and not quadrature.harmonic:
        raise ValueError('preconditioner="symbol" needs a cosine or Fourier scale')
    exact = mode.factor.exact and mode.factor.hessian is hessian
    if (exact and kind != "symbol") or not mode.sd.any():
        return Preconditioner("dense", hessian, mode.factor.root(likelihood.batched))
    cheap = cheap_head(likelihood, 2)  # a chain applies R and Rᵀ for each gradient
    if hessian.blocks > 1:  # which have no symbol
        factor = hessian.factor(hessian.informed(0.02, max(cheap, 600)))
        return Preconditioner("dense", hessian, factor.root(likelihood.batched))
    effects = np.eye(len(quadrature.covariates), quadrature.size, quadrature.modes)
    needed = int(np.count_nonzero(hessian.information > 2))
    if kind == "symbol" or (kind == "auto" and quadrature.harmonic and needed > max(cheap, 600)):
        # The symbol knows nothing of a density's normalisation, which acts along the mean map.
        missed = np.vstack([effects, hessian.curvature.mean]) if likelihood.normalised else effects
        root = _with_functionals(hessian, symbol_root(hessian, likelihood.batched), missed)
        low, high = _spectrum(hessian, root())
        if low < 0.3:
            root = _with_inner_head(hessian, root, hessian.informed(0, cheap // 2))
            low, high = _spectrum(hessian, root())
        if low > 1e-3 * high:  # nothing guarantees that the symbol is invertible
            return Preconditioner("symbol", hessian, root)
    size = min(hessian.count_informed(0.02), max(cheap, needed), LARGEST_HEAD)
    root = Factor(hessian, hessian.informed(0, size)).root(likelihood.batched)
    return Preconditioner("dense", hessian, _with_functionals(hessian, root, effects))


def _whitened(hessian: Hessian, root: Root) -> OnRows:
    """The product with Rᵀ (F + the prior's precision) R, which should be near the identity."""
    precision = np.divide(1, hessian.sd**2, out=np.zeros_like(hessian.sd), where=hessian.sd > 0)

    def product(z: Array) -> Array:
        c = root.apply(z)
        return root.apply(precision * c + hessian.curvature.product(c), transposed=True)

    return product


def _spectrum(hessian: Hessian, root: Root) -> tuple[float, float]:
    """Estimates of the whitened Hessian's least and greatest eigenvalues."""
    sd = hessian.sd
    noise = np.random.default_rng(0).standard_normal((1, len(sd)))
    start = root.apply(
        np.divide(noise, sd, out=np.zeros_like(noise), where=sd > 0), transposed=True
    )
    (values,), (vectors,), _ = lanczos(
        _whitened(hessian, root), start, min(_LANCZOS_STEPS, len(sd))
    )
    # A fixed coefficient leaves a harmless null direction, which only rounding can bring in.
    values = values[np.abs(vectors[0]) > 1e-8]
    return values[0], values[-1]


def _with_functionals(hessian: Hessian, root: partial[Root], functionals: Array) -> partial[Root]:
    """A root under which these functionals of c have their true covariances with everything.

    A covariate competes with all of the field's modes at once, which no head or symbol captures.
    """
    if not len(functionals):
        return root
    plain = root()
    images = plain.apply(functionals, transposed=True)
    if not images.any():  # they depend on fixed coefficients alone
        return root
    normals = np.linalg.qr(images.T)[0].T.copy()
    regressions = conjugate_gradients(_whitened(hessian, plain), np.copy, normals, 0.02, 100)[0]
    span = np.linalg.qr(np.vstack([normals, regressions]).T)[0]
    a, b = normals @ span, regressions @ span
    covariance = np.eye(span.shape[1]) - a.T @ a + b.T @ np.linalg.solve((a @ b.T + b @ a.T) / 2, b)
    variances, vectors = np.linalg.eigh(covariance)
    stretch = np.sqrt(np.maximum(variances, 1e-6)) - 1
    return partial(root, directions=(span @ vectors).T, stretch=stretch)


def _with_inner_head(hessian: Hessian, root: partial[Root], head: Array) -> partial[Root]:
    """A symbol whose slowest waves, which span full and empty regions, are whitened exactly."""
    size, product = len(hessian.sd), _whitened(hessian, root())
    parts = np.array_split(head, 1 + len(head) * size // 2**19)
    block = np.vstack(
        [product(1.0 * (part[:, None] == np.arange(size)))[:, head] for part in parts]
    )
    upper, failed = lapack.dpotrf(block + 1e-6 * np.eye(len(head)))
    if failed or not len(head):
        return root
    return partial(root, inner=Root(np.ones(size), root.args[1], head, lapack.dtrtri(upper)[0]))
