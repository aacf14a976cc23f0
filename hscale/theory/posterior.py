"""Posterior draws of the coefficients of one of the papers' models."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hscale.checks import Array
from hscale.inference.diagnostics import Diagnostics, probe_points
from hscale.io.arviz import data_tree
from hscale.priors import Prior
from hscale.theory.models import DensityModel, Model, Statistic

if TYPE_CHECKING:
    from xarray import DataTree


class Posterior:
    """Draws of θ's coefficients.

    Attributes
    ----------
    model, prior, statistic, scale
        What was sampled.
    coefficients : ndarray
        Of shape (chains, draws, *scale.shape).
    sample_stats : dict of ndarray
        The sampler's report on each draw, under ArviZ's names. Empty for independent draws.
    preconditioner : str or None
        "dense" or "symbol".
    gradients : int
        Evaluations of the likelihood by all chains, warm-up included.
    """

    def __init__(
        self,
        model: Model,
        prior: Prior,
        statistic: Statistic,
        rows: Array,
        sample_stats: dict[str, Array] | None = None,
        preconditioner: str | None = None,
        gradients: int = 0,
    ) -> None:
        self.model, self.prior, self.statistic, self.scale = model, prior, statistic, model.scale
        self.coefficients: Array = rows.reshape(rows.shape[:2] + self.scale.shape)
        self.sample_stats = sample_stats or {}
        self.preconditioner, self.gradients = preconditioner, gradients

    def __repr__(self) -> str:
        chains, draws = self.coefficients.shape[:2]
        return f"<Posterior of {self.model}: {chains} chain(s) of {draws} draws>"

    @property
    def pooled(self) -> Array:
        """The draws of all chains, of shape (chains · draws, *scale.shape)."""
        return self.coefficients.reshape(-1, *self.scale.shape)

    @property
    def mean(self) -> Array:
        """Each coefficient's posterior mean."""
        return self.pooled.mean(axis=0)

    @property
    def sd(self) -> Array:
        """Each coefficient's posterior standard deviation."""
        rows, mean = self.pooled, self.mean
        parts = np.array_split(rows, 1 + rows.size // 2**22)
        return np.sqrt(sum(((part - mean) ** 2).sum(axis=0) for part in parts) / len(rows))

    def to_arviz(self) -> "DataTree":
        """The `coefficients`, over dimensions k1, k2, …, and the sampler's statistics, for ArviZ.

        A density's constant coefficient, which is zero in the draws, is here the one that makes
        the series a log density.
        """
        coefficients = self.coefficients
        if isinstance(self.model, DensityModel):
            constants = -self.model.log_partition(coefficients)
            coefficients = coefficients.copy()
            coefficients.reshape(*constants.shape, -1)[..., 0] += constants
        groups = {
            "posterior": {"coefficients": coefficients},
            "sample_stats": self.sample_stats,
        }
        return data_tree(groups, {"coefficients": [f"k{i + 1}" for i in range(self.scale.d)]}, {})

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample size, acceptance and divergences."""
        if not self.sample_stats:
            return Diagnostics.of_independent(len(self.pooled))
        scale = self.scale
        rows = self.coefficients.reshape(*self.coefficients.shape[:2], -1)
        theta = rows @ scale.design(probe_points(16, scale.d), (0,) * scale.d).T
        leading = rows[..., np.argsort(scale.eigenvalues, axis=None, kind="stable")[:8]]
        values = np.dstack([theta, leading, self.sample_stats["lp"]]).transpose(2, 0, 1)
        moving = np.ptp(values, axis=(1, 2)) > 0
        moving[-1] = True
        return Diagnostics.of_chains(values[moving], self.sample_stats)
