"""The credible band for a periodic signal's convolution with itself."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.quadrature.nodal import NodalBasis
from hscale.quadrature.tensor import Quadrature
from hscale.scales import Scale
from hscale.scales.basis import Basis
from hscale.scales.harmonic import HarmonicBasis
from hscale.scales.wavelet import WaveletBasis
from hscale.tensors import mesh
from hscale.theory.balls import answer
from hscale.theory.models.points import PointModel
from hscale.theory.summaries import Draws


def is_periodic(scale: Scale) -> bool:
    """Whether the scale's functions live on the circle or a torus."""
    return all(basis.periodic for basis in scale.bases)


def _even_nodes(basis: Basis, d: int) -> NodalBasis:
    """A grid that is exact for products of harmonics, and fine enough for a supremum."""
    if isinstance(basis, HarmonicBasis):
        return basis.uniform(max(2 * basis.size, (256, 32, 16)[d - 1]))
    assert isinstance(basis, WaveletBasis)
    return basis.quadrature(max(4, (1024, 64, 16)[d - 1] // basis.cells))


class ConvolutionBand:
    """{g : ‖g − f̄ ∗ f̄‖_∞ ≤ radius}, with the supremum taken over a regular grid.

    Attributes
    ----------
    x : ndarray
        The grid, of shape (m,) or (m, d).
    centre, lower, upper : ndarray
        f̄ ∗ f̄ and the band's edges at `x`.
    radius : float
        The paper's R_n / √n.
    """

    def __init__(self, draws: Draws, level: float) -> None:
        self.scale, self.level = draws.posterior.scale, checks.probability("level", level)
        if isinstance(draws.posterior.model, PointModel):
            raise ValueError(
                f"posterior is of a {type(draws.posterior.model).__name__}, whose series is log f, "
                "so its convolution would not be f ∗ f; the band is for a signal"
            )
        if not is_periodic(self.scale):
            raise ValueError(
                "posterior must be on a FourierScale or a periodic WaveletScale, since the "
                f"convolution is on the circle, not on {self.scale}"
            )
        axes = [_even_nodes(basis, self.scale.d) for basis in self.scale.bases]
        self._grid = Quadrature(axes).grid
        # A cyclic convolution of samples that start at x₀ starts at 2 x₀.
        self._shifts = [round(2 * axis.nodes[0] * len(axis.nodes)) for axis in axes]
        points = mesh([np.arange(m) / m for m in self._grid.nodes])
        self.x = points[:, 0] if self.scale.d == 1 else points
        self.centre = self.convolve(draws.posterior.mean)
        self.radius = draws.radius_about_mean(self.distance, self.level)
        self.lower, self.upper = self.centre - self.radius, self.centre + self.radius

    def __repr__(self) -> str:
        return f"<{100 * self.level:g}% credible band for f ∗ f of radius {self.radius:.3g}>"

    def convolve(self, c: ArrayLike) -> Array:
        """(f ∗ f)(x) = ∫ f(x − t) f(t) dt at `x`, for one series or a stack."""
        from scipy import fft

        rows, stack = self.scale.rows(c)
        checks.moderate("c", rows)
        checks.check_memory(4 * len(rows) * len(self.x), f"{len(rows)} series", "ask in parts")
        nodes, axes = self._grid.nodes, tuple(range(1, self.scale.d + 1))
        spectrum = fft.rfftn(self._grid.synthesize(rows).reshape(-1, *nodes), axes=axes)
        spectrum *= spectrum / len(self.x)
        values = np.roll(fft.irfftn(spectrum, nodes, axes), self._shifts, axes)
        return values.reshape(*stack, len(self.x))

    def distance(self, c: ArrayLike) -> Array:
        """‖f ∗ f − f̄ ∗ f̄‖_∞, for one series or a stack."""
        return np.abs(self.convolve(c) - self.centre).max(axis=-1)

    def contains(self, c: ArrayLike) -> Any:
        """Whether f ∗ f is inside, for the f with these coefficients."""
        return answer(self.distance(c) <= self.radius)


def convolution_band(
    posterior: Any, level: float = 0.95, *, draws: int = 4000, rng: Seed = 0
) -> ConvolutionBand:
    """The band about f̄ ∗ f̄, for the posterior mean f̄, that holds f ∗ f with probability `level`.

    In white noise, for a truth of smoothness above 1/2, its coverage tends to `level` and its width
    falls like n^(−1/2), which no band for f itself can do.

    Parameters
    ----------
    posterior
        From `hs.sample` or `hs.laplace`, on a periodic scale.
    level : float
    draws, rng
        For the result of `hs.laplace`, which has no draws of its own.

    Examples
    --------
    >>> model = hs.WhiteNoiseModel(hs.FourierScale(3))
    >>> statistic = model.statistic([0.0, 1.0, 0.0], n=1e8)  # √2 cos 2πx
    >>> posterior = hs.laplace(model, hs.GaussianPrior(model.scale, alpha=1), statistic)
    >>> band = hs.convolution_band(posterior)
    >>> np.allclose(band.centre, np.cos(2 * np.pi * band.x), atol=band.radius)
    True
    """
    return ConvolutionBand(Draws(posterior, draws, rng), level)
