"""The link constants of Assumption 3.1, which pin the Fisher information between two numbers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale.checks import Array
from hscale.inference.krylov import lanczos
from hscale.runtime import progress_bar, serial_blas
from hscale.scales import Scale, WaveletScale
from hscale.tensors import along_axes
from hscale.theory.models import DensityModel, Model, is_direct
from hscale.theory.models.points import PointModel
from hscale.theory.truths import Truth, true_coefficients

_LANCZOS_STEPS = 256  # exact up to this many coefficients
_MOST_ROUNDS = 20


@dataclass(frozen=True)
class LinkConstants:
    """c₀ ‖h‖² ≤ I(θ)[h] for ‖θ − θ₀‖_p ≤ radius, and I(θ₀)[h] ≤ C₀ ‖h‖², for h on the scale.

    In order: paper_lower_bound ≤ lower_bound ≤ c₀ ≤ lower ≤ upper = C₀ ≤ upper_bound.

    Attributes
    ----------
    upper : float
        C₀, the top eigenvalue of the Fisher information at the truth.
    upper_bound : float
        The supremum of the true density or intensity, as in (34).
    lower : float
        The least eigenvalue that a local search of the ball found.
    lower_bound : float
        A floor under the density or intensity over the whole ball, and so under c₀, by (33).
    paper_lower_bound : float
        The floor of (32): exp(−‖θ₀‖_∞ − embedding · radius), squared for a density.
    embedding : float
        c_p, the least constant with ‖h‖_∞ ≤ c_p ‖h‖_p on the scale.
    """

    radius: float
    p: float
    paper_lower_bound: float
    lower_bound: float
    lower: float
    upper: float
    upper_bound: float
    embedding: float


def check_ball_order(scale: Scale, p: float | None) -> float:
    """The order p of the parameter space, which has to embed in the continuous functions."""
    if p is not None and checks.real("p", p) <= scale.d / 2:
        raise ValueError(f"p must exceed d/2 = {scale.d / 2:g}, not {p}")
    return scale.d / 2 + 0.5 if p is None else float(p)


def check_linked(model: Model) -> None:
    """Refuse a model for which the paper does not bound the Fisher information."""
    if not (isinstance(model, PointModel) or is_direct(model)):
        raise ValueError(f"model must be one of the paper's three, with no operator, not {model}")


def _extremes(model: Model, c: Array, free: Array) -> tuple[float, float, Array]:
    """The Fisher information's least and top eigenvalues at c, and the least's eigenvector."""
    fisher = model.fisher(c.reshape(model.scale.shape))
    start = free * np.random.default_rng(0).standard_normal((1, len(free)))
    steps = min(int(free.sum()), _LANCZOS_STEPS, max(32, 2**24 // len(free)))
    (values,), (vectors,), rows = lanczos(lambda v: free * (fisher @ v.T).T, start, steps, 0)
    basis = np.vstack(rows)
    # A Krylov space that ran out is padded with zero vectors, whose values mean nothing.
    real = np.flatnonzero(np.vecdot(basis, basis) @ vectors**2 > 0.5)
    return float(values[real[0]]), float(values[real[-1]]), vectors[:, real[0]] @ basis


def _search(model: Model, c0: Array, kernel: Array, radius: float, push: Array) -> float:
    """The least eigenvalue over the ball, by turns in the direction h and in θ.

    Each θ is where the ball reaches furthest against `push`, the last gradient of I(θ)[h].
    """
    free, least = kernel > 0, math.inf
    with progress_bar(None, "searching the ball") as bar:
        for _ in range(_MOST_ROUNDS):
            if not (length := math.sqrt(kernel @ push**2)):
                break
            c = c0 - radius * kernel * push / length
            value, _, h = _extremes(model, c, free)
            previous, least = least, min(least, value)
            if not value < previous * (1 - 1e-5):
                break
            # Third derivatives are symmetric, so that gradient is the change of I h along h.
            ends = [model.fisher((c + e * h).reshape(model.scale.shape)) @ h for e in (1e-4, -1e-4)]
            push = ends[0] - ends[1]
            bar.update()
    return least


@serial_blas
def link_constants(
    model: Model, truth: Truth | ArrayLike, radius: float, p: float | None = None
) -> LinkConstants:
    """The constants c₀ and C₀ of Assumption 3.1, each beside the paper's bound on it.

    They are in H₀, on the scale, and without the constant function for a density. Suprema are taken
    on a fine grid. Beyond 256 coefficients the eigenvalues are Lanczos' estimates, from inside.

    Parameters
    ----------
    model : Model
    truth : Truth or array_like
    radius : float
        R₀, of the ball about the truth in H_p.
    p : float, optional
        Above d/2. By default (d + 1)/2.

    Examples
    --------
    >>> link = hs.link_constants(hs.PoissonModel(hs.CosineScale(1)), [0.0], radius=1)
    >>> round(link.lower, 4), round(link.upper, 4)  # exp(θ) for θ in [−1, 1], and at 0
    (0.3679, 1.0)
    """
    c0, scale = true_coefficients(model, truth), model.scale
    check_linked(model)
    radius, p = checks.positive("radius", radius), check_ball_order(scale, p)
    density = isinstance(model, DensityModel)
    kernel = scale.eigenvalues.ravel() ** (-2 * p)
    kernel[0] *= not density
    if not kernel.any():
        raise ValueError(f"p={p} is too large: the ball is a single point in floating point")

    cells = [max((16, 8, 4)[scale.d - 1] * k, (2048, 256, 64)[scale.d - 1]) for k in scale.shape]
    table = max(m * k for m, k in zip(cells, scale.shape, strict=True))
    checks.check_memory(4 * max(table, math.prod(cells)), f"a grid for {scale}", "use fewer modes")
    axes = [np.linspace(0, 1, m + 1) for m in cells]
    designs = [basis.design(x) for basis, x in zip(scale.bases, axes, strict=True)]
    theta = along_axes(designs, c0)
    # The most that a function of unit H_p norm can be at x, by Cauchy and Schwarz.
    reach = np.sqrt(along_axes([design**2 for design in designs], kernel.reshape(scale.shape)))
    embedding = float(reach.max())
    if not isinstance(model, PointModel):  # the Fisher information is the identity
        return LinkConstants(radius, p, 1.0, 1.0, 1.0, 1.0, 1.0, embedding)
    if radius * embedding > 300:
        raise ValueError(f"radius={radius:g} is too large: exp(θ) underflows on that ball")
    if isinstance(scale, WaveletScale) and not model.oversampling:
        # A rule that suits a smooth θ₀ is too coarse for the squares of the finest wavelets.
        model = type(model)(scale, oversampling=(64, 16, 8)[scale.d - 1])

    at_truth, upper, _ = _extremes(model, c0.ravel(), kernel > 0)
    log_floor, log_top = theta - radius * reach, theta.max()
    if density:
        # Since |∫ h f| ≤ ‖h‖_∞, the normaliser moves by no more than the function does.
        log_mass = model.log_partition(c0)
        log_floor, log_top = log_floor - log_mass - radius * embedding, log_top - log_mass
    lowest = np.unravel_index(log_floor.argmin(), log_floor.shape)
    point = np.array([[x[i] for x, i in zip(axes, lowest, strict=True)]])
    found = _search(model, c0.ravel(), kernel, radius, scale.design(point, (0,) * scale.d)[0])
    floor = math.exp(log_floor.min())
    paper = math.exp(-(1 + density) * (np.abs(theta).max() + embedding * radius))
    lower = max(min(found, at_truth), 0)
    return LinkConstants(radius, p, paper, floor, lower, upper, math.exp(log_top), embedding)
