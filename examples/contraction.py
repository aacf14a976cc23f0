"""Theorems 4.1, 4.2 and 4.3 on the wavelet scale: measured slopes beside the proved ones.

Run `python examples/contraction.py [folder]`. It prints a table for each study, and saves two
figures in the folder.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt

import hscale as hs

SIZES = np.logspace(6, 12, 7)
MODELS = (hs.DensityModel, hs.PoissonModel, hs.WhiteNoiseModel)  # Theorems 4.1, 4.2 and 4.3


def matched(folder: Path) -> None:
    """With alpha = beta the slopes are the minimax ones."""
    # Nine moments are regular enough for alpha = 3. No wavelet on offer is for 5.5, so in two
    # dimensions the norm is the scale's own, which need not be a classical Sobolev norm.
    cases = [
        (hs.WaveletScale(256, moments=9), 3.0, (0, 1, 2)),
        (hs.WaveletScale((32, 32)), 5.5, (0, 1)),
    ]
    figure, axes = plt.subplots(2, 3, figsize=(12, 7), sharey="row", layout="constrained")
    for (scale, alpha, orders), row in zip(cases, axes, strict=True):
        prior, truth, gaps = hs.GaussianPrior(scale, alpha), hs.Truth(scale, alpha, rng=0), []
        for model, ax in zip(MODELS, row, strict=True):
            study = hs.contraction_study(model(scale), prior, truth, SIZES, orders, rng=0)
            print(study, end="\n\n")
            study.plot(ax)
            gaps.append(np.abs(study.slopes - study.theory).max())
        print(f"Largest gap to the theorem in d = {scale.d}: {max(gaps):.4f}\n")
    figure.savefig(folder / "contraction.png", dpi=80)


def mismatched(folder: Path) -> None:
    """With alpha ≠ beta the theorem bounds the worst truth in H_beta; others may do better."""
    scale = hs.WaveletScale(512, moments=9)
    model, rough = hs.PoissonModel(scale), hs.Truth(scale, beta=4, rng=0)
    easy = hs.Truth(scale, beta=6, rng=0).coefficients  # in H_4 too, with room to spare
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.7), sharey=True, layout="constrained")
    cases: list[tuple[str, float, hs.Truth | np.ndarray, float | None]] = [
        ("Undersmoothing", 3.0, rough, None),
        ("Oversmoothing", 4.7, rough, None),
        ("Oversmoothing, easy truth", 4.7, easy, 4),
    ]
    for (name, alpha, truth, beta), ax in zip(cases, axes, strict=True):
        prior = hs.GaussianPrior(scale, alpha)
        study = hs.contraction_study(model, prior, truth, SIZES, (0, 1, 2), rng=0, beta=beta)
        print(f"{name}. {study}\n")
        study.plot(ax).set_title(f"{name}: α = {alpha:g}, β = 4")
    figure.savefig(folder / "mismatch.png", dpi=80)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    matched(folder)
    mismatched(folder)
