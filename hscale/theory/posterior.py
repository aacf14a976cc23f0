"""Posterior draws of the coefficients of one of the papers' models."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks, defaults
from hscale.checks import Array
from hscale.inference.diagnostics import Diagnostics, probe_points, rhat_and_ess, troubles
from hscale.io.arviz import data_tree
from hscale.priors import Prior, check_scale
from hscale.runtime import serial_blas
from hscale.scales import Scale
from hscale.theory.models import DensityModel, Model, Statistic, UnknownModel, WhiteNoiseModel
from hscale.theory.modes import check_pair

if TYPE_CHECKING:
    from xarray import DataTree

Kept = ArrayLike | Callable[[Array], ArrayLike]


def allocate(scale: Scale, draws: int, chains: int) -> Array:
    """Room for flattened draws, by chain."""
    shape = (checks.integer("chains", chains), checks.integer("draws", draws), scale.size)
    checks.check_memory(
        shape[0] * shape[1] * (shape[2] + 10),
        f"draws={shape[1]} in {shape[0]} chains of {shape[2]} coefficients",
        "keep fewer draws, with thin= if they have to be less correlated, or only some "
        "functionals, with keep=",
    )
    return np.empty(shape)


@lru_cache(maxsize=2)
def _probes(scale: Scale) -> tuple[Array, Array]:
    design = scale.design(probe_points(16, scale.d), (0,) * scale.d)
    return design, np.argsort(scale.eigenvalues, axis=None, kind="stable")[:8]


@serial_blas
def _watched(scale: Scale, rows: Array) -> Array:
    """What the chains are judged by: θ at some points, and the leading coefficients."""
    design, leading = _probes(scale)
    theta = rows.reshape(-1, scale.size) @ design.T
    return np.dstack([theta.reshape(*rows.shape[:2], -1), rows[..., leading]])


class Summary:
    """What stands for draws that are not stored: their moments, and the functionals to `keep`."""

    def __init__(self, scale: Scale, keep: Mapping[str, Kept]) -> None:
        checks.instance("keep", keep, Mapping)
        self.scale, self.count = scale, 0
        self._keep = {
            k: f if callable(f) else scale.single(f, f"keep[{k!r}]") for k, f in keep.items()
        }
        self.kept: dict[str, list[Array]] = {name: [] for name in keep}
        self.watched: list[Array] = []
        self.mean, self.squares = np.zeros((2, scale.size))

    def add(self, block: Array) -> None:
        """Take in further draws of every chain."""
        rows = block.reshape(-1, self.scale.size)
        for name, f in self._keep.items():
            series = (row.reshape(self.scale.shape).copy() for row in rows)
            found: Any = [f(c) for c in series] if callable(f) else rows @ f
            values = checks.finite(f"the result of keep[{name!r}]", found)
            self.kept[name].append(values.reshape(block.shape[:2] + values.shape[1:]))
        self.watched.append(_watched(self.scale, block))
        shift, count = rows.mean(axis=0) - self.mean, self.count + len(rows)
        self.squares += len(rows) * (rows.var(axis=0) + shift**2 * self.count / count)
        self.mean, self.count = self.mean + shift * len(rows) / count, count


class Posterior:
    """Draws of θ's coefficients.

    Attributes
    ----------
    model, prior, statistic, scale
        What was sampled.
    hyperparameters : dict of ndarray
        Draws of each parameter of the prior that has a law, of shape (chains, draws).
    kept : dict of ndarray
        Draws of each functional that `sample` was to `keep`, of shape (chains, draws, …).
    sample_stats : dict of ndarray
        The sampler's report on each draw, under ArviZ's names. Empty for independent draws.
    preconditioner : str or None
        "dense", "symbol", or "secant" if it came from differences of gradients.
    gradients : int
        Evaluations of the likelihood by all chains, warm-up included. For a user's own model it
        counts all the set-up too.
    """

    def __init__(
        self,
        model: Model,
        prior: Prior | None,
        statistic: Statistic | None,
        rows: Array | Summary,
        sample_stats: dict[str, Array] | None = None,
        preconditioner: str | None = None,
        gradients: int = 0,
    ) -> None:
        self.model, self.scale = model, model.scale
        self.prior: Any = prior
        self.statistic: Any = statistic
        self.sample_stats = sample_stats or {}
        self.preconditioner, self.gradients = preconditioner, gradients
        self.hyperparameters: dict[str, Array] = {}
        self.kept: dict[str, Array] = {}
        self._independent, self._rows = not sample_stats, None
        if isinstance(rows, Summary):
            self.kept = {name: np.concatenate(parts, axis=1) for name, parts in rows.kept.items()}
            self._watched = np.concatenate(rows.watched, axis=1)
            self._moments = np.reshape(
                [rows.mean, np.sqrt(rows.squares / rows.count)], (2, *self.scale.shape)
            )
            self._shape = self._watched.shape[:2]
        else:
            self._rows, self._shape = rows, rows.shape[:2]

    @classmethod
    def from_draws(
        cls,
        scale: Scale,
        draws: ArrayLike,
        *,
        model: Model | None = None,
        prior: Prior | None = None,
        statistic: Statistic | None = None,
    ) -> Self:
        """Draws from any sampler, of shape (chain, draw, *scale.shape).

        The rest is optional. A `prior` lets distances count its tail, a density's `model` removes
        the constant, and `white_noise_distance` needs the `statistic`.

        Examples
        --------
        >>> draws = np.random.default_rng(0).normal(size=(4, 1000, 9))
        >>> posterior = hs.Posterior.from_draws(hs.CosineScale(9), draws)
        >>> round(hs.wasserstein(posterior, np.zeros(9)), 1), posterior.diagnostics.rhat < 1.01
        (3.0, True)
        """
        rows, stack = check_scale(scale).rows(draws, "draws")
        if len(stack) != 2 or not len(rows):
            raise ValueError(
                f"draws must have shape (chain, draw, {', '.join(map(str, scale.shape))}), not "
                f"{np.shape(draws)}; for one chain, pass draws[None]"
            )
        if model is None:
            direct = getattr(statistic, "kind", None) == WhiteNoiseModel.kind
            model = WhiteNoiseModel(scale) if direct else UnknownModel(scale)
        checks.instance("model", model, Model)
        if model.scale != scale:
            raise ValueError(f"model is on another scale: {model.scale}, not {scale}")
        if prior is not None:
            check_pair(model, prior)
        rows = checks.moderate("draws", rows).copy()
        if isinstance(model, DensityModel):
            rows[:, 0] = 0
        posterior = cls(
            model, prior, statistic and model.checked(statistic), rows.reshape(*stack, -1)
        )
        posterior._independent = False
        return posterior

    def __repr__(self) -> str:
        chains, draws = self._shape
        return f"<Posterior of {self.model}: {chains} chain(s) of {draws} draws>"

    @property
    def coefficients(self) -> Array:
        """Of shape (chains, draws, *scale.shape)."""
        if self._rows is None:
            raise AttributeError(
                "the coefficients were not stored, since hs.sample was given keep=; the posterior "
                "has only kept, mean, sd and diagnostics"
            )
        return self._rows.reshape(self._shape + self.scale.shape)

    @property
    def pooled(self) -> Array:
        """The draws of all chains, of shape (chains · draws, *scale.shape)."""
        return self.coefficients.reshape(-1, *self.scale.shape)

    @property
    def mean(self) -> Array:
        """Each coefficient's posterior mean."""
        return self._moments[0].copy() if self._rows is None else self.pooled.mean(axis=0)

    @property
    def sd(self) -> Array:
        """Each coefficient's posterior standard deviation."""
        if self._rows is None:
            return self._moments[1].copy()
        rows, mean = self.pooled, self.mean
        parts = np.array_split(rows, 1 + rows.size // 2**22)
        return np.sqrt(sum(((part - mean) ** 2).sum(axis=0) for part in parts) / len(rows))

    def to_arviz(self) -> "DataTree":
        """The `coefficients`, over dimensions k1, k2, …, and the sampler's statistics, for ArviZ.

        Hyperparameters and kept functionals come too. A density's constant coefficient, which is
        zero in the draws, is here the one that makes the series a log density.
        """
        variables, dimensions = self.hyperparameters | self.kept, {}
        if self._rows is not None:
            coefficients = self.coefficients
            if isinstance(self.model, DensityModel):
                constants = -self.model.log_partition(coefficients)
                coefficients = coefficients.copy()
                coefficients.reshape(*constants.shape, -1)[..., 0] += constants
            variables["coefficients"] = coefficients
            dimensions["coefficients"] = [f"k{i + 1}" for i in range(self.scale.d)]
        return data_tree(
            {"posterior": variables, "sample_stats": self.sample_stats}, dimensions, {}
        )

    def _monitored(self) -> Array:
        """Of shape (quantity, chain, draw). What never moves is left out, unless nothing does."""
        watched = self._watched if self._rows is None else _watched(self.scale, self._rows)
        last = [self.sample_stats["lp"]] if self.sample_stats else []
        values = np.dstack([watched, *self.hyperparameters.values(), *last]).transpose(2, 0, 1)
        moving = np.ptp(values, axis=(1, 2)) > 0
        moving[-1] |= bool(last) or not moving.any()
        return values[moving]

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample size, acceptance and divergences."""
        if self._independent:
            return Diagnostics.of_independent(self._shape[0] * self._shape[1])
        if not self.sample_stats:
            rhat, ess = rhat_and_ess(self._monitored())
            return Diagnostics(float(rhat.max()), float(ess.min()), np.nan, 0, np.nan)
        return Diagnostics.of_chains(self._monitored(), self.sample_stats)

    def _may_reach(self, rhat: float) -> bool:
        """By the means of the chains' halves, since ranks can cost as much as the chains did."""
        if self._rows is None or self.hyperparameters:
            return True
        half, lp = self._shape[1] // 2, self.sample_stats["lp"][..., None]

        def means(x: Array) -> Array:
            return np.stack([np.ones(half) @ x[:, :half], np.ones(half) @ x[:, -half:]], 1) / half

        some = slice(None, None, max(1, half // 24))
        between = np.dstack([_watched(self.scale, means(self._rows)), means(lp)]).var(axis=(0, 1))
        total = np.dstack([_watched(self.scale, self._rows[:, some]), lp[:, some]]).var(axis=(0, 1))
        # R-hat − 1 is about half of between / total − 1 / half.
        return bool((between > (1 - rhat**-1.2 + 1 / half) * total).any() or not total[-1])

    @serial_blas
    def troubles(self) -> list[str]:
        """What `sample` warns of."""
        if not self.sample_stats:
            return []
        (chains, draws), rhat = self._shape, 1.0
        # Short chains disagree by chance, however well they mix.
        limit = max(defaults.GOOD_RHAT, 1 + defaults.CHANCE_RHAT / (draws * chains**0.75))
        if draws >= 8 and self._may_reach(limit) and self.diagnostics.rhat >= limit:
            rhat = self.diagnostics.rhat
        found = troubles(rhat, self.sample_stats["diverging"].sum(), chains * draws)
        if (rate := self.sample_stats["acceptance_rate"].mean()) < 0.1 and draws >= 8:
            found.append(f"the chains accepted only {rate:.0%} of their proposals")
        return found
