"""What must hold between the parts of a loaded fit, beyond the types and shapes of the schema."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hscale.checks import Array
from hscale.data.columns import TIME_UNITS, Column
from hscale.data.dates import zone_name
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.functions.sources import View
from hscale.geometry.frames import Frame
from hscale.geometry.rasters import Layer
from hscale.geometry.regions import StudyRegion
from hscale.geometry.warps import Warp
from hscale.geometry.windows import Window
from hscale.results.density import DensityFit
from hscale.results.fit import Fit
from hscale.results.intensity import IntensityFit
from hscale.scales.basis import Basis
from hscale.scales.daubechies import check_moments
from hscale.scales.wavelet import WaveletBasis
from hscale.terms.axes import Axis, BaseDensity
from hscale.terms.families import Power

_LARGEST_PRIOR = 2**24  # functions, if it is that of a model with no draws to vouch for its size


def require(condition: Any, fault: str) -> None:
    """Raise unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def check_object(value: Any, where: str) -> None:
    """Apply the rules of the object's classes. Its fields have been checked already."""
    try:
        with np.errstate(all="ignore"):
            for cls in reversed(type(value).__mro__):
                if cls in _RULES:
                    _RULES[cls](value)
    except (ValueError, ArithmeticError) as error:
        raise ValueError(f"in {where}, {error}") from None


def _rises(values: Array, least: int) -> bool:
    return len(values) >= least and bool((np.diff(values) >= 0).all())


def _column(column: Column) -> None:
    known = column.kind in ("number", "date", "duration") and column.unit in TIME_UNITS
    require(known, "the kind or unit is unknown")
    require(column.tick in ("us", "ns") and -(2**63) < column.origin < 2**64, "the origin is wrong")
    require(zone_name(column.zone) == column.zone, "the time zone is unknown")


def _frame(frame: Frame) -> None:
    require(1 <= frame.d <= 3, "there are not 1 to 3 axes")
    require((frame.low < frame.high).all(), "the bounds are reversed")
    scales = frame.matrix.diagonal()
    require((scales > 0).all() and np.linalg.det(frame.matrix / scales) > 0, "the map is singular")


def _window(window: Window) -> None:
    require((window.low <= window.high).all(), "the limits are reversed")
    for ring in window.rings:
        closed = len(ring) > 3 and (ring[0] == ring[-1]).all()
        require(closed and len(window.low) > 1, "a ring is not a polygon's")


def _warp(warp: Warp) -> None:
    require(warp.factor > 0 and (warp.widths > 0).all(), "the map does not rise")
    soft = all(abs(side) == 1 and softness > 0 for side, _, softness in warp.clamps)
    require(soft and len(warp.clamps) <= 2, "the clamps are impossible")


def _layer(layer: Layer) -> None:
    require(layer.values.shape == tuple(map(len, layer.centres)), "values and centres disagree")
    require(all(_rises(centres, 1) for centres in layer.centres), "the centres do not rise")


def _function_count(axis: Axis) -> int:
    """The basis' functions and the carrier's, without evaluating a basis of unchecked size."""
    if axis.carrier is None:
        return axis.basis.size
    y = np.zeros(1)
    return axis.basis.size + axis.carrier.expand(y, axis.warp.clamp(y))[1].shape[1]


def _part(part: Part) -> None:
    shape = (*map(_function_count, part.axes), len(part.shift))
    require(len(part.shift), "there are no draws")
    require(part.coefficients.shape == shape, f"the coefficients do not have shape {shape}")


def _field(field: Field) -> None:
    columns = sum(len(part.shift) for part in field.parts)
    shuffled = np.array_equal(np.sort(field.order), np.arange(columns))
    require(columns and shuffled, "order does not list each draw once")
    if field.layers or field.effects is not None:
        shape = (sum(len(layer.terms) for layer in field.layers), columns)
        matched = field.effects is not None and field.effects.shape == shape
        require(matched, f"the effects do not have shape {shape}")


def _fit(fit: Fit) -> None:
    require(fit.view.columns == fit.field.frame.columns, "the view has other columns")
    require(fit.count >= 0, "count is negative")
    require(fit.threads is None or fit.threads > 0, "threads is not positive")
    if (prior := fit.record.prior) is not None:
        most = max(_LARGEST_PRIOR, *(part.coefficients.size for part in fit.field.parts))
        require(math.prod(basis.size for basis in prior.bases) <= most, "the prior is too large")


def _density(fit: DensityFit) -> None:
    require(len(fit.panels) == len(fit.field.parts), "panels and parts disagree")
    require(all(_rises(e, 2) for edges in fit.panels for e in edges), "the panels do not rise")
    if fit.histogram is not None:
        heights, edges = fit.histogram
        require(len(edges) == len(heights) + 1, "the histogram's heights and edges disagree")


def _intensity(fit: IntensityFit) -> None:
    field, window = fit.field, fit.terrain.window
    require(len(field.parts) == 1 and field.effects is not None, "the field is not an intensity's")
    terms = [term for layer in field.layers for term in layer.terms]
    require(fit.terrain.terms == terms, "the field and the terrain have different covariates")
    require(fit.replicates > 0, "replicates is not positive")
    # These two set the size of the grids on which counts are integrated.
    box = np.array_equal([window.low, window.high], [field.frame.low, field.frame.high])
    inside = all(axis.warp.factor < 2 for axis in field.parts[0].axes)
    require(box and inside, "the window does not lie in the basis' box")


_RULES: dict[type, Callable[[Any], object]] = {
    Basis: lambda basis: require(basis.size > 0, "size is not positive"),
    WaveletBasis: lambda basis: check_moments(basis.moments),
    BaseDensity: lambda carrier: require(len(carrier.outliers) <= 2, "outliers are on three sides"),
    Power: lambda power: require(len(power.poles) in (1, 2), "there are not one or two poles"),
    StudyRegion: lambda terrain: require(terrain.effort > 0, "effort is not positive"),
    View: lambda view: require(view.detail is None or len(view.detail), "detail is empty"),
    Column: _column,
    Frame: _frame,
    Window: _window,
    Warp: _warp,
    Layer: _layer,
    Part: _part,
    Field: _field,
    Fit: _fit,
    DensityFit: _density,
    IntensityFit: _intensity,
}
