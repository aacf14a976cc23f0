"""A signal's samples, given as rows or as a grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hscale.data.containers import Values, as_array, named_columns, read_values, series_name
from hscale.data.dask_blocks import is_dask
from hscale.data.dimensions import dimensions_of, is_labelled
from hscale.data.observations import open_table
from hscale.data.tables import Table


def read_samples(
    t: Any, y: Any, noise: Any, counts: Any, weights: Any, time_unit: str, **sizes: Any
) -> tuple[Table, str]:
    """The table and the signal's name. `noise` and the `sizes` are columns if they are arrays."""
    if y is None:
        raise TypeError("y is missing: give the samples")
    if noise is not None and weights is not None:
        raise ValueError("noise and weights both give the samples' precisions; give one of them")
    name = str(series_name(y, "signal"))
    if not is_dask(y) and len(frame := named_columns("y", y) or {}) == 1:
        ((name, y),) = ((str(label), values) for label, values in frame.items())
    y, noise = (
        as_array(argument, values) if isinstance(values, list | tuple) else values
        for argument, values in (("y", y), ("noise", noise))
    )
    extras = {"y": y, "counts": counts, "weights": weights}
    extras |= {name: values for name, values in sizes.items() if np.ndim(values)}
    extras["noise"] = noise if noise is not None and np.ndim(noise) else None
    if not is_dask(t) and np.ndim(y) > 1 and np.shape(y)[1:] != (1,):
        t, extras = _flatten_grid(t, {k: v for k, v in extras.items() if v is not None})
    return open_table("t", t, time_unit, "t", **extras), name


def _flatten_grid(t: Any, extras: dict[str, Any]) -> tuple[dict[Any, Values], dict[str, Any]]:
    """Rows for values on a grid."""
    listed = t[:4] if isinstance(t, list | tuple) or (isinstance(t, np.ndarray) and t.ndim) else []
    axes = dict(t) if isinstance(t, Mapping) else {f"t{i + 1}": a for i, a in enumerate(listed)}
    if is_labelled(y := extras["y"]) and len(axes) == y.ndim:
        dims = dimensions_of("t", y, list(axes.values()), list(axes))
        for name, values in extras.items():
            if is_labelled(values) and set(values.dims) == set(dims):
                extras[name] = values.transpose(*dims)
            elif np.shape(values) == y.shape:  # it is laid out as y is
                extras[name] = np.transpose(as_array(name, values), y.get_axis_num(dims))
        if not isinstance(t, Mapping) and all(map(is_labelled, listed)):
            axes = dict(zip(dims, listed, strict=True))
    shape = np.shape(extras["y"])
    if [np.shape(axis) for axis in axes.values()] != [(size,) for size in shape]:
        raise ValueError(
            f"y must have shape (n,), or t must list the coordinates along each axis of y's {shape}"
        )
    for name, values in extras.items():
        if np.ndim(values) > 1 and np.shape(values) != shape:
            raise ValueError(f"{name} must have y's shape {shape}, not {np.shape(values)}")
    indices = np.indices(shape).reshape(len(shape), -1)
    rows = {label: read_values("t", axes[label])[i] for label, i in zip(axes, indices, strict=True)}
    return rows, {name: as_array(name, values).ravel() for name, values in extras.items()}
