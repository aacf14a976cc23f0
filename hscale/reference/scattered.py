"""Cosine and Fourier series at scattered points, by a non-uniform FFT to about 1e-8."""

import math

import numpy as np

from hscale.checks import Array
from hscale.reference.series import Transform
from hscale.scales import Scale

_CHUNK = 2**19  # products of weights that are held at a time


class ScatteredTransform:
    """`statistic` and `evaluate` without a table of the basis, at a cost of n + size log size.

    Points are spread on a fine grid by the kernel of Barnett, Magland and af Klinteberg (2019).
    """

    def __init__(self, scale: Scale) -> None:
        refinement, self.width = (16, 7) if scale.d == 1 else (4, 8)
        self.scale, self.transform = scale, Transform(scale, refinement)
        self.beta = 0.97 * np.pi * self.width * (1 - 0.5 / refinement)
        z, weights = np.polynomial.legendre.leggauss(4 * self.width)
        spectra = [
            np.cos(np.outer(basis.frequencies * self.width / (2 * cells), z))
            @ (weights * self._kernel(z) * self.width / 2)
            for basis, cells in zip(scale.bases, self.transform.grid_shape, strict=True)
        ]
        self.spectrum = np.asarray(math.prod(np.ix_(*spectra)))

    def _kernel(self, z: Array) -> Array:
        return np.exp(self.beta * (np.sqrt(np.abs(1 - z * z)) - 1))

    def _stencils(self, points: Array) -> tuple[Array, Array]:
        """The flat index and the weight of each node near each point."""
        index, weight = np.zeros((1, len(points)), int), np.ones((1, len(points)))
        for x, basis, cells in zip(
            points.T, self.scale.bases, self.transform.grid_shape, strict=True
        ):
            at = x * cells - 0.5
            near = np.ceil(at - self.width / 2).astype(int) + np.arange(self.width)[:, None]
            values = self._kernel((near - at) * (2 / self.width))
            # Beyond an end, a periodic series goes on from the other, and a cosine turns back.
            line = np.arange(cells)
            nodes = (line if basis.periodic else np.r_[line, line[::-1]]).take(near, mode="wrap")
            index = (index[:, None] * cells + nodes).reshape(-1, len(x))
            weight = (weight[:, None] * values).reshape(-1, len(x))
        return index, weight

    def _chunks(self, points: Array) -> list[Array]:
        points = np.reshape(points, (-1, self.scale.d))
        return np.array_split(points, 1 + len(points) * self.width**self.scale.d // _CHUNK)

    def statistic(self, points: Array) -> Array:
        """Σ_i e_k(x_i) for every k."""
        grid = np.zeros(math.prod(self.transform.grid_shape))
        for index, weight in map(self._stencils, self._chunks(points)):
            np.add.at(grid, index.ravel(), weight.ravel())
        return self.transform.adjoint(grid.reshape(self.transform.grid_shape)) / self.spectrum

    def evaluate(self, c: Array, x: Array) -> Array:
        """Σ_k c_k e_k at the points x."""
        grid = self.transform.synthesize(c / self.spectrum).ravel()
        stencils = map(self._stencils, self._chunks(x))
        return np.concatenate([np.einsum("ij,ij->j", grid[i], weight) for i, weight in stencils])
