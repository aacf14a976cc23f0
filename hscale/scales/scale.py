"""A Hilbert scale on the unit cube, as a tensor product of bases."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hscale import checks
from hscale._core.plans import GridPlan
from hscale._core.points import Lattice
from hscale.checks import Array, Order
from hscale.data.dask_blocks import is_dask, row_blocks, sum_blocks
from hscale.pickling import without_caches
from hscale.quadrature.adaptive import adaptive_rule
from hscale.scales.basis import Basis
from hscale.scales.operators import linear_operator
from hscale.tensors import mesh, outer_rows

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

_WORK_PER_CALL = 2**27  # multiplications in one call of a kernel, so that Ctrl-C stays quick


def as_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    """The sizes of one to three axes."""
    sizes = tuple(checks.integer("shape", size) for size in np.ravel(np.array(shape, object)))
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"shape must have 1 to 3 axes, not {len(sizes)}")
    checks.check_memory(
        32 * math.prod(sizes), f"working on a scale of shape {sizes}", "use a smaller shape"
    )
    return sizes


def frozen(array: Array) -> Array:
    """The array, made read-only because it is cached."""
    array.flags.writeable = False
    return array


class Scale:
    """Orthonormal functions e_k on [0, 1]^d with eigenvalues λ_k, so ‖c‖²_s = Σ λ_k^2s c_k².

    Coefficients are arrays of the scale's `shape`, whose index (0, …, 0) is the constant. Methods
    also take a stack of them, such as posterior draws, and keep its leading axes.
    """

    def __init__(self, bases: Sequence[Basis]) -> None:
        self.bases = tuple(bases)
        self.shape = tuple(basis.size for basis in self.bases)
        self.d, self.size = len(self.shape), math.prod(self.shape)

    __getstate__ = without_caches

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scale) and self.bases == other.bases

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape})"

    def squared_frequencies(self) -> list[Array]:
        """Each axis' share ω_i² of λ² − 1, in shapes that broadcast to the scale's."""
        return list(np.ix_(*[basis.frequencies**2 for basis in self.bases]))

    @cached_property
    def eigenvalues(self) -> Array:
        """λ_k, of the scale's shape."""
        return frozen(np.sqrt(1 + sum(self.squared_frequencies())))

    def rows(self, c: ArrayLike, name: str = "c") -> tuple[Array, tuple[int, ...]]:
        """Checked coefficients, as one flat row for each series, and the shape of their stack."""
        array = checks.finite(name, c)
        if array.shape[-self.d :] != self.shape:
            raise ValueError(
                f"{name} must have the scale's shape {self.shape}, or end in it, not {array.shape}"
            )
        return np.ascontiguousarray(array).reshape(-1, self.size), array.shape[: -self.d]

    def single(self, c: ArrayLike, name: str = "c") -> Array:
        """The checked coefficients of one series, flattened."""
        rows, stack = self.rows(c, name)
        if stack:
            raise ValueError(f"{name} must have the scale's shape {self.shape}, not {np.shape(c)}")
        return rows[0]

    def points(self, x: ArrayLike, name: str = "x") -> tuple[Array, tuple[int, ...]]:
        """Checked points of the unit cube, as (m, d), and the shape of one value at each."""
        array = checks.floats(name, x)
        points, shape = checks.as_points(name, array, self.d)
        if points.size and not (points.min() >= 0 and points.max() <= 1):
            checks.finite(name, array)
            points = np.where([basis.periodic for basis in self.bases], points % 1, points)
            outside = ((points < 0) | (points > 1)).any(axis=1)
            if outside.any():
                raise ValueError(
                    f"{name} must lie in the unit cube, but {outside.sum()} point(s) are outside; "
                    f"the first is {points[outside][0].tolist()}"
                )
        return points, shape

    def norm(self, c: ArrayLike, s: float = 0.0) -> Array:
        """The Sobolev norm (Σ λ_k^2s c_k²)^½, for any real order s."""
        rows, stack = self.rows(c)
        with np.errstate(over="ignore", invalid="ignore"):
            weights = self.eigenvalues.ravel() ** checks.real("s", s)
            terms = np.where(rows == 0, 0, np.abs(rows) * weights)
        top = _representable(terms).max(axis=1, keepdims=True, initial=1e-300)
        return (top[:, 0] * np.linalg.norm(terms / top, axis=1)).reshape(stack)[()]

    def design(self, points: Array, order: Order) -> Array:
        """A derivative of every function at checked points, of shape (points, size)."""
        columns = zip(self.bases, np.ascontiguousarray(points.T), order, strict=True)
        return outer_rows([basis.design(x, s) for basis, x, s in columns])

    def evaluate(self, c: ArrayLike, x: ArrayLike, derivative: int | Order = 0) -> Array:
        """The series Σ c_k e_k, or one of its derivatives, at the points x.

        `x` has shape (m,) in one dimension and (m, d) otherwise, and `derivative` gives an order
        for each axis.
        """
        rows, stack = self.rows(c)
        points, shape = self.points(x)
        order = checks.derivative_order(derivative, self.d)
        m, stencil = len(points), 16**self.d
        checks.check_memory(len(rows) * m, f"{len(rows)} series at {m} points", "ask in parts")
        values = np.empty((len(rows), m))
        # Rough times of the two routes: a table of the basis, or a grid for each series.
        by_table = m * self.size * (1 + len(rows) / 25)
        by_grid = len(rows) * (4 * 2**self.d * self.size + m * (15 + stencil / 4))
        with np.errstate(over="ignore", invalid="ignore"):
            if by_table < by_grid or not m:
                step = max(1, 2**21 // self.size)
                for i in range(0, m, step):
                    values[:, i : i + step] = rows @ self.design(points[i : i + step], order).T
            else:
                grid, lattice = self._lattice(order, 2)
                step = _WORK_PER_CALL // max(stencil, 256)
                for row, out in zip(rows, values, strict=True):
                    on_grid = grid.synthesize(row[None])[0]
                    for i in range(0, m, step):
                        lattice.interpolate(points[i : i + step], on_grid, out[i : i + step])
        return _representable(values).reshape(stack + shape)[()]

    def sums(self, points: ArrayLike, name: str = "points") -> tuple[Array, int]:
        """Σ_i e_k(x_i) for every k, and the number of points.

        The points are read in parts, so they may be a memory-mapped or Dask array.
        """
        if is_dask(points):
            blocks = enumerate(row_blocks(name, points))
            parts = [(block, f"partition {i} of {name}") for i, block in blocks]
            total = sum_blocks(lambda *part: self.sums(*part)[0], parts)
            return total, int(total.flat[0])
        array = points if type(points) in (np.ndarray, np.memmap) else checks.floats(name, points)
        assert isinstance(array, np.ndarray)
        expected = [(), (1,)] if self.d == 1 else [(self.d,)]
        if array.ndim == 0 or (array.shape[1:] not in expected and array.shape != (0,)):
            wanted = "(n,)" if self.d == 1 else f"(n, {self.d})"
            raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
        n = len(array)
        # A finer grid buys a narrower stencil, which pays if there are many points.
        affordable = min(n * 2**self.d, 2**25) >= 4**self.d * self.size
        refinement = 2 if not affordable else 16 if 16**self.d * self.size <= 2**16 else 4
        grid, lattice = self._lattice((0,) * self.d, refinement)
        spread = np.zeros(grid.node_count)
        step = min(2**18, 4 * _WORK_PER_CALL // 16**self.d)
        for i in range(0, n, step):
            where = name if n <= step else f"{name}[{i}:{min(n, i + step)}]"
            lattice.spread(self.points(array[i : i + step], where)[0], None, spread)
        sums = grid.adjoint(spread[None]).reshape(self.shape)
        sums.flat[0] = n
        return sums, n

    def weighted_sums(self, points: Array, masses: Array, order: Order | None = None) -> Array:
        """Σ_i mass_i e_k(x_i) to rounding error, at checked points, for each row of `masses`.

        With an `order`, it sums that derivative of e_k.
        """
        grid, lattice = self._lattice(order or (0,) * self.d, 2)
        sums, step = np.empty((len(masses), self.size)), 4 * _WORK_PER_CALL // 16**self.d
        for row, out in zip(masses, sums, strict=True):
            spread = np.zeros(grid.node_count)
            for i in range(0, len(points), step):
                lattice.spread(points[i : i + step], row[i : i + step], spread)
            grid.adjoint(spread[None], out[None])
        return sums.reshape(-1, *self.shape)

    def synthesis(self, x: ArrayLike, derivative: int | Order = 0) -> "LinearOperator":
        """The matrix of e_k(x_i), or of a derivative, as an operator on flattened coefficients.

        Examples
        --------
        >>> operator = hs.CosineScale(3).synthesis([0.0, 0.5, 1.0])
        >>> (operator.T @ np.array([2.0, 0.0, 1.0])).round(4)
        array([3.    , 1.4142, 4.2426])
        """
        points = self.points(x)[0].copy()
        order = checks.derivative_order(derivative, self.d)
        self._lattice(order, 2)  # which refuses a derivative that the basis lacks

        def forward(rows: Array) -> Array:
            return self.evaluate(rows.reshape(-1, *self.shape), points, order)

        def adjoint(rows: Array) -> Array:
            return _representable(self.weighted_sums(points, rows, order)).reshape(-1, self.size)

        return linear_operator((len(points), self.size), forward, adjoint)

    def project(self, function: Callable[[Array], ArrayLike]) -> Array:
        """The coefficients ∫ f e_k of a function, which takes points as `evaluate` does."""
        if not callable(function):
            raise TypeError(f"function must be callable, not {type(function).__name__}")

        def at(points: Array) -> Array:
            result = function(points if self.d > 1 else points[:, 0])
            values = checks.finite("function's result", result)
            if values.shape not in [(), (len(points),)]:
                raise ValueError(
                    f"function must return one value for each of {len(points)} points, "
                    f"not an array of shape {values.shape}"
                )
            return np.broadcast_to(values, len(points))

        axes = [basis.projection(self.d) for basis in self.bases]
        values = at(mesh([axis.nodes for axis in axes]))
        weights = np.exp(sum(np.ix_(*[axis.log_weights for axis in axes]))).reshape(1, -1)
        grid = GridPlan([axis.plan for axis in axes])
        c = _representable(grid.adjoint(weights * values))
        # A rule is not exact for products of rough wavelets. Refining towards its least-squares
        # fit still reproduces whatever lies in the span.
        for _ in range(30):
            correction = grid.adjoint(weights * (values - grid.synthesize(c)))
            c += correction
            if np.abs(correction).max() <= 1e-14 * np.abs(c).max():
                break
        c = _representable(c).reshape(self.shape)
        # That rule may have missed a jump or a narrow peak. If an adaptive one disagrees with it,
        # that one projects what is left over.
        size = float(np.abs(values).max()) or 1.0
        parts = list(adaptive_rule(at, self.shape, size))
        size = max([size, *(np.abs(f).max(initial=0) for _, _, f in parts)])
        gaps = [
            sum(w @ (f / size) ** k for _, w, f in parts) - weights @ (values / size) ** k
            for k in (1, 2)
        ]
        if np.abs(gaps).max() > 1e-11:
            for x, w, f in [(x, w, f - self.evaluate(c, x)) for x, w, f in parts if len(x)]:
                c += self.weighted_sums(x, (w * f)[None])[0]
        return _representable(c)

    def _lattice(self, order: Order, refinement: int) -> tuple[GridPlan, Lattice]:
        axes = [basis.lattice(s, refinement) for basis, s in zip(self.bases, order, strict=True)]
        stencils = [(axis.table, axis.cells) for axis in axes]
        return GridPlan([axis.plan for axis in axes]), Lattice(stencils)


def _representable(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise OverflowError("the result overflows: the coefficients or the order are too large")
    return values
