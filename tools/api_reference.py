"""Write docs/api.md from the docstrings. Usage: python tools/api_reference.py"""

import inspect
import re
from functools import cached_property
from pathlib import Path

import hscale as hs
from hscale.functions.crossings import Root
from hscale.functions.features import Feature
from hscale.functions.peaks import Mode
from hscale.inference.diagnostics import Diagnostics
from hscale.results.region import Region
from hscale.results.residuals import Residuals

FITS = [
    *(hs.fit_density, hs.DensityFit, Mode, Region, hs.SurvivalFit, hs.ConditionalFit),
    *(hs.fit_intensity, hs.Raster, hs.smooth, hs.IntensityFit, Residuals),
    *(hs.fit_signal, hs.SignalFit, hs.RandomFunction, Feature, Root, Diagnostics, hs.load),
    hs.GroupFits,
    *(hs.Term, hs.Curves, hs.Hyperparameter, hs.Response),
]
# Public to the other layers, but not to users.
INTERNAL = {
    *("check", "converged_quadrature", "design", "likelihood", "of_chains", "of_independent"),
    *(
        "of",
        "points",
        "quadratures",
        "rows",
        "single",
        "squared_frequencies",
        "thinned",
        "weighted_sums",
    ),
    *("bracket", "checked", "continuing", "curvature", "drift", "fill", "information", "log_gain"),
    *("log_weights_beyond", "tail", "target", "troubles", "weights_given"),
}


def call(name, function):
    """The signature, without annotations."""
    signature = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def prose(item):
    """A docstring's opening as text, and its sections as a literal block."""
    opening, *sections = re.split(r"\n\n(?=\w+\n-{4,}\n)", inspect.getdoc(item) or "", maxsplit=1)
    return "\n\n".join([opening, *(f"```text\n{section}\n```" for section in sections)])


def entry(item):
    if not inspect.isclass(item):
        return f"### {item.__name__}\n\n`{call(item.__name__, item)}`\n\n{prose(item)}"
    made_by_users = "Parameters" in item.__doc__ or item.__name__.endswith(("Model", "Density"))
    parts = [
        f"### {item.__name__}",
        *[f"`{call(item.__name__, item)}`"] * made_by_users,
        prose(item),
    ]
    for name, member in inspect.getmembers(item):
        getter = member.fget if isinstance(member, property) else getattr(member, "func", member)
        ours = inspect.isroutine(getter) and str(getattr(getter, "__module__", "")).startswith(
            "hscale"
        )
        if ours and not name.startswith(("_", "set_")) and name not in INTERNAL:
            attribute = isinstance(member, property | cached_property)
            parts.append(f"**`.{name if attribute else call(name, member)}`** {prose(member)}")
    return "\n\n".join(parts)


def reference():
    rest = [item for name in hs.__all__ if (item := getattr(hs, name)) not in FITS]
    layers = ("hscale.scales", "hscale.priors", "hscale.theory.models", "hscale.inference")
    papers = [
        item
        for item in rest
        if inspect.unwrap(item).__module__.startswith(layers) or item is hs.Posterior
    ]
    groups = {
        "Fits": [*FITS, hs.sklearn.BayesianDensity],
        "Scales, priors, models and sampling": papers,
        "Theory": [item for item in rest if item not in papers and callable(item)],
        "hscale.kernels": filter(callable, (getattr(hs.kernels, n) for n in hs.kernels.__all__)),
    }
    parts = ["# API reference", "Made from the docstrings by `python tools/api_reference.py`."]
    for title, items in groups.items():
        parts += [f"## {title}", *map(entry, items)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/api.md").write_text(reference())
