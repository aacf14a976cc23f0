"""Simulated point patterns: coverage, counts in districts, and relative risk.

Usage: python benchmarks/patterns_simulated.py [--quick] [coverage] [districts] [risk]
"""

from functools import partial

import numpy as np
from common import ARGUMENTS, QUICK, installed
from pattern_data import for_r
from r_peers import ask

import hscale as hs
from hscale.tensors import mesh

UNIT = [(0, 1), (0, 1)]
FEW = {"rng": 0, "progress": False, "draws": 400, "threads": 1}
GRID = mesh([(np.arange(200) + 0.5) / 200] * 2)
AT = mesh([(np.arange(25) + 0.5) / 25] * 2)
REGIONS = [UNIT, [(0, 0.5), (0, 1)], [(0.5, 1), (0.5, 1)], [(0.1, 0.4), (0.2, 0.6)]]
SURFACES = {
    "tilt": lambda x: x[:, 0] - x[:, 1],
    "hill": lambda x: 1.2 * np.exp(-((x - [0.35, 0.6]) ** 2).sum(axis=1) / 0.04),
    "waves": lambda x: 0.6 * np.sin(7 * x[:, 0]) * np.cos(5 * x[:, 1]),
    "ridge": lambda x: np.exp(-((x[:, 0] + 0.6 * x[:, 1] - 0.8) ** 2) / 0.03),
}


def poisson(log, n, rng):
    """Points with the intensity n exp(log) on the unit square."""
    roof = log(GRID).max() + 0.05
    x = rng.random((rng.poisson(n * np.exp(roof)), 2))
    return x[rng.random(len(x)) < np.exp(log(x) - roof)]


def covariate(x):
    return x[:, 0] + 0.3 * np.sin(6 * x[:, 1])


def smooth_field(rng):
    """A Poisson pattern on a random field, which is part of the truth."""
    omega, phases = rng.normal(0, 5, (2, 40)), rng.uniform(0, 2 * np.pi, 40)

    def log(x):
        return 0.8 * covariate(x) + 0.5 * np.cos(x @ omega + phases).sum(axis=1) / 20**0.5

    return poisson(log, 500, rng), 500 * np.exp(log(GRID))


def no_field(rng):
    return poisson(lambda x: 0.8 * covariate(x), 400, rng), 400 * np.exp(0.8 * covariate(GRID))


def thomas(parents, size, sd, thinned, rng):
    """The covariate acts on the offspring if they are `thinned`, and else on the parents."""
    roof = np.exp(0.8 * 1.5)

    def kept(x):
        return x[rng.random(len(x)) < np.exp(0.8 * covariate(x)) / roof]

    centres = rng.uniform(-0.15, 1.15, (rng.poisson(parents * 1.3**2 * roof ** (not thinned)), 2))
    centres = centres if thinned else kept(centres)
    x = np.repeat(centres, rng.poisson(size * roof**thinned, len(centres)), axis=0)
    x = x + rng.normal(0, sd, x.shape)
    x = kept(x) if thinned else x
    return x[((x > 0) & (x < 1)).all(axis=1)], parents * size * np.exp(0.8 * covariate(GRID))


def coverage():
    """Of 95% intervals for an effect of 0.8, and for the expected counts of four regions."""
    processes = {
        "Poisson": no_field,
        "Poisson on a field": smooth_field,
        "Thomas, sd 0.015": partial(thomas, 40, 10, 0.015, False),
        "Thomas, sd 0.03": partial(thomas, 60, 6, 0.03, False),
        "Thomas, sd 0.03, thinned": partial(thomas, 30, 12, 0.03, True),
    }
    inside = [((np.transpose(r)[0] < GRID) & (np.transpose(r)[1] > GRID)).all(1) for r in REGIONS]
    for i, (name, simulate) in enumerate(list(processes.items())[: 1 if QUICK else None]):
        rows = []
        for seed in range(1 if QUICK else 20):
            points, truth = simulate(np.random.default_rng([i, seed]))
            fit = hs.fit_intensity(points, UNIT, covariates={"z": covariate}, **FEW)
            draws = [fit.effects["z"], *map(fit.expected_count, REGIONS)]
            lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
            true = [0.8, *(np.mean(truth * some) for some in inside)]
            held = (lower < true) & (true < upper)
            rows.append([held[0], held[1:].mean(), (upper - lower)[0] / 2, fit.cluster_size > 0])
        effect, counts, width, clustered = np.mean(rows, axis=0)
        print(
            f"{name:25} effect {effect:.2f} (± {width:.2f}), counts {counts:.2f}, "
            f"clusters seen in {clustered:.0%}",
            flush=True,
        )


def ratios(title, errors, covered):
    """Each peer's squared error over hscale's, as geometric means."""
    ours = np.array(errors.pop("hscale"))
    text = [f"{peer} {np.exp(np.log(e / ours).mean()):.2f}" for peer, e in errors.items()]
    print(f"{title:25} {', '.join(text)}; coverage {np.mean(covered):.2f}", flush=True)


def districts():
    """A rate, from counts in 100 Voronoi cells of very different sizes and populations."""
    import shapely

    square = shapely.box(0, 0, 1, 1)
    for mean in [30] if QUICK else [10, 100, 1000]:
        errors, covered = {}, []
        for i, log in enumerate(list(SURFACES.values()) * (1 if QUICK else 3)):
            rng = np.random.default_rng([mean, i])
            towns = np.r_[rng.random((60, 2)), rng.normal(rng.random(2), 0.12, (40, 2)) % 1]
            cells = shapely.voronoi_polygons(shapely.multipoints(towns), extend_to=square)
            polygons = shapely.intersection(shapely.get_parts(cells), square)
            tree = shapely.STRtree(polygons)
            owner, at = (tree.nearest(shapely.points(x)) for x in (GRID, AT))
            rates = np.bincount(owner, np.exp(log(GRID))) / np.bincount(owner)
            people = mean * rng.lognormal(-0.25, 0.7, 100)
            counts, truth = rng.poisson(people * rates), np.exp(log(AT))
            rate = hs.fit_intensity(areas=(polygons, counts), exposure=people, **FEW).intensity
            rows = np.c_[shapely.get_coordinates(shapely.centroid(polygons)), counts, people]
            question = np.r_[for_r(square), 100, rows.ravel(), AT.ravel()]
            answers = {"hscale": [rate.mean(AT)], "own rates": [(counts / people)[at]]}
            for peer, (values,) in (
                answers | ask("district", [question], ["mgcv"] * (not QUICK))
            ).items():
                errors.setdefault(peer, []).append(np.mean((values - truth) ** 2))
            lower, upper = rate.band(AT)
            covered.append((lower < truth) & (truth < upper))
        ratios(f"{mean} in a district", errors, covered)


def risk():
    """The probability of a case, among people who live unevenly."""
    import shapely

    def people(x):
        return 1.5 * np.exp(-((x - [0.7, 0.3]) ** 2).sum(axis=1) / 0.05) + 0.5 * np.sin(9 * x[:, 1])

    surfaces = {"flat": lambda x: 0 * x[:, 0]} | SURFACES
    for i, (name, log) in enumerate(list(surfaces.items())[: 1 if QUICK else None]):
        errors, covered = {}, []
        for seed, n in enumerate([300] if QUICK else [400, 1500] * 3):
            x = poisson(people, n, rng := np.random.default_rng([i, seed]))
            cases, truth = (
                (rng.random(len(x)) < 1 / (1 + np.exp(1.3 - log(x)))),
                1 / (1 + np.exp(1.3 - log(AT))),
            )
            chance = hs.fit_intensity(x, UNIT, by=cases, **FEW).probability(True)
            rows = np.c_[x, cases].ravel()
            question = np.r_[for_r(shapely.box(0, 0, 1, 1)), len(x), rows, AT.ravel()]
            answers = {"hscale": [chance.mean(AT)]} | ask(
                "risk", [question], ["spatstat"] * (not QUICK)
            )
            for peer, (values,) in answers.items():
                errors.setdefault(peer, []).append(np.mean((values - truth) ** 2))
            lower, upper = chance.band(AT)
            covered.append((lower < truth) & (truth < upper))
        ratios(name, errors, covered)


if __name__ == "__main__" and installed("shapely"):
    for part in ARGUMENTS or ("coverage", "districts", "risk"):
        {"coverage": coverage, "districts": districts, "risk": risk}[part]()
