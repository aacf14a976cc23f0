"""Validation of arguments. Each error names the argument and the cause."""

import importlib
import inspect
import math
import numbers
import operator
import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hscale.machine import memory_budget

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None
Order: TypeAlias = tuple[int, ...]


class TooLargeError(MemoryError, ValueError):
    """A request that cannot fit in the memory that this process may use."""


def check_memory(doubles: float, what: str, remedy: str) -> None:
    """Refuse at once an array that would take more than half of the memory."""
    if doubles < 2**20:  # looking up the limits would cost more than such an array
        return
    budget, limit = memory_budget()
    if 8 * doubles > budget:
        raise TooLargeError(
            f"{what} would take {8e-9 * doubles:,.2f} GB, more than {limit}; {remedy}"
        )


def extra(module: str, name: str, purpose: str) -> Any:
    """A module that comes with one of hscale's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise type(error)(f"{purpose} needs {package}: pip install 'hscale[{name}]'") from error


def instance(name: str, value: Any, *kinds: type) -> None:
    """Refuse an object that is of none of these classes."""
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be a {wanted}, not {type(value).__name__}")


def _is_finite(name: str, value: Any) -> bool:
    try:
        return math.isfinite(value)
    except OverflowError:
        raise OverflowError(f"{name} is too large for floating point") from None


def integer(name: str, value: Any, least: int = 1) -> int:
    """A whole number that is at least `least`. 1e6 counts as one."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if not (_is_finite(name, value) and value == math.floor(value) and float(value) >= least):
        raise ValueError(f"{name} must be an integer of at least {least}, not {value}")
    return operator.index(math.floor(value))


def real(name: str, value: Any) -> float:
    """A finite real number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not _is_finite(name, value):
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """A finite number above zero."""
    if real(name, value) <= 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return float(value)


def probability(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < real(name, value) < 1:
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}")
    return float(value)


def floats(name: str, values: ArrayLike) -> Array:
    """Real numbers as a float64 array, with masked and missing entries as NaN."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, floats(name, values.data))
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and any(isinstance(v, str | bytes) for v in array.flat):
            array = array.astype(str)
        if array.dtype.kind in "biufO":
            return array.astype(float, copy=not array.flags.aligned)  # as the kernels need
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    held = {"c": "complex numbers", "U": "text", "S": "text"}.get(array.dtype.kind, array.dtype)
    raise TypeError(f"{name} must hold real numbers, not {held}")


def finite(name: str, values: ArrayLike) -> Array:
    """Like `floats`, with no NaN or infinity."""
    array = floats(name, values)
    good = np.isfinite(array)
    if not good.all():
        first = np.argwhere(~np.atleast_1d(good))[0]
        raise ValueError(
            f"{name} must be finite, but has {np.count_nonzero(~good)} NaN or infinite "
            f"value(s); the first is at index {first[0] if len(first) == 1 else first.tolist()}"
        )
    return array


def moderate(name: str, array: Array) -> Array:
    """Finite coefficients that are small enough to be weighted, squared and summed."""
    if (top := np.abs(array).max(initial=0)) > 1e100:
        raise OverflowError(
            f"{name} is too large: it reaches {top:.3g}, and beyond 1e100 its norms may overflow"
        )
    return array


def as_points(name: str, array: Array, d: int) -> tuple[Array, tuple[int, ...]]:
    """Points as a contiguous (m, d) array, and the shape of one value at each of them."""
    if d == 1:
        shape = array.shape[:-1] if array.ndim > 1 and array.shape[-1] == 1 else array.shape
    elif array.shape == (0,):
        shape = (0,)
    elif array.ndim and array.shape[-1] == d:
        shape = array.shape[:-1]
    else:
        raise ValueError(f"{name} must have shape (m, {d}) or ({d},), not {array.shape}")
    return np.ascontiguousarray(array.reshape(-1, d)), shape


def derivative_order(derivative: Any, d: int) -> Order:
    """A derivative as one order for each axis."""
    shape = np.array(derivative, object).shape
    orders = tuple(integer("derivative", k, 0) for k in (derivative if shape else [derivative]))
    if sum(orders) > 32:
        raise ValueError(f"derivative must be of total order 32 or less, not {derivative}")
    if shape == (d,) or (not shape and (d == 1 or orders == (0,))):
        return orders if shape else orders * d
    raise ValueError(
        f"derivative must give one order for each of the {d} axes, such as "
        f"{(1,) + (0,) * (d - 1)}, not {derivative}"
    )


def generator(rng: Seed, name: str = "rng") -> np.random.Generator:
    """The generator for an `rng` argument."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must be a seed, a Generator or None: {error}") from None


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in hscale this is called."""
    level, caller = 1, inspect.currentframe()
    while caller and caller.f_globals.get("__name__", "").startswith(("hscale.", "contextlib")):
        level, caller = level + 1, caller.f_back
    warnings.warn(message, stacklevel=level)
