"""Python's arithmetic operators for random functions, and the names of their results."""

import numbers
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np

from hscale import checks
from hscale.checks import Order
from hscale.functions import operands
from hscale.functions.sources import Source


class Operators(ABC):
    """The arithmetic of `RandomFunction`."""

    source: Source
    orders: tuple[Order, ...]
    __array_ufunc__ = None  # so that NumPy's numbers leave the arithmetic to this class

    @property
    @abstractmethod
    def label(self) -> str:
        """The name, with any derivative."""

    def __add__(self, other: Any) -> Self:
        return _combined(self, "+", other)

    def __radd__(self, other: float) -> Self:
        return _combined(other, "+", self)

    def __sub__(self, other: Any) -> Self:
        return _combined(self, "-", other)

    def __rsub__(self, other: float) -> Self:
        return _combined(other, "-", self)

    def __mul__(self, other: Any) -> Self:
        return _combined(self, "*", other)

    def __rmul__(self, other: float) -> Self:
        return _combined(other, "*", self)

    def __truediv__(self, other: Any) -> Self:
        return _combined(self, "/", other)

    def __rtruediv__(self, other: float) -> Self:
        return _combined(other, "/", self)

    def __pow__(self, exponent: float) -> Self:
        return _combined(self, "**", checks.real("the exponent", exponent))

    def __neg__(self) -> Self:
        return replace(_combined(-1, "*", self), name=f"−{_term(self)}")


def _term(side: Any) -> str:
    """An operand, as it reads in a formula."""
    if not isinstance(side, Operators):
        return f"{side:g}"
    label = side.label.removeprefix("gradient of ")
    return f"({label})" if set(label) & set("+−×/^") else label


def _combined(left: Any, symbol: str, right: Any) -> Any:
    functions: list[Any] = [side for side in (left, right) if isinstance(side, Operators)]

    def operand(side: Any) -> operands.Side:
        if isinstance(side, Operators):
            return side.source, tuple(np.min(side.orders, axis=0).tolist())
        if not isinstance(side, numbers.Real) and np.shape(side) != ():
            raise TypeError(
                f"a random function combines with another or with one number, not with a "
                f"{type(side).__name__}; for draws of a number, use f.draws(x)"
            )
        return checks.real(f"the operand of {symbol}", side)

    sides = operand(left), operand(right)
    if symbol == "/" and sides[1] == 0:
        raise ZeroDivisionError("a random function cannot be divided by zero")
    # A linear formula in gradients is the gradient of that formula.
    gradients = [len(f.orders) > 1 for f in functions]
    scaled = len(functions) == 1 and (symbol == "*" or (symbol == "/" and left is functions[0]))
    if any(gradients) and not (scaled or (gradients == [True, True] and symbol in "+-")):
        raise ValueError(
            "a gradient can only be added to another, or scaled by a number; take its components "
            "with derivative(), or take the gradient last"
        )
    sign = {"-": "−", "*": "×", "**": "^"}.get(symbol, symbol)
    source, name = operands.combine(symbol, *sides), f"{_term(left)} {sign} {_term(right)}"
    result = replace(functions[0], source=source, name=name, orders=((0,) * functions[0].d,))
    return result.gradient if any(gradients) else result
