"""The usual rough test functions on [0, 1]. The first four are Donoho and Johnstone's (1994)."""

from collections.abc import Callable

import numpy as np

from hscale.checks import Array

_PLACES = np.array([0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81])
_JUMPS = np.array([4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2])
_HEIGHTS = np.array([4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2])
_WIDTHS = np.array([0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005])


def blocks(x: Array) -> Array:
    """Eleven jumps."""
    return np.r_[0, _JUMPS.cumsum()][np.searchsorted(_PLACES, x)]


def bumps(x: Array) -> Array:
    """Eleven narrow, pointed peaks."""
    return (1 + np.abs(x[..., None] - _PLACES) / _WIDTHS) ** -4 @ _HEIGHTS


def heavisine(x: Array) -> Array:
    """A sine with two jumps."""
    return 4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x)


def doppler(x: Array) -> Array:
    """A wave that quickens towards 0."""
    return np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05))


def step(x: Array) -> Array:
    """From 0 to 1 at 0.4."""
    return 1.0 * (x > 0.4)


def cusp(x: Array) -> Array:
    """√|x − 0.37|."""
    return np.sqrt(np.abs(x - 0.37))


SHAPES: dict[str, Callable[[Array], Array]] = {
    f.__name__: f for f in (blocks, bumps, heavisine, doppler, step, cusp)
}
