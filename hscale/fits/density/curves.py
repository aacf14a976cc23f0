"""Points that lie on a curve or a surface, and so have no density."""

import numpy as np

from hscale import defaults
from hscale.checks import Array
from hscale.data.grids import Grid
from hscale.geometry.frames import Frame

_NEIGHBOURS = 12


def refuse_curves(argument: str, y: Array, grids: list[Grid], frame: Frame) -> None:
    """Raise if most points' neighbours are far thinner in some direction than in another."""
    for axis in range(frame.d):  # points that share a coordinate are a matter of its recording
        y = y[np.unique(frame.restore(y)[:, axis].astype(np.float32), return_index=True)[1]]
    if len(y) < 3 * _NEIGHBOURS:
        return
    y = y[np.random.default_rng(0).permutation(len(y))[:500]]
    distances = ((y[:100, None] - y) ** 2).sum(axis=2)
    near = y[np.argpartition(distances, _NEIGHBOURS)[:, :_NEIGHBOURS]]
    near -= near.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(near.mT @ near / _NEIGHBOURS)
    local = near @ axes / np.sqrt(variances[:, -1, None, None])
    across, along = local[..., :1], np.insert(local[..., 1:], 0, 1, axis=2)
    # What a bend explains is no thickness, and rounding is.
    bends = (along[..., None] * along[..., None, :]).reshape(*along.shape[:2], -1)
    residuals = across - bends @ (np.linalg.pinv(bends, 1e-9) @ across)
    rounding = axes[..., 0] @ (frame.matrix * [grid.resolution for grid in grids])
    thickness = residuals.var(axis=(1, 2)) + (rounding**2).sum(axis=1) / 12 / variances[:, -1]
    if np.median(thickness) < defaults.THINNEST**2:
        shape = "curve" if frame.d == 2 else "curve or a surface"
        raise ValueError(
            f"{argument} lies on a {shape}: one column is a function of the others, so there is no "
            f"density in {frame.d} dimensions; drop a column"
        )
