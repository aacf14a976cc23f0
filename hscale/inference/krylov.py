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
        # Rounding can leave no curvature along a direction, and then that row is finished.
        curvature = _dots(direction, image)
        goal = np.where(curvature > 0, goal, np.inf)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=size > goal)
        solution += step * direction
        residual -= step * image
        eased = precondition(residual)
        size, previous = _dots(residual, eased), size
        direction = eased + np.divide(size, previous, out=0 * size, where=size > goal) * direction
    return solution, most


def lanczos(
    product: OnRows, starts: Array, most: int, tolerance: float = 1e-9
) -> tuple[Array, Array, list[Array]]:
    """Ritz pairs of a positive definite A in the Krylov space of each row of `starts`.

    It stops once that space solves A x = start to a relative residual of `tolerance`. Returns
    values (rows, steps), their vectors in the Lanczos basis (rows, steps, steps), and that basis
    as one (rows, size) array for each step.
    """
    basis, diagonal = [starts / np.sqrt(_dots(starts, starts))], []
    below: list[Array] = []
    pivot = residual = np.ones((len(starts), 1))
    for step in range(most):
        image = product(basis[-1])
        if step:
            image -= below[-1] * basis[-2]
        # An exhausted space continues with zero vectors, which get the harmless value 1.
        diagonal.append(_dots(image, basis[-1]) + (step > 0 and below[-1] == 0))
        image -= diagonal[-1] * basis[-1]
        norm = np.sqrt(_dots(image, image))
        pivot = np.maximum(diagonal[-1] - (below[-1] ** 2 / pivot if step else 0), 1e-300)
        residual = np.minimum(residual * norm, 1e6 * pivot) / pivot
        if step == most - 1 or residual.max() < tolerance:
            break
        below.append(np.where(norm > 1e-10 * diagonal[-1], norm, 0))
        basis.append(image / np.where(below[-1] > 0, norm, np.inf))
    index = np.arange(len(basis))
    tridiagonal = np.zeros((len(starts), len(basis), len(basis)))
    tridiagonal[:, index, index] = np.hstack(diagonal)
    if below:
        tridiagonal[:, index[1:], index[:-1]] = np.hstack(below)
    return *np.linalg.eigh(tridiagonal), basis
