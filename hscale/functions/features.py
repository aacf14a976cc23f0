"""The steps, kinks and peaks that the draws of a signal agree on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hscale import defaults
from hscale._core.atoms import Kind
from hscale.checks import Array
from hscale.functions.bands import quantiles
from hscale.geometry.frames import Frame
from hscale.terms.atoms import Atoms

_KINDS = {
    "step": (Kind.JUMP, Kind.RAMP, Kind.DECAY),
    "kink": (Kind.KINK,),
    "peak": (Kind.BUMP, Kind.CUSP, Kind.BURST),
}
_REACH = 0.03  # of the range, within which the features of two draws may be the same one
_FINEST = 2 / defaults.FEATURE_CELLS  # within which two of one draw are always one feature


@dataclass(frozen=True, eq=False)
class Feature:
    """A step, a kink or a peak of a signal.

    Attributes
    ----------
    kind : {"step", "kink", "peak"}
        A dip is a peak of negative size. A short burst of oscillation is a peak too.
    location : float or date
        The posterior median, given that it is there.
    lower, upper : float or date
        A credible interval for the location.
    probability : float
        The share of the draws that have it.
    size : float
        The median of its height, or for a kink of its change of slope.
    """

    kind: str
    location: Any
    lower: Any
    upper: Any
    probability: float
    size: float


def _groups(atoms: Atoms, least: float) -> list[tuple[Array, Array]]:
    """For each feature, the locations and sizes in the draws that have it, if there are enough.

    The most crowded place takes each draw's nearest atom, and any others that lie within that one.
    """
    where, owners = atoms.shapes[:, 1], atoms.owners
    widths = np.where(atoms.shapes[:, 0] <= Kind.KINK, 0, atoms.shapes[:, 2])
    left, groups = np.argsort(where), []
    while len(left) >= max(least, 1):
        half = int(max(least, 1)) // 2
        crowded = np.argmin(where[left[half:]] - where[left[: len(left) - half]]) + half // 2
        distance = np.abs(where[left] - where[left[crowded]])
        near = distance <= np.maximum(_REACH, np.minimum(widths[left], widths[left[crowded]]))
        ranked = left[near][np.argsort(distance[near], kind="stable")]
        draws, first, draw = np.unique(owners[ranked], return_index=True, return_inverse=True)
        own = ranked[first]
        apart = np.abs(where[ranked] - where[own][draw])
        joined = (
            apart
            <= np.minimum(widths[ranked], 3 * widths[own][draw] + widths[ranked] / 4) + _FINEST
        )
        if len(draws) >= least:
            groups.append((where[own], np.bincount(draw, atoms.heights[ranked] * joined)))
        left = left[~np.isin(left, ranked[joined])]
    return groups


def find_features(
    atoms: Atoms, draws: int, frame: Frame, level: float, least: float
) -> list[Feature]:
    """Those whose probability is at least `least`, from left to right."""
    found = []
    heights = atoms.heights.copy()
    bursts = atoms.shapes[:, 0] == Kind.BURST
    heights[bursts] *= np.cos(atoms.shapes[bursts, 4])
    atoms = Atoms(atoms.shapes, heights, atoms.owners)
    for name, kinds in _KINDS.items():
        some = atoms.where(np.isin(atoms.shapes[:, 0], kinds))
        for where, sizes in _groups(some, max(least, 0.02) * draws):
            ends = quantiles(where, [0.5, (1 - level) / 2, (1 + level) / 2])
            points = frame.columns[0].natural(frame.restore(ends[:, None])[:, 0])
            listed = points.tolist() if points.dtype.kind in "fiu" else list(points)
            size = float(np.median(sizes)) * (frame.matrix.item() if name == "kink" else 1)
            feature = Feature(name, listed[0], listed[1], listed[2], len(where) / draws, size)
            found.append((ends[0], feature))
    return [feature for _, feature in sorted(found, key=lambda pair: pair[0])]
