"""A series on the axes' bases."""

from collections.abc import Sequence

import numpy as np

from hscale.checks import Array
from hscale.priors.matern import MaternPrior
from hscale.scales.basis import Basis
from hscale.terms.axes import Axis
from hscale.terms.protocol import Term


def basis_text(bases: Sequence[Basis]) -> str:
    """Such as "24 × 24 cosine functions"."""
    kinds = sorted({type(basis).__name__.removesuffix("Basis") for basis in bases})
    kind = " and ".join(k if k == "Fourier" else k.lower() for k in kinds)
    return f"{' × '.join(str(basis.size) for basis in bases)} {kind} functions"


class Series(Term):
    """Σ c_k e_k over all the basis functions but the constant, under a `MaternPrior`."""

    functions: Array

    def __init__(self, axes: Sequence[Axis], matern: MaternPrior, noise: bool = False) -> None:
        self.axes, self.matern, self.noise = axes, matern, noise
        self.name, self.hyperparameters = (
            "noise series" if noise else "series",
            matern.hyperparameters,
        )
        self.functions = np.ravel_multi_index(tuple(matern.index), [axis.size for axis in axes])

    def sd(self, values: Array) -> Array:
        return self.matern.sd(values)

    def jacobian(self, values: Array) -> Array:
        return self.matern.jacobian(values)

    def stiffness(self, gradient: Array) -> Array:
        return self.matern.stiffness(gradient)

    def prior(self, unit: float) -> list[str]:
        alpha = self.matern.fixed_alpha
        text = f"{basis_text([axis.basis for axis in self.axes])} under a Matérn prior"
        return [text, *super().prior(unit), *([] if alpha is None else [f"alpha = {alpha:g}"])]
