"""Truths, which go on beyond any scale."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array, Seed
from hscale.priors import check_scale
from hscale.scales import WaveletScale
from hscale.scales.levels import resolutions
from hscale.scales.scale import Scale, frozen
from hscale.theory.models import DensityModel, Model, PoissonModel
from hscale.theory.shapes import SHAPES
from hscale.theory.tails import Beyond, beyond

_FINE = (2**15, 2**8, 2**6)  # functions on each axis, up to which a function is projected
_ROUNDING = 1e-24  # of a function's energy, below which an octave holds only the rule's error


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

    function: Callable[[Array], Any] | None = None
    _fine: tuple[Scale, Array] | None = None

    def __init__(self, scale: Scale, beta: float, amplitude: float = 1.0, rng: Seed = None) -> None:
        self.scale, self.beta = check_scale(scale), checks.positive("beta", beta)
        self.amplitude = checks.positive("amplitude", amplitude)
        signs = 1 if rng is None else checks.generator(rng).choice([-1, 1], scale.shape)
        self.coefficients = frozen(signs * np.exp(self.log_magnitude(scale.eigenvalues)))

    @classmethod
    def from_function(
        cls, scale: Scale, function: Callable[[Array], Any] | str, beta: float | None = None
    ) -> Self:
        """The truth θ₀ = function, with what lies beyond the scale.

        It is projected on a far larger scale, and continued from there as a power law.

        Parameters
        ----------
        scale : Scale
        function : callable or str
            It takes points as `scale.evaluate` does. For a density or an intensity it is the log.
            In one dimension it may be "blocks", "bumps", "heavisine", "doppler", "step" or "cusp".
        beta : float, optional
            The smoothness, for theorems' slopes. By default it is read off the coefficients' decay.

        Examples
        --------
        >>> truth = hs.Truth.from_function(hs.CosineScale(4), lambda x: x > 0.4)
        >>> print(truth.coefficients[0].round(8), truth.beta)
        0.6 0.5
        """
        truth = cls.__new__(cls)
        truth.scale = check_scale(scale)
        if isinstance(function, str):
            if function not in SHAPES or scale.d > 1:
                raise ValueError(
                    f"function must be callable or, in one dimension, one of {', '.join(SHAPES)}; "
                    f"not {function!r}"
                )
            function = SHAPES[function]
        fine = _finer(scale)
        c = fine.project(function)
        truth.function, truth._fine = function, (fine, c)
        truth.coefficients = frozen(c[tuple(map(slice, scale.shape))].copy())
        truth.beta = _decay(fine, c) if beta is None else checks.positive("beta", beta)
        truth.amplitude = _amplitude(fine, c, truth.beta)
        return truth

    @classmethod
    def continuing(cls, scale: Scale, c: Array, beta: float) -> Self:
        """Plain coefficients, and beyond them the power law that their finest suggest."""
        truth = cls(scale, beta)
        truth.coefficients, truth.amplitude = frozen(c.copy()), _amplitude(scale, c, beta)
        return truth

    def __repr__(self) -> str:
        if self.function is not None:
            name = getattr(self.function, "__name__", "…")
            return f"Truth.from_function({self.scale}, {name}, beta={self.beta})"
        return f"Truth({self.scale}, beta={self.beta}, amplitude={self.amplitude})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.coefficients, dtype, copy=copy)

    def log_magnitude(self, eigenvalues: Array) -> Array:
        """log |θ₀_k| under the power law, at any eigenvalues."""
        if not self.amplitude:
            return np.full(eigenvalues.shape, -np.inf)
        return math.log(self.amplitude) - (self.beta + self.scale.d / 2) * np.log(eigenvalues)

    def tail(self) -> list[tuple[Beyond, Array]]:
        """The functions beyond the scale, in parts, each with log |θ₀_k|."""
        scale, c = self._fine or (self.scale, self.coefficients)
        far = beyond(scale)
        parts = [(far, self.log_magnitude(far.eigenvalues))]
        if self._fine:
            listed = c != 0
            listed[tuple(map(slice, self.scale.shape))] = False
            squares = [np.broadcast_to(x, c.shape)[listed] for x in scale.squared_frequencies()]
            ones = np.ones(np.count_nonzero(listed))
            near = Beyond(ones, 0 * ones, squares, resolutions(scale)[listed])
            parts.append((near, np.log(np.abs(c[listed]))))
        return parts


def _finer(scale: Scale) -> Scale:
    """A scale that starts with this one's functions, and has many more."""
    least = _FINE[scale.d - 1]
    shape = [max(least, (4 if scale.d == 1 else 2) << (m - 1).bit_length()) for m in scale.shape]
    if isinstance(scale, WaveletScale):
        return WaveletScale(shape, scale.moments, scale.periodic)
    return Scale([replace(basis, size=m) for basis, m in zip(scale.bases, shape, strict=True)])


def _octaves(scale: Scale) -> Array:
    """How many times each function's indices could be doubled within the scale."""
    shares = [(i + 1) / m for i, m in zip(np.indices(scale.shape), scale.shape, strict=True)]
    return np.floor(-np.log2(np.max(shares, axis=0))).astype(int)


def _decay(scale: Scale, c: Array) -> float:
    """The β for which the finest octaves' energies fall like 4^(−β)."""
    energies = np.bincount(_octaves(scale).ravel(), (c.ravel() / (np.abs(c).max() or 1)) ** 2)
    # Several, since the energy of a jump depends on where in each level's wavelets it falls.
    finest = energies[: (6, 3, 2)[scale.d - 1]]
    if finest.min() <= _ROUNDING * energies.sum():
        return math.inf
    beta = round(np.polyfit(np.arange(len(finest)), np.log2(finest), 1)[0] / 2, 2)
    if beta <= 0:
        raise ValueError(
            f"function is too rough or too detailed: its coefficients on {scale.shape} functions "
            "have not begun to decay; give beta, or take a larger scale"
        )
    return float(beta)


def _amplitude(scale: Scale, c: Array, beta: float) -> float:
    """Of the power law that has the finest two octaves' energy."""
    finest = (_octaves(scale) < 2) & (scale.eigenvalues > 1)
    energy = np.sum(checks.moderate("truth", c[finest]) ** 2)
    if beta > 1e3 or not energy:
        return 0.0
    log_law = np.logaddexp.reduce(-(2 * beta + scale.d) * np.log(scale.eigenvalues[finest]))
    return math.exp(min((math.log(energy) - log_law) / 2, 700))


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
