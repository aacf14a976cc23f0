"""Truncated Taylor series that NumPy's functions accept, for exact derivatives of any order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from hscale.checks import Array


class Jet(NDArrayOperatorsMixin):
    """An array of functions of one variable, with terms[k] = f⁽ᵏ⁾ / k! at some points."""

    def __init__(self, terms: Sequence[Any]) -> None:
        alike = len({getattr(term, "shape", None) for term in terms}) == 1
        self.terms = terms if alike else np.broadcast_arrays(*terms)

    @staticmethod
    def variable(y: Array, order: int) -> Any:
        """The identity function at y, to this order. To order 0 it is y itself."""
        return Jet([y, 1.0] + [0.0] * (order - 1)) if order else y

    def __getitem__(self, index: Any) -> "Jet":
        return Jet([term[index] for term in self.terms])

    @property
    def T(self) -> "Jet":
        """The transposed array."""
        return Jet([term.T for term in self.terms])

    def sum(self, axis: int) -> "Jet":
        """The sum over an axis of the array."""
        return Jet([term.sum(axis) for term in self.terms])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in RULES:
            return NotImplemented
        zeros = [0.0] * (len(self.terms) - 1)
        return Jet(RULES[ufunc](*[x.terms if isinstance(x, Jet) else [x, *zeros] for x in inputs]))

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is not np.concatenate:
            return NotImplemented
        parts, *rest = arguments
        by_order = zip(*[part.terms for part in parts], strict=True)
        return Jet([np.concatenate(terms, *rest, **options) for terms in by_order])

    def peak(self) -> Array:
        """See `peak`."""
        return self.terms[0].max(axis=0)


def value(f: Any) -> Array:
    """The values of a jet, or of a plain array."""
    return f.terms[0] if isinstance(f, Jet) else f


def derivatives(f: Any) -> list[Array]:
    """f, f′, f″ and so on, as far as the jet goes."""
    return (
        [term * math.factorial(k) for k, term in enumerate(f.terms)] if isinstance(f, Jet) else [f]
    )


def peak(f: Any) -> Array:
    """The largest value in each column, as a constant that keeps exponentials in range."""
    return f.max(axis=0) if isinstance(f, np.ndarray) else f.peak()


def compose(outer: Callable[[Array, int], Array], inner: Any) -> Any:
    """Functions of `inner`, as columns, from outer(t, k), their k-th derivatives at t."""
    result = outer(value(inner), 0)
    if isinstance(inner, Jet):
        step, power = (inner - value(inner))[:, None], 1.0
        for k in range(1, len(inner.terms)):
            power = power * step / k
            result = result + power * outer(value(inner), k)
    return result


def _multiply(a: list, b: list) -> list:
    return [sum(a[j] * b[k - j] for j in range(k + 1)) for k in range(len(a))]


def _divide(a: list, b: list) -> list:
    result: list = []
    for k in range(len(a)):
        result.append((a[k] - sum(result[j] * b[k - j] for j in range(k))) / b[0])
    return result


def _chain(first: Array, slope: list, a: list) -> list:
    """The function of a that starts at `first`, and whose derivative in a is `slope`."""
    terms = range(1, len(a))
    return [first, *(sum(j * a[j] * slope[k - j] for j in range(1, k + 1)) / k for k in terms)]


def _exp(a: list) -> list:
    result = [np.exp(a[0])]
    for k in range(1, len(a)):
        result.append(sum(j * a[j] * result[k - j] for j in range(1, k + 1)) / k)
    return result


def _log(a: list) -> list:
    return _chain(np.log(a[0]), (1 / Jet(a)).terms, a)


def _sqrt(a: list) -> list:
    return _exp([term / 2 for term in _log(a)])


def _arcsinh(a: list) -> list:
    return _chain(np.arcsinh(a[0]), (1 / np.sqrt(1 + Jet(a) * Jet(a))).terms, a)


def _sine(a: list) -> tuple[list, list]:
    """The sine and the cosine, each of which is the other's slope."""
    sine, cosine = [np.sin(a[0])], [np.cos(a[0])]
    for k in range(1, len(a)):
        sine.append(_chain(sine[0], cosine, a[: k + 1])[k])
        cosine.append(-_chain(cosine[0], sine, a[: k + 1])[k])
    return sine, cosine


def _tanh(a: list) -> list:
    lower = _tanh(a[:-1]) if a[1:] else []
    return _chain(np.tanh(a[0]), (1 - Jet(lower) * Jet(lower)).terms if lower else [], a)


def _power(a: list, b: list) -> list:
    if any(np.any(term) for term in b[1:]):
        return _exp(_multiply(b, _log(a)))
    # A whole power's derivatives end in zeros, even at 0.
    lower = _power(a[:-1], [np.where(b[0] == 0, 0, b[0] - 1)]) if a[1:] else []
    return _chain(a[0] ** b[0], [b[0] * term for term in lower], a)


def _logaddexp(a: list, b: list) -> list:
    top = np.maximum(a[0], b[0])
    return (top + np.log(np.exp(Jet(a) - top) + np.exp(Jet(b) - top))).terms


RULES: dict[np.ufunc, Callable[..., list]] = {
    np.add: lambda a, b: [x + y for x, y in zip(a, b, strict=True)],
    np.subtract: lambda a, b: [x - y for x, y in zip(a, b, strict=True)],
    np.negative: lambda a: [-x for x in a],
    np.multiply: _multiply,
    np.true_divide: _divide,
    np.exp: _exp,
    np.log: _log,
    np.sqrt: _sqrt,
    np.arcsinh: _arcsinh,
    np.logaddexp: _logaddexp,
    np.sin: lambda a: _sine(a)[0],
    np.cos: lambda a: _sine(a)[1],
    np.tanh: _tanh,
    np.square: lambda a: _multiply(a, a),
    np.power: _power,
    np.floor: lambda a: [np.floor(a[0]), *(0 * x for x in a[1:])],
}
