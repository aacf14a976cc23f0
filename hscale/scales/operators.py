"""SciPy linear operators from functions that act on rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from hscale import checks
from hscale.checks import Array

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

OnRows = Callable[[Array], Array]


def linear_operator(shape: tuple[int, int], forward: OnRows, adjoint: OnRows) -> "LinearOperator":
    """An operator of this shape, from its product and its transpose's with contiguous rows."""
    from scipy.sparse.linalg import LinearOperator

    def on_columns(product: OnRows) -> OnRows:
        def apply(columns: Array) -> Array:
            rows = checks.finite("the vector", columns).reshape(len(columns), -1).T
            return product(np.ascontiguousarray(rows)).T

        return apply

    matmat, rmatmat = on_columns(forward), on_columns(adjoint)
    return LinearOperator(
        shape, matvec=matmat, rmatvec=rmatmat, matmat=matmat, rmatmat=rmatmat, dtype=float
    )


def symmetric_operator(size: int, product: OnRows) -> "LinearOperator":
    """A square operator that is its own transpose."""
    return linear_operator((size, size), product, product)
