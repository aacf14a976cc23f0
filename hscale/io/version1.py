"""From format 1, which named the classes that chose a fit's functions, to format 2."""

import math
from typing import Any

import numpy as np

from hscale.geometry.formulas import Formula
from hscale.geometry.warps import Warp
from hscale.scales.cosine import CosineBasis
from hscale.terms import families
from hscale.terms.axes import Axis
from hscale.terms.base_density import BaseDensity, Outliers

_FAMILIES = {
    "NormalMixture": families.NormalMixture,
    "Johnson": families.Johnson,
    "Exponential": families.Exponential,
    "Trend": families.Polynomial,
    "Pareto": families.Pareto,
    "Power": families.Power,
}
_KINDS = {
    "DensityFit": "density",
    "IntensityFit": "intensity",
    "SignalFit": "signal",
    "Part": "part",
    "CosineBasis": "cosine",
    "FourierBasis": "fourier",
    "WaveletBasis": "wavelet",
}
_RENAMED = {"field": "function", "record": "report", "terrain": "region", "layers": "columns"}


def migrated(node: Any) -> Any:
    """The tree in format 2. It is no more to be trusted than before."""
    if isinstance(node, list):
        return list(map(migrated, node))
    if not isinstance(node, dict) or not isinstance(kind := node.get("@class"), str):
        return node
    if kind == "Axis":
        return {"basis": migrated(node["basis"]), "formula": _formula(node)}
    fields = {_RENAMED.get(key, key): migrated(v) for key, v in _fields(node).items()}
    if kind == "Record":
        stats, d = dict(fields["stats"]), fields["stats"]["length"].shape[1]
        drawn = {"amplitude": stats.pop("sigma"), **{k: stats.pop(k) for k in ("length", "alpha")}}
        drawn["length"] = drawn["length"] if d > 1 else drawn["length"][:, 0]
        description = "\n".join(f"θ: {name}" for name in fields["models"])
        fields |= {"description": description, "hyperparameters": drawn, "stats": stats}
    elif kind == "Field":
        fields["columns"] = [{"@kind": "raster"} | layer for layer in fields["columns"]]
        if fields["effects"] is None:
            fields["effects"] = np.zeros((0, len(fields["order"])))
    elif kind == "DensityFit":
        d, draws = len(fields["view"]["columns"]), len(fields["function"]["order"])
        fields |= {"atom_values": np.empty((0, d)), "atom_draws": np.empty((0, draws))}
        fields |= {"law": None, "roundings": [""] * d}
    elif kind == "View":
        fields |= {"linear_quantiles": True, "repeats": 0.0}
    elif kind == "Column":
        fields |= {"zone": None, "origin": 0, "tick": "us", "numbered": False, "crs": ""}
    elif kind == "Layer":
        fields["jumps"] = []
    elif kind == "Terrain":
        fields |= {"ground": None, "districts": None}
    elif kind == "IntensityFit":
        fields |= {"periods": np.empty((0, len(fields["totals"]))), "wavelength": math.inf}
        fields |= {"cluster_size": 0.0, "marginal_effects": None}
    elif kind == "SignalFit":
        fields |= _plain_signal(fields)
        if np.ptp(fields["noise"]):
            fields["report"]["hyperparameters"]["noise"] = fields["noise"]
    if kind.endswith("Fit"):
        fields["missing"] = 0
    return ({"@kind": _KINDS[kind]} if kind in _KINDS else {}) | fields


def _plain_signal(fields: dict[str, Any]) -> dict[str, Any]:
    """What every signal was: a series in independent normal noise of one size."""
    draws, effects = len(fields["noise"]), len(fields["function"]["effects"])
    law = {"degrees": math.inf, "outliers": 0.0, "breadth": 10.0, "skew": 0.0, "power": 1.0}
    atoms = {"shapes": np.empty((0, 5)), "heights": np.empty(0), "owners": np.empty(0, np.int64)}
    cycles = {"cyclic": np.zeros(effects, bool), "periods": np.empty((0, draws))}
    return {
        "family": "gaussian",
        "noise_model": {"law": law, "spread": None, "wander": None, "shared": np.zeros(draws)},
        "components": {"atoms": atoms, **cycles},
        "effective_count": fields["count"],
        "strays": 0,
        "understated": False,
    }


def _fields(node: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in node.items() if key != "@class"}


def _formula(axis: dict[str, Any]) -> dict[str, Any]:
    """The warp and any base density, written out as release 0.1 computed them."""
    base = None
    if (carrier := axis["carrier"]) is not None:
        family = _FAMILIES[carrier["family"]["@class"]](**_fields(carrier["family"]))
        if family.parameters.size > 64 or len(carrier["outliers"]) > 2:
            raise ValueError("a base density is too large")
        base = BaseDensity(family, tuple(Outliers(**_fields(o)) for o in carrier["outliers"]))
    formula: Formula = (
        Axis(CosineBasis(1), Warp(**_fields(axis["warp"])), base).written_out().formula
    )
    steps = [{"operation": s.operation, "of": list(s.of), "value": s.value} for s in formula.steps]
    return {"steps": steps, "outputs": list(formula.outputs)}
