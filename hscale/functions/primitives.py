"""The running integral of exp(θ) in one dimension, for each draw."""

from functools import cache

import numpy as np

from hscale.checks import Array
from hscale.functions.derivatives import exp_in_place
from hscale.geometry.edges import locate
from hscale.quadrature.panels import ORDER, lagrange


@cache
def _primitives() -> Array:
    """Those of the Lagrange polynomials, from −1."""
    primitives = np.array([np.polyint(column) for column in lagrange(ORDER).T]).T
    primitives[-1] -= np.polyval(primitives, -1.0)
    return primitives


class Primitive:
    """A polynomial on [−1, 1] for each panel and draw, from θ at the panels' Gauss nodes.

    Attributes
    ----------
    polynomials : ndarray
        The integral from the start of each panel, as (panel, power, draw).
    masses, cumulative : ndarray
        The integral over each panel, and up to each edge.
    """

    def __init__(self, edges: Array, theta: Array, normalised: bool) -> None:
        """θ has shape (nodes, draws), and is overwritten."""
        self.edges, values = edges, exp_in_place(theta)
        self.polynomials = _primitives() @ values.reshape(-1, ORDER, values.shape[1])
        self.polynomials *= np.diff(edges)[:, None, None] / 2
        self.masses = np.maximum(self.polynomials.sum(axis=1), 0)
        self.cumulative = np.vstack([np.zeros(values.shape[1]), self.masses.cumsum(axis=0)])
        if normalised:
            total = self.cumulative[-1].copy()
            for array in (self.polynomials, self.masses, self.cumulative):
                array /= total

    def _within(self, y: Array) -> tuple[Array, Array]:
        """Each point's panel, and the integral from its start."""
        panel, position = locate(self.edges, y)
        powers = np.vander(position, ORDER + 1)
        if len(y) < 4 * len(self.edges):  # too few in a panel to be worth a product of their own
            values = (powers[:, None] @ self.polynomials[panel])[:, 0]
        else:
            values = np.empty((len(y), self.cumulative.shape[1]))
            for index in np.unique(panel):
                values[panel == index] = powers[panel == index] @ self.polynomials[index]
        return panel, np.clip(values, 0, self.masses[panel], out=values)

    def below(self, y: Array) -> Array:
        """The integral up to each point, as (points, draws)."""
        panel, values = self._within(y)
        np.minimum(values + self.cumulative[panel], self.cumulative[panel + 1], out=values)
        values[y <= self.edges[0]], values[y >= self.edges[-1]] = 0, self.cumulative[-1]
        return values

    def above(self, y: Array) -> Array:
        """The integral from each point on, which keeps its digits however small it is."""
        panel, values = self._within(y)
        values = (
            np.minimum(self.masses[::-1].cumsum(axis=0)[::-1], self.cumulative[-1])[panel] - values
        )
        values[y <= self.edges[0]], values[y >= self.edges[-1]] = self.cumulative[-1], 0
        return values

    def inverse(self, p: Array) -> Array:
        """Of `below`, as (levels, draws), by Newton's method inside a shrinking bracket."""
        draws = np.arange(self.cumulative.shape[1])
        inner = self.cumulative[1:-1]
        if len(p) < 16:
            panel = np.count_nonzero(inner < p[:, None, None], axis=1)
        else:
            panel = np.array([np.searchsorted(column, p) for column in inner.T]).T
        powers = self.polynomials.transpose(1, 0, 2)[:, panel, draws]
        wanted = p[:, None] - self.cumulative[panel, draws]
        t = 2 * wanted / np.maximum(self.masses[panel, draws], 1e-300) - 1
        low, high = np.full_like(t, -1), np.ones_like(t)
        for _ in range(40):
            value, slope = powers[0], np.zeros_like(t)
            for coefficient in powers[1:]:
                value, slope = value * t + coefficient, slope * t + value
            error = value - wanted
            if np.abs(error).max(initial=0) < 1e-13:
                break
            low, high = np.where(error < 0, t, low), np.where(error > 0, t, high)
            t = t - error / np.maximum(slope, 1e-300)
            t = np.where((low <= t) & (t <= high), t, (low + high) / 2)
        return self.edges[panel] + np.diff(self.edges)[panel] * (t + 1) / 2
