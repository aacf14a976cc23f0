"""Measured contraction rates beside the theorem's."""

import math
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hscale.checks import Array, Seed
from hscale.plotting.studies import plot_rates
from hscale.priors import GaussianPrior, Prior, SeriesPrior, regularity
from hscale.theory import rates
from hscale.theory.distances import information, log_variance_beyond
from hscale.theory.models import DensityModel, Model
from hscale.theory.repeats import check_sizes, format_table
from hscale.theory.solve import check_pair
from hscale.theory.split import ErrorSplit, simulate_splits
from hscale.theory.truths import Truth, smoothness, true_coefficients

_FEW = 4  # informed coefficients, below which the sums are nowhere near their power laws


class ContractionStudy:
    """The result of `contraction_study`. Print it for a table.

    Attributes
    ----------
    sizes, orders : ndarray
    slopes, standard_errors, theory : ndarray
        For each order: the least-squares slope of log ε_n against log n, its Monte Carlo standard
        error, and the theorem's slope, which is minus `contraction_rate`.
    distances, distance_errors : ndarray
        ε_n and its standard error, of shape (sizes, orders).
    splits : list of list of ErrorSplit
        The terms of (16), by size and then by order.
    informed : ndarray
        At each size, the effective number of the scale's coefficients that the data determine.
    notes : list of str
        Reasons why the slopes need not be the theorem's.
    """

    def __init__(
        self, title: str, splits: list[list[ErrorSplit]], theory: Array, informed: Array
    ) -> None:
        self.title, self.splits, self.theory, self.informed = title, splits, theory, informed
        self.sizes, self.orders = self.terms("n")[:, 0], self.terms("s")[0]
        self.distances, self.distance_errors = self.terms("distance"), self.terms("standard_error")
        self.notes: list[str] = []
        centred = np.log(self.sizes) - np.log(self.sizes).mean()
        weights = centred / (centred @ centred)
        self.slopes = weights @ np.log(self.distances)
        used = weights != 0  # an infinite error, from a single repeat, must not meet a zero
        relative = (self.distance_errors / self.distances)[used]
        self.standard_errors = np.sqrt(weights[used] ** 2 @ relative**2)

    def terms(self, name: str) -> Array:
        """Any attribute of the splits, such as "deterministic", of shape (sizes, orders)."""
        return np.array([[getattr(split, name) for split in row] for row in self.splits])

    def table(self) -> str:
        """The slopes, the terms at the largest n, and the notes."""
        last = self.splits[self.sizes.argmax()]
        rows = [
            [
                f"{split.s:g}",
                f"{slope:.3f} ± {error:.3f}",
                f"{theory:.3f}",
                f"{split.distance:.2e}",
                f"{split.deterministic:.2e}",
                f"{split.stochastic_lower:.2e} to {split.stochastic_upper:.2e}",
                split.dominant,
                f"{split.tail_share:.1%}",
            ]
            for split, slope, error, theory in zip(
                last, self.slopes, self.standard_errors, self.theory, strict=True
            )
        ]
        header = ["s", "slope", "theorem", "distance", "deterministic", "stochastic", "largest"]
        span = f"slopes over n = {self.sizes.min():g} to {self.sizes.max():g}, terms at the last"
        notes = [f"Note: {note}." for note in self.notes]
        return "\n".join([f"{self.title}; {span}", format_table([*header, "tail"], rows), *notes])

    __repr__ = table

    def plot(self, ax: Any = None) -> Any:
        """ε_n against n on log-log axes, with lines of the theorem's slopes. Returns the axes."""
        labels = [
            f"s = {s:g}: {slope:.3f} ({theory:.3f})".replace("-", "−")
            for s, slope, theory in zip(self.orders, self.slopes, self.theory, strict=True)
        ]
        return plot_rates(
            self.sizes, self.distances, self.distance_errors, self.theory, labels, self.title, ax
        )


def _informed(model: Model, prior: Prior, precisions: Array) -> Array:
    """Σ n v / (1 + n v) over the coefficients that are free."""
    sd = prior.sd
    if isinstance(prior, SeriesPrior) and prior.density.sd == math.inf:
        sd = prior.weights
    variances = sd.ravel()[int(isinstance(model, DensityModel)) :] ** 2
    return np.array([np.sum(1 - 1 / (1 + n * variances)) for n in precisions])


def _truncation_note(prior: Prior, sizes: Array, precisions: Array, tail: bool) -> str | None:
    """A complaint if the data would determine a coefficient that the scale leaves out."""
    if not np.isfinite(prior.sd).all():
        return None
    reached = np.log(precisions) + log_variance_beyond(prior).max() > 0
    if not reached.any():
        return None
    effect = (
        "those are counted by the white-noise formulas, not simulated"
        if tail
        else "with tail=False the slopes drift to the parametric -1/2"
    )
    return (
        f"{prior.scale} is too small from n = {sizes[reached].min():g} on, where the data inform "
        f"coefficients beyond it; {effect}"
    )


def contraction_study(
    model: Model,
    prior: Prior,
    truth: Truth | ArrayLike,
    sizes: ArrayLike,
    orders: Sequence[float] | float = (0, 1),
    repeats: int = 20,
    rng: Seed = None,
    *,
    beta: float | None = None,
    draws: int = 200,
    tail: bool = True,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> ContractionStudy:
    """Simulate ε_n = E W₂(posterior, truth) in H_s, and fit its slope against n on log-log axes.

    The statistic is simulated directly, so n = 10¹² costs no more than n = 10³. The study warns if
    the scale is too small for the largest n.

    Parameters
    ----------
    model, prior
        On the same scale. A `SeriesPrior` is compared with the rate for alpha = gamma.
    truth : Truth or array_like
        Plain coefficients are taken to be zero beyond the scale. A density's constant is ignored.
    sizes : array_like
        At least two sample sizes. A density's are rounded to whole numbers.
    orders : sequence of float
        Sobolev orders s, with 0 ≤ s < min(alpha, beta).
    repeats : int
        Data sets at each size.
    rng : int or numpy.random.Generator, optional
    beta : float, optional
        The smoothness that plain coefficients stand for. By default, at least the prior's.
    draws : int
        Posterior draws for each data set, where there is no closed form.
    tail : bool
        Count the prior and the truth beyond the scale, as `wasserstein` does.
    executor : concurrent.futures.Executor, optional
        Threads, processes or a Dask client's executor. The results do not depend on it.
    progress : bool, optional
        By default a bar appears after two seconds.

    Examples
    --------
    >>> scale = hs.WaveletScale(256)
    >>> model, prior = hs.WhiteNoiseModel(scale), hs.GaussianPrior(scale, alpha=2)
    >>> study = hs.contraction_study(model, prior, hs.Truth(scale, 2), [1e6, 1e9, 1e12], rng=0)
    >>> study.slopes.round(2), study.theory
    (array([-0.4, -0.2]), array([-0.4, -0.2]))
    """
    check_pair(model, prior)
    c0, alpha, sizes = true_coefficients(model, truth), regularity(prior), check_sizes(sizes)
    if len(np.unique(sizes.round().clip(1) if isinstance(model, DensityModel) else sizes)) < 2:
        raise ValueError(f"sizes must hold two different sizes or more for a slope, not {sizes}")
    if beta is not None and isinstance(truth, Truth):
        raise ValueError("beta is only for plain coefficients: a Truth has its own")
    beta = smoothness(truth) if beta is None else rates.check_smoothness(beta)
    s = np.array([rates.check_order("orders", s, alpha, beta) for s in np.ravel(orders)])
    if not len(s):
        raise ValueError("orders is empty")

    splits, acceptance = simulate_splits(
        model, prior, truth, sizes, s, repeats, draws, tail, rng, executor, progress
    )
    theory = -np.array([rates.contraction_rate(alpha, beta, order, model.scale.d) for order in s])
    precisions = sizes * information(model, c0, 1.0)
    title = f"{model.kind}, d = {model.scale.d}, α = {alpha:g}"
    title = title[0].upper() + title[1:] + (f", β = {beta:g}" if beta < math.inf else "")
    study = ContractionStudy(title, splits, theory, _informed(model, prior, precisions))

    if not (conditions := rates.contraction_conditions(model, alpha, beta)):
        study.notes.append(f"the rate is not proved here, as {conditions}")
    if not isinstance(prior, GaussianPrior):
        study.notes.append("the theorem is for Gaussian priors")
    if beta == math.inf:
        study.notes.append("the theorem's slopes assume a truth at least as smooth as the prior")
    elif alpha != beta:
        kind = "undersmooths" if alpha < beta else "oversmooths"
        study.notes.append(f"the prior {kind}, so the theorem is only an upper bound, not minimax")
    if (few := study.informed < _FEW).any():
        study.notes.append(
            f"up to n = {sizes[few].max():g} the data inform fewer than {_FEW} coefficients, "
            "so the slopes are not yet asymptotic"
        )
    faults = [_truncation_note(prior, sizes, precisions, tail)]
    if acceptance.min() < 0.4:
        faults.append(
            f"at n = {sizes[acceptance.argmin()]:g} the sampler accepted only "
            f"{acceptance.min():.0%} of its proposals, so those distances are unreliable"
        )
    for fault in filter(None, faults):
        study.notes.append(fault)
        warnings.warn(fault, stacklevel=2)
    return study
