"""The Langevin and Hamiltonian step on a caller's own log-likelihood."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.callbacks import PythonChain
from hscale._core.chains import SEED_WORDS
from hscale._core.roots import Root
from hscale.checks import Array, Seed


class Step(NamedTuple):
    """Where a transition ended, and the probability with which its proposal was accepted."""

    position: Array
    log_posterior: float
    acceptance: float


class Chain:
    """A Markov chain for the log posterior log_likelihood(c) − ‖c / sd‖² / 2.

    It is exact whatever `centre` and `covariance` are, and fastest when they are the posterior's.

    Parameters
    ----------
    log_likelihood : callable
        Takes coefficients of the shape of `sd`, and returns the value and its gradient. A value of
        −inf or NaN rejects the proposal. An exception also does, and is raised again by `step`.
    sd : array_like
        The prior's standard deviations.
    centre : array_like, optional
        Where the chain starts, and what its trajectories rotate about. By default zero.
    covariance : array_like, optional
        Variances of the shape of `sd`, or a matrix over the flattened coefficients. By default the
        prior's.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> chain = hs.kernels.Chain(lambda c: (-np.cosh(c - 1).sum(), -np.sinh(c - 1)), [1.0], rng=0)
    >>> draws = [chain.step(steps=2, angle=0.6).position for _ in range(4000)]
    >>> print(np.mean(draws).round(1))
    0.6
    """

    def __init__(
        self,
        log_likelihood: Callable[[Array], tuple[float, ArrayLike]],
        sd: ArrayLike,
        centre: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
        rng: Seed = None,
    ) -> None:
        if not callable(log_likelihood):
            raise TypeError(f"log_likelihood must be callable, not {type(log_likelihood).__name__}")
        arguments = chain_arguments(sd, centre, covariance, rng)
        self._state = PythonChain(log_likelihood, np.shape(sd), *arguments)
        self._busy = threading.Lock()

    def step(self, steps: int = 1, angle: float = 0.5, out: Array | None = None) -> Step:
        """One Metropolis-adjusted transition of `steps` rotations by `angle`, one gradient each.

        A single step is the Crank–Nicolson Langevin proposal. With a good covariance, a total
        angle near π/2 gives nearly independent draws. The position is written to `out`.
        """
        steps = checks.integer("steps", steps)
        if not 0 < checks.real("angle", angle) < math.pi:
            raise ValueError(f"angle must lie strictly between 0 and π, not {angle}")
        if not self._busy.acquire(blocking=False):
            raise RuntimeError("this chain is already in a step; give each thread its own")
        try:
            return Step(*self._state.advance(steps, angle, out))
        finally:
            self._busy.release()


def chain_arguments(
    sd: ArrayLike, centre: ArrayLike | None, covariance: ArrayLike | None, rng: Seed
) -> tuple[Root, Array, Array, Array]:
    """The checked root, centre, prior precision and seeds of one of the core's chains."""
    sd = checks.finite("sd", sd)
    if not (sd.size and sd.min() >= 1e-150 and sd.max() <= 1e150):
        raise ValueError("sd must have at least one entry, and all from 1e-150 to 1e150")
    centre = np.zeros(sd.shape) if centre is None else checks.finite("centre", centre)
    if centre.shape != sd.shape:
        raise ValueError(f"centre must have the shape of sd, {sd.shape}, not {centre.shape}")
    covariance = sd**2 if covariance is None else checks.finite("covariance", covariance)
    seeds = checks.generator(rng).integers(2**64, size=(1, SEED_WORDS), dtype=np.uint64)
    return _root(np.asarray(covariance), sd), centre.ravel(), sd.ravel() ** -2, seeds


def _root(covariance: Array, sd: Array) -> Root:
    if covariance.shape not in (sd.shape, (sd.size, sd.size)):
        raise ValueError(
            f"covariance must have shape {sd.shape} or {(sd.size,) * 2}, not {covariance.shape}"
        )
    diagonal = covariance.shape == sd.shape
    variances = covariance.ravel() if diagonal else covariance.diagonal()
    if variances.min() <= 0:
        raise ValueError(f"covariance must have positive variances, not {variances.min()}")
    scales = np.sqrt(variances)
    if diagonal:
        return Root(scales, False)
    with np.errstate(over="ignore"):
        correlation = np.clip(covariance / scales / scales[:, None], -2, 2)
    if not np.allclose(correlation, correlation.T, atol=1e-6):
        raise ValueError("covariance must be symmetric")
    try:
        # Reversing the order turns Cholesky's lower factor into the upper one that a root holds.
        upper = np.linalg.cholesky(correlation[::-1, ::-1])[::-1, ::-1]
    except np.linalg.LinAlgError:
        raise ValueError("covariance must be positive definite") from None
    return Root(scales, False, np.arange(sd.size), upper)
