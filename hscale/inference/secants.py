"""What a few products reveal of a symmetric matrix A that is mostly the identity."""

import math
from collections.abc import Callable

import numpy as np

from hscale import defaults
from hscale.checks import Array

Product = Callable[[Array], Array]
"""A times a unit vector. It may be inexact, as a difference of gradients is."""


def low_rank(
    product: Product, size: int, most: int, rng: np.random.Generator
) -> tuple[Array, Array, bool]:
    """Eigenvectors, as rows, with their eigenvalues, and whether A is the identity on the rest.

    This is Lanczos' method with full orthogonalisation. When its sequence runs dry, random probes
    look for what it cannot reach, such as the copies of a repeated eigenvalue.
    """
    basis, images = np.empty((2, most, size))
    pending, rank, quiet = np.empty((0, size)), 0, 0

    def beyond(v: Array) -> Array:
        return v - basis[:rank] @ v @ basis[:rank]

    while rank < most and quiet < 2:
        squares = np.vecdot(pending, pending)
        if squares.sum() < defaults.SECANT_REMAINDER:
            probe = beyond(rng.standard_normal(size))
            length = np.linalg.norm(probe)
            pending = np.vstack([pending, beyond(product(probe / length) * length - probe)])
            quiet += pending[-1] @ pending[-1] + squares.sum() < defaults.SECANT_REMAINDER
            continue
        q = pending[squares.argmax()]
        for _ in range(2):
            q = beyond(q)
            q /= np.linalg.norm(q)
        if not np.isfinite(q).all():
            break
        basis[rank], images[rank] = q, product(q)
        rank, quiet = rank + 1, 0
        # A coupling matters less the stiffer the direction that it leaves from.
        coupling = beyond(images[rank - 1]) / math.sqrt(max(images[rank - 1] @ q, 1))
        pending = np.delete(pending, squares.argmax(), 0)
        pending = np.vstack([pending - np.outer(pending @ q, q), coupling])
    small = basis[:rank] @ images[:rank].T
    values, vectors = np.linalg.eigh((small + small.T) / 2)
    return vectors.T @ basis[:rank], values, rank < most or rank == size


def equilibrate(
    product_for: Callable[[Array], Product], widest: Array, rng: np.random.Generator
) -> Array:
    """Scales d, at most `widest`, for which the matrix of `product_for(d)` has a unit diagonal."""

    def probe(scales: Array, count: int) -> Array:
        signs, product = rng.choice([-1.0, 1.0], (count, len(scales))), product_for(scales)
        length = math.sqrt(len(scales))
        return np.array([z * product(z / length) * length for z in signs])

    scales = widest
    # The rows' norms come first: until they are alike, large entries drown the small diagonals.
    for _ in range(8):
        norms = np.sqrt(np.mean(probe(scales, 4) ** 2, axis=0))
        scales = np.minimum(scales / np.sqrt(np.clip(norms, 1e-6, 1e12)), widest)
    diagonal = probe(scales, 64).mean(axis=0)
    return np.minimum(scales / np.sqrt(np.clip(diagonal, 0.25, 4)), widest)
