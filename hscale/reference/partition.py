"""The log-partition function and its derivatives."""

import math

import numpy as np

from hscale.checks import Array
from hscale.reference.series import Transform, design, multiply_axes
from hscale.theory.models.points import PointModel


class LogPartition:
    """M(θ) on the model's quadrature rule, for one array of coefficients or a stack."""

    def __init__(self, model: PointModel) -> None:
        self.scale, self.normalised = model.scale, model.normalised
        self.transform = Transform(model.scale, model.oversampling or 2)
        self.weights = np.asarray(math.prod(np.ix_(*self.transform.weights)))
        self._axes = tuple(range(-model.scale.d, 0))

    def _unscaled(self, c: Array) -> tuple[Array, Array, Array]:
        """M, and the nodes' masses as an array and a factor."""
        theta = self.transform.synthesize(c)
        top = theta.max(self._axes, keepdims=True)
        theta -= top
        masses = np.exp(theta, out=theta)
        masses *= self.weights
        total = masses.sum(self._axes, keepdims=True)
        log_mass = (np.log(total) + top).squeeze(self._axes)
        if self.normalised:
            return log_mass, masses, 1 / total
        return np.expm1(log_mass), masses, np.exp(top)

    def value(self, c: Array) -> Array:
        """M(θ)."""
        return self._unscaled(c)[0]

    def value_and_gradient(self, c: Array) -> tuple[Array, Array]:
        """M(θ) and its gradient."""
        value, masses, factor = self._unscaled(c)
        return value, factor * self.transform.adjoint(masses)

    def hessian(self, c: Array) -> "Hessian":
        """The second derivative at c."""
        _, masses, factor = self._unscaled(c)
        return Hessian(self, factor * masses)

    def hessian_product(self, c: Array, v: Array) -> Array:
        """The Hessian at c, times v or each of a stack of them."""
        return self.hessian(c).product(v)


class Hessian:
    """Σ mass · e_k e_l over the nodes, less the product of the means for a density."""

    def __init__(self, partition: LogPartition, masses: Array) -> None:
        self.scale, self.transform, self.masses = partition.scale, partition.transform, masses
        self.mean = partition.normalised * self.transform.adjoint(masses)

    def product(self, v: Array) -> Array:
        """The Hessian times v."""
        second = self.transform.adjoint(self.masses * self.transform.synthesize(v))
        return second - np.multiply.outer(np.tensordot(v, self.mean, self.scale.d), self.mean)

    def diagonal(self) -> Array:
        """Of the scale's shape."""
        squares = [table.T**2 for table in self.transform.tables()]
        return np.maximum(multiply_axes(squares, self.masses) - self.mean**2, 0)

    def block(self, head: Array) -> Array:
        """The matrix on these flat indices."""
        indices, mean = np.unravel_index(head, self.scale.shape), self.mean.flat[head]
        tables = [design(self.scale, a, x).T for a, x in enumerate(self.transform.nodes)]
        if self.scale.d == 1:
            return (tables[0][head] * self.masses) @ tables[0][head].T - np.outer(mean, mean)
        products, pairs = [], []
        for table, index in zip(tables, indices, strict=True):
            used = table[: index.max() + 1]
            products.append((used[:, None] * used).reshape(len(used) ** 2, -1))
            pairs.append(index[:, None] * len(used) + index)
        return multiply_axes(products, self.masses)[tuple(pairs)] - np.outer(mean, mean)
