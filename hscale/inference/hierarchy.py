"""Priors with a law for their regularity or amplitude.

Each hyperparameter is T(ξ), for a standard normal ξ and the `NormalMap` T of its law.
"""

from collections.abc import Callable

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.inference.marginals import Parabolas
from hscale.priors import Prior
from hscale.tensors import mesh

_STEP = 1e-3  # in the log of a weight, for differences
_FARTHEST = 7.0  # ξ, beyond which a law has too little mass to tabulate


def hyperparameters(prior: Prior, xi: Array) -> dict[str, Array]:
    """Their values by name, where the last axis of ξ runs over them."""
    return {name: law.normal_map(xi[..., i])[0] for i, (name, law) in enumerate(prior.laws.items())}


def weights_at(prior: Prior, xi: Array) -> Array:
    """The prior's flattened weights, held where their squares are still numbers."""
    weights = prior.weights_given(hyperparameters(prior, xi))
    return weights.reshape(*xi.shape[:-1], -1).clip(1e-100, 1e100)


class Evidence:
    """The log posterior of ξ, if each coefficient's log-likelihood is its parabola."""

    def __init__(self, prior: Prior, parabolas: Parabolas, free: Array) -> None:
        self.prior, self._free = prior, free
        self._parabolas = Parabolas(*(part[free] for part in parabolas))

    def __call__(self, rows: Array) -> Array:
        """For each row of ξ, up to a constant."""
        prior, step = self.prior, max(1, 2**18 // len(self._free))
        values: list[Array] = []
        for i in range(0, len(rows), step):
            weights = weights_at(prior, rows[i : i + step])[:, self._free]
            if prior.density is None:
                values.extend(self._parabolas.log_evidence(None, weights))
            else:
                values.extend(self._parabolas.log_evidence(prior.density, w) for w in weights)
        return np.nan_to_num(values, nan=-np.inf) - np.vecdot(rows, rows) / 2

    def best(self) -> Array:
        """About the most probable ξ."""
        from scipy.optimize import minimize

        grid = mesh([np.linspace(-3, 3, 7)] * len(self.prior.laws))
        start = grid[self(grid).argmax()]
        options = {
            "xatol": 0.01,
            "fatol": 0.1,
            "initial_simplex": start + np.eye(len(start) + 1, len(start)) / 2,
        }
        return minimize(
            lambda xi: -self(xi[None])[0], start, method="Nelder-Mead", options=options
        ).x


class GridChains:
    """Chains on ξ that propose from its posterior on a fine grid, and so hardly ever reject."""

    def __init__(self, evidence: Evidence, chains: int, rng: np.random.Generator) -> None:
        self._evidence, self._rng, d = evidence, rng, len(evidence.prior.laws)
        count = defaults.HYPERPARAMETER_CELLS[d - 1]
        low, high = np.full(d, -_FARTHEST), np.full(d, _FARTHEST)
        for _ in range(12):  # close in on the mass, until it fills half of the box
            self._widths = (high - low) / count
            self._corners = low + mesh([np.arange(count)] * d) * self._widths
            logs = evidence(self._corners + self._widths / 2)
            held = self._corners[logs > logs.max() - 20]
            tight = held.min(axis=0) - 2 * self._widths, held.max(axis=0) + 3 * self._widths
            if (tight[1] - tight[0] > (high - low) / 2).all():
                break
            low, high = np.maximum(tight[0], low), np.minimum(tight[1], high)
        # The floor keeps a chain from sticking in a cell whose middle misses a narrow ridge.
        shares = np.exp(logs - logs.max())
        self._shares = 0.98 * shares / shares.sum() + 0.02 / len(shares)
        self._xi, self._value = np.zeros((chains, d)), np.full(chains, -np.inf)
        self._excess = self._value.copy()
        self.run(8)

    def run(self, count: int) -> tuple[Array, dict[str, Array]]:
        """ξ, of shape (chain, draw, hyperparameter), and the report on each draw."""
        (chains, d), rng = self._xi.shape, self._rng
        cells = rng.choice(len(self._shares), (count, chains), p=self._shares)
        xi = self._corners[cells] + self._widths * rng.random((count, chains, d))
        values = self._evidence(xi.reshape(-1, d)).reshape(count, chains)
        excess, rates = values - np.log(self._shares[cells]), np.empty((count, chains))
        for i, uniform in enumerate(rng.random((count, chains))):
            rates[i] = np.exp(np.minimum(excess[i] - self._excess, 0))
            stay = uniform >= rates[i]
            xi[i, stay], values[i, stay], excess[i, stay] = (
                self._xi[stay],
                self._value[stay],
                self._excess[stay],
            )
            self._xi, self._value, self._excess = xi[i], values[i], excess[i]
        none = np.zeros((chains, count), int)
        stats = {"lp": values.T, "acceptance_rate": rates.T, "diverging": none > 0, "n_steps": none}
        return xi.swapaxes(0, 1), stats


class Joint:
    """A likelihood in x = (v, ξ), which has a standard normal prior.

    The coefficients are weight(ξ) · T(u), with u = centre + sd · v. The centre and the sd are those
    of u's posterior given ξ, as the parabolas have it. So a coefficient that the data fix stays put
    when ξ moves, and one of which they say nothing follows its weight. Either way v and ξ are
    nearly independent.
    """

    def __init__(
        self,
        likelihood: Callable[[Array], tuple[float, Array]],
        prior: Prior,
        parabolas: Parabolas,
        free: Array,
    ) -> None:
        self._likelihood, self._prior, self.free = likelihood, prior, free
        self._parabolas, self._count = (
            Parabolas(*(part[free] for part in parabolas)),
            int(free.sum()),
        )
        self._map = None if prior.density is None else prior.density.normal_map

    def _place(self, v: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
        """c and the log prior density of v, each followed by its derivative in v."""
        origin, slope, curvature = self._parabolas
        near, stretch = self._map.inverse(origin / weights) if self._map else (origin / weights, 1)
        stretch = weights * stretch
        variance = 1 / (1 + curvature * stretch**2)
        sd = np.sqrt(variance)
        u = near + variance * (stretch * slope - near) + sd * v
        g, rate = self._map(u) if self._map else (u, 1)
        return weights * g, weights * rate * sd, np.log(sd) - u * u / 2, -u * sd

    def _whole(self, c: Array) -> Array:
        whole = np.zeros((*c.shape[:-1], len(self.free)))
        whole[..., self.free] = c
        return whole

    def split(self, x: Array) -> tuple[Array, dict[str, Array]]:
        """The coefficients and the hyperparameters, for a stack of x."""
        v, xi = x[..., : self._count], x[..., self._count :]
        weights = np.broadcast_to(self._weights(xi), v.shape)
        return self._whole(self._place(v, weights)[0]), hyperparameters(self._prior, xi)

    def _weights(self, xi: Array) -> Array:
        return weights_at(self._prior, xi if self._prior.laws else np.empty(0))[..., self.free]

    def __call__(self, x: Array) -> tuple[float, Array]:
        v, xi = x[: self._count], x[self._count :]
        weights, *moved = (
            self._weights(xi + 1e-6 * np.eye(len(xi) + 1, len(xi), -1))
            if len(xi)
            else [self._weights(xi)]
        )
        c, rate, density, pull = self._place(v, weights)
        if not np.isfinite(c).all():
            return -np.inf, 0 * x
        value, gradient = self._likelihood(self._whole(c))
        gradient = gradient[self.free]
        in_xi = np.empty(0)
        if moved:
            wider, _, shifted, _ = self._place(v, weights * np.exp(_STEP))
            in_log_weights = (gradient * (wider - c) + shifted - density) / _STEP
            in_xi = np.log(moved / weights) @ in_log_weights / 1e-6
        return value + density.sum() + v @ v / 2, np.concatenate(
            [gradient * rate + pull + v, in_xi]
        )
