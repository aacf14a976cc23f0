"""A chain that sets itself up on a log-likelihood of which only values and gradients are known.

It starts from the Gaussian at the mode. Where warm-up draws show that to be a poor fit, as they do
at a kink, an edge or a long tail, it moves to the Gaussian that fits them.
"""

from collections import deque

import numpy as np

from hscale import defaults
from hscale._core.callbacks import CallbackChain, NotFiniteError, Target
from hscale._core.chains import REPORT, SEED_WORDS
from hscale._core.roots import Root
from hscale.checks import Array
from hscale.inference.opaque import Factor, OpaquePosterior, compose
from hscale.inference.tuning import Tuning
from hscale.runtime import serial_blas

_CYCLE = 64  # jittered trajectories, through which a tuned chain goes in turn
_REMEMBERED = 2**22  # doubles of warm-up draws


class AdaptiveChain:
    """For the log posterior target(c) − ‖c / sd‖² / 2, with flat arrays.

    With `search`, the centre is the mode that is found from `first`. Otherwise it is `first`. A
    `root` that is given takes the place of the curvature.

    Attributes
    ----------
    state : CallbackChain
        After `warm_up`, asking it for 0 steps makes a tuned transition.
    tuning : Tuning or None
    stuck : bool
        Whether no size of step got the warm-up's proposals accepted, as with a wrong gradient.
    """

    def __init__(
        self,
        target: Target,
        sd: Array,
        first: Array,
        search: bool,
        root: Root | None,
        rng: np.random.Generator,
    ) -> None:
        self._target, self._sd, self._rng, self._search = target, sd, rng, search
        self._adapts, self._walled, self.stuck = root is None, False, False
        self.tuning: Tuning | None = None
        posterior = OpaquePosterior(target, sd)
        factors: list[Factor] = []
        with serial_blas:
            if search:
                first, factors = posterior.find_mode(first, rng)
            elif root is None:
                factors = posterior.factors(first, rng)
        self._restart(first, root or compose(factors), factors)

    def _restart(self, centre: Array, root: Root, factors: list[Factor]) -> None:
        seeds = self._rng.integers(2**64, size=(1, SEED_WORDS), dtype=np.uint64)
        self.state = CallbackChain(self._target, root, centre, self._sd**-2, seeds)
        self._centre, self._root, self._factors = centre, root, factors

    def sibling(self, target: Target, seeds: Array) -> CallbackChain:
        """After `warm_up`, another chain like this one, which starts at one of its draws."""
        chain = CallbackChain(target, self._root, self._centre, self._sd**-2, seeds)
        chain.move(self._rng.choice(self._latest, 1))
        return chain

    def warm_up(
        self, steps: int | None = None, transitions: int | None = None, least_steps: int = 1
    ) -> Tuning:
        """Tune the steps, and the Gaussian too if it needs that and `transitions` are not fixed."""
        windows = defaults.ADAPTATIONS if transitions is None else 0
        with serial_blas, np.errstate(all="ignore"):  # the first trajectories may go far astray
            for window in range(windows + 1):
                tuning = Tuning(1, steps, least_steps)
                z, scores = self._tune(tuning, defaults.ADAPTATION_DRAWS * window, transitions)
                if window == windows or self.stuck or not self._adapt(z, scores):
                    break
        self.state.set_schedule(*tuning.schedule(_CYCLE, self._rng))
        self.tuning, self._latest = tuning, z if len(z) else self.state.whitened()[:1]
        return tuning

    def _tune(self, tuning: Tuning, least: int, transitions: int | None) -> tuple[Array, Array]:
        """Tune the steps. Returns the latest draws z, and the log posterior's gradients in z."""
        rates: list[float] = []
        seen: deque[Array] = deque(maxlen=min(_REMEMBERED // len(self._sd), 400))

        def trial(count: int) -> dict[str, Array]:
            reports, walls = np.empty((1, count, len(REPORT))), self.state.walls
            steps, angles = tuning.schedule(count, self._rng)
            for i in range(count):
                self.state.run(steps[i : i + 1], angles[i : i + 1], reports[:, i : i + 1])
                seen.append(self.state.whitened())
            named = dict(zip(REPORT, reports.transpose(2, 0, 1), strict=True))
            rates.extend(named["acceptance_rate"][0])
            return named | {"walls": np.array([self.state.walls - walls])}

        tuning.warm_up(trial, transitions)
        trial(max(least - len(rates), 0))
        self.stuck = bool(rates and np.mean(rates[-72:]) < 0.1)
        self._walled = self.state.walls > len(rates) / 16
        z, scores = np.reshape(seen, (len(seen), 2, len(self._sd)))[len(seen) // 8 :].swapaxes(0, 1)
        return z, scores

    def _adapt(self, z: Array, scores: Array) -> bool:
        """Move to the Gaussian that fits these draws, unless it is near the present one."""
        if not self._adapts or len(z) < 16 or not np.isfinite(np.sum(z**2 + scores**2)):
            return False
        factor, shift = _fit_spread(z) if self._walled else _fit_scores(z, scores)
        changes = np.log(np.r_[factor.diagonal, 1 + factor.stretch])
        shift = shift * self._search
        if max(np.abs(changes).max(), np.linalg.norm(shift) / 4) < np.log(
            defaults.ADAPTATION_RATIO
        ):
            return False
        factors = [*self._factors, factor]
        try:
            self._restart(
                self._centre + self._root.apply(shift[None])[0], compose(factors), factors
            )
        except NotFiniteError:  # the support need not hold its own mean
            self._restart(self._centre, compose(factors), factors)
        return True


def _fit_spread(z: Array) -> tuple[Factor, Array]:
    """By the draws alone, since gradients know nothing of an edge."""
    spread = np.maximum(z.std(axis=0), 0.01)
    return Factor(spread, np.empty((0, len(spread))), np.empty(0)), z.mean(axis=0)


def _fit_scores(z: Array, scores: Array) -> tuple[Factor, Array]:
    """The Gaussian of least Fisher divergence: its Σ solves Σ cov(scores) Σ = cov(z).

    For a Gaussian posterior this is exact however badly the chain has mixed.
    """
    mean, slope = z.mean(axis=0), scores.mean(axis=0)
    basis = np.linalg.qr(np.vstack([z - mean, scores - slope]).T)[0]
    ridge = defaults.ADAPTATION_RIDGE * np.eye(basis.shape[1])
    spread, information = (np.cov(x @ basis, rowvar=False) + ridge for x in (z, scores))
    values, vectors = np.linalg.eigh(information)
    roots = np.maximum(values, ridge[0, 0]) ** 0.5
    values, inner = np.linalg.eigh((vectors * roots).T @ spread @ (vectors * roots))
    root = vectors / roots @ inner * np.maximum(values, ridge[0, 0] ** 2) ** 0.25
    vectors, deviations, _ = np.linalg.svd(root)
    kept = np.abs(np.log(deviations)) > 0.1
    directions, deviations = (basis @ vectors[:, kept]).T, deviations[kept]
    shift = mean + slope + directions @ slope * (deviations**2 - 1) @ directions
    return Factor(np.ones(len(mean)), directions, deviations - 1), shift
