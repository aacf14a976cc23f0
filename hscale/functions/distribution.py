"""Integrals of a density's draws: functionals, predictive samples and highest-density regions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hscale.checks import Array
from hscale.functions.derivatives import exp_in_place
from hscale.functions.fields import Field
from hscale.geometry.edges import subdivide
from hscale.geometry.windows import Window
from hscale.pickling import without_caches
from hscale.quadrature.gauss import gauss_panels
from hscale.quadrature.measures import Gridded
from hscale.quadrature.panels import ORDER
from hscale.runtime import serial_blas
from hscale.tensors import mesh

# In 1, 2 and 3 dimensions:
_MEAN_DRAWS = (4000, 256, 64)  # draws whose mean stands for the predictive density on a grid
_FINE_POINTS = (2**16, 2**20, 2**21)  # at which a user's function is evaluated


@dataclass(frozen=True, eq=False)
class Distribution:
    """A normalised field, with the edges of panels that integrate each of its parts.

    It is 0 outside any `polygon`.
    """

    field: Field
    panels: tuple[tuple[Array, ...], ...]
    polygon: Window | None = None
    __getstate__ = without_caches

    def thinned(self, count: int) -> "Distribution":
        """With at most `count` representative draws."""
        field, owned = self.field.thinned(count), zip(self.field.parts, self.panels, strict=True)
        panels = {id(part.axes): edges for part, edges in owned}
        return Distribution(field, tuple(panels[id(p.axes)] for p in field.parts), self.polygon)

    def rule(self, edges: Sequence[Array], order: int = ORDER) -> tuple[list[Array], Array]:
        """Nodes in y on each axis, and the flattened weights of their grid as volumes in x."""
        nodes, weights = zip(*[gauss_panels(edge, order) for edge in edges], strict=True)
        volumes = np.asarray(math.prod(np.ix_(*weights))) / math.exp(self.field.frame.log_jacobian)
        if self.polygon:  # each node has as much of its own cell as is inside
            cells = [e[0] + np.append(0, w.cumsum()) for e, w in zip(edges, weights, strict=True)]
            frame = self.field.frame
            places = zip(frame.centre, cells, frame.matrix.diagonal(), strict=True)
            volumes = self.polygon.volumes([centre + y / scale for centre, y, scale in places])
        return list(nodes), np.ravel(volumes)

    @serial_blas
    def reduce(self, prepare: Callable[[Sequence[Array]], Callable[[Array], Array]]) -> Array:
        """prepare(edges)(θ at the nodes) for every draw, in the user's order of draws."""
        results: list[Array] = []
        for part, edges in zip(self.field.parts, self.panels, strict=True):
            results += map(prepare(edges), part.on_grid(self.rule(edges)[0]))
        return np.concatenate(results)[self.field.order]

    def expectation(
        self, function: Callable[[Array], Array], jumps: Sequence[Sequence[float]] | None = None
    ) -> Array:
        """∫ function(x) f(x) dx for each draw, where `function` gives (points, values).

        The function need not be smooth: it is evaluated on a much finer grid than the density.
        `jumps` are values of y on each axis at which it is known to jump.
        """
        d = self.field.frame.d

        def prepare(edges: Sequence[Array]) -> Callable[[Array], Array]:
            count = math.prod(len(edge) - 1 for edge in edges)
            parts = max(1, int((_FINE_POINTS[d - 1] / count) ** (1 / d)) // 5)
            fine = [subdivide(edge, parts) for edge in edges]
            for axis, cuts in enumerate(jumps or ()):
                fine[axis] = np.unique(np.r_[fine[axis], np.clip(cuts, *fine[axis][[0, -1]])])
            nodes, volumes = self.rule(fine, 5)
            y = mesh(nodes)
            values = function(self.field.frame.restore(y))
            weights = [Gridded.of(edges, y, volumes * v).masses.ravel() for v in values.T]
            whole = Gridded.of(edges, y, volumes).masses.ravel() if self.polygon else None
            stacked = np.column_stack([*weights, self.rule(edges)[1] if whole is None else whole])

            def integrate(theta: Array) -> Array:
                integrals = exp_in_place(theta) @ stacked
                return integrals[:, :-1] / integrals[:, -1:]

            return integrate

        return self.reduce(prepare)

    def mean(self) -> Array:
        """Of x, as (draws, d). It is taken in y, where nothing overflows."""
        frame = self.field.frame

        def prepare(edges: Sequence[Array]) -> Callable[[Array], Array]:
            nodes, volumes = self.rule(edges)
            volumes = volumes / volumes.max()
            stacked = np.column_stack([mesh(nodes) * volumes[:, None], volumes])

            def integrate(theta: Array) -> Array:
                integrals = exp_in_place(theta - theta.max(axis=1, keepdims=True)) @ stacked
                return integrals[:, :-1] / integrals[:, -1:]

            return integrate

        return frame.restore(self.reduce(prepare))

    def entropy(self) -> Array:
        """−∫ f log f for each draw."""

        def prepare(edges: Sequence[Array]) -> Callable[[Array], Array]:
            weights = self.rule(edges)[1]
            return lambda theta: -(exp_in_place(theta.copy()) * theta) @ weights

        return self.reduce(prepare)

    @cached_property
    @serial_blas
    def cells(self) -> tuple[list[Array], Array, Array]:
        """The edges of a fine grid in y, and the posterior mean density and mass in its cells."""
        d = self.field.frame.d
        edges = [np.unique(np.concatenate(axis)) for axis in zip(*self.panels, strict=True)]
        parts = (2**12, 2**18, 2**20)[d - 1] / math.prod(len(edge) - 1 for edge in edges)
        edges = [subdivide(edge, int(np.clip(parts ** (1 / d), 4, 64))) for edge in edges]
        nodes, volumes = self.rule(edges, 1)
        density = self.field.thinned(_MEAN_DRAWS[d - 1]).mean_on_grid(nodes)
        masses = density * volumes.reshape(density.shape)
        return edges, density, masses / masses.sum()

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Points x from the posterior mean density."""
        edges, _, masses = self.cells
        cells = np.unravel_index(rng.choice(masses.size, size, p=masses.ravel()), masses.shape)
        y = [rng.uniform(edge[i], edge[i + 1]) for edge, i in zip(edges, cells, strict=True)]
        return self.field.frame.restore(np.column_stack(y))

    def threshold(self, level: float) -> float:
        """The height above which the posterior mean density has the mass `level`."""
        _, density, masses = self.cells
        order = np.argsort(density, axis=None)[::-1]
        return float(np.interp(level, np.cumsum(masses.flat[order]), density.flat[order]))
