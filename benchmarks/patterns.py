"""Real point patterns: predictions, and the time and memory of default fits.

Usage: HSCALE_DATA=folder python benchmarks/patterns.py [--quick] [predictions] [fits]
`Rscript benchmarks/data.R folder` writes the data of the timed fits.
"""

import os
import resource
import time
from pathlib import Path

import numpy as np
from common import ARGUMENTS, QUICK, installed
from pattern_data import HELD_OUT, TUNING, for_r, pattern
from r_peers import ask

import hscale as hs

FOLDER = Path(os.environ.get("HSCALE_DATA", "data"))


def present(*names):
    """Whether these data sets are. If not, it says how to get them."""
    if missing := [name for name in names if not (FOLDER / f"{name}.csv").is_file()]:
        print(
            f"Skipping {', '.join(missing)}: run `Rscript benchmarks/data.R FOLDER`, which needs "
            "spatstat, and set HSCALE_DATA=FOLDER"
        )
    return not missing


def read(name):
    import pandas as pd

    return pd.read_csv(FOLDER / f"{name}.csv")


def rasters(name, *columns):
    tables = {c: read(f"{name}_rasters").pivot(index="x", columns="y", values=c) for c in columns}
    return {c: hs.Raster(table, (table.index, table.columns)) for c, table in tables.items()}


def polygon(name):
    import shapely

    return shapely.Polygon(read(f"{name}_window")[["x", "y"]])


def gains(name, seed):
    """Nats for each unseen point over a flat intensity, after fitting a random half."""
    points, window = pattern(name)
    seen, unseen = np.array_split(np.random.default_rng(seed).permutation(points), 2)
    fit = hs.fit_intensity(seen, window, rng=0, progress=False)
    total = fit.expected_count(given_clusters=True).mean()
    answers = {"hscale": [np.r_[fit.intensity.mean(unseen), total]]}
    question = np.r_[for_r(window), len(seen), seen.ravel(), unseen.ravel()]
    answers |= ask("pattern", [question], () if QUICK else ("spatstat", "adaptive", "mgcv"))
    return {peer: np.log(v[:-1] / v[-1] * window.area).mean() for peer, (v,) in answers.items()}


def predictions():
    import pandas as pd

    groups = {"held out": "cholera"} if QUICK else {"tuning": TUNING, "held out": HELD_OUT}
    for title, names in groups.items():
        rows = {
            name: pd.DataFrame([gains(name, seed) for seed in range(1 if QUICK else 3)]).mean()
            for name in names.split()
            if pattern(name) is not None
        }
        if rows:
            table = pd.DataFrame(rows).T
            table.loc["mean"] = table.mean()
            print(title, table.round(3), sep="\n", flush=True)


def fits():
    files = "bei bei_rasters gorillas gorillas_rasters gorillas_window clmfires clmfires_window"
    if not (present(*files.split()) and installed("shapely")):
        return
    fires = read("clmfires").astype({"date": "datetime64[s]"})[["x", "y", "date"]]
    bei, nests = rasters("bei", "elev", "grad"), rasters("gorillas", "elevation", "vegetation")
    for name, points, window, covariates in [
        ("gorillas", read("gorillas")[["x", "y"]], polygon("gorillas"), nests),
        ("bei", read("bei"), [(0, 1000), (0, 500)], bei),
        ("clmfires", fires, (polygon("clmfires"), ("1998-01-01", "2008-01-01")), None),
    ][: 1 if QUICK else None]:
        start = time.perf_counter()
        fit = hs.fit_intensity(points, window, covariates=covariates, rng=0, progress=False)
        seconds, health = time.perf_counter() - start, fit.diagnostics
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{name:9} {seconds:5.1f} s, peak so far {peak:.2f} GB, R-hat {health.rhat:.3f}, "
            f"ESS {health.ess:.0f}",
            flush=True,
        )


if __name__ == "__main__" and installed("pandas", "shapely"):
    for part in ARGUMENTS or ("predictions", "fits"):
        {"predictions": predictions, "fits": fits}[part]()
