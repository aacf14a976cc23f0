"""Conjugate gradients and Lanczos' method, on several vectors at once."""

from collections.abc import Callable

import numpy as np

from hscale.checks import Array

OnRows = Callable[[Array], Array]


def _dots(a: Array, b: Array) -> Array:
    return np.vecdot(a, b)[:, None]


def conjugate_gradients(
    product: OnRows, precondition: OnRows, targets: Array, tolerance: float, most: int = 2000
) -> tuple[Array, int]:
    """Solve A x = b for each row b, to a relative residual; also the number of products used."""
    solution, residual = np.zeros_like(targets), targets.copy()
    direction = precondition(residual)
    size = _dots(residual, direction)
    goal = tolerance**2 * size
    for used in range(most):
        if (size <= goal).all():
            return solution, used
        image = product(direction)
        step = size / np.maximum(_dots(direction, image), 1e-300)
        solution += step * direction
        residual -= step * image
        eased = precondition(residual)
        size, previous = _dots(residual, eased), size
        direction = eased + size / np.maximum(previous, 1e-300) * direction
    return solution, most


def lanczos(product: OnRows, starts: Array, steps: int) -> tuple[Array, Array, Array]:
    """Ritz pairs of a positive definite A in the Krylov space of each row of `starts`.

    Returns values (rows, steps), their vectors in the Lanczos basis (rows, steps, steps), and that
    basis (rows, steps, size).
    """
    count, size = starts.shape
    basis, projected = np.zeros((count, steps, size)), np.zeros((count, steps, steps))
    vector = starts / np.sqrt(_dots(starts, starts))
    for j in range(steps):
        basis[:, j] = vector
        image = product(vector)
        scale = np.sqrt(_dots(image, image))
        known = basis[:, : j + 1]
        for _ in range(2):  # the second round removes what rounding left of the first
            overlap = (known @ image[:, :, None]).transpose(0, 2, 1)
            image -= (overlap @ known)[:, 0]
            projected[:, j, : j + 1] += overlap[:, 0]
        norm = np.sqrt(_dots(image, image))
        # An exhausted space continues with zero vectors, which get the harmless value 1.
        projected[:, j, j] += scale[:, 0] == 0
        vector = image / np.where(norm > 1e-10 * scale, norm, np.inf)
    return *np.linalg.eigh(projected), basis
