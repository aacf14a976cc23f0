"""What must hold between the parts of a loaded fit, beyond the types and shapes of the schema."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hscale._core.atoms import Kind
from hscale.checks import Array
from hscale.data.columns import TIME_UNITS, Column
from hscale.data.dates import zone_name
from hscale.functions.fields import Field
from hscale.functions.hazards import HazardPart
from hscale.functions.parts import Part
from hscale.functions.recorded import RecordedLaw
from hscale.geometry.frames import Frame
from hscale.geometry.layers import Layer
from hscale.geometry.windows import Window
from hscale.scales.basis import Basis
from hscale.scales.daubechies import check_moments
from hscale.terms.axes import StoredAxis
from hscale.terms.bends import Bends
from hscale.terms.protocol import Curves

_LARGEST_PRIOR = 2**24  # functions, if it is that of a model with no draws to vouch for its size


def require(condition: Any, fault: str) -> None:
    """Raise unless the condition holds."""
    if not condition:
        raise ValueError(fault)


def check_record(kind: str, value: Any, where: str) -> None:
    """Apply the rules for this kind of record. Its fields have been checked already."""
    try:
        with np.errstate(all="ignore"):
            for rule in _RULES.get(kind, ()):
                rule(value)
    except (ValueError, ArithmeticError, LookupError, TypeError) as error:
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


def _basis(basis: Basis) -> None:
    require(basis.size > 0, "size is not positive")


def _axis(axis: StoredAxis) -> None:
    shapes = axis.formula.shapes(1)
    alone, others = shapes == [(1,)], shapes[:2] == [(1,), (1,)] and len(shapes) == 3
    require(alone or (others and shapes[2][:-1] == (1,)), "the formula has other outputs")


def _curves(curves: Any) -> None:
    (shape,) = curves.formula.shapes(2)
    rows = shape[:-1] == (1,) and len(curves.formula(np.zeros((2, 1)))) == 2
    require(rows, "the formula has other outputs")


def _layer(layer: Layer) -> None:
    require(layer.values.shape == tuple(map(len, layer.centres)), "values and centres disagree")
    require(all(_rises(centres, 1) for centres in layer.centres), "the centres do not rise")
    sizes = [len(jumps) + 1 for jumps in layer.jumps if _rises(jumps, 0)]
    require(not layer.jumps or sizes == list(layer.values.shape), "jumps and values disagree")


def _part(part: Part) -> None:
    shape = (*(axis.size for axis in part.axes), len(part.shift))
    require(len(part.shift), "there are no draws")
    require(part.coefficients.shape == shape, f"the coefficients do not have shape {shape}")


def _field(field: Field) -> None:
    columns = sum(len(part.shift) for part in field.parts)
    shuffled = np.array_equal(np.sort(field.order), np.arange(columns))
    require(columns and shuffled, "order does not list each draw once")
    count = sum(layer.count for layer in field.layers)
    require(len(field.effects) == count, f"there are not {count} effects")
    axes = [layer.axis for layer in field.layers if isinstance(layer, Curves)]
    require(set(axes) <= set(range(field.frame.d)), "a formula is of an axis that there is not")


def _fit(fit: Any) -> None:
    require(fit.view.columns == fit.field.frame.columns, "the view has other columns")
    drawn, d = fit.report.hyperparameters, fit.field.frame.d
    widths = [drawn[name].shape[1:] for name in ("amplitude", "length", "alpha")]
    require(widths == [(), (d,) * (d > 1), ()], "the hyperparameters have other shapes")
    require(fit.count >= 0, "count is negative")
    require(fit.threads is None or fit.threads > 0, "threads is not positive")
    if (prior := fit.report.prior) is not None:
        most = max(_LARGEST_PRIOR, *(part.coefficients.size for part in fit.field.parts))
        require(math.prod(basis.size for basis in prior.bases) <= most, "the prior is too large")


def _density(fit: Any) -> None:
    require(len(fit.panels) == len(fit.field.parts), "panels and parts disagree")
    require(all(_rises(e, 2) for edges in fit.panels for e in edges), "the panels do not rise")
    if fit.histogram is not None:
        heights, edges = fit.histogram
        require(len(edges) == len(heights) + 1, "the histogram's heights and edges disagree")


def _survival(fit: Any) -> None:
    require(all(isinstance(part, HazardPart) for part in fit.field.parts), "there is no hazard")
    require(len(fit.steps[0]) == len(fit.steps[1]) + 1, "the steps' heights and edges disagree")


def _conditional(fit: Any) -> None:
    plain = len(fit.field.parts) == 1 and not fit.field.layers
    require(plain and fit.landmarks.shape[1] == fit.field.frame.d - 1 > 0, "there is no covariate")
    pilots = [
        part.coefficients.shape[:: part.coefficients.ndim - 1]
        for part in (fit.location, fit.log_scale)
    ]
    require(
        pilots == [(1, 1)] * 2, "the location or the scale is not one function of the covariates"
    )
    require(_rises(fit.edges, 2), "the edges do not rise")


def _recorded(law: RecordedLaw) -> None:
    shape = (*(int(bins.max()) + 1 for bins in law.bins), law.shares[0].shape[1])
    require(law.cells.shape == shape, f"the cells do not have shape {shape}")
    for leaves, bins, shares in zip(law.axes, law.bins, law.shares, strict=True):
        require(len(leaves.first) == len(bins) == len(shares), "leaves, bins and shares disagree")
        require(bins.min() >= 0 and _rises(leaves.last, 1), "the leaves are out of order")


def _intensity(fit: Any) -> None:
    field, window = fit.field, fit.region.window
    require(len(field.parts) == 1, "the field is not an intensity's")
    linear, cyclic = ([isinstance(layer, cls) for layer in field.layers] for cls in (Layer, Curves))
    require(sorted(linear)[::-1] == linear and sorted(cyclic) == cyclic, "the layers are shuffled")
    terms = [term for layer in field.layers[: sum(linear)] for term in layer.terms]
    bent = {layer.layer.name for layer in field.layers if isinstance(layer, Bends)}
    same = fit.region.terms == terms and bent <= set(terms)
    require(same, "the field and the region have different covariates")
    marginal = fit.marginal_effects
    require(marginal is None or len(marginal) == 1 + len(terms), "the effects are of other terms")
    require(any(cyclic) == bool(len(fit.cycle_periods)), "the cycles and periods disagree")
    require(fit.cluster_size >= 0, "cluster_size is negative")
    spans = [
        np.ptp([window.low, window.high], axis=0)[c.axis]
        for c in field.layers
        if isinstance(c, Curves)
    ]
    require(0 < fit.wavelength > 2.0**-26 * max(spans, default=0), "the wavelength is too short")
    require(fit.region.districts is None or field.frame.d == 2, "districts are not on a map")
    require(fit.replicates > 0, "replicates is not positive")
    # These two set the size of the grids on which counts are integrated.
    box = np.array_equal([window.low, window.high], [field.frame.low, field.frame.high])
    inside = all(np.ptp(axis.evaluate(np.arange(2.0))[0]) < 2 for axis in field.parts[0].axes)
    require(box and inside, "the window does not lie in the basis' box")


def _law(law: Any) -> None:
    require(law.degrees > 2 and 0 <= law.outliers < 1 and law.breadth > 0, "the law is impossible")
    require(abs(law.skew) < 10 and 0.1 < law.power < 3, "the law is bent too far")


def _atoms(atoms: Any) -> None:
    known = np.isin(atoms.shapes[:, 0], list(Kind)).all()
    require(known and (atoms.shapes[:, 2] > 0).all(), "a feature's kind or width is impossible")


def _signal(fit: Any) -> None:
    parts, model, field = fit.components, fit.noise_model, fit.field
    require(fit.family in ("gaussian", "binomial", "poisson", "angle", "other"), "unknown family")
    require(len(parts.cyclic) == len(field.effects), "the cycles and the effects disagree")
    owned = ((parts.atoms.owners >= 0) & (parts.atoms.owners < len(field.order))).all()
    require(owned and (field.frame.d == 1 or not len(parts.atoms)), "a feature is of no draw")
    require(parts.cyclic.any() == bool(len(parts.periods)), "the cycles and periods disagree")
    require(((model.shared >= 0) & (model.shared <= 1)).all(), "a share is not from 0 to 1")


def _groups(groups: Any) -> None:
    require(
        len(list(groups)) == len(groups.fits) > 1, "the labels are not two or more, all different"
    )
    kinds = {(fit.kind, fit.view.columns) for fit in groups.fits}
    require(len(kinds) == 1, "the groups' fits are not alike")


_RULES: dict[str, tuple[Callable[[Any], object], ...]] = {
    "cosine": (_basis,),
    "fourier": (_basis,),
    "wavelet": (_basis, lambda basis: check_moments(basis.moments)),
    "region": (lambda region: require(region.effort > 0, "effort is not positive"),),
    "view": (lambda view: require(view.detail is None or len(view.detail), "detail is empty"),),
    "column": (_column,),
    "frame": (_frame,),
    "window": (_window,),
    "axis": (_axis,),
    "curves": (_curves,),
    "raster": (_layer,),
    "bends": (
        lambda b: require(b.width > 0 and b.low < b.high and b.count > 0, "it has no range"),
    ),
    "spots": (lambda spots: require((spots.widths > 0).all() and spots.count, "one has no width"),),
    "recorded": (_recorded,),
    "part": (_part,),
    "hazard": (_part, lambda part: require(_rises(part.edges, 2), "the edges do not rise")),
    "function": (_field,),
    "density": (_fit, _density),
    "survival": (_fit, _density, _survival),
    "conditional": (_fit, _conditional),
    "intensity": (_fit, _intensity),
    "law": (_law,),
    "atoms": (_atoms,),
    "signal": (_fit, _signal),
    "groups": (_groups,),
}
