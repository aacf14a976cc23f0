"""Truths of a given smoothness, which go on beyond any scale."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import check_scale
from hscale.scales.scale import Scale, frozen
from hscale.theory.models import DensityModel, Model, PoissonModel


class Truth:
    """An infinite series θ₀, known on a scale and continued as ±amplitude · λ_k^(−(beta + d/2)).

    It lies in H_s for exactly the s below `beta`, so it is as rough as the theorem allows, up to a
    logarithm. Wherever coefficients are expected it stands for those on the scale.

    Parameters
    ----------
    scale : Scale
    beta : float
        The smoothness.
    amplitude : float
    rng : int or numpy.random.Generator, optional
        For random signs. By default the coefficients are positive.

    Attributes
    ----------
    coefficients : ndarray
        Of the scale's shape.

    Examples
    --------
    >>> hs.Truth(hs.WaveletScale(4), beta=1.5).coefficients.round(4)
    array([1.    , 0.25  , 0.1111, 0.0625])
    """

    def __init__(self, scale: Scale, beta: float, amplitude: float = 1.0, rng: Seed = None) -> None:
        self.scale, self.beta = check_scale(scale), checks.positive("beta", beta)
        self.amplitude = checks.positive("amplitude", amplitude)
        signs = 1 if rng is None else checks.generator(rng).choice([-1, 1], scale.shape)
        self.coefficients = frozen(signs * np.exp(self.log_magnitude(scale.eigenvalues)))

    def __repr__(self) -> str:
        return f"Truth({self.scale}, beta={self.beta}, amplitude={self.amplitude})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.coefficients, dtype, copy=copy)

    def log_magnitude(self, eigenvalues: Array) -> Array:
        """log |θ₀_k| at any eigenvalues: the scale's, or those beyond it."""
        return math.log(self.amplitude) - (self.beta + self.scale.d / 2) * np.log(eigenvalues)


def smoothness(truth: Truth | ArrayLike) -> float:
    """A truth's beta. Plain coefficients are a finite series, which lies in every H_s."""
    return truth.beta if isinstance(truth, Truth) else math.inf


def check_truth(name: str, model: Model, c0: ArrayLike) -> Array:
    """One series on the model's scale, whose norms and intensity do not overflow."""
    checks.instance("model", model, Model)
    c0 = checks.moderate(name, model.scale.single(c0, name)).reshape(model.scale.shape)
    if isinstance(model, PoissonModel):
        try:
            model.log_partition(c0)
        except OverflowError:
            raise OverflowError(f"{name} is too large: its intensity exp(θ₀) overflows") from None
    return c0


def true_coefficients(model: Model, truth: Truth | ArrayLike) -> Array:
    """A `truth` argument on the model's scale, without the constant if that is not identified."""
    checks.instance("model", model, Model)
    if isinstance(truth, Truth) and truth.scale != model.scale:
        raise ValueError(f"truth is on another scale: {truth.scale}, not {model.scale}")
    c = check_truth("truth", model, truth).flatten()
    if isinstance(model, DensityModel):
        if len(c) == 1:
            raise ValueError(
                "model has no free coefficient: a density needs more than the constant"
            )
        c[0] = 0
    return c.reshape(model.scale.shape)
