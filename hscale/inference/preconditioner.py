"""The choice between the dense head and the symbol."""

from hscale._core.roots import Root
from hscale.inference.hessian import LARGEST_HEAD, Factor
from hscale.inference.mode import Mode, cheap_head
from hscale.inference.symbol import symbol_root

KINDS = ("auto", "dense", "symbol")


def preconditioner(mode: Mode, kind: str = "auto") -> tuple[Root, str]:
    """R with R Rᵀ close to the covariance of c under the Laplace approximation, and its kind."""
    hessian = mode.hessian
    harmonic = mode.likelihood.quadrature.harmonic
    if kind == "symbol" and not harmonic:
        raise ValueError('preconditioner="symbol" needs a cosine or Fourier scale')
    if kind != "symbol" and mode.factor.exact and mode.factor.hessian is hessian:
        return mode.factor.root(), "dense"
    cheap = cheap_head(mode.likelihood)
    needed = hessian.count_informed(0.5)
    if kind == "symbol" or (kind == "auto" and harmonic and needed > max(2 * cheap, 1000)):
        root = symbol_root(hessian)
        if root is not None:
            return root, "symbol"
    head = hessian.informed(0, min(hessian.count_informed(0.02), max(cheap, needed), LARGEST_HEAD))
    return Factor(hessian, head).root(), "dense"
