"""Draws as ArviZ holds them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hscale import checks
from hscale.checks import Array

if TYPE_CHECKING:
    from xarray import DataTree


def data_tree(
    groups: Mapping[str, Mapping[str, Array]],
    dims: Mapping[str, Sequence[str]],
    labels: Mapping[str, Sequence[str]],
) -> "DataTree":
    """The groups that are not empty. `dims` names each variable's axes after chain and draw.

    Users' names go in `labels`, never into the names of variables or dimensions, where a slash or
    the word "chain" would break the tree.
    """
    from_dict = checks.extra("arviz_base", "arviz", "to_arviz").from_dict
    # Copies, so that editing the tree cannot change the fit.
    data: Any = {
        name: {key: np.array(values) for key, values in group.items()}
        for name, group in groups.items()
        if group
    }
    coords: Any = {dim: np.array(texts, object) for dim, texts in labels.items()}
    names: Any = {variable: list(axes) for variable, axes in dims.items()}
    return from_dict(
        data,
        sample_dims=["chain", "draw"],
        coords=coords,
        dims=names,
        attrs={name: {"inference_library": "hscale"} for name in data},
    )
