"""The Langevin and Hamiltonian step on a caller's own log-likelihood."""

import math
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.callbacks import NotFiniteError, Target
from hscale._core.roots import Root
from hscale.checks import Array, Seed
from hscale.inference.adaptive import AdaptiveChain
from hscale.inference.opaque import OpaquePosterior
from hscale.inference.tuning import Tuning


class Step(NamedTuple):
    """Where a transition ended, and the probability with which its proposal was accepted."""

    position: Array
    log_posterior: float
    acceptance: float


class Chain:
    """A Markov chain for the log posterior log_likelihood(c) − ‖c / sd‖² / 2.

    Before its first step it finds the mode and the curvature there, unless they are given. Before
    the first step that needs them, it warms up: it tunes the number and size of its steps, and
    corrects what it found if the draws disagree. It is exact whatever all these turn out to be.

    Parameters
    ----------
    log_likelihood : callable
        Takes coefficients of the shape of `sd`, and returns the value and its gradient. A value of
        −inf or NaN rejects the proposal. An exception also does, and is raised again by `step`.
    sd : array_like
        The prior's standard deviations.
    centre : array_like, optional
        Where the chain starts, and what its trajectories rotate about. By default the mode.
    covariance : array_like, optional
        Variances of the shape of `sd`, or a matrix over the flattened coefficients. By default it
        comes from the curvature at the centre.
    rng : int or numpy.random.Generator, optional
    start : array_like, optional
        Where the search for the mode begins, if not at zero.

    Examples
    --------
    >>> chain = hs.kernels.Chain(lambda c: (-np.cosh(c - 1).sum(), -np.sinh(c - 1)), [1.0], rng=0)
    >>> draws = [chain.step().position for _ in range(4000)]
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
        *,
        start: ArrayLike | None = None,
    ) -> None:
        if not callable(log_likelihood):
            raise TypeError(f"log_likelihood must be callable, not {type(log_likelihood).__name__}")
        sd = checks.finite("sd", sd)
        if not (sd.size and sd.min() >= 1e-150 and sd.max() <= 1e150):
            raise ValueError("sd must have at least one entry, and all from 1e-150 to 1e150")
        if centre is not None and start is not None:
            raise ValueError("start is for finding the centre, so give only one of the two")
        name, first = ("start", start) if centre is None else ("centre", centre)
        first = np.zeros(sd.shape) if first is None else checks.finite(name, first)
        if first.shape != sd.shape:
            raise ValueError(f"{name} must have the shape of sd, {sd.shape}, not {first.shape}")
        root = None if covariance is None else _root(covariance, sd)
        target: Any = log_likelihood
        if not isinstance(target, Target):  # as a callback from C already is
            target = Target(target, sd.shape)
        own = np.random.default_rng(checks.generator(rng).integers(2**63, size=4))
        self._arguments = target, sd.flatten(), first.flatten(), centre is None, root, own
        self._chain: AdaptiveChain | None = None
        self._busy = threading.Lock()
        with np.errstate(all="ignore"):
            finite = math.isfinite(OpaquePosterior(target, sd.ravel()).at(first.ravel()).value)
        if not finite:
            where = "the centre" if centre is not None else "the centre's start, by default zero"
            raise NotFiniteError(f"log_likelihood and its gradient must be finite at {where}")

    def step(
        self, steps: int | None = None, angle: float | None = None, out: Array | None = None
    ) -> Step:
        """One Metropolis-adjusted transition of `steps` rotations by `angle`, one gradient each.

        By default both are tuned, so that successive positions are nearly independent. With only
        an `angle` it takes one step, which is the Crank–Nicolson Langevin proposal. The position
        is written to `out`.
        """
        steps = None if steps is None else checks.integer("steps", steps)
        if angle is not None and not 0 < checks.real("angle", angle) < math.pi:
            raise ValueError(f"angle must lie strictly between 0 and π, not {angle}")
        if not self._busy.acquire(blocking=False):
            raise RuntimeError("this chain is already in a step; give each thread its own")
        try:
            if angle is not None:
                return Step(*self._started().state.advance(steps or 1, angle, out))
            angle = self._tuned().angle
            return Step(*self._started().state.advance(steps or 0, angle, out))
        finally:
            self._busy.release()

    def _started(self) -> AdaptiveChain:
        if self._chain is None:
            self._chain = AdaptiveChain(*self._arguments)
        return self._chain

    def _tuned(self) -> Tuning:
        chain = self._started()
        if chain.tuning is not None:
            return chain.tuning
        tuning = chain.warm_up()
        if chain.stuck:
            warnings.warn(
                "the chain accepts few proposals however small its steps; check that "
                "log_likelihood returns the gradient of its value",
                stacklevel=3,
            )
        return tuning


def _root(covariance: ArrayLike, sd: Array) -> Root:
    covariance = checks.finite("covariance", covariance)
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
