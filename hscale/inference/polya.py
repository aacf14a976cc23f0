"""A Pólya tree around a smooth law: what is left of the counts that the law does not explain.

The leaves are split in two again and again. Each split has a Beta prior that is centred on the
smooth law's, and whose concentration is learned for each depth.
"""

from functools import cached_property

import numpy as np

from hscale import defaults
from hscale.checks import Array

_CONCENTRATIONS, _PRIOR = np.transpose(defaults.CONCENTRATIONS)
_DEPTHS = 11


class PolyaTree:
    """Trees over the leaves with these `counts`, which a smooth law gives the shares `centre`.

    The trees are cut at different places, so that their average has no seams.
    """

    def __init__(self, centre: Array, counts: Array, trees: int) -> None:
        self.trees, self.n = trees, counts.sum()
        self._tree, self._ends = _splits(centre, trees)
        self._left, self._right = self._halves(counts)
        left, right = self._halves(centre)
        # A side that the smooth law gives nothing, such as one exact value, is a matter of repeats.
        self._smooth = np.minimum(left, right) > 1e-13
        self._mass, self._share = (
            left + right,
            np.clip(left / (left + right + 1e-300), 1e-9, 1 - 1e-9),
        )
        size = np.maximum(self._mass, (self._left + self._right) / (self.n or 1)) + 1e-300
        self._depth = np.clip(np.round(-np.log2(size)), 0, _DEPTHS - 1).astype(int)

    def _halves(self, values: Array, splits: Array | slice = slice(None)) -> Array:
        """The totals on either side of each split."""
        totals = np.concatenate([0 * values[:1], values]).cumsum(axis=0)
        return np.maximum(np.diff(totals[self._ends[:, splits]], axis=0), 0)

    @cached_property
    def _log_joint(self) -> Array:
        """Of the counts and each concentration, by depth, less that of the smooth law itself."""
        from scipy.special import betaln

        used = self._smooth & (self._left + self._right > 0)
        left, right, share = (v[used, None] for v in (self._left, self._right, self._share))
        a, b = _CONCENTRATIONS[1:] * share, _CONCENTRATIONS[1:] * (1 - share)
        gains = betaln(a + left, b + right) - betaln(a, b) - left * np.log(share)
        gains -= right * np.log1p(-share)
        by_depth = (self._depth[used] == np.arange(_DEPTHS)[:, None]) @ gains / self.trees
        return np.column_stack([np.zeros(_DEPTHS), by_depth]) + np.log(_PRIOR / _PRIOR.sum())

    @property
    def log_bayes_factor(self) -> float:
        """For the tree, against the smooth law alone."""
        return float(np.logaddexp.reduce(self._log_joint, axis=1).sum())

    def draw(self, smooth: Array, dispersion: float, rng: np.random.Generator) -> Array:
        """The leaves' shares, as (leaves, draws), about each column of `smooth`.

        No split is held closer to the smooth law than counts with this `dispersion` would be.
        """
        shares = np.empty(smooth.shape)
        for tree in range(self.trees):
            own, columns = self._tree == tree, slice(tree, None, self.trees)
            left, right = self._halves(smooth[:, columns], own)
            noise = rng.gumbel(size=(*self._log_joint.shape, left.shape[1]))
            learned = _CONCENTRATIONS[np.argmax(self._log_joint[..., None] + noise, axis=1)]
            strength = np.where(self._smooth[own, None], learned[self._depth[own]], np.inf)
            if dispersion > 1:
                strength = np.minimum(strength, self.n * self._mass[own, None] / (dispersion - 1))
            split = (left + 1e-300) / (left + right + 2e-300)
            loose = np.isfinite(strength)
            strength, rows = strength[loose], np.nonzero(loose)[0]
            a, b = strength * split[loose], strength * (1 - split[loose])
            split[loose] = rng.beta(
                a + self._left[own][rows] + 1e-12, b + self._right[own][rows] + 1e-12
            )
            # A leaf's log share is the sum over the splits above it, each of which covers a range.
            logs = np.log(np.maximum([split, 1 - split], 1e-100))
            changes = np.zeros((len(smooth) + 1, left.shape[1]))
            for ends, change in zip(
                self._ends[:, own], (logs[0], logs[1] - logs[0], -logs[1]), strict=True
            ):
                np.add.at(changes, ends, change)
            shares[:, columns] = np.exp(changes[:-1].cumsum(axis=0))
        return shares / shares.sum(axis=0)


def _splits(centre: Array, trees: int) -> tuple[Array, Array]:
    """Each split's tree, and the first, middle and last of its edges between leaves."""
    places = np.append(0, np.cumsum(centre + 0.3 / len(centre)))  # which keeps tails' trees shallow
    jitter = np.random.default_rng(0)
    tree, first, last = np.arange(trees), np.zeros(trees, int), np.full(trees, len(centre))
    found = [np.empty((4, 0), int)]
    while (wide := last - first > 1).any():
        tree, first, last = tree[wide], first[wide], last[wide]
        share = jitter.uniform(0.35, 0.65, len(tree))
        target = places[first] + share * (places[last] - places[first])
        middle = np.round(np.interp(target, places, np.arange(len(places)))).astype(int)
        middle = middle.clip(first + 1, last - 1)
        found.append(np.array([tree, first, middle, last]))
        tree, first, last = np.tile(tree, 2), np.append(first, middle), np.append(middle, last)
    splits = np.hstack(found)
    return splits[0], splits[1:]
