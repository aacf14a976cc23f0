"""The Bernstein–von Mises theorems in white noise: how often 95% credible sets hold the truth.

Run `python examples/credible_sets.py [folder]`. It prints a table for each prior, and saves a
figure in the folder.
"""

import sys
from pathlib import Path

from matplotlib import pyplot as plt
from scipy import stats

import hscale as hs

SIZES = (1e2, 1e4, 1e6, 1e8)
GAMMA = 1.5
LAWS = {"Gaussian": stats.norm(), "Uniform": stats.uniform(-1, 2), "Laplace": stats.laplace()}


def main(folder: Path) -> None:
    """One study for each prior, all with the same truth."""
    # Even at the largest n the prior outweighs the data on the finest level, so what covers is not
    # merely a parametric posterior.
    scale = hs.WaveletScale(256, periodic=True)
    model = hs.WhiteNoiseModel(scale)
    # Of Hölder norm 0.8: as rough as the priors, and strictly inside the uniform one's support.
    truth = hs.SeriesPrior(scale, GAMMA, stats.uniform(-0.8, 1.6)).sample(rng=0)

    figure, axes = plt.subplots(1, 3, figsize=(12, 3.9), sharey=True, layout="constrained")
    for seed, ((name, law), ax) in enumerate(zip(LAWS.items(), axes, strict=True)):
        prior = hs.SeriesPrior(scale, GAMMA, law)
        study = hs.coverage_study(model, prior, truth, SIZES, repeats=1000, rng=seed, draws=200)
        print(study)
        widths = ", ".join(f"{key} {values[-1]:.2g}" for key, values in study.widths.items())
        print(f"Widths at the largest n: {widths}\n")
        study.plot(ax).set_title(f"{name} prior")
    figure.savefig(folder / "coverage.png", dpi=80)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    main(folder)
