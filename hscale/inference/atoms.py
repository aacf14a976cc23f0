"""The posterior of local features beside a Gaussian model, in one dimension."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import linalg

from hscale import defaults
from hscale._core.atom_chains import AtomChain
from hscale._core.atom_sets import AtomSet
from hscale._core.atoms import Kind
from hscale.checks import Array
from hscale.terms.atoms import Atoms

_URN = np.array([defaults.FEATURE_KINDS[kind.name.lower()] for kind in Kind])
_SIZES = np.array([defaults.KINK_SIZE if k == Kind.KINK else defaults.FEATURE_SIZE for k in Kind])
_SIZES[:, 0] = np.log(_SIZES[:, 0])
_PLACE, _BREADTH, _CYCLES, _TURN, _SIZE = range(1, 6)  # the entries of a code, after the kind
_OFFSETS = np.r_[-(0.5 ** np.arange(17)), 0, 0.5 ** np.arange(17)[::-1]]


@dataclass(frozen=True, eq=False)
class Cells:
    """Weighted means of samples, at rising coordinates y in [0, 1].

    `scatter` is the weighted sum of squares within them, and n what all the samples are worth.
    """

    y: Array
    weights: Array
    values: Array
    scatter: float
    n: float

    @cached_property
    def narrowest(self) -> Array:
        """The least width of a feature at each: a narrower one would hold a single sample."""
        index = np.arange(len(self.y))
        before, after = np.maximum(index - 4, 0), np.minimum(index + 4, len(index) - 1)
        spacing = (self.y[after] - self.y[before]) / (after - before)
        return np.minimum(0.6 * spacing, defaults.WIDEST_FEATURE)


class FeaturePosterior:
    """Atoms + design · c in Gaussian `noise`, where c ~ N(0, sd²) is integrated out.

    If `rescaled`, so is a common factor on all of those standard deviations.
    """

    def __init__(
        self,
        cells: Cells,
        design: Array,
        sd: Array,
        noise: float,
        rescaled: bool,
        rng: np.random.Generator,
    ) -> None:
        self.cells, self.sd, self.rescaled, self.rng = cells, sd, rescaled, rng
        roots = np.sqrt(cells.weights) / noise
        information = sd**2 * (roots**2 @ design**2)
        self._informed = np.flatnonzero(information >= min(1e-3, information.max()))
        whitened = design[:, self._informed] * sd[self._informed] * roots[:, None]
        hessian = whitened.T @ whitened
        # The second term keeps rounding from outweighing the prior, when data are very precise.
        hessian[np.diag_indices_from(hessian)] += 1 + 1e-13 * hessian.diagonal()
        self._lower = linalg.cholesky(hessian, lower=True, check_finite=False)
        smooth = linalg.solve_triangular(self._lower, whitened.T, lower=True, check_finite=False).T
        target = roots * cells.values
        self._explained = target @ smooth
        residuals = target - smooth @ self._explained
        rounding = cells.n * defaults.NOISELESS**2
        total = max(target @ residuals, 0) + (cells.scatter + rounding) / noise**2
        self._freedom = cells.n * rescaled
        room = int(np.clip(len(roots) // 6, 2, defaults.MOST_FEATURES))
        self.set = AtomSet(
            cells.y,
            narrowest=cells.narrowest,
            widest=defaults.WIDEST_FEATURE,
            sizes=_SIZES,
            roots=roots,
            smooth=np.ascontiguousarray(smooth),
            residuals=residuals,
            total=total,
            freedom=self._freedom,
            room=room,
        )

    @cached_property
    def _chain(self) -> AtomChain:
        return AtomChain(self.set, _URN, defaults.FEATURE_ODDS, int(self.rng.integers(2**63)))

    def odds_of_another(self) -> float:
        """The log posterior odds of one more plain atom."""
        codes, log_prior = _dictionary(len(self.cells.y))
        return float(np.logaddexp.reduce(self.set.gains(codes) + log_prior))

    def seed(self, least: float) -> None:
        """Add atoms greedily, the plainest first, while their log Bayes factors exceed `least`."""
        codes = np.vstack([_dictionary(n := len(self.cells.y))[0], _bursts(n)])
        for _ in range(defaults.FEATURE_SEEDINGS):
            gains = self.set.gains(codes) - defaults.BURST_HANDICAP * (codes[:, 0] == Kind.BURST)
            if not gains.max() > least:
                break
            # The rest of a feature is sought only once its first atom has settled.
            order = np.argsort(-gains)[:600]
            self.set.add(codes[order[gains[order] > least]], max(least, gains.max() / 6))
            self.explore(defaults.FEATURE_STEPS // 5)

    def explore(self, steps: int) -> None:
        """Run the chain for this many proposals for each atom, and for a few more."""
        done = 0
        while (wanted := steps * (self.set.count + 3)) > done + steps:
            self._chain.run(100, np.ones(count := (wanted - done) // 100 + 1))
            done += 100 * count

    def log_odds(self, kept: Array) -> float:
        """The prior mass of the sets that fit as well as these members do, against the empty set's.

        It is a product of integrals along each entry of each code.
        """
        codes, losses, total, urn = self.set.codes, self.set.losses, 0.0, _URN.copy()
        for count, j in enumerate(np.flatnonzero(kept).tolist(), 1):
            kind = int(codes[j, 0])
            own = math.log(count * defaults.FEATURE_ODDS * urn[kind] / urn.sum())
            urn[kind] += 1
            for entry in _entries(kind):
                line = np.unique(np.clip(codes[j, entry] + _OFFSETS, 0, 1))
                others = np.tile(codes[j], (len(line), 1))
                others[:, entry] = line
                heights = np.exp(np.minimum(self.set.gains(others, j) - losses[j], 2))
                # Between two offsets the integrand is nearer to their geometric mean.
                own += math.log(np.sqrt(heights[1:] * heights[:-1]) @ np.diff(line) + 1e-7)
            total += float(np.logaddexp(own, -losses[j]))  # it may also be absent
        return total

    def draw(self, count: int, steps: int) -> tuple[Array, Atoms, Array]:
        """Draws of c as columns, of the atoms, and of the factor on the standard deviations."""
        variates = self.rng.chisquare(self._freedom or 1, count)
        counts, scales, sums, codes, heights = self._chain.run(steps, variates)
        u = self.rng.standard_normal((len(self.sd), count)) * scales
        given = u[self._informed] + (self._explained - sums).T
        u[self._informed] = linalg.solve_triangular(self._lower, given, lower=True, trans=1)
        atoms = Atoms(self.set.atoms(codes)[0], heights, np.repeat(np.arange(count), counts))
        return self.sd[:, None] * u, atoms, scales


def _entries(kind: int) -> tuple[int, ...]:
    """Those of a code that the shape or the prior of this kind depends on."""
    if kind in (Kind.JUMP, Kind.KINK, Kind.SPIKE):
        return _PLACE, _SIZE
    return (_PLACE, _SIZE, _BREADTH, *(_CYCLES, _TURN) * (kind == Kind.BURST))


@lru_cache(maxsize=4)
def _dictionary(n: int) -> tuple[Array, Array]:
    """Codes that come near to any plain feature among n cells, with their log prior masses."""
    ratio = max(defaults.WIDEST_FEATURE * n / 0.6, 2)
    breadths = (np.arange(levels := math.ceil(math.log2(ratio) / 1.2)) + 0.3) / levels
    groups = [(Kind.JUMP, 0.0, min(n - 1, 1024), 1.0), (Kind.KINK, 0.0, min(n, 128), 1.0)]
    for breadth in breadths.tolist():
        places = min(int(n / (0.8 * ratio**breadth)) + 1, n)
        groups.append((Kind.BUMP, breadth, places, 2 / levels))  # they stand for cusps too
    codes, masses = [], []
    for kind, breadth, places, share in groups:
        codes.append(np.tile([kind, 0, breadth, 0.5, 0.5, 0.4], (places, 1)))
        codes[-1][:, _PLACE] = (np.arange(places) + 0.5) / places
        masses.append(np.full(places, share * _URN[kind] / _URN.sum() / places))
    return np.vstack(codes), np.log(defaults.FEATURE_ODDS * np.concatenate(masses))


@lru_cache(maxsize=4)
def _bursts(n: int) -> Array:
    """Codes that come near to any burst. Their waves are half an octave apart."""
    ratio, codes = max(defaults.WIDEST_FEATURE * n / 0.6, 2), []
    for breadth in np.arange(0.1, 1, 0.35 / math.log(ratio)).tolist():
        places = int(n / (2.5 * ratio**breadth)) + 1
        for turn in (0, 0.5):
            codes.append(np.tile([Kind.BURST, 0, breadth, 0.5, turn, 0.4], (places, 1)))
            codes[-1][:, _PLACE] = (np.arange(places) + 0.5) / places
    return np.vstack(codes)
