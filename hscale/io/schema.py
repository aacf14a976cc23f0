"""What a saved fit holds. Files outlive releases, so every name here is a promise.

Each entry gives a stored name, its dataclass, and all of its fields as `name[:shape[:numbers]]`.
Types come from the dataclass' annotations.

shape
    Sizes of the nested tuples and then of the array's axes. `d` and `draws` are the same throughout
    a file, and any other word throughout one object. `*` is any size, and `...` any further axes.
numbers
    "finite" by default; "extended" allows infinities; or "int", "bool" or "any".

After a release, a change to an entry needs a new element of `MIGRATIONS`.
"""

from collections.abc import Callable
from typing import Any

from hscale.data.columns import Column
from hscale.functions.fields import Field
from hscale.functions.parts import Part
from hscale.functions.sources import View
from hscale.geometry.frames import Frame
from hscale.geometry.rasters import Layer
from hscale.geometry.regions import StudyRegion
from hscale.geometry.warps import Warp
from hscale.geometry.windows import Window
from hscale.inference.diagnostics import Diagnostics
from hscale.priors.matern import PriorSettings
from hscale.results.density import DensityFit
from hscale.results.fit import Record
from hscale.results.intensity import IntensityFit
from hscale.results.signal import SignalFit
from hscale.scales.cosine import CosineBasis
from hscale.scales.fourier import FourierBasis
from hscale.scales.wavelet import WaveletBasis
from hscale.terms.axes import Axis, BaseDensity, Outliers
from hscale.terms.families import Exponential, Johnson, NormalMixture, Pareto, Power, Trend

SHARED_SIZES = ("d", "draws")
_FIT = "field view record count threads progress missing"

CLASSES: dict[str, tuple[type, str]] = {
    "DensityFit": (DensityFit, f"{_FIT} panels:*,d,* effective_count histogram:2,*"),
    "IntensityFit": (IntensityFit, f"{_FIT} terrain replicates intercept:draws totals:draws"),
    "SignalFit": (SignalFit, f"{_FIT} name noise:draws"),
    "Record": (Record, "diagnostics log_evidence::any models prior stats:*,draws,...:any"),
    "Diagnostics": (Diagnostics, "rhat::any ess::any acceptance divergences steps"),
    "PriorSettings": (PriorSettings, "bases:d alpha amplitude lengths:d"),
    "Field": (Field, "frame parts order:draws:int layers effects:*,*"),
    "Frame": (
        Frame,
        "columns:d centre:d matrix:d,d low:d:extended high:d:extended periodic:d:bool",
    ),
    "Column": (Column, "name kind unit zone origin::any tick numbered"),
    "Part": (Part, "axes:d coefficients:... shift:*"),
    "Axis": (Axis, "basis warp carrier"),
    "CosineBasis": (CosineBasis, "size"),
    "FourierBasis": (FourierBasis, "size"),
    "WaveletBasis": (WaveletBasis, "size moments periodised"),
    "Warp": (Warp, "shift factor centres:bends widths:bends clamps anchor"),
    "Carrier": (BaseDensity, "family outliers"),
    "Outliers": (Outliers, "edge width reach log_weight"),
    "NormalMixture": (NormalMixture, "parameters:*"),
    "Johnson": (Johnson, "parameters:4 spread"),
    "Exponential": (Exponential, "parameters:1"),
    "Trend": (Trend, "parameters:*"),
    "Pareto": (Pareto, "parameters:2 bound"),
    "Power": (Power, "parameters:2 poles:*"),
    "View": (View, "columns:d window equal_aspect detail:*"),
    "Window": (Window, "low:d high:d rings:*,*,2"),
    "Terrain": (StudyRegion, "window effort exposure covariates"),
    "Layer": (Layer, "name values:... centres:d,* levels smooth"),
}

# Fields that earlier files lack, with the values that give their answers.
ADDED: dict[str, dict[str, Any]] = {
    "Column": {"zone": None, "origin": 0, "tick": "us", "numbered": False},
    **{name: {"missing": 0} for name in ("DensityFit", "IntensityFit", "SignalFit")},
}

Migration = Callable[[dict[str, Any]], dict[str, Any]]

# Element i takes objects of version i + 1 to the next. It maps a stored name to a function of the
# stored fields, whose "@class" it may change too: {"Warp": lambda old: old | {"anchor": 0.0}}.
MIGRATIONS: list[dict[str, Migration]] = []
