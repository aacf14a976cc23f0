"""A density's last line of defence: comparing it with the summaries of its own rows."""

import math

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.fits.density.data import DensityData
from hscale.fits.density.leaves import Tallies
from hscale.functions.recorded import Leaves


def disagreements(
    data: DensityData, axis: int, tallies: Tallies, leaves: Leaves, masses: Array, slack: float
) -> list[str]:
    """Those of one axis, whose leaves have the probabilities `masses`, as (leaves, draws).

    Every tolerance is multiplied by the `slack`.
    """
    frame, rows, total = data.frame, data.rows, tallies.cells.sum()
    slack *= defaults.BORROWING_SLACK if data.borrows else 1
    found, column, mean = [], frame.columns[axis], masses.mean(axis=1)
    gap = np.abs(np.cumsum(mean - tallies.leaves[axis] / total)).max()
    if gap > slack * defaults.CDF_GAP / math.sqrt(rows) + 1e-4:
        found.append(f"the distribution function of {column.name!r} is off by {gap:.2g}")
    if frame.periodic[axis] or rows < defaults.FEW_ROWS:
        return found

    centre, factor = frame.centre[axis], frame.matrix[axis, axis]
    own, square = tallies.moments[:, axis] / total
    sd, y = math.sqrt(max(square - own**2, 1e-30)), (leaves.middles - centre) * factor
    means = y @ masses
    # With few draws, or ones that other groups have narrowed, the law's own spread has to do.
    few = len(means) < defaults.TRIAL_DRAWS or data.borrows
    error = math.sqrt((y - means.mean()) ** 2 @ mean / rows) if few else means.std()
    ratio, (low, high) = error * math.sqrt(rows) / sd, defaults.MEAN_WIDTHS
    if abs(np.median(means) - own) > slack * defaults.MEAN_GAP * error + 1e-4 * sd + 1e-9:
        fitted, observed = (column.text(centre + m / factor) for m in (means.mean(), own))
        found.append(f"the mean of {column.name!r} is {fitted}, and the data's is {observed}")
    elif not data.borrows and not low / slack < ratio < high * slack:
        found.append(f"the mean of {column.name!r} has {ratio:.2g} times the usual error")
    return found
