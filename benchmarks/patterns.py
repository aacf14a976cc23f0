"""Real point patterns: predictions, and the time and memory of default fits.

Usage: HSCALE_DATA=folder python benchmarks/patterns.py [--quick] [predictions] [fits]
`Rscript benchmarks/data.R folder` writes the data.
"""

import os
import resource
import time
from pathlib import Path

import numpy as np
from common import ARGUMENTS, QUICK, installed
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


def predictions():
    """Nats for each unseen point over a flat intensity, after fitting a random half."""
    import pandas as pd

    if not present("bei", "lansing"):
        return
    patterns = {"bei": (read("bei"), (1000, 500))}
    patterns |= {name: (trees, (1, 1)) for name, trees in read("lansing").groupby("species")}
    rows = {}
    for name, (table, sides) in list(patterns.items())[-1 if QUICK else 0 :]:
        points = np.random.default_rng(0).permutation(table[["x", "y"]].to_numpy())
        seen, unseen = np.array_split(points, 2)
        fit = hs.fit_intensity(seen, [(0, side) for side in sides], rng=0, progress=False)
        answers = {"hscale": [np.r_[fit.intensity.mean(unseen), fit.expected_count().mean()]]}
        question = np.r_[sides, len(seen), seen.T.ravel(), unseen.T.ravel()]
        answers |= ask("pattern", [question], ("spatstat", "mgcv"))
        rows[name] = {
            peer: np.log(values[:-1] / values[-1] * np.prod(sides)).mean()
            for peer, (values,) in answers.items()
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3))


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


if __name__ == "__main__" and installed("pandas"):
    for part in ARGUMENTS or ("predictions", "fits"):
        {"predictions": predictions, "fits": fits}[part]()
