"""The dense head and the symbol: maps R with R Rᵀ close to the covariance of u = c / sd."""

from typing import Any

import numpy as np
from scipy import linalg, ndimage

from hscale.checks import Array
from hscale.reference.partition import Hessian
from hscale.reference.series import Transform, design, multiply_axes


class DenseHead:
    """An inverse Cholesky factor on the `size` best informed coefficients, and a diagonal."""

    def __init__(self, hessian: Hessian, sd: Array, n: float, size: int) -> None:
        information = n * sd**2 * hessian.diagonal().ravel()
        self.diagonal = (1 + information) ** -0.5
        self.head = np.argsort(-information)[: max(size, 1)]
        block = n * hessian.block(self.head) * np.outer(sd[self.head], sd[self.head])
        upper = linalg.cholesky(block + np.eye(len(block)))
        self.triangle = linalg.lapack.dtrtri(upper)[0]

    def apply(self, z: Array) -> Array:
        """R times each row."""
        u = z * self.diagonal
        u[:, self.head] = z[:, self.head] @ self.triangle.T
        return u

    def transpose(self, g: Array) -> Array:
        """Rᵀ times each row."""
        z = g * self.diagonal
        z[:, self.head] = g[:, self.head] @ self.triangle
        return z


class Symbol:
    """(1 + ρ(x) sd_k²)^−½, separated into a few products of a function of k and one of x."""

    def __init__(self, hessian: Hessian, sd: Array, n: float, c: Array) -> None:
        scale, count = hessian.scale, n * hessian.masses.sum()
        variance = sd.reshape(scale.shape) ** 2
        self.shape, self.diagonal = scale.shape, (1 + count * variance) ** -0.5
        # Only the leading block that the data inform needs more than the diagonal.
        peak = count * hessian.masses.size * np.sum((hessian.masses / hessian.masses.sum()) ** 2)
        reach = np.argwhere(peak * variance > 0.15).max(axis=0, initial=1) + 1
        sizes = np.minimum(scale.shape, -(-reach // 8) * 8)
        self.block: tuple[Any, ...] = (..., *(slice(size) for size in sizes))
        self.transform = Transform(type(scale)(sizes.tolist()), 1)
        tables = [design(scale, a, x) for a, x in enumerate(self.transform.nodes)]
        theta = multiply_axes(tables, c)
        rate = np.exp(theta - theta.max())
        rate = np.maximum(rate, 0.7 * ndimage.gaussian_filter(rate, 1.5)) / rate.mean()

        log_rate = np.log(np.maximum(rate, 0.01))
        log_variance = np.log(np.clip(count * variance[self.block], 1e-4, 1e6))
        rates = np.linspace(log_rate.min(), log_rate.max() + 1e-9, 48)
        variances = np.linspace(log_variance.min(), log_variance.max() + 1e-9, 48)
        ratio = np.sqrt((1 + np.exp(variances))[:, None] / (1 + np.exp(variances[:, None] + rates)))
        weights = np.sqrt(ratio[-1])
        left, values, right = np.linalg.svd((ratio - 1) / weights)
        left, right = left * values, right * weights
        for terms in range(1, 7):
            if np.abs((1 + left[:, :terms] @ right[:terms]) / ratio - 1).max() < 0.03:
                break
        self.gains = np.array([np.interp(log_variance, variances, g) for g in left.T[:terms]])
        self.fields = np.array([np.interp(log_rate, rates, f) for f in right[:terms]]) / rate.size

    def apply(self, z: Array) -> Array:
        """R times each row."""
        u = z.reshape(-1, *self.shape).copy()
        values = self.transform.synthesize(u[self.block])[:, None]
        u[self.block] += (self.gains * self.transform.adjoint(self.fields * values)).sum(axis=1)
        return (u * self.diagonal).reshape(z.shape)

    def transpose(self, g: Array) -> Array:
        """Rᵀ times each row."""
        z = g.reshape(-1, *self.shape) * self.diagonal
        values = self.transform.synthesize(self.gains * z[self.block][:, None])
        z[self.block] += self.transform.adjoint((self.fields * values).sum(axis=1))
        return z.reshape(g.shape)
