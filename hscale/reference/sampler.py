"""The algorithm of `hscale.sample`: Newton's method, a root, then rotations and kicks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import ndtri

from hscale.checks import Array, Seed
from hscale.priors import GaussianPrior
from hscale.reference.partition import Hessian, LogPartition
from hscale.reference.roots import DenseHead, Symbol
from hscale.scales import WaveletScale
from hscale.theory.models import Statistic
from hscale.theory.models.points import PointModel

State = tuple[Array, ...]  # z, the energy, the force, and anything else; each with a row per chain


class Draws(NamedTuple):
    """Coefficients of shape (chains, draws, *scale.shape), and how they were found."""

    coefficients: Array
    mode: Array
    acceptance: float
    gradients: int


def trajectory(
    at: Callable[[Array], State], state: State, momentum: Array, steps: int, angle: float
) -> tuple[State, Array]:
    """The proposal from this momentum, and the change in the Hamiltonian on the way to it."""
    before = state[1] + np.vecdot(momentum, momentum) / 2
    kick, cos, sin = np.tan(angle / 2), np.cos(angle), np.sin(angle)
    for step in range(steps):
        z = state[0]
        momentum = momentum + (2 * kick if step else kick) * (state[2] + z)
        state = at(cos * z + sin * momentum)
        momentum = cos * momentum - sin * z
    momentum += kick * (state[2] + state[0])
    return state, state[1] + np.vecdot(momentum, momentum) / 2 - before


class _Target:
    """The posterior of u = c / sd."""

    def __init__(self, model: PointModel, prior: GaussianPrior, statistic: Statistic) -> None:
        self.partition, self.shape = LogPartition(model), model.scale.shape
        self.n, self.sums, self.sd = statistic.n, statistic.sums.ravel(), prior.sd.flatten()
        self.start = np.zeros(len(self.sd))
        if model.normalised:
            self.sd[0] = 0
        else:
            self.start[0] = np.log(max(self.sums[0], 0.5) / self.n) / self.sd[0]

    def __call__(self, u: Array) -> tuple[Array, Array, Array]:
        """The energy, the force and c, for each row."""
        c = u * self.sd
        value, mean = self.partition.value_and_gradient(c.reshape(-1, *self.shape))
        energy = self.n * value - c @ self.sums + np.vecdot(u, u) / 2
        return energy, self.sd * (self.sums - self.n * mean.reshape(u.shape)) - u, c

    def hessian(self, u: Array) -> Hessian:
        return self.partition.hessian((u * self.sd).reshape(self.shape))

    def newton_step(self, u: Array, force: Array) -> Array:
        hessian, sd, square = self.hessian(u), self.sd, (len(u), len(u))
        size = np.count_nonzero(self.n * hessian.masses.sum() * sd**2 > 0.3)
        root = DenseHead(hessian, sd, self.n, min(int(size), 128))

        def product(v: Array) -> Array:
            return v + self.n * sd * hessian.product((sd * v).reshape(self.shape)).ravel()

        ease = LinearOperator(square, lambda v: root.apply(root.transpose(v[None])), dtype=float)
        return cg(LinearOperator(square, product, dtype=float), force, rtol=0.02, M=ease)[0]

    def mode(self) -> Array:
        u = self.start
        energy, force, _ = self(u[None])
        for _ in range(200):
            step = self.newton_step(u, force[0])
            if (slope := step @ force[0]) < 0.02:
                return u + step
            while not (trial := self((u + step)[None]))[0][0] <= energy[0] - 0.1 * slope:
                step, slope = step / 3, slope / 3
            u, (energy, force, _) = u + step, trial
        raise ValueError("the posterior mode was not found")

    def root(self, mode: Array, kind: str) -> DenseHead | Symbol:
        hessian = self.hessian(mode)
        information = self.n * self.sd**2 * hessian.diagonal().ravel()
        cheap = min(int(np.sqrt((25 * hessian.masses.size + 3000) / 2)), 2000)
        needed = int(np.count_nonzero(information > 2))
        harmonic = not isinstance(hessian.scale, WaveletScale)
        if kind == "symbol" or (kind == "auto" and harmonic and needed > max(cheap, 600)):
            return Symbol(hessian, self.sd, self.n, (mode * self.sd).reshape(self.shape))
        size = min(int(np.count_nonzero(information > 0.01)), max(cheap, needed))
        return DenseHead(hessian, self.sd, self.n, size)


@np.errstate(over="ignore", invalid="ignore")
def sample(
    model: PointModel,
    prior: GaussianPrior,
    statistic: Statistic,
    draws: int = 1000,
    chains: int = 4,
    rng: Seed = None,
    preconditioner: str = "auto",
) -> Draws:
    """Draws from the posterior, with all chains in one array.

    Examples
    --------
    >>> model = hs.DensityModel(hs.CosineScale(8), oversampling=2)
    >>> prior, statistic = hs.GaussianPrior(model.scale, 1), model.statistic([0.1, 0.2, 0.4])
    >>> hs.reference.sample(model, prior, statistic, draws=50, rng=0).coefficients.shape
    (4, 50, 8)
    """
    generator, target = np.random.default_rng(rng), _Target(model, prior, statistic)
    mode = target.mode()
    root = target.root(mode, preconditioner)
    gradients, step_size, steps = 0, np.pi / 4, 2
    state: State

    def at(z: Array) -> State:
        energy, force, c = target(mode + root.apply(z))
        return z, energy, root.transpose(force), c

    def advance(steps: int) -> float:
        nonlocal state, gradients
        angle = np.pi / 2 * generator.uniform(0.87, 1.13) / steps
        momentum = generator.standard_normal(state[0].shape)
        proposal, error = trajectory(at, state, momentum, steps, angle)
        acceptance = np.where(np.isfinite(error), np.exp(-np.maximum(error, 0)), 0)
        rejected = generator.random(chains) >= acceptance
        if rejected.any():
            for new, old in zip(proposal, state, strict=True):
                new[rejected] = old[rejected]
        state, gradients = proposal, gradients + steps * chains
        return float(acceptance.mean())

    state, settled = at(np.zeros((chains, len(mode)))), 0
    for _ in range(20):
        rates = [advance(steps) for _ in range(max(4, 24 // chains))]
        change = np.sqrt(ndtri(0.82 / 2) / ndtri(np.clip(np.mean(rates), 0.02, 0.995) / 2))
        wanted = 2 * np.arctan(np.tan(np.pi / 4 / steps) * np.clip(change, 0.4, 2.5))
        settled = settled + 1 if wanted > 0.6 * step_size else 0
        step_size *= min(wanted / step_size, 1.5) ** (2 / (1 + max(settled, 1)))
        step_size = np.clip(step_size, np.pi / 512, np.pi / 2)
        steps = int(np.ceil(np.pi / 2 / step_size - 0.22))
        if settled >= (4 if step_size > 0.35 else 8):
            break
    out, accepted = np.empty((chains, draws, len(mode))), 0.0
    for i in range(draws):
        accepted += advance(steps)
        out[:, i] = state[3]
    coefficients = out.reshape(chains, draws, *target.shape)
    return Draws(
        coefficients, (mode * target.sd).reshape(target.shape), accepted / draws, gradients
    )
