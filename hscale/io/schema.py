"""What a saved fit holds. Files outlive releases, so every stored name here is a promise.

Each entry gives a kind of record, the dataclass that it is read into, and all of its fields as
`name[=attribute][:shape[:numbers]]`. Types come from the dataclass' annotations. A record names its
kind only where there is a choice.

shape
    Sizes of the nested tuples and then of the array's axes. `d` and `draws` are the same throughout
    a file, and any other word throughout one record. `*` is any size, and `...` any further axes.
numbers
    "finite" by default; "extended" allows infinities; or "int", "bool" or "any".

After a release, a change to an entry needs a new element of `MIGRATIONS`.
"""

from collections.abc import Callable
from typing import Any

from hscale.data.columns import Column
from hscale.functions.fields import Field
from hscale.functions.hazards import HazardPart
from hscale.functions.noise import NoiseModel
from hscale.functions.parts import Part
from hscale.functions.recorded import Leaves, RecordedLaw
from hscale.functions.signals import Components
from hscale.functions.sources import View
from hscale.geometry.formulas import Formula, Step
from hscale.geometry.frames import Frame
from hscale.geometry.layers import Layer
from hscale.geometry.regions import Districts, StudyRegion
from hscale.geometry.windows import Window
from hscale.inference.diagnostics import Diagnostics
from hscale.inference.report import Report
from hscale.io import version1
from hscale.likelihoods.tails import NoiseLaw
from hscale.priors.matern import PriorSettings
from hscale.scales.cosine import CosineBasis
from hscale.scales.fourier import FourierBasis
from hscale.scales.wavelet import WaveletBasis
from hscale.terms.atoms import Atoms
from hscale.terms.axes import Axis, AxisFunctions, RolledAxis, StoredAxis
from hscale.terms.bends import Bends
from hscale.terms.hazard_axis import HazardAxis
from hscale.terms.protocol import Curves
from hscale.terms.spots import Spots

SHARED_SIZES = ("d", "draws")
_FIT = "function=field view report count threads progress missing"
_DENSITY = (
    f"{_FIT} panels:*,d,* effective_count histogram:2,* law atom_values:atoms,d:any "
    "atom_draws:atoms,draws roundings:d"
)

# The classes of these are the caller's, since results lie above this layer.
FITS = {
    "intensity": f"{_FIT} region replicates intercept:draws totals:draws "
    "periods=cycle_periods:*,draws wavelength::extended cluster_size marginal_effects:*,draws",
    "density": _DENSITY,
    "survival": f"{_DENSITY} steps:2,* kinds:3 truncated",
    "conditional": f"{_FIT} location log_scale edges:* atom_values:* atom_width landmarks:3,*",
    "signal": f"{_FIT} name noise:draws family noise_model components effective_count strays "
    "understated",
    "groups": "fits:groups texts:groups label_kind log_shares:groups,draws log_bayes_factor::any "
    "missing",
}
RECORDS: dict[str, tuple[type, str]] = {
    "report": (
        Report,
        "description models prior log_evidence::any hyperparameters:*,draws,... diagnostics "
        "stats:*,draws,...:any",
    ),
    "diagnostics": (Diagnostics, "rhat::any ess::any acceptance divergences steps"),
    "prior": (PriorSettings, "bases:d alpha amplitude lengths:d"),
    "function": (Field, "frame parts order:draws:int columns=layers effects:*,draws"),
    "frame": (
        Frame,
        "columns:d centre:d matrix:d,d low:d:extended high:d:extended periodic:d:bool",
    ),
    "column": (Column, "name kind unit zone origin::any tick numbered crs"),
    "part": (Part, "axes:d coefficients:... shift:*"),
    "hazard": (HazardPart, "axes:1 coefficients:*,n shift:n edges:* places:k jumps:k,n"),
    "axis": (StoredAxis, "basis formula"),
    "cosine": (CosineBasis, "size"),
    "fourier": (FourierBasis, "size"),
    "wavelet": (WaveletBasis, "size moments periodised"),
    "formula": (Formula, "steps outputs"),
    "step": (Step, "operation of value:..."),
    "curves": (Curves, "formula axis"),
    "raster": (Layer, "name values:... centres:d,* levels smooth jumps:*,*"),
    "noise": (NoiseModel, "law spread wander shared:draws"),
    "law": (NoiseLaw, "degrees::extended outliers breadth skew power"),
    "components": (Components, "atoms cyclic:*:bool periods:*,draws"),
    "atoms": (Atoms, "shapes:n,5 heights:n owners:n:int"),
    "recorded": (RecordedLaw, "axes:d bins:d,*:int shares:d,*,draws cells:..."),
    "leaves": (Leaves, "first:leaves last:leaves steps:leaves"),
    "view": (View, "columns:d window equal_aspect detail:* linear_quantiles repeats"),
    "window": (Window, "low:d high:d rings:*,*,2"),
    "region": (StudyRegion, "window effort exposure covariates ground districts"),
    "districts": (Districts, "windows:n densities:n"),
    "bends": (Bends, "layer centre width low high means:*"),
    "spots": (Spots, "centres:n,d widths:n,d log_heights:n"),
}
# Code does not go into files: it is written out as formulas, with its constants.
WRITTEN_OUT: dict[type, Callable[[Any], Any]] = {
    **dict.fromkeys((Axis, HazardAxis, RolledAxis), AxisFunctions.written_out),
    Curves: lambda curves: Curves(Formula.of(curves.formula), curves.axis),
}
ANNOTATIONS = {
    (Part, "axes"): tuple[StoredAxis, ...],
    (HazardPart, "axes"): tuple[StoredAxis, ...],
    (Curves, "formula"): Formula,
}

# Element i takes the whole tree of version i + 1 to the next.
MIGRATIONS: list[Callable[[Any], Any]] = [version1.migrated]
