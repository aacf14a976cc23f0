"""Save one small fit of each kind, with its answers, for the tests to open for ever.

Run `python tools/make_fixtures.py` before a release. It writes the folder of the current format
version in tests/fixtures. Never change the folder of a version that has been released.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely

import hscale as hs
from hscale.io.saving import VERSION

FOLDER = Path(__file__).parents[1] / "tests" / "fixtures"
_FEW: dict[str, Any] = {"draws": 10, "rng": 0, "progress": False}


def _polygon(rng: np.random.Generator) -> Any:
    window = shapely.box(0, 0, 2, 1) - shapely.box(0.5, 0.25, 1, 0.75)
    points = rng.uniform(0, (2, 1), (150, 2))
    axes = np.linspace(0.25, 1.75, 4), [0.25, 0.75]
    return hs.fit_intensity(
        points[shapely.contains_xy(window, points)],
        window,
        exposure=hs.Raster(rng.uniform(1, 2, (4, 2)), axes),
        covariates={"soil": hs.Raster([["clay", "sand"]] * 4, axes), "east": lambda x, y: x},
        **_FEW,
    )


def _events(rng: np.random.Generator) -> Any:
    t = np.r_[rng.integers(0, 40, 300) + rng.beta(4, 4, 300), rng.normal(17.5, 0.01, 30)]
    return hs.fit_intensity(t, (0, 40), period=1, covariates={"z": hs.smooth(np.sqrt)}, **_FEW)


def _districts(rng: np.random.Generator) -> Any:
    squares = [shapely.box(i // 3, i % 3, i // 3 + 1, i % 3 + 1) for i in range(9)]
    return hs.fit_intensity(areas=(squares, rng.poisson(9, 9)), exposure=np.arange(5, 14), **_FEW)


def _heaped(rng: np.random.Generator) -> Any:
    x = np.r_[np.zeros(100), rng.gamma(4, 5, 200).round(), 5 * rng.gamma(4, 1, 100).round()]
    return hs.fit_density(x, (0, None), **_FEW)


def _dates(rng: np.random.Generator) -> Any:
    start = np.datetime64("2020-01-01T00:00:00")
    times = start + (3e7 * rng.beta(2, 2, 150)).astype("timedelta64[s]")
    window = start, start + np.timedelta64(366, "D")
    return hs.fit_intensity(times, window, basis="wavelet", replicates=2, **_FEW)


def _cylinder(rng: np.random.Generator) -> Any:
    x = {"angle": rng.vonmises(0, 1, 150), "speed": rng.normal(size=150)}
    return hs.fit_density(x, [(-np.pi, np.pi), None], periodic=[True, False], **_FEW)


def _signal(rng: np.random.Generator) -> Any:
    t = rng.uniform(0, 6, 150)
    return hs.fit_signal(t, np.sin(t) + rng.normal(0, 0.1, 150), **_FEW)


# Between them they hold every record of the schema, and a test checks that.
KINDS: dict[str, Callable[[np.random.Generator], Any]] = {
    "density_outlier": lambda rng: hs.fit_density(np.r_[rng.normal(size=200), 500], **_FEW),
    "density_heavy": lambda rng: hs.fit_density(rng.standard_t(2, 500), **_FEW),
    "density_exponential": lambda rng: hs.fit_density(rng.exponential(size=500), (0, None), **_FEW),
    "density_pareto": lambda rng: hs.fit_density(rng.pareto(2, 1000), (0, None), **_FEW),
    "density_gamma": lambda rng: hs.fit_density(rng.gamma(0.5, size=500), (0, None), **_FEW),
    "density_heaped": _heaped,
    "density_cylinder": _cylinder,
    "intensity_polygon": _polygon,
    "intensity_dates": _dates,
    "intensity_events": _events,
    "intensity_districts": _districts,
    "signal": _signal,
    "survival": lambda rng: hs.fit_density(
        rng.poisson(9, 90), observed=rng.random(90) < 0.7, **_FEW
    ),
    "conditional": lambda rng: hs.fit_density(rng.normal(range(60), 9), given=range(60), **_FEW),
    "groups": lambda rng: hs.fit_density(rng.normal(size=90), by=np.arange(90) % 3, **_FEW),
}


def answers(fit: Any) -> dict[str, Any]:
    """What a fit says, at points that depend only on what it has stored."""
    if isinstance(fit, hs.GroupFits):
        own = {f"{k} {name}": v for k in fit for name, v in answers(fit[k]).items()}
        return own | {"probability": fit.probability(next(iter(fit))).draws(0).tolist()}
    function = fit._exported().function
    columns, window = function.source.view.columns, function.source.view.window
    numbers = np.linspace(window.low, window.high, 5, axis=1)[:, 1:-1]
    x = {column.name: column.natural(row) for column, row in zip(columns, numbers, strict=True)}
    found = {
        "draws": function.draws(x),
        "gradient": function.gradient.mean(x),
        "log_evidence": fit.log_evidence,
        **fit._exported().numbers,
        **fit._exported().effects,
    }
    if isinstance(fit, hs.DensityFit):
        found["entropy"] = fit.entropy()
    if isinstance(fit, hs.IntensityFit):
        found["part"] = fit.expected_count([(row[0], row[-1]) for row in x.values()])
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def main() -> None:
    """Write each fit, and beside it its answers."""
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in KINDS.items():
        fit = make(np.random.default_rng(0))
        fit.save(folder / f"{name}.hscale")
        (folder / f"{name}.json").write_text(json.dumps(answers(fit)) + "\n")


if __name__ == "__main__":
    main()
