"""A fit as ArviZ holds it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from hscale.checks import Array
from hscale.data.columns import natural_points, point_text
from hscale.defaults import CHAINS
from hscale.functions.random_function import RandomFunction
from hscale.geometry.windows import Window
from hscale.inference.diagnostics import probe_points
from hscale.inference.report import Report
from hscale.io.arviz import data_tree

if TYPE_CHECKING:
    from xarray import DataTree

LANDMARKS = 8


@dataclass(frozen=True, eq=False)
class Exported:
    """What a kind of fit reports: its function, and draws of named numbers and of effects."""

    name: str
    function: RandomFunction
    numbers: dict[str, Array] = field(default_factory=dict)
    effects: dict[str, Array] = field(default_factory=dict)


def spread_over(window: Window) -> Array:
    """Landmarks all over a window, of shape (m, d)."""
    d = len(window.low)
    unit = (np.arange(LANDMARKS)[:, None] + 0.5) / LANDMARKS if d == 1 else probe_points(2**14, d)
    points = window.low + unit * (window.high - window.low)
    return points[np.argsort(~window.contains(points), kind="stable")[:LANDMARKS]]


def _by_chain(draws: Array) -> Array:
    """From (draw, …) to (chain, draw, …), without the few draws that do not divide evenly."""
    chains = CHAINS if len(draws) >= CHAINS else 1
    whole = draws[: len(draws) - len(draws) % chains]
    return whole.reshape(-1, chains, *draws.shape[1:]).swapaxes(0, 1).copy()


def _within_whole_chains(flags: Array) -> Array:
    """Flags of the draws that `_by_chain` drops pass to the nearest others, and are not lost."""
    flags, whole = flags.copy(), _by_chain(flags).size
    flags[np.flatnonzero(flags[:whole] == 0)[::-1][: np.count_nonzero(flags[whole:])]] = True
    return flags


def to_arviz(exported: Exported, report: Report, x: Array) -> "DataTree":
    """See `Fit.to_arviz`. The points x have shape (m, d)."""
    columns = exported.function.source.view.columns
    if not len(x):
        raise ValueError("points is empty; give at least one, or None for the default landmarks")
    name = exported.name
    draws = {name: exported.function.draws(natural_points(x, columns)), **exported.numbers}
    labels = {"column": [column.name for column in columns]}
    if exported.effects:
        draws["effects"] = np.column_stack(list(exported.effects.values()))
        labels["effect"] = list(exported.effects)
    texts = np.array([point_text(point, columns) for point in x], object)
    # Hyperparameters take a few fixed values, the same in every chain, so R-hat cannot judge them.
    # They stay among the sampler's statistics.
    drawn = report.hyperparameters
    lengths = drawn["length"].reshape(-1, len(columns))
    stats = report.stats | {"sigma": drawn["amplitude"], "length": lengths, "alpha": drawn["alpha"]}
    if "diverging" in stats:
        stats["diverging"] = _within_whole_chains(stats["diverging"])
    groups = {
        "posterior": {key: _by_chain(values) for key, values in draws.items()},
        "sample_stats": {key: _by_chain(values) for key, values in stats.items()},
        "constant_data": {"points": x, "point_labels": texts},
    }
    dims = {
        name: ["point"],
        "effects": ["effect"],
        "length": ["column"],
        "points": ["point", "column"],
        "point_labels": ["point"],
    }
    return data_tree(groups, dims, labels)
