"""A fit as ArviZ holds it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from hscale.checks import Array
from hscale.data.columns import natural_points, point_text, read_points
from hscale.functions.random_function import RandomFunction
from hscale.geometry.windows import Window
from hscale.inference.diagnostics import probe_points
from hscale.io.arviz import data_tree

if TYPE_CHECKING:
    from xarray import DataTree

    from hscale.results.fit import Fit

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


def to_arviz(fit: "Fit", points: Any) -> "DataTree":
    """See `Fit.to_arviz`."""
    exported, columns = fit._exported(), fit.view.columns
    x = fit._landmarks() if points is None else read_points("points", points, columns)[0]
    if not len(x):
        raise ValueError("points is empty; give at least one, or None for the default landmarks")
    name = exported.name
    draws = {name: exported.function.draws(natural_points(x, columns)), **exported.numbers}
    labels = {"column": fit.names}
    if exported.effects:
        draws["effects"] = np.column_stack(list(exported.effects.values()))
        labels["effect"] = list(exported.effects)
    texts = np.array([point_text(point, columns) for point in x], object)
    # Hyperparameters take a few fixed values, the same in every chain, so R-hat cannot judge them.
    # They stay among the sampler's statistics.
    groups = {
        "posterior": {key: fit._by_chain(values) for key, values in draws.items()},
        "sample_stats": {key: fit._by_chain(values) for key, values in fit.record.stats.items()},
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
